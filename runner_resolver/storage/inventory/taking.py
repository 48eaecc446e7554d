"""Takes an inventory: the checkpoints that the config names, the folders beside them, and squash files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from pathlib import PurePosixPath
from typing import Any

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import ResolverError
from runner_resolver.lookup.images import IMPORTED, image_directories
from runner_resolver.lookup.site import Site
from runner_resolver.node import health, looks
from runner_resolver.storage.doctor import Item, Results
from runner_resolver.storage.inventory.records import Inventory, PathState, for_anyone, is_personal
from runner_resolver.storage.remote.machines import ANY_NODE, HERE, Look, MachineError, Machines

_ANY = "<any>"
# A machine, and a path on it.
Place = tuple[str, str]


def take(
    site: Site, machines: Machines, nodes: list[str], items: list[Item], unlisted: str = ""
) -> tuple[Inventory, dict[str, Results]]:
    """Return the inventory, and by machine the results of those of doctor's checks that it has made.

    `unlisted` says why the nodes are unknown, though they were asked for.
    """
    start = datetime.now(timezone.utc).replace(microsecond=0)
    named, beside = _checkpoints_and_folders(site, items)
    imports = image_directories(for_anyone(site))
    staged = _plain(folder for folder, kinds in imports.items() if not kinds <= IMPORTED)
    survey = _Survey(site, machines, nodes, unlisted)

    survey.ask(survey.places(beside | _plain(imports)), lambda folder: (looks.listing, folder))
    listed = [
        (machine, os.path.join(folder, name))
        for machine, folder, fields in survey.rows()
        for name in fields.get("names", ())
        if folder in beside or name.endswith(".sqsh")
    ]
    survey.ask(
        [*survey.places(named), *listed], lambda path: (looks.examine, path, os.path.dirname(path) in staged)
    )

    records: dict[str, dict[str, PathState]] = defaultdict(dict)
    results: dict[str, Results] = defaultdict(dict)
    for machine, path, fields in survey.rows():
        records[machine][path] = PathState.of(fields)
        for may_be_skipped, result in zip((False, True), fields.get("checks", ())):
            results[machine][health.checkpoint, path, may_be_skipped] = tuple(result)
    return Inventory(site.cluster, start, dict(records)), results


class _Survey:
    """Gathers what machines say about paths. ANY_NODE stands for the nodes that are not asked."""

    def __init__(self, site: Site, machines: Machines, nodes: list[str], unlisted: str) -> None:
        self._site, self._machines = site, machines
        self._nodes = nodes if nodes and _are_all(machines, nodes) else [*nodes, ANY_NODE]
        scope = "for only some nodes" if nodes else "without --nodes"
        self._unasked = unlisted or f"the inventory was written {scope}"
        self._fields: dict[Place, dict[str, Any]] = defaultdict(dict)

    def places(self, paths: Iterable[str]) -> Iterator[Place]:
        for path in sorted(paths):
            for machine in self._nodes if self._site.is_node_local(path) else [HERE]:
                yield machine, path

    def ask(self, places: Iterable[Place], look_of: Callable[[str], Look]) -> None:
        paths = grouped(dict.fromkeys(places))
        for path in paths.pop(ANY_NODE, ()):
            self._fields[ANY_NODE, path]["unknown"] = self._unasked
        for machine, path, answer in self._machines.look_at(paths, look_of):
            self._fields[machine, path] |= (
                {"unknown": str(answer)} if isinstance(answer, MachineError) else answer
            )

    def rows(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        return ((machine, path, fields) for (machine, path), fields in self._fields.items())


def _are_all(machines: Machines, nodes: list[str]) -> bool:
    try:
        return set(machines.partition()).issubset(nodes)
    except ResolverError:
        return False


def _checkpoints_and_folders(site: Site, items: list[Item]) -> tuple[set[str], set[str]]:
    """Return the checkpoints that the config names, and the folders in which those and others lie."""
    paths = {path for path in _checkpoints(for_anyone(site)) if not is_personal(path)}
    checked = {check[1] for item in items for check in item.checks if check[0] is health.checkpoint}
    known_starts = (path.rstrip("/").partition(_ANY)[0] for path in paths)
    return (
        _plain(path for path in paths | checked if _ANY not in path),
        _plain(start.rpartition("/")[0] for start in known_starts),
    )


def _checkpoints(site: Site) -> Iterator[str]:
    """Yield the paths of every entry, with a mark for what only a job can say."""
    for entry in site.facts.model_entries():
        job = {"MODEL_PREFIX": _ANY, "PRECISION": _ANY, **entry.keys}
        one = site.with_job(**job, MODEL=job.get("MODEL_BASENAME", _ANY))
        for template in filter(None, [*entry.candidates, entry.fallback]):
            yield from one.every_path(template)


def _plain(paths: Iterable[str]) -> set[str]:
    return {str(PurePosixPath(path)) for path in paths if path.startswith("/") and not is_personal(path)}
