"""`diff`: the real jobs that launch differently, and then the answers that differ for any job."""

from __future__ import annotations

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from runner_resolver.base import git
from runner_resolver.base.errors import InvalidConfig, UsageError, first_few, printable
from runner_resolver.base.files import may_exist
from runner_resolver.base.page import count
from runner_resolver.checks.diff.answers import REFUSED, Change, differences
from runner_resolver.checks.diff.jobs import Comparison, Group, compare
from runner_resolver.checks.diff.plans import CONTENT
from runner_resolver.cli.checkouts import checkout_at, launchers_in, workspace_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.render import markdown_code, markdown_text
from runner_resolver.cli.selection import selection_of
from runner_resolver.config.data import Config
from runner_resolver.config.load import IN_CHECKOUT
from runner_resolver.config.validate import validate
from runner_resolver.jobs.masters import MASTERS
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.launchers import has_library

_NO_CONFIG = b"labels:\n  none:\n    - none\n"
_OF_THE_SWEEP = {"labels", "hardware"}
_ANY_JOB = "What the config answers for any job, also one that no master file has"
# GitHub drops a step's summary above 1 MiB.
_MAX_MARKDOWN_LINES = 300
# What is shown of a long list, unless --verbose asks for all.
_MAX_GROUPS, _MAX_DIFFERENCES, _MAX_CONFIGS, _MAX_VALUE = 60, 12, 3, 300
_MAX_FILES, _MAX_ALIKE = 12, 2


def diff(call: Invocation) -> int:
    operands, since = call.arguments.operands, call.arguments.get("--since")
    folders = sum(map(os.path.isdir, operands))
    if len(operands) != (2 if since is None else 0):
        raise UsageError("diff needs OLD NEW, or else --since REF; see `diff --help`")
    if call.arguments.has("--config") and (folders or since is not None):
        raise UsageError(f"each checkout is compared with its own {IN_CHECKOUT}, so leave --config out")
    if folders == 1:
        raise UsageError("diff compares two configs or two checkouts, not one of each")
    if selection_of(call) and not folders and since is None:
        raise UsageError("two configs have no jobs to select; compare two checkouts, or use --since REF")
    if since is not None:
        workspace = workspace_of(call)
        new = _config_of(call, workspace)
        with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
            folder = git.export(workspace, since, scratch)
            old = _config_at(call, folder, since, new)
            moved = _moved(git.submodules(workspace, since), git.submodules(workspace))
            jobs: Comparison | None = _jobs(call, moved, (folder, old), (workspace, new))
    elif folders:
        old, new = (_config_of(call, folder) for folder in operands)
        old = _completed(call, operands[0], old, new)
        moved = _moved(*(git.submodules(one) if may_exist(f"{one}/.git") else None for one in operands))
        jobs = _jobs(call, moved, (operands[0], old), (operands[1], new))
    else:
        (old, new), jobs = map(call.named_config, operands), None
    with call.progress("comparing") as update:
        changes = [] if selection_of(call) else differences(old, new, update)
    _print(call, jobs, changes)
    return int(bool(changes or (jobs and not jobs.is_clear)))


def _config_of(call: Invocation, folder: str) -> Config:
    path = os.path.normpath(os.path.join(folder, IN_CHECKOUT))
    if not may_exist(path):
        raise UsageError(f"{folder!r} is not the top of a checkout: it has no {IN_CHECKOUT}")
    return call.named_config(path)


def _config_at(call: Invocation, folder: str, ref: str, new: Config) -> Config:
    """A pull request that adds the config, or mends it, must not fail for what it replaces."""
    path = os.path.join(folder, IN_CHECKOUT)
    try:
        return _completed(call, folder, call.named_config(path), new)
    except InvalidConfig as error:
        first = str(error).split("\n")[0].replace(f"{folder}/", f"{ref}:")
        call.warnings.append(f"the old config cannot be used, so every job counts as new: {first}")
        return validate(_NO_CONFIG, path)


def _completed(call: Invocation, folder: str, old: Config, new: Config) -> Config:
    """Before the resolver came, the launchers held these facts themselves. Writing them down moves no job."""
    is_before = old.data.keys() <= _OF_THE_SWEEP and not has_library(launchers_in(folder))
    added = {name: section for name, section in new.data.items() if name not in _OF_THE_SWEEP}
    if not (is_before and added):
        return old
    call.warnings.append("the old config has only labels and hardware, so no other section is compared")
    return Config({**old.data, **added}, old.source, old.origin, lambda: {**new.lines(), **old.lines()})


def _moved(old: dict[str, str] | None, new: dict[str, str] | None) -> list[str]:
    """Return the submodules whose commit differs, where git knows both sides."""
    if old is None or new is None:
        return []
    return [name for name in old | new if old.get(name) != new.get(name)]


def _jobs(call: Invocation, submodules: list[str], *sides: tuple[str, Config]) -> Comparison:
    old, new = (checkout_at(call, folder, config, launchers_in(folder)) for folder, config in sides)
    with call.progress("planning") as update:
        found = compare(old, new, update, call.warnings.append, selection_of(call))
    return found._replace(untied=sorted([*found.untied, *submodules]))


def _print(call: Invocation, jobs: Comparison | None, changes: list[Change]) -> None:
    """Real jobs come first."""
    form, is_whole = call.arguments.format, call.arguments.has("--verbose")
    if form == "json":
        call.print_json({**(_jobs_json(jobs) if jobs else {}), "changes": [one._asdict() for one in changes]})
        return
    lines: list[str] = []
    if jobs:
        lines += (
            map(printable, _jobs_text(jobs, is_whole)) if form == "text" else _jobs_markdown(jobs, is_whole)
        )
    answers = list(_answers_text(changes))
    total = f"{count(len(changes), 'answer')} changed." if changes else "No answer changes."
    if form == "text" and (changes or not jobs):
        lines += ["", f"{_ANY_JOB}:"] if jobs else []
        lines += [*(line if line.startswith(" ") else call.paint(line, "title") for line in answers), total]
    elif changes or not jobs:
        if not is_whole and len(answers) > _MAX_MARKDOWN_LINES:
            answers[_MAX_MARKDOWN_LINES:] = ["..."]
        # An indented block is code, whatever it holds.
        lines += ["", f"<details><summary>{_ANY_JOB}: {total}</summary>", ""]
        lines += [*(f"    {line}" for line in answers), "", "</details>"]
    call.print("\n".join(lines))


def _jobs_json(comparison: Comparison) -> dict[str, Any]:
    def described(job: SweepJob) -> dict[str, Any]:
        return {"config": job.benchmark.name, "runner": job.runner, "eval": job.is_eval, "line": job.line}

    groups = [
        {"changes": [one._asdict() for one in found], "count": len(jobs), "jobs": list(map(described, jobs))}
        | ({"plan": plan} if plan else {})
        for found, jobs, plan in comparison.groups
    ]
    return {
        "jobs_compared": comparison.total,
        "jobs_changed": _changed(comparison),
        "jobs": groups,
        "not_planned": comparison.unplanned,
        "not_compared": comparison.uncompared,
        "files_not_tied": comparison.untied,
        "notes": list(_notes(comparison, is_whole=True)),
    }


def _jobs_text(comparison: Comparison, is_whole: bool) -> Iterator[str]:
    groups, more = _first(comparison.groups, _MAX_GROUPS, "group", is_whole)
    for group in groups:
        title, lines = _title(group, is_whole), _lines(group, is_whole, str, str)
        if len(lines) == 1:
            yield f"{title}: {lines[0]}"
        else:
            yield from (f"{title}:", *(f"  {line}" for line in lines))
    yield from (*more, _headline(comparison), *_notes(comparison, is_whole))


def _jobs_markdown(comparison: Comparison, is_whole: bool) -> Iterator[str]:
    yield f"### {_headline(comparison).rstrip('.')}"
    groups, more = _first(comparison.groups, _MAX_GROUPS, "group", is_whole)
    for group in groups:
        yield f"\n**{markdown_text(_title(group, is_whole))}**\n"
        yield from (f"- {line}" for line in _lines(group, is_whole, markdown_text, markdown_code))
    yield from (f"\n{markdown_text(note)}" for note in (*more, *_notes(comparison, is_whole)))


def _first(items: list[Any], most: int, noun: str, is_whole: bool) -> tuple[list[Any], list[str]]:
    """Return the items to show, and a line that counts the rest, if there is one."""
    if is_whole or len(items) <= most:
        return items, []
    return items[:most], [f"and {count(len(items) - most, f'more {noun}')}; --verbose lists all"]


def _changed(comparison: Comparison) -> int:
    return len({id(job) for group in comparison.groups for job in group.jobs})


def _headline(comparison: Comparison) -> str:
    """Only a comparison that has left nothing open begins with "None"."""
    if not (comparison.total or comparison.unread or comparison.untied):
        return f"No job was compared: {MASTERS} gives none."
    if comparison.is_clear:
        return f"None of the {count(comparison.total, 'job')} of the master files launches differently."
    parts, total = [], count(comparison.total, "job")
    if changed := _changed(comparison):
        parts.append(f"{changed} of {total} {'launches' if changed == 1 else 'launch'} differently")
    if uncompared := sum(comparison.uncompared.values()):
        parts.append(f"{uncompared} of {total} cannot be compared")
    if comparison.unread:
        parts.append(f"{count(len(comparison.unread), 'row')} cannot be read")
    if comparison.untied:
        parts.append(f"{count(len(comparison.untied), 'changed file')} cannot be tied to jobs")
    return f"{', and '.join(parts)}."


def _listed(names: Sequence[str], most: int, is_whole: bool) -> str:
    return first_few(names, len(names) if is_whole else most)


def _title(group: Group, is_whole: bool) -> str:
    configs = [name for name, _ in Counter(job.benchmark.name for job in group.jobs).most_common()]
    named = configs if is_whole else configs[:_MAX_CONFIGS]
    others = f" and {count(len(configs) - len(named), 'more config')}" if configs != named else ""
    kind = "eval job" if all(job.is_eval for job in group.jobs) else "job"
    clusters = sorted({job.cluster for job in group.jobs})
    where = f"{len(clusters)} clusters" if len(clusters) > _MAX_CONFIGS else ", ".join(clusters)
    return f"{count(len(group.jobs), kind)} of {', '.join(named)}{others} on {where}"


def _lines(group: Group, is_whole: bool, text: Callable[[str], str], code: Callable[[str], str]) -> list[str]:
    """`text` writes a name, and `code` a value."""

    def shown(value: str | None) -> str:
        is_cut = value and len(value) > _MAX_VALUE and not is_whole
        return "(none)" if value is None else code(f"{value[:_MAX_VALUE]}..." if is_cut else value or '""')

    files = [code(name.removeprefix(CONTENT)) for name, _, _ in group.differences if name.startswith(CONTENT)]
    others = [one for one in group.differences if not one.name.startswith(CONTENT)]
    found, more = _first(others, _MAX_DIFFERENCES, "difference", is_whole)
    lines = [f"{text(name)} {shown(old)} -> {shown(new)}" for name, old, new in found] + more
    for name, values in group.plan.items():
        lines.append(f"{name} {_listed(list(map(shown, values)), _MAX_CONFIGS, is_whole)}")
    return [*lines, f"{_listed(files, _MAX_FILES, is_whole)} changed"] if files else lines


def _notes(comparison: Comparison, is_whole: bool) -> Iterator[str]:
    """Say what the comparison could not see."""
    if comparison.uncompared:
        jobs, names = sum(comparison.uncompared.values()), ", ".join(comparison.uncompared)
        yield f"For {count(jobs, 'job')} only the row was compared, since these gave no plan before: {names}."
    if unplanned := Counter(comparison.unplanned) - Counter(comparison.uncompared):
        jobs, names = sum(unplanned.values()), ", ".join(unplanned)
        yield f"For {count(jobs, 'job')} only the config was compared, since these give no plan: {names}."
    if comparison.unread:
        reasons = list(dict.fromkeys(f"{one.subject} ({one.message})" for one in comparison.unread))
        yield f"These have rows that could not be read: {_listed(reasons, _MAX_CONFIGS, is_whole)}."
    if comparison.untied:
        names = _listed(comparison.untied, _MAX_FILES, is_whole)
        yield f"No plan shows what the change to these files does, so read it yourself: {names}."
    if comparison.launchers:
        names = ", ".join(comparison.launchers)
        yield f"These launchers changed too, perhaps in more than their plans show: {names}."
    if comparison.commented:
        yield f"Only comments changed in these launchers: {', '.join(comparison.commented)}."


def _answers_text(changes: list[Change]) -> Iterator[str]:
    """Show the answers that differ between two configs, for any job that there could be."""
    for _, of_lookup in groupby(changes, lambda change: change[:2]):
        shown, left_out = _plainest(list(of_lookup))
        for _, group in groupby(shown, _job):
            yield from map(printable, _cases(list(group)))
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
