"""Follows a command line by line, and stops it when it falls silent or the user gives up."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Event
from typing import NamedTuple

# srun answers TERM by killing its tasks outright, but passes USR1 on, which lets them clean up.
_ESCALATION = ((signal.SIGUSR1, 3), (signal.SIGTERM, 2), (signal.SIGKILL, 1))
_TICK_SECONDS = 0.2


class Program(NamedTuple):
    """With `is_shielded`, signals for our process group do not reach it: it gets only ours.

    A `function` runs in a fork of this process, in place of the words, and so saves a Python's start.
    """

    words: Sequence[str]
    stdin: bytes = b""
    is_shielded: bool = False
    function: Callable[[], object] | None = None


class _Fork:
    """As much of Popen as `follow` uses."""

    def __init__(self, function: Callable[[], object]) -> None:
        reader, writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(reader)
                for descriptor in (1, 2):
                    os.dup2(writer, descriptor)
                function()
            finally:
                os._exit(1)
        os.close(writer)
        self.stdout = open(reader, "rb")  # noqa: SIM115
        self._status: int | None = None

    def poll(self) -> int | None:
        try:
            if self._status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
                self._status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:  # A caller that ignores SIGCHLD has no zombies.
            self._status = 0
        return self._status


def _start(command: Program, environment: Mapping[str, str]) -> subprocess.Popen[bytes] | _Fork:
    if command.function:
        return _Fork(command.function)
    with tempfile.TemporaryFile() as stdin:
        stdin.write(command.stdin)
        stdin.seek(0)
        return subprocess.Popen(
            command.words,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=command.is_shielded,
        )


def follow(
    command: Program,
    environment: Mapping[str, str],
    on_line: Callable[[str], None],
    allowed_silence: Callable[[], float],
    stop: Event,
) -> int | None:
    """Return the exit status, or None if the command had to be stopped."""
    process = _start(command, environment)
    assert process.stdout
    poller, unfinished, heard_at = select.poll(), b"", time.monotonic()
    poller.register(process.stdout, select.POLLIN)
    try:
        while not stop.is_set() and time.monotonic() - heard_at < allowed_silence():
            if poller.poll(_TICK_SECONDS * 1000):
                chunk, heard_at = os.read(process.stdout.fileno(), 1 << 20), time.monotonic()
            elif process.poll() is None:
                continue
            else:  # It has ended, but a child of it holds the pipe.
                chunk = b""
            *lines, unfinished = (unfinished + (chunk or b"\n")).split(b"\n")
            for line in filter(None, lines):
                on_line(line.decode("utf-8", "replace"))
            if not chunk:
                return _wait(process, allowed_silence())
        return None
    finally:
        for number, seconds in _ESCALATION:
            if process.poll() is None:
                (os.killpg if command.is_shielded else os.kill)(process.pid, number)
            _wait(process, seconds)
        process.stdout.close()


def _wait(process: subprocess.Popen[bytes] | _Fork, seconds: float) -> int | None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.002)
    return process.poll()


STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def raise_on_first(numbers: Iterable[int], exception: Callable[[int], BaseException]) -> None:
    """Make the first of these signals raise `exception(number)`, and the later ones do nothing.

    They seldom come alone: a process gets one as a member of its group, and another from its caller.
    """
    has_come = False

    def handle(number: int, _: object) -> None:
        nonlocal has_come
        if not has_come:
            has_come = True
            raise exception(number)

    for number in numbers:
        signal.signal(number, handle)
