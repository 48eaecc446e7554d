"""Many items at once: sorting them into groups, and working through them in threads."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from runner_resolver.base.findings import Progress

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
R = TypeVar("R")


def grouped(pairs: Iterable[tuple[K, T]]) -> dict[K, list[T]]:
    """Return the items of each key. Both keep the order in which they came."""
    groups: dict[K, list[T]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def in_threads(work: Callable[[T], R], items: Collection[T], at_once: int, progress: Progress) -> list[R]:
    """Return the results in the order of the items. After an error or Ctrl-C, no more work begins."""
    pool = ThreadPoolExecutor(at_once)
    try:
        results = []
        for result in pool.map(work, items):
            results.append(result)
            progress(len(results), len(items))
        return results
    finally:
        pool.shutdown(cancel_futures=True)
