"""On the real Slurm, a launch whose planner is killed or stopped leaves no job, and gives the true status."""

import os
import signal
from pathlib import Path

import pytest

from tests.launchers.test_bad_days import KINDS, WAITS, prepare
from tests.support.machine import wait_until
from tests.support.program import write
from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]
GOES_ON = 'cd "${INFMAX_WORKSPACE:-.}"; touch started; until [ -e go ]; do sleep 0.1; done; cd - > /dev/null'


def planner_of(launcher):
    mark = f"RESOLVER_LAUNCHER_PID={launcher.pid}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command, environment = ((process / name).read_bytes() for name in ("cmdline", "environ"))
            if b"launch\0serve" in command and mark in environment.split(b"\0"):
                return int(process.name)
        except OSError:
            continue
    raise AssertionError("the launcher has no planner")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
@pytest.mark.parametrize("kind", KINDS)
def test_term_leaves_no_job(site, kind, fault):
    prepare(site, kind, WAITS)
    with site.launched() as launcher:
        wait_until(site.has_started)
        os.kill(planner := planner_of(launcher), fault)
        launcher.terminate()
        assert site.queue_empties()
        assert launcher.wait(60) == 128 + signal.SIGTERM
    wait_until(lambda: not os.path.exists(f"/proc/{planner}/cwd"))


@pytest.mark.parametrize(("kind", "after", "status"), [("allocation", "exit 7", 7), ("multi", "", 0)])
def test_the_status_is_the_jobs(site, kind, after, status):
    prepare(site, kind, GOES_ON, after)
    with site.launched() as launcher:
        wait_until(site.has_started)
        os.kill(planner_of(launcher), signal.SIGKILL)
        write(site.workspace / "go")
        assert launcher.wait(60) == status
    assert site.queue_empties()
    assert ("power: valid" in site.said()) == (kind == "multi")
