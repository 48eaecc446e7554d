"""The findings of many jobs' plans, each told once for the thing that it is about."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

from runner_resolver.base import rules
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, About, Finding
from runner_resolver.checks.audit.baseline import lines_of
from runner_resolver.checks.sweep import Sweep
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.row_keys import CONFIG, KEYS, POINT
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.models import find_entry, holds
from runner_resolver.plan import checkpoint
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.submitted import recipe_variable

# At submission a warning must do, but here there is time to mend these.
_ERRORS_HERE = (rules.BENCHMARK_TYPE, rules.EXTRA_MOUNT, rules.MISSING_SETUP)


def of_plans(sweep: Sweep, planned: Planned) -> Iterator[Finding]:
    """Yield the findings of some of the sweep's jobs."""
    checkout = sweep.checkout
    first: dict[tuple[str, ...], Finding] = {}
    jobs: Counter[tuple[str, ...]] = Counter()
    for job, plan in planned:
        for finding in (*plan.findings, *_checkpoints_name(plan), *_missing_launcher(checkout, job)):
            if finding.about is not About.MACHINE:  # A check sees none of the cluster's disks.
                found = _placed(finding, checkout, job, recipe_of(plan))
                first.setdefault(_key(found), found)
                jobs[_key(found)] += 1
    for key, finding in first.items():
        is_counted = jobs[key] > 1 and finding.severity != WARNING
        yield finding._replace(message=f"{finding.message} ({jobs[key]} jobs)") if is_counted else finding
    yield from _unread_recipes(sweep, planned)


def recipe_of(plan: Plan) -> str:
    """Return the job's name for its recipe, if it has one."""
    with suppress(ResolverError):  # Then the plan has that refusal already.
        return plan.site.job.get(recipe_variable(plan.site)) if plan.site else ""
    return ""


def _key(finding: Finding) -> tuple[str, ...]:
    """A finding is the same in every row that has it, but each row with a false label is one to mend."""
    return (*lines_of(finding), finding.message, finding.place if finding.about is About.LABEL else "")


def _placed(finding: Finding, checkout: Checkout, job: SweepJob, recipe: str) -> Finding:
    """Give a finding the line to mend, and the subject and values by which it is known again."""
    if finding.rule == rules.NO_SCRIPTS:
        message = "the workspace has no benchmark script at all, so none was looked for"
        return rules.NO_SCRIPTS.found(message, subject="benchmarks/", severity=UNCHECKED)
    if finding.about is About.LAUNCHER:
        return finding._replace(subject=finding.subject or os.path.basename(finding.path))

    in_recipe = f"({os.path.basename(recipe)})"
    if finding.about in (About.RECIPE, About.JOBS_RECIPE):
        is_own = finding.about is About.RECIPE
        return finding._replace(
            severity=ERROR if finding.rule in _ERRORS_HERE else finding.severity,
            subject=(finding.subject or recipe) if is_own else f"{job.subject} {in_recipe}",
            values=f"{_text_at(checkout, finding)} {finding.values}",
        )

    master, origin = job.benchmark.document, f"{os.path.basename(finding.path)}:{finding.line}"
    at_row = finding._replace(path=master.path, line=master.line(*_keys_to_mend(job, finding)))
    if finding.about is About.LABEL:  # The plan has it in the recipe, but the row is usually wrong.
        subject = f"{job.benchmark.name} {in_recipe}"
        return at_row._replace(subject=subject, message=f"{finding.message} at {origin}")
    message = f"{finding.message} ({origin})" if finding.line else finding.message
    return at_row._replace(subject=job.subject, message=message, values=finding.values or finding.message)


def _keys_to_mend(job: SweepJob, finding: Finding) -> tuple[object, ...]:
    """Return the way through the master file to what sets the finding's variable, or else to the row."""
    above = {CONFIG: (job.benchmark.key,), POINT: job.row.keys[:-2]}
    for key in KEYS:
        if finding.variable and key.variable == finding.variable:
            return (*above.get(key.places[0], job.row.keys), key.name)
    has_roles = finding.about is About.LABEL and "prefill" in job.row.fields
    return (*job.row.keys, "prefill") if has_roles else job.row.keys


def _text_at(checkout: Checkout, finding: Finding) -> str:
    """Return the text that a finding points at, where that is in a recipe of the workspace."""
    with suppress(ResolverError):
        lines = checkout.recipes.document(finding.path).text.splitlines()
        return "".join(lines[finding.line - 1 : finding.line]).partition(" #")[0] if finding.line else ""
    return ""


def _missing_launcher(checkout: Checkout, job: SweepJob) -> Iterator[Finding]:
    launcher = checkout.launcher(job.runner)
    if launcher.obstacle and os.path.isdir(checkout.launchers) and not os.path.lexists(launcher.path):
        yield rules.NO_LAUNCHER.found(f"its jobs need {launcher.name}, which does not exist")


def _checkpoints_name(plan: Plan) -> Iterator[Finding]:
    """Where no `hub-ids` vouch for a checkpoint, its name must. That is too weak to stop a launch."""
    site, path = plan.site, plan.model_path
    if site is None or path is None or not (entry := find_entry(site)):
        return
    model = site.job.get("MODEL")
    is_named_so = path.rstrip("/").rpartition("/")[2].lower() == model.rpartition("/")[2].lower()
    if not (is_named_so or (entry.hub_ids and holds(entry, model))):
        entry_at = f"{os.path.basename(site.config.origin)}:{entry.place.line}"
        reason = "whose name differs; if it is that model, say so in the entry's hub-ids"
        yield checkpoint.wrong(site, path, f"its model is {model}, but it gets {path} ({entry_at}), {reason}")


def _unread_recipes(sweep: Sweep, planned: Planned) -> Iterator[Finding]:
    by_config: dict[str, dict[str, SweepJob]] = defaultdict(dict)
    for job, plan in planned:
        if _is_unread(sweep, job, plan):
            by_config[job.benchmark.name].setdefault(recipe_of(plan), job)
    hint = "add their fork to the clone" if sweep.checkout.clone else "pass --srt-slurm"
    for recipes in by_config.values():
        recipe, job = next(iter(recipes.items()))
        message = f"{len(recipes)} of its recipes, such as {recipe}, are not in the workspace; {hint}"
        yield job.benchmark.finding(rules.RECIPE_NOT_HERE, message, *job.row.keys)


def _is_unread(sweep: Sweep, job: SweepJob, plan: Plan) -> bool:
    """A recipe that was looked for in the job's own revision, and is not there, has an error."""
    if plan.srt_slurm:
        lacks_fork = any(one.rule == rules.FORK_NOT_HERE for one in plan.findings)
        return not plan.srt_slurm.submitted and (lacks_fork or not sweep.checkout.clone)
    recipe = recipe_of(plan)
    return bool(recipe) and not sweep.is_run(job) and not sweep.checkout.recipes.file(recipe)
