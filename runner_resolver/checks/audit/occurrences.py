"""Tells a script's fault once for all the configs that have it, and keeps count of where it occurs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from runner_resolver.base.batches import grouped
from runner_resolver.base.findings import Finding


def merged(found: Iterable[tuple[Finding, str]]) -> Iterator[tuple[Finding, list[str]]]:
    """Take findings with their configs, and yield each once with all of its. The empty name is no config.

    Findings that differ only in their lines are numbered from the top of the file.
    """
    configs_of = grouped(dict.fromkeys(found))
    counts: Counter[tuple[str, ...]] = Counter()
    occurrences: dict[Finding, list[str]] = {finding: [] for finding in configs_of}
    for finding in sorted(configs_of, key=lambda one: one.line or 0):
        for config in configs_of[finding]:
            alike = finding.severity, finding.rule, finding.subject, finding.values, config
            counts[alike] += 1
            occurrences[finding].append(f"#{counts[alike]} in {config}" if config else f"#{counts[alike]}")
    for finding, configs in configs_of.items():
        yield finding._replace(occurrences=tuple(occurrences[finding])), list(filter(None, configs))
