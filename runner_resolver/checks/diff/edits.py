"""Which files differ between two checkouts, and which of those edits no job's comparison accounts for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.plans import CONTENT, Difference
from runner_resolver.jobs.workflows import WORKFLOWS, without_constants
from runner_resolver.recipe.document import Document
from runner_resolver.scripts.reader import parse
from runner_resolver.scripts.starts import SHELL_ENDINGS
from runner_resolver.scripts.tree import Script, Text

# With what they run, these make the jobs and their plans. Our own code stands in for them in both checkouts.
_MACHINERY = (*WORKFLOWS, "utils/matrix_logic/generate_sweep_configs.py", "resolver.pyz")


class Edits:
    """`changed` has each edited file that is watched, or that a job of either checkout has `used`."""

    def __init__(self, old: Files, new: Files, used: Iterable[str]) -> None:
        self._sides = old, new
        used = set(used)
        sweeps = old.workflows_that_use(WORKFLOWS) | new.workflows_that_use(WORKFLOWS)
        machinery = {name for name in (*_MACHINERY, *sweeps) if old.digest(name) and new.digest(name)}
        untied = machinery.union(
            *(side.reached(name) for side in self._sides for name in machinery),
            *(side.of_unplanned_jobs() for side in self._sides),
        )
        self._watched = untied.union(*(side.watched | side.beside(used | untied) for side in self._sides))
        self.changed = {
            name: Difference(CONTENT + name, old.digest(name), new.digest(name))
            for name in self._watched.union(used)
            if old.digest(name) != new.digest(name) and (old.has(name) or new.has(name))
        }

    def left_over(self, explained: set[str]) -> list[str]:
        """A workflow's constants are compared as the jobs' variables."""
        names = (self.changed.keys() & self._watched) - explained
        return sorted(name for name in names if not self._differs_in_constants(name))

    def differs_in_comments(self, name: str) -> bool:
        """Say whether the edit of a shell file or of YAML is one of comments and empty lines alone."""
        if not all(side.digest(name) for side in self._sides):
            return False
        if name.endswith((".yaml", ".yml")):
            return self._has_same_data(name)
        return name.endswith(SHELL_ENDINGS) and self._has_same_code(name)

    def _has_same_data(self, name: str) -> bool:
        try:
            old, new = (Document(side.path_of(name)) for side in self._sides)
        except InvalidFile:
            return False
        return old.text != new.text and repr(old.data) == repr(new.data)

    def _has_same_code(self, name: str) -> bool:
        """Bash is always told to run a launcher, so the mode of that does not matter."""
        is_same_mode = len({os.access(side.path_of(name), os.X_OK) for side in self._sides}) == 1
        old, new = (parse(text_of(side.path_of(name))) for side in self._sides)
        if old.text == new.text or old.problem or new.problem:
            return False
        return (is_same_mode or self._sides[1].is_launcher(name)) and _code_of(old) == _code_of(new)

    def _differs_in_constants(self, name: str) -> bool:
        if name not in WORKFLOWS:
            return False
        try:
            old, new = (without_constants(side.path_of(name)) for side in self._sides)
        except InvalidFile:
            return False
        return old == new


def _code_of(script: Script) -> list[object]:
    """Return a script's lines of code, and all that a comment or an empty line may alter.

    That is the directives of the kernel and of Slurm, where each command ends, and the text of strings.
    """
    directives = re.findall(r"(?m)\A#!.*|^#SBATCH.*", script.text)
    lines = [line.rstrip(" \t") for line in script.code if line.strip(" \t")]
    texts = [
        [part.value for word in command.all_words() for part in word.all_parts() if isinstance(part, Text)]
        for command in script.commands
    ]
    return [directives, lines, texts]
