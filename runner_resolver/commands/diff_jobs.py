"""How `diff` shows the real jobs that launch differently."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from runner_resolver.base.errors import printable
from runner_resolver.commands.checkouts import LAUNCHERS
from runner_resolver.commands.terminal import count, markdown_code, markdown_text
from runner_resolver.fleet.diff.jobs import Comparison, Group
from runner_resolver.fleet.diff.plans import Difference

# What is shown of a long list, unless --verbose asks for all.
_MAX_GROUPS, _MAX_DIFFERENCES, _MAX_CONFIGS, _MAX_VALUE = 60, 12, 3, 300


def as_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "jobs_compared": comparison.total,
        "jobs_changed": _changed(comparison),
        "jobs": [
            {
                "changes": [difference._asdict() for difference in group.differences],
                "count": len(group.jobs),
                "jobs": [
                    {
                        "config": job.benchmark.name,
                        "runner": job.runner,
                        "eval": job.is_eval,
                        "line": job.line,
                    }
                    for job in group.jobs
                ],
            }
            for group in comparison.groups
        ],
        "not_planned": comparison.unplanned,
        "notes": list(_notes(comparison)),
    }


def as_text(comparison: Comparison, is_whole: bool) -> Iterator[str]:
    for group in _shown(comparison.groups, _MAX_GROUPS, is_whole):
        title = _title(group, is_whole)
        lines = [_line(one, str, is_whole) for one in _shown(group.differences, _MAX_DIFFERENCES, is_whole)]
        lines += _more(group.differences, lines, "difference")
        yield from map(printable, [f"{title}: {lines[0]}"] if len(lines) == 1 else [f"{title}:"])
        yield from (printable(f"  {line}") for line in lines if len(lines) > 1)
    yield from _more(comparison.groups, _shown(comparison.groups, _MAX_GROUPS, is_whole), "group")
    yield _headline(comparison)
    yield from map(printable, _notes(comparison))


def as_markdown(comparison: Comparison, is_whole: bool) -> Iterator[str]:
    yield f"### {_headline(comparison).rstrip('.')}"
    groups = _shown(comparison.groups, _MAX_GROUPS, is_whole)
    for group in groups:
        lines = [
            _line(one, markdown_code, is_whole)
            for one in _shown(group.differences, _MAX_DIFFERENCES, is_whole)
        ]
        yield f"\n**{markdown_text(_title(group, is_whole))}**\n"
        yield from (f"- {line}" for line in lines + _more(group.differences, lines, "difference"))
    for note in (*_more(comparison.groups, groups, "group"), *_notes(comparison)):
        yield f"\n{markdown_text(note)}"


def _shown(items: list[Any], most: int, is_whole: bool) -> list[Any]:
    return items if is_whole else items[:most]


def _more(items: list[Any], shown: list[Any], noun: str) -> list[str]:
    left = len(items) - len(shown)
    return [f"and {count(left, f'more {noun}')}; --verbose lists all"] if left else []


def _changed(comparison: Comparison) -> int:
    return len({id(job) for group in comparison.groups for job in group.jobs})


def _headline(comparison: Comparison) -> str:
    if not comparison.total:
        return "No job was compared: configs/*-master.yaml gives none."
    changed = _changed(comparison)
    if not changed:
        return f"None of the {count(comparison.total, 'job')} of the master files launches differently."
    verb = "launches" if changed == 1 else "launch"
    return f"{changed} of {count(comparison.total, 'job')} {verb} differently."


def _title(group: Group, is_whole: bool) -> str:
    configs = [name for name, _ in Counter(job.benchmark.name for job in group.jobs).most_common()]
    named = _shown(configs, _MAX_CONFIGS, is_whole)
    others = f" and {count(len(configs) - len(named), 'more config')}" if configs != named else ""
    kind = "eval job" if all(job.is_eval for job in group.jobs) else "job"
    clusters = sorted({job.cluster for job in group.jobs})
    where = f"{len(clusters)} clusters" if len(clusters) > _MAX_CONFIGS else ", ".join(clusters)
    return f"{count(len(group.jobs), kind)} of {', '.join(named)}{others} on {where}"


def _line(difference: Difference, form: Callable[[str], str], is_whole: bool) -> str:
    def shown(value: str | None) -> str:
        is_cut = value and len(value) > _MAX_VALUE and not is_whole
        return "(none)" if value is None else form(f"{value[:_MAX_VALUE]}..." if is_cut else value)

    name = difference.name if form is str else markdown_text(difference.name)
    return f"{name} {shown(difference.old)} -> {shown(difference.new)}"


def _notes(comparison: Comparison) -> Iterator[str]:
    """Say what the comparison could not see."""
    if comparison.unplanned:
        jobs, names = sum(comparison.unplanned.values()), ", ".join(comparison.unplanned)
        yield f"For {count(jobs, 'job')} only the config was compared, since these give no plan: {names}."
    if comparison.unread:
        names = ", ".join(dict.fromkeys(finding.subject for finding in comparison.unread))
        yield f"{count(len(comparison.unread), 'row')} could not be read, of: {names}."
    if others := [name for name in comparison.changed_files if not name.startswith("launch_")]:
        yield f"These files of {LAUNCHERS}/ changed, which no plan looks into: {', '.join(others)}."
    if not comparison.groups and (own := [name for name in comparison.changed_files if name not in others]):
        yield f"These launchers changed, but not for any job of the master files: {', '.join(own)}."
