"""What can be known of a launcher without running it. Above all: whether it is safe to run.

A launcher that is not on our library ignores DRY_RUN, and would allocate nodes.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.plan.calls import SRT_USE
from runner_resolver.plan.wire import MISMATCH, PROTOCOL

_LIBRARY = "lib/launcher.sh"
_MAX_CHAIN = 8
SOURCE_LINE = f'source "$(dirname -- "${{BASH_SOURCE[0]}}")/{_LIBRARY}"'
# The usual ways in which a script finds itself and its folder, and the mark that stands for each.
_OWN_PLACE = (
    (r"\$\{(?:BASH_SOURCE(?:\[0\])?|0)%/\*\}", "@FOLDER"),
    (r"\$\{(?:BASH_SOURCE(?:\[0\])?|0)\}|\$BASH_SOURCE\b|\$0", "@SELF"),
    (r'\$\(dirname(?: --)? "?@SELF"?\)', "@FOLDER"),
    (r'\$\((?:realpath|readlink -f)(?: --)? "?(@SELF|@FOLDER)"?\)', r"\1"),
    (r'\$\(cd(?: -P)?(?: --)? "?@FOLDER"? *&& *pwd(?: -P)? *\)', "@FOLDER"),
)
_WORD = r"""(?:"[^"`]*"|'[^']*'|[^\s"'`;|&<>()\\])*"""
_OPTIONS = re.compile(r"(?:set|shopt)(?: +[\w-]+)+")
_ASSIGNMENT = re.compile(rf"(?:export +|readonly +)?(\w+)=({_WORD})")
_SOURCE = re.compile(rf"(?:source|\.) +({_WORD})(?: *\|\| *exit(?: +\w+)?)?")
_BESIDE = re.compile(r"@FOLDER/(lib/launcher\.sh|launch_[\w.+-]+\.sh)")


class Launcher(NamedTuple):
    """`files` are it and the launchers that it starts by sourcing. `obstacle` says why it is never run."""

    path: str
    files: list[str]
    obstacle: str | None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def is_astray(self) -> bool:
        """Say whether it is meant for a library that could give its plan, but may not be run."""
        directory = os.path.dirname(self.path)
        is_meant = self.obstacle and re.search(r"(?m)^[^#\n]*lib/launcher\.sh", self.text())
        return bool(is_meant) and has_library(directory) and not _library_obstacle(directory)

    def branches_on(self, variable: str) -> bool:
        return bool(
            re.search(rf"(?m)^[^#\n]*(?:\[|\(\(|\bcase |\btest ) ?[^#\n\]]*\b{variable}\b", self.text())
        )

    def text(self) -> str:
        return "".join(map(text_of, self.files))

    def revision_rows(self) -> list[tuple[str, int, str]]:
        """Return the file, line and arguments of each call that names a revision."""
        return [
            (path, number, found[1].strip())
            for path in self.files
            for number, line in enumerate(text_of(path).splitlines(), 1)
            if (found := re.match(rf"[^#]*?\b{SRT_USE.name} +([^;#]*)", line))
        ]


def launcher_path(directory: str, runner: str) -> str:
    return os.path.normpath(os.path.join(directory, f"launch_{runner_prefix(runner)}.sh"))


def has_library(directory: str) -> bool:
    return os.path.isfile(os.path.join(directory, _LIBRARY))


def inspect(path: str) -> Launcher:
    directory, files = os.path.dirname(path), [path]
    try:
        while (
            (sourced := _first_sourced(text_of(files[-1])))
            and sourced != _LIBRARY
            and len(files) < _MAX_CHAIN
        ):
            files.append(os.path.join(directory, sourced))
        if sourced != _LIBRARY:
            return Launcher(path, files, f"its first command is not: {SOURCE_LINE}")
        return Launcher(path, files, _library_obstacle(directory))
    except InvalidFile as error:
        return Launcher(path, [file for file in files if file != error.path], str(error))


def _first_sourced(text: str) -> str | None:
    """Return the file that the first command sources, past comments, shell options and plain assignments."""
    places: dict[str, str] = {}
    for line in text.split("\n"):
        code = _with_marks(re.sub(r"(^|[ \t])#.*", "", line).strip(" \t"), places)
        if "$(" in code:
            return None
        if found := _SOURCE.fullmatch(code):
            beside = _BESIDE.fullmatch(found[1].replace('"', ""))
            return beside[1] if beside else None
        if found := _ASSIGNMENT.fullmatch(code):
            places[found[1]] = found[2].replace('"', "")
        elif code and not _OPTIONS.fullmatch(code):
            return None
    return None


def _with_marks(code: str, places: dict[str, str]) -> str:
    marks = {name: value for name, value in places.items() if value in ("@SELF", "@FOLDER")}
    code = re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda found: marks.get(found[1] or found[2], found[0]), code)
    while True:
        before = code
        for pattern, mark in _OWN_PLACE:
            code = re.sub(pattern, mark, code)
        if code == before:
            return code


def _library_obstacle(directory: str) -> str | None:
    planner = os.path.join(directory, "lib/planner.sh")
    # An older release that was copied over a newer one leaves planner.sh behind, but does not load it.
    is_loaded = "library.sh" in text_of(os.path.join(directory, _LIBRARY))
    found = is_loaded and re.search(r"(?m)^readonly LAUNCHER_PROTOCOL=(\d+)", text_of(planner))
    return None if found and int(found[1]) == PROTOCOL else MISMATCH
