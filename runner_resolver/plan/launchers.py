"""What can be known of a launcher without running it. Above all: whether it is safe to run.

A launcher that is not on our library ignores DRY_RUN, and would allocate nodes.
"""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.base.findings import Finding
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.plan.wire import MISMATCH, PROTOCOL
from runner_resolver.scripts.ask_bash import complaint
from runner_resolver.scripts.reader import parse_cached, read
from runner_resolver.scripts.tree import Arithmetic, Command, Problem, Text
from runner_resolver.scripts.values import PLACE_FINDERS, Values

_LIBRARY = "lib/launcher.sh"
_MAX_CHAIN = 8
SOURCE_LINE = f'source "$(dirname -- "${{BASH_SOURCE[0]}}")/{_LIBRARY}"'
_OPTION = re.compile(r"[\w-]+")
_BESIDE = re.compile(r"lib/launcher\.sh|launch_[\w.+-]+\.sh")
_TESTS = ("[[", "[", "test", "((", "case")


class Launcher(NamedTuple):
    """`files` are it and the launchers that it starts by sourcing. `obstacle` says why it is never run."""

    path: str
    files: list[str]
    obstacle: str | None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def is_meant_for_library(self) -> bool:
        """Say whether it names a library that could give its plan, and yet may not be run."""
        directory = os.path.dirname(self.path)
        if not self.obstacle or not has_library(directory) or _library_obstacle(directory):
            return False
        return any(_LIBRARY in line for path in self.files for line in read(path).code)

    def branches_on(self, variable: str) -> bool:
        """Say whether it tests a variable. One that cannot be read to its end may test any."""
        scripts = list(map(read, self.files))
        tested = [word.written for script in scripts for test in script.named(*_TESTS) for word in test.words]
        tested += [
            part.written
            for script in scripts
            for command in script.commands
            for word in command.all_words()
            for part in word.all_parts()
            if isinstance(part, Arithmetic)
        ]
        return any(one.problem for one in scripts) or variable in re.findall(r"\w+", " ".join(tested))

    def text(self) -> str:
        return "".join(map(text_of, self.files))


def syntax_error(path: str) -> Finding | None:
    """Bash reads a script as it goes, so a job may never reach the broken part."""
    try:
        problem = complaint(text_of(path), has_extglob=True)
    except InvalidFile as error:
        problem = Problem(0, error.problem)
    if problem is None:
        return None
    return rules.LAUNCHER_SYNTAX.found(problem.message, path, problem.line or None, os.path.basename(path))


def launcher_path(directory: str, runner: str) -> str:
    return os.path.normpath(os.path.join(directory, f"launch_{runner_prefix(runner)}.sh"))


def has_library(directory: str) -> bool:
    return os.path.isfile(os.path.join(directory, _LIBRARY))


def inspect(path: str) -> Launcher:
    directory, files = os.path.dirname(path), [path]
    try:
        while (sourced := _first_sourced(files[-1])) and sourced != _LIBRARY and len(files) < _MAX_CHAIN:
            files.append(os.path.join(directory, sourced))
        if sourced != _LIBRARY:
            return Launcher(path, files, f"its first command is not: {SOURCE_LINE}")
        return Launcher(path, files, _library_obstacle(directory))
    except InvalidFile as error:
        return Launcher(path, [file for file in files if file != error.path], str(error))


def _first_sourced(path: str) -> str | None:
    """Return the file beside it that the first command sources, past shell options and plain assignments."""
    own = os.path.abspath(path)
    values = Values({"0": own, "BASH_SOURCE": own}, trusts_defaults=False)
    for command in parse_cached(text_of(path)).body:
        if not (_is_harmless(command) and command.is_unconditional and _stops_on_failure(command)):
            return None
        if command.name in ("source", ".") and len(command.words) == 2 and not command.assignments:
            before, _, name = values.text(command.words[1]).partition(os.path.join(os.path.dirname(own), ""))
            return name if not before and _BESIDE.fullmatch(name) else None
        if command.name in ("set", "shopt"):
            if not all(_OPTION.fullmatch(word.written) for word in command.words):
                return None
        elif command.keyword or [word.text for word in command.words] not in ([], ["export"], ["readonly"]):
            return None
        values.take(command)
    return None


def _is_harmless(command: Command) -> bool:
    """Say whether expanding its words runs only the programs that find a place, and writes nothing."""
    parts = [part for word in command.all_words() for part in word.all_parts()]
    inner = [one for substitution in command.substitutions for one in substitution.body]
    return (
        all(one.target.written == os.devnull for one in command.redirects)
        and not any(isinstance(part, Arithmetic) for part in parts)
        and not any(isinstance(part, Text) and re.search(r"\$\(|`", part.value) for part in parts)
        and all(one.name in PLACE_FINDERS and _is_harmless(one) for one in inner)
    )


def _stops_on_failure(command: Command) -> bool:
    """A dry run has -e, which does not hold before && or ||."""
    if command.ended_by == "||" and (handler := command.following):
        return handler.name == "exit" and _is_harmless(handler) and handler.ended_by in ("\n", ";")
    return command.ended_by in ("\n", ";")


def protocol_of(directory: str) -> int | None:
    """Return the protocol that the library beside these launchers speaks, if there is one that plans."""
    try:
        # An older release that was copied over a newer one leaves planner.sh behind, but does not load it.
        is_loaded = "library.sh" in text_of(os.path.join(directory, _LIBRARY))
        planner = text_of(os.path.join(directory, "lib/planner.sh")) if is_loaded else ""
    except InvalidFile:
        return None
    found = re.search(r"(?m)^readonly LAUNCHER_PROTOCOL=(\d+)", planner)
    return int(found[1]) if found else None


def _library_obstacle(directory: str) -> str | None:
    if not has_library(directory):
        return f"there is no {os.path.join(directory, _LIBRARY)}"
    return None if protocol_of(directory) == PROTOCOL else MISMATCH
