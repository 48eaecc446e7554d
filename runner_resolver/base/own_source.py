"""The text of our own modules, whether they are files or members of the archive."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from typing import Any


@cache
def source_of(module: str) -> str:
    spec: Any = find_spec(module)
    return str(spec.loader.get_source(module))
