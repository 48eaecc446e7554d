"""Which jobs of the master files launch differently in two checkouts."""

from __future__ import annotations

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.findings import Finding, Progress
from runner_resolver.fleet.checkout import Checkout
from runner_resolver.fleet.diff.files import Files
from runner_resolver.fleet.diff.plans import (
    CONTENT,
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
from runner_resolver.fleet.masters import Benchmark, masters_in, read_master
from runner_resolver.fleet.selection import EVERYTHING, Selection
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch.dry_run import syntax_error
from runner_resolver.launch.job_variables import NAMED_AFTER_RUNNER
from runner_resolver.launch.launchers import text_of
from runner_resolver.launch.plan import Plan
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.lookup.submitted import RECIPE_VARIABLES
from runner_resolver.recipe.document import read_once

# They follow from another variable or from the row, or say only which runner or label was taken.
_UNTOLD = (
    *NAMED_AFTER_RUNNER,
    *("RUNNER_TYPE", "EXP_NAME", "EVAL_CONC", "GPU_COUNT", "ROUTER_METADATA"),
    *("KV_OFFLOAD_BACKEND", "KV_OFFLOAD_BACKEND_METADATA"),
)
_IN_SHORT = ("checkpoint", "image", "script", "recipe", "srt-slurm")
_SIZE = (*RECIPE_VARIABLES, "TP", "EP_SIZE", "SPEC_DECODING", "ISL")
_SHAPE = (*_SIZE, "DP_ATTENTION", "KV_OFFLOADING", "PREFILL_NUM_WORKERS", "DECODE_NUM_WORKERS", "DECODE_TP")

Pair = tuple["SweepJob | None", "SweepJob | None"]


class Group(NamedTuple):
    """Jobs that all see the same differences. New jobs have their `plan` in short, with each value once."""

    differences: list[Difference]
    jobs: list[SweepJob]
    plan: dict[str, list[str]]


class Comparison(NamedTuple):
    """`unplanned` counts the jobs of each launcher that is never run, in either checkout.

    `uncompared` counts those jobs whose old launch is not known, while their new one may be another.
    `untied` are the changed files that no job is known to use, and `commented` the launchers in which
    only comments changed.
    """

    total: int
    groups: list[Group]
    unplanned: dict[str, int]
    uncompared: dict[str, int]
    unread: list[Finding]
    untied: list[str]
    commented: list[str]

    @property
    def is_clear(self) -> bool:
        return not (self.groups or self.uncompared or self.untied)


class _Launch(NamedTuple):
    """One side of a job. Its `recipes` are compared as facts, and its other `files` by their content."""

    facts: Facts
    files: set[str]
    recipes: set[str]
    launchers: list[str]


def compare(
    old: Checkout, new: Checkout, progress: Progress, warn: Callable[[str], None], selection: Selection
) -> Comparison:
    before, after, unread = _jobs(old, new, warn, selection)
    files, total = (Files(old), Files(new)), len(before) + len(after)
    launches = _launches(old, files[0], before, lambda done, _: progress(done, total))
    launches |= _launches(new, files[1], after, lambda done, _: progress(len(before) + done, total))
    named = files[0].watched.union(files[1].watched, *(one.files for one in launches.values()))
    changed = {
        name: Difference(CONTENT + name, files[0].digest(name), files[1].digest(name))
        for name in named
        if files[0].digest(name) != files[1].digest(name)
    }

    pairs = list(_pairs(before, after))
    found: list[tuple[SweepJob, list[Difference], Facts]] = []
    unplanned: Counter[str] = Counter()
    uncompared: Counter[str] = Counter()
    tied: set[str] = set()
    for was, now in pairs:
        sides = [launches[id(job)] for job in (was, now) if job]
        launchers = [checkout.launcher(job.runner) for checkout, job in ((old, was), (new, now)) if job]
        unplanned[launchers[0].name] += any(launcher.obstacle for launcher in launchers)
        own = _differences(*(launches[id(job)].facts if job else None for job in (was, now)))
        used = changed.keys() & set().union(*(side.files - side.recipes for side in sides))
        tied.update(*(side.recipes for side in sides), *(side.launchers for side in sides if own))
        if was and now and not _can_compare(sides[0].facts, sides[1].facts):
            uncompared[launchers[0].name] += 1
            tied.update(used, *(side.launchers for side in sides))
        elif now:
            tied |= used
            # A new job's plan names its script.
            own += [changed[name] for name in sorted(used) if was or name != sides[0].facts.get("script")]
        else:
            tied.update(name for name in used if changed[name].new is None)
        if job := now or was:
            found.append((job, own, {} if was else sides[0].facts))

    untied = sorted(changed.keys() - tied & (files[0].watched | files[1].watched))
    commented = [name for name in untied if _is_commented(name, files)]
    untied = [name for name in untied if name not in commented]
    if selection and untied:  # Most are the files of other jobs, which only their plans can tell.
        untied = compare(old, new, progress, lambda _: None, EVERYTHING).untied
    return Comparison(len(pairs), _groups(found), +unplanned, uncompared, unread, untied, commented)


def _jobs(
    old: Checkout, new: Checkout, warn: Callable[[str], None], selection: Selection
) -> tuple[list[SweepJob], list[SweepJob], list[Finding]]:
    """Return the old jobs, the new jobs, and the new rows that give none."""
    benchmarks = _benchmarks(new)
    try:
        former = _benchmarks(old)
    except InvalidFile as error:  # A pull request that mends a master file must not fail for it.
        former, name = [], os.path.basename(error.path)
        warn(f"the old {name} cannot be read, so every job counts as new: {error.problem}")
    selection.check_keys({one.name for one in former + benchmarks})
    after, unread = new.jobs(benchmarks, [old], selection)
    before, _ = old.jobs(former, [new], selection)
    if selection and not (before or after or unread):
        raise NoAnswer(f"neither checkout has a job for {selection}")
    return before, after, unread


def _can_compare(old: Facts, new: Facts) -> bool:
    """Two launchers that are never run are compared by their text. A new refusal is always told."""
    is_known = not old[LAUNCH].startswith(NOT_PLANNED) or old[LAUNCH] == new[LAUNCH] == NOT_PLANNED
    return is_known or not new[LAUNCH].startswith((STARTS, NOT_PLANNED))


def _differences(old: Facts | None, new: Facts | None) -> list[Difference]:
    if old is None or new is None:
        return [Difference(LAUNCH, "in the sweep" if old else None, new[LAUNCH] if new else None)]
    if not _can_compare(old, new):
        old, new = ({name: one[name] for name in one if name.startswith(OF_MASTER)} for one in (old, new))
    return differences(old, new)


def _groups(found: list[tuple[SweepJob, list[Difference], Facts]]) -> list[Group]:
    """Each job comes with its differences, and a new one with its facts. Those are grouped by config."""
    seen: dict[tuple[Difference, str], list[int]] = defaultdict(list)
    for number, (job, own, facts) in enumerate(found):
        for difference in own:
            seen[difference, job.subject if facts and difference.name == LAUNCH else ""].append(number)
    alike = grouped((tuple(numbers), difference) for (difference, _), numbers in seen.items())
    groups = []
    for members, shared in alike.items():
        jobs, _, plans = zip(*(found[number] for number in members))
        names = _IN_SHORT if shared[0][:2] == (LAUNCH, None) else ()
        short = {name: list(dict.fromkeys(one[name] for one in plans if name in one)) for name in names}
        groups.append(Group(shared, list(jobs), {name: values for name, values in short.items() if values}))
    return sorted(groups, key=lambda group: -len(group.jobs))


def _is_commented(name: str, sides: tuple[Files, Files]) -> bool:
    """Say whether a file is a launcher that differs only in lines that are comments or empty."""
    if not (os.path.basename(name).startswith("launch_") and all(side.digest(name) for side in sides)):
        return False
    old, new = (
        [line for line in text_of(side.path_of(name)).split("\n") if line.lstrip(" \t")[:1] not in ("", "#")]
        for side in sides
    )
    return old == new


def _benchmarks(checkout: Checkout) -> list[Benchmark]:
    return [
        benchmark for path in masters_in(checkout.workspace) for benchmark in read_master(read_once(path))
    ]


def _pairs(before: list[SweepJob], after: list[SweepJob]) -> Iterator[Pair]:
    """Rows have no names, so pair the equal ones, then those of one recipe or size, then the rest."""
    sides: dict[tuple[object, ...], tuple[list[SweepJob], list[SweepJob]]] = defaultdict(lambda: ([], []))
    for side, jobs in enumerate((before, after)):
        for job in jobs:
            key = job.benchmark.name, job.benchmark.scenario, runner_prefix(job.runner), job.is_eval
            sides[key][side].append(job)
    for old, new in sides.values():
        for names in (None, tuple(new[0].variables) if new else (), (*_SHAPE, "CONC"), _SHAPE, _SIZE, ()):
            waiting = grouped((_likeness(job, names), job) for job in old)
            unpaired = []
            for job in new:
                if partners := waiting.get(_likeness(job, names)):
                    yield partners.pop(0), job
                else:
                    unpaired.append(job)
            old, new = [job for jobs in waiting.values() for job in jobs], unpaired
        yield from ((job, None) for job in old)
        yield from ((None, job) for job in new)


def _likeness(job: SweepJob, names: tuple[str, ...] | None) -> object:
    if names is None:
        return frozenset(job.variables.items()), repr(job.details())
    return tuple(map(job.variables.get, names))


def _launches(
    checkout: Checkout, files: Files, jobs: list[SweepJob], progress: Progress
) -> dict[int, _Launch]:
    """Plan every job, whatever changed: only a launcher's run tells what it reads."""
    found, broken = {}, cache(syntax_error)
    for job, plan in zip(jobs, checkout.plans(jobs, progress)):
        launcher, facts = checkout.launcher(job.runner), _facts(checkout, job, plan)
        if plan and (error := next(filter(None, map(broken, launcher.files)), None)):
            facts[f"syntax of {launcher.name}"] = f"broken: {error.message}"
        recipe = (value for name, value in facts.items() if name.startswith(RECIPE))
        used, launchers = files.used_by(job, plan, recipe), list(map(files.name_of, launcher.files))
        found[id(job)] = _Launch(facts, used, files.recipes_of(job, plan), launchers)
    return found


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
