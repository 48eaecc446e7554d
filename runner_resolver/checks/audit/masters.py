"""The part of `audit` that reads a master file's configs, and plans no job."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import did_you_mean, nearest
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.config.data import Config
from runner_resolver.jobs.generator import generate
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.row_keys import CONFIG, POINT, ROLE, ROLES, ROW, SCENARIOS, names_at
from runner_resolver.jobs.rows import read_rows
from runner_resolver.lookup.clusters import clusters_of_label

# Only a slip of the fingers is reported, since a key that we do not know may be a new one.
_SLIP = 0.82


def check(config: Config, benchmarks: list[Benchmark]) -> Iterator[Finding]:
    for benchmark in benchmarks:
        yield from _label(config, benchmark)
        yield from (*_misspelt(config, benchmark), *_repeated(benchmark))
    yield from (*_incomplete(config, benchmarks), *_duplicates(benchmarks))


def _label(config: Config, benchmark: Benchmark) -> Iterator[Finding]:
    if (label := benchmark.label) not in config.labels:
        named = clusters_of_label(config, label)
        hint = f"; it is checked against {named[0]}" if named else did_you_mean(label, config.labels)
        message = f"its runner label {label!r} is not under 'labels'{hint}"
        # GitHub's runners often have their cluster's bare name as a label too.
        severity = WARNING if label in config.clusters() else ERROR
        finding = benchmark.finding(
            rules.UNDECLARED_LABEL, message, benchmark.name, "runner", severity=severity
        )
        yield finding._replace(values=label, former_severity=ERROR)


def _misspelt(config: Config, benchmark: Benchmark) -> Iterator[Finding]:
    places: list[tuple[tuple[Any, ...], Any, tuple[str, ...]]] = [
        ((benchmark.key,), benchmark.entry, names_at(CONFIG)),
        ((benchmark.key, "scenarios"), benchmark.entry["scenarios"], SCENARIOS),
    ]
    for row in read_rows(config, benchmark)[0]:
        places += [(row.keys[:-2], row.point, names_at(POINT)), (row.keys, row.fields, names_at(ROW))]
        places += [((*row.keys, role), row.fields.get(role), names_at(ROLE)) for role in ROLES]
    for keys, mapping, known in places:
        for key in mapping if isinstance(mapping, dict) else ():
            if (meant := _meant(str(key), known)) and meant not in mapping:
                message = f"it has {key!r}; did you mean {meant!r}?"
                yield benchmark.finding(rules.MISSPELT_KEY, message, *keys, key)


@cache
def _meant(key: str, known: tuple[str, ...]) -> str | None:
    return nearest(key.replace("_", "-"), known, _SLIP)


def _repeated(benchmark: Benchmark) -> Iterator[Finding]:
    for keys, line, first_line in benchmark.document.duplicates:
        if keys[0] == benchmark.name:
            message = f"its {keys[-1]} replaces that of line {first_line}"
            yield rules.REPEATED_KEY.found(message, benchmark.document.path, line, benchmark.name)


def _incomplete(config: Config, benchmarks: list[Benchmark]) -> Iterator[Finding]:
    """Such a row's jobs are still planned, but with those variables empty."""
    for job in generate(config, benchmarks)[0]:
        # A row with srt-recipe is written for a later generator, which requires other keys.
        if job.gaps and "SRT_RECIPE" not in job.row.settings:
            message = f"a row of it gives no valid {', '.join(job.gaps)}"
            yield job.benchmark.finding(rules.UNREAD_ROW, message, *job.row.keys)


def _duplicates(benchmarks: list[Benchmark]) -> Iterator[Finding]:
    """The generator then refuses the whole sweep."""
    first_in: dict[str, str] = {}
    for benchmark in benchmarks:
        first = first_in.setdefault(benchmark.name, benchmark.document.path)
        if os.path.realpath(first) != os.path.realpath(benchmark.document.path):
            message = f"{os.path.basename(first)} has a config of this name too"
            yield benchmark.finding(rules.DUPLICATE_CONFIG, message, benchmark.key)
