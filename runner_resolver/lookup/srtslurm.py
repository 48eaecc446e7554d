"""The data of a job's srtslurm.yaml.

srtctl ignores the whole file for one unknown key. The keys made here are those that every revision knows,
and a launch asks srtctl itself about any further ones.
"""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.sections import Model
from runner_resolver.config.values import Template, mount_problem
from runner_resolver.lookup.images import squash_file
from runner_resolver.lookup.lanes import exporter_image, require_lane
from runner_resolver.lookup.link_mounts import link_mounts
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.scheduler import gpus_per_node, time_limit
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from runner_resolver.config.values import Tree

NGINX_ALIAS = "nginx-sqsh"
# Where srtctl mounts the checkpoint.
_MODEL_MOUNT = "/model"


def srtslurm(site: Site, srtctl_root: str, checkpoint: str | None = None) -> dict[str, Any]:
    """`checkpoint` replaces the one that the config gives the job."""
    facts = site.facts.srtslurm
    if not site.facts.has_srtslurm:
        raise NoAnswer(f"cluster {site.cluster} runs no srt-slurm jobs: it has no entry under 'srtslurm'")
    image = squash_file(site, site.job.require("IMAGE", "srtslurm.yaml"))
    containers = dict.fromkeys(container_aliases(site), image)
    if nginx := site.text(facts.nginx_image):
        containers[NGINX_ALIAS] = squash_file(site, nginx)
    if site.job.is_on("USES_DCGM_POWER"):
        require_lane(site)
        containers |= dict.fromkeys(
            site.texts(facts.exporter_aliases), squash_file(site, exporter_image(site))
        )
    data = {key: setting(site, key) for key in setting_keys(site)}
    mounts, checkpoint = _mounts(site), _mountable(checkpoint or str(resolve_model(site)["MODEL_PATH"]))
    for source, target in link_mounts(site, checkpoint, [(checkpoint, _MODEL_MOUNT), *mounts.items()]):
        mounts.setdefault(source, target)
    data["default_mounts"] = mounts or None
    return {
        **{key: value for key, value in data.items() if value is not None},
        "srtctl_root": srtctl_root,
        "model_paths": dict.fromkeys(model_aliases(site, find_entry(site)), checkpoint),
        "containers": containers,
    }


def setting_keys(site: Site) -> list[str]:
    """Return the keys that depend on neither the checkpoint, the images nor the mounts."""
    return [*_SETTINGS, *site.facts.srtslurm.directives, *site.facts.srtslurm.settings]


def setting(site: Site, key: str) -> object:
    facts = site.facts.srtslurm
    if key in _SETTINGS:
        return _SETTINGS[key](site)
    if key in facts.directives:
        return site.switch(facts.directives[key])
    if key not in facts.settings:
        return None
    value = _grown(site, facts.settings[key])
    if value is not None:
        site.note(facts.places[key], f"{key}: {value}")
    return value


def _grown(site: Site, tree: Tree) -> object:
    """Return the data for this job. What has no value is left out, and so is what that leaves empty."""
    if isinstance(tree, tuple):
        branch = site.select(tree)
        return branch and _grown(site, branch.value)
    if isinstance(tree, dict):
        return {key: value for key, one in tree.items() if (value := _grown(site, one)) is not None} or None
    if isinstance(tree, list):
        return [value for one in tree if (value := _grown(site, one)) is not None] or None
    return site.expand(tree) if isinstance(tree, Template) else tree


def _mountable(path: str) -> str:
    if problem := mount_problem(path.removeprefix("hf:")):
        raise NoAnswer(f"MODEL_PATH: {problem}")
    return path


def model_aliases(site: Site, entry: Model | None) -> list[str]:
    """Return the names under which a recipe gets the checkpoint of this entry."""
    own = [site.expand(entry.srt_slurm_prefix)] if entry and entry.srt_slurm_prefix else []
    return own + site.texts(site.facts.srtslurm.model_aliases)


def container_aliases(site: Site) -> list[str]:
    """srtctl matches an alias as whole text, so one that names a registry counts in both its spellings."""
    names = site.texts(site.facts.srtslurm.container_aliases)
    return list(dict.fromkeys(spelling for name in names for spelling in _spellings(name)))


def _spellings(name: str) -> list[str]:
    try:
        return [name, *ImageReference(name).spellings()]
    except NoAnswer:
        return [name]


def mount_source(site: Site, target: str) -> str | None:
    source = site.text(site.facts.srtslurm.mounts.get(target, ()))
    if problem := mount_problem(source or ""):
        raise NoAnswer(f"the mount at {target}: {problem}")
    return source


def _mounts(site: Site) -> dict[str, str]:
    mounts: dict[str, str] = {}
    for target in sorted(site.facts.srtslurm.mounts):
        if (source := mount_source(site, target)) and mounts.setdefault(source, target) != target:
            raise NoAnswer(f"srtctl cannot mount {source!r} at both {mounts[source]} and {target}")
    return mounts


_SETTINGS: dict[str, Callable[[Site], object]] = {
    "default_account": lambda site: site.text(site.facts.slurm.account),
    "default_partition": lambda site: site.text(site.facts.slurm.partition),
    "default_time_limit": time_limit,
    "gpus_per_node": gpus_per_node,
    "network_interface": lambda site: site.text(site.facts.srtslurm.network_interface) or "",
}
