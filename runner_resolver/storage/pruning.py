"""The squash files of a whole cluster, and which of them may go."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.lookup.images import IMPORTED, enroot_folders, image_directories
from runner_resolver.lookup.site import Site
from runner_resolver.node import leftovers
from runner_resolver.node.image_files import LINK, OTHER, PARTIAL, REPLACED, Entry, Note, inventory, remove
from runner_resolver.storage.remote.machines import HERE, Failure, Look, Machines

# A launcher asks for its images before it submits its job, and may wait for each of them.
_BEFORE_SUBMISSION_SECONDS = 12 * 3600
# No job can ask for a replaced image, so it waits only for those that had it, also from outside the queue.
_REPLACED_SECONDS = 86400
_MEASURING_SECONDS, _REMOVAL_SECONDS = 120, 600


class Found(NamedTuple):
    """`may_be_staged` says that jobs expect pre-staged images in its directory."""

    machine: str
    entry: Entry
    may_be_staged: bool


def neighbours(site: Site) -> list[Site]:
    """Return the cluster, and those whose images have one of its directories and maybe the same disk."""
    others = (Site(site.config, name, site.job, site.probe) for name in site.config.clusters())
    ours = image_directories(site).keys()
    return [
        site,
        *(one for one in others if one.cluster != site.cluster and ours & image_directories(one).keys()),
    ]


def find_files(site: Site, machines: Machines, node_list: str | None) -> tuple[list[Found], list[str]]:
    """Return the files, and what could not be looked at."""
    directories, nodes = image_directories(site), machines.nodes(node_list)
    staged = {
        directory
        for one in neighbours(site)
        for directory, kinds in image_directories(one).items()
        if not kinds <= IMPORTED
    }
    seen_by = defaultdict(list)
    for directory in sorted(directories):
        is_local = site.is_node_local(directory)
        nodes = nodes or (machines.partition() if is_local else [])
        for machine in nodes if is_local else [HERE]:
            seen_by[machine].append(directory)

    files: dict[tuple[str, str, str], Found] = {}
    failures = []
    for machine, directory, rows in machines.look_at(seen_by, lambda directory: (inventory, directory)):
        if isinstance(rows, Failure):
            failures.append(f"{machine}: {rows}")
            continue
        for *fields, note in rows:
            entry = Entry._make([*fields, note and Note._make(note)])
            # Through a link, two directories may be one.
            key = machine, entry.real, os.path.basename(entry.path)
            if key not in files or directory in staged:
                files[key] = Found(machine, entry, directory in staged)
    return list(files.values()), list(dict.fromkeys(failures))


def find_leftovers(site: Site, machines: Machines, nodes: Iterable[str]) -> tuple[list[Found], list[str]]:
    """Return what enroot has left here and on some nodes, and what could not be looked at."""
    # Jobs on one node and on several may have different folders.
    settings = [enroot_folders(site.with_job(IS_MULTINODE=value)) for value in ("false", "true")]
    seen_by = dict.fromkeys((HERE, *nodes), (settings,))
    seconds = max(_MEASURING_SECONDS, machines.timeout)
    found: list[Found] = []
    failures = []
    for machine, _, rows in machines.look_at(
        seen_by, lambda one: (leftovers.find, "enroot's folders", one), seconds
    ):
        if isinstance(rows, Failure):
            failures.append(f"{machine}: {rows}")
        else:
            found += [Found(machine, Entry._make(row), False) for row in rows]
    return found, failures


def reasons_to_keep(
    files: list[Found],
    is_needed: Callable[[str], bool],
    has_unread_recipes: bool,
    unused_for: float,
    oldest_job: float | None,
) -> list[str | None]:
    """`is_needed` takes a file's name. `oldest_job` is when the oldest job in the queue was submitted."""
    linked = {(found.machine, found.entry.real) for found in files if found.entry.kind == LINK}
    now = time.time()

    def reason(machine: str, entry: Entry, may_be_staged: bool) -> str | None:
        if entry.kind in (LINK, OTHER):
            return "no image"
        if entry.kind in (leftovers.CACHE, leftovers.CONTAINER):
            return "enroot's own"
        if entry.is_busy:
            return "in use"
        if entry.kind in (PARTIAL, leftovers.PRIVATE):
            return None
        if is_needed(os.path.basename(entry.path)):
            return "needed"
        if (machine, entry.real) in linked:
            return "a link leads to it"
        if may_be_staged and entry.kind != REPLACED and not entry.note:
            return "may be pre-staged"
        if not entry.is_container:
            return "not known as a container"
        if entry.used > now - (min(unused_for, _REPLACED_SECONDS) if entry.kind == REPLACED else unused_for):
            return "used lately"
        if oldest_job is not None and entry.used > oldest_job - _BEFORE_SUBMISSION_SECONDS:
            return "a job may still use it"
        if has_unread_recipes and entry.kind != REPLACED:
            return "an unread recipe may name it"
        return None

    return [reason(*found) for found in files]


def remove_files(machines: Machines, files: Iterable[Found]) -> dict[Found, str]:
    """Return why each file that stays could not be removed."""
    on = grouped((found.machine, found) for found in files)

    def removal(found: Found) -> Look:
        if found.entry.kind == leftovers.PRIVATE:
            return leftovers.remove, found.entry.path
        return remove, found.entry.path, found.entry.used

    results = machines.look_at(on, removal, max(_REMOVAL_SECONDS, machines.timeout))
    return {found: str(failure) for _, found, failure in results if failure}
