"""Which files of its workspace a script sources or starts, and those in turn, as far as their text tells."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from runner_resolver.base.files import MAX_DEPTH
from runner_resolver.scripts.reader import parse, read
from runner_resolver.scripts.starts import Start, may_start, start_of
from runner_resolver.scripts.tree import Command, Script
from runner_resolver.scripts.values import UNKNOWN, Values
from runner_resolver.scripts.variables import exit_at

# Where a container has the workspace. It is taken to be there unless the caller knows better.
TOP = "/workspace"
SOURCE = ("source", ".")
# To name a file to one of these neither makes it nor tests for it.
_ONLY_READ = ("echo", "printf", "cat", "ls", "stat", "chmod", "cd", "pushd", "dirname")
_FILE_NAME = re.compile(r"[\w.+-]+")


class Reference(NamedTuple):
    """A `command` of `file` that sources or starts `target`. Both are relative to the workspace.

    `target` is None if it cannot be worked out, or lies outside the workspace. One that `is_missing` now
    `may_appear`, if the script has named it before, as it would to write it or to test for it.
    """

    file: str
    command: Command
    written: str
    target: str | None
    is_started: bool
    is_missing: bool
    may_appear: bool
    # Whether the first script's own shell sources it, and so shares its variables with it.
    is_in_own_shell: bool

    @property
    def line(self) -> int:
        return self.command.line

    @property
    def may_fail(self) -> bool:
        """Say whether `|| true` follows it."""
        following = self.command.following
        return following is not None and following.after == "||" and following.name in ("true", ":")

    @property
    def is_needed(self) -> bool:
        """Say whether its file sources it in any case, and does not provide for going on without it."""
        command = self.command
        if command.name not in SOURCE or command.parent or not command.is_unconditional:
            return False
        if command.ended_by == "||":
            return exit_at(command.following) is not None
        return command.ended_by != "&&"


def sourced_by(name: str, workspace: str, top: str = TOP) -> list[Reference]:
    """Return each `source` that the script's own shell may come to. It does not work out `may_appear`."""
    return _Walk(workspace, top, follows_starts=False).run(name)


def referred_to_by(name: str, workspace: str, top: str = TOP) -> list[Reference]:
    """Return also the scripts that it starts, with what those source and start."""
    found = _Walk(workspace, top, follows_starts=True).run(name)
    if any(one.is_missing for one in found):  # Only then is it worth the time to work out every word.
        return _Walk(workspace, top, follows_starts=True, notes_names=True).run(name)
    return found


class _Shell:
    """One run of Bash, which the files that it sources share."""

    def __init__(self, variables: dict[str, str], is_first: bool = False) -> None:
        self.values, self.is_first = Values(variables), is_first
        self.exported = dict.fromkeys([*variables, "PWD"])
        self.sourced: set[str] = set()
        # Each function that has not been called yet, with its file.
        self.functions: dict[str, tuple[str, Command]] = {}


class _Walk:
    """Goes through a script in the order of a run, but into every branch, and into each function once."""

    def __init__(self, workspace: str, top: str, follows_starts: bool, notes_names: bool = False) -> None:
        self._workspace, self._top, self._follows_starts = workspace, top, follows_starts
        self._found: list[Reference] = []
        # Each file, and each text after `bash -c`, is followed once.
        self._started: set[str] = set()
        self._notes_names = notes_names
        self._named: set[str] = set()
        self._depth = 0
        # The command whose argument is being read as a script, as after `bash -c`.
        self._quoting: Command | None = None

    def run(self, name: str) -> list[Reference]:
        folder = self._top if self._top == TOP else UNKNOWN
        self._start_file(name, {"GITHUB_WORKSPACE": self._top, "PWD": folder})
        return self._found

    def _start_file(self, name: str, variables: dict[str, str]) -> None:
        shell = _Shell({**variables, "0": f"{self._top}/{name}"}, is_first=not self._started)
        self._started.add(name)
        self._source_file(shell, name)
        # A function may be called in a way that we do not see, such as by a trap.
        follows_starts, self._follows_starts = self._follows_starts, False
        sourcing = {one.function for file in shell.sourced for one in self._script(file).named(*SOURCE)}
        for function in [one for one in shell.functions if one in sourcing]:
            self._call(shell, function)
        self._follows_starts = follows_starts

    def _script(self, name: str) -> Script:
        return read(os.path.join(self._workspace, name))

    def _source_file(self, shell: _Shell, name: str) -> None:
        shell.sourced.add(name)
        self._enter(shell, name, self._script(name).body)

    def _call(self, shell: _Shell, function: str) -> None:
        if definition := shell.functions.pop(function, None):
            with shell.values.scope(is_subshell=False):
                self._enter(shell, definition[0], definition[1].body)

    def _enter(self, shell: _Shell, file: str, commands: list[Command]) -> None:
        outer_file, quoting, self._quoting = shell.values.get("BASH_SOURCE"), self._quoting, None
        shell.values.set("BASH_SOURCE", f"{self._top}/{file}")
        self._walk(shell, file, commands)
        shell.values.set("BASH_SOURCE", outer_file)
        self._quoting = quoting

    def _walk(self, shell: _Shell, file: str, commands: Sequence[Command]) -> None:
        if self._depth >= MAX_DEPTH:
            return
        self._depth += 1
        for before, command in zip([None, *commands], commands):
            if before and command.after == "||" and shell.values.tests_absolute_path(before):
                continue
            if command.keyword == "function":
                shell.functions[command.words[0].text] = file, command
            elif command.is_branch or command.is_subshell:
                with shell.values.scope(command.is_subshell):
                    self._visit(shell, file, command)
            else:
                self._visit(shell, file, command)
        self._depth -= 1

    def _visit(self, shell: _Shell, file: str, command: Command) -> None:
        if command.substitutions:
            self._walk(shell, file, command.substitutions)
        if command.name in SOURCE and command.words[1:]:
            self._source(shell, file, command)
            return
        start = None
        if self._follows_starts and may_start(command.name):
            start = start_of(shell.values.arguments(command.words))
        if start:
            self._start(shell, file, command, start)
        if self._notes_names:
            self._note_names(shell.values, command, start)
        shell.values.take(command)
        if command.name == "export":
            names = [*(word.text for word in command.words[1:]), *(one.name for one in command.assignments)]
            shell.exported |= dict.fromkeys(names)
        if command.name in shell.functions:
            self._call(shell, command.name)
        if command.body:
            self._walk(shell, file, command.body)

    def _note_names(self, values: Values, command: Command, start: Start | None) -> None:
        named = [values.text(one.here_document or one.target) for one in command.redirects]
        if command.name not in _ONLY_READ:
            named += [one for one in values.arguments(command.words) if not (start and one == start.what)]
        self._named.update(_FILE_NAME.findall(" ".join(named)))

    def _source(self, shell: _Shell, file: str, command: Command) -> None:
        word = command.words[2 if command.words[1].text == "--" and command.words[2:] else 1]
        name = shell.values.text(word)
        # Bash looks on PATH for a bare name, as in `source activate`.
        path = shell.values.path(name) if "/" in name or "." in name else UNKNOWN
        one = self._refer(shell, file, command, word.written.replace('"', ""), path)
        if one.target and not one.is_missing and one.target not in shell.sourced:
            self._source_file(shell, one.target)

    def _start(self, shell: _Shell, file: str, command: Command, start: Start) -> None:
        with shell.values.scope(is_subshell=True):
            if start.runs_elsewhere:
                shell.values.set("PWD", UNKNOWN)
            path = shell.values.path(start.what)
            given = {one.name: shell.values.text(one.value) for one in command.assignments}
            variables = {name: shell.values.get(name) for name in shell.exported} | given
        if not start.is_text:
            one = self._refer(shell, file, command, start.what, path)
            if one.target and not one.is_missing and start.is_shell and one.target not in self._started:
                self._start_file(one.target, variables)
        elif start.what not in self._started:
            self._started.add(start.what)
            quoting, self._quoting = self._quoting, self._quoting or command
            self._walk(_Shell(variables | {"0": UNKNOWN}), file, parse(start.what).body)
            self._quoting = quoting

    def _refer(self, shell: _Shell, file: str, command: Command, written: str, path: str) -> Reference:
        is_started = command.name not in SOURCE
        is_inside = path.startswith(f"{self._top}/") and not re.search(r"[$`*?]", path)
        target = path.removeprefix(f"{self._top}/") if is_inside else None
        is_missing = may_appear = False
        if target and not os.path.isfile(os.path.join(self._workspace, target)):
            is_missing, may_appear = True, self._may_appear(target, is_started)
        command = self._quoting or command
        is_own = shell.is_first and not is_started
        self._found.append(
            Reference(file, command, written, target, is_started, is_missing, may_appear, is_own)
        )
        return self._found[-1]

    def _may_appear(self, target: str, is_started: bool) -> bool:
        folder, missing = self._workspace, target.split("/")
        while missing[1:] and os.path.isdir(os.path.join(folder, missing[0])):
            folder = os.path.join(folder, missing.pop(0))
        # A new folder at the top is a clone's or the image's, and an empty one is a submodule's.
        is_foreign = bool(missing[1:]) if folder == self._workspace else not os.listdir(folder)
        return (is_started and is_foreign) or not self._named.isdisjoint(missing)
