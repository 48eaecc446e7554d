"""The recipe that a job will really submit, and whether that makes it a power job."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from runner_resolver.config.data import Config
from runner_resolver.errors import NoAnswer
from runner_resolver.files import may_exist
from runner_resolver.findings import ERROR
from runner_resolver.lookup.images import squash_file
from runner_resolver.lookup.lanes import existing_lanes, resolve_producer
from runner_resolver.lookup.site import Site
from runner_resolver.srt.against_job import check_power
from runner_resolver.srt.document import Document
from runner_resolver.srt.telemetry import requires_power, uses_power
from runner_resolver.srt.variants import Recipe, select, split_selector

if TYPE_CHECKING:
    from runner_resolver.lookup.site import Exports

_PREFIX = "recipes/"
_POWER_NAMES = ("POWER_SRT_SLURM_URL", "POWER_SRT_SLURM_PIN", "DCGM_EXPORTER_IMAGE", "DCGM_EXPORTER_SQSH")


class Submission(NamedTuple):
    """`source` is the workspace's file. Without one, the recipe is the clone's own and `recipes` is empty."""

    argument: str
    source: str | None
    recipes: list[Recipe]


def recipe_variable(site: Site) -> str:
    job = site.job
    is_eval = (
        job.is_on("EVAL_ONLY") and job.get("EVAL_CONFIG_FILE") and site.setting("srtslurm", "eval-recipe")
    )
    return "EVAL_CONFIG_FILE" if is_eval else "CONFIG_FILE"


def find_recipe(config: Config, directory: str, path: str) -> str | None:
    """Return the file in `directory` that CONFIG_FILE calls `path`, or None if there is none."""
    if not path.startswith(_PREFIX):
        return None
    relative = path.removeprefix(_PREFIX).lstrip("/")
    for old, new in config.section("recipes").get("moved", {}).items():
        if relative.startswith(old.rstrip("/") + "/"):
            relative = new.rstrip("/") + relative.removeprefix(old.rstrip("/"))
            break
    file = os.path.join(directory, relative)
    return file if may_exist(file) else None


def find_submission(site: Site) -> Submission:
    variable = recipe_variable(site)
    argument = site.job.require(variable, "the recipe")
    path, selector = split_selector(argument)
    path = os.path.normpath(path)
    if path.split("/")[0] == "..":
        raise NoAnswer(f"{site.job.describe(variable)} leads out of the srt-slurm clone")
    source: str | None = path
    if not os.path.isabs(path):
        workspace = site.job.require("GITHUB_WORKSPACE", "the recipe's place")
        if not os.path.isdir(workspace):
            raise NoAnswer(f"{site.job.describe('GITHUB_WORKSPACE')} is not a directory")
        directory = os.path.join(workspace, site.config.section("recipes").get("directory", _PREFIX))
        source = find_recipe(site.config, directory, path)
    return Submission(argument, source, select(Document(source), selector) if source else [])


def resolve_recipe(site: Site) -> Exports:
    argument, source, recipes = find_submission(site)
    return {
        "RECIPE": argument,
        "RECIPE_FILE": split_selector(argument)[0],
        "RECIPE_SOURCE": source,
        "RECIPE_REQUIRES_POWER": str(int(any(map(requires_power, recipes)))),
    }


def _workspace_recipes(site: Site) -> list[Recipe]:
    """A job may name no recipe at all."""
    return find_submission(site).recipes if site.job.get(recipe_variable(site)) else []


def resolve_lane(site: Site) -> Exports:
    recipes = _workspace_recipes(site)
    with_power = [recipe for recipe in recipes if uses_power(recipe)]
    if not with_power:
        site.note((), "no recipe in the workspace asks for power")
        return {"USES_DCGM_POWER": "0", **dict.fromkeys(_POWER_NAMES)}
    if len(with_power) < len(recipes):
        raise NoAnswer(f"{with_power[0].name} has power, but not every selected variant has; select one")
    site.job.require("MODEL_PREFIX", "the power lane")
    for finding in (finding for recipe in recipes for finding in check_power(recipe, site)):
        if finding.severity == ERROR:
            lanes = "" if finding.rule == "outside-lane" else f"; {existing_lanes(site)}"
            raise NoAnswer(f"{finding.place}: {finding.message}{lanes}")
    image = site.setting("power", "exporter-image")
    exporter = {"DCGM_EXPORTER_IMAGE": image, "DCGM_EXPORTER_SQSH": squash_file(site, image)}
    return {"USES_DCGM_POWER": "1", **resolve_producer(site), **exporter}


def with_power_settled(site: Site) -> Site:
    """Where USES_DCGM_POWER is not set and the workspace is at hand, take it from the recipe."""
    job = site.job
    if job.get("USES_DCGM_POWER") or not os.path.isdir(job.get("GITHUB_WORKSPACE")):
        return site
    recipes = _workspace_recipes(site)
    return site.with_job(USES_DCGM_POWER=str(int(any(map(uses_power, recipes)))))
