"""An output option replaces only a file of the kind that it writes.

A forgotten value makes the next word the output, as in `audit --write-baseline configs/*-master.yaml`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from runner_resolver.base.errors import UsageError
from runner_resolver.base.files import require_writable

_HEAD_BYTES = 1 << 20


def _has_key(*keys: str) -> Callable[[str], object]:
    return re.compile(rf"^[\"']?({'|'.join(keys)})[\"']? *:", re.MULTILINE).search


def _is_baseline(text: str) -> bool:
    """One that has its first line counts also with the marks of a merge conflict in it."""
    lines = (line.strip() for line in text.splitlines())
    starts = ("#", "error:", "warning:", "not checkable:")
    return text.startswith("# Findings that `audit") or all(line.startswith(starts) for line in lines if line)


def _is_inventory(text: str) -> bool:
    return text.lstrip().startswith("{") and all(f'"{key}"' in text for key in ("cluster", "written"))


# By command and option: what it writes, and how the start of such a file is known.
KINDS: dict[tuple[str, str], tuple[str, Callable[[str], object]]] = {
    ("srtslurm", "--output"): ("srtslurm.yaml", _has_key("srtctl_root", "model_paths", "default_partition")),
    ("recipe edit", "--output"): ("recipe", _has_key("model", "resources", "backend", "base")),
    ("embed", "--output"): ("resolver.pyz", re.compile(r"#!.*PK\x03\x04.*runner_resolver/", re.DOTALL).match),
    ("power report", "--svg"): ("SVG picture", re.compile(r"\s*(<[?!][^>]*>\s*)*<svg\b").match),
    ("audit", "--write-baseline"): ("baseline", _is_baseline),
    ("doctor", "--write-inventory"): ("inventory", _is_inventory),
}


def require_replaceable(command: str, option: str, path: str) -> None:
    """This comes before the command's work, which may take minutes."""
    if require_writable(path) is None:
        return
    kind, is_of_kind = KINDS[command, option]
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
    text = head.decode(json.detect_encoding(head), "replace").replace("\r", "\n")
    if text.strip() and not is_of_kind(text):
        raise UsageError(f"{path}: {option} would replace it, but it is no {kind}; it is unchanged")
