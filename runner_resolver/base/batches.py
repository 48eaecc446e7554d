"""Many items at once: sorting them into groups, and working through them in threads.

This is sent to compute nodes, so it must run on Python 3.8.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")

_TICK_SECONDS = 0.25


def grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    """Return the items of each key. Both keep the order in which they came."""
    groups: dict[K, list[T]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def in_threads(
    work: Callable[[T], R],
    items: Collection[T],
    at_once: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
    stop: Callable[[], None] = lambda: None,
) -> list[R]:
    """Return the results in the order of the items. `progress` is called several times a second.

    After an error or Ctrl-C no more work begins, `stop` is called, and the work under way is awaited.
    """
    futures = []
    with thread_pool(at_once) as pool:
        try:
            for item in items:
                futures.append(pool.submit(work, item))
            running = set(futures)
            while running:
                ended, running = wait(running, _TICK_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                progress(len(items) - len(running), len(items))
        except BaseException:
            for future in futures:
                future.cancel()
            stop()
            raise
    return [future.result() for future in futures]


def thread_pool(at_once: int) -> Executor:
    """For work that must go on beside the caller's own."""
    return ThreadPoolExecutor(at_once)
