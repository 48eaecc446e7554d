"""The part of `audit` that is about no one job: launchers, their tables of revisions, labels and hardware."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from glob import escape, glob

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.config.values import matches
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner, runner_prefix
from runner_resolver.lookup.models import find_entry
from runner_resolver.plan.calls import SRT_USE
from runner_resolver.plan.launchers import Launcher, has_library, inspect, syntax_error
from runner_resolver.plan.plan import Plan
from runner_resolver.scripts.cases import hidden_patterns
from runner_resolver.scripts.reader import read
from runner_resolver.srtctl.clone import is_moving


def check(
    checkout: Checkout, jobs: Sequence[SweepJob], plans: Sequence[Plan | None], is_whole: bool
) -> Iterator[Finding]:
    """Unless the jobs are the whole sweep, it looks only at the launchers and branches that they use."""
    folder = escape(checkout.launchers)
    paths = sorted(map(os.path.normpath, glob(f"{folder}/launch_*.sh")))
    if not is_whole:
        used = {file for job in jobs for file in checkout.launcher(job.runner).files}
        paths = [path for path in paths if path in used]
    library = sorted(glob(f"{folder}/lib/*.sh")) if has_library(checkout.launchers) else []
    yield from filter(None, map(syntax_error, paths + library))
    yield from (finding for path in paths for finding in _hidden_rows(path))

    unplanned = Counter(checkout.launcher(job.runner).path for job, plan in zip(jobs, plans) if plan is None)
    launchers = list(map(inspect, paths))
    for launcher in launchers:
        if launcher.is_meant_for_library():
            message = f"it names our library, but is never run for a plan, since {launcher.obstacle}"
            yield rules.LAUNCHER_START.found(message, launcher.path, 1, launcher.name)
        elif count := unplanned[launcher.path]:
            message = f"{launcher.obstacle}, so its {count} jobs are checked against the config alone"
            yield rules.NOT_PLANNED.found(message, launcher.path, 1, launcher.name)
    made = [plan for plan in plans if plan]
    yield from _branches(made)
    if not os.path.isdir(checkout.launchers):
        message = "not a directory; pass --launchers"
        yield rules.LAUNCHERS_NOT_HERE.found(message, checkout.launchers, None, "launchers")
    elif is_whole:
        yield from _revisions(launchers, made)
        yield from _runners(checkout.config, checkout.launchers)
    if is_whole:
        yield from _clusters(checkout.config)


def unused_entries(config: Config, plans: Sequence[Plan]) -> Iterator[Finding]:
    """Yield the model entries and power lanes that none of the whole sweep's jobs resolves to."""
    used: set[object] = set()
    for plan in plans:
        if site := plan.site:
            with suppress(ResolverError):  # Then the plan has that refusal already.
                used.add(plan.model_path and find_entry(site))
                used.add(site.select(site.facts.lanes))
    for cluster in map(config.cluster, config.clusters()):
        for one in (*cluster.model_entries(), *cluster.lanes):
            if one not in used:
                subject = f"{cluster.name} {one.place.name}"
                yield rules.UNUSED_ENTRY.found(
                    "no config resolves to it", config.origin, one.place.line, subject
                )


def _revisions(launchers: list[Launcher], plans: list[Plan]) -> Iterator[Finding]:
    reached = {
        (os.path.realpath(row.origin.path), row.origin.line) for plan in plans for row in plan.revisions
    }
    for path in dict.fromkeys(path for one in launchers if not one.obstacle for path in one.files):
        for call in read(path).named(SRT_USE.name):
            if call.words[1:] and (os.path.realpath(path), call.line) not in reached:
                subject = f"{os.path.basename(path)} {call.words[:3][-1].written}"
                patterns = [
                    word.written for arm in call.nesting() if arm.keyword == "arm" for word in arm.words
                ]
                message = "no job reaches this row"
                yield rules.UNUSED_REVISION.found(
                    message, path, call.line, subject, values=" ".join(patterns)
                )


def _hidden_rows(path: str) -> Iterator[Finding]:
    for case in read(path).named("case"):
        for hidden, hider in hidden_patterns(case):
            message = f"{hidden.written} never matches, since {hider.written} comes first; move it above line"
            subject = f"{os.path.basename(path)} {hidden.written}"
            yield rules.HIDDEN_ROW.found(f"{message} {hider.line}", path, hidden.line, subject)


def _branches(plans: list[Plan]) -> Iterator[Finding]:
    used = Counter(plan.srt_slurm.revision for plan in plans if plan.srt_slurm)
    for revision, count in sorted(used.items(), key=lambda item: item[0].origin):
        if is_moving(revision):
            message = f"{count} jobs check out a branch, which may move between two runs"
            subject = f"{os.path.basename(revision.origin.path)} {revision.ref}"
            yield rules.MOVING_BRANCH.found(message, *revision.origin, subject)


def _runners(config: Config, directory: str) -> Iterator[Finding]:
    """Runners and launchers go in pairs. It is an error only for a job, which has a finding of its own."""
    names = (name for name in os.listdir(directory) if matches("launch_*.sh", name))
    present = {name.removeprefix("launch_").removesuffix(".sh"): name for name in sorted(names)}
    runners = _by_prefix(all_runners(config))
    for prefix, members in runners.items():
        if prefix not in present:
            message = f"there is no launch_{prefix}.sh for {', '.join(members)}"
            finding = rules.NO_LAUNCHER.found(message, config.origin, _line_of(config, members[0]), prefix)
            yield finding._replace(severity=WARNING, former_severity=ERROR)
    for prefix, name in present.items():
        if prefix not in runners:
            path = os.path.join(directory, name)
            yield rules.NO_RUNNER.found("no label has a runner for this launcher", path, 1, prefix)


def _clusters(config: Config) -> Iterator[Finding]:
    """Each runner needs a cluster: label, and each of those its hardware."""
    labels = {label: members for label, members in config.labels.items() if label.startswith(CLUSTER)}
    labelled = {runner for members in labels.values() for runner in members}
    for prefix, members in _by_prefix([name for name in all_runners(config) if name not in labelled]).items():
        message, line = f"no cluster: label has {', '.join(members)}", _line_of(config, members[0])
        finding = rules.NO_CLUSTER_LABEL.found(message, config.origin, line, prefix)
        is_lost = len(clusters_of_runner(config, members[0])) != 1
        yield (
            finding._replace(severity=ERROR, message=f"{message}, so they find no cluster")
            if is_lost
            else finding
        )
    for label in labels:
        if label not in config.hardware():
            line = config.place("labels", label).line
            yield rules.NO_HARDWARE.found("it has no entry under 'hardware'", config.origin, line, label)


def _line_of(config: Config, runner: str) -> int | None:
    label = next(label for label, members in config.labels.items() if runner in members)
    return config.place("labels", label, config.labels[label].index(runner)).line


def _by_prefix(runners: list[str]) -> dict[str, list[str]]:
    return grouped((runner_prefix(runner), runner) for runner in runners)
