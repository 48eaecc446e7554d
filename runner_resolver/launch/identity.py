"""Which build of an image a job ran, for its record."""

from __future__ import annotations

import os
import time
from functools import partial
from typing import Any

from runner_resolver.base.isolate import run_isolated
from runner_resolver.launch.plan import Image
from runner_resolver.node.image_files import read_note


def of_files(images: list[Image], seconds: float) -> dict[str, dict[str, Any]]:
    """An image that the login node cannot see, or whose mount does not answer, is left out."""
    files = {image.reference: image.file for image in images if image.file}
    found = run_isolated([partial(_of_file, file) for file in files.values()], seconds)
    return {reference: identity for reference, identity in zip(files, found) if identity}


def of_docker(inspected: str) -> dict[str, Any]:
    """Read an image's id, and then its NAME@DIGEST in each repository. One that was built here has none."""
    own, *pulled = inspected.split() or [""]
    return {"id": own or None, "digest": pulled[0].rpartition("@")[2] if pulled else None}


def _of_file(file: str) -> dict[str, Any]:
    state = os.stat(file)
    modified = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(state.st_mtime))
    note = read_note(file)
    noted = {key: getattr(note, key, None) for key in ("digest", "imported")}
    return {"bytes": state.st_size, "modified": modified, **noted}
