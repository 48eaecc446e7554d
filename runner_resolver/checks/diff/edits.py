"""Which files differ between two checkouts, and which of those edits no job's comparison accounts for."""

from __future__ import annotations

import re
from collections.abc import Iterable

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.plans import CONTENT, Difference
from runner_resolver.jobs.workflows import WORKFLOWS, without_constants

# These make the jobs and their plans. Both checkouts are judged by our own code in their place.
_MACHINERY = (
    *WORKFLOWS,
    ".github/workflows/run-sweep.yml",
    "utils/matrix_logic/generate_sweep_configs.py",
    "resolver.pyz",
)
_TOKEN = re.compile(
    r"""
      (?<!<) <<-? [ ]* ['"\\]? (?P<mark>\w+) .*? (?: \n\t* (?P=mark) (?=\n) | \Z )  # A here-document.
    | '[^']*' | "(?: \\. | [^"\\] )*" | \\.                                         # Quoted text.
    | (?: \A\#! | (?<=\n)\#SBATCH ) [^\n]*                                          # Directives.
    | (?P<comment> (?<!\S) \# [^\n]* )
    | [^\s'"\\<]+ | .
    """,
    re.VERBOSE | re.DOTALL,
)


class Edits:
    """`changed` has each edited file that is watched, or that a job of either checkout has `used`."""

    def __init__(self, old: Files, new: Files, used: Iterable[str]) -> None:
        self._sides = old, new
        machinery = {name for name in _MACHINERY if old.digest(name) and new.digest(name)}
        self._watched = old.watched | new.watched | machinery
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
        """Say whether a launcher, which Bash is always told to run, has the same code as before."""
        if not all(side.is_launcher(name) for side in self._sides):
            return False
        old, new = (text_of(side.path_of(name)) for side in self._sides)
        return old != new and _code_of(old) == _code_of(new)

    def _differs_in_constants(self, name: str) -> bool:
        if name not in WORKFLOWS:
            return False
        try:
            old, new = (without_constants(side.path_of(name)) for side in self._sides)
        except InvalidFile:
            return False
        return old == new


def _code_of(text: str) -> list[list[str]]:
    """Return the tokens of each line of a script that has any, without comments and spaces at its end."""
    lines: list[list[str]] = [[]]
    for token in _TOKEN.finditer(f"{text}\n"):
        if token[0] == "\n":
            while lines[-1][-1:] in ([" "], ["\t"]):
                lines[-1].pop()
            lines.append([])
        elif not token["comment"]:
            lines[-1].append(token[0])
    return [line for line in lines if line]
