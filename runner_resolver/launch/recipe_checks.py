"""What a launch demands of its job's recipe."""

from __future__ import annotations

from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.lookup.against_job import check_against_job
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.submitted import Submission
from runner_resolver.recipe.preflight import Verdict, preflight
from runner_resolver.recipe.report import Report
from runner_resolver.recipe.variants import Recipe, job_count


def check(recipe: Recipe, submission: Submission, site: Site) -> list[Finding]:
    """Only a power job's revision is known, so only that is held to the pinned producer's rules.

    What is wrong with the recipe for any job has the recipe as its subject.
    """
    verdict = preflight(recipe, any_revision=not submission.uses_power, cluster_gpus=gpus_per_node(site))
    own = [finding._replace(subject=submission.argument) for finding in verdict.findings]
    of_job = check_against_job(verdict, site) + _check_launchable(verdict, submission, site.job)
    return own + [finding._replace(subject="") for finding in of_job]


def _check_launchable(verdict: Verdict, submission: Submission, job: Job) -> list[Finding]:
    """Find what srtctl would run, but a launch could not bring to a good end."""
    report = Report(verdict.recipe)
    if (jobs := job_count(verdict.recipe)) > 1:
        report.error("sweep", "sweep", f"the sweep would submit {jobs} jobs, but a launch follows one")
    is_judged = submission.uses_power and not (job.is_on("IS_AGENTIC") or job.is_on("EVAL_ONLY"))
    for role in verdict.resources.roles if verdict.resources and is_judged else ():
        if role.name == "agg":
            message = "the power data of an aggregated job is never valid, as it has no prefill and decode"
            severity = ERROR if requires_power(submission, job) else WARNING
            report.add(severity, "aggregated-power", role.key("workers"), message)
    return report.findings


def requires_power(submission: Submission, job: Job) -> bool:
    return submission.requires_power or job.is_on("REQUIRE_POWER")


def require_recipe_is_used(declared: Declared, index: int) -> None:
    """A job that names SRT_RECIPE would measure something else if it ran any other way."""
    call = declared.calls[index]
    is_other_way = call.name.partition("::")[0] in ("single", "docker", "script")
    if is_other_way and (recipe := call.variables.get("SRT_RECIPE")):
        message = f"the job has SRT_RECIPE, but this launcher does not send it through srt-slurm: {recipe}"
        raise Refusal(message, "recipe-unused")
