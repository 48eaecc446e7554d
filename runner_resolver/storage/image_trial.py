"""`doctor --try-image`: imports and starts an image in each way in which the cluster's jobs do."""

from __future__ import annotations

import os
from collections.abc import Iterator

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, UNCHECKED, Finding
from runner_resolver.base.process import Program
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.lookup.site import Site
from runner_resolver.node.health import OK
from runner_resolver.plan.plan import Image
from runner_resolver.plan.steps import find_image
from runner_resolver.storage.importer import Importer
from runner_resolver.storage.remote.machines import ANY_NODE, HERE, Busy, MachineError, Machines

_QUEUE_SECONDS = _SILENT_SECONDS = 300
_AT_ONCE = 4
_STARTED = "resolver: the container runs"
_WITH_DOCKER = """
docker image inspect "$1" &> /dev/null || trap 'docker image rm "$1" &> /dev/null' EXIT
docker run --rm --entrypoint=echo "$1" "$2"
"""


def try_image(
    site: Site, reference: str, importer: Importer, nodes: list[str], timeout: float
) -> list[Finding]:
    kinds = [site.with_job(IS_MULTINODE=switch) for switch in ("true", "false")]
    try:
        trials = {find_image(one, reference): one for one in kinds}
    except NoAnswer as error:
        return [rules.CONTAINER_START.found(str(error), subject=reference)]
    ways = [(image, one) for image, one in trials.items() if image.how != "pre-staged"]
    if not ways:
        message = "jobs would not import it, as their images are pre-staged"
        return [rules.CONTAINER_START.found(message, subject=reference, severity=UNCHECKED)]
    return [found for image, one in ways for found in _try(one, image, importer, nodes, timeout)]


def _try(site: Site, image: Image, importer: Importer, nodes: list[str], timeout: float) -> Iterator[Finding]:
    machines, cleaners = Machines(site, timeout, max(timeout, _QUEUE_SECONDS)), Machines(site, timeout)
    is_local = image.file is not None and site.is_node_local(image.file)
    if nodes or is_local:
        nodes = machines.in_service(nodes or machines.partition())[: len(nodes) or 1]
        cleaners.in_service(nodes)
    # A folder of its own takes the importer's lock and note too, and touches no image of a job.
    stem = f"{os.path.dirname(image.file or '')}/.doctor.{os.urandom(4).hex()}"
    folders = {node: f"{stem}.{at}" for at, node in enumerate(nodes or [ANY_NODE])}

    def attempt(node: str) -> None:
        name = image.uri.removeprefix("docker://")
        if not site.facts.has_slurm:
            name = ImageReference(image.reference).text.replace("#", "/", 1)
            return _start_container(machines, HERE, "bash", "-c", _WITH_DOCKER, "bash", name, _STARTED)
        if image.import_arguments:
            name, (uri, _, *settings) = f"{folders[node]}/image.sqsh", image.import_arguments
            importer.run(
                machines, HERE if image.how == "login" else node, [uri, name, *settings], _SILENT_SECONDS
            )
        options = [*site.texts(site.facts.slurm.srun_options), "--no-container-entrypoint"]
        return _start_container(machines, node, *options, f"--container-image={name}", "echo", _STARTED)

    def clean_up(node: str) -> None:
        removal = Program(["rm", "-rf", "--", folders[node]])
        cleaners.run(node if is_local else HERE, removal, lambda _: None, timeout, is_look=True)

    try:
        outcomes = machines.each(attempt, list(folders), _AT_ONCE)
    finally:
        cleaned = cleaners.each(clean_up, list(folders) if image.import_arguments else [])
    for node, outcome in zip(folders, outcomes):
        severity = UNCHECKED if isinstance(outcome, Busy) else ERROR if outcome else OK
        way = f"import: {image.how}, on {node}" if site.facts.has_slurm else "with Docker"
        yield rules.CONTAINER_START.found(
            f"{outcome or 'it starts'} ({way})", "", None, image.reference, severity
        )
    for folder, failure in zip(folders.values(), cleaned):
        if failure:
            yield rules.CONTAINER_START.found(
                f"it may be left: {failure}", subject=folder, severity=UNCHECKED
            )


def _start_container(machines: Machines, machine: str, *words: str) -> None:
    """srun may end with 0 when its node fails, so only the program's own word counts."""
    said: list[str] = []
    try:
        machines.run(machine, Program(words, is_shielded=True), said.append, _SILENT_SECONDS)
    except MachineError as error:
        causes = [line for line in said if "[ERROR]" in line or "curl:" in line or "pyxis:" in line]
        raise type(error)("; ".join(dict.fromkeys([*causes[-3:], str(error)]))) from None
    if not any(line.startswith(_STARTED) for line in said):
        raise MachineError("it ended without an answer")
