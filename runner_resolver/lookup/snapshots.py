"""The mount that a checkpoint in a Hub cache needs besides its own.

The files of such a snapshot are links to ../../blobs, which lead nowhere if only the snapshot is mounted.
"""

from __future__ import annotations

import os

from runner_resolver.lookup.probe import REAL_PATH
from runner_resolver.lookup.site import Site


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
