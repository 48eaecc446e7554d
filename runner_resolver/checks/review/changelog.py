"""perf-changelog.yaml. A pull request's sweep runs the configs of the entries that it appends."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import decode, may_exist, read_bytes
from runner_resolver.config.values import matches
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.recipe.document import Document

NAME = "perf-changelog.yaml"


class ChangelogEntry(NamedTuple):
    """A key may hold `*`. Without `scenarios`, it runs all. One that is only reworded is not new."""

    keys: tuple[str, ...]
    scenarios: tuple[str, ...]

    def covers(self, benchmark: Benchmark) -> bool:
        is_named = any(matches(key, benchmark.name) for key in self.keys)
        return is_named and (not self.scenarios or benchmark.scenario in self.scenarios)


def new_entries(old_top: str, new_top: str) -> list[ChangelogEntry] | None:
    """Return the entries that the new checkout adds, or None if it keeps no changelog."""
    paths = [os.path.join(top, NAME) for top in (old_top, new_top)]
    if not may_exist(paths[1]):
        return None
    old, new = (decode(read_bytes(path), path) if may_exist(path) else "" for path in paths)
    # The file is long, so the entries with which both begin are not parsed.
    start = os.path.commonprefix([old, new]).rfind("\n- ") + 1  # noqa: RUF071
    found = _entries(paths[1], new, start)
    try:
        known = _entries(paths[0], old, start)
    except InvalidFile:  # A pull request that mends the file must not fail for it.
        known = []
    for entry in known:
        if entry in found:
            found.remove(entry)
    return found


def _entries(path: str, text: str, start: int) -> list[ChangelogEntry]:
    """A Document is a mapping, so the list is put below a key. Its lines keep their numbers."""
    skipped = text.count("\n", 0, start)
    listed = re.sub(r"(?m)^---\s*$", "", text[start:])
    try:
        items = Document(path, f"entries:\n{listed}".encode()).data["entries"] or []
    except InvalidFile as error:
        problem = re.sub(r", line \d+", "", error.problem)
        raise InvalidFile(path, problem, error.line and error.line + skipped - 1) from None
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise InvalidFile(path, "it is not a list of entries")
    fields = ("config-keys", "scenario-type")
    return [ChangelogEntry(*(_texts(item.get(field)) for field in fields)) for item in items]


def _texts(value: object) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list) else [] if value is None else [value]))
