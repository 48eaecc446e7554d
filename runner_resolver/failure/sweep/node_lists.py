"""Slurm's lists of nodes. The machine that reads a sweep has no scontrol."""

from __future__ import annotations

import re

_MAX_NODES = 4096


def expand(node_list: str) -> tuple[str, ...]:
    """Read Slurm's `a[01-03,7]b,c`, or return nothing."""
    names: list[str] = []
    for entry in re.findall(r"(?:\[[^]]*]|[^,])+", node_list[: _MAX_NODES * 16]):
        found = [""]
        for index, part in enumerate(re.split(r"\[([0-9]{1,9}(?:[-,][0-9]{1,9})*)]", entry)):
            endings = _numbers(part) if index % 2 else [part]
            if len(names) + len(found) * len(endings) > _MAX_NODES:
                return ()
            found = [start + ending for start in found for ending in endings]
        names += found
    is_plain = all(re.fullmatch(r"\w[\w.-]*", name, re.ASCII) for name in names)
    return tuple(dict.fromkeys(names)) if is_plain else ()


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for ends in (one.split("-") for one in ranges.split(",")):
        span = range(int(ends[0]), int(ends[-1]) + 1)[: _MAX_NODES + 1 - len(numbers)]
        numbers += (str(number).zfill(len(ends[0])) for number in span)
    return numbers
