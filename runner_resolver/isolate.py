"""Runs functions that may hang for ever in the kernel, such as a stat on a dead mount.

A thread or a signal cannot leave an uninterruptible wait, so each function gets a child process.
`doctor` sends this file to compute nodes: it may import the standard library only.
"""

from __future__ import annotations

import marshal
import os
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import NoReturn, TypeVar

    T = TypeVar("T")

_SIGKILL = 9


def run_isolated(tasks: Sequence[Callable[[], T]], timeout: float) -> list[T | None]:
    """Run all tasks at once. One that has not returned after `timeout` seconds gives None.

    Results must be plain data that `marshal` can carry.
    """
    running: dict[int, tuple[int, int]] = {}
    poller = select.poll()
    for index, task in enumerate(tasks):
        reader, writer = os.pipe()
        pid = os.fork()
        if pid == 0:
            _serve(task, writer)
        os.close(writer)
        running[reader] = (index, pid)
        poller.register(reader, select.POLLIN)

    received = [b""] * len(tasks)
    results: list[T | None] = [None] * len(tasks)
    deadline = time.monotonic() + timeout
    while running and (left := deadline - time.monotonic()) > 0:
        for reader, _ in poller.poll(left * 1000):
            index, pid = running[reader]
            if chunk := os.read(reader, 65536):
                received[index] += chunk
                continue
            poller.unregister(reader)
            os.close(reader)
            del running[reader]
            try:
                os.waitpid(pid, 0)
            except ChildProcessError:  # The caller ignores SIGCHLD, so the kernel has reaped it.
                pass
            if received[index]:
                results[index] = marshal.loads(received[index])

    # No waiting here: a child in an uninterruptible wait outlives even SIGKILL.
    for reader, (_, pid) in running.items():
        os.close(reader)
        try:
            os.kill(pid, _SIGKILL)
        except ProcessLookupError:
            pass
    return results


def _serve(task: Callable[[], object], writer: int) -> NoReturn:
    try:
        # A stuck child that held stdout would also hold the shell's $(...) open.
        inherited = map(int, os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else range(256)
        for descriptor in inherited:
            if descriptor != writer:
                os.closerange(descriptor, descriptor + 1)
        with open(writer, "wb") as pipe:
            pipe.write(marshal.dumps(task()))  # type: ignore[arg-type]
    finally:
        os._exit(0)
