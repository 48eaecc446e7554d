"""What the reader makes of a script: its commands, their words, and the parts of those."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Union

# The commands whose arguments may be assignments.
DECLARATIONS = ("export", "local", "readonly", "declare", "typeset")
_BRANCHES = ("then", "elif", "else", "do", "arm", "function")
_SUBSHELLS = ("(", "$(", "coproc")


class Text(NamedTuple):
    """Characters that stand for themselves, without the quotes or backslashes that they were written with."""

    value: str
    is_quoted: bool


class Parameter(NamedTuple):
    """`$name`, or `${name[subscript]:-operand}` with any operator. The `prefix` is `#`, `!` or nothing."""

    name: str
    line: int
    written: str
    is_quoted: bool
    prefix: str = ""
    subscript: Word | None = None
    operator: str = ""
    operand: Word | None = None


class Substitution(NamedTuple):
    """Commands in `$( )`, in backticks, or in `<( )` or `>( )`."""

    commands: list[Command]
    written: str
    is_quoted: bool


class Arithmetic(NamedTuple):
    expression: Word
    written: str
    is_quoted: bool


Part = Union[Text, Parameter, Substitution, Arithmetic]


class Word(NamedTuple):
    """`start` is its offset in the script."""

    parts: list[Part]
    written: str
    line: int
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.written)

    @property
    def text(self) -> str:
        """The word with its quoting resolved, and its expansions as they are written."""
        return "".join([part.value if isinstance(part, Text) else part.written for part in self.parts])

    @property
    def is_literal(self) -> bool:
        return all(isinstance(part, Text) for part in self.parts)

    @property
    def parameter(self) -> Parameter | None:
        """The parameter that is all of the word, quoted or not."""
        return self.parts[0] if len(self.parts) == 1 and isinstance(self.parts[0], Parameter) else None

    def all_parts(self) -> Iterator[Part]:
        """Yield its parts and those within them. The words of a substitution belong to its own commands."""
        for part in self.parts:
            yield part
            if isinstance(part, Arithmetic):
                yield from part.expression.all_parts()
            elif isinstance(part, Parameter):
                for word in filter(None, (part.subscript, part.operand)):
                    yield from word.all_parts()


class Assignment(NamedTuple):
    """`name=value`, or an array with its `elements`, whose `value` then has no parts."""

    name: str
    start: int
    subscript: Word | None
    appends: bool
    value: Word
    elements: list[Word] | None


class Redirect:
    """The `operator` includes its descriptor, as in `2>`.

    A here-document's `target` is its delimiter. Its text keeps the tabs that `<<-` would strip.
    """

    def __init__(self, operator: str, target: Word) -> None:
        self.operator, self.target = operator, target
        self.here_document: Word | None = None


class Command:
    """A simple command, whose `keyword` is empty, or a compound one, or a clause of that.

    keyword                          words                       body
    if                                                           the condition, then each clause
    while, until                                                 the condition, then `do`
    for, select                      the name, `in`, the list    `do`
    case                             the subject                 each `arm`
    arm                              the patterns                its commands
    function                         the name                    one command
    [[, ((                           the expression
    then, elif, else, do, {, (, $(                               their commands
    !, time, coproc                                              one command
    """

    def __init__(self, keyword: str, line: int, start: int, parent: Command | None) -> None:
        self.keyword, self.line, self.start, self.parent = keyword, line, start, parent
        self.words: list[Word] = []
        # The text of a simple command's first word.
        self.name = ""
        # Those before its name, or else the arguments of one of the DECLARATIONS.
        self.assignments: list[Assignment] = []
        self.redirects: list[Redirect] = []
        self.body: list[Command] = []
        # A `$(` for each substitution in its words.
        self.substitutions: list[Command] = []
        # The `&&` or `||` on which its pipeline depends.
        self.after = ""
        self.is_piped = False
        # What ends it, such as `;`, `&&` or a newline, the line of that, and the next command of its list.
        self.ended_by = ""
        self.last_line = line
        self.following: Command | None = None

    def nesting(self) -> Iterator[Command]:
        """Yield the command and those around it, from the inside out."""
        command: Command | None = self
        while command:
            yield command
            command = command.parent

    @property
    def is_branch(self) -> bool:
        """Say whether the shell may pass over it, although it runs what is around it."""
        return bool(self.after) or self.keyword in _BRANCHES

    @property
    def is_subshell(self) -> bool:
        return self.is_piped or self.ended_by == "&" or self.keyword in _SUBSHELLS

    @property
    def is_unconditional(self) -> bool:
        """Say whether the script's own shell runs it, unless that has ended before."""
        return not any(one.is_branch or one.is_subshell for one in self.nesting())

    @cached_property
    def function(self) -> str | None:
        """The name of the outermost function that it is in."""
        outer = self.parent.function if self.parent else None
        return outer or (self.words[0].text if self.keyword == "function" else None)

    def all_words(self) -> Iterator[Word]:
        """Yield its own words, with those of its assignments, redirections and here-documents."""
        for one in self.assignments:
            yield from filter(None, (one.subscript, one.value, *(one.elements or ())))
        yield from self.words
        for redirect in self.redirects:
            yield redirect.here_document or redirect.target

    def parameters(self) -> Iterator[Parameter]:
        return (part for word in self.all_words() for part in word.all_parts() if isinstance(part, Parameter))


class Problem(NamedTuple):
    line: int
    message: str


class Script:
    """`body` has the outermost commands, and `commands` has all, in the order in which they start.

    After a `problem`, these are only the commands above it, which are those that Bash would run.
    """

    def __init__(
        self, text: str, commands: list[Command], comments: list[range], problem: Problem | None
    ) -> None:
        self.text, self.commands, self.comments, self.problem = text, commands, comments, problem
        self.body = [command for command in commands if command.parent is None]

    @cached_property
    def code(self) -> list[str]:
        """Its lines without their comments."""
        starts = [0, *(comment.stop for comment in self.comments)]
        ends = [*(comment.start for comment in self.comments), len(self.text)]
        return "".join(self.text[start:end] for start, end in zip(starts, ends)).split("\n")

    @cached_property
    def by_name(self) -> dict[str, list[Command]]:
        """The simple commands under their names, and the others under their keywords."""
        found: dict[str, list[Command]] = {}
        for command in self.commands:
            found.setdefault(command.keyword or command.name, []).append(command)
        return found

    def named(self, *names: str) -> list[Command]:
        return [command for name in names for command in self.by_name.get(name, ())]
