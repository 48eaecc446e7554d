"""Locks that end with their process. This is sent to compute nodes, so it must run on Python 3.8."""

from __future__ import annotations

import fcntl
import time
from collections.abc import Callable

_POLL_SECONDS = 0.1


def take_lock(descriptor: int, seconds: float, on_wait: Callable[[], object] = lambda: None) -> bool:
    """Say whether an open file could be locked in time. Raise OSError where the filesystem has no locks."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
        on_wait()
        time.sleep(_POLL_SECONDS)
