"""A checkout's jobs with their plans, which is what every check works on."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from runner_resolver.base.findings import Finding, Progress
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.selection import Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.plan import Plan

Check = Callable[[Checkout, Planned], Iterable[Finding]]

_LINE_NUMBER = re.compile(r"(?:(?<=\.sh)|(?<=\.yml)|(?<=\.yaml))(?::\d+)+|(?<=\bline) \d+(?:, \d+)*")


class Ask(NamedTuple):
    """A check that needs its `flag`.

    `check` runs it on the changed jobs of both checkouts, unless it has a way `of_change` to ask less.
    Without the flag, `check` says that `what` was not checked, provided that it `concerns` a changed job.
    That is judged from the job's plan, and from the names of its facts that have changed.
    """

    flag: str
    what: str
    check: Check
    concerns: Callable[[Plan, set[str]], bool]
    of_change: Callable[[Checkout, Planned, Checkout, Planned], Iterable[Finding]] | None = None


class Sweep(NamedTuple):
    """The `selection` among the jobs of `benchmarks`. `unread` are the rows that give no job."""

    checkout: Checkout
    benchmarks: list[Benchmark]
    selection: Selection
    planned: Planned
    unread: list[Finding]

    def is_run(self, job: SweepJob) -> bool:
        """Say whether the job's plan is its launcher's. Otherwise it is from the config alone."""
        return not self.checkout.launcher(job.runner).obstacle

    def relative(self, text: str) -> str:
        return from_top(self.checkout.workspace, text)

    def comparable(self, text: str) -> str:
        """Return a message without what differs between two checkouts that mean the same."""
        return _LINE_NUMBER.sub("", self.relative(text))


def from_top(workspace: str, text: str) -> str:
    """Return a text with a checkout's absolute paths as they are from its top."""
    return text.replace(os.path.join(os.path.abspath(workspace), ""), "")


def with_plans(checkout: Checkout, jobs: Sequence[SweepJob], progress: Progress) -> Planned:
    plans = checkout.plans(jobs, progress)
    return [(job, plan or checkout.plan_by_config(job)) for job, plan in zip(jobs, plans)]
