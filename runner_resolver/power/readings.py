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
    stuck = [warning for window in windows for warning in _stuck_nodes(samples, window)]
    return [
        *_first(list(_out_of_range(samples, reasons)), "GPUs with implausible watts"),
        *_first(stuck, "windows in which a node's readings never change"),
        *_first(list(_slow_nodes(samples)), "nodes whose readings change seldom"),
    ]


def _first(warnings: list[str], what: str) -> list[str]:
    more = len(warnings) - _WARNINGS_OF_A_KIND
    return warnings if more <= 0 else [*warnings[:_WARNINGS_OF_A_KIND], f"and {more} more {what}"]


def _out_of_range(samples: dict[Gpu, Series], reasons: Flaws) -> Iterator[str]:
    """The range is a guess about hardware, which is too little to fail a job that has run for hours."""
    low, high = _PLAUSIBLE_WATTS
    for gpu, series in samples.items():
        least, most = min(series.watts), max(series.watts)
        if most >= _NO_VALUE:
            reasons.add("power_reading_blank", f'{gpu} reads {most:.0f} W, which is a mark for "no value"')
        elif least < low or most > high:
            watts = least if least < low else most
            yield f"{gpu} reads {watts:g} W, outside the plausible range of {low} to {high} W"


def _slow_nodes(samples: dict[Gpu, Series]) -> Iterator[str]:
    """An exporter repeats a reading until it collects the next. A steady load repeats too, irregularly."""
    for host in dict.fromkeys(gpu.host for gpu in samples):
        interval = round(min(series.update_interval() for gpu, series in samples.items() if gpu.host == host))
        if interval > MAX_GAP:
            yield f"the readings of {host} change only every {interval} s; shorten its exporter's interval"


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
