"""What a launch demands of its job's recipe, and the files that it puts into the clone of srt-slurm."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import write_atomically
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.plan import checkpoint
from runner_resolver.plan.context import Context
from runner_resolver.plan.plan import Checkpoint, Placement, SrtJob
from runner_resolver.recipe import changes
from runner_resolver.recipe.against_job import check_against_job
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.edit import dump
from runner_resolver.recipe.preflight import Verdict, preflight
from runner_resolver.recipe.report import OwnRevision, Report
from runner_resolver.recipe.submitted import Submission
from runner_resolver.recipe.variants import Recipe, first_job, job_count, select

# Steps of the plan that ask the planner in their turn.
WRITE_FILES, CHECK_AGAIN = "srt::write_files", "srt::check_recipe"


def check(
    recipe: Recipe, submission: Submission, site: Site, own: OwnRevision | None = None
) -> list[Finding]:
    """Only a power job is held to the pinned producer's rules.

    What is wrong with the recipe for any job has the recipe as its subject.
    """
    verdict = preflight(recipe, not submission.uses_power, gpus_per_node(site), own)
    of_recipe = [finding._replace(subject=submission.argument) for finding in verdict.findings]
    of_job = check_against_job(verdict, site) + _check_launchable(verdict, submission, site.job)
    return of_recipe + [finding._replace(subject="") for finding in of_job]


def _check_launchable(verdict: Verdict, submission: Submission, job: Job) -> list[Finding]:
    """Find what srtctl would run, but a launch could not bring to a good end."""
    report = Report(verdict.recipe)
    if (jobs := job_count(verdict.recipe)) > 1:
        report.found(rules.SWEEP, "sweep", f"the sweep would submit {jobs} jobs, but a launch follows one")
    is_judged = submission.uses_power and not (job.is_on("IS_AGENTIC") or job.is_on("EVAL_ONLY"))
    for role in verdict.resources.roles if verdict.resources and is_judged else ():
        if role.name == "agg":
            message = "the power data of an aggregated job is never valid, as it has no prefill and decode"
            severity = ERROR if requires_power(submission, job) else WARNING
            report.found(rules.AGGREGATED_POWER, role.key("workers"), message, severity)
    return report.findings


def setup_script_places(recipe: Recipe, srt: SrtJob) -> list[str]:
    """Return where in its clone srtctl looks for the job's setup script, if it has one."""
    script = option(srt, "--setup-script") or recipe.get("setup_script")
    return [os.path.normpath(f"{folder}/{script}") for folder in ("configs", "configs/patches") if script]


def check_setup_script(recipe: Recipe, srt: SrtJob, may_exist: Callable[[str], bool]) -> list[Finding]:
    """srtctl goes on without a script that it cannot find. `may_exist` takes a path in the clone."""
    recipe = first_job(recipe)
    report, own, given = Report(recipe), recipe.get("setup_script"), option(srt, "--setup-script")
    if own and given and own != given:
        message = f"setup_script {own!r} never runs, since the launcher passes --setup-script {given}"
        report.found(rules.SETUP_REPLACED, "setup_script", message)
    script = given or own
    places = setup_script_places(recipe, srt)
    # The container has the clone's configs/ at /configs, unless a mount puts something else there.
    targets = _mount_targets(recipe, srt)
    is_covered = any(f"/{place}/".startswith(f"{target}/") for place in places for target in targets)
    if places and places[0].startswith("configs/") and not is_covered and not any(map(may_exist, places)):
        named = "the launcher's --setup-script" if given else "setup_script"
        message = f"{named} {script!r} is not in configs/ of srt-slurm at {srt.revision.ref}"
        report.found(rules.MISSING_SETUP, "setup_script", f"{message}, so the workers start without it")
    return [finding._replace(subject="") for finding in report.findings]


def _mount_targets(recipe: Recipe, srt: SrtJob) -> list[str]:
    tables = (recipe.get("container_mounts"), srt.settings.get("default_mounts"))
    targets = [target for table in tables if isinstance(table, dict) for target in table.values()]
    targets += [str(mount).split(":")[1] for mount in recipe.get("extra_mount") or () if ":" in str(mount)]
    return [os.path.normpath(str(target)) for target in targets]


def placement(settings: Mapping[str, Any], recipe: Recipe | None) -> Placement:
    """Return what Slurm will get. A recipe's directive beats its `slurm`, which beats srtslurm.yaml."""
    counts = {}
    for name in Placement._fields:
        directive = name.removesuffix("_limit")
        own = recipe and (recipe.get("sbatch_directives", directive) or recipe.get("slurm", name))
        counts[name] = str(own) if own else settings.get(f"default_{name}")
    return Placement(**counts)


def option(srt: SrtJob, *names: str) -> str | None:
    """Return the value that the launcher gives an option of `srtctl apply`. The last one counts."""
    words = [part for word in srt.options for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    return next((value for name, value in reversed(list(zip(words, words[1:]))) if name in names), None)


def requires_power(submission: Submission, job: Job) -> bool:
    return submission.requires_power or job.is_on("REQUIRE_POWER")


def write_files(context: Context) -> None:
    """Write srtslurm.yaml and the edited recipe. One that the plan could not read is checked first."""
    srt = _srt(context)
    file = srt.submission.file
    if not (srt.submission.source or os.path.isfile(f"{srt.clone}/{file}")):
        raise NoAnswer(f"recipe is neither in the workspace nor in srt-slurm at {srt.revision.ref}: {file}")
    # The workspace's recipe is written from the very bytes that were checked.
    recipe = srt.submitted or changes.in_memory(_in_clone(srt), srt.edits)
    if not srt.submitted:
        context.plan.report(*check(recipe, srt.submission, srt.site))
        context.plan.slurm = placement(srt.settings, recipe)
        if path := checkpoint.path_of(context.plan, recipe):
            context.plan.checkpoint = Checkpoint(path)
    context.plan.report(*check_setup_script(recipe, srt, lambda name: os.path.isfile(f"{srt.clone}/{name}")))
    if context.plan.ok:
        os.makedirs(os.path.dirname(f"{srt.clone}/{file}"), exist_ok=True)
        for name, text in files(srt, recipe.document).items():
            write_atomically(f"{srt.clone}/{name}", text.encode())  # srtctl reads UTF-8 alone.


def files(srt: SrtJob, original: Document) -> dict[str, str]:
    """Return the text of the edited recipe and of srtslurm.yaml, by their paths in the clone."""
    edited = changes.in_text(_select(srt, original), srt.edits, is_copy=True)
    return {srt.submission.file: edited.text, "srtslurm.yaml": dump(srt.settings)}


def check_again(context: Context) -> None:
    """Check the clone's recipe after another program has edited it."""
    srt = _srt(context)
    context.plan.report(*check(_in_clone(srt), srt.submission, srt.site))


def _srt(context: Context) -> SrtJob:
    if context.plan.srt_slurm is None or context.launch.is_dry:
        raise NoAnswer(f"{context.call.name} needs a clone of srt-slurm, and there is none")
    return context.plan.srt_slurm


def _in_clone(srt: SrtJob) -> Recipe:
    return _select(srt, Document(f"{srt.clone}/{srt.submission.file}"))


def _select(srt: SrtJob, document: Document) -> Recipe:
    return changes.only(select(document, srt.submission.selector), srt.submission.argument)
