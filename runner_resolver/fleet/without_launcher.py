"""What the config alone says of a job, for a launcher that is never run."""

from __future__ import annotations

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, Finding
from runner_resolver.fleet.checkout import Checkout
from runner_resolver.fleet.diff.plans import Facts, flat
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch import recipe_checks
from runner_resolver.launch.plan import Plan
from runner_resolver.launch.planning import finding_of
from runner_resolver.lookup.clusters import clusters_of_label
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.models import needs_checkpoint, resolve_model
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.submitted import optional_submission, with_power


def check(job: SweepJob, checkout: Checkout) -> Plan:
    """Return a plan that has only the checkpoint, and the findings about that and the recipe."""
    plan, site = Plan(), _site(job, checkout, job.cluster)
    try:
        submission = optional_submission(site, checkout.recipes)
        site = plan.site = with_power(site, submission)
        for recipe in submission.edited:
            plan.findings += recipe_checks.check(recipe, submission, site)
    except ResolverError as error:
        plan.findings.append(finding_of(error))
    try:
        if plan.site and _must_be_mapped(job, checkout, site):
            plan.model_path = resolve_model(site)["MODEL_PATH"]
    except ResolverError as error:
        plan.findings.append(Finding(ERROR, "unmapped-model", str(error)))
    return plan


def answers_of(job: SweepJob, checkout: Checkout) -> Facts:
    """Return the answers of the lookups, which such a launcher may well use, and the recipe."""
    plan = check(job, checkout)
    if not (plan.ok and plan.site):
        return {"lookups": f"refused: {next(one.message for one in plan.findings if one.severity == ERROR)}"}
    site = plan.site
    facts = {"checkpoint": plan.model_path} if plan.model_path else {}
    for lookup in (resolve_paths, resolve_cluster, lambda site: resolve_image(site, site.job.get("IMAGE"))):
        try:
            facts |= {f"variable {name}": value for name, value in lookup(site).items() if value}
        except ResolverError:
            continue
    for recipe in optional_submission(site, checkout.recipes).edited:
        facts |= flat("recipe's ", recipe.data)
    return facts


def _site(job: SweepJob, checkout: Checkout, cluster: str) -> Site:
    return job.benchmark.site(checkout.config, cluster).with_job(**checkout.environment(job))


def _must_be_mapped(job: SweepJob, checkout: Checkout, site: Site) -> bool:
    """What one cluster of a label maps, another must map too, unless it can download it."""
    downloads = not site.job.is_on("IS_MULTINODE") and site.find_directory("hf-cache-dir")
    reached = (_site(job, checkout, name) for name in clusters_of_label(checkout.config, job.benchmark.label))
    return needs_checkpoint(site) or (not downloads and any(map(needs_checkpoint, reached)))
