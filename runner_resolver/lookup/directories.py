"""The directories that a job gets: those of its cluster, and those that its checkpoint's links lead to.

A snapshot in a Hugging Face cache holds only links to the repository's `blobs`, which must be mounted too.
"""

from __future__ import annotations

import os

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.sections import STANDARD_DIRECTORIES, Directory
from runner_resolver.lookup.site import Exports, Site
from runner_resolver.node.presence import REAL_PATH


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


def behind_links(site: Site, checkpoint: str) -> str:
    """Operators often give a snapshot a plain name by a link. The login node may be able to follow it."""
    is_open = checkpoint.startswith("/") and not _repository(checkpoint)
    found = site.look(checkpoint, REAL_PATH) if is_open else checkpoint
    return found if found.startswith("/") else checkpoint


def blobs_mount(source: str, target: str) -> tuple[str, str] | None:
    """Return the source and the target that make the links resolve, or None if `source` is no snapshot."""
    if not (repository := _repository(source)):
        return None
    blobs = f"{repository}/blobs"
    return blobs, os.path.normpath(os.path.join(target, os.path.relpath(blobs, source)))


def _repository(path: str) -> str | None:
    repository, _, revision = os.path.normpath(path).rpartition("/snapshots/")
    return repository if revision and os.path.basename(repository).startswith("models--") else None
