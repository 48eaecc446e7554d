"""Runs functions that may hang for ever in the kernel, such as a stat on a dead mount.

A thread or a signal cannot leave an uninterruptible wait, so each function gets a child process.
"""

from __future__ import annotations

import marshal
import os
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, TypeVar

    T = TypeVar("T")

_SIGKILL = 9
# So many children work at once. One that has used a twentieth of its time is taken to be waiting.
_AT_ONCE = 16
_PATIENCE = 1 / 20
_unreaped: list[int] = []


class Crash(Exception):
    """A task raised an exception, which the message names, or its process was killed."""


def run_isolated(tasks: Sequence[Callable[[], T]], timeout: float) -> list[T | None]:
    """For facts that the caller can do without: return each result, or None where there is none."""
    results = {index: one for index, one in as_they_end(tasks, timeout) if not isinstance(one, Crash)}
    return [results.get(index) for index in range(len(tasks))]


def as_they_end(tasks: Sequence[Callable[[], T]], timeout: float) -> Iterator[tuple[int, T | Crash | None]]:
    """Yield each task's index with its result, its Crash, or None after `timeout` seconds from its start.

    One that hangs does not hold up the others. Results must be plain data that `marshal` can carry.
    """
    running: dict[int, _Child] = {}
    poller, started, patience = select.poll(), 0, timeout * _PATIENCE
    while running or started < len(tasks):
        working = sum(child.age() < patience for child in running.values())
        for index in range(started, min(started + _AT_ONCE - working, len(tasks))):
            try:
                child = _Child(index, tasks[index])
            except OSError:  # No descriptor or process is left, until another child has ended.
                if not running:
                    raise
                break
            running[child.reader] = child
            poller.register(child.reader, select.POLLIN)
            started += 1

        left = timeout - max(child.age() for child in running.values())
        ready = {reader for reader, _ in poller.poll(max(min(patience, left), 0) * 1000)}
        for reader, child in list(running.items()):
            has_ended = reader in ready and not child.read()
            if has_ended or (reader not in ready and child.age() > timeout):
                poller.unregister(reader)
                del running[reader]
                child.release(has_ended)
                yield child.index, child.outcome() if has_ended else None


class Background:
    """A task that runs beside the caller. A thread would not do, since the caller goes on to fork."""

    def __init__(self, task: Callable[[], object]) -> None:
        self._child: _Child | None = _Child(0, task)
        self._result: Any = None

    def result(self, wait: float = 0) -> Any:
        """Return None if the task has failed, or has not ended after waiting for so many seconds."""
        while self._child and select.select([self._child.reader], [], [], wait)[0]:
            if not self._child.read():
                outcome = self._child.outcome()
                self._result = None if isinstance(outcome, Crash) else outcome
                self.stop()
        return self._result

    def stop(self) -> None:
        if self._child:
            self._child.release(has_ended=False)
            self._child = None


def fork(serve: Callable[[int], object]) -> tuple[int, int]:
    """Call `serve` in a child, with a pipe to write to. Return the child's id and the pipe's other end."""
    reader, writer = os.pipe()
    try:
        pid = os.fork()
        if pid == 0:
            try:
                os.close(reader)  # This also leaves the child a descriptor, if none was left.
                serve(writer)
            finally:
                os._exit(1)
    except OSError:
        os.close(reader)
        raise
    finally:
        os.close(writer)
    return pid, reader


class _Child:
    def __init__(self, index: int, task: Callable[[], object]) -> None:
        self.index = index
        self.received = b""
        self._start = time.monotonic()
        self._pid, self.reader = fork(lambda writer: _serve(task, writer))

    def age(self) -> float:
        return time.monotonic() - self._start

    def read(self) -> bool:
        chunk = os.read(self.reader, 65536)
        self.received += chunk
        return bool(chunk)

    def outcome(self) -> Any:
        try:
            has_returned, value = marshal.loads(self.received)
        except EOFError:
            return Crash("its process was killed")
        return value if has_returned else Crash(value)

    def release(self, has_ended: bool) -> None:
        """Wait for no child: its exit takes longer than a probe, and one on a dead mount outlives SIGKILL."""
        os.close(self.reader)
        _unreaped.append(self._pid)
        try:
            if not has_ended:
                os.kill(self._pid, _SIGKILL)
        except ProcessLookupError:
            pass
        _unreaped[:] = filter(_is_alive, _unreaped)


def _is_alive(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == 0
    except ChildProcessError:  # A caller that ignores SIGCHLD has no zombies.
        return False


def _serve(task: Callable[[], object], writer: int) -> None:
    # A stuck child that held stdout would also hold the shell's $(...) open.
    inherited = map(int, os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else range(256)
    for descriptor in inherited:
        if descriptor != writer:
            os.closerange(descriptor, descriptor + 1)
    try:
        outcome = marshal.dumps((True, task()))  # type: ignore[arg-type]
    except Exception as error:
        outcome = marshal.dumps((False, f"{type(error).__name__}: {error}"))
    with open(writer, "wb") as pipe:
        pipe.write(outcome)
