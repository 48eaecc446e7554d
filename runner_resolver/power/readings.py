"""Whether the readings can be true. A well-formed artifact may still come from a broken exporter."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from runner_resolver.power.logs import Flaws
from runner_resolver.power.samples import MAX_GAP, Gpu, Series
from runner_resolver.power.windows import Window

# Watts of one GPU board. An idle data-centre GPU draws over 30, and the largest are rated 1,400.
_PLAUSIBLE_WATTS = (10, 2000)
# DCGM_INT32_BLANK, the lowest of the numbers that DCGM gives for "no value", of any width or as a float.
_NO_VALUE = 0x7FFFFFF0
# Twice the longest time for which an exporter keeps a reading by default.
_SUSPECT_SECONDS = 60
_WARNINGS_OF_A_KIND = 8


def check_readings(samples: dict[Gpu, Series], windows: list[Window], reasons: Flaws) -> list[str]:
    """Add what is surely wrong to `reasons`, and return warnings of what may be."""
    for gpu, series in samples.items():
        _check_range(gpu, series, windows, reasons)
    stuck = [warning for window in windows for warning in _stuck_nodes(samples, window, reasons)]
    return [
        *_first(stuck, "windows in which a node's readings never change"),
        *_first(list(_slow_nodes(samples)), "nodes whose readings change seldom"),
    ]


def _first(warnings: list[str], what: str) -> list[str]:
    more = len(warnings) - _WARNINGS_OF_A_KIND
    return warnings if more <= 0 else [*warnings[:_WARNINGS_OF_A_KIND], f"and {more} more {what}"]


def _check_range(gpu: Gpu, series: Series, windows: list[Window], reasons: Flaws) -> None:
    low, high = _PLAUSIBLE_WATTS
    if (most := max(series.watts)) >= _NO_VALUE:
        reasons.add("power_reading_blank", f'{gpu} reads {most:.0f} W, which is a mark for "no value"')
        return
    for window in windows:
        part = series.bracket(window.start, window.end)
        used = series.watts[part] if part else ()
        if used and (wrong := [watts for watts in (min(used), max(used)) if not low <= watts <= high]):
            message = f"{gpu} reads {wrong[0]:g} W, outside the plausible range of {low} to {high} W"
            reasons.add("power_reading_implausible", message)
            return


def _slow_nodes(samples: dict[Gpu, Series]) -> Iterator[str]:
    """An exporter repeats a reading until it collects the next. A steady load repeats too, irregularly."""
    for host in dict.fromkeys(gpu.host for gpu in samples):
        interval = round(min(series.update_interval() for gpu, series in samples.items() if gpu.host == host))
        if interval > MAX_GAP:
            yield f"the readings of {host} change only every {interval} s; shorten its exporter's interval"


def _stuck_nodes(samples: dict[Gpu, Series], window: Window, reasons: Flaws) -> Iterator[str]:
    """An exporter that has lost its source goes on serving its last reading.

    That is sure if the other nodes' readings change through a long window. A short one can be flat by chance,
    so there a node must differ from the others to get even a warning.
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
        if host in changing:
            continue
        seen = f"every GPU of {host} repeats one reading (on average {mean:g} W) through {window}"
        if is_long and changing:
            reasons.add("power_reading_stuck", f"{seen}, so its exporter is stuck")
        elif is_long or changing or mean < highest / 2:
            yield f"{seen}; its exporter may be stuck"
