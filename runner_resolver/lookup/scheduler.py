"""The scheduler's settings, and the variables that jobs need on a cluster."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.images import whole_number
from runner_resolver.lookup.site import Exports, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def gpus_per_node(site: Site) -> int | None:
    hardware = site.facts.hardware
    if hardware.gpus_per_node:
        site.note(hardware.place, f"gpus-per-node: {hardware.gpus_per_node}")
    return hardware.gpus_per_node


def resolve_cluster(site: Site) -> Exports:
    exports = {name: cluster_variable(site, name) for name in cluster_variables(site)}
    # A variable of `environment` that this job does not get stays, unless an earlier lookup set it.
    return {
        name: value
        for name, value in exports.items()
        if value or name in _VARIABLES or site.job.given(name) != site.job.raw(name)
    }


def cluster_variables(site: Site) -> list[str]:
    return [*_VARIABLES, *sorted(site.facts.environment)]


def cluster_variable(site: Site, name: str) -> str | None:
    return _VARIABLES[name](site) if name in _VARIABLES else site.text(site.facts.environment.get(name, ()))


def time_limit(site: Site) -> str | None:
    limit = site.text(site.facts.slurm.time_limit)
    if limit and limit.strip("0123456789:-") and limit.upper() not in ("UNLIMITED", "INFINITE"):
        raise NoAnswer(f"the time limit must be minutes, or as in 4:00:00, not {limit!r}")
    return limit


def _cpus(site: Site) -> str | None:
    cpus = site.text(site.facts.slurm.cpus_per_task)
    return whole_number(cpus, "cpus-per-task") if cpus else None


def _gres(site: Site) -> str:
    kind = site.text(site.facts.slurm.gres) or "gpu"
    asked = site.job.get("GPU_COUNT")
    count = whole_number(asked, "GPU_COUNT") if asked else gpus_per_node(site)
    return f"{kind}:{count}" if count else kind


# Only partition and account get SLURM_ names: srun would obey the others in every later step.
_VARIABLES: dict[str, Callable[[Site], str | None]] = {
    "CLUSTER_NAME": lambda site: site.cluster,
    "SLURM_PARTITION": lambda site: site.text(site.facts.slurm.partition),
    "SLURM_ACCOUNT": lambda site: site.text(site.facts.slurm.account),
    "CLUSTER_GRES": lambda site: _gres(site) if site.facts.has_slurm else None,
    "CLUSTER_TIME_LIMIT": time_limit,
    "CLUSTER_EXCLUDE": lambda site: site.text(site.facts.slurm.exclude),
    "CLUSTER_EXCLUSIVE": lambda site: "1" if site.switch(site.facts.slurm.exclusive) else None,
    "CLUSTER_CPUS_PER_TASK": _cpus,
    "CLUSTER_MEMORY": lambda site: site.text(site.facts.slurm.memory),
    "CLUSTER_ARCH": lambda site: site.text(site.facts.slurm.arch) or "x86_64",
    "CLUSTER_GPUS_PER_NODE": lambda site: str(gpus_per_node(site) or "") or None,
    "CLUSTER_NGINX_IMAGE": lambda site: site.text(site.facts.srtslurm.nginx_image),
}
