"""Keeps the files that a launch would remove. A workflow has uploaded its own; one by hand has no copy."""

from __future__ import annotations

import os
import tempfile
import time

from runner_resolver.base.errors import NoAnswer
from runner_resolver.launch.workspace import Workspace, claim
from runner_resolver.lookup.job import Job
from runner_resolver.record.names import LOGS


def keep_last_launch(path: str, job: Job) -> str | None:
    """Move them into a new folder of the workspace, and return that. `launch report` reads its LOGS."""
    workspace = Workspace(path)
    # They may be those of a launch that still runs. The lock ends when this process becomes the launcher.
    claim(workspace.path, workspace.path)
    if not (files := [*workspace.last_logs(), *workspace.results(job)]):
        return None
    folder = tempfile.mkdtemp(prefix=f"{LOGS}.old-{time.strftime('%Y%m%d-%H%M%S')}-", dir=workspace.path)
    for file in files:
        target = os.path.join(folder, os.path.relpath(file, workspace.path))
        try:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.rename(file, target)
        except PermissionError:
            pass  # A container has left it as root, so the launch cannot remove it either.
        except OSError as error:
            raise NoAnswer(f"cannot keep the last launch's {file}: {error.strerror}; move it") from None
    return folder
