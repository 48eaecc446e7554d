"""Starts programs, and stops them when their time is up or the user gives up.

No other module imports `subprocess`. This one is sent to compute nodes, so it must run on Python 3.8.
"""

from __future__ import annotations

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import Event
from typing import IO, NamedTuple

from runner_resolver.base.errors import NoAnswer

PIPE, NOWHERE, WITH_STDOUT = subprocess.PIPE, subprocess.DEVNULL, subprocess.STDOUT
Process = subprocess.Popen
STOPPING = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
# srun answers TERM by killing its tasks outright, but passes USR1 on, which lets them clean up.
# A process on a dead mount outlives even KILL, so no wait is without an end.
_GENTLY = ((signal.SIGUSR1, 3), (signal.SIGTERM, 2), (signal.SIGKILL, 1))
_AT_ONCE = _GENTLY[-1:]
_TICK_SECONDS = 0.2


class Missing(FileNotFoundError):
    """The program is not installed. Whatever else keeps it from starting is a plain OSError."""


class TimedOut(NoAnswer):
    """The program did not end in time, and has been stopped."""


class Done(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


class Program(NamedTuple):
    """What `follow` runs."""

    words: Sequence[str]
    stdin: bytes = b""
    is_shielded: bool = False


@contextmanager
def started(
    words: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    stdin: int | IO[bytes] = NOWHERE,
    stdout: int = NOWHERE,
    stderr: int | None = NOWHERE,
    pass_fds: Sequence[int] = (),
    is_shielded: bool = True,
    signals: Sequence[tuple[int, float]] = (),
) -> Iterator[Process[bytes]]:
    """Start a program, and at the end of the block kill it.

    One that `is_shielded` has a session of its own: signals for our process group do not reach it, and ours
    go to all that it has started. With `signals`, it gets those in turn, each with some seconds to end.
    """
    try:
        process = subprocess.Popen(
            words,
            env=env,
            cwd=cwd,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pass_fds,
            start_new_session=is_shielded,
        )
    except FileNotFoundError as error:
        if error.filename != words[0]:  # It is `cwd` that is missing.
            raise
        raise Missing(error.errno, error.strerror, error.filename) from None
    try:
        yield process
    finally:
        if signals:
            _stop(process, is_shielded, signals)
        else:
            kill(process, is_shielded)
            process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()


def run(
    words: Sequence[str],
    seconds: float | None,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    stdin: bytes = b"",
) -> Done:
    """Run a program to its end. Raise Missing, or TimedOut after killing its whole process group.

    `seconds` is None where this process is itself under a deadline. The program then stays in our group.
    """
    has_deadline = seconds is not None
    with started(
        words,
        env=env,
        cwd=cwd,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        is_shielded=has_deadline,
        signals=_AT_ONCE,
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            kill(process, is_shielded=True)  # Also if it has ended, and only a child of it holds the pipes.
            raise TimedOut(f"{words[0]} did not end within {seconds:g} s") from None
        return Done(process.returncode, stdout, stderr)


def follow(
    program: Program,
    env: Mapping[str, str],
    on_line: Callable[[str], None],
    allowed_silence: Callable[[], float],
    stop: Event,
) -> int | None:
    """Pass on each line that a program prints. Return its status, or None if it had to be stopped."""
    with _fed(program, env) as process:
        assert process.stdout
        poller, unfinished, heard_at = select.poll(), b"", time.monotonic()
        poller.register(process.stdout, select.POLLIN)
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
                return wait(process, allowed_silence())
        return None


def wait(process: Process[bytes], seconds: float) -> int | None:
    """Return the status, or None if the process has not ended in time."""
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.002)
    return process.poll()


def kill(process: Process[bytes], is_shielded: bool, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError):
        if is_shielded:
            os.killpg(process.pid, number)
        elif process.poll() is None:
            os.kill(process.pid, number)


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


def _stop(process: Process[bytes], is_shielded: bool, signals: Sequence[tuple[int, float]]) -> None:
    for number, seconds in signals:
        if process.poll() is None:
            kill(process, is_shielded, number)
            wait(process, seconds)


@contextmanager
def _fed(program: Program, env: Mapping[str, str]) -> Iterator[Process[bytes]]:
    import tempfile  # Slow to import, and most callers follow nothing.

    with tempfile.TemporaryFile() as stdin:
        stdin.write(program.stdin)
        stdin.seek(0)
        with started(
            program.words,
            env=env,
            stdin=stdin,
            stdout=PIPE,
            stderr=WITH_STDOUT,
            is_shielded=program.is_shielded,
            signals=_GENTLY,
        ) as process:
            yield process
