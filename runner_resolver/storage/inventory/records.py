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
from runner_resolver.base.errors import InvalidFile, NoAnswer, nearest
from runner_resolver.base.files import MAX_FILE_BYTES, decode, read_bytes, write_atomically
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import NOT_WHOLE, UNJUDGED, WHOLE
from runner_resolver.node.image_files import IMAGE
from runner_resolver.node.presence import ABSENT, DIRECTORY, FILE, LINKS, PRESENT, REAL_PATH, WEIGHTS
from runner_resolver.storage.remote.machines import HERE

VERSION = 1
_TIME = "%Y-%m-%dT%H:%M:%S%z"
_ANYONE = "<account>"
# The names of one maker's different models are often more alike than `nearest` usually asks.
_NEAR = 0.7


class Unknown(NoAnswer):
    """The inventory cannot tell what is at a path."""

    def __init__(self, path: str, why: str) -> None:
        super().__init__(f"{path}: {why}")
        self.path, self.why = path, why


class PathState(NamedTuple):
    """One path on one machine. docs/inventory.md says what the fields mean; an empty one was not found."""

    unknown: str = ""
    directory: str = ""
    weights: str = ""
    file: str = ""
    real: str = ""
    links: str = ""
    state: str = ""
    text: str = ""
    fingerprint: str = ""
    revision: str = ""
    names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, fields: dict[str, Any]) -> PathState:
        texts = {key: fields.get(key) or "" for key in cls._fields if key != "names"}
        _texts(list(texts.values()))
        return cls(**texts, names=None if fields.get("names") is None else _texts(fields["names"]))

    def linked_folders(self) -> list[str]:
        """Return the folders on the host to which the links in this one lead."""
        links = json.loads(self.links) if self.links else {"direct": [], "onward": []}
        return [folder for _, folder, *_ in (*links["direct"], *links["onward"])]

    def of_child(self, name: str) -> PathState:
        """Return what this folder's record tells about a name in it, and about all below that."""
        if self.unknown:
            return self
        if self.directory != PRESENT:
            return PathState(directory=self.directory, weights=self.directory, file=self.directory)
        if self.names is None or name in self.names or name.startswith("."):
            return _NOT_COVERED
        return PathState(directory=ABSENT, weights=ABSENT, file=ABSENT)


_NOT_COVERED = PathState(unknown="the inventory does not cover it")


class Inventory(NamedTuple):
    """`machines` has the records of HERE and of each compute node, by path."""

    cluster: str
    written: datetime
    machines: dict[str, dict[str, PathState]]

    def at(self, machine: str, path: str) -> PathState:
        """Return a path's own record, or what follows from the nearest folder above it that has one."""
        if is_personal(path):
            return PathState(unknown="it depends on the runner's account or workspace")
        records, below = self.machines.get(machine, {}), PurePosixPath(path)
        own = records.get(str(below))
        if own and (own.unknown or own.file):  # Otherwise it was only listed.
            return own
        for folder in below.parents:
            if above := records.get(str(folder)):
                return above.of_child(below.name)
            below = folder
        return _NOT_COVERED

    def seen(self, path: str, is_node_local: bool) -> dict[str, PathState]:
        """Return what each machine that counts has at a path."""
        nodes = [machine for machine in self.machines if machine != HERE] if is_node_local else [HERE]
        return {machine: self.at(machine, path) for machine in nodes} or {HERE: _NOT_COVERED}

    def probe(self, path: str, wanted: str) -> str:
        """Answer as the probe of the disk did."""
        record = self.at(HERE, path)
        if record.unknown:
            raise Unknown(path, record.unknown)
        answers = {DIRECTORY: record.directory, WEIGHTS: record.weights, FILE: record.file}
        answers |= {REAL_PATH: record.real or ABSENT, LINKS: record.links or ABSENT}
        return answers[wanted]

    def probe_or_empty(self, path: str, wanted: str) -> str:
        """For a plan, which goes on as it would without an inventory."""
        with suppress(Unknown):
            return self.probe(path, wanted)
        return ABSENT

    def neighbour(self, path: str) -> str | None:
        """Return what a missing path may mean: its name in another folder, or a near name beside it."""
        wanted = PurePosixPath(path)
        rows = [(PurePosixPath(name), record) for name, record in self._rows()]
        good = {other for other, record in rows if record.state in (WHOLE, IMAGE)}
        if wanted in good:  # Another node has it.
            return None
        if elsewhere := [one for one in good if one.name == wanted.name]:
            return str(min(elsewhere))
        for part in (wanted, *wanted.parents):
            if names := {name for one, record in rows if one == part.parent for name in record.names or ()}:
                return None if part.name in names else nearest(part.name, names, _NEAR)
        return None

    def checkpoints(self) -> Iterator[tuple[str, str]]:
        """Yield each copy's path, and in a few words which it is and where."""
        copies = Counter(
            (path, machine != HERE, _which(record))
            for machine, records in self.machines.items()
            for path, record in records.items()
            if record.state in (WHOLE, NOT_WHOLE, UNJUDGED)
        )
        for (path, is_node_local, which), number in copies.items():
            if is_node_local:
                seen = self.seen(path, is_node_local).values()
                answered = sum(not record.unknown for record in seen)
                which += f" on {number} of {answered} nodes" + (
                    " that answered" if answered < len(seen) else ""
                )
            yield path, which

    def has_gaps(self) -> bool:
        """Say whether there is a path that no machine could see."""
        rows = self._rows()
        return bool({path for path, _ in rows} - {path for path, one in rows if not one.unknown})

    def _rows(self) -> set[tuple[str, PathState]]:
        return {row for records in self.machines.values() for row in records.items()}


def _which(copy: PathState) -> str:
    words = [copy.fingerprint, copy.revision and f"@{copy.revision[:7]}", copy.state != WHOLE and copy.state]
    return " ".join(word for word in words if word)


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
    content = json.dumps({**head, "paths": rows}, indent=1).encode() + b"\n"
    if len(content) > MAX_FILE_BYTES:
        raise InvalidFile(path, f"not written, as {len(rows):,} paths make it too large to be read again")
    write_atomically(path, content)


def read_all(sources: Iterable[str]) -> list[Inventory]:
    """Return the inventories of some files, and of those below some folders, with the oldest first."""
    files = [file for one in sources for file in (Path(one).rglob("*.json") if os.path.isdir(one) else [one])]
    return sorted(map(_read, sorted(map(str, files))), key=lambda one: one.written)


def _read(path: str) -> Inventory:
    try:
        data = json.loads(decode(read_bytes(path), path))
        if not isinstance(version := data["version"], int):
            raise TypeError("its version is no whole number")
        if version != VERSION:
            problem = f"an inventory of version {version}, but this resolver.pyz reads version {VERSION}"
            raise InvalidFile(path, problem)
        [cluster] = _texts([data["cluster"]])
        machines: dict[str, dict[str, PathState]] = defaultdict(dict)
        for row in data["paths"]:
            [name], record = _texts([row["path"]]), PathState.of(row)
            _texts(record.linked_folders())
            if not (record.unknown or (record.directory and bool(record.file) == bool(record.weights))):
                raise ValueError(f"the row of {name} lacks a state")
            for machine in _texts(row["on"]):
                if machines[machine].setdefault(name, record) != record:
                    raise ValueError(f"two rows of {name} contradict each other")
        return Inventory(cluster, datetime.strptime(data["written"], _TIME), dict(machines))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InvalidFile(path, f"a damaged inventory, or none: {why}") from None


def _texts(values: object) -> tuple[str, ...]:
    if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
        raise TypeError("a field is of the wrong type")
    return tuple(values)
