"""Which jobs of the master files launch differently in two checkouts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.files import read_bytes
from runner_resolver.base.findings import Finding
from runner_resolver.checks.diff.edits import Edits
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.launches import PlannedJob, launches_of, pairs
from runner_resolver.checks.diff.plans import (
    IN_SWEEP,
    LAUNCH,
    NOT_PLANNED,
    OF_MASTER,
    REFUSED,
    STARTS,
    TEXT,
    Difference,
    Facts,
    differences,
)
from runner_resolver.checks.sweep import Sweep
from runner_resolver.jobs.masters import masters_in


class Outcome(NamedTuple):
    """One job as it `was` and as it is `now`. It accounts for any edit of the files in `explained`.

    It is not compared if its old launch is not known, while its new one may be another.
    """

    was: PlannedJob | None
    now: PlannedJob | None
    differences: list[Difference]
    explained: set[str]
    is_compared: bool = True

    @property
    def sides(self) -> list[PlannedJob]:
        return [one for one in (self.was, self.now) if one]

    @property
    def latest(self) -> PlannedJob:
        return self.sides[-1]

    @property
    def is_planned(self) -> bool:
        return not any(one.launcher.obstacle for one in self.sides)


class Group(NamedTuple):
    """Jobs that all see the same differences."""

    differences: list[Difference]
    outcomes: list[Outcome]

    @property
    def is_new(self) -> bool:
        return self.differences[0].name == LAUNCH and self.differences[0].old is None


class Comparison(NamedTuple):
    """Of the `edited` files, no job is known to use the `untied`, and the `commented` mean what they did.

    In `launchers` the code changed, but other edits may be why their plans differ.
    """

    outcomes: list[Outcome]
    unread: list[Finding]
    edited: list[str]
    untied: list[str]
    commented: list[str]
    launchers: list[str]

    @property
    def changed(self) -> list[Outcome]:
        return [one for one in self.outcomes if one.differences]

    @property
    def uncompared(self) -> list[Outcome]:
        return [one for one in self.outcomes if not one.is_compared]

    @property
    def is_clear(self) -> bool:
        return not (self.changed or self.uncompared or self.unread or self.untied)


def compare(old: Sweep, new: Sweep, ignores_comments: bool) -> Comparison:
    """Unless it `ignores_comments`, they count in every file but a launcher that gives a plan."""
    old_files, new_files = Files(old.checkout), Files(new.checkout)
    before, after = launches_of(old, old_files), launches_of(new, new_files)
    edits = Edits(old_files, new_files, {name for one in before + after for name in one.files})
    may_be_commented = (name for name in edits.changed if ignores_comments or new_files.is_launcher(name))
    commented = sorted(filter(edits.differs_in_comments, may_be_commented))
    changed = {
        name: one for name, one in edits.changed.items() if not (ignores_comments and name in commented)
    }
    outcomes = list(_outcomes(before, after, changed))

    differing = (one for one in outcomes if one.differences and one.is_planned and one.is_compared)
    launchers = {name for one in differing for name in one.latest.launchers if name in changed}
    is_only_edit = changed.keys() <= launchers and _configs(old) == _configs(new)
    return Comparison(
        outcomes=outcomes,
        unread=new.unread,
        edited=sorted(edits.changed),
        untied=edits.left_over(set(commented).union(*(one.explained for one in outcomes))),
        commented=commented,
        launchers=[] if is_only_edit else sorted(launchers.difference(commented)),
    )


def _configs(sweep: Sweep) -> list[object]:
    return [sweep.checkout.config.source, *map(read_bytes, masters_in(sweep.checkout.workspace))]


def _outcomes(
    before: list[PlannedJob], after: list[PlannedJob], changed: dict[str, Difference]
) -> Iterator[Outcome]:
    for was, now in pairs(before, after):
        if was and now:
            yield _kept(was, now, changed)
        elif now:
            yield _added(now, changed)
        elif was:
            yield _removed(was, changed)


def _kept(was: PlannedJob, now: PlannedJob, changed: dict[str, Difference]) -> Outcome:
    used, launchers = changed.keys() & (was.files | now.files), {*was.launchers, *now.launchers}
    is_compared = _can_compare(was.facts, now.facts)
    if is_compared:
        of_plan = differences(was.facts, now.facts)
        if was.facts[LAUNCH] != now.facts[LAUNCH]:  # The row may be why.
            of_plan += differences(_of_master(was.facts), _of_master(now.facts))
        if was.launcher.obstacle and now.launcher.obstacle:
            of_plan += [
                changed[name]._replace(name=TEXT + name) for name in sorted(changed.keys() & launchers)
            ]
        # A refused job never gets to the files that it shares with all the others.
        never_starts = now.facts[LAUNCH].startswith(REFUSED) and was.facts[LAUNCH] != STARTS
        reached = used & now.own if never_starts else used
        found = of_plan + [changed[name] for name in sorted(reached)]
    else:
        found = of_plan = differences(_of_master(was.facts), _of_master(now.facts))
    explained = used | was.recipes | now.recipes | (launchers if of_plan or not is_compared else set())
    return Outcome(was, now, found, explained, is_compared)


def _added(now: PlannedJob, changed: dict[str, Difference]) -> Outcome:
    """Its plan names its script."""
    used = changed.keys() & now.files
    others = [changed[name] for name in sorted(used) if name != now.facts.get("script")]
    found = [Difference(LAUNCH, None, now.facts[LAUNCH]), *others]
    return Outcome(None, now, found, used.union(now.recipes, now.launchers))


def _removed(was: PlannedJob, changed: dict[str, Difference]) -> Outcome:
    gone = {name for name in changed.keys() & was.files if changed[name].new is None}
    return Outcome(was, None, [Difference(LAUNCH, IN_SWEEP, None)], gone.union(was.recipes, was.launchers))


def _can_compare(old: Facts, new: Facts) -> bool:
    """Two launchers that are never run are compared by their text. A new refusal is always told."""
    is_known = not old[LAUNCH].startswith(NOT_PLANNED) or old[LAUNCH] == new[LAUNCH] == NOT_PLANNED
    return is_known or not new[LAUNCH].startswith((STARTS, NOT_PLANNED))


def _of_master(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if name.startswith(OF_MASTER)}


def groups_of(outcomes: list[Outcome]) -> list[Group]:
    """Put together the differences that the very same jobs have. New jobs are kept apart by config."""
    jobs_with = grouped(
        ((difference, one.latest.job.subject if not one.was and difference.name == LAUNCH else ""), number)
        for number, one in enumerate(outcomes)
        for difference in one.differences
    )
    alike = grouped((tuple(numbers), difference) for (difference, _), numbers in jobs_with.items())
    groups = [Group(shared, [outcomes[number] for number in numbers]) for numbers, shared in alike.items()]
    return sorted(groups, key=lambda group: -len(group.outcomes))


def by_launcher(outcomes: Iterable[Outcome]) -> Counter[str]:
    return Counter(one.latest.launcher.name for one in outcomes)


def values_of(names: Iterable[str], outcomes: list[Outcome]) -> dict[str, list[str]]:
    """Return each value that these jobs now have for some of their facts, once."""
    facts = [one.latest.facts for one in outcomes]
    found = grouped((name, one[name]) for name in names for one in facts if name in one)
    return {name: list(dict.fromkeys(values)) for name, values in found.items()}
