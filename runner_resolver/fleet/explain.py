"""Runs a job's lookups, and keeps the trail of each."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from runner_resolver.base.errors import ResolverError
from runner_resolver.fleet.diff.plans import flat
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.models import needs_checkpoint, resolve_model
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import srtslurm
from runner_resolver.lookup.submitted import as_srt_job, optional_submission, resolve_lane

if TYPE_CHECKING:
    from runner_resolver.lookup.site import Exports

LOOKUPS = ("model", "paths", "image", "cluster", "power", "srtslurm")


class Decision(NamedTuple):
    line: int | None
    text: str


class Explanation(NamedTuple):
    lookup: str
    steps: list[Decision]
    answer: dict[str, str]
    refusal: str | None


def usual_lookups(site: Site) -> list[str]:
    """Return the lookups for which the job and the cluster have what it takes."""
    has = {
        "model": site.facts.model_entries() or needs_checkpoint(site),
        "paths": site.facts.directories,
        "image": site.job.get("IMAGE"),
        "cluster": True,
        "srtslurm": False,  # The plan covers it.
        "power": any(map(site.job.get, ("CONFIG_FILE", "SRT_RECIPE"))) and site.job.get("GITHUB_WORKSPACE"),
    }
    return [name for name in LOOKUPS if has[name]]


def explain(site: Site, lookup: str, fallback: str | None) -> Explanation:
    functions: dict[str, Callable[[Site], Exports]] = {
        "model": lambda site: resolve_model(site, fallback),
        "paths": resolve_paths,
        "image": lambda site: resolve_image(site, site.job.require("IMAGE", "the image")),
        "cluster": resolve_cluster,
        "power": lambda site: resolve_lane(site, optional_submission(site)),
        "srtslurm": lambda site: dict(flat("", srtslurm(as_srt_job(site), "srt-slurm"))),
    }
    site = Site(site.config, site.cluster, site.job, site.probe, site.moved)
    answer, refusal = {}, None
    try:
        answer = {name: value for name, value in functions[lookup](site).items() if value is not None}
    except ResolverError as error:
        refusal = str(error)
        if lookup == "model" and site.trail and not needs_checkpoint(site):
            site.note(None, "such a job downloads its model here, so its launcher does not ask")
    steps = [Decision(place.line if place else None, text) for place, text in dict.fromkeys(site.trail)]
    return Explanation(lookup, steps, answer, refusal)
