"""`stage images`: which images each machine lacks, and the order in which they are imported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.findings import Progress
from runner_resolver.node.image_files import THERE, survey
from runner_resolver.storage.importer import Importer
from runner_resolver.storage.needs import Need
from runner_resolver.storage.remote.machines import ANY_NODE, FAILED, HERE, Busy, MachineError, Machines

TO_IMPORT, TO_RENEW, NOT_PRE_STAGED = "to import", "to renew", "not pre-staged"


class ImageTask(NamedTuple):
    """`machine` is the one that sees the file, and `settings` are added to the importer's."""

    need: Need
    machine: str
    state: str
    text: str = ""
    settings: tuple[str, ...] = ()


def find_tasks(
    machines: Machines, importer: Importer, needs: list[Need], nodes: list[str], renews_all: bool
) -> list[ImageTask]:
    """A tag that is meant to move is left to the importer, as in a launch. `renews_all` takes every tag."""
    seen_by = grouped((one, need) for need in needs for one in (nodes if need.is_node_local else [HERE]))
    imported = [need for need in needs if need.image.import_arguments]
    references_of_file = Counter(need.file for need in imported)
    moving = [need for need in imported if importer.is_meant_to_move(need.image.uri)]

    def task(need: Need, machine: str, found: object) -> ImageTask:
        if references_of_file[need.file] > 1:
            why = "another reference has this file too; name one by its digest"
            return ImageTask(need, machine, FAILED, why)
        if isinstance(found, MachineError) and not (isinstance(found, Busy) and need in imported):
            return ImageTask(need, machine, FAILED, str(found))
        if need not in imported:
            return ImageTask(need, machine, THERE if found == THERE else NOT_PRE_STAGED)
        if renews_all and "sha256:" not in need.image.uri and (found == THERE or isinstance(found, Busy)):
            return ImageTask(need, machine, TO_RENEW, settings=("mode=renew",))
        if found == THERE and need in moving:
            return ImageTask(need, machine, TO_RENEW, "if its tag has moved")
        return ImageTask(need, machine, THERE if found == THERE else TO_IMPORT)

    answers = machines.look_at(seen_by, lambda need: (survey, need.file, need.image.uri))
    return [task(need, machine, found) for machine, need, found in answers]


def import_all(
    machines: Machines,
    importer: Importer,
    tasks: list[ImageTask],
    nodes: list[str],
    at_once: int,
    on_end: Callable[[str, ImageTask], None],
    progress: Progress,
) -> list[ImageTask]:
    """Return the tasks as they have ended. `on_end` is told each, with the machine that ran it."""
    pending = [task for task in tasks if task.state in (TO_IMPORT, TO_RENEW)]
    ended: dict[ImageTask, ImageTask] = {}

    def work_through(queue: tuple[str, list[ImageTask]]) -> None:
        machine, own = queue
        out_of_reach = None
        for task in own:
            try:
                if out_of_reach:
                    raise out_of_reach
                state = importer.run(machines, machine, [*task.need.image.import_arguments, *task.settings])
                ended[task] = task._replace(state=state, text="")
            except MachineError as error:
                out_of_reach = error if isinstance(error, Busy) else None
                ended[task] = task._replace(state=FAILED, text=str(error))
            on_end(machine, ended[task])
            progress(len(ended), len(pending))

    if pending:
        progress(0, len(pending))
        machines.each(work_through, _queues(pending, nodes, at_once), at_once)
    return [ended.get(task, task) for task in tasks]


def _queues(tasks: list[ImageTask], nodes: list[str], at_once: int) -> list[tuple[str, list[ImageTask]]]:
    """A machine imports one image at a time, as each takes all its cores. Slurm spreads the shared ones."""

    def queue_of(number: int, task: ImageTask) -> tuple[str, int]:
        if task.machine != HERE or task.need.image.how != "compute":
            return task.machine, 0
        return (nodes[number % len(nodes)], 0) if nodes else (ANY_NODE, number % at_once)

    queues = grouped((queue_of(number, task), task) for number, task in enumerate(tasks))
    return [(machine, own) for (machine, _), own in queues.items()]
