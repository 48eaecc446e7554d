"""The files that a launch puts into the clone of srt-slurm."""

from __future__ import annotations

import os

from runner_resolver.base.files import write_atomically
from runner_resolver.base.findings import Finding, has_errors
from runner_resolver.launch import recipe_checks
from runner_resolver.launch.declared import Refusal
from runner_resolver.launch.plan import Plan, SrtJob
from runner_resolver.lookup.site import Site
from runner_resolver.recipe import changes
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.edit import dump
from runner_resolver.recipe.variants import Recipe, select


def write(plan: Plan, site: Site) -> list[Finding]:
    """Write srtslurm.yaml and the edited recipe. One that the plan could not read is checked first."""
    srt = _srt(plan)
    file = srt.submission.file
    if not (srt.submission.source or os.path.isfile(f"{srt.clone}/{file}")):
        raise Refusal(f"recipe is neither in the workspace nor in srt-slurm at {srt.revision.ref}: {file}")
    if srt.submitted:  # The workspace's recipe is written from the very bytes that were checked.
        recipe, findings = _select(srt, srt.submitted.document), []
    else:
        recipe = _in_clone(srt)
        findings = recipe_checks.check(changes.in_memory(recipe, srt.edits), srt.submission, site)
    if not has_errors(findings):
        os.makedirs(os.path.dirname(f"{srt.clone}/{file}"), exist_ok=True)
        # srtctl reads UTF-8 alone.
        write_atomically(
            f"{srt.clone}/{file}", changes.in_text(recipe, srt.edits, is_copy=True).text.encode()
        )
        write_atomically(f"{srt.clone}/srtslurm.yaml", dump(srt.settings).encode())
    return findings


def check(plan: Plan, site: Site) -> list[Finding]:
    """Check the clone's recipe as it is now."""
    srt = _srt(plan)
    return recipe_checks.check(_in_clone(srt), srt.submission, site)


def _srt(plan: Plan) -> SrtJob:
    if plan.srt_slurm is None:
        raise Refusal("there is no clone of srt-slurm before srt::run")
    return plan.srt_slurm


def _in_clone(srt: SrtJob) -> Recipe:
    return _select(srt, Document(f"{srt.clone}/{srt.submission.file}"))


def _select(srt: SrtJob, document: Document) -> Recipe:
    return changes.only(select(document, srt.submission.selector), srt.submission.argument)
