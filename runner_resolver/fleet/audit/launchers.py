"""The part of `audit` that is about the launchers themselves, and their tables of revisions."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from glob import escape, glob

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.fleet.checkout import Checkout
from runner_resolver.fleet.srt_clone import is_moving
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch.dry_run import FAILS, HANGS, syntax_error
from runner_resolver.launch.launchers import has_library, inspect
from runner_resolver.launch.plan import Plan

# Findings of a job's plan that are the fault of a launcher, and so are not told for each config.
RULES = (HANGS, FAILS, "no-revision", "moved-tag", "fork-not-here", "too-late")


def check(checkout: Checkout, jobs: Sequence[SweepJob], plans: Sequence[Plan | None]) -> Iterator[Finding]:
    folder = escape(checkout.launchers)
    paths = sorted(map(os.path.normpath, glob(f"{folder}/launch_*.sh")))
    library = sorted(glob(f"{folder}/lib/*.sh")) if has_library(checkout.launchers) else []
    yield from filter(None, map(syntax_error, paths + library))

    unplanned = Counter(checkout.launcher(job.runner).path for job, plan in zip(jobs, plans) if plan is None)
    launchers = list(map(inspect, paths))
    for launcher in launchers:
        if launcher.is_astray():
            message = f"it names our library, but is never run for a plan, since {launcher.obstacle}"
            yield Finding(ERROR, "launcher-start", message, launcher.path, 1, launcher.name)
        elif count := unplanned[launcher.path]:
            message = f"{launcher.obstacle}, so its {count} jobs are checked against the config alone"
            yield Finding(UNCHECKED, "not-planned", message, launcher.path, 1, launcher.name)

    reached = {
        os.path.realpath(row.origin.path) + f":{row.origin.line}"
        for plan in plans
        if plan
        for row in plan.revisions
    }
    rows = {row: None for one in launchers if not one.obstacle for row in one.revision_rows()}
    for path, line, words in rows:
        if f"{os.path.realpath(path)}:{line}" not in reached:
            subject = f"{os.path.basename(path)} {words.split()[1] if ' ' in words else words}"
            yield Finding(WARNING, "unused-revision", "no job reaches this row", path, line, subject)

    used = Counter(plan.srt_slurm.revision for plan in plans if plan and plan.srt_slurm)
    for revision, count in sorted(used.items(), key=lambda item: item[0].origin):
        if is_moving(revision):
            message = f"{count} jobs check out a branch, which may move between two runs"
            subject = f"{os.path.basename(revision.origin.path)} {revision.ref}"
            yield Finding(WARNING, "moving-branch", message, *revision.origin, subject)
