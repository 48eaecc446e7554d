"""What `diff` says, as a page and as JSON. `check` folds the same page away as its details."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from runner_resolver.base.page import Block, Bullets, CodeBlock, Details, Heading, Line, Page, count
from runner_resolver.checks.diff import first_plans
from runner_resolver.checks.diff.answers import REFUSED, Change
from runner_resolver.checks.diff.comparison import (
    Comparison,
    Group,
    Outcome,
    by_launcher,
    groups_of,
    values_of,
)
from runner_resolver.checks.diff.wording import IN_SHORT, Phrase, Wording, essential
from runner_resolver.jobs.masters import MASTERS

# What is shown of a long list, unless all is asked for. GitHub drops a step's summary above 1 MiB.
_MAX_GROUPS, _MAX_PHRASES, _MAX_FILES, _MAX_ALIKE, _MAX_ANSWER_LINES = 60, 12, 12, 2, 300


def as_json(comparison: Comparison) -> dict[str, Any]:
    uncompared = comparison.uncompared
    first = first_plans.first_planned(uncompared)
    return {
        "jobs_compared": len(comparison.outcomes),
        "jobs_changed": len(comparison.changed),
        "jobs": list(map(_group_json, groups_of(comparison.outcomes))),
        "not_planned": by_launcher(one for one in comparison.outcomes if not one.is_planned),
        "not_compared": by_launcher(uncompared),
        **({"not_in_old_launchers": first_plans.not_in_old_text(first)} if first else {}),
        "files_not_tied": comparison.untied,
        "notes": list(_notes(comparison, Wording(is_whole=True))),
    }


def _group_json(group: Group) -> dict[str, Any]:
    jobs = [
        {"config": job.benchmark.name, "runner": job.runner, "eval": job.is_eval, "line": job.line}
        for job in (one.latest.job for one in group.outcomes)
    ]
    plan = values_of(IN_SHORT, group.outcomes) if group.is_new else {}
    found = {"changes": [one._asdict() for one in group.differences], "count": len(jobs), "jobs": jobs}
    return {**found, "plan": plan} if plan else found


def jobs_page(comparison: Comparison, wording: Wording, is_for_terminal: bool) -> Page:
    """A terminal is read from its last lines, and a web page from its first."""
    headline, groups = _headline(comparison), groups_page(comparison.outcomes, wording)
    page = [*groups, Line(headline)] if is_for_terminal else [Heading(headline.rstrip(".")), *groups]
    return [*page, *map(Line, _notes(comparison, wording))]


def groups_page(outcomes: list[Outcome], wording: Wording) -> Page:
    shown = outcomes
    if not wording.is_whole:
        shown = [one._replace(differences=essential(one.differences)) for one in outcomes]
    groups, page = groups_of(shown), []
    for group in groups[: wording.most(_MAX_GROUPS)]:
        phrases = wording.phrases(group.differences)
        phrases += wording.in_short(group.outcomes) if group.is_new else []
        page += titled(_title(group.outcomes, wording), phrases, wording.most(_MAX_PHRASES))
    if len(groups) > wording.most(_MAX_GROUPS):
        page.append(Line(f"and {count(len(groups) - _MAX_GROUPS, 'more group')}; --verbose lists all"))
    if first := first_plans.first_planned(outcomes):
        title = f"{_title(first, wording)}, planned for the first time"
        page += titled(title, first_plans.phrases(first, wording), _MAX_PHRASES)
    return page


def titled(title: str, phrases: Sequence[Phrase], most: int) -> list[Block]:
    if len(phrases) == 1:
        return [Line((f"{title}: ", *phrases[0]))]
    if len(phrases) > most:
        phrases = [*phrases[: most - 1], (f"and {len(phrases) - most + 1} more; --verbose lists all",)]
    return [Line(f"{title}:"), Bullets(phrases)]


def _title(outcomes: list[Outcome], wording: Wording) -> str:
    jobs = [one.latest.job for one in outcomes]
    configs = [name for name, _ in Counter(job.benchmark.name for job in jobs).most_common()]
    kind = "eval job" if all(job.is_eval for job in jobs) else "job"
    return f"{count(len(jobs), kind)} of {wording.names(configs)} on {where(outcomes)}"


def where(outcomes: list[Outcome]) -> str:
    clusters = sorted({one.latest.job.cluster for one in outcomes})
    return f"{len(clusters)} clusters" if len(clusters) > 3 else ", ".join(clusters)


def _headline(comparison: Comparison) -> str:
    """Only a comparison that has left nothing open begins with "None"."""
    if not (comparison.outcomes or comparison.unread or comparison.untied):
        return f"No job was compared: {MASTERS} gives none."
    parts, total = [], count(len(comparison.outcomes), "job")
    if comparison.is_clear:
        return f"None of the {total} of the master files launches differently."
    if changed := len(comparison.changed):
        parts.append(f"{changed} of {total} {'launches' if changed == 1 else 'launch'} differently")
    if comparison.uncompared:
        parts.append(f"{len(comparison.uncompared)} of {total} had no plan before")
    if comparison.unread:
        parts.append(f"{count(len(comparison.unread), 'row')} cannot be read")
    if comparison.untied:
        parts.append(f"{count(len(comparison.untied), 'changed file')} cannot be tied to jobs")
    return f"{', and '.join(parts)}."


def _notes(comparison: Comparison, wording: Wording) -> Iterator[str]:
    """Say what the comparison could not see."""
    if uncompared := by_launcher(comparison.uncompared):
        jobs, names = count(sum(uncompared.values()), "job"), ", ".join(uncompared)
        yield f"For {jobs} only the row was compared, since these gave no plan before: {names}."
    if unplanned := by_launcher(one for one in comparison.outcomes if one.is_compared and not one.is_planned):
        jobs, names = count(sum(unplanned.values()), "job"), ", ".join(unplanned)
        yield f"For {jobs} only the config was compared, since these give no plan: {names}."
    if comparison.unread:
        reasons = list(dict.fromkeys(f"{one.subject} ({one.message})" for one in comparison.unread))
        yield f"These have rows that could not be read: {wording.names(reasons)}."
    if comparison.untied:
        names = wording.names(comparison.untied, _MAX_FILES)
        yield f"No plan shows what the change to these files does, so read it yourself: {names}."
    if comparison.launchers:
        names = ", ".join(comparison.launchers)
        yield f"These launchers changed too, perhaps in more than their plans show: {names}."
    if comparison.commented:
        yield f"Only comments changed in these launchers: {', '.join(comparison.commented)}."


def answers_page(changes: list[Change], wording: Wording) -> Page:
    """Show the answers that differ between two configs, for any job that there could be."""
    lines = list(_answer_lines(changes))
    if len(lines) > wording.most(_MAX_ANSWER_LINES):
        lines[_MAX_ANSWER_LINES:] = ["...; --verbose lists all"]
    summary = f"{count(len(changes), 'answer')} of the config changed, for any job that there could be"
    return [Details(summary, [CodeBlock(lines)] if lines else [])]


def _answer_lines(changes: list[Change]) -> Iterator[str]:
    for _, of_lookup in groupby(changes, lambda change: change[:2]):
        shown, left_out = _plainest(list(of_lookup))
        for _, group in groupby(shown, _job):
            yield from _cases(list(group))
        if left_out:
            yield f"  and {count(left_out, 'case')} of other jobs with these new values; see --format json"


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
