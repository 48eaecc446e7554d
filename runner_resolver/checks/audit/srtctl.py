"""Has each job's own revision of srtctl judge its edited recipe and its srtslurm.yaml."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, UNCHECKED, Finding, Progress, Rule
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.plan import srt_recipe
from runner_resolver.plan.plan import Plan, SrtJob
from runner_resolver.recipe.variants import Recipe
from runner_resolver.srtctl.clone import Clone
from runner_resolver.srtctl.install import Answer, PatchedCommit, RecipeFiles, install

_MAX_AT_ONCE = 8
_DROPPED = re.compile(r"Failed to load or validate srtslurm\.yaml: (.*)")
_REFUSAL = re.compile(r"^Error: (?:Invalid config in \S+: )?(.*)", re.MULTILINE | re.DOTALL)


class _Job(NamedTuple):
    plan: Plan
    srt: SrtJob
    recipe: Recipe


def check(checkout: Checkout, planned: Planned, clone: str, progress: Progress) -> Iterator[Finding]:
    """A job whose recipe could not be read has a finding for that already."""
    repository = Clone(clone)
    by_source: dict[PatchedCommit, list[_Job]] = defaultdict(list)
    for _, plan in planned:
        if (srt := plan.srt_slurm) is None:
            continue
        if (commit := repository.commit(srt.revision)) is None:
            yield _not_asked(srt, "the clone lacks it")
        elif srt.submitted:
            by_source[PatchedCommit(commit, tuple(srt.patches))].append(_Job(plan, srt, srt.submitted))
    largest_first = sorted(by_source, key=lambda source: -len(by_source[source]))

    def ask(source: PatchedCommit) -> list[Finding]:
        return list(_ask(repository, source, by_source[source]))

    for found in in_threads(ask, largest_first, min(os.cpu_count() or 1, _MAX_AT_ONCE), progress):
        for finding in found:
            message, values = checkout.portable(finding.message), checkout.portable(finding.values)
            yield finding._replace(message=message, values=values)


def _ask(clone: Clone, source: PatchedCommit, jobs: list[_Job]) -> Iterator[Finding]:
    askers: dict[RecipeFiles, list[_Job]] = defaultdict(list)
    written: dict[str, RecipeFiles] = {}  # Editing a file is slow, and many jobs make the same edits.
    for job in jobs:
        _, srt, recipe = job
        argument = srt.submission.argument
        key = repr((recipe.name, argument, srt.edits, srt.settings))
        try:
            if key not in written:
                written[key] = RecipeFiles(argument, tuple(srt_recipe.files(srt, recipe.document).items()))
            askers[written[key]].append(job)
        except ResolverError as error:
            message = f"a launch cannot edit it: {error}"
            yield rules.REFUSED.found(message, recipe.document.path, subject=argument)
    try:
        answers = install(clone, source).judge(list(askers))
    except (ResolverError, OSError) as error:
        yield from (_not_asked(job.srt, str(error)) for job in jobs)
        return
    for alike, answer in zip(askers.values(), answers):
        for job in alike:
            yield from _findings(job, answer)


def _findings(job: _Job, answer: Answer) -> Iterator[Finding]:
    plan, srt, recipe = job
    dropped, refusal = _DROPPED.search(answer.said), _REFUSAL.search(answer.said)
    # An eval alone runs no benchmark, and what the plan has found is not told twice.
    is_moot = srt.site.job.is_on("EVAL_ONLY") or any(
        finding.rule in (rules.BENCHMARK_TYPE, rules.BENCHMARK) for finding in plan.findings
    )
    if dropped:
        what = f"would run it without the srtslurm.yaml of {plan.cluster}"
        yield _found(job, rules.SRTCTL, what, dropped[1], None)
    if answer.is_refused:
        reason = refusal[1] if refusal else answer.said[-300:]
        yield _found(job, rules.SRTCTL, "refuses it", reason, recipe.line(*_first_key(reason)))
    elif answer.benchmark_faults and not is_moot:
        reason = "; ".join(answer.benchmark_faults)
        yield _found(
            job, rules.BENCHMARK_TYPE, "would fail in the allocation", reason, recipe.line("benchmark")
        )


def _found(job: _Job, rule: Rule, what: str, reason: str, line: int | None) -> Finding:
    plan, srt, recipe = job
    reason = " ".join(reason.split())
    message = f"srtctl at {srt.revision.ref} {what}: {reason}"
    finding = Finding(ERROR, rule, message, recipe.document.path, line, srt.submission.argument)
    if any(step.stage == "after-clone" for step in plan.steps):
        message += "; but the launcher's own step after the clone may change that"
        finding = finding._replace(severity=UNCHECKED, message=message)
    # The order of the keys that srtctl names depends on its Python, and a baseline must not.
    return finding._replace(values=" ".join(sorted(set(re.findall(r"[\w./-]+", reason)))))


def _first_key(reason: str) -> list[str]:
    """Return `a` and `b` for marshmallow's `{'a': {'b': ['Unknown field.']}}`."""
    return re.findall(r"\{'([^']+)':", reason.partition("[")[0])


def _not_asked(srt: SrtJob, reason: str) -> Finding:
    url, ref, _, (path, line) = srt.revision
    message = f"this revision has judged no recipe: {reason}"
    return rules.SRTCTL_NOT_ASKED.found(message, path, line, f"{url} {ref}")
