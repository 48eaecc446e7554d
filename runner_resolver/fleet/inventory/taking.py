"""Takes an inventory: the checkpoints that the config names, the folders beside them, and squash files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from pathlib import PurePosixPath
from typing import Any

from runner_resolver.base.batches import grouped
from runner_resolver.fleet.doctor import Item, Results
from runner_resolver.fleet.inventory import looks
from runner_resolver.fleet.inventory.records import Inventory, Record, for_anyone, is_personal
from runner_resolver.lookup.images import image_directories
from runner_resolver.lookup.site import Site
from runner_resolver.node import health, image_files
from runner_resolver.remote.machines import ANY_NODE, HERE, Failure, Machines

_ANY = "<any>"


def take(
    site: Site, machines: Machines, nodes: list[str], items: list[Item]
) -> tuple[Inventory, dict[str, Results]]:
    """Return the inventory, and by machine the results of those of doctor's checks that it has made."""
    start, anyone = datetime.now(timezone.utc).replace(microsecond=0), for_anyone(site)
    templates = set(_checkpoints(anyone))
    checked = {check[1] for item in items for check in item.checks if check[0] is health.checkpoint}
    named = _plain(path for path in templates | checked if _ANY not in path)
    fixed = (path.rstrip("/").partition(_ANY)[0] for path in templates if not is_personal(path))
    beside = _plain(path.rpartition("/")[0] for path in fixed)
    of_images = _plain(image_directories(anyone))

    def on(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        for path in sorted(paths):
            yield from ((one, path) for one in (nodes or [ANY_NODE] if site.is_node_local(path) else [HERE]))

    def ask(function: Any, places: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str, Any]]:
        paths = grouped(dict.fromkeys(places))
        for path in paths.pop(ANY_NODE, ()):
            yield ANY_NODE, path, Failure("the inventory was written without --nodes")
        yield from machines.look_at(paths, lambda path: (function, path))

    found: dict[str, dict[str, dict[str, Any]]] = {}

    def keep(machine: str, path: str, fields: Any) -> dict[str, Any]:
        record = found.setdefault(machine, {}).setdefault(path, {})
        record |= {"unknown": str(fields)} if isinstance(fields, Failure) else fields
        return record

    places, squash_folders = list(on(named)), []
    for machine, folder, fields in ask(looks.listing, on(beside | of_images)):
        names = keep(machine, folder, fields).get("names", ())
        wanted = (name for name in names if folder in beside or name.endswith(".sqsh"))
        places += ((machine, f"{folder}/{name}") for name in wanted)
        squash_folders += [(machine, folder)] if names and folder in of_images else []
    results: dict[str, Results] = {}
    for machine, path, fields in ask(looks.examine, places):
        for requires_weights, result in zip((False, True), keep(machine, path, fields).get("checks", ())):
            results.setdefault(machine, {})[health.checkpoint, path, requires_weights] = tuple(result)
    for machine, _, rows in ask(image_files.inventory, squash_folders):
        for entry in () if isinstance(rows, Failure) else map(image_files.Entry._make, rows):
            if entry.path in found[machine]:
                keep(machine, entry.path, {"state": entry.kind})
    records = {one: {path: Record.of(fields) for path, fields in found[one].items()} for one in found}
    return Inventory(site.cluster, start, records), results


def _checkpoints(site: Site) -> Iterator[str]:
    """Yield the paths of every entry, with a mark for what only a job can say."""
    for entry in site.facts.model_entries():
        job = {"MODEL_PREFIX": _ANY, "PRECISION": _ANY, **entry.keys}
        one = site.with_job(**job, MODEL=job.get("MODEL_BASENAME", _ANY))
        for template in filter(None, [*entry.candidates, entry.fallback]):
            yield from one.every_path(template)


def _plain(paths: Iterable[str]) -> set[str]:
    return {str(PurePosixPath(path)) for path in paths if path.startswith("/") and not is_personal(path)}
