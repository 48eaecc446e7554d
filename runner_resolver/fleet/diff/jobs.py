"""Which jobs of the master files launch differently in two checkouts."""

from __future__ import annotations

import filecmp
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from glob import escape, glob
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import Finding, Progress
from runner_resolver.fleet.checkout import Checkout
from runner_resolver.fleet.diff.plans import (
    LAUNCH,
    Difference,
    Facts,
    differences,
    facts_by_config,
    facts_of,
    flat,
)
from runner_resolver.fleet.masters import Benchmark, read_master
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch.dry_run import syntax_error
from runner_resolver.launch.launchers import text_of
from runner_resolver.launch.plan import Plan, Step
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.lookup.submitted import RECIPE_VARIABLES
from runner_resolver.recipe.document import Document

_MASTERS = "configs/*-master.yaml"
# A launcher may read a file of the workspace, and then names it.
_NAMED_FILE = re.compile(r"[\w.+-]+(?:/[\w.+-]+)*")
_IN_WORKSPACE = re.compile(r'\$\{?GITHUB_WORKSPACE\}?"?/([\w.+-]+(?:/[\w.+-]+)*)')
# They follow from another variable, or say only which runner or label was taken.
_UNTOLD = ("RUNNER_NAME", "RUNNER_TYPE", "EXP_NAME", "EVAL_CONC", "GPU_COUNT")

Pair = tuple["SweepJob | None", "SweepJob | None"]


class Group(NamedTuple):
    """Jobs that all see the same differences."""

    differences: list[Difference]
    jobs: list[SweepJob]


class Comparison(NamedTuple):
    """`unplanned` counts the jobs of each launcher that is never run, in either checkout."""

    total: int
    groups: list[Group]
    unplanned: dict[str, int]
    unread: list[Finding]
    changed_files: list[str]


def compare(old: Checkout, new: Checkout, progress: Progress, warn: Callable[[str], None]) -> Comparison:
    documents: dict[tuple[str, bytes], Document] = {}
    after, unread = new.jobs(_benchmarks(new, documents), [old])
    try:
        before, _ = old.jobs(_benchmarks(old, documents), [new])
    except InvalidFile as error:  # A pull request that mends a master file must not fail for it.
        before, name = [], os.path.basename(error.path)
        warn(f"the old {name} cannot be read, so every job counts as new: {error.problem}")
    pairs = list(_pairs(before, after))
    inputs = _Inputs(old, new)
    open_pairs = [pair for pair in pairs if not inputs.are_same(*pair)]
    # Each side has half of the work. A job that is gone needs no plan.
    both = [(was, now) for was, now in open_pairs if was and now]
    known = _facts(old, [was for was, _ in both], lambda done, total: progress(done, 2 * total))
    wanted = [now for _, now in open_pairs if now]
    known |= _facts(new, wanted, lambda done, total: progress(total + done, 2 * total))

    seen: dict[Difference, list[int]] = defaultdict(list)
    for number, (was, now) in enumerate(open_pairs):
        if was and now:
            found = differences(known[id(was)], known[id(now)])
        else:
            found = [Difference(LAUNCH, "in the sweep" if was else None, now and known[id(now)][LAUNCH])]
        for difference in found:
            seen[difference].append(number)
    alike: dict[tuple[int, ...], list[Difference]] = defaultdict(list)
    for difference, numbers in seen.items():
        alike[tuple(numbers)].append(difference)
    jobs = [job for was, now in open_pairs if (job := now or was)]
    groups = [Group(found, [jobs[number] for number in numbers]) for numbers, found in alike.items()]

    unplanned: dict[str, int] = defaultdict(int)
    for was, now in pairs:
        sides = [checkout.launcher(job.runner) for checkout, job in ((old, was), (new, now)) if job]
        if any(launcher.obstacle for launcher in sides):
            unplanned[sides[0].name] += 1
    groups.sort(key=lambda group: -len(group.jobs))
    return Comparison(len(pairs), groups, dict(unplanned), unread, inputs.changed_launcher_files)


def _benchmarks(checkout: Checkout, documents: dict[tuple[str, bytes], Document]) -> list[Benchmark]:
    """`documents` spares the second checkout the reading of a master file that has not changed."""
    benchmarks = []
    for path in sorted(glob(os.path.join(escape(checkout.workspace), _MASTERS))):
        key = os.path.basename(path), os.fsencode(text_of(path))
        if key not in documents:
            documents[key] = Document(os.path.normpath(path), key[1])
        benchmarks += read_master(documents[key])
    return benchmarks


def _pairs(before: list[SweepJob], after: list[SweepJob]) -> Iterator[Pair]:
    """Rows have no names, so pair the equal ones, then those of one recipe or size, then the rest."""
    sides: dict[tuple[object, ...], tuple[list[SweepJob], list[SweepJob]]] = defaultdict(lambda: ([], []))
    for side, jobs in enumerate((before, after)):
        for job in jobs:
            key = job.benchmark.name, job.benchmark.scenario, runner_prefix(job.runner), job.is_eval
            sides[key][side].append(job)
    for old, new in sides.values():
        for names in (
            None,
            tuple(new[0].variables) if new else (),
            (*RECIPE_VARIABLES, "TP", "EP_SIZE", "SPEC_DECODING", "ISL"),
            (),
        ):
            waiting = defaultdict(list)
            for job in old:
                waiting[_likeness(job, names)].append(job)
            unpaired = []
            for job in new:
                if partners := waiting[_likeness(job, names)]:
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


def _facts(checkout: Checkout, jobs: list[SweepJob], progress: Progress) -> dict[int, Facts]:
    found, broken, digest_of = {}, cache(syntax_error), cache(_digest)
    for job, plan in zip(jobs, checkout.plans(jobs, progress)):
        launcher = checkout.launcher(job.runner)
        if plan is None:
            digest = hashlib.sha256(os.fsencode(launcher.text())).hexdigest()[:8]
            facts = {LAUNCH: "not planned", f"text of {launcher.name}, to unknown effect": digest}
            facts |= facts_by_config(job, checkout)
        else:
            facts = facts_of(plan, checkout.portable)
            for step in (step for step in plan.steps if step.is_own):
                for name in _used_by(step, plan, checkout):
                    facts[f"content of {name}"] = digest_of(os.path.join(checkout.workspace, name))
            if error := next(filter(None, map(broken, launcher.files)), None):
                facts[f"syntax of {launcher.name}"] = f"broken: {error.message}"
        own = {f"job's {name}": value for name, value in job.variables.items() if name not in _UNTOLD}
        found[id(job)] = facts | own | dict(flat("row's ", job.details()))
    return found


def _used_by(step: Step, plan: Plan, checkout: Checkout) -> list[str]:
    """Return the names in the workspace that an own step mentions, itself or through a variable."""
    values = (plan.environment.get(name, "") for name in re.findall(r"\$\{?(\w+)", step.source or ""))
    relative = () if step.stage == "after-clone" else _NAMED_FILE.findall(step.text)
    return [
        *_IN_WORKSPACE.findall(checkout.portable(" ".join([step.text, *values]))),
        *(name for name in relative if os.path.isfile(os.path.join(checkout.workspace, name))),
    ]


class _Inputs:
    """Tells which jobs need no plan, since all that they can read is the same in both checkouts."""

    def __init__(self, old: Checkout, new: Checkout) -> None:
        self._old, self._new = old, new
        names = sorted({name for one in (old, new) for name in _files(one.launchers)})
        self.changed_launcher_files = [
            name for name in names if not _same(*(os.path.join(one.launchers, name) for one in (old, new)))
        ]
        old_scripts, new_scripts = (
            {name for name in _files(os.path.join(one.workspace, "benchmarks")) if name.endswith(".sh")}
            for one in (old, new)
        )
        self._is_rest_same = (
            old.config.source == new.config.source
            and old_scripts == new_scripts
            and all(name.startswith("launch_") for name in self.changed_launcher_files)
        )
        self._is_launcher_same = cache(self._compare_launcher)

    def are_same(self, was: SweepJob | None, now: SweepJob | None) -> bool:
        if not (was and now and self._is_rest_same and was.variables == now.variables):
            return False
        if was.details() != now.details():
            return False
        recipes = filter(None, map(now.variables.get, RECIPE_VARIABLES))
        return self._is_launcher_same(now.runner) and all(
            _same(self._old.recipes.file(name), self._new.recipes.file(name)) for name in recipes
        )

    def _compare_launcher(self, runner: str) -> bool:
        files = self._new.launcher(runner).files
        named = {name for path in files for name in _NAMED_FILE.findall(text_of(path))}
        named |= {self._new.launcher(runner).name, *map(os.path.basename, files)}
        if named.intersection(self.changed_launcher_files):
            return False
        folders = {name for path in files for name in _IN_WORKSPACE.findall(text_of(path))}
        return all(_same(*self._in_both(name)) for name in named) and all(
            len(set(map(_digest, self._in_both(name)))) == 1 for name in folders
        )

    def _in_both(self, name: str) -> list[str]:
        return [os.path.join(checkout.workspace, name) for checkout in (self._old, self._new)]


def _files(directory: str) -> Iterable[str]:
    for folder, _, names in os.walk(directory):
        yield from (os.path.relpath(os.path.join(folder, name), directory) for name in names)


def _digest(path: str) -> str:
    """Return a short name for the content of a file, or of all files in a folder.

    A path that does not exist may be the start of names that a variable or a pattern completes.
    """
    digest, paths = hashlib.sha256(), [path] if os.path.exists(path) else sorted(glob(f"{escape(path)}*"))
    for one in paths:
        for name in sorted(_files(one)) or [""]:
            if os.path.isfile(file := os.path.join(one, name).rstrip("/")):
                with open(file, "rb") as content:
                    digest.update(os.fsencode(f"{file.removeprefix(path)}\0") + content.read())
    return digest.hexdigest()[:8] if paths else "(absent)"


def _same(old: str | None, new: str | None) -> bool:
    old, new = (path if path and os.path.isfile(path) else None for path in (old, new))
    return filecmp.cmp(old, new, shallow=False) if old and new else old == new
