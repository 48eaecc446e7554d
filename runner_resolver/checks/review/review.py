"""Audits both sides of a change, as far as it reaches, and keeps what differs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import ERROR, UNCHECKED, Finding, has_errors
from runner_resolver.checks.audit import run as audit
from runner_resolver.checks.audit import scripts
from runner_resolver.checks.audit.of_plans import of_plans
from runner_resolver.checks.diff.answers import Change
from runner_resolver.checks.diff.comparison import Comparison, Outcome
from runner_resolver.checks.diff.launches import PlannedJob
from runner_resolver.checks.diff.plans import TEXT
from runner_resolver.checks.review import changelog
from runner_resolver.checks.review.matching import SideFindings
from runner_resolver.checks.sweep import Ask, Sweep
from runner_resolver.config.generator_view import misread
from runner_resolver.jobs.checkout import Planned


class Review(NamedTuple):
    """What a change does, and what it breaks.

    `findings` are the new ones. `refused` are the older errors for which a changed job would be refused,
    and `unchecked` says what could not be checked of the changed jobs, whether that is new or not.
    No plan shows what the `unread` files do. The `added` and `removed` configs are in one checkout alone.
    """

    findings: Sequence[Finding]
    is_compared: bool = True
    refused: Sequence[Finding] = ()
    mended: Sequence[Finding] = ()
    unchecked: Sequence[Finding] = ()
    unasked: Sequence[Ask] = ()
    outcomes: Sequence[Outcome] = ()
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    answers: Sequence[Change] = ()
    unread: Sequence[str] = ()
    not_in_changelog: Sequence[str] = ()
    is_selection: bool = False
    notes: Sequence[str] = ()

    @classmethod
    def of_unusable_file(cls, errors: list[Finding]) -> Review:
        return cls(errors, is_compared=False)

    @property
    def ok(self) -> bool:
        return not has_errors([*self.findings, *self.refused])

    @property
    def changed(self) -> list[str]:
        return sorted({one.latest.job.benchmark.name for one in self.outcomes})


def review(
    old: Sweep,
    new: Sweep,
    comparison: Comparison,
    answers: list[Change],
    asks: Sequence[Ask],
    is_asked: Callable[[str], bool],
) -> Review:
    """`is_asked` says whether the user has given an ask's flag."""
    changed = list(filter(_has_changed, map(_without_launchers_text, comparison.outcomes)))
    before, after = _sides(changed)
    near_before, near_after = _sides(_near(comparison, changed))
    # The config also has what no plan shows, such as the conventions.
    is_same_config = old.checkout.config.data == new.checkout.config.data

    of_change = [*_of_scripts(new, near_after, comparison), *_deleted_scripts(new, comparison)]
    of_base = list(_of_scripts(old, near_before, comparison))
    for ask in (ask for ask in asks if is_asked(ask.flag)):
        if ask.of_change:
            of_change += ask.of_change(old.checkout, before, new.checkout, after)
        else:
            of_change += ask.check(new.checkout, after)
            of_base += ask.check(old.checkout, before)
    not_in_changelog, of_changelog = _against_changelog(old, new, changed)
    of_change += of_changelog

    base = SideFindings(old, [*_quick(old, near_before if is_same_config else old.planned), *of_base])
    now = SideFindings(new, [*_quick(new, near_after if is_same_config else new.planned), *of_change])
    findings = audit.in_order(map(_as_new, now.lacking_in(base)))
    unchecked = SideFindings(new, [*of_plans(new, after), *of_change, *findings]).findings
    old_keys, new_keys = (frozenset(one.name for one in side.benchmarks) for side in (old, new))
    return Review(
        findings=findings,
        is_compared=bool(comparison.outcomes),
        refused=_older_refusals(new, after, findings),
        mended=[one for one in base.lacking_in(now) if one.severity != UNCHECKED],
        unchecked=[one for one in dict.fromkeys(unchecked) if one.severity == UNCHECKED],
        unasked=[ask for ask in asks if not is_asked(ask.flag) and _concerns(ask, changed)],
        outcomes=changed,
        added=new_keys - old_keys,
        removed=old_keys - new_keys,
        answers=answers,
        unread=sorted({*comparison.untied, *_edited_old_launchers(comparison)}),
        not_in_changelog=not_in_changelog,
        is_selection=bool(new.selection),
    )


def _as_new(finding: Finding) -> Finding:
    """A change must not leave a row that gives no job, or whose job lacks a value."""
    return finding._replace(severity=ERROR) if finding.rule == rules.UNREAD_ROW else finding


def _without_launchers_text(outcome: Outcome) -> Outcome:
    """The edit of a launcher that is never run may be for any of its jobs, or for none."""
    return outcome._replace(differences=[one for one in outcome.differences if not one.name.startswith(TEXT)])


def _edited_old_launchers(comparison: Comparison) -> set[str]:
    names = (difference.name for one in comparison.outcomes for difference in one.differences)
    return {name.removeprefix(TEXT) for name in names if name.startswith(TEXT)}


def _has_changed(outcome: Outcome) -> bool:
    return bool(outcome.differences) or not outcome.is_compared


def _sides(outcomes: list[Outcome]) -> tuple[Planned, Planned]:
    def planned(launches: Iterable[PlannedJob | None]) -> Planned:
        return [(one.job, one.plan) for one in launches if one]

    return planned(one.was for one in outcomes), planned(one.now for one in outcomes)


def _near(comparison: Comparison, changed: list[Outcome]) -> list[Outcome]:
    """Return the changed jobs, and those that share a script or a recipe with one, and so its findings."""

    def shared(outcome: Outcome) -> set[str]:
        return {name for one in outcome.sides for name in (*one.recipes, one.plan.script) if name}

    names = set[str]().union(*map(shared, changed))
    return [
        one
        for one in map(_without_launchers_text, comparison.outcomes)
        if _has_changed(one) or not names.isdisjoint(shared(one))
    ]


def _quick(sweep: Sweep, planned: Planned) -> Iterator[Finding]:
    """Yield what needs no other program: of the whole sweep, and of these jobs' recipes and rows."""
    config = sweep.checkout.config
    for place, text in misread(config):
        yield rules.MISREAD_CONFIG.found(text, config.origin, place.line, str(place))
    yield from audit.of_sweep(sweep)
    for check in audit.QUICK_CHECKS:
        yield from check(sweep.checkout, planned)


def _of_scripts(sweep: Sweep, planned: Planned, comparison: Comparison) -> Iterator[Finding]:
    """An edited script that no plan leads to, as with old launchers, is checked by itself."""
    yield from scripts.check(sweep.checkout, planned)
    yield from scripts.check_alone(sweep.checkout.workspace, _without_plan(sweep, comparison))


def _deleted_scripts(sweep: Sweep, comparison: Comparison) -> Iterator[Finding]:
    top = sweep.checkout.workspace
    deleted = [name for name in comparison.untied if not os.path.lexists(os.path.join(top, name))]
    for finding in scripts.check_deleted(top, deleted):
        # Where every launcher gives a plan, a job that needs the script is refused.
        if finding.severity != UNCHECKED or not all(sweep.is_run(job) for job, _ in sweep.planned):
            yield finding


def _without_plan(sweep: Sweep, comparison: Comparison) -> list[str]:
    """The launchers and their library are left out, since `audit` parses all of those."""
    launches = (one for outcome in comparison.outcomes if outcome.is_planned for one in outcome.sides)
    used = set[str]().union(*(one.files for one in launches if one.plan.ok))
    launchers = sweep.relative(sweep.checkout.launchers)
    patterns = (f"{launchers}/launch_*.sh", f"{launchers}/lib/*")
    edited = set(comparison.edited).difference(used, comparison.commented)
    return sorted(name for name in edited if not any(fnmatchcase(name, one) for one in patterns))


def _older_refusals(sweep: Sweep, planned: Planned, new_findings: list[Finding]) -> list[Finding]:
    refused = [(job, plan) for job, plan in planned if sweep.is_run(job) and not plan.ok]
    errors = SideFindings(sweep, (one for one in of_plans(sweep, refused) if one.severity == ERROR))
    return errors.lacking_in(SideFindings(sweep, new_findings))


def _concerns(ask: Ask, changed: list[Outcome]) -> bool:
    """All facts of a new job have changed."""
    return any(
        ask.concerns(one.now.plan, {name for name, *_ in one.differences} if one.was else set(one.now.facts))
        for one in changed
        if one.now
    )


def _against_changelog(old: Sweep, new: Sweep, changed: list[Outcome]) -> tuple[list[str], list[Finding]]:
    """Return the changed configs that no new entry covers. One that is removed has nothing to run."""
    try:
        entries = changelog.new_entries(old.checkout.workspace, new.checkout.workspace)
    except InvalidFile as error:
        return [], [rules.UNREADABLE.found(error.problem, error.path, error.line)]
    if entries is None:
        return [], []
    remaining = {(one.name, one.scenario) for one in new.benchmarks}
    benchmarks = (one.latest.job.benchmark for one in changed)
    to_run = (one for one in benchmarks if (one.name, one.scenario) in remaining)
    return sorted({one.name for one in to_run if not any(entry.covers(one) for entry in entries)}), []
