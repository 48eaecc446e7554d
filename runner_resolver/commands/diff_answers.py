"""How `diff` shows the answers that differ between two configs, for any job that there could be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from runner_resolver.base.errors import printable
from runner_resolver.commands.terminal import count
from runner_resolver.fleet.diff.answers import REFUSED, Change

_MAX_ALIKE = 2


def as_text(changes: list[Change]) -> Iterator[str]:
    for _, of_lookup in groupby(changes, lambda change: change[:2]):
        shown, left_out = _plainest(list(of_lookup))
        for _, group in groupby(shown, _job):
            yield from map(printable, _cases(list(group)))
        if left_out:
            yield f"  and {count(left_out, 'case')} of other jobs with these new values; see --format json"
    yield f"{count(len(changes), 'answer')} changed." if changes else "No answer changes."


def _plainest(changes: list[Change]) -> tuple[list[Change], int]:
    """One new entry can take over from many old ones. Of the jobs that get one new value, show a few."""
    jobs: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    shown = []
    for change in sorted(changes, key=_rank):
        job, alike = _job(change), jobs[change.name, change.new]
        if job not in alike and len(alike) < _MAX_ALIKE:
            alike.append(job)
        if job in alike:
            shown.append(change)
    order = list(dict.fromkeys(_job(change) for change in shown))
    shown.sort(key=lambda change: (order.index(_job(change)), change.job, change.name))
    return shown, len(changes) - len(shown)


def _rank(change: Change) -> tuple[int, bool, bool]:
    """First come the cases that need the least on disk, then a refusal's, then those of most jobs."""
    return _on_disk(change), REFUSED not in (change.old, change.new), "!=" not in change.job


def _job(change: Change) -> str:
    return change.job.partition("exists(")[0].strip()


def _on_disk(change: Change) -> int:
    return change.job.count("exists(") + change.job.count("has-weights(")


def _cases(cases: list[Change]) -> Iterator[str]:
    """These differ only in what is on disk. Show each new value, with the emptiest disk that gives it."""
    shown: dict[tuple[str, str | None], Change] = {}
    for change in sorted(cases, key=_on_disk):
        shown.setdefault((change.name, change.new), change)
    for job, changes in groupby(shown.values(), lambda change: change.job):
        yield f"{cases[0].cluster}: {cases[0].lookup}, for {job}"
        yield from (f"  {one.name}: {one.old or '(none)'} -> {one.new or '(none)'}" for one in changes)
    if others := len(cases) - len(shown):
        yield f"  and {count(others, 'case')} with other directories on disk; see --format json"
