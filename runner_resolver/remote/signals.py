"""Stops work on a signal, without letting the next signal cut its clean-up short."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterable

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
