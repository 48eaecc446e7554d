"""What earlier releases stored still opens, and launchers that follow the manual keep working."""

import json
import re
import shutil

import pytest

from runner_resolver.storage.inventory.records import read_all
from tests.support.fleet import ARCHIVE, REPO
from tests.support.jobs import B300_REF, MI355X, MULTI, RESULT, SINGLE
from tests.support.program import answer, execute, resolver, write
from tests.support.recipes import IN_WORKSPACE
from tests.support.records import record_of
from tests.support.replay import Replay, multi

pytestmark = pytest.mark.sample(8)

each_release = pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
TODAYS_LIBRARY = "with-todays-library/runners"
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


@each_kind
def test_a_launcher_of_the_last_release_runs_on_todays_library(sandbox, releases, kind):
    replay = job_of_kind(sandbox, kind, releases["1.2"] / TODAYS_LIBRARY)
    program, result = KINDS[kind]

    outcome = replay.run()

    assert outcome.status == 0, outcome.err
    assert replay.job()["program"] == program
    assert shows_the_job(outcome, kind)
    record = record_of(replay.workspace, is_packed="IS_MULTINODE" in replay.env)
    assert (record["outcome"], record["kind"], record["results"]) == ("succeeded", kind, [result])


@pytest.mark.parametrize("version", ["1.1", "1.2", "next"])
def test_a_library_of_another_release_is_refused_before_any_step(sandbox, releases, version):
    runners = sandbox.workspace / "runners"
    shutil.copytree(releases.get(version, REPO) / "runners", runners)
    if version == "next":
        planner = runners / "lib/planner.sh"
        write(planner, planner.read_text().replace("LAUNCHER_PROTOCOL=", "LAUNCHER_PROTOCOL=9"))
    replay = job_of_kind(sandbox, "pyxis", runners)

    replay.run().refused("of different releases")
    execute(sandbox.archive, "plan", env=replay.env).refused("of different releases")

    assert replay.calls() == []


@each_release
def test_a_config_gives_its_answers(releases, bare_path, version):
    config = releases[version] / "configs/runners.yaml"
    outcome = execute(ARCHIVE, "model", "--format=json", "--config", config, env={**MULTI, "PATH": bare_path})
    assert outcome.status == 0, outcome.err
    assert outcome.json["MODEL_PATH"] == "/scratch/models/DeepSeek-V4-Pro"


@each_release
def test_audit_finds_what_the_baseline_accepts(releases, version):
    folder = releases[version]
    files = {"--config": "configs/runners.yaml", "--recipes": IN_WORKSPACE, "--launchers": TODAYS_LIBRARY}
    command = ["audit", folder / "configs/toy-master.yaml"]
    command += [f"{flag}={folder}/{name}" for flag, name in files.items()]

    found = resolver(*command, "--format=json").json["findings"]
    accepted = resolver(*command, "--baseline", folder / "configs/audit-baseline.txt")

    assert {"wrong-checkpoint", "container"} <= {one["rule"] for one in found}
    assert accepted.status == 0, accepted.out
    assert ("whatever their values become" in accepted.err) == (version == "1.0")
    assert "no longer found" not in accepted.err
    assert "2 jobs planned" in accepted.out + accepted.err


@pytest.mark.parametrize(
    ("outcome", "phrases"),
    [
        ("succeeded", ["launch: succeeded", "4242: COMPLETED", B300_REF]),
        ("failed", ["launch: failed in the stage run, with status 3", "4242: FAILED, exit code 3"]),
    ],
)
@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_a_record_opens_whole(releases, version, outcome, phrases):
    folder = releases[version] / "records" / outcome

    report, text = answer("launch", "report", folder), resolver("launch", "report", folder).out

    assert report["outcome"] == outcome
    assert report["record"] == json.loads((folder / "launch.json").read_text())
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_an_inventory_of_1_2_opens_whole(releases):
    path = releases["1.2"] / "inventories/b300-nv.json"
    stored = json.loads(path.read_text())

    [inventory] = read_all([str(path)])

    assert inventory.cluster == stored["cluster"]
    assert [one["path"] for one in stored["paths"] if one["path"] not in repr(inventory)] == []
