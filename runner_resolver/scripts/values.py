"""What words stand for, as far as a script's own assignments and the usual ways to name a place tell."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from runner_resolver.scripts.tree import (
    DECLARATIONS,
    Assignment,
    Command,
    Parameter,
    Part,
    Substitution,
    Text,
    Word,
)

# It stands in a value for what only a run could tell, and is just as unknown if the value is read as Bash.
UNKNOWN = "$?"
# The programs that `Values` works out in a substitution. They change nothing.
PLACE_FINDERS = ("dirname", "realpath", "readlink", "cd", "pwd")
# A script that doubles a value on each line must not fill the memory.
_MAX_LENGTH = 10_000
_SPACES = re.compile(r"[ \t\n]+")


class Values:
    """Each variable is a list, as in Bash, where a plain one is an array's first element.

    With `trusts_defaults`, a variable that the script has not set is taken to be unset in `${NAME:-default}`.
    """

    def __init__(self, known: Mapping[str, str], trusts_defaults: bool = True) -> None:
        self._values = {name: [value] for name, value in known.items()}
        self._trusts_defaults = trusts_defaults
        # What the variables were before the present branch or subshell changed them.
        self._before: dict[str, list[str] | None] = {}

    def get(self, name: str) -> str:
        return "".join(self._values.get(name, [UNKNOWN])[:1])

    def set(self, name: str, *elements: str) -> None:
        self._before.setdefault(name, self._values.get(name))
        is_too_long = len(elements) + sum(map(len, elements)) > _MAX_LENGTH
        self._values[name] = [UNKNOWN] if is_too_long else list(elements)

    def take(self, command: Command) -> None:
        """Change the variables and the working directory as the command does."""
        if not command.words or command.name in DECLARATIONS:
            for assignment in command.assignments:
                self._assign(assignment)
        for name in filled_by(command):
            self.set(name, UNKNOWN)
        if command.name in ("cd", "pushd", "popd"):
            operands = [word for word in self.arguments(command.words[1:]) if word not in ("--", "-P")]
            self.set("PWD", self.path(operands[0]) if len(operands) == 1 else UNKNOWN)

    def _assign(self, assignment: Assignment) -> None:
        name = assignment.name
        old = self._values.get(name, [UNKNOWN]) if assignment.appends else []
        if assignment.subscript:
            self.set(name, UNKNOWN)
        elif assignment.elements is None:
            self.set(name, "".join(old[:1]) + self.text(assignment.value))
        else:
            self.set(name, *old, *self.arguments(assignment.elements))

    @contextmanager
    def scope(self, is_subshell: bool) -> Iterator[None]:
        """A subshell's changes are undone at its end. After a branch, what it has replaced is unknown."""
        outer, self._before = self._before, {}
        yield
        for name, old in self._before.items():
            if is_subshell and old is None:
                del self._values[name]
            elif is_subshell and old is not None:
                self._values[name] = old
            else:
                outer.setdefault(name, old)
                if old is not None and old != self._values[name]:
                    self._values[name] = [UNKNOWN]
        self._before = outer

    def text(self, word: Word) -> str:
        """Return a word's value as an assignment would take it, in one piece."""
        return "".join([" ".join(self._expanded(part)) for part in word.parts])

    def arguments(self, words: Iterable[Word]) -> list[str]:
        """Return what a program gets: each element of an array, and each piece of an unquoted variable."""
        found: list[str] = []
        for word in words:
            pieces = [""]
            for part in word.parts:
                more = [part.value] if isinstance(part, Text) else self._expanded(part)
                if not (part.is_quoted or isinstance(part, Text)):
                    more = _SPACES.split(" ".join(more))
                pieces[-1] += "".join(more[:1])
                pieces += more[1:]
            found += filter(None, pieces)
        return found

    def path(self, name: str) -> str:
        """Return a path as seen from the working directory."""
        path = os.path.join(self.get("PWD"), name)
        return UNKNOWN if UNKNOWN in path or name.startswith(("~", "-")) else os.path.normpath(path)

    def tests_absolute_path(self, test: Command) -> bool:
        """Say whether a command is `[[ $NAME == /* ]]` and true, as before a path is made absolute."""
        is_such = test.keyword == "[[" and [word.written for word in test.words[1:]] == ["==", "/*"]
        return is_such and not test.after and self.text(test.words[0]).startswith("/")

    def _expanded(self, part: Part) -> list[str]:
        if isinstance(part, Text):
            return [part.value]
        if isinstance(part, Parameter):
            return self._parameter(part)
        is_output = isinstance(part, Substitution) and not part.written.startswith(("<", ">"))
        return [self._output(part.commands) if isinstance(part, Substitution) and is_output else UNKNOWN]

    def _parameter(self, part: Parameter) -> list[str]:
        subscript = part.subscript.text if part.subscript else "0"
        if part.prefix or subscript not in ("0", "@"):
            return [UNKNOWN]
        if subscript == "@":
            return [UNKNOWN] if part.operator else self._values.get(part.name, [UNKNOWN])
        value = self.get(part.name)
        if part.operator in (":-", ":="):
            is_unset = self._trusts_defaults and part.name.isidentifier() and part.name not in self._values
            if is_unset or not value:
                return [self.text(part.operand) if part.operand else ""]
        elif part.operator == "%" and part.operand and part.operand.written == "/*" and UNKNOWN not in value:
            return [value.rsplit("/", 1)[0]]
        elif part.operator not in ("", "?", ":?"):
            return [UNKNOWN]
        return [value]

    def _output(self, commands: list[Command]) -> str:
        if not commands or any(command.name not in PLACE_FINDERS for command in commands):
            return UNKNOWN
        names = [command.name for command in commands]
        operands = [word for word in self.arguments(commands[0].words[1:]) if word not in ("--", "-P", "-f")]
        if names == ["pwd"]:
            return self.get("PWD")
        if len(operands) != 1 or UNKNOWN in operands[0]:
            return UNKNOWN
        if names == ["dirname"]:
            return os.path.dirname(operands[0].rstrip("/")) or "."
        is_absolute = names in (["realpath"], ["cd", "pwd"]) or (
            names == ["readlink"] and commands[0].words[1].text == "-f"
        )
        return self.path(operands[0]) if is_absolute else UNKNOWN


def filled_by(command: Command) -> list[str]:
    """Return the variables that a loop, or a command such as `read`, may fill."""
    if command.keyword in ("for", "select"):
        return [command.words[0].text]
    if command.name in ("read", "mapfile", "readarray", "getopts"):
        return [word.text for word in command.words[1:] if word.text.isidentifier()]
    if command.name == "printf" and command.words[2:] and command.words[1].text == "-v":
        return [command.words[2].text]
    return []
