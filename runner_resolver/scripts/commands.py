"""The commands that a script runs with a job's variables, and where each of their arguments is written.

It takes the branches that those variables decide. It goes through every other branch too, and marks what
comes from there as uncertain.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import MAX_DEPTH
from runner_resolver.scripts.conditions import any_of, fits, negated, succeeds
from runner_resolver.scripts.reader import read
from runner_resolver.scripts.references import SOURCE, Reference
from runner_resolver.scripts.starts import SHELL_ENDINGS
from runner_resolver.scripts.tree import (
    DECLARATIONS,
    Assignment,
    Command,
    Parameter,
    Part,
    Substitution,
    Word,
)
from runner_resolver.scripts.values import UNKNOWN, Values, filled_by

_MAX_COMMANDS = 100_000
_MAX_ARGUMENTS = 10_000
# A word of a text that is read as a command line, and one that ends the command there.
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s\\])+""")
_ENDS_COMMAND = re.compile(r"[;|&]+|\d?[<>].*")
_QUOTES = re.compile("[\"']")


class Argument(NamedTuple):
    """One word, and where it is written. It is not `is_certain` on a branch that only a run could decide."""

    text: str
    path: str
    line: int
    is_certain: bool = True


class Run(NamedTuple):
    """Each command is its arguments. `exported` has the names of the variables that any command gets."""

    commands: list[list[Argument]]
    exported: list[Argument]


def run_of(
    script: str,
    workspace: str,
    variables: Mapping[str, str],
    references: list[Reference],
    is_goal: Callable[[list[Argument]], bool] = lambda arguments: False,
) -> Run:
    """`references` are those of the script, and lead to the files that it sources and starts.

    After a command that `is_goal`, only the functions of the files that led there are still entered. That
    leaves out most of a library, which would take most of the time.
    """
    walk = _Walk(workspace, variables, references, is_goal)
    walk.enter(script, read(os.path.join(workspace, script)).body, [])
    return Run(walk.commands, [one for each in walk.exported.values() for one in each])


class _Frame:
    """A file or a function that is being run. `doubts` is how many undecided branches were open before it."""

    def __init__(self, file: str, path: str, commands: list[Command], doubts: int) -> None:
        self.file, self.path, self.commands, self.doubts = file, path, commands, doubts
        self.statuses: set[bool | None] = set()
        self.has_returned = False
        # The `break` and `continue` commands that the open loops have met.
        self.jumps = 0
        # What its local variables hide.
        self.hidden: dict[str, tuple[str, list[Argument] | None]] = {}


class _Walk:
    def __init__(
        self,
        workspace: str,
        variables: Mapping[str, str],
        references: list[Reference],
        is_goal: Callable[[list[Argument]], bool],
    ) -> None:
        self.commands: list[list[Argument]] = []
        self.exported: dict[str, list[Argument]] = {}
        self._workspace, self._is_goal = workspace, is_goal
        self._files_at_goal: set[str] = set()
        self._files = {
            (one.file, one.command.start): one.target
            for one in references
            if one.target
            and not one.is_missing
            and (one.target.endswith(SHELL_ENDINGS) or not one.is_started)
        }
        self._values = Values(variables)
        # The arrays, and the texts that hold an option, with the place of each word.
        self._lists: dict[str, list[Argument]] = {}
        self._functions: dict[str, tuple[str, Command]] = {}
        self._frames: list[_Frame] = []
        self._doubts = 0
        self._has_exited = False
        self._left = _MAX_COMMANDS

    def enter(self, file: str, commands: list[Command], arguments: list[Argument]) -> bool | None:
        """Run a file or a function, and return whether it succeeds."""
        if len(self._frames) > MAX_DEPTH // 4 or any(one.commands is commands for one in self._frames):
            return None
        path = os.path.normpath(os.path.join(self._workspace, file))
        self._frames.append(frame := _Frame(file, path, commands, self._doubts))
        self._set_local("@", UNKNOWN, arguments)
        for number in range(9):
            self._set_local(str(number + 1), arguments[number].text if arguments[number:] else "")
        status = self._list(commands)
        for name, (text, words) in self._frames.pop().hidden.items():
            self._set(name, text, words)
        self._doubts = frame.doubts
        statuses = frame.statuses if frame.has_returned else {*frame.statuses, status}
        return statuses.pop() if len(statuses) == 1 else None

    def _list(self, commands: Sequence[Command]) -> bool | None:
        status: bool | None = True
        runs: bool | None = True
        for before, command in zip([None, *commands], commands):
            if self._frames[-1].has_returned:
                break
            if not (before and before.ended_by in ("|", "|&")):
                runs = {"&&": status, "||": negated(status)}.get(command.after, True)
            if runs is not False:
                with self._branch(runs):
                    own = self._command(command)
                # Whether or not it ran, `a || true` succeeds, and `a && false` fails.
                status = own if runs or own == (command.after == "||") else None
        return status

    @contextmanager
    def _branch(self, is_taken: bool | None) -> Iterator[None]:
        self._doubts += not is_taken
        yield
        self._doubts -= not is_taken

    def _command(self, command: Command) -> bool | None:
        self._left -= 1
        if self._left < 0:
            raise NoAnswer(f"it runs more than {_MAX_COMMANDS} commands")
        keyword = command.keyword
        if not keyword:
            return self._simple(command)
        if keyword == "function":
            self._functions[command.words[0].text] = self._frames[-1].file, command
        elif keyword == "if":
            self._conditional(command)
        elif keyword in ("while", "until"):
            with self._loop():
                self._conditional(command)
        elif keyword == "case":
            self._first_of(self._arms(command))
        elif keyword in ("for", "select"):
            self._set(command.words[0].text, UNKNOWN)
            with self._loop(), self._branch(any(word.is_literal for word in command.words[2:]) or None):
                self._list(command.body)
        elif keyword == "(":
            with self._subshell():
                return self._list(command.body)
        elif command.body:
            status = self._list(command.body)
            return negated(status) if keyword == "!" else status
        return succeeds(command, self._values)

    @contextmanager
    def _loop(self) -> Iterator[None]:
        """After a jump, the rest of the loop's body may not be reached, but what follows the loop is."""
        frame, before = self._frames[-1], self._frames[-1].jumps
        yield
        self._doubts -= frame.jumps - before
        frame.jumps = before

    def _arms(self, case: Command) -> Iterator[tuple[bool | None, list[Command]]]:
        """`;&` runs the next arm too. After `;;&` more arms may match, so none is taken for the only one."""
        subject = self._values.text(case.words[0])
        for at, arm in enumerate(case.body):
            commands, last = list(arm.body), at
            while case.body[last].ended_by == ";&" and case.body[last + 1 :]:
                last += 1
                commands += case.body[last].body
            is_taken = any_of(fits(subject, word, self._values) for word in arm.words)
            yield None if is_taken and case.body[last].ended_by == ";;&" else is_taken, commands

    def _conditional(self, command: Command) -> None:
        def clauses() -> Iterator[tuple[bool | None, list[Command]]]:
            condition: list[Command] = []
            for part in _flattened(command.body):
                if part.keyword in ("then", "do", "else"):
                    status = self._list(condition)
                    yield negated(status) if command.keyword == "until" else status, part.body
                    condition = []
                else:
                    condition.append(part)

        self._first_of(clauses())

    def _first_of(self, branches: Iterator[tuple[bool | None, list[Command]]]) -> None:
        is_open = False  # An earlier branch may have been taken.
        for is_taken, commands in branches:
            if is_taken is not False:
                with self._branch(None if is_open else is_taken):
                    self._list(commands)
                if is_taken:
                    return
                is_open = True

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        lists, has_exited = dict(self._lists), self._has_exited
        with self._values.scope(is_subshell=True):
            yield
        self._lists, self._has_exited = lists, has_exited

    def _simple(self, command: Command) -> bool | None:
        name, frame = command.name, self._frames[-1]
        if not command.words or name in DECLARATIONS:
            self._declare(command)
            return None
        if name in ("[", "test", "true", "false", ":"):
            return succeeds(command, self._values)
        arguments = self._arguments(command.words)
        for assignment in command.assignments:
            self._export(assignment.name, assignment.value.line)
        if name == "return":
            frame.statuses.add({"0": True, "1": False}.get(arguments[-1].text))
            frame.has_returned = self._doubts == frame.doubts
            self._doubts += 1  # The rest may not be reached.
        elif name in ("break", "continue"):
            frame.jumps += 1
            self._doubts += 1
        elif name == "exit":
            # An exit with an error is a guard, whose variable may come from where we cannot see.
            self._has_exited |= not self._doubts and arguments[-1].text in ("exit", "0")
        elif name == "unset":
            for one in arguments[1:]:
                self._unset(one.text)
        elif name in ("shift", "set") and not command.words[-1].text.strip("-+").isalpha():
            for positional in "@123456789":
                self._set(positional, UNKNOWN)
        elif name in self._functions:
            file, function = self._functions[name]
            if file in self._files_at_goal or not self._files_at_goal:
                return self.enter(file, function.body, arguments[1:])
        elif file_name := self._files.get((frame.file, command.start)):
            self._run_file(file_name, command, arguments)
        else:
            for variable in filled_by(command):
                self._set(variable, UNKNOWN)
            self.commands.append(self._as_command_line(command, arguments))
            if not self._doubts and self._is_goal(self.commands[-1]):
                self._files_at_goal.update(one.file for one in self._frames)
        return None

    def _unset(self, text: str) -> None:
        name, is_element, _ = text.partition("[")
        with self._branch(None if is_element else True):
            self._assign(name, "", None)
            if not self._doubts:
                self.exported.pop(name, None)

    def _run_file(self, file: str, command: Command, arguments: list[Argument]) -> None:
        commands = read(os.path.join(self._workspace, file)).body
        if command.name in SOURCE:
            self.enter(file, commands, arguments[2:] or self._lists.get("@", []))
            return
        texts = [os.path.basename(one.text) for one in arguments]
        at = texts.index(os.path.basename(file)) if os.path.basename(file) in texts else len(texts)
        # Behind such a program as srun or docker, it may have other variables than ours.
        is_direct = set(texts[:at]) <= {"exec", "bash"}
        with self._subshell(), self._branch(is_direct or None):
            for assignment in command.assignments:
                self._take(assignment)
            self.enter(file, commands, arguments[at + 1 :])

    def _as_command_line(self, command: Command, arguments: list[Argument]) -> list[Argument]:
        """Return the arguments, or those in the text that is given to `eval` or to `bash -c`."""
        texts = [word.text for word in command.words]
        if command.name == "eval":
            words = command.words[1:]
        elif at := next((at for at, text in enumerate(texts) if re.fullmatch("-l?c", text)), 0):
            if texts[at - 1] not in ("bash", "sh"):
                return arguments
            words = command.words[at + 1 : at + 2]
        else:
            return arguments
        inner = [one for word in words for one in self._split(word)]
        end = next((at for at, one in enumerate(inner) if _ENDS_COMMAND.fullmatch(one.text)), len(inner))
        return inner[:end]

    def _declare(self, command: Command) -> None:
        names = {word.text: word.line for word in command.words[1:] if word.text.isidentifier()}
        if command.name == "local":
            for name in (*names, *(one.name for one in command.assignments)):
                self._set_local(name, "" if name in names else self._values.get(name))
        for assignment in command.assignments:
            self._take(assignment)
            names[assignment.name] = assignment.value.line
        if command.name == "export":
            for name, line in names.items():
                self._export(name, line)

    def _take(self, assignment: Assignment) -> None:
        name, words = assignment.name, None
        text = UNKNOWN if assignment.subscript or assignment.elements is not None else ""
        if assignment.elements is not None:
            words = self._arguments(assignment.elements)
        elif not assignment.subscript:
            text = (self._values.get(name) if assignment.appends else "") + self._values.text(
                assignment.value
            )
            words = self._split(assignment.value)
            if not (
                any(one.text.startswith("--") for one in words)
                or (assignment.appends and name in self._lists)
            ):
                words = None
        if assignment.appends and words is not None:
            self._set(name, UNKNOWN if self._doubts else text, [*self._lists.get(name, ()), *words])
        else:
            self._assign(name, text, words)

    def _assign(self, name: str, text: str, words: list[Argument] | None) -> None:
        """On an undecided branch, the variable may just as well keep what it had."""
        if self._doubts and (words is not None or name in self._lists):
            new = {one[:3] for one in words or ()}
            kept = {one[:3] for one in self._lists.get(name, ()) if one.is_certain} & new
            lost = [one._replace(is_certain=False) for one in self._lists.get(name, ()) if one[:3] not in new]
            words = lost + [one._replace(is_certain=one[:3] in kept) for one in words or ()]
        self._set(name, UNKNOWN if self._doubts else text, words)

    def _set(self, name: str, text: str, words: list[Argument] | None = None) -> None:
        self._values.set(name, text)
        if words is None or len(words) > _MAX_ARGUMENTS:
            self._lists.pop(name, None)
        else:
            self._lists[name] = words

    def _set_local(self, name: str, text: str, words: list[Argument] | None = None) -> None:
        self._frames[-1].hidden.setdefault(name, (self._values.get(name), self._lists.get(name)))
        self._set(name, text, words)

    def _export(self, name: str, line: int) -> None:
        self.exported.setdefault(name, []).append(self._at(name, line))

    def _arguments(self, words: Sequence[Word]) -> list[Argument]:
        found = []
        for word in words:
            part = word.parameter
            if part and (held := self._held(part)) is not None:
                is_joined = part.is_quoted and "@" not in part.written and len(held) != 1
                found += [self._at(UNKNOWN, word.line)] if is_joined else held
            elif not _is_comment(word):
                found += [self._at(text, word.line) for text in self._values.arguments([word])]
        return found

    def _split(self, word: Word) -> list[Argument]:
        """Return the words in a text, as they are when it is later used without quotes."""
        found: list[Argument] = []
        waiting: list[Part] = []
        for part in (*word.parts, None):
            held = self._held(part) if isinstance(part, Parameter) else None
            if part and held is None:
                waiting.append(part)
                continue
            for text in _WORD.findall(self._values.text(word._replace(parts=waiting))):
                at = re.search(rf"{re.escape(text.partition('=')[0])}(?![\w-])", word.written)
                line = word.line + (word.written.count("\n", 0, at.start()) if at else 0)
                found.append(self._at(_QUOTES.sub("", text), line))
            found += held or ()
            waiting = []
        return found

    def _held(self, part: Parameter) -> list[Argument] | None:
        """Return the words of a variable, if their places are known."""
        words = self._lists.get("@" if part.name == "*" else part.name)
        if part.prefix or (part.subscript and part.subscript.text not in ("@", "*")):
            return None
        if words is None and part.operator == ":+" and part.operand:
            value = self._values.get(part.name)
            with self._branch(None if UNKNOWN in value else True):
                return self._split(part.operand) if value else []
        if words is None:
            return None
        # Any other operator, such as a replacement, may take a word out.
        is_whole = self._is_reached() and part.operator in ("", "-", ":-", "+", ":+")
        return [one._replace(is_certain=one.is_certain and is_whole) for one in words]

    def _at(self, text: str, line: int) -> Argument:
        return Argument(text, self._frames[-1].path, line, self._is_reached())

    def _is_reached(self) -> bool:
        return not (self._doubts or self._has_exited)


def _is_comment(word: Word) -> bool:
    """Backticks around a comment are how one is put into a command of several lines."""
    return all(isinstance(part, Substitution) and not part.commands for part in word.parts)


def _flattened(parts: list[Command]) -> Iterator[Command]:
    """Yield the conditions and the clauses of an `if` in their order, also those within an `elif`."""
    for part in parts:
        yield from _flattened(part.body) if part.keyword == "elif" else (part,)
