"""Follows a command line by line, and stops it when it falls silent or the user gives up."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import NamedTuple

# srun answers TERM by killing its tasks outright, but passes USR1 on, which lets them clean up.
_ESCALATION = ((signal.SIGUSR1, 3), (signal.SIGTERM, 2), (signal.SIGKILL, 1))
_TICK_SECONDS = 0.2


class Command(NamedTuple):
    """With `is_shielded`, signals for our process group do not reach it: it gets only ours."""

    words: Sequence[str]
    stdin: bytes = b""
    is_shielded: bool = False


def follow(
    command: Command,
    environment: Mapping[str, str],
    on_line: Callable[[str], None],
    allowed_silence: Callable[[], float],
    stop: Event,
) -> int | None:
    """Return the exit status, or None if the command had to be stopped."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(command.stdin)
        stdin.seek(0)
        process = subprocess.Popen(
            command.words,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=command.is_shielded,
        )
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


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
