"""Which jobs may record power on a cluster, and with which producer."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.sections import Lane, Power
from runner_resolver.lookup.conditions import describe_when
from runner_resolver.lookup.site import Exports, Site


def find_lane(site: Site) -> Lane | None:
    lane = site.select(site.facts.lanes)
    if lane:
        site.note(lane.place, f"power lane: {describe_when(lane)}")
    return lane


def require_lane(site: Site) -> Lane:
    lane = find_lane(site)
    if lane is None:
        kind = "agentic" if site.job.is_on("IS_AGENTIC") else "fixed-sequence"
        job = " ".join(
            site.job.get(name) or f"(no {name})" for name in ("MODEL_PREFIX", "PRECISION", "FRAMEWORK")
        )
        raise NoAnswer(f"power is not available for {kind} {job} on {site.cluster}; {existing_lanes(site)}")
    return lane


def existing_lanes(site: Site) -> str:
    """Describe the lanes of this cluster, or name the clusters that have some."""
    if lanes := site.facts.lanes:
        return "its lanes are: " + "; ".join(map(describe_when, lanes))
    others = [name for name in site.config.clusters() if site.config.cluster(name).power]
    return f"it has no power lanes (these have: {', '.join(others) or 'none'})"


def require_power(site: Site) -> Power:
    if site.facts.power is None:
        raise NoAnswer(f"cluster {site.cluster} has no power producer: {existing_lanes(site)}")
    return site.facts.power


def exporter_image(site: Site) -> str:
    return site.fixed(require_power(site).exporter_image)


def resolve_producer(site: Site) -> Exports:
    power = require_power(site)
    return {
        "POWER_SRT_SLURM_URL": site.fixed(power.producer_url),
        "POWER_SRT_SLURM_PIN": site.fixed(power.producer_commit),
    }
