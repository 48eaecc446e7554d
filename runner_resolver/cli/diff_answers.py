"""How `diff` shows the answers that differ between two configs, for any job that there could be."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from runner_resolver.cli.terminal import count
from runner_resolver.errors import printable
from runner_resolver.reports.answer_diff import Change


def as_text(changes: list[Change]) -> Iterator[str]:
    for _, group in groupby(
        changes, lambda change: (*change[:2], change.job.partition("exists(")[0].strip())
    ):
        yield from map(printable, _cases(list(group)))
    yield f"{count(len(changes), 'answer')} changed." if changes else "No answer changes."


def _cases(cases: list[Change]) -> Iterator[str]:
    """These differ only in what is on disk. Show each new value, with the emptiest disk that gives it."""
    shown: dict[tuple[str, str | None], Change] = {}
    for change in sorted(cases, key=lambda change: change.job.count("(")):
        shown.setdefault((change.name, change.new), change)
    for job, changes in groupby(shown.values(), lambda change: change.job):
        yield f"{cases[0].cluster}: {cases[0].lookup}, for {job}"
        yield from (f"  {one.name}: {one.old or '(none)'} -> {one.new or '(none)'}" for one in changes)
    if others := len(cases) - len(shown):
        yield f"  and {count(others, 'case')} with other directories on disk; see --format json"
