"""The launchers of earlier releases keep working, and what those releases stored still opens."""

import json
import re
import shutil

import pytest

from tests.support.fleet import ARCHIVE
from tests.support.jobs import B300_REF, MI355X, MULTI, RESULT, SINGLE
from tests.support.program import answer, execute, resolver, write
from tests.support.recipes import IN_WORKSPACE
from tests.support.records import record_of
from tests.support.replay import Replay, multi

each_release = pytest.mark.parametrize("version", ["1.0", "1.1"])
LIBRARIES = {"own-library": "runners", "todays-library": "with-todays-library/runners"}
each_library = pytest.mark.parametrize("runners", LIBRARIES.values(), ids=LIBRARIES)
# Each kind of job, with the program that starts it and the result that it leaves.
KINDS = {
    "pyxis": ("srun", "result.json"),
    "docker": ("docker", "result.json"),
    "srt-slurm": ("srtctl", RESULT),
    "script": ("script", "result_concurrency_8.json"),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def job_of_kind(sandbox, kind, runners):
    if kind == "srt-slurm":
        replay = multi(sandbox)
    elif kind == "script":
        model = {name: SINGLE[name] for name in ("MODEL", "MODEL_PREFIX", "PRECISION")}
        replay = Replay(sandbox, {**MULTI, **MI355X, **model, "EXP_NAME": "dsr1_8k1k", "CONFIG_FILE": ""})
        write(replay.logs / "logs/run/sglang-disagg_isl_8192_osl_1024/concurrency_8.json", "{}")
    else:
        runner = "h100-cr_0" if kind == "docker" else "h200-cw_00"
        replay = Replay(sandbox, {**SINGLE, "RUNNER_NAME": runner, "EXP_NAME": "dsr1_8k1k"})
        replay.add_script("benchmarks/single_node/fixed_seq_len/dsr1_fp8_h100.sh")
    replay.runners = runners
    return replay


def shows_the_job(outcome, kind):
    command = {"pyxis": "srun .*--container-image", "docker": "docker run", "srt-slurm": "srtctl apply"}
    return re.search(rf"^\+ {command.get(kind, 'bash benchmarks/')}", outcome.out, re.MULTILINE)


@each_release
@each_library
@each_kind
def test_a_launch(sandbox, releases, version, runners, kind):
    replay = job_of_kind(sandbox, kind, releases[version] / runners)
    program, result = KINDS[kind]

    outcome = replay.run()

    assert outcome.status == 0, outcome.err
    assert replay.job()["program"] == program
    assert shows_the_job(outcome, kind)
    assert replay.job_env()["MODEL"] == replay.env["MODEL"]
    assert (replay.workspace / result).is_file()
    assert [call.args for call in replay.calls("scancel") if "4242" in call.args] == (
        [["4242"]] if kind == "pyxis" else []
    )
    if (version, runners) != ("1.0", "runners"):  # That library keeps no record.
        record = record_of(replay.workspace, is_packed="IS_MULTINODE" in replay.env)
        assert (record["outcome"], record["kind"], record["results"]) == ("succeeded", kind, [result])


@each_release
@each_library
def test_a_job_that_fails_gives_its_status_and_frees_its_node(sandbox, releases, version, runners):
    replay = job_of_kind(sandbox, "pyxis", releases[version] / runners)
    write(replay.state / "fail.job")
    assert replay.run().status == 3
    assert replay.calls("scancel")[-1].args == ["4242"]


@each_release
@each_library
@each_kind
def test_a_dry_run(sandbox, releases, version, runners, kind):
    replay = job_of_kind(sandbox, kind, releases[version] / runners)
    before = sorted(sandbox.root.rglob("*"))

    outcome = replay.run(DRY_RUN="1")

    assert outcome.status == 0, outcome.err
    assert shows_the_job(outcome, kind)
    assert sorted(sandbox.root.rglob("*")) == before
    assert {call.program for call in replay.calls()} <= {"unsquashfs"}  # It only reads.


@each_kind
def test_plan_on_a_checkout_with_the_library_of_1_1(sandbox, releases, kind):
    replay = job_of_kind(sandbox, kind, sandbox.workspace / "runners")
    shutil.copytree(releases["1.1"] / "runners", replay.runners, dirs_exist_ok=True)

    outcome = execute(sandbox.archive, "plan", "--format=json", env=replay.env)

    assert outcome.status == 0, outcome
    assert (outcome.json["ok"], outcome.json["kind"]) == (True, kind)
    assert KINDS[kind][0].replace("script", "bash") in [step["command"][0] for step in outcome.json["steps"]]
    assert replay.calls() == []


@each_release
def test_a_config_gives_its_answers(releases, bare_path, version):
    config = releases[version] / "configs/runners.yaml"
    outcome = execute(ARCHIVE, "model", "--format=json", "--config", config, env={**MULTI, "PATH": bare_path})
    assert outcome.status == 0, outcome.err
    assert outcome.json["MODEL_PATH"] == "/scratch/models/DeepSeek-V4-Pro"


@each_release
@each_library
def test_audit_finds_what_the_baseline_accepts(releases, version, runners):
    folder = releases[version]
    files = {"--config": "configs/runners.yaml", "--recipes": IN_WORKSPACE, "--launchers": runners}
    command = ["audit", folder / "configs/toy-master.yaml"]
    command += [f"{flag}={folder}/{name}" for flag, name in files.items()]

    found = resolver(*command, "--format=json").json["findings"]
    accepted = resolver(*command, "--baseline", folder / "configs/audit-baseline.txt")

    assert {"wrong-checkpoint", "container"} <= {one["rule"] for one in found}
    assert accepted.status == 0, accepted.out
    assert "no longer found" not in accepted.err
    if (version, runners) != ("1.0", "runners"):  # That library cannot give a plan.
        assert "2 jobs planned, 0 of them refused" in accepted.out + accepted.err


@pytest.mark.parametrize(
    ("outcome", "phrases"),
    [
        ("succeeded", ["launch: succeeded", "4242: COMPLETED", B300_REF]),
        ("failed", ["launch: failed in the stage run, with status 3", "4242: FAILED, exit code 3"]),
    ],
)
def test_a_record_of_1_1_opens_whole(releases, outcome, phrases):
    folder = releases["1.1"] / "records" / outcome

    report, text = answer("launch", "report", folder), resolver("launch", "report", folder).out

    assert report["outcome"] == outcome
    assert report["record"] == json.loads((folder / "launch.json").read_text())
    assert [phrase for phrase in phrases if phrase not in text] == []
