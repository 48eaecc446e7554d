"""The measurement windows: their files, their results, and whether the samples cover them."""

from __future__ import annotations

import os
from pathlib import PurePosixPath
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.power.logs import Flaws, Json, Logs, is_count, is_number
from runner_resolver.power.manifest import CLOCK
from runner_resolver.power.samples import MAX_GAP, Gpu, Series

FOLDER = "power/windows"
TIMES = ("benchmark_start_time_unix", "benchmark_end_time_unix", "duration")
_CODE = "measurement_window_"


class Window(NamedTuple):
    name: str
    kind: str
    concurrency: int
    result_path: str
    start: float
    end: float
    duration: float

    def __str__(self) -> str:
        return f"the window of concurrency {self.concurrency}"


def clocks_agree(start: float, end: float, duration: float) -> bool:
    return abs(end - start - duration) <= max(0.5, 0.01 * duration)


def read_windows(logs: Logs, expected: list[tuple[str, int]], flaws: Flaws) -> list[Window]:
    """Return the completed windows, in the order of their concurrency."""
    windows = []
    found = set()
    if os.path.islink(f"{logs.root}/{FOLDER}"):
        flaws.add(_CODE + "artifact_path_invalid", f"{FOLDER} is a link")
    for name in logs.names(FOLDER):
        relative = f"{FOLDER}/{name}"
        if os.path.islink(f"{logs.root}/{relative}") or not os.path.isfile(f"{logs.root}/{relative}"):
            flaws.add(_CODE + "artifact_path_invalid", f"{relative} is not a regular file")
            continue
        try:
            data = logs.json(relative)
        except InvalidFile as error:
            flaws.add(_CODE + "malformed", str(error))
            continue
        key = data.get("benchmark_type", 0), data.get("concurrency", 0)
        if not (isinstance(key[0], str) and is_count(key[1], 1)):
            flaws.add(_CODE + "malformed", f"{relative} lacks its benchmark type or its concurrency")
            continue
        if key not in expected or not name.endswith(".json"):
            flaws.add(_CODE + "unexpected", f"{relative} is no window that the manifest expects")
        elif key in found:
            flaws.add(_CODE + "duplicate", f"{relative} is a second window of concurrency {key[1]}")
        found.add(key)
        if _is_complete(relative, data, flaws):
            start, end, duration = (data[field] for field in TIMES)
            windows.append(Window(name, key[0], key[1], data["result_path"], start, end, duration))
            _check_link(logs, windows[-1], flaws)
    for kind, concurrency in expected:
        if (kind, concurrency) not in found:
            flaws.add(_CODE + "missing", f"{FOLDER} has no {kind} window of concurrency {concurrency}")
    return sorted(windows, key=lambda window: window.concurrency)


def _is_complete(relative: str, data: Json, flaws: Flaws) -> bool:
    if data.get("status") in ("running", "failed", "interrupted"):
        reason = f" ({data['reason']!s:.200})" if data.get("reason") else ""
        flaws.add(_CODE + "incomplete", f"{relative} is {data['status']}{reason}, not completed")
        return False
    valid = {
        "schema_version": is_count(data.get("schema_version")) and data["schema_version"] == 1,
        "clock_source": data.get("clock_source") == CLOCK,
        "status": data.get("status") == "completed",
        "reason": data.get("reason") is None,
        "result_path": isinstance(data.get("result_path"), str),
        **{field: is_number(data.get(field)) for field in TIMES},
    }
    if all(valid.values()):
        valid = {TIMES[1]: data[TIMES[1]] > data[TIMES[0]], "duration": data["duration"] > 0}
    for field in (field for field, holds in valid.items() if not holds):
        flaws.add(_CODE + "malformed", f"{relative}: {field} cannot be {data.get(field)!r:.80}")
    return all(valid.values())


def _check_link(logs: Logs, window: Window, flaws: Flaws) -> None:
    path = window.result_path
    if not clocks_agree(window.start, window.end, window.duration):
        lasted = (
            f"{window.end - window.start:.3f} s by the clock, but its duration is {window.duration:.3f} s"
        )
        flaws.add(_CODE + "clock_mismatch", f"{window} lasts {lasted}")
    if not logs.inside(path) or PurePosixPath(path).stem != PurePosixPath(window.name).stem:
        flaws.add(
            _CODE + "result_path_invalid", f"{window} names {path!r:.200}, which is not its result below LOGS"
        )
        return
    try:
        result = logs.json(path)
    except InvalidFile as error:
        flaws.add(_CODE + "result_missing", f"the result of {window}: {error}")
        return
    for field, value in zip(TIMES, (window.start, window.end, window.duration)):
        if result.get(field) != value:
            flaws.add(
                _CODE + "result_mismatch",
                f"{field} is {value} in {window}, but {result.get(field)!r:.80} in {path}",
            )


def check_coverage(window: Window, samples: dict[Gpu, Series], flaws: Flaws) -> dict[str, float]:
    """Return each GPU's longest step, keyed as the manifest's own audit keys it."""
    steps = {}
    for gpu, series in samples.items():
        part = series.bracket(window.start, window.end)
        if part is None:
            if series.times[0] > window.start:
                problem = f"start {series.times[0] - window.start:.1f} s after {window} does"
            else:
                problem = f"end {window.end - series.times[-1]:.1f} s before {window} does"
            flaws.add(_CODE + "not_bracketed", f"the samples of {gpu} {problem}")
            continue
        step, began = series.longest_step(part)
        steps[f"{gpu.host}/{series.uuids[0]}"] = step
        if step > MAX_GAP:
            when = f"from {began - window.start:+.1f} s in {window}"
            flaws.add(
                "sample_gap_exceeded",
                f"{gpu} has no sample for {step:.2f} s, {when}; the limit is {MAX_GAP:g} s",
            )
    return steps
