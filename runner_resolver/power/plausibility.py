"""Readings that break no rule of the artifact, but are probably not what the GPUs drew."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from runner_resolver.power.samples import Gpu, Series
from runner_resolver.power.windows import Window

# Watts of one GPU board. An idle data-centre GPU draws over 30, and the largest are rated 1,400.
PLAUSIBLE_WATTS = (10, 2000)
# Twice the longest time for which an exporter keeps a reading by default.
_SUSPECT_SECONDS = 60
_MAX_OF_A_KIND = 8


def doubts(samples: dict[Gpu, Series], windows: list[Window]) -> list[str]:
    stuck = [message for window in windows for message in _stuck_nodes(samples, window)]
    return _first(list(_out_of_range(samples)), "GPUs with implausible watts") + _first(
        stuck, "windows in which a node's readings never change"
    )


def _first(found: list[str], what: str) -> list[str]:
    more = len(found) - _MAX_OF_A_KIND
    return found if more <= 0 else [*found[:_MAX_OF_A_KIND], f"and {more} more {what}"]


def _out_of_range(samples: dict[Gpu, Series]) -> Iterator[str]:
    low, high = PLAUSIBLE_WATTS
    for gpu, series in samples.items():
        least, most = min(series.watts), max(series.watts)
        if least < low or most > high:
            watts = least if least < low else most
            yield f"{gpu} reads {watts:g} W, outside the plausible range of {low} to {high} W"


def _stuck_nodes(samples: dict[Gpu, Series], window: Window) -> Iterator[str]:
    """An exporter that has lost its source goes on serving its last reading.

    A short window can be flat by chance, so there a node must also differ from the others.
    """
    levels: dict[str, list[float]] = {}
    changing = set()
    for gpu, series in samples.items():
        watts = series.watts[bisect_left(series.times, window.start) : bisect_right(series.times, window.end)]
        if len(watts) < 2:
            return
        levels.setdefault(gpu.host, []).append(watts[0])
        if any(map(watts[0].__ne__, watts)):
            changing.add(gpu.host)
    means = {host: sum(watts) / len(watts) for host, watts in levels.items()}
    highest, is_long = max(means.values(), default=0), window.end - window.start > _SUSPECT_SECONDS
    for host, mean in means.items():
        if host not in changing and (is_long or changing or mean < highest / 2):
            yield (
                f"every GPU of {host} repeats one reading (on average {mean:g} W) through {window}; "
                "its exporter may be stuck, and the figures are then wrong"
            )
