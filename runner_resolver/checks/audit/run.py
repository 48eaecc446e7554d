"""What is wrong with a planned sweep: the findings of its plans, and those of each check."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.checks.audit import conventions, labels, masters, registries, scripts, whole_fleet
from runner_resolver.checks.audit.of_plans import of_plans
from runner_resolver.checks.sweep import Check, Sweep

# The checks of jobs that start no other program. Those of the scripts take longer.
QUICK_CHECKS: tuple[Check, ...] = (labels.check, conventions.check, registries.check)
_SEVERITIES = (ERROR, WARNING, UNCHECKED)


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
    checkout, selection = sweep.checkout, sweep.selection
    selected = {job.benchmark.name for job, _ in sweep.planned} | {one.subject for one in sweep.unread}
    benchmarks = [one for one in sweep.benchmarks if one.name in selected or not selection]
    yield from masters.check(checkout.config, benchmarks)
    yield from (*of_plans(sweep, sweep.planned), *sweep.unread)
    jobs = [job for job, _ in sweep.planned]
    plans = [plan if sweep.is_run(job) else None for job, plan in sweep.planned]
    yield from whole_fleet.check(checkout, jobs, plans, is_whole=not selection)
    if not selection:
        yield from whole_fleet.unused_entries(checkout.config, [plan for _, plan in sweep.planned])


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda one: (_SEVERITIES.index(one.severity), one.rule))
