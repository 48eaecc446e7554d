"""Which jobs may record power on a cluster, and with which producer."""

from __future__ import annotations

from runner_resolver.config.data import lane_entries, listed
from runner_resolver.errors import NoAnswer
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.config.data import KeyPath, Variant
    from runner_resolver.lookup.site import Exports

_SWITCH_WORDS = {"agentic": ("fixed-sequence", "agentic"), "multinode": ("single-node", "multi-node")}


def select_lane(site: Site) -> tuple[Variant, KeyPath] | None:
    field = site.fields("power").get("lanes")
    return site.select(*field) if field else None


def find_lane(site: Site) -> Variant | None:
    chosen = select_lane(site)
    if chosen:
        site.note(chosen[1], f"power lane: {describe_when(chosen[0])}")
    return chosen[0] if chosen else None


def require_lane(site: Site) -> Variant:
    lane = find_lane(site)
    if lane is None:
        kind = _SWITCH_WORDS["agentic"][site.job.is_on("IS_AGENTIC")]
        job = " ".join(
            site.job.get(name) or f"(no {name})" for name in ("MODEL_PREFIX", "PRECISION", "FRAMEWORK")
        )
        raise NoAnswer(f"power is not available for {kind} {job} on {site.cluster}; {existing_lanes(site)}")
    return lane


def existing_lanes(site: Site) -> str:
    """Describe the lanes of this cluster, or name the clusters that have some."""
    if lanes := lane_entries(site.config, site.cluster):
        return "its lanes are: " + "; ".join(describe_when(lane) for lane, _ in lanes)
    others = [cluster for cluster in site.config.clusters() if site.config.fields("power", cluster)]
    return f"it has no power lanes (these have: {', '.join(others) or 'none'})"


def resolve_producer(site: Site) -> Exports:
    if not site.fields("power"):
        raise NoAnswer(f"cluster {site.cluster} has no power producer: {existing_lanes(site)}")
    return {
        "POWER_SRT_SLURM_URL": site.setting("power", "producer-url"),
        "POWER_SRT_SLURM_PIN": site.setting("power", "producer-commit"),
    }


def describe_when(variant: Variant) -> str:
    """Put a variant's condition into words."""

    def words(name: str, wanted: bool | str | list[str]) -> str:
        if isinstance(wanted, bool):
            return _SWITCH_WORDS.get(name, (f"no {name}", name))[wanted]
        return f"{name} {' or '.join(listed(wanted))}"

    conditions = listed(variant["when"])
    return " / ".join(", ".join(words(name, wanted) for name, wanted in when.items()) for when in conditions)
