"""Where a script needs variables, and where it gives them values."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from runner_resolver.scripts.tree import Arithmetic, Assignment, Command, Parameter, Script, Word
from runner_resolver.scripts.values import filled_by

# The workspace's function that ends a script unless each variable that it is given has a value.
_REQUIRES = "check_env_vars"
_TESTS = ("[[", "[", "test")
# These take code as text, in which any `NAME=` may be an assignment.
_RUN_TEXT = ("eval", "trap", "let", "export", "declare", "local", "readonly", "for", "((")
_ASSIGNED_IN_TEXT = re.compile(r"\b([A-Za-z_]\w*) *[-+*/]?=(?!=)")
_NAME = re.compile(r"[\w:-]+")


class Use(NamedTuple):
    """A place where a file needs a variable. A job that lacks a required one ends at the `command`.

    A use that counts `only_if_reached` by every job is no fault in a branch, which may be for other jobs.
    """

    variable: str
    line: int
    command: Command | None = None
    is_required: bool = False
    may_be_empty: bool = True
    only_if_reached: bool = False


class Scope(NamedTuple):
    """What one function does, or the code outside them. `sets` has the first line that sets each variable."""

    sets: dict[str, int]
    names: set[str]


class Variables:
    def __init__(self, script: Script) -> None:
        self._script = script

    @cached_property
    def scopes(self) -> dict[str | None, Scope]:
        """The code outside functions is under None. Any of a scope's `names` may be a function's call."""
        scopes: dict[str | None, Scope] = {None: Scope({}, set())}
        for command in self._script.commands:
            scope = scopes.setdefault(command.function, Scope({}, set()))
            for name in _set_by(command):
                scope.sets.setdefault(name, command.line)
            scope.names.update(_NAME.findall(" ".join(word.text for word in command.all_words())))
        return scopes

    @cached_property
    def first_set(self) -> dict[str, int]:
        """The first line on which each variable may get a value, in any scope."""
        places = [(line, name) for scope in self.scopes.values() for name, line in scope.sets.items()]
        return {name: line for line, name in sorted(places, reverse=True)}

    @cached_property
    def uses(self) -> list[Use]:
        return [*self._checked(), *self._demanded(), *self._guarded(), *self._read_strictly()]

    def always_runs(self, command: Command) -> bool:
        return command.is_unconditional and command.start < self._first_doubt

    def function_at(self, line: int) -> str | None:
        command = self._by_line.get(line)
        return command.function if command else None

    def is_in_order(self, line: int) -> bool:
        """Say whether a line runs before those below it, which that of a loop or a trap need not."""
        command = self._by_line.get(line)
        repeated = ("while", "until", "do", "function")
        return command is not None and not any(
            one.keyword in repeated or one.name == "trap" for one in command.nesting()
        )

    @cached_property
    def _by_line(self) -> dict[int, Command]:
        """The last command that has a word on each line."""
        return {
            line: command
            for command in self._script.commands
            for word in command.all_words()
            for line in range(word.line, word.line + word.written.count("\n") + 1)
        }

    @cached_property
    def _first_doubt(self) -> int:
        """The offset after which a command may not be reached, or any variable may be set."""
        leaving = [one for one in self._script.named("exit", "return") if not _is_failure(one)]
        replacing = [one for one in self._script.named("exec", "eval") if one.words[1:]]
        starts = (one.start for one in leaving + replacing if not one.function)
        return min(starts, default=len(self._script.text))

    def _checked(self) -> Iterator[Use]:
        arrays: dict[str, list[Word]] = {}
        for command in self._script.commands:
            arrays |= {one.name: one.elements for one in command.assignments if one.elements}
            for argument in command.words[1:] if command.name == _REQUIRES else ():
                array = argument.parameter
                for word in arrays.get(array.name, ()) if array and array.subscript else [argument]:
                    if word.text.isidentifier():
                        yield Use(word.text, word.line, command, is_required=True, may_be_empty=False)

    def _demanded(self) -> Iterator[Use]:
        """One within another expansion, as in `${A:-${B:?}}`, may never be looked at."""
        for command in self._script.commands:
            for part, is_outermost in _parameters(command):
                if part.operator in ("?", ":?") and part.name.isidentifier() and not part.prefix:
                    at = command if is_outermost else None
                    yield Use(part.name, part.line, at, is_required=True, may_be_empty=part.operator == "?")

    def _guarded(self) -> Iterator[Use]:
        for test in self._script.named(*_TESTS):
            for name in _guarded_by(test):
                yield Use(name, test.line, test, is_required=True, may_be_empty=False, only_if_reached=True)

    def _read_strictly(self) -> Iterator[Use]:
        """ShellCheck passes over a variable that is tested anywhere, but `set -u` does not."""
        settings = {one: " ".join(word.text for word in one.words) for one in self._script.named("set")}
        strict = [one for one, text in settings.items() if re.search(r" -[a-z]*(?:u|o nounset)", text)]
        is_ended = any(re.search(r" \+[a-z]*(?:u|o nounset)", text) for text in settings.values())
        if is_ended or not strict or not strict[0].is_unconditional:
            return
        tested = {name for command in self._script.commands for name in _tested_by(command)}
        for command in self._script.commands:
            for part, is_outermost in _parameters(command) if command.start > strict[0].start else ():
                is_bare = not (part.operator or part.prefix or part.subscript)
                if is_bare and is_outermost and part.name in tested:
                    yield Use(part.name, part.line, command, only_if_reached=True)


def exit_at(command: Command | None) -> Command | None:
    """Return the `exit` that comes at this command, or after some messages."""
    while command and command.name in ("echo", "printf"):
        command = command.following
    if command and command.keyword in ("{", "then") and command.body:
        return exit_at(command.body[0])
    return command if command and command.name == "exit" else None


def _is_failure(command: Command | None) -> bool:
    return bool(command and command.words[1:] and command.words[1].text.startswith(tuple("123456789")))


def _guarded_by(test: Command) -> list[str]:
    """Return the variables of a test for emptiness, if the script fails at once when one is empty."""
    if test.after or test.following is None:
        return []
    if test.ended_by == "||" and (names := _tested_for("-n", "&&", test)):
        return names if _is_failure(exit_at(test.following)) else []
    names = _tested_for("-z", "||", test)
    while test.ended_by == "||" and test.following and (more := _tested_for("-z", "||", test.following)):
        test, names = test.following, names + more
    then = test.following
    is_joined = test.ended_by == "&&" or (then is not None and then.keyword == "then")
    return names if is_joined and _is_failure(exit_at(then)) else []


def _tested_for(option: str, joiner: str, test: Command) -> list[str]:
    """Return A and B of a test such as `[[ -z $A || -z $B ]]`, and nothing for any other command."""
    if (test.keyword or test.name) not in _TESTS:
        return []
    words = test.words if test.keyword else [word for word in test.words[1:] if word.text != "]"]
    parts = [word.parameter for word in words[1::3]]
    names = [one.name for one in parts if one and _is_plain(one) and one.name.isidentifier()]
    is_regular = {word.text for word in words[::3]} == {option} and all(w.text == joiner for w in words[2::3])
    return names if is_regular and len(names) == len(parts) else []


def _is_plain(part: Parameter) -> bool:
    """Say whether it is the variable's own value, even if that is empty."""
    has_no_default = part.operator in ("-", ":-") and not part.operand
    return not (part.prefix or part.subscript) and (has_no_default or part.operator in ("", "?", ":?"))


def _parameters(command: Command) -> Iterator[tuple[Parameter, bool]]:
    """Yield each parameter of a command, and whether it is outside any other expansion."""
    for word in command.all_words():
        outermost = set(map(id, word.parts))
        yield from ((part, id(part) in outermost) for part in word.all_parts() if isinstance(part, Parameter))


def _tested_by(command: Command) -> Iterator[str]:
    yield from (part.name for part in command.parameters() if part.operator in ("-", ":-", "+", ":+"))
    for option, word in zip(command.words, command.words[1:]):
        if option.written in ("-n", "-z") and word.parameter:
            yield word.parameter.name


def _set_by(command: Command) -> Iterator[str]:
    yield from (one.name for one in command.assignments if not hands_on(one))
    yield from filled_by(command)
    texts = [word.text for word in command.words] if (command.keyword or command.name) in _RUN_TEXT else []
    for part in (part for word in command.all_words() for part in word.all_parts()):
        if isinstance(part, Arithmetic):
            texts.append(part.expression.text)
        elif isinstance(part, Parameter) and part.operator in ("=", ":="):
            yield part.name
    yield from assigned_in("\n".join(texts))


def assigned_in(text: str) -> list[str]:
    """Return the names that code in a string may set, for itself or for a program that it starts."""
    return _ASSIGNED_IN_TEXT.findall(text)


def hands_on(assignment: Assignment) -> bool:
    """X=$X gives X no value."""
    part = assignment.value.parameter
    return part is not None and part.name == assignment.name and _is_plain(part)
