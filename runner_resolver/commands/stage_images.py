"""`stage images`."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer, printable
from runner_resolver.base.process import Program
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.on_machines import at_once, machines_of
from runner_resolver.commands.planned_images import planned, some
from runner_resolver.commands.terminal import count, progress, text_table
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.fleet.needs import Need
from runner_resolver.node.image_files import THERE, survey
from runner_resolver.remote.machines import ANY_NODE, FAILED, HERE, Busy, Failure, Machines

_TO_IMPORT, _TO_RENEW, _IMPORTED, _MISSING = "to import", "to renew", "imported", "not pre-staged"


class _Task(NamedTuple):
    """`machine` is the one that sees the file."""

    need: Need
    machine: str
    state: str
    text: str = ""


def stage(call: Invocation) -> int:
    arguments, parallel = call.arguments, at_once(call)
    site, needs = planned(call, with_neighbours=False)
    machines, images = machines_of(call, site), needs.images
    call.warnings += some([f"refused, so nothing is staged for it: {why}" for why in needs.refused])
    call.warnings += some([f"not planned: {why}" for why in needs.unplanned])
    call.tell_warnings()
    if (only := arguments.get("--image")) is not None:
        uri = f"docker://{ImageReference(only).pyxis_name()}"
        if not (images := [need for need in images if need.image.uri == uri]):
            raise NoAnswer(f"--image {only!r}: no planned job on {site.cluster} has a squash file of it")
    nodes = machines.nodes(arguments.get("--nodes"))
    if not nodes and any(need.is_node_local for need in images):
        nodes = machines.partition()

    tasks = _survey(machines, images, nodes, arguments.has("--renew"))
    if arguments.format == "text" and tasks:
        rows = [(one.need.image.reference, one.need.file, one.machine, _said(one)) for one in tasks]
        call.print(text_table(("reference", "file", "on", "state"), rows))
    if not arguments.has("--dry-run") and any(task.state in (_TO_IMPORT, _TO_RENEW) for task in tasks):
        with open(needs.importer, encoding="utf-8") as file:
            tasks = _import_all(call, machines, file.read(), tasks, nodes, parallel)

    states = Counter(task.state for task in tasks)
    if arguments.format == "json":
        listed = [
            {
                "reference": need.image.reference,
                "file": need.file,
                "machine": on,
                "state": state,
                "text": text,
            }
            for need, on, state, text in tasks
        ]
        call.print_json(
            {"jobs": needs.jobs, "images": listed, "refused": needs.refused, "unplanned": needs.unplanned}
        )
    else:
        summary = ", ".join(f"{number} {state}" for state, number in states.items()) or "no squash file"
        call.print(f"{count(needs.jobs, 'job')} on {site.cluster}: {summary}")
    return int(bool(states[FAILED] or states[_MISSING] or needs.unplanned or needs.refused))


def _said(task: _Task) -> str:
    return f"{task.state}: {task.text}" if task.text else task.state


def _survey(machines: Machines, images: list[Need], nodes: list[str], renews: bool) -> list[_Task]:
    seen_by = defaultdict(list)
    for need in images:
        for machine in nodes if need.is_node_local else [HERE]:
            seen_by[machine].append(need)
    uris = Counter(need.file for need in images if need.image.import_arguments)

    def look(machine: str) -> list[object]:
        return machines.look(machine, [(survey, need.file, need.image.uri) for need in seen_by[machine]])

    def task(need: Need, machine: str, found: object) -> _Task:
        if uris[need.file] > 1:
            return _Task(need, machine, FAILED, "another reference has this file too; name one by its digest")
        if isinstance(found, Failure) and not (isinstance(found, Busy) and need.image.import_arguments):
            return _Task(need, machine, FAILED, str(found))
        if not need.image.import_arguments:
            return _Task(need, machine, THERE if found == THERE else _MISSING)
        if renews and "sha256:" not in need.image.uri and (found == THERE or isinstance(found, Busy)):
            return _Task(need, machine, _TO_RENEW)
        return _Task(need, machine, THERE if found == THERE else _TO_IMPORT)

    return [
        task(need, machine, answer if isinstance(answer, Failure) else answer[at])
        for machine, answer in zip(seen_by, machines.each(look, list(seen_by)))
        for at, need in enumerate(seen_by[machine])
    ]


def _outcome(said: list[str]) -> str:
    """srun may end with 0 when its node fails, so only the importer's own word counts."""
    for state in (_IMPORTED, THERE):
        if any(line.startswith(f"import: {state}: ") for line in said):
            return state
    raise Failure(f"the import was cut off: {said[-1]}")


def _import_all(
    call: Invocation, machines: Machines, importer: str, tasks: list[_Task], nodes: list[str], parallel: int
) -> list[_Task]:
    """A machine imports one image at a time, as each takes all its cores. Slurm spreads the shared ones."""
    queues: dict[tuple[str, int], list[int]] = defaultdict(list)
    for at, (need, machine, state, _) in enumerate(tasks):
        if state in (_TO_IMPORT, _TO_RENEW):
            if machine == HERE and need.image.how == "compute":
                machine = nodes[at % len(nodes)] if nodes else ANY_NODE
            queues[machine, at % parallel if machine == ANY_NODE else 0].append(at)
    ended: dict[int, _Task] = {}

    def work(key: tuple[str, int]) -> None:
        out_of_reach = None
        for at in queues[key]:
            task, said = tasks[at], [""]
            mode = ["mode=renew"] if task.state == _TO_RENEW else []
            words = ["bash", "-c", importer, "import_image", *task.need.image.import_arguments, *mode]
            try:
                if out_of_reach:
                    raise out_of_reach
                machines.run(key[0], Program(words, is_shielded=True), said.append)
                ended[at] = task._replace(state=_outcome(said))
            except Failure as error:
                out_of_reach = error if isinstance(error, Busy) else None
                causes = [line for line in said if line.startswith(("[ERROR]", "curl:"))][-1:]
                text = "; ".join([str(error).removeprefix("import: error: "), *causes])
                ended[at] = task._replace(state=FAILED, text=text)
            if call.arguments.format == "text":
                call.print(printable(f"{task.need.image.reference} on {key[0]}: {_said(ended[at])}"))
            update(len(ended), sum(map(len, queues.values())))

    with progress(call, "importing") as update:
        update(0, 1)
        machines.each(work, list(queues), parallel)
    return [ended.get(at, task) for at, task in enumerate(tasks)]
