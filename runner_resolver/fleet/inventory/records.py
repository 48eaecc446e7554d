"""An inventory, its answers and its file."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.files import decode, read_bytes, write_atomically
from runner_resolver.lookup.probe import ABSENT, DIRECTORY, FILE, PRESENT, REAL_PATH, WEIGHTS
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import NOT_WHOLE, UNJUDGED, WHOLE
from runner_resolver.remote.machines import HERE

VERSION = 1
_TIME = "%Y-%m-%dT%H:%M:%S%z"
_ANYONE = "<account>"
_NOT_COVERED = "the inventory does not cover it"


class Unknown(NoAnswer):
    """The inventory cannot tell what is at a path."""

    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"{path}: {why}")
        self.path, self.why = path, why


class Record(NamedTuple):
    """One path on one machine. docs/inventory.md says what the fields mean; an empty one was not found."""

    unknown: str = ""
    directory: str = ""
    weights: str = ""
    file: str = ""
    real: str = ""
    state: str = ""
    text: str = ""
    fingerprint: str = ""
    revision: str = ""
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Record:
        texts = {key: fields.get(key) or "" for key in cls._fields if key != "names"}
        _texts(list(texts.values()))
        return cls(**texts, names=None if fields.get("names") is None else _texts(fields["names"]))


class Inventory(NamedTuple):
    """`machines` has the records of HERE and of each compute node, by path."""

    cluster: str
    written: datetime
    machines: dict[str, dict[str, Record]]

    def at(self, machine: str, path: str) -> Record:
        if is_personal(path):
            return Record("it depends on the runner's account or workspace")
        records, below = self.machines.get(machine, {}), PurePosixPath(path)
        if (own := records.get(str(below))) and (own.unknown or own.file):
            return own
        for folder in below.parents:
            if above := records.get(str(folder)):
                if above.unknown:
                    return above
                if above.directory != PRESENT:
                    return Record("", above.directory, above.directory, above.directory)
                if above.names is not None and below.name not in above.names and below.name[0] != ".":
                    return Record("", ABSENT, ABSENT, ABSENT)
                break
            below = folder
        return Record(_NOT_COVERED)

    def seen(self, path: str, is_node_local: bool) -> dict[str, Record]:
        """Return what each machine that counts has at a path."""
        nodes = [machine for machine in self.machines if machine != HERE] if is_node_local else [HERE]
        return {machine: self.at(machine, path) for machine in nodes} or {HERE: Record(_NOT_COVERED)}

    def probe(self, path: str, wanted: str) -> str:
        """Answer as the probe of the disk did."""
        record = self.at(HERE, path)
        if record.unknown:
            raise Unknown(path, record.unknown)
        answers = {DIRECTORY: record.directory, WEIGHTS: record.weights, FILE: record.file}
        return record.real or ABSENT if wanted == REAL_PATH else answers[wanted]

    def probe_or_empty(self, path: str, wanted: str) -> str:
        """For a plan, which goes on as it would without an inventory."""
        with suppress(Unknown):
            return self.probe(path, wanted)
        return ABSENT

    def checkpoints(self) -> Iterator[tuple[str, str]]:
        """Yield each copy's path, and in a few words which it is and where."""
        copies = Counter(
            (path, machine == HERE, one.fingerprint or one.state, one.revision)
            for machine, records in self.machines.items()
            for path, one in records.items()
            if one.state in (WHOLE, NOT_WHOLE, UNJUDGED)
        )
        for (path, is_shared, which, revision), nodes in copies.items():
            where = "" if is_shared else f" on {nodes} of {len(self.machines.keys() - {HERE})} nodes"
            yield path, which + (f" @{revision[:7]}" if revision else "") + where

    def has_gaps(self) -> bool:
        """Say whether there is a path that no machine could see."""
        rows = [row for records in self.machines.values() for row in records.items()]
        return bool({path for path, _ in rows} - {path for path, one in rows if not one.unknown})


def for_anyone(site: Site) -> Site:
    """Mark what differs between runners, as neither an inventory's writer nor `audit` knows theirs."""
    return site.with_job(USER=_ANYONE, HOME=f"/{_ANYONE}", GITHUB_WORKSPACE=f"/{_ANYONE}")


def is_personal(path: str) -> bool:
    return _ANYONE in path


def write(path: str, inventory: Inventory) -> None:
    """Machines that agree about a path share its row."""
    alike = grouped((row, machine) for machine, own in inventory.machines.items() for row in own.items())
    rows = [
        {"path": name, "on": on, **{key: one for key, one in record._asdict().items() if one or one == ()}}
        for (name, record), on in sorted(alike.items(), key=lambda item: item[0][0])
    ]
    head = {"version": VERSION, "cluster": inventory.cluster, "written": inventory.written.isoformat()}
    write_atomically(path, json.dumps({**head, "paths": rows}, indent=1).encode() + b"\n")


def read_newest(sources: Iterable[str]) -> dict[str, Inventory]:
    """Return the newest inventory of each cluster among some files, and those below some folders."""
    files = [file for one in sources for file in (Path(one).rglob("*.json") if os.path.isdir(one) else [one])]
    inventories = map(_read, sorted(map(str, files)))
    return {one.cluster: one for one in sorted(inventories, key=lambda one: one.written)}


def _read(path: str) -> Inventory:
    try:
        data = json.loads(decode(read_bytes(path), path))
        if (version := data["version"]) != VERSION:
            problem = f"an inventory of version {version!r}, but this resolver.pyz reads version {VERSION}"
            raise InvalidFile(path, problem)
        [cluster], machines = _texts([data["cluster"]]), defaultdict[str, dict[str, Record]](dict)
        for row in data["paths"]:
            [name], record = _texts([row["path"]]), Record.of(row)
            if not (record.unknown or (record.directory and bool(record.file) == bool(record.weights))):
                raise ValueError(f"the row of {name} lacks a state")
            for machine in _texts(row["on"]):
                machines[machine][name] = record
        return Inventory(cluster, datetime.strptime(data["written"], _TIME), dict(machines))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InvalidFile(path, f"a damaged inventory, or none: {why}") from None


def _texts(values: object) -> tuple[str, ...]:
    if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
        raise TypeError("a field is of the wrong type")
    return tuple(values)
