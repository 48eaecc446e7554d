"""What a launcher cancels and removes, and what it must leave."""

import pytest

from tests.support.jobs import GB200, MI355X, MULTI, SINGLE, STAMPS, TARBALL
from tests.support.program import write
from tests.support.records import packed
from tests.support.replay import Replay, multi

pytestmark = pytest.mark.sample(8)


@pytest.mark.parametrize("kind", ["single", "multi"])
def test_a_job_that_cannot_be_cancelled_fails_the_launcher_and_keeps_its_files(sandbox, kind):
    replay = Replay(sandbox, SINGLE) if kind == "single" else multi(sandbox)
    write(replay.state / "fail.scancel")
    # This makes the multi-node launcher give up while the job runs.
    write(sandbox.at("/bin/sleep"), "#!/bin/sh\nexit 1\n", 0o755)
    write(replay.state / "states", "RUNNING\n")
    replay.run(PATH=f"{sandbox.at('/bin')}:{replay.env['PATH']}").refused("may still run; try: scancel 4242")
    assert len(replay.calls("scancel")) == 3
    assert (replay.workspace / "srt-slurm/outputs").exists() == (kind == "multi")


@pytest.mark.long
def test_a_submitter_that_fails_has_its_job_cancelled_by_name(sandbox):
    replay = multi(sandbox)
    write(replay.state / "fail.srtctl.apply.-f")
    assert replay.run().status == 1
    assert [call.args for call in replay.calls("scancel")] == [["--user=ci", "--name=b300-nv_01"]]


def test_an_earlier_jobs_files_are_not_this_jobs_results(sandbox):
    replay = Replay(sandbox, {**MULTI, **MI355X, "RUN_EVAL": "true", "BENCHMARK_LOGS_DIR": "/link/"})
    sandbox.at("/link").symlink_to(replay.workspace / "benchmark_logs")
    for name in ("sglang-disagg_isl_8192_osl_1024/concurrency_8.json", "eval_results/score.json"):
        write(replay.workspace / "benchmark_logs/logs/old" / name, "{}")
    assert "left no result" in replay.run().err
    assert not list(replay.workspace.glob("*.json"))
    assert (replay.workspace / "LOGS/sweep_4242.log").exists()


def test_a_job_that_fails_early_leaves_no_earlier_logs_to_upload(sandbox):
    replay = multi(sandbox)
    earlier = [write(replay.workspace / name) for name in ("LOGS/a.log", TARBALL, *STAMPS)]
    replay.run(MODEL_PREFIX="llama9").refused("has no checkpoint")
    assert [path.name for path in earlier if path.exists()] == [TARBALL]
    assert list(packed(replay.workspace)) == ["launch.json"]


def test_the_working_directory_is_not_taken_for_the_workspace(sandbox):
    replay = multi(sandbox)
    own = write(replay.workspace / "srt-slurm/work")
    replay.run(GITHUB_WORKSPACE=None).refused("GITHUB_WORKSPACE")
    assert own.exists()


@pytest.mark.long
def test_a_name_that_other_projects_share_is_not_cancelled(sandbox):
    replay = Replay(sandbox, {**MULTI, **GB200, "FRAMEWORK": "llmd-vllm"})
    write(replay.state / "fail.script")
    replay.run().refused("bash failed with status: 3")
    assert not replay.calls("scancel")
