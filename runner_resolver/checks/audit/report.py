"""The findings of an audit as a page that can be read to its end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.base.page import Block, Findings, Line

# If more findings than this are alike, the first stands for all.
_FEW = 3


def is_housekeeping(finding: Finding) -> bool:
    return finding.severity == WARNING and finding.rule in rules.HOUSEKEEPING


def listed(findings: Sequence[Finding], is_verbose: bool) -> list[Block]:
    """Every error has its own line."""
    housekeeping = list(filter(is_housekeeping, findings))
    others = [one for one in findings if not is_housekeeping(one)]
    if is_verbose:
        return [Findings([*others, *housekeeping])]
    page: list[Block] = [Findings(list(_without_repeats(others)))]
    return [*page, housekeeping_line(housekeeping)] if housekeeping else page


def housekeeping_line(findings: Sequence[Finding]) -> Line:
    kinds = Counter(one.rule for one in findings).most_common()
    counted = ", ".join(f"{number} {rule}" for rule, number in kinds)
    return Line(f"Housekeeping, which --verbose lists: {counted}.")


def _without_repeats(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Warnings are alike if they have one message, and what cannot be checked if it has one rule."""
    kinds = ((one.severity, one.rule, one.message if one.severity == WARNING else "") for one in findings)
    for first, *more in grouped(zip(kinds, findings)).values():
        if first.severity == ERROR or len(more) < _FEW:
            yield from (first, *more)
        else:
            yield first._replace(message=f"{first.message}; --verbose lists {len(more)} more like it")
