"""The recipes that planned jobs submit, for the checks that read them."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from runner_resolver.base.errors import ResolverError
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.preflight import Verdict, preflight
from runner_resolver.recipe.submitted import optional_submission


@cache  # Several checks ask about each job.
def submitted(checkout: Checkout, plan: Plan) -> tuple[str, list[Verdict]]:
    """Return the job's name for its recipe, and each variant that it selects, as typed values.

    Without a launcher's plan, that is the workspace's file as it stands. A recipe that cannot be read
    gives none, and has a finding of its own.
    """
    with suppress(ResolverError):
        if srt := plan.srt_slurm:
            site, submission, recipes = srt.site, srt.submission, [srt.submitted] if srt.submitted else []
        elif plan.site and plan.kind is None:
            site, submission = plan.site, optional_submission(plan.site, checkout.recipes)
            recipes = submission.edited
        else:
            return "", []
        per_node = gpus_per_node(site)
        verdicts = [preflight(recipe, any_revision=True, cluster_gpus=per_node) for recipe in recipes]
        return submission.argument, verdicts
    return "", []
