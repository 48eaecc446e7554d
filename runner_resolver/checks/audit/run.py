"""What is wrong with a planned sweep: the findings of its plans, and those of each check."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.checks.audit import conventions, labels, masters, registries, scripts, whole_fleet
from runner_resolver.checks.audit.baseline import lines_of
from runner_resolver.checks.sweep import Check, Sweep
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.models import find_entry, holds
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.submitted import recipe_variable

# The checks of jobs that start no other program. Those of the scripts take longer.
QUICK_CHECKS: tuple[Check, ...] = (labels.check, conventions.check, registries.check)
_SEVERITIES = (ERROR, WARNING, UNCHECKED)
# At submission a warning must do, but here there is time to mend these.
_ERRORS_HERE = (rules.BENCHMARK_TYPE, rules.EXTRA_MOUNT, rules.MISSING_SETUP)
# The key of a config that a finding about its jobs points at. Any other points at the job's row.
_KEYS: dict[str, str] = {rules.UNMAPPED_MODEL: "model-prefix", rules.WRONG_CHECKPOINT: "model"}
# The plan has these at the recipe's line, but it is nearly always the row that must be mended.
_OF_ROW = (rules.GPU_COUNT, rules.SEQUENCE_LENGTH)
# Findings of a job's plan that are the fault of a launcher, and so are not told for each config.
_OF_LAUNCHER = (
    rules.LAUNCHER_HANGS,
    rules.LAUNCHER_FAILS,
    rules.NO_REVISION,
    rules.MOVED_TAG,
    rules.FORK_NOT_HERE,
    rules.TOO_LATE,
    rules.IDLE_CALL,
    rules.UNKNOWN_CALL,
)


class Counts(NamedTuple):
    """`unplanned` jobs have a launcher that is never run, so only the config was asked about them."""

    planned: int
    refused: int
    unplanned: int


def counts(sweep: Sweep) -> Counts:
    planned = [plan for job, plan in sweep.planned if sweep.is_run(job) and (plan.kind or not plan.ok)]
    return Counts(len(planned), sum(not plan.ok for plan in planned), len(sweep.planned) - len(planned))


def check_all(sweep: Sweep, more: Sequence[Check] = ()) -> list[Finding]:
    """`more` are the checks that the user has asked for."""
    checks = (*QUICK_CHECKS, scripts.check, *more)
    checked = [one for check in checks for one in check(sweep.checkout, sweep.planned)]
    return in_order([*of_sweep(sweep), *checked])


def of_sweep(sweep: Sweep) -> Iterator[Finding]:
    """Yield the findings of the master files, of every job's plan, and of the fleet as a whole."""
    checkout, selection, gathered = sweep.checkout, sweep.selection, _Audit(sweep, sweep.planned)
    selected = {job.benchmark.name for job, _ in sweep.planned} | {one.subject for one in sweep.unread}
    benchmarks = [one for one in sweep.benchmarks if one.name in selected or not selection]
    yield from masters.check(checkout.config, benchmarks)
    yield from (*gathered.findings(), *sweep.unread)
    jobs = [job for job, _ in sweep.planned]
    plans = [plan if sweep.is_run(job) else None for job, plan in sweep.planned]
    yield from whole_fleet.check(checkout, jobs, plans, is_whole=not selection)
    if not selection:
        yield from gathered.unused()


def of_plans(sweep: Sweep, planned: Planned) -> Iterator[Finding]:
    """Return the findings in the plans of some of the sweep's jobs."""
    return _Audit(sweep, planned).findings()


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda one: (_SEVERITIES.index(one.severity), one.rule))


class _Audit:
    """Gathers the findings of all jobs. Many jobs of a config have the same one, which is told once."""

    def __init__(self, sweep: Sweep, planned: Planned) -> None:
        self._checkout = sweep.checkout
        self._first: dict[tuple[str, ...], Finding] = {}
        self._jobs: Counter[tuple[str, ...]] = Counter()
        self._unread: dict[str, dict[str, SweepJob]] = defaultdict(dict)
        self._used: set[object] = set()
        for job, plan in planned:
            self._add(job, plan, sweep.is_run(job))

    def _add(self, job: SweepJob, plan: Plan, is_planned: bool) -> None:
        recipe = ""
        if plan.site:
            with suppress(ResolverError):  # Then the plan has that refusal already.
                recipe = plan.site.job.get(recipe_variable(plan.site))
                self._used.add(plan.site.select(plan.site.facts.lanes))
        for finding in (*plan.findings, *self._checkpoint(plan), *self._launcher(job)):
            if found := self._named(job, finding, recipe):
                key = (*lines_of(found), found.message, found.place if found.rule in _OF_ROW else "")
                self._first.setdefault(key, found)
                self._jobs[key] += 1
        srt = plan.srt_slurm
        is_looked_for = self._checkout.clone and all(one.rule != rules.FORK_NOT_HERE for one in plan.findings)
        is_unread = srt and not (srt.submitted or is_looked_for)
        if is_unread or (recipe and not is_planned and not self._checkout.recipes.file(recipe)):
            self._unread[job.benchmark.name].setdefault(recipe, job)

    def findings(self) -> Iterator[Finding]:
        for key, finding in self._first.items():
            jobs = f" ({self._jobs[key]} jobs)" if self._jobs[key] > 1 and finding.severity != WARNING else ""
            yield finding._replace(message=finding.message + jobs)
        for recipes in self._unread.values():
            recipe, job = next(iter(recipes.items()))
            hint = "add their fork to the clone" if self._checkout.clone else "pass --srt-slurm"
            message = f"{len(recipes)} of its recipes, such as {recipe}, are not in the workspace; {hint}"
            yield job.benchmark.finding(rules.RECIPE_NOT_HERE, message, *job.row.keys)

    def unused(self) -> Iterator[Finding]:
        config = self._checkout.config
        for cluster in map(config.cluster, config.clusters()):
            for one in (*cluster.model_entries(), *cluster.lanes):
                if one not in self._used:
                    subject, line = f"{cluster.name} {one.place.name}", one.place.line
                    yield rules.UNUSED_ENTRY.found("no config resolves to it", config.origin, line, subject)

    def _named(self, job: SweepJob, finding: Finding, recipe: str) -> Finding | None:
        """Give a job's finding the subject, the place and the values by which a baseline knows it."""
        severity, rule, message, path, line, subject, values, *_ = finding
        variables, benchmark = job.variables, job.benchmark
        if rule == rules.NO_SCRIPTS:
            message = "the workspace has no benchmark script at all, so none was looked for"
            return rules.NO_SCRIPTS.found(message, subject="benchmarks/", severity=UNCHECKED)
        if rule in _OF_LAUNCHER:
            return finding._replace(subject=subject or os.path.basename(path))
        if rule in _OF_ROW:
            return _at_row(job, finding, recipe)
        if path.endswith((".yaml", ".yml")):  # It is in the job's recipe.
            values = _line_of(self._checkout, path, line)
            if rule == rules.CONTAINER:
                values = f"{values} {variables['IMAGE']}"
            severity = ERROR if rule in _ERRORS_HERE else severity
            of_job = recipe if rule == rules.UNREADABLE else f"{job.subject} ({os.path.basename(recipe)})"
            return finding._replace(severity=severity, subject=subject or of_job, values=values)
        if severity == WARNING and rule == rules.LOOKUP:  # It concerns this check's empty disk.
            return None
        telling: dict[str, str] = {
            rules.UNMAPPED_MODEL: "{FRAMEWORK} {MODEL_PREFIX} {PRECISION}".format_map(variables),
            rules.WRONG_CHECKPOINT: f"{variables['MODEL']} gets {values}",
            rules.MISSING_RECIPE: recipe,
        }
        said = f" ({os.path.basename(path)}:{line})" if line else ""
        at = benchmark.document.line(benchmark.name, _KEYS[rule]) if rule in _KEYS else job.line
        moved = Finding(severity, rule, message + said, benchmark.document.path, at, job.subject)
        return moved._replace(values=telling.get(rule, message))

    def _launcher(self, job: SweepJob) -> Iterator[Finding]:
        """A baseline that accepts an idle runner without a launcher must not accept a job for it."""
        launcher = self._checkout.launcher(job.runner)
        if (
            launcher.obstacle
            and os.path.isdir(self._checkout.launchers)
            and not os.path.lexists(launcher.path)
        ):
            yield rules.NO_LAUNCHER.found(f"its jobs need {launcher.name}, which does not exist")

    def _checkpoint(self, plan: Plan) -> Iterator[Finding]:
        """Where no `hub-ids` vouch for a checkpoint, its name must. That is too weak to stop a launch."""
        site, path = plan.site, plan.model_path
        if site is None or path is None or not (entry := find_entry(site)):
            return
        config, model = site.config, site.job.get("MODEL")
        self._used.add(entry)
        is_named_so = path.rstrip("/").rpartition("/")[2].lower() == model.rpartition("/")[2].lower()
        if not (is_named_so or (entry.hub_ids and holds(entry, model))):
            entry_at = f"{os.path.basename(config.origin)}:{entry.place.line}"
            reason = "whose name differs; if it is that model, say so in the entry's hub-ids"
            message = f"its model is {model}, but it gets {path} ({entry_at}), {reason}"
            yield rules.WRONG_CHECKPOINT.found(message, values=path)


def _at_row(job: SweepJob, finding: Finding, recipe: str) -> Finding:
    if finding.rule == rules.SEQUENCE_LENGTH:  # Its values start with the key.
        keys = (*job.row.keys[:-2], finding.values.partition(" ")[0])
    else:
        keys = (*job.row.keys, "prefill") if "prefill" in job.row.fields else job.row.keys
    message = f"{finding.message} at {os.path.basename(finding.path)}:{finding.line}"
    moved = job.benchmark.finding(finding.rule, message, *keys, severity=finding.severity)
    return moved._replace(subject=f"{moved.subject} ({os.path.basename(recipe)})", values=finding.values)


def _line_of(checkout: Checkout, path: str, line: int | None) -> str:
    """Return the text that a finding points at, where that is in a recipe of the workspace."""
    with suppress(ResolverError):
        lines = checkout.recipes.document(path).text.splitlines()
        return "".join(lines[line - 1 : line]).partition(" #")[0] if line else ""
    return ""
