"""The scheduler's settings, and the variables that jobs need on a cluster."""

from __future__ import annotations

from runner_resolver.lookup.images import whole_number
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.lookup.site import Exports


def gpus_per_node(site: Site) -> int | None:
    count, where = site.fields("hardware").get("gpus-per-node", (None, ()))
    if count:
        site.note(where, f"gpus-per-node: {count}")
    return int(count) if count else None


def resolve_cluster(site: Site) -> Exports:
    """Only partition and account get SLURM_ names: srun would obey the others in every later step."""
    gpus = gpus_per_node(site)
    cpus = site.setting("slurm", "cpus-per-task")
    exports: Exports = {
        "CLUSTER_NAME": site.cluster,
        "SLURM_PARTITION": site.setting("slurm", "partition"),
        "SLURM_ACCOUNT": site.setting("slurm", "account"),
        "CLUSTER_GRES": _gres(site, gpus) if site.fields("slurm") else None,
        "CLUSTER_TIME_LIMIT": site.setting("slurm", "time-limit"),
        "CLUSTER_EXCLUDE": site.setting("slurm", "exclude"),
        "CLUSTER_EXCLUSIVE": "1" if site.setting("slurm", "exclusive") else None,
        "CLUSTER_CPUS_PER_TASK": cpus and whole_number(cpus, "cpus-per-task"),
        "CLUSTER_MEMORY": site.setting("slurm", "memory"),
        "CLUSTER_ARCH": site.setting("slurm", "arch") or "x86_64",
        "CLUSTER_GPUS_PER_NODE": str(gpus) if gpus else None,
        "CLUSTER_NGINX_IMAGE": site.setting("srtslurm", "nginx-image"),
    }
    for name in sorted(site.fields("environment")):
        if value := site.setting("environment", name):
            exports[name] = value
    return exports


def _gres(site: Site, gpus: int | None) -> str:
    kind = site.setting("slurm", "gres") or "gpu"
    asked = site.job.get("GPU_COUNT")
    count = whole_number(asked, "GPU_COUNT") if asked else gpus
    return f"{kind}:{count}" if count else kind
