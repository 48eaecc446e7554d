"""The table of all lookups that answer with variables. It is here since two of them read the job's recipe."""

from __future__ import annotations

from collections.abc import Callable

from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.lanes import resolve_producer
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.lookup.site import Exports, Site
from runner_resolver.recipe.submitted import (
    as_srt_job,
    find_submission,
    optional_submission,
    resolve_lane,
    resolve_recipe,
)


def _image(site: Site) -> Exports:
    return resolve_image(site, site.job.require("IMAGE", "the image"))


def _recipe(site: Site) -> Exports:
    return resolve_recipe(find_submission(as_srt_job(site)))


def _power_lane(site: Site) -> Exports:
    site = as_srt_job(site)
    return resolve_lane(site, optional_submission(site))


# By the name of its command.
LOOKUPS: dict[str, Callable[[Site], Exports]] = {
    "model": resolve_model,
    "paths": resolve_paths,
    "image": _image,
    "cluster": resolve_cluster,
    "recipe": _recipe,
    "power lane": _power_lane,
    "power producer": resolve_producer,
}
