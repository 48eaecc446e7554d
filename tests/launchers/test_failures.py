"""The record and the report of each kind of launch, and the bad days that need no real Slurm."""

import fcntl
import hashlib
import signal
import subprocess
import tarfile

import pytest

from tests.support.jobs import B300_PORT, GB200, MI355X, MULTI, SINGLE, TARBALL
from tests.support.machine import BASH, compile_library, wait_until
from tests.support.program import write
from tests.support.recipes import placeholder
from tests.support.records import cause_of, packed, record_of
from tests.support.replay import Replay, launcher, multi

pytestmark = pytest.mark.sample(8)

DOCKER = {**SINGLE, "RUNNER_NAME": "h100-cr_0", "MODEL_PREFIX": "qwen3.5"}
GB300 = {"RUNNER_NAME": "gb300-nv_0"}
TILERT = {
    **MULTI,
    "RUNNER_NAME": "b200-dgxc_00",
    "FRAMEWORK": "tilert",
    "MODEL_PREFIX": "glm5.1",
    "MODEL": "zai-org/GLM-5.1-FP8",
    "PRECISION": "fp8",
}


def before(replay, program, code):
    """Run shell code before a program's stand-in."""
    folder = replay.sandbox.at("/bin")
    write(folder / program, f'#!/bin/bash\n{code}\nPATH=${{PATH#*:}} exec {program} "$@"\n', 0o755)
    replay.env["PATH"] = f"{folder}:{replay.env['PATH']}"


@pytest.mark.parametrize("job", [SINGLE, MULTI])
@pytest.mark.parametrize(
    "changes", [{"MODEL": None}, {"FRAMEWORK": "sglnag"}, {"RESOLVER_CONFIG": "/dev/null"}]
)
def test_a_refused_launch_has_a_record_and_a_report_and_keeps_earlier_results(sandbox, job, changes):
    replay = Replay(sandbox, job)
    earlier = [write(replay.workspace / name, "{}") for name in ("result.json", "result_a.json")]

    outcome = replay.run(**changes, GITHUB_ACTIONS="true")

    record = record_of(replay.workspace, is_packed=job is MULTI)
    assert (record["outcome"], record["status"]) == ("refused", outcome.status)
    assert record["refusal"] in outcome.err
    assert outcome.out.count("::error ") == 1
    assert all(path.exists() for path in earlier)


def test_a_record_that_cannot_be_written_does_not_cost_the_job(sandbox):
    replay = Replay(sandbox, SINGLE)
    before(replay, "salloc", "rm -r LOGS; touch LOGS")
    outcome = replay.run()
    assert outcome.status == 0, outcome.err
    assert "cannot write the record" in outcome.err


@pytest.mark.long
def test_the_power_verdict_and_the_report_share_the_step_summary(sandbox):
    replay = multi(sandbox, placeholder({"telemetry.required": True}, B300_PORT))
    (replay.logs / "power/samples.csv").unlink()

    outcome = replay.run(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=sandbox.at("/tmp/summary"))

    summary = sandbox.at("/tmp/summary").read_text()
    assert (summary.count("### power: INVALID"), summary.count("### launch: failed")) == (1, 1)
    assert (outcome.out.count("::error "), cause_of(replay.workspace)) == (1, "power")
    record = record_of(replay.workspace, is_packed=True)
    assert record["config_sha256"] == hashlib.sha256(sandbox.config.read_bytes()).hexdigest()


@pytest.mark.parametrize("program", ["git", "uv", "make"])
@pytest.mark.long
def test_a_download_gets_three_tries_and_its_last_words_give_the_cause(sandbox, program):
    replay = multi(sandbox)
    before(
        replay, program, 'echo >> "$STANDIN/tries"; echo "Could not resolve host: a $HF_TOKEN" >&2; exit 7'
    )

    assert replay.run(HF_TOKEN="hf_not_for_logs").status == 7

    assert (replay.state / "tries").read_text() == "\n" * 3
    assert cause_of(replay.workspace) == "network"
    assert packed(replay.workspace)["failed-step.log"] == b"Could not resolve host: a (secret)\n"


@pytest.mark.long
def test_a_failure_that_a_second_try_got_over_is_not_blamed(sandbox):
    replay = multi(sandbox)
    before(replay, "uv", '! mkdir "$STANDIN/once" || { echo "Could not resolve host: a"; exit 1; }')
    write(replay.state / "states", "FAILED\n")
    replay.run().refused("trying again", "did not succeed: FAILED")
    assert cause_of(replay.workspace) == "unknown"


@pytest.fixture
def dead_cache(sandbox, tmp_path):
    replay = multi(sandbox, **GB200)
    text = sandbox.text.replace("/hf-hub-cache", "/dead-mount/hf-hub-cache")
    replay.env["RESOLVER_CONFIG"] = write(tmp_path / "runners.yaml", text)
    replay.env["LD_PRELOAD"] = compile_library("mount", tmp_path)
    return replay


@pytest.mark.long
def test_a_cache_on_a_dead_mount_fails_within_the_probes_time(dead_cache):
    dead_cache.run(RESOLVER_PROBE_TIMEOUT="1").refused("no answer within 1 s", "dead-mount/hf-hub-cache")
    assert not dead_cache.submissions()


@pytest.mark.long
def test_a_launcher_that_waits_for_a_dead_mount_obeys_a_signal(dead_cache):
    env = {name: str(value) for name, value in {**dead_cache.env, "RESOLVER_PROBE_TIMEOUT": "500"}.items()}
    with subprocess.Popen([BASH, launcher(env)], env=env, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: "node::create_caches" in process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=30)
    record = record_of(dead_cache.workspace, is_packed=True)
    assert (record["outcome"], record["failure"]["stage"]) == ("cancelled", "prepare")


def test_docker_removes_a_leftover_pulls_a_uri_and_records_the_digest(sandbox):
    replay = Replay(sandbox, {**DOCKER, "IMAGE": "docker://org/x:1"})

    assert replay.run().status == 0

    calls = [call.args for call in replay.calls("docker") if call.args[0] != "image"]
    assert calls[:2] == [["pull", "org/x:1"], ["rm", "--force", "bmk-server"]]
    assert (calls[2][0], calls[2][-2]) == ("run", "org/x:1")
    assert record_of(replay.workspace)["images"][0]["identity"] == {"id": "sha256:1d", "digest": "sha256:d1"}


@pytest.mark.long
def test_the_container_of_a_living_launcher_is_not_removed(sandbox):
    replay = Replay(sandbox, DOCKER)
    with write(sandbox.at("/tmp/inferencex-container-bmk-server.lock")).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        replay.run().refused("another launcher is using the container bmk-server")
    assert not {"rm", "run"} & {call.args[0] for call in replay.calls("docker")}


@pytest.mark.parametrize(
    ("job", "pattern"),
    [
        (DOCKER, "result.json"),
        ({**SINGLE, "RUNNER_NAME": "mi300x-amds_00"}, "result.json"),
        ({**SINGLE, "EVAL_ONLY": "true"}, "results*.json"),
        (TILERT, "result_*.json"),
        ({**MULTI, **MI355X}, "result_*.json"),
    ],
)
def test_every_kind_of_job_must_leave_what_its_workflow_looks_for(sandbox, job, pattern):
    replay = Replay(sandbox, job)
    write(replay.state / "no-result")
    old = write(replay.workspace / pattern.replace("*", "old"), "{}")
    replay.run().refused(f"left no result: {pattern}")
    assert not old.exists()


@pytest.mark.long
def test_a_tarball_that_a_script_makes_gains_the_record(sandbox):
    replay = Replay(sandbox, TILERT)
    with tarfile.open(replay.state / "own.tar.gz", "w:gz") as own:
        own.add(write(replay.state / "own.log", "its own"), "own.log")
    before(replay, "bash", f'[[ $1 != *tilert* ]] || cp "$STANDIN/own.tar.gz" {TARBALL}')
    assert replay.run().status == 0
    assert set(packed(replay.workspace)) == {"own.log", "launch.json"}


@pytest.mark.long
def test_a_job_never_runs_on_a_dropped_srtslurm_yaml(sandbox):
    replay = multi(sandbox)
    write(replay.state / "srtctl.keys", "model_paths\n")
    replay.run().refused("would run the job without srtslurm.yaml", "model_paths")
    assert not replay.calls("enroot")
    assert not replay.submissions()


@pytest.mark.long
def test_gb300_keeps_the_login_nodes_python_out_of_the_clone_and_the_job(sandbox):
    replay = multi(sandbox, **GB300)
    assert replay.run().status == 0
    assert replay.calls("uv")[0].args == ["venv", "--seed", "/ws/.venv-srtctl"]
    assert "VIRTUAL_ENV" not in replay.job_env()


@pytest.mark.parametrize(
    ("env", "expected"),
    [({"RUN_EVAL": "true", "EVAL_CONC": "64", "CONC": "8"}, "64"), ({"EVAL_ONLY": "true"}, "1"), ({}, None)],
)
@pytest.mark.long
def test_gb300_leaves_the_metadata_of_an_eval(sandbox, env, expected):
    replay = multi(sandbox, **GB300, **env)
    write(replay.logs / "eval_results/results_a.json", "{}")
    assert replay.run().status == 0
    written = [path.read_text() for path in replay.workspace.glob("meta_env.json")]
    assert written == [f"true [] {expected} \n"] * bool(expected)


@pytest.mark.parametrize("value", ["0", "soon", "1;id"])
def test_a_bad_deadline_is_refused(sandbox, value):
    replay = Replay(sandbox, SINGLE)
    replay.run(LAUNCHER_SLURM_SECONDS=value).refused("LAUNCHER_SLURM_SECONDS is not a number above 0")
    assert not replay.calls()


@pytest.mark.long
def test_a_command_on_the_node_that_hangs_is_given_up(sandbox):
    replay = Replay(sandbox, {**SINGLE, "RUNNER_NAME": "mi300x-amds_00"})
    before(replay, "srun", '[[ $* != *"mkdir -p -m 700"* ]] || exec sleep 300')
    replay.run(LAUNCHER_STEP_SECONDS="1").refused("gave up after 1 s on: srun", status=124)
    assert record_of(replay.workspace)["failure"] == {"stage": "own", "message": "gave up after 1 s on: srun"}
    assert [call.args for call in replay.calls("scancel")] == [["4242"]]


@pytest.mark.long
def test_logs_whose_mount_dies_during_the_job_do_not_hold_the_launcher(sandbox):
    replay = multi(sandbox)
    before(replay, "bash", "[[ $3 != probe || $4 != */4242/logs ]] || exec sleep 300")
    replay.run(LAUNCHER_STEP_SECONDS="2").refused("does not answer", "outputs/4242/logs")
    assert record_of(replay.workspace, is_packed=True)["outcome"] == "failed"
    assert (replay.workspace / "srt-slurm/outputs/4242/logs").exists()


@pytest.mark.long
def test_an_import_that_hangs_is_given_up(sandbox):
    replay = multi(sandbox, **GB200)
    before(replay, "enroot", "[[ $1 != import ]] || exec sleep 300")
    replay.run(LAUNCHER_STEP_SECONDS="2").refused("gave up after 12 s on: image::import", status=124)
    assert not replay.submissions()
