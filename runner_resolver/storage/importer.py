"""Runs the launchers' own importer, runners/lib/import_image.sh, and reads what it says."""

from __future__ import annotations

from collections.abc import Sequence

from runner_resolver.base.errors import UsageError
from runner_resolver.base.files import decode, may_exist, read_bytes
from runner_resolver.base.process import Program, run
from runner_resolver.node.image_files import THERE
from runner_resolver.storage.remote.machines import WORK_SECONDS, MachineError, Machines

IMPORTED = "imported"
_ASKING_SECONDS = 60


class Importer:
    """It travels as text, since a compute node may not see the checkout."""

    def __init__(self, launchers: str) -> None:
        path = f"{launchers}/lib/import_image.sh"
        if not may_exist(path):
            raise UsageError(f"an import needs {path}; run this at the top of a checkout with our launchers")
        self._words = ["bash", "-c", decode(read_bytes(path), path), "import_image"]

    def is_meant_to_move(self, uri: str) -> bool:
        return run([*self._words, uri], _ASKING_SECONDS).status == 0

    def run(
        self, machines: Machines, machine: str, words: Sequence[str], silence: float = WORK_SECONDS
    ) -> str:
        """Return IMPORTED or THERE. srun may end with 0 when its node fails, so only those words count."""
        said = [""]
        try:
            machines.run(machine, Program([*self._words, *words], is_shielded=True), said.append, silence)
        except MachineError as error:
            raise type(error)(str(error).removeprefix("import: error: ")) from None
        for line in said:
            state, _, text = line.removeprefix("import: ").partition(": ")
            if state in (IMPORTED, THERE):
                return state
            if state == "not renewed":
                raise MachineError(f"the old build stays: {text}")
        raise MachineError(f"the import was cut off: {said[-1]}")
