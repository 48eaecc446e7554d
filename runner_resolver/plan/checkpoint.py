"""The checkpoint that a job will load, and the step that judges it before anything is allocated."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import Fault, Finding
from runner_resolver.lookup.models import Choice, WrongCheckpoint, choose_checkpoint, find_entry
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import ABSENT, DIRECTORY, NO_WEIGHTS, PRESENT, WEIGHTS
from runner_resolver.plan.context import Context
from runner_resolver.plan.plan import IN_SHELL, Checkpoint, How, Plan, Step
from runner_resolver.recipe.submitted import recipe_variable
from runner_resolver.recipe.variants import Recipe

REQUIRE = "job::require_checkpoint"
_ASKS_PLANNER = How(via=("planner::ask",))


def choose(site: Site) -> Choice:
    """Look the job's checkpoint up, and refuse with the rule that says why there is none."""
    try:
        return choose_checkpoint(site, find_entry(site))
    except WrongCheckpoint as error:
        raise Fault(wrong(site, error.path, str(error))) from None
    except NoAnswer as error:
        values = " ".join(site.job.raw(name) or "" for name in ("FRAMEWORK", "MODEL_PREFIX", "PRECISION"))
        raise Fault(rules.UNMAPPED_MODEL.found(str(error), values=values, variable="MODEL_PREFIX")) from None


def wrong(site: Site, path: str, message: str) -> Finding:
    """Return the finding that the checkpoint at `path` is not that of the job's model."""
    values = f"{site.job.raw('MODEL')} gets {path}"
    return rules.WRONG_CHECKPOINT.found(message, values=values, variable="MODEL")


def path_of(plan: Plan, recipe: Recipe | None) -> str | None:
    """A recipe may name a checkpoint in place of the alias behind which the job's own is."""
    named = str(recipe.get("model", "path")) if recipe else ""
    return named if named.startswith(("/", "hf:", "~")) or "$" in named else plan.model_path


def of_job(plan: Plan, site: Site) -> Checkpoint | None:
    """Return what the job loads. A script may download it first, but srtctl fills no folder."""
    path = path_of(plan, plan.srt_slurm and plan.srt_slurm.submitted)
    if not path:
        return None
    if site.job.get(recipe_variable(site)):
        return Checkpoint(path)
    fallback = plan.choice and plan.choice.entry.fallback
    staging = site.find_directory("model-staging-dir")
    is_staged = staging is not None and path.startswith(staging[0].rstrip("/") + "/")
    return Checkpoint(
        path,
        is_downloaded=bool(fallback and site.expand(fallback) == path),
        is_filled=is_staged and not site.job.is_on("IS_MULTINODE"),
    )


def add_step(context: Context) -> None:
    """Have the checkpoint judged, once, if the login node can see it."""
    plan = context.plan
    checkpoint = plan.checkpoint = of_job(plan, context.site)
    if checkpoint is None or not _is_visible(checkpoint, context.site):
        return
    # pyxis mounts only what exists, and a script that gets a path as MODEL has no name to download.
    is_mounted = any(source == checkpoint.path for source, _ in context.declared.mounts)
    if is_mounted or context.variables.get("MODEL") == checkpoint.path:
        plan.checkpoint = checkpoint._replace(is_filled=False)
    if not checkpoint.is_downloaded:
        step = Step("prepare", (REQUIRE, checkpoint.path), _ASKS_PLANNER)
    elif is_mounted:
        step = Step("prepare", ("node::create_caches", checkpoint.path), IN_SHELL)
    else:
        return
    if step not in plan.steps:
        plan.steps.append(step)


def require(context: Context) -> None:
    """Refuse the launch unless its checkpoint is whole.

    A recipe that lives in srt-slurm has been read only since the plan was made, and may name another.
    """
    checkpoint, site = context.plan.checkpoint, context.site
    if checkpoint is None or not _is_visible(checkpoint, site):
        return
    state = site.look(checkpoint.path, DIRECTORY)
    if state == PRESENT:
        state = site.look(checkpoint.path, WEIGHTS)
    if state == PRESENT or checkpoint.is_still_to_come(state in (ABSENT, NO_WEIGHTS)):
        return
    problem = "it does not exist" if state == ABSENT else state
    choice = context.plan.choice
    is_configs = choice is not None and checkpoint.path in choice.seen
    place = f" at {site.config.origin}:{choice.entry.place.line}" if choice and is_configs else ""
    advice = f"put it there with `stage model`, or mend its path{place}"
    if state == ABSENT:
        advice += ". If only the compute nodes have it, mark its directory node-local"
    raise Fault(rules.MISSING_CHECKPOINT.found(f"the checkpoint {checkpoint.path}: {problem}; {advice}"))


def _is_visible(checkpoint: Checkpoint, site: Site) -> bool:
    """Anything but a plain path is a name on the Hub, or has something that srtctl expands."""
    path = checkpoint.path
    return path.startswith("/") and "$" not in path and not site.is_node_local(path)
