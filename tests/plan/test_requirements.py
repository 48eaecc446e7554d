"""A new cluster's first job hears of all that it lacks at once."""

from tests.support.jobs import MULTI, SINGLE
from tests.support.replay import Replay


def test_a_launch_names_every_missing_variable(sandbox):
    unset = dict.fromkeys(("MODEL", "IMAGE", "GITHUB_WORKSPACE", "RESULT_FILENAME", "CONFIG_FILE"))
    outcome = Replay(sandbox, MULTI).run(**unset)
    outcome.refused("variables are not set: MODEL, IMAGE, GITHUB_WORKSPACE, RESULT_FILENAME")
    outcome.refused("a job through srt-slurm also needs CONFIG_FILE")


def test_a_dry_run_says_what_the_real_launch_would_lack(sandbox):
    replay = Replay(sandbox, SINGLE)
    assert "would also need" not in replay.run(DRY_RUN="1").err
    outcome = replay.run(DRY_RUN="1", GITHUB_WORKSPACE=None, RESULT_FILENAME=None)
    assert outcome.status == 0
    assert "a real launch would also need GITHUB_WORKSPACE, RESULT_FILENAME" in outcome.err
