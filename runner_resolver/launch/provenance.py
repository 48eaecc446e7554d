"""What a record says of a job's inputs. Each of these reads a disk, so it is called through base/isolate."""

from __future__ import annotations

import os
from typing import Any

from runner_resolver.base import git
from runner_resolver.base.files import read_bytes
from runner_resolver.node.identity import identity
from runner_resolver.node.image_files import read_note
from runner_resolver.plan.plan import Plan
from runner_resolver.record.record import utc


def of_workspace(path: str) -> dict[str, Any] | None:
    """Launches leave their files at the top of the workspace, so what is untracked there is no change."""
    commit = git.object_id(path, "HEAD") if os.path.exists(f"{path}/.git") else None
    if commit is None:
        return None
    status = git.ask(path, "--no-optional-locks", "status", "--porcelain", "--untracked-files=normal")
    changes = (not one.startswith(b"??") or b"/" in one.rstrip(b'/"') for one in (status or b"").splitlines())
    return {"commit": commit, "has_changes": None if status is None else any(changes)}


def of_image(file: str | None) -> dict[str, Any] | None:
    """Say which build of an image a squash file is."""
    if file is None:
        return None
    state, note = os.stat(file), read_note(file)
    noted = {key: getattr(note, key, None) for key in ("digest", "imported")}
    return {"bytes": state.st_size, "modified": utc(state.st_mtime), **noted}


def of_checkpoint(plan: Plan) -> dict[str, Any] | None:
    """A job without a path of its own loads what the Hub's cache has for the branch main."""
    if plan.site is None:
        return None
    path = plan.model_path or ""
    if not os.path.isabs(path):
        model = plan.site.job.get("MODEL").replace("/", "--")
        cached = f"{plan.environment.get('HF_CACHE_DIR')}/models--{model}"
        path = f"{cached}/snapshots/{os.fsdecode(read_bytes(f'{cached}/refs/main')).strip()}"
    # What the login node has under a node-local path is not what the job reads.
    return None if plan.site.is_node_local(path) else {"path": path, **identity(path)}
