"""The directories that a job gets from its cluster."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.sections import STANDARD_DIRECTORIES, Directory
from runner_resolver.lookup.site import Exports, Site


def variable_name(key: str) -> str:
    return key.upper().replace("-", "_")


def directory_keys(site: Site) -> list[str]:
    """A key that ends in -root only serves references."""
    return sorted(key for key in site.facts.directories if not key.endswith("-root"))


def _directories(site: Site) -> dict[str, tuple[str, Directory]]:
    """Return the path and the variant of each directory that this job has."""
    return {key: found for key in directory_keys(site) if (found := site.find_directory(key))}


def resolve_paths(site: Site) -> Exports:
    found = _directories(site)
    if not found:
        raise NoAnswer(f"cluster {site.cluster} has no directories in {site.config.origin}")
    keys = sorted({*STANDARD_DIRECTORIES, *directory_keys(site)})
    return {variable_name(key): found[key][0] if key in found else None for key in keys}


def to_create(site: Site) -> list[str]:
    """Return the directories that a launcher creates on the login node."""
    found = _directories(site).values()
    return [path for path, variant in found if variant.is_created and not site.is_node_local(path)]
