"""The planner as a launch's second guardian: it notices that the launcher is gone, and gives its job up."""

from __future__ import annotations

import glob
import os
import select
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from runner_resolver.base import process
from runner_resolver.plan import wire

_WATCH_SECONDS = 0.25
# As in the library's own clean-up.
_GRACE_SECONDS, _TRIES = 1, 3


def serve(launcher: int, hear: Callable[[wire.Call], list[str]], take_over: Callable[[], None]) -> None:
    """Answer the launcher until it says that it has finished. If it never does, take over from it."""
    group = _group_of(launcher)
    with suppress(BrokenPipeError):
        for call in _calls(launcher):
            wire.serve([call], hear, wire.ANSWERS)
            if call.name == wire.FINISH:
                return
    _stop_steps(spared={group, os.getpgrp()})
    take_over()


def give_up(command: Sequence[str], environment: Mapping[str, str]) -> bool:
    """Run the command that frees the job's nodes. Say whether it has succeeded."""
    seconds = float(environment["LAUNCHER_SLURM_SECONDS"])
    for number in range(_TRIES):
        time.sleep(number)
        with suppress(OSError, process.TimedOut):
            if process.run(command, seconds, env=environment).status == 0:
                return True
    return False


def _calls(launcher: int) -> Iterator[wire.Call]:
    """The children of a launcher that is killed keep the pipe open, so its process is watched too."""
    reader = wire.Reader()
    while True:
        # Asked first, so that all that it wrote before its end is still read.
        is_alive = _group_of(launcher) is not None
        if select.select([wire.CALLS], [], [], _WATCH_SECONDS if is_alive else 0)[0]:
            if not (chunk := os.read(wire.CALLS, 1 << 16)):
                return
            yield from reader.feed(chunk)
        elif not is_alive:
            return


def _group_of(pid: int) -> int | None:
    """Return a process's group, or None if it has ended, even if its parent has not yet taken note."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            state, _, group, *_ = file.read().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == b"Z" else int(group)


def _stop_steps(spared: set[int | None]) -> None:
    """A step that outlives the launcher could still submit a job, or write to a log."""
    groups = _groups_on_the_line() - spared
    for number in (signal.SIGTERM, signal.SIGKILL):
        for group in filter(None, groups):
            with suppress(OSError):
                os.killpg(group, number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while groups & _groups_on_the_line() and time.monotonic() < deadline:
            time.sleep(0.05)


def _groups_on_the_line() -> set[int | None]:
    """Each step has a process group of its own in our session, and has inherited the pipe to the planner."""
    pipe, session, groups = os.readlink(f"/proc/self/fd/{wire.CALLS}"), os.getsid(0), set()
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with suppress(OSError):
            if os.getsid(pid) == session and pipe in map(os.readlink, glob.glob(f"/proc/{pid}/fd/*")):
                groups.add(_group_of(pid))
    return groups
