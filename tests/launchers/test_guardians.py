"""On the real Slurm, no job outlives its launch, whatever becomes of the launcher or of the planner."""

import os
import signal
from pathlib import Path

import pytest

from tests.launchers.test_bad_days import KINDS, LEAVES, WAITS, prepare, succeeds
from tests.launchers.test_other_sites import script_job
from tests.support.machine import wait_until
from tests.support.program import write
from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]
GOES_ON = 'cd "${INFMAX_WORKSPACE:-.}"; touch started; until [ -e go ]; do sleep 0.1; done; cd - > /dev/null'
ALLOCATES = "single::prepare h200; single::mount_hf_cache; single::allocate"
# Each task leaves a result, and the second one then runs the rest of the line.
TASK = "echo {} > $GITHUB_WORKSPACE/result_$SLURM_ARRAY_TASK_ID.json; ((SLURM_ARRAY_TASK_ID == 2)) || exit 0"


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


def has_ended(pid):
    return not os.path.exists(f"/proc/{pid}/cwd")


@pytest.mark.parametrize("kind", KINDS)
def test_usr1_is_no_success_even_after_a_first_result(site, kind):
    prepare(site, kind, after=WAITS)
    assert site.interrupt(site.has_started, signal.SIGUSR1) == 128 + signal.SIGUSR1
    assert site.queue_empties()
    assert (site.record()["outcome"], site.record()["signal"]) == ("cancelled", "USR1")


@pytest.mark.parametrize("kind", KINDS)
def test_the_planner_gives_up_the_job_of_a_killed_launcher(site, kind):
    prepare(site, kind, after=WAITS)
    with site.launched() as launcher:
        wait_until(site.has_started)
        planner = planner_of(launcher)
        launcher.kill()
        assert site.queue_empties()
    wait_until(lambda: has_ended(planner))
    record = site.record()
    assert record["outcome"] == "unfinished"
    assert "the launcher was killed" in record["failure"]["message"]


@pytest.mark.parametrize("lines", ["trap 'echo bye' EXIT; false", "trap 'echo bye' EXIT", "exec true"])
def test_a_launcher_that_skips_the_clean_up_leaves_no_allocation(site, lines):
    site.single(LEAVES["allocation"])
    site.own_launcher(f"{ALLOCATES}\n{lines}")
    site.run()
    assert site.queue_empties()
    wait_until(lambda: site.record()["failure"])
    assert (site.record()["outcome"], site.record()["job"]["cancelled_by_launcher"]) == ("unfinished", True)


@pytest.mark.parametrize("lines", ["trap 'echo bye' EXIT", "single::allocate"])
def test_a_job_succeeds_and_leaves_no_allocation_after(site, lines):
    site.single(LEAVES["allocation"])
    site.own_launcher(f"{ALLOCATES}\n{lines}\nsingle::run")
    succeeds(site)


@pytest.mark.parametrize(("end", "status"), [("exit 0", 0), ("exit 3", 1), (None, 143)])
def test_every_task_of_an_array_is_followed(site, end, status):
    script_job(site, "submit --array=1-2", f"{TASK}; cd $GITHUB_WORKSPACE; {GOES_ON}; {end}")
    site.shim("squeue", '"$real" "$@" | tee -a "$STANDIN/answers"; exit')
    answers = write(site.state / "answers")

    with site.launched() as launcher:
        wait_until(lambda: site.has_started() and answers.read_text().count("COMPLETED") > 2)
        assert launcher.poll() is None
        if end:
            write(site.workspace / "go")
        else:
            launcher.terminate()
        assert launcher.wait(60) == status

    assert site.queue_empties()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_without_a_planner_term_leaves_no_job(site, fault):
    prepare(site, "allocation", WAITS)
    with site.launched() as launcher:
        wait_until(site.has_started)
        os.kill(planner := planner_of(launcher), fault)
        launcher.terminate()
        assert site.queue_empties()
        assert launcher.wait(60) == 128 + signal.SIGTERM
    wait_until(lambda: has_ended(planner))


@pytest.mark.parametrize(("kind", "after", "status"), [("allocation", "exit 7", 7), ("multi", "", 0)])
def test_without_a_planner_the_status_is_the_jobs(site, kind, after, status):
    prepare(site, kind, GOES_ON, after)
    with site.launched() as launcher:
        wait_until(site.has_started)
        os.kill(planner_of(launcher), signal.SIGKILL)
        write(site.workspace / "go")
        assert launcher.wait(60) == status
    assert site.queue_empties()
    assert ("power: valid" in site.said()) == (kind == "multi")
