"""Whatever strikes at whichever step: no job is left, success is earned, and no secret is left for upload."""

import gzip
import json
import os
import signal
import subprocess
from functools import cache
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from tests.support.examples import examples
from tests.support.faults import KINDS, TOKEN, Launch
from tests.support.jobs import TARBALL

ENDINGS = ("good", "good", "good", "late-result", "fails", "no-result", "time-limit")
# The launcher's first line, and what follows the call that runs its job.
HABITS = (
    ("", ""),
    ("", ""),
    ("", "|| true"),
    ("set +e", ""),
    ("trap 'exit 0' INT TERM", ""),
    ("trap 'echo bye' EXIT", ""),
    ("reset() { EXIT_STATUS=0; }; common::defer reset", ""),
)
# What a launcher may do between two calls. After some, its exit status is no longer the library's.
BEYOND_THE_LIBRARY = ("exec true", "trap 'echo bye' EXIT", "trap - EXIT")
DETOURS = ("exit 0", "trap 'echo bye' EXIT; exit 0", "false", "single::allocate", *BEYOND_THE_LIBRARY)
SIGNALS = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "XCPU", "PIPE", "RTMIN", "KILL")
SHORT_DEADLINES = {"LAUNCHER_SLURM_SECONDS": 3, "LAUNCHER_STEP_SECONDS": 3, "LAUNCHER_PLANNER_SECONDS": 5}


def signals_the_launcher(name, code="sleep 0.2"):
    def strike(launch):
        launch.process.send_signal(signal.Signals[f"SIG{name}"])
        launch.go_on(code)

    return strike


def makes_the_program(code):
    return lambda launch: launch.go_on(code)


def signals_the_planner(number):
    def strike(launch):
        launch.signal_planner(number)
        launch.go_on()

    return strike


def presses_ctrl_c(launch):
    os.killpg(launch.process.pid, signal.SIGINT)
    launch.go_on()


def stops_a_slow_program(name):
    """The program has not yet acted on the signal when it does its work."""

    def strike(launch):
        launch.go_on(f"trap '' TERM; kill -{name} {launch.process.pid}; sleep 1.5")

    return strike


def hangs(launch):
    """A job has no deadline but the workflow's."""
    is_own_command = launch.steps()[-1].startswith("between")
    launch.go_on("sleep 600")
    launch.pause(5)
    # Bash holds every other signal back until a plain command of the launcher's has ended.
    launch.process.send_signal(signal.SIGKILL if is_own_command else signal.SIGTERM)


def stops_reading_and_cancels(launch):
    launch.block_output()
    launch.go_on()
    launch.pause(0.5)
    launch.process.terminate()
    launch.pause(0.5)
    assert launch.wait_until(lambda: not launch.active_jobs(), 30), "cancelling waits for the output"
    launch.is_reading = True


def pauses_a_non_blocking_output(launch):
    os.set_blocking(launch.writer, False)
    launch.block_output()
    launch.go_on()
    launch.pause(0.5)
    launch.is_reading = True


def fills_the_disk(launch):
    launch.fill_disk()
    launch.go_on()


class Fault(NamedTuple):
    strike: object
    # A good job must still succeed, and show all its output.
    is_harmless: bool = False
    needs_deadlines: bool = False
    small_disk: str = ""


FAULTS = {
    "none": Fault(makes_the_program(""), is_harmless=True),
    **{f"signal {name}": Fault(signals_the_launcher(name)) for name in SIGNALS},
    "Ctrl-C": Fault(presses_ctrl_c),
    **{f"{name} in a slow program": Fault(stops_a_slow_program(name)) for name in ("TERM", "KILL")},
    "planner killed": Fault(signals_the_planner(signal.SIGKILL)),
    "planner stopped": Fault(signals_the_planner(signal.SIGSTOP), needs_deadlines=True),
    "program fails": Fault(makes_the_program("exit 1")),
    "program killed": Fault(makes_the_program("kill -KILL $$")),
    "program hangs": Fault(hangs, needs_deadlines=True),
    "program is late": Fault(makes_the_program("sleep 0.4"), is_harmless=True),
    "output blocks": Fault(stops_reading_and_cancels),
    "output pauses": Fault(pauses_a_non_blocking_output, is_harmless=True),
    "full workspace": Fault(fills_the_disk, small_disk="GITHUB_WORKSPACE"),
    "full temporary folder": Fault(fills_the_disk, small_disk="TMPDIR"),
}


class Case(NamedTuple):
    """`place` is the step as a share of all that the kind has. A fault is one of FAULTS or of DETOURS."""

    kind: str
    fault: str
    place: int
    ending: str
    habit: tuple


@cache
def can_mount():
    command = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/tmp"]
    return subprocess.run(command, capture_output=True).returncode == 0


@st.composite
def cases(draw):
    """Hypothesis favours the first of a list, but here each choice is as likely to find something."""
    choose = draw(st.randoms(use_true_random=True)).choice
    kind = choose(list(KINDS))
    faults = [name for name, fault in FAULTS.items() if not fault.small_disk or can_mount()]
    # Only Slurm tells of a time limit, and a copy's results do not come through a shared disk.
    impossible = {"docker": "time-limit", "script": "time-limit", "copy": "late-result"}.get(kind)
    endings = [ending for ending in ENDINGS if ending != impossible]
    return Case(kind, choose([*faults, *DETOURS]), choose(range(100)), choose(endings), choose(HABITS))


def lines_of(case):
    *first, last = KINDS[case.kind][1]
    lines = [case.habit[0], *first, f"{last} {case.habit[1]}"]
    if case.fault in DETOURS:
        lines.insert(1 + case.place % len(lines), case.fault)
    return [f"{line}\nbetween" for line in lines]


@cache
def steps_of(sandbox, kind):
    with Launch(sandbox, kind, lines_of(Case(kind, "none", 0, "good", HABITS[0])), "good", 999) as launch:
        launch.start()
        assert launch.wait_until(launch.has_ended)
        return launch.steps()


def uploads_of(launch):
    paths = [*launch.workspace.glob("LOGS/**/*"), *launch.workspace.glob("*.log"), launch.summary]
    uploads = {path.name: path.read_bytes() for path in paths if path.is_file()}
    if (tarball := launch.workspace / TARBALL).exists():
        uploads[TARBALL] = gzip.decompress(tarball.read_bytes())
    return uploads


def check(sandbox, case):
    fault, steps = FAULTS.get(case.fault, FAULTS["none"]), steps_of(sandbox, case.kind)
    step = 1 + case.place * len(steps) // 100
    with Launch(sandbox, case.kind, lines_of(case), case.ending, step) as launch:
        launch.env |= SHORT_DEADLINES if fault.needs_deadlines else {}
        launch.start(fault.small_disk)
        try:
            assert launch.wait_until(lambda: launch.is_at_step() or launch.has_ended())
            if launch.has_ended():
                launch.go_on()  # Its planner may still come to the step.
            else:
                fault.strike(launch)
            assert launch.wait_until(launch.has_ended), "the launcher does not end"
            assert launch.wait_until(launch.has_freed_workspace), "the planner does not end"
            launch.wait_until(lambda: not launch.processes(), 2)
            check_rules(launch, case, is_harmless=case.fault in FAULTS and fault.is_harmless)
        finally:
            note(f"at step {step} of: {launch.steps()}\n{launch.output.decode(errors='replace')}")


def check_rules(launch, case, is_harmless):
    assert launch.active_jobs() == [], "a job is left"

    uploads = uploads_of(launch)
    assert [name for name in uploads if TOKEN.encode() in uploads[name]] == [], "a secret is left"

    did_well = (launch.state / "did-well").exists()
    has_result = any(path.stat().st_size for path in launch.workspace.glob("result*.json"))
    is_recorded = json.loads(uploads.get("launch.json", "{}")).get("outcome") == "succeeded"
    is_told = launch.process.returncode == 0 and case.fault not in BEYOND_THE_LIBRARY
    assert not (is_recorded or is_told) or (did_well and has_result), "the success is not earned"

    if is_harmless and case.ending in ("good", "late-result"):
        assert is_recorded and is_told, "a good job has failed"
        assert b"the job's last line" in launch.output, "output is lost"


@pytest.mark.xdist_group("fault-search")
@settings(examples(60, quick=3), phases=[Phase.generate])
@given(case=cases())
def test_no_fault_breaks_the_rules(_sandbox, case):
    check(_sandbox, case)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["script", "direct", "docker"])
def test_a_job_that_ignores_the_signal_does_not_outlive_the_launch(_sandbox, kind):
    """It would write its secrets into a log that has been cleaned already."""
    steps = steps_of(_sandbox, kind)
    with Launch(_sandbox, kind, lines_of(Case(kind, "none", 0, "good", HABITS[0])), "good", 0) as launch:
        launch.env["STEP"] = steps.index("in the job") + 1
        launch.start()
        assert launch.wait_until(launch.is_at_step)
        launch.go_on(f"trap '' TERM; kill -TERM {launch.process.pid}; sleep 600")
        assert launch.wait_until(launch.has_ended)
        assert launch.wait_until(lambda: not launch.processes(), 10)


@pytest.mark.long
def test_the_last_of_several_results_is_awaited_too(_sandbox):
    steps = steps_of(_sandbox, "script")
    with Launch(
        _sandbox, "script", lines_of(Case("script", "none", 0, "good", HABITS[0])), "good", 0
    ) as launch:
        launch.env |= {
            "STEP": steps.index("in the job") + 1,
            "CONC_LIST": "8 16",
            "LAUNCHER_RESULT_SECONDS": 20,
        }
        launch.start()
        assert launch.wait_until(launch.is_at_step)
        launch.go_on("{ sleep 2; echo '{}' > result_c16.json; } &> /dev/null &")
        assert launch.wait_until(launch.has_ended)
        record = json.loads((launch.workspace / "LOGS/launch.json").read_text())
        assert (record["outcome"], record["results"]) == ("succeeded", ["result_c16.json", "result_c8.json"])
