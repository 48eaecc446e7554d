"""Draws the mean watts of each role's GPUs over time, as one self-contained SVG."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from html import escape
from itertools import compress, islice
from operator import sub

from runner_resolver.base.errors import printable
from runner_resolver.power.artifact import Artifact
from runner_resolver.power.samples import MAX_GAP, Gpu, Series

_WIDTH, _HEIGHT = 960, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 930, 96, 384
_MAX_POINTS = 430
_MAX_GAPS = 500
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_ROLE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
_WINDOW, _GAP = 'fill="#6b7280" fill-opacity="0.13"', 'fill="#d62828" fill-opacity="0.2"'
_LINE = 'fill="none" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"'
# Times and watts beyond this are nonsense, and would overflow the scales.
_LIMIT = 1e15

_Roles = dict[str, dict[Gpu, Series]]


def draw(artifact: Artifact, title: str) -> str:
    roles: _Roles = {}
    for gpu, series in artifact.samples.items():
        if series.times[0] > -_LIMIT and series.times[-1] < _LIMIT:
            role = artifact.owners[gpu].role if gpu in artifact.owners else "no worker"
            roles.setdefault(role, {})[gpu] = series
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{_escaped(title)}</title>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="#fff"/>',
        _text(_LEFT, 28, title, 'font-size="17" font-weight="bold"'),
        *(_plot(artifact, roles) if roles else [_text(_LEFT, _TOP, "The artifact has no samples.")]),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"


def _plot(artifact: Artifact, roles: _Roles) -> Iterator[str]:
    drawn = {gpu: series for members in roles.values() for gpu, series in members.items()}
    windows = [window for window in artifact.windows if window.start > -_LIMIT and window.end < _LIMIT]
    spans = [(series.times[0], series.times[-1]) for series in drawn.values()]
    starts, ends = zip(*spans, *((window.start, window.end) for window in windows))
    start: float = min(starts)
    end: float = max(*ends, start + 1)
    lines = {role: _means(list(members.values()), start, end) for role, members in roles.items()}
    watt_ticks = _ticks(max(watts for points in lines.values() for _, watts in points) * 1.05 + 1)

    def x(time: float) -> float:
        return round(_LEFT + (time - start) / (end - start) * (_RIGHT - _LEFT), 1)

    def y(watts: float) -> float:
        return round(_BOTTOM - watts / watt_ticks[-1] * (_BOTTOM - _TOP), 1)

    def band(first: float, last: float, style: str, hint: str) -> str:
        box = f'x="{x(first)}" y="{_TOP}" width="{max(x(last) - x(first), 2):.1f}" height="{_BOTTOM - _TOP}"'
        return f"<rect {box} {style}><title>{_escaped(hint)}</title></rect>"

    for watts in watt_ticks:
        yield f'<path d="M{_LEFT} {y(watts)}H{_RIGHT}" stroke="{"#e5e7eb" if watts else "#6b7280"}"/>'
        yield _text(_LEFT - 8, y(watts) + 4, f"{watts:g}", 'text-anchor="end"')
    unit, seconds = (
        ("hours", 3600) if end - start > 10800 else ("minutes", 60) if end - start > 300 else ("seconds", 1)
    )
    for tick in _ticks((end - start) / seconds):
        if start + tick * seconds <= end:
            yield f'<path d="M{x(start + tick * seconds)} {_BOTTOM}v5" stroke="#6b7280"/>'
            yield _text(x(start + tick * seconds), _BOTTOM + 20, f"{tick:g}", 'text-anchor="middle"')
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 12, f"{unit} since the start", 'text-anchor="middle"')
    yield _text(
        -(_TOP + _BOTTOM) / 2, 20, "mean watts per GPU", 'text-anchor="middle" transform="rotate(-90)"'
    )

    for window in windows:
        yield band(window.start, window.end, _WINDOW, str(window))
        label = "concurrency " if x(window.end) - x(window.start) > 120 else "c"
        label += str(window.concurrency)
        yield _text((x(window.start) + x(window.end)) / 2, _TOP - 7, label, 'text-anchor="middle"')
    gaps = {(*gap, gpu.host) for gpu, series in drawn.items() for gap in _gaps(series)}
    for first, last, host in sorted(gaps)[:_MAX_GAPS]:
        yield band(first, last, _GAP, f"{host}: no sample for {last - first:.1f} s")

    legend = []
    for index, (role, points) in enumerate(lines.items()):
        colour = _ROLE_COLOURS[index % len(_ROLE_COLOURS)]
        # The line is broken where nothing was measured.
        longest = max(MAX_GAP, 2.5 * (end - start) / _MAX_POINTS)
        path = "".join(
            f"{'L' if 0 < time - before <= longest else 'M'}{x(time)} {y(watts)}h0"
            for (time, watts), (before, _) in zip(points, [points[0], *points])
        )
        yield f'<path d="{path}" stroke="{colour}" {_LINE}/>'
        gpus = len(roles[role])
        legend.append((f"{role[:20]} ({gpus} GPU{'s' * (gpus > 1)})", f'fill="{colour}"'))
    legend.append(("measurement window", _WINDOW))
    if gaps:
        legend.append((f"gap over {MAX_GAP:g} s", _GAP))
    left = _LEFT
    for label, style in legend:
        yield f'<rect x="{left}" y="44" width="14" height="14" {style}/>' + _text(left + 20, 56, label)
        left += 40 + 8 * len(label)


def _means(members: list[Series], start: float, end: float) -> list[tuple[float, float]]:
    """Return a point for each slice of time that has samples. A slice holds a whole scrape of all nodes."""
    steps = sorted((series.times[-1] - series.times[0]) / max(len(series.times) - 1, 1) for series in members)
    width = max((end - start) / _MAX_POINTS, min(steps[len(steps) // 2], 1.0))
    origin = min(series.times[0] for series in members) - width / 2
    points = []
    for index in range(math.ceil((end - origin) / width) + 1):
        times, watts = [], []
        for series in members:
            first, last = (bisect_left(series.times, origin + edge * width) for edge in (index, index + 1))
            if first < last:
                times.append((series.times[first] + series.times[last - 1]) / 2)
                watts.append(min(sum(series.watts[first:last]) / (last - first), _LIMIT))
        if times:
            points.append((sum(times) / len(times), sum(watts) / len(watts)))
    return points or [(members[0].times[0], min(members[0].watts[0], _LIMIT))]


def _gaps(series: Series) -> Iterator[tuple[float, float]]:
    later = series.times[1:]
    too_long = map(MAX_GAP.__lt__, map(sub, later, series.times))
    return islice(compress(zip(series.times, later), too_long), _MAX_GAPS)


def _ticks(highest: float) -> list[float]:
    """Return round numbers from 0 to at least `highest`."""
    magnitude = 10.0 ** math.floor(math.log10(highest / 8))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor * 8 >= highest * 0.999)
    return [step * index for index in range(math.ceil(highest / step) + 1)]


def _escaped(text: str) -> str:
    return escape(printable(text))


def _text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{_escaped(content)}</text>'
