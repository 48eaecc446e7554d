"""The data of a job's srtslurm.yaml.

srtctl ignores the whole file for one unknown key, so this emits only keys that every revision knows.
"""

from __future__ import annotations

from runner_resolver.config.data import mount_problem, variants
from runner_resolver.errors import NoAnswer
from runner_resolver.lookup.images import squash_file
from runner_resolver.lookup.lanes import require_lane
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.scheduler import gpus_per_node, time_limit
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runner_resolver.config.data import Variant

NGINX_ALIAS = "nginx-sqsh"
EXPORTER_ALIAS = "dcgm-exporter"
_DIRECTIVES = (
    "use-gpus-per-node-directive",
    "use-segment-sbatch-directive",
    "use-exclusive-sbatch-directive",
)


def srtslurm(site: Site, srtctl_root: str) -> dict[str, Any]:
    if not site.fields("srtslurm"):
        raise NoAnswer(f"cluster {site.cluster} runs no srt-slurm jobs: it has no entry under 'srtslurm'")
    image = squash_file(site, site.job.require("IMAGE", "srtslurm.yaml"))
    containers = dict.fromkeys(aliases(site, "container-aliases"), image)
    if nginx := site.setting("srtslurm", "nginx-image"):
        containers[NGINX_ALIAS] = squash_file(site, nginx)
    if site.job.is_on("USES_DCGM_POWER"):
        require_lane(site)
        containers[EXPORTER_ALIAS] = squash_file(site, site.setting("power", "exporter-image"))
    return {
        **settings(site),
        "srtctl_root": srtctl_root,
        "model_paths": model_paths(site),
        "containers": containers,
    }


def settings(site: Site) -> dict[str, Any]:
    """Return the part that depends on neither the checkpoint nor the images."""
    data = {
        "default_account": site.setting("slurm", "account"),
        "default_partition": site.setting("slurm", "partition"),
        "default_time_limit": time_limit(site),
        "gpus_per_node": gpus_per_node(site),
        "network_interface": site.setting("srtslurm", "network-interface") or "",
        **{key.replace("-", "_"): site.setting("srtslurm", key) for key in _DIRECTIVES},
        "default_mounts": _mounts(site) or None,
    }
    return {key: value for key, value in data.items() if value is not None}


def model_paths(site: Site) -> dict[str, str]:
    path = str(resolve_model(site)["MODEL_PATH"])
    if problem := mount_problem(path.removeprefix("hf:")):
        raise NoAnswer(f"MODEL_PATH: {problem}")
    entry, _ = find_entry(site) or ({}, ())
    return dict.fromkeys(model_aliases(site, entry), path)


def model_aliases(site: Site, entry: Variant) -> list[str]:
    """Return the names under which a recipe gets the checkpoint of this entry."""
    own = [site.expand(entry["srt-slurm-model-prefix"])] if "srt-slurm-model-prefix" in entry else []
    return own + aliases(site, "model-aliases")


def aliases(site: Site, key: str) -> list[str]:
    """Return every alias of a list whose condition fits, not just the first."""
    node, where = site.fields("srtslurm").get(key, (None, ()))
    return [name for alias, place in variants(node, where) if (name := site.resolve(alias, place))]


def _mounts(site: Site) -> dict[str, str]:
    node, where = site.fields("srtslurm").get("mounts", ({}, ()))
    mounts: dict[str, str] = {}
    for target in sorted(node):
        source = site.resolve(node[target], (*where, target))
        if source is None:
            continue
        if problem := mount_problem(source):
            raise NoAnswer(f"the mount at {target}: {problem}")
        if mounts.setdefault(source, target) != target:
            raise NoAnswer(f"srtctl cannot mount {source!r} at both {mounts[source]} and {target}")
    return mounts
