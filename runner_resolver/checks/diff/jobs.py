"""Which jobs of the master files launch differently in two checkouts."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.files import read_bytes
from runner_resolver.base.findings import Finding, Progress
from runner_resolver.checks.diff.edits import Edits
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.plans import (
    LAUNCH,
    NOT_PLANNED,
    OF_MASTER,
    RECIPE,
    STARTS,
    Difference,
    Facts,
    differences,
    facts_by_config,
    facts_of,
    flat,
)
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.masters import Benchmark, masters_in, read_master
from runner_resolver.jobs.selection import EVERYTHING, Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.plan.launchers import Launcher, syntax_error
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.submitted import RECIPE_VARIABLES
from runner_resolver.record.names import NAMED_AFTER_RUNNER

# They follow from another variable or from the row, or say only which runner was taken.
_UNTOLD = (
    *NAMED_AFTER_RUNNER,
    *("EXP_NAME", "EVAL_CONC", "GPU_COUNT", "ROUTER_METADATA"),
    *("KV_OFFLOAD_BACKEND", "KV_OFFLOAD_BACKEND_METADATA"),
)
_IN_SHORT = ("checkpoint", "image", "script", "recipe", "srt-slurm")
_SIZE = (*RECIPE_VARIABLES, "TP", "EP_SIZE", "SPEC_DECODING", "ISL")
_SHAPE = (*_SIZE, "DP_ATTENTION", "KV_OFFLOADING", "PREFILL_NUM_WORKERS", "DECODE_NUM_WORKERS", "DECODE_TP")


class Group(NamedTuple):
    """Jobs that all see the same differences. New jobs have their `plan` in short, with each value once."""

    differences: list[Difference]
    jobs: list[SweepJob]
    plan: dict[str, list[str]]


class Comparison(NamedTuple):
    """`unplanned` counts the jobs of each launcher that is never run, in either checkout.

    `uncompared` counts those jobs whose old launch is not known, while their new one may be another.
    `untied` are the changed files that no job is known to use, and `commented` the launchers in which
    only comments changed. In `launchers` the code changed, but other edits may be why their plans differ.
    """

    total: int
    groups: list[Group]
    unplanned: dict[str, int]
    uncompared: dict[str, int]
    unread: list[Finding]
    untied: list[str]
    commented: list[str]
    launchers: list[str]

    @property
    def is_clear(self) -> bool:
        return not (self.groups or self.uncompared or self.unread or self.untied)


class _Launch(NamedTuple):
    """One side of a job. Its `recipes` and `launchers` are compared as facts, and its `files` by content."""

    job: SweepJob
    launcher: Launcher
    facts: Facts
    files: set[str]
    recipes: set[str]
    launchers: list[str]


class _Outcome(NamedTuple):
    """One job in both checkouts. `launch` is its latest, and it accounts for any edit of `explained`."""

    launch: _Launch
    differences: list[Difference]
    explained: set[str]
    is_new: bool = False
    is_planned: bool = True
    is_compared: bool = True


def compare(
    old: Checkout, new: Checkout, progress: Progress, warn: Callable[[str], None], selection: Selection
) -> Comparison:
    old_jobs, new_jobs, unread = _jobs(old, new, warn, selection)
    old_files, new_files, total = Files(old), Files(new), len(old_jobs) + len(new_jobs)
    before = _launches(old, old_files, old_jobs, lambda done, _: progress(done, total))
    after = _launches(new, new_files, new_jobs, lambda done, _: progress(len(before) + done, total))
    edits = Edits(old_files, new_files, {name for one in before + after for name in one.files})
    outcomes = list(_outcomes(before, after, edits.changed))

    commented = sorted(filter(edits.differs_in_comments, edits.changed))
    untied = edits.left_over(set(commented).union(*(one.explained for one in outcomes)))
    if selection and untied:  # Most are the files of other jobs, which only their plans can tell.
        untied = compare(old, new, progress, lambda _: None, EVERYTHING).untied
    differing = (one for one in outcomes if one.differences and one.is_planned and one.is_compared)
    launchers = {name for one in differing for name in one.launch.launchers if name in edits.changed}
    is_only_edit = edits.changed.keys() <= launchers and _configs(old) == _configs(new)
    return Comparison(
        total=len(outcomes),
        groups=_groups(outcomes),
        unplanned=Counter(one.launch.launcher.name for one in outcomes if not one.is_planned),
        uncompared=Counter(one.launch.launcher.name for one in outcomes if not one.is_compared),
        unread=unread,
        untied=untied,
        commented=commented,
        launchers=[] if is_only_edit else sorted(launchers.difference(commented)),
    )


def _jobs(
    old: Checkout, new: Checkout, warn: Callable[[str], None], selection: Selection
) -> tuple[list[SweepJob], list[SweepJob], list[Finding]]:
    """Return the old jobs, the new jobs, and the new rows that give none."""
    benchmarks = _benchmarks(new)
    after, unread = new.jobs(benchmarks, [old], selection)
    try:
        former = _benchmarks(old)
        before, _ = old.jobs(former, [new], selection)
    except InvalidFile as error:  # A pull request that mends a file must not fail for it.
        former, before, name = [], [], os.path.basename(error.path)
        warn(f"the old {name} cannot be read, so every job counts as new: {error.problem}")
    selection.check(
        {one.name for one in former + benchmarks}, {*old.config.clusters(), *new.config.clusters()}
    )
    if selection and not (before or after or unread):
        raise NoAnswer(f"neither checkout has a job for {selection}")
    return before, after, unread


def _benchmarks(checkout: Checkout) -> list[Benchmark]:
    return [benchmark for path in masters_in(checkout.workspace) for benchmark in read_master(Document(path))]


def _configs(checkout: Checkout) -> list[object]:
    return [checkout.config.source, *map(read_bytes, masters_in(checkout.workspace))]


def _outcomes(
    before: list[_Launch], after: list[_Launch], changed: dict[str, Difference]
) -> Iterator[_Outcome]:
    for was, now in _pairs(before, after):
        if was and now:
            yield _kept(was, now, changed)
        elif now:
            yield _added(now, changed)
        elif was:
            yield _removed(was, changed)


def _kept(was: _Launch, now: _Launch, changed: dict[str, Difference]) -> _Outcome:
    used = changed.keys() & (was.files | now.files)
    is_compared = _can_compare(was.facts, now.facts)
    if is_compared:
        of_plan = differences(was.facts, now.facts)
        found = of_plan + [changed[name] for name in sorted(used)]
    else:
        found = of_plan = differences(_of_master(was.facts), _of_master(now.facts))
    explained = used | was.recipes | now.recipes
    if of_plan or not is_compared:
        explained.update(was.launchers, now.launchers)
    is_planned = not (was.launcher.obstacle or now.launcher.obstacle)
    return _Outcome(now, found, explained, is_planned=is_planned, is_compared=is_compared)


def _added(now: _Launch, changed: dict[str, Difference]) -> _Outcome:
    """Its plan names its script."""
    used = changed.keys() & now.files
    others = [changed[name] for name in sorted(used) if name != now.facts.get("script")]
    found = [Difference(LAUNCH, None, now.facts[LAUNCH]), *others]
    explained = used.union(now.recipes, now.launchers)
    return _Outcome(now, found, explained, is_new=True, is_planned=not now.launcher.obstacle)


def _removed(was: _Launch, changed: dict[str, Difference]) -> _Outcome:
    gone = {name for name in changed.keys() & was.files if changed[name].new is None}
    found = [Difference(LAUNCH, "in the sweep", None)]
    return _Outcome(was, found, gone.union(was.recipes, was.launchers), is_planned=not was.launcher.obstacle)


def _can_compare(old: Facts, new: Facts) -> bool:
    """Two launchers that are never run are compared by their text. A new refusal is always told."""
    is_known = not old[LAUNCH].startswith(NOT_PLANNED) or old[LAUNCH] == new[LAUNCH] == NOT_PLANNED
    return is_known or not new[LAUNCH].startswith((STARTS, NOT_PLANNED))


def _of_master(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if name.startswith(OF_MASTER)}


def _groups(outcomes: list[_Outcome]) -> list[Group]:
    """Put together the differences that the very same jobs have. New jobs are kept apart by config."""
    jobs_with = grouped(
        ((difference, one.launch.job.subject if one.is_new and difference.name == LAUNCH else ""), number)
        for number, one in enumerate(outcomes)
        for difference in one.differences
    )
    alike = grouped((tuple(numbers), difference) for (difference, _), numbers in jobs_with.items())
    groups = []
    for numbers, shared in alike.items():
        launches = [outcomes[number].launch for number in numbers]
        is_new = shared[0].name == LAUNCH and shared[0].old is None
        groups.append(Group(shared, [one.job for one in launches], _in_short(launches) if is_new else {}))
    return sorted(groups, key=lambda group: -len(group.jobs))


def _in_short(launches: list[_Launch]) -> dict[str, list[str]]:
    found = grouped((name, one.facts[name]) for name in _IN_SHORT for one in launches if name in one.facts)
    return {name: list(dict.fromkeys(values)) for name, values in found.items()}


def _pairs(before: list[_Launch], after: list[_Launch]) -> Iterator[tuple[_Launch | None, _Launch | None]]:
    """Rows have no names, so pair the equal ones, then those of one recipe or size, then the rest."""
    old_kinds, new_kinds = (grouped((_kind(one.job), one) for one in side) for side in (before, after))
    for kind in old_kinds | new_kinds:
        old, new = old_kinds.get(kind, []), new_kinds.get(kind, [])
        variables = tuple(new[0].job.variables) if new else ()
        for names in (None, variables, (*_SHAPE, "CONC"), _SHAPE, _SIZE, ()):
            waiting = grouped((_likeness(one.job, names), one) for one in old)
            unpaired = []
            for one in new:
                if partners := waiting.get(_likeness(one.job, names)):
                    yield partners.pop(0), one
                else:
                    unpaired.append(one)
            old, new = [one for partners in waiting.values() for one in partners], unpaired
        yield from ((one, None) for one in old)
        yield from ((None, one) for one in new)


def _kind(job: SweepJob) -> object:
    return job.benchmark.name, job.benchmark.scenario, runner_prefix(job.runner), job.is_eval


def _likeness(job: SweepJob, names: tuple[str, ...] | None) -> object:
    if names is None:
        return frozenset(job.variables.items()), repr(job.details())
    return tuple(map(job.variables.get, names))


def _launches(checkout: Checkout, files: Files, jobs: list[SweepJob], progress: Progress) -> list[_Launch]:
    """Plan every job, whatever changed: only a launcher's run tells what it reads."""
    found, broken = [], cache(syntax_error)
    for job, plan in zip(jobs, checkout.plans(jobs, progress)):
        launcher, facts = checkout.launcher(job.runner), _facts(checkout, job, plan)
        if plan and (error := next(filter(None, map(broken, launcher.files)), None)):
            facts[f"syntax of {launcher.name}"] = f"broken: {error.message}"
        in_recipe = [value for name, value in facts.items() if name.startswith(RECIPE)]
        is_settled = _settles_recipe(plan) if plan else bool(in_recipe)
        recipes = files.recipes_of(job) if is_settled else set()
        used = files.used_by(job, plan, in_recipe) - recipes
        found.append(_Launch(job, launcher, facts, used, recipes, list(map(files.name_of, launcher.files))))
    return found


def _settles_recipe(plan: Plan) -> bool:
    """Say whether the plan has its recipe key by key, or is refused, so that the recipe cannot matter."""
    return not plan.ok or bool(plan.srt_slurm and plan.srt_slurm.submitted)


def _facts(checkout: Checkout, job: SweepJob, plan: Plan | None) -> Facts:
    if plan is None:
        launcher = checkout.launcher(job.runner)
        digest = hashlib.sha256(os.fsencode(launcher.text())).hexdigest()[:8]
        facts = {LAUNCH: NOT_PLANNED, f"text of {launcher.name}, to unknown effect": digest}
        facts |= facts_by_config(job, checkout)
    else:
        # The result's name repeats most of the row.
        result = job.variables["RESULT_FILENAME"]
        facts = facts_of(plan, lambda text: checkout.portable(text).replace(result, "$RESULT_FILENAME"))
    told = {name: value for name, value in job.variables.items() if name not in _UNTOLD} | job.row.settings
    return facts | {f"job's {name}": told[name] for name in told} | dict(flat("row's ", job.details()))
