"""samples.csv, as three arrays for each GPU, and the arithmetic on them."""

from __future__ import annotations

import csv
import math
import os
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from io import TextIOWrapper
from itertools import compress, islice
from operator import add, lt, mul, ne, sub
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import Progress
from runner_resolver.power.logs import Flaws, Logs

FILE = "power/samples.csv"
COLUMNS = ["schema_version", "timestamp_unix", "scrape_seq", "hostname", "gpu_index", "gpu_uuid", "power_w"]
MAX_GAP = 3.0
# The columns that later versions add, each with the range of a cell that is not empty.
_ADDED = {"gpu_util_pct": (0.0, 100.0), "sm_active": (0.0, 1.0), "temperature_c": (-273.15, 200.0)}
_HEADERS = {1: COLUMNS, 2: [*COLUMNS, *_ADDED][:-1], 3: [*COLUMNS, *_ADDED]}
_MAX_LINE = 1 << 20
_ROWS_PER_UPDATE = 50_000
_ENOUGH_CHANGES = 1000
_MALFORMED = "samples_csv_malformed"


class Gpu(NamedTuple):
    host: str
    number: int

    def __str__(self) -> str:
        return f"GPU {self.number} of {self.host}"


class Series:
    """One GPU's samples. Arrays take 24 bytes for a row, where tuples would take 150."""

    def __init__(self) -> None:
        self.uuids: list[str] = []
        self.sequence = array("q")
        self.times = array("d")
        self.watts = array("d")

    def bracket(self, start: float, end: float) -> slice | None:
        """Return the samples from the last at or before `start` to the first at or after `end`."""
        first, last = bisect_right(self.times, start) - 1, bisect_left(self.times, end)
        return slice(first, last + 1) if 0 <= first < last < len(self.times) else None

    def longest_step(self, part: slice) -> tuple[float, float]:
        """Return the longest time between two samples of a bracket, and when it began."""
        times = self.times[part]
        steps = list(map(sub, islice(times, 1, None), times))
        longest = max(steps)
        return longest, times[steps.index(longest)]

    def update_interval(self) -> float:
        """Return the usual time between two changes of the reading, or 0 if they come at no regular pace."""
        changed = map(ne, self.watts, islice(self.watts, 1, None))
        times = list(islice(compress(islice(self.times, 1, None), changed), _ENOUGH_CHANGES))
        holds = sorted(map(sub, times[1:], times))
        count = len(holds)
        is_regular = count > 1 and holds[count * 3 // 4] - holds[count // 4] <= MAX_GAP
        return holds[count // 2] if is_regular else 0

    def joules(self, start: float, end: float) -> float:
        """Sum the trapezoids, with the watts interpolated at both ends."""
        part = self.bracket(start, end)
        assert part, "only a valid window is integrated"
        times, watts = self.times[part], self.watts[part]
        edges = _between(times[:2], watts[:2], start), _between(times[-2:], watts[-2:], end)
        times[0], times[-1] = start, end
        watts[0], watts[-1] = edges
        widths = map(sub, islice(times, 1, None), times)
        return float(sum(map(mul, widths, map(add, islice(watts, 1, None), watts)))) / 2


def _between(times: Sequence[float], watts: Sequence[float], time: float) -> float:
    return watts[0] + (watts[1] - watts[0]) * (time - times[0]) / (times[1] - times[0])


def read_samples(logs: Logs, flaws: Flaws, progress: Progress) -> dict[Gpu, Series]:
    """Return the rows that are well formed, each GPU's in the order of time."""
    gpus: dict[Gpu, Series] = {}
    try:
        with logs.opened(FILE) as binary, TextIOWrapper(binary, "utf-8", newline="") as file:
            size = os.fstat(file.fileno()).st_size
            _refuse_endless_lines(file.fileno(), size)
            rows = csv.reader(file)
            header = next(rows, [])
            version = next((number for number, columns in _HEADERS.items() if columns == header), 0)
            if not version:
                flaws.add(
                    "samples_csv_header_mismatch",
                    f"{FILE} starts with {','.join(header)[:160]!r}, which is no header of versions 1 to 3",
                )
                return gpus
            line = 0
            while line != rows.line_num:
                line = rows.line_num
                for row in _store(islice(rows, _ROWS_PER_UPDATE), version, gpus):
                    flaws.add(_MALFORMED, f"{FILE}:{rows.line_num}: not a sample: {','.join(row)[:120]!r}")
                progress(os.lseek(file.fileno(), 0, os.SEEK_CUR), size)
            if os.pread(file.fileno(), 1, size - 1) != b"\n":
                flaws.add(
                    _MALFORMED, f"{FILE}:{line}: the last row has no line end, so the file was cut short"
                )
    except InvalidFile as error:
        flaws.add("samples_csv_missing", str(error))
    except (csv.Error, UnicodeDecodeError) as error:
        flaws.add(_MALFORMED, f"{FILE} is not CSV text: {error}")
    gpus = {gpu: series for gpu, series in sorted(gpus.items()) if series.times}
    for gpu, series in gpus.items():
        _put_in_order(gpu, series, flaws)
    return gpus


def _refuse_endless_lines(descriptor: int, size: int) -> None:
    """The csv module would hold a whole line in memory."""
    for start in range(0, size - _MAX_LINE, _MAX_LINE):
        if b"\n" not in os.pread(descriptor, _MAX_LINE, start):
            raise csv.Error(f"a line is longer than {_MAX_LINE >> 20} MiB")


def _store(rows: Iterator[list[str]], version: int, gpus: dict[Gpu, Series]) -> Iterator[list[str]]:
    """Store each row, and yield those that are malformed. This loop is most of a report's time."""
    known: dict[tuple[str, str, str, str], Series] = {}
    stamp, time = "", math.nan
    ranges = [_ADDED[name] for name in _HEADERS[version][len(COLUMNS) :]]
    for row in rows:
        try:
            cells = _without_added(row, ranges) if ranges else row
            version_text, time_text, sequence_text, host, number, uuid, watts_text = cells
            if time_text != stamp:  # The GPUs of one node share a timestamp, which is slow to parse.
                stamp, time = time_text, _finite(time_text)
            sequence, watts = int(sequence_text), float(watts_text)
            if not (sequence >= 0 and 0 <= watts < math.inf and time_text):
                raise ValueError
            series = known.get((version_text, host, number, uuid))
            if series is None:
                if int(version_text) != version:
                    raise ValueError
                series = known[version_text, host, number, uuid] = _series(gpus, host, number, uuid)
            series.sequence.append(sequence)
        except (ValueError, OverflowError):
            yield row
        else:
            series.times.append(time)
            series.watts.append(watts)


def _without_added(row: list[str], ranges: list[tuple[float, float]]) -> list[str]:
    """No figure uses the added columns, but a row is malformed if they are."""
    added = row[len(COLUMNS) :]
    if len(added) != len(ranges):
        raise ValueError
    for cell, (low, high) in zip(added, ranges):
        if cell and not low <= float(cell) <= high:
            raise ValueError
    return row[: len(COLUMNS)]


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError
    return value


def _series(gpus: dict[Gpu, Series], host: str, number: str, uuid: str) -> Series:
    if int(number) < 0 or not host or not uuid:
        raise ValueError
    series = gpus.setdefault(Gpu(host, int(number)), Series())
    if uuid not in series.uuids[:2]:
        series.uuids.append(uuid)
    return series


def _rises(values: Sequence[float]) -> bool:
    return all(map(lt, values, islice(values, 1, None)))


def _put_in_order(gpu: Gpu, series: Series, flaws: Flaws) -> None:
    if _rises(series.sequence) and _rises(series.times):
        return
    rows = sorted(zip(series.sequence, series.times, series.watts))
    for (sequence, time, _), (following, later, _) in zip(rows, islice(rows, 1, None)):
        if following == sequence:
            flaws.add("duplicate_sample_row", f"{gpu} has two rows for scrape {sequence}")
        elif later <= time:
            flaws.add(
                "timestamp_non_monotonic",
                f"{gpu}: the time does not rise from scrape {sequence} to {following}",
            )
    rows.sort(key=lambda row: row[1])
    series.sequence = array("q", (row[0] for row in rows))
    series.times = array("d", (row[1] for row in rows))
    series.watts = array("d", (row[2] for row in rows))
