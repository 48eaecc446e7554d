"""The recipe that a job will really submit, and whether that makes it a power job."""

from __future__ import annotations

import os
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, Fault
from runner_resolver.lookup.images import squash_file
from runner_resolver.lookup.lanes import (
    existing_lanes,
    exporter_image,
    require_lane,
    require_power,
    resolve_producer,
)
from runner_resolver.lookup.site import Exports, Site
from runner_resolver.recipe import changes, telemetry
from runner_resolver.recipe.against_job import check_power, inherited_exporter
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree, recipe_directory
from runner_resolver.recipe.variants import Recipe, select, split_selector

RECIPE_VARIABLES = ("CONFIG_FILE", "EVAL_CONFIG_FILE", "SRT_RECIPE")
_POWER_NAMES = ("POWER_SRT_SLURM_URL", "POWER_SRT_SLURM_PIN", "DCGM_EXPORTER_IMAGE", "DCGM_EXPORTER_SQSH")


class Submission(NamedTuple):
    """`source` is the workspace's file. Without one, the recipe is the clone's own and `recipes` is empty.

    `edits` give the submitted copy the power block, where the job asks for power and not its recipe.
    """

    argument: str
    source: str | None
    recipes: list[Recipe]
    edits: tuple[changes.Edit, ...] = ()

    @property
    def edited(self) -> list[Recipe]:
        return [changes.in_memory(recipe, self.edits) for recipe in self.recipes]

    @property
    def file(self) -> str:
        return split_selector(self.argument)[0]

    @property
    def selector(self) -> str | None:
        return split_selector(self.argument)[1]

    @property
    def uses_power(self) -> bool:
        """Only a recipe of the workspace can: power decides which srt-slurm is cloned."""
        return any(map(telemetry.uses_power, self.edited))

    @property
    def requires_power(self) -> bool:
        return any(map(telemetry.requires_power, self.edited))


def recipe_variable(site: Site) -> str:
    job = site.job
    is_eval = (
        job.is_on("EVAL_ONLY")
        and job.get("EVAL_CONFIG_FILE")
        and site.switch(site.facts.srtslurm.eval_recipe)
    )
    return "EVAL_CONFIG_FILE" if is_eval else "SRT_RECIPE" if job.get("SRT_RECIPE") else "CONFIG_FILE"


def as_srt_job(site: Site) -> Site:
    """A question about srt-slurm is about a multi-node job, unless the job says what it is."""
    is_said = site.job.get("IS_MULTINODE") or site.job.get("SRT_RECIPE")
    return site if is_said else site.with_job(IS_MULTINODE="true")


def find_submission(site: Site, tree: RecipeTree | None = None) -> Submission:
    """`tree` is the workspace's recipes, where many jobs share them."""
    job, variable = site.job, recipe_variable(site)
    if variable != "SRT_RECIPE":
        return _read(site, variable, tree)
    if job.get("CONFIG_FILE") not in ("", job.get(variable)):
        raise NoAnswer(f"{job.describe(variable)} and {job.describe('CONFIG_FILE')} differ; set only one")
    submission = _read(site, variable, tree)
    return _with_block(site, submission) if job.is_on("USES_DCGM_POWER") else submission


def _with_block(site: Site, submission: Submission) -> Submission:
    if submission.uses_power:
        return submission
    if not submission.recipes:
        raise NoAnswer(f"a power job's recipe must be in the workspace: {submission.file}")
    recipe = changes.only(submission.recipes, submission.argument)
    try:
        require_lane(site)
    except NoAnswer as error:
        raise Fault(rules.OUTSIDE_LANE.found(str(error))) from None
    port = None if inherited_exporter(recipe, site) else require_power(site).exporter_port
    edits = (
        changes.Edit(".".join(["telemetry", *keys]), value, if_present=False)
        for keys, value in telemetry.block_changes(recipe, port)
    )
    return submission._replace(edits=tuple(edits))


def _read(site: Site, variable: str, tree: RecipeTree | None) -> Submission:
    argument = site.job.require(variable, "the recipe")
    path, selector = split_selector(argument)
    path = os.path.normpath(path)
    if path.split("/")[0] == "..":
        raise NoAnswer(f"{site.job.describe(variable)} leads out of the srt-slurm clone")
    if os.path.isabs(path):
        return Submission(argument, path, select(Document(path), selector))
    if tree is None:
        workspace = site.job.require("GITHUB_WORKSPACE", "the recipe's place")
        if not os.path.isdir(workspace):
            raise NoAnswer(f"{site.job.describe('GITHUB_WORKSPACE')} is not a directory")
        tree = RecipeTree(site.config, recipe_directory(site.config, workspace))
    source = tree.file(argument)
    if source is None and tree.is_workspaces(argument):
        raise Fault(rules.MISSING_RECIPE.found(f"recipe is not in the workspace: {path}", values=argument))
    return Submission(argument, source, tree.recipes(argument) or [])


def optional_submission(site: Site, tree: RecipeTree | None = None) -> Submission:
    """A job may name no recipe at all."""
    return find_submission(site, tree) if site.job.get(recipe_variable(site)) else Submission("", None, [])


def resolve_recipe(submission: Submission) -> Exports:
    return {
        "RECIPE": submission.argument,
        "RECIPE_FILE": submission.file,
        "RECIPE_SOURCE": submission.source,
        "RECIPE_REQUIRES_POWER": str(int(submission.requires_power)),
    }


def resolve_lane(site: Site, submission: Submission) -> Exports:
    recipes = submission.edited
    if not submission.uses_power:
        site.note(None, "no recipe in the workspace asks for power")
        return {"USES_DCGM_POWER": "0", **dict.fromkeys(_POWER_NAMES)}
    with_power = [recipe for recipe in recipes if telemetry.uses_power(recipe)]
    if len(with_power) < len(recipes):
        raise NoAnswer(f"{with_power[0].name} has power, but not every selected variant has; select one")
    site.job.require("MODEL_PREFIX", "the power lane")
    for finding in (finding for recipe in recipes for finding in check_power(recipe, site)):
        if finding.severity == ERROR:
            lanes = "" if finding.rule == rules.OUTSIDE_LANE else f"; {existing_lanes(site)}"
            raise Fault(finding._replace(message=finding.message + lanes))
    image = exporter_image(site)
    exporter = {"DCGM_EXPORTER_IMAGE": image, "DCGM_EXPORTER_SQSH": squash_file(site, image)}
    return {"USES_DCGM_POWER": "1", **resolve_producer(site), **exporter}


def with_power(site: Site, submission: Submission) -> Site:
    return site.with_job(USES_DCGM_POWER=str(int(submission.uses_power)))


def with_power_settled(site: Site) -> Site:
    """Where USES_DCGM_POWER is not set and the workspace is at hand, take it from the recipe."""
    job = site.job
    if job.get("USES_DCGM_POWER") or not os.path.isdir(job.get("GITHUB_WORKSPACE")):
        return site
    return with_power(site, optional_submission(site))
