"""Finds the one record that a path stands for."""

from __future__ import annotations

import os

from runner_resolver.base.errors import InvalidFile
from runner_resolver.failure.sweep.tarballs import SUFFIXES, record_in
from runner_resolver.record import record as records

_ENDINGS = (f"/{records.NAME}", *SUFFIXES)
_MAX_LISTED = 5


def find_record(path: str, damage: list[str]) -> records.Stored:
    """`path` is a record, a tarball, or a folder with one job's below it, as `gh run download` leaves it."""
    found: dict[str, records.Stored] = {}
    for file in _files(path):
        record = record_in(file, damage) if file.endswith(SUFFIXES) else records.read_file(file)
        # A job's tarball has a copy of its record.
        if record and not any(record.data == other.data for other in found.values()):
            found[file] = record
    if not found:
        raise InvalidFile(path, f"no {records.NAME} can be read in it")
    if len(found) > 1:
        some = ", ".join(list(found)[:_MAX_LISTED])
        raise InvalidFile(path, f"it has the records of {len(found)} launches; name one, such as {some}")
    return found.popitem()[1]


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    if os.path.isfile(own := os.path.join(path, records.NAME)):
        return [own]
    below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sorted(filter(os.path.isfile, (one for one in below if one.endswith(_ENDINGS))))
