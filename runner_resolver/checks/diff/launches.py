"""Plans the jobs of two checkouts, and pairs each job of the one with its counterpart in the other."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.findings import Progress
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.plans import (
    LAUNCH,
    NOT_PLANNED,
    RECIPE,
    Facts,
    facts_by_config,
    facts_of,
    flat,
)
from runner_resolver.checks.sweep import Sweep, with_plans
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.masters import Benchmark, masters_in, read_master
from runner_resolver.jobs.selection import Selection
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
_SIZE = (*RECIPE_VARIABLES, "TP", "EP_SIZE", "SPEC_DECODING", "ISL")
_SHAPE = (*_SIZE, "DP_ATTENTION", "KV_OFFLOADING", "PREFILL_NUM_WORKERS", "DECODE_NUM_WORKERS", "DECODE_TP")


class PlannedJob(NamedTuple):
    """A job in one checkout. Its `recipes` and `launchers` are compared as facts, its `files` by content.

    Its `own` files are its recipe and its script, without what those use in turn.
    """

    job: SweepJob
    plan: Plan
    launcher: Launcher
    facts: Facts
    files: set[str]
    recipes: set[str]
    launchers: list[str]
    launcher_text: str
    own: set[str]


def plan_both(
    old: Checkout, new: Checkout, selection: Selection, progress: Progress, warn: Callable[[str], None]
) -> tuple[Sweep, Sweep]:
    """Plan every job on both sides, whatever changed: only a launcher's run tells what it reads."""
    benchmarks = _benchmarks(new)
    after, unread = new.jobs(benchmarks, [old], selection)
    try:
        former = _benchmarks(old)
        before, unread_before = old.jobs(former, [new], selection)
    except InvalidFile as error:  # A pull request that mends a file must not fail for it.
        former, before, unread_before = [], [], []
        name = os.path.basename(error.path)
        warn(f"the old {name} cannot be read, so every job counts as new: {error.problem}")
    keys = {one.name for one in former + benchmarks}
    selection.check(keys, {*old.config.clusters(), *new.config.clusters()})
    if selection and not (before or after or unread):
        raise NoAnswer(f"neither checkout has a job for {selection}")

    total = len(before) + len(after)
    old_plans = with_plans(old, before, lambda done, _: progress(done, total))
    new_plans = with_plans(new, after, lambda done, _: progress(len(before) + done, total))
    return (
        Sweep(old, former, selection, old_plans, unread_before),
        Sweep(new, benchmarks, selection, new_plans, unread),
    )


def _benchmarks(checkout: Checkout) -> list[Benchmark]:
    return [one for path in masters_in(checkout.workspace) for one in read_master(Document(path))]


def launches_of(sweep: Sweep, files: Files) -> list[PlannedJob]:
    found, broken, texts = [], cache(syntax_error), {}
    for job, plan in sweep.planned:
        launcher, is_run = sweep.checkout.launcher(job.runner), sweep.is_run(job)
        if launcher.path not in texts:  # A revision's files are gone by the time that a report is written.
            texts[launcher.path] = launcher.text()
        facts = _facts(sweep, job, plan)
        if is_run and (error := next(filter(None, map(broken, launcher.files)), None)):
            facts[f"syntax of {launcher.name}"] = f"broken: {sweep.comparable(error.message)}"

        recipes = files.recipes_of(job)
        in_recipe = [value for name, value in facts.items() if name.startswith(RECIPE)]
        used = files.used_by(job, plan if is_run else None, in_recipe)
        # Where the facts do not have the recipe key by key, its file is compared.
        is_settled = in_recipe and (not is_run or (plan.srt_slurm and plan.srt_slurm.submitted))
        launch = PlannedJob(
            job=job,
            plan=plan,
            launcher=launcher,
            facts=facts,
            files=used - recipes if is_settled else used | recipes,
            recipes=recipes if is_settled else set(),
            launchers=list(map(files.name_of, launcher.files)),
            launcher_text=texts[launcher.path],
            own=recipes | {plan.script} if plan.script else recipes,
        )
        found.append(launch)
    return found


def _facts(sweep: Sweep, job: SweepJob, plan: Plan) -> Facts:
    def portable(text: str) -> str:
        # The result's name repeats most of the row.
        return sweep.checkout.portable(text).replace(job.variables["RESULT_FILENAME"], "$RESULT_FILENAME")

    if sweep.is_run(job):
        facts = facts_of(plan, portable, sweep.comparable)
    else:
        facts = {LAUNCH: NOT_PLANNED, **facts_by_config(plan, sweep.checkout, sweep.comparable)}
    told = {name: value for name, value in job.variables.items() if name not in _UNTOLD} | job.row.settings
    return facts | {f"job's {name}": told[name] for name in told} | dict(flat("row's ", job.details()))


def pairs(
    before: list[PlannedJob], after: list[PlannedJob]
) -> Iterator[tuple[PlannedJob | None, PlannedJob | None]]:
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
