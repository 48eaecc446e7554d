"""A diagnosis in the few fields that a record keeps, and that a sweep is grouped by."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from runner_resolver.failure.diagnosis import diagnose
from runner_resolver.record.record import Stored


def cause_of(record: Stored, folder: str, hide: Callable[[str], str]) -> dict[str, Any] | None:
    """Return None if nothing shows that the job failed."""
    found = diagnose(record, folder, hide)
    cause, place = found.cause, found.likeliest.place
    if found.is_clean or not (record.data or place):
        return None
    named = {"name": cause.name, "title": cause.title, "retry": cause.retry, "node": found.node}
    return {**named, "file": place and place.file, "line": place and place.line, "text": found.root_line}
