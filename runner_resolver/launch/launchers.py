"""What can be known of a launcher without running it. Above all: whether it is safe to run.

A launcher that is not on our library ignores DRY_RUN, and would allocate nodes.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from runner_resolver.errors import InvalidFile
from runner_resolver.files import read_bytes
from runner_resolver.launch.wire import PROTOCOL

_LIBRARY = "lib/launcher.sh"
_MAX_CHAIN = 8
# The usual ways to find a script's own folder.
_FOLDER = re.compile(r"""\$\((?:dirname|cd|realpath|readlink)\b[^()`;|&<>]*(?:&& *pwd(?: -P)? *)?\)""")
_WORD = r"""(?:"[^"`]*"|'[^']*'|[^\s"'`;|&<>()\\])*"""
_HARMLESS = re.compile(rf"(?:(?:set|shopt)(?: +[\w+-]+)+|(?:export +|readonly +)?\w+={_WORD})")
_SOURCE = re.compile(rf"(?:source|\.) +({_WORD})(?: *\|\| *exit(?: +\w+)?)?")
# Where the folder is a variable or one of the above, the rest of the path is taken from the launcher's own.
_BESIDE = re.compile(r"(?:\$FOLDER|\$\{[^}]*\}|\$\w+)(?:/runners)?/(lib/launcher\.sh|launch_[\w.+-]+\.sh)")


class Launcher(NamedTuple):
    """`files` are it and the launchers that it starts by sourcing. `obstacle` says why it is never run."""

    path: str
    files: list[str]
    obstacle: str | None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def revision_rows(self) -> list[tuple[str, int, str]]:
        """Return the file, line and arguments of each srt::use."""
        return [
            (path, number, found[1].strip())
            for path in self.files
            for number, line in enumerate(text_of(path).splitlines(), 1)
            if (found := re.match(r"[^#]*?\bsrt::use +([^;#]*)", line))
        ]


def text_of(path: str) -> str:
    return os.fsdecode(read_bytes(path))


def launcher_path(directory: str, runner: str) -> str:
    return os.path.normpath(os.path.join(directory, f"launch_{runner.partition('_')[0]}.sh"))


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
            return Launcher(path, files, f"its first command does not source {_LIBRARY}")
        return Launcher(path, files, _library_obstacle(directory))
    except InvalidFile as error:
        return Launcher(path, [file for file in files if file != error.path], str(error))


def _first_sourced(text: str) -> str | None:
    """Return the file that the first command sources, past comments, shell options and plain assignments."""
    for line in text.split("\n"):
        code = re.sub(r"(^|\s)#.*", "", line).strip()
        while (simpler := _FOLDER.sub("$FOLDER", code)) != code:
            code = simpler
        if "$(" in code:
            return None
        if found := _SOURCE.fullmatch(code):
            beside = _BESIDE.fullmatch(found[1].replace('"', ""))
            return beside[1] if beside else None
        if code and not _HARMLESS.fullmatch(code):
            return None
    return None


def _library_obstacle(directory: str) -> str | None:
    planner = os.path.join(directory, "lib/planner.sh")
    # An older release that was copied over a newer one leaves planner.sh behind, but does not load it.
    is_loaded = "library.sh" in text_of(os.path.join(directory, _LIBRARY))
    found = is_loaded and re.search(r"(?m)^readonly LAUNCHER_PROTOCOL=(\d+)", text_of(planner))
    if not found:
        return "its library is of a release that cannot give a plan"
    return "its library needs a newer resolver.pyz" if int(found[1]) > PROTOCOL else None
