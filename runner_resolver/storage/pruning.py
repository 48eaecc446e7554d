"""The squash files of a whole cluster, and which of them may go."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.clusters import all_runners, runner_prefix
from runner_resolver.lookup.images import IMPORTED, enroot_folders, image_directories
from runner_resolver.lookup.site import Site
from runner_resolver.node import leftovers
from runner_resolver.node.image_files import (
    LINK,
    OTHER,
    PARTIAL,
    REPLACED,
    ImageNote,
    SquashFile,
    list_folder,
    remove,
)
from runner_resolver.storage.needs import Needs
from runner_resolver.storage.remote.machines import HERE, Look, MachineError, Machines
from runner_resolver.storage.remote.slurm import submissions
from runner_resolver.storage.sharing import Sharing

# A launcher asks for its images before it submits its job, and may wait for each of them.
_BEFORE_SUBMISSION_SECONDS = 12 * 3600
# No job can ask for a replaced image, so it waits only for those that had it, also from outside the queue.
_REPLACED_SECONDS = 86400
# How old a job is taken to be at most, if Slurm does not say.
_OLDEST_DAYS = 7
_MEASURING_SECONDS, _REMOVAL_SECONDS = 120, 600


class StoredImage(NamedTuple):
    """`folder` is as the config spells it."""

    machine: str
    folder: str
    entry: SquashFile


def find_files(site: Site, machines: Machines, node_list: str | None) -> tuple[list[StoredImage], list[str]]:
    """Return the files, and what could not be looked at."""
    nodes = machines.nodes(node_list)
    seen_by = defaultdict(list)
    for folder in sorted(image_directories(site)):
        is_local = site.is_node_local(folder)
        nodes = nodes or (machines.partition() if is_local else [])
        for machine in nodes if is_local else [HERE]:
            seen_by[machine].append(folder)

    files: dict[tuple[str, str, str], StoredImage] = {}
    failures = []
    # Through a link, two folders may be one. Its files then count as those of the one with pre-staged images.
    staged = {folder for folder, kinds in image_directories(site).items() if not kinds <= IMPORTED}
    for machine, folder, rows in machines.look_at(seen_by, lambda folder: (list_folder, folder)):
        if isinstance(rows, MachineError):
            failures.append(f"{machine}: {rows}")
            continue
        for *fields, note in rows:
            entry = SquashFile._make([*fields, note and ImageNote._make(note)])
            key = machine, entry.real, os.path.basename(entry.path)
            if key not in files or folder in staged:
                files[key] = StoredImage(machine, folder, entry)
    return list(files.values()), list(dict.fromkeys(failures))


def find_leftovers(
    site: Site, machines: Machines, nodes: Iterable[str]
) -> tuple[list[StoredImage], list[str]]:
    """Return what enroot has left here and on some nodes, and what could not be looked at."""
    # Jobs on one node and on several may have different folders.
    settings = [enroot_folders(site.with_job(IS_MULTINODE=value)) for value in ("false", "true")]
    seen_by = dict.fromkeys((HERE, *nodes), (settings,))
    seconds = max(_MEASURING_SECONDS, machines.timeout)
    found: list[StoredImage] = []
    failures = []
    for machine, _, rows in machines.look_at(
        seen_by, lambda one: (leftovers.find, "enroot's folders", one), seconds
    ):
        if isinstance(rows, MachineError):
            failures.append(f"{machine}: {rows}")
        else:
            found += [StoredImage(machine, "", SquashFile._make(row)) for row in rows]
    return found, failures


def oldest_job(site: Site, timeout: float, warnings: list[str]) -> float | None:
    """Return when the oldest of the runners' jobs was submitted. Each has its runner's name."""
    if not site.facts.has_slurm:
        return None
    try:
        jobs = submissions(timeout)
    except NoAnswer as error:
        warnings.append(f"{error}; so what was used in the last {_OLDEST_DAYS} days is kept")
        return time.time() - _OLDEST_DAYS * 86400
    prefixes = tuple({runner_prefix(runner) for runner in all_runners(site.config)})
    return min((when for name, when in jobs if any(prefix in name for prefix in prefixes)), default=None)


def reasons_to_keep(
    files: list[StoredImage],
    needs: Needs,
    sharing: Sharing,
    unused_for: float,
    oldest: float | None,
) -> list[str | None]:
    """`oldest` is when the oldest job in the queue was submitted."""
    linked = {(found.machine, found.entry.real) for found in files if found.entry.kind == LINK}
    now = time.time()

    def reason(machine: str, folder: str, entry: SquashFile) -> str | None:
        if entry.kind in (LINK, OTHER):
            return "no image"
        if entry.kind in (leftovers.CACHE, leftovers.CONTAINER):
            return "enroot's own"
        if entry.is_busy:
            return "in use"
        if entry.kind in (PARTIAL, leftovers.PRIVATE):
            return None
        if needs.has(os.path.basename(entry.path)):
            return "needed"
        if (machine, entry.real) in linked or entry.real in sharing.linked:
            return "a link leads to it"
        if folder in sharing.staged and entry.kind != REPLACED and not entry.note:
            return "may be pre-staged"
        if not entry.was_imported:
            return "not imported by a launcher"
        if entry.used > now - (min(unused_for, _REPLACED_SECONDS) if entry.kind == REPLACED else unused_for):
            return "used lately"
        if oldest is not None and entry.used > oldest - _BEFORE_SUBMISSION_SECONDS:
            return "a job may still use it"
        if needs.unread_recipes and entry.kind != REPLACED:
            return "an unread recipe may name it"
        return None

    return [reason(*found) for found in files]


def remove_files(machines: Machines, files: Iterable[StoredImage]) -> dict[StoredImage, str]:
    """Return why each file that stays could not be removed."""
    on = grouped((found.machine, found) for found in files)

    def removal(found: StoredImage) -> Look:
        if found.entry.kind == leftovers.PRIVATE:
            return leftovers.remove, found.entry.path
        return remove, found.entry.path, found.entry.used

    results = machines.look_at(on, removal, max(_REMOVAL_SECONDS, machines.timeout))
    return {found: str(failure) for _, found, failure in results if failure}
