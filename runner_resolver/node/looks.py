"""What an inventory asks of one path. It is sent to compute nodes, under the rules of node/agent.py."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import lru_cache
from typing import Any

from runner_resolver.base.errors import NoAnswer
from runner_resolver.node.checkpoint import as_candidate
from runner_resolver.node.health import checkpoint
from runner_resolver.node.identity import identity
from runner_resolver.node.image_files import condition
from runner_resolver.node.presence import DIRECTORY, FILE, LINKS, PRESENT, REAL_PATH, UNKNOWN, WEIGHTS, look
from runner_resolver.node.space import filesystem


def listing(folder: str) -> dict[str, Any]:
    found: dict[str, Any] = {"directory": _state(folder, DIRECTORY)}
    # An automounter lists only what is mounted just now.
    if found["directory"] == PRESENT and filesystem(folder) != "autofs":
        found["names"] = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    return found


def examine(path: str, may_be_staged: bool) -> dict[str, Any]:
    """Return the fields of a path's record. `checks` are doctor's, so that nothing is judged twice."""
    judge = lru_cache(as_candidate)
    found: dict[str, Any] = {
        "directory": _state(path, DIRECTORY),
        "weights": _state(path, WEIGHTS, judge),
        "file": _state(path, FILE),
    }
    if found["directory"] == PRESENT:
        found["real"] = look(path, REAL_PATH)
        if (links := look(path, LINKS)).startswith("{"):
            found["links"] = links
        with suppress(PermissionError):
            counts, found["state"], found["text"] = judge(path)
            found.update(identity(path) if counts else {})
    elif found["file"] == PRESENT and path.endswith(".sqsh"):
        with suppress(PermissionError):
            found["state"] = condition(path, may_be_staged)
    with suppress(OSError):  # Then doctor looks for itself.
        found["checks"] = [checkpoint(path, may_be_skipped, judge) for may_be_skipped in (False, True)]
    return found


def _state(path: str, wanted: str, judge: Any = None) -> str:
    """A stale mount says nothing about what its disk holds."""
    state = look(path, wanted, judge)
    if state == "ESTALE" or state.startswith(UNKNOWN):
        raise NoAnswer(f"{path}: {state.lstrip(UNKNOWN)}")
    return state
