"""Keeps what was read from each revision, so that none is fetched or parsed twice."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple

from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import NoAnswer, ResolverError
from runner_resolver.base.files import cache_folder, write_atomically
from runner_resolver.base.findings import Progress
from runner_resolver.base.locks import take_lock
from runner_resolver.base.own_source import source_of
from runner_resolver.engines.declarations import read_parser
from runner_resolver.engines.flags import Flag, Parser
from runner_resolver.engines.python import Package, Unclear
from runner_resolver.engines.repository import Repository, Snapshot
from runner_resolver.engines.revisions import NEWEST, EngineRevision

_AT_ONCE = 4
_LOCK_SECONDS = 600
# What was read by other code than theirs is not trusted.
_READERS = ("cache", "declarations", "python", "repository")


class Source(NamedTuple):
    """What to read in a repository: the files of each parser, and the variables with a prefix."""

    repository: str
    package: str
    parsers: tuple[tuple[str, ...], ...]
    prefix: str


class Wanted(NamedTuple):
    """A source at the first of these revisions that can be fetched."""

    source: Source
    revisions: tuple[EngineRevision, ...]


class Release(NamedTuple):
    """`parsers` has each parser by its files, or the reason why it was not understood."""

    revision: EngineRevision
    parsers: dict[tuple[str, ...], Parser | str]
    variables: frozenset[str]

    def mentions(self, variable: str, prefix: str) -> bool:
        starts = (one[:-1] for one in self.variables if one.endswith("_{") and one[:-1] != prefix)
        return variable in self.variables or variable.startswith(tuple(starts))


def releases(wanted: Collection[Wanted], progress: Progress) -> dict[Wanted, Release | str]:
    """Return each release, or the reason why it cannot be had."""
    folder, stop = cache_folder("engines"), Event()
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        repositories = {
            one.source.repository: Repository(one.source.repository, scratch, stop) for one in wanted
        }

        def first_of(one: Wanted) -> Release | str:
            reasons = []
            for revision in one.revisions:
                try:
                    return _release(folder, repositories[one.source.repository], one.source, revision, stop)
                except (ResolverError, OSError) as error:
                    reasons.append(f"{revision.name} cannot be fetched: {error}")
            return reasons[0]

        return dict(zip(wanted, in_threads(first_of, wanted, _AT_ONCE, progress, stop.set)))


def _release(
    folder: str, repository: Repository, source: Source, revision: EngineRevision, stop: Event
) -> Release:
    """A file appears whole or not at all. The lock only saves a second check from fetching the same."""
    if revision.name == NEWEST:
        revision = revision._replace(name=repository.newest_release())
    code = [source_of(f"{__package__}.{name}") for name in _READERS]
    key = repr((source, sys.version_info[:2], code)).encode()
    path = os.path.join(folder, f"{revision.name}-{hashlib.sha256(key).hexdigest()[:16]}.json")
    if release := _loaded(path, source, revision):
        return release

    def give_up_if_stopped() -> None:
        if stop.is_set():
            raise NoAnswer("the check was stopped")

    os.makedirs(folder, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        with suppress(OSError):  # The filesystem has no locks.
            take_lock(lock.fileno(), _LOCK_SECONDS, give_up_if_stopped)
        if release := _loaded(path, source, revision):
            return release
        with repository.fetched(revision.name) as snapshot:
            stored = json.dumps(_read(snapshot, source))
        write_atomically(path, stored.encode())
    return _from_json(stored, source, revision)


def _read(snapshot: Snapshot, source: Source) -> dict[str, Any]:
    package = Package(source.package, snapshot.names(), snapshot.read)
    parsers: list[Parser | str] = []
    for files in source.parsers:
        try:
            parsers.append(read_parser(package, files))
        except Unclear as error:
            parsers.append(str(error))
    return {"parsers": parsers, "variables": sorted(snapshot.words(source.prefix) if source.prefix else ())}


def _loaded(path: str, source: Source, revision: EngineRevision) -> Release | None:
    with suppress(OSError, ValueError, LookupError, TypeError), open(path, encoding="ascii") as file:
        return _from_json(file.read(), source, revision)
    return None


def _from_json(text: str, source: Source, revision: EngineRevision) -> Release:
    stored = json.loads(text)
    parsers: dict[tuple[str, ...], Parser | str] = {}
    for files, one in zip(source.parsers, stored["parsers"]):
        if isinstance(one, str):
            parsers[files] = one
        else:
            flags, added_choices = one
            parsers[files] = Parser({name: Flag(*flag) for name, flag in flags.items()}, added_choices)
    return Release(revision, parsers, frozenset(stored["variables"]))
