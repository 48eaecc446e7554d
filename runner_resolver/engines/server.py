"""What a job starts an engine with, whether a recipe or a script says it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from runner_resolver.config.sections import Engine, EngineProgram
from runner_resolver.scripts.commands import Argument
from runner_resolver.scripts.values import UNKNOWN

_FLAG = re.compile(r"(--[A-Za-z][\w.+-]*)(?:=(.*))?", re.DOTALL)


class GivenFlag(NamedTuple):
    """`values` are those of the flag's values that are known."""

    flag: Argument
    values: tuple[str, ...] = ()


class Server(NamedTuple):
    """`variables` name those of the engine that the job sets. `pin` is the version of a second parser.

    `hidden` are the arguments that may hold flags which only a run could tell. The `installer` is a script
    that installs another build of the engine than its image has.
    """

    engine: Engine
    program: EngineProgram
    image: str
    uses: tuple[GivenFlag, ...]
    variables: tuple[Argument, ...]
    pin: str = ""
    hidden: tuple[Argument, ...] = ()
    installer: str = ""

    def as_uncertain(self) -> Server:
        uses = (use._replace(flag=use.flag._replace(is_certain=False)) for use in self.uses)
        return self._replace(uses=tuple(uses))


def variables_of(engine: Engine, variables: Iterable[Argument]) -> tuple[Argument, ...]:
    prefix = engine.variable_prefix
    return tuple(one for one in variables if prefix and one.text.startswith(prefix))


def is_read_in(text: str, variable: str) -> bool:
    """Say whether a script, a program or a recipe has a variable, other than in a comment or to set it."""
    if variable not in text:
        return False
    comment = r"(?<!\S)#.*"
    assignment = rf"""\b{variable}=("[^"\n]*"|\S*)"""
    key = rf"""^[ "']*{variable}["']?:"""
    declaration = rf"\b(export|unset)[ \w]* {variable}(?![\w=])"
    rest = re.sub("|".join((comment, assignment, key, declaration)), "", text, flags=re.MULTILINE)
    return bool(re.search(rf"\b{variable}\b", rest))


def uses_in(arguments: Sequence[Argument]) -> Iterator[GivenFlag]:
    """Yield the long flags of a command line, each with its first value."""
    for argument, following in zip(arguments, [*arguments[1:], None]):
        if match := _FLAG.fullmatch(argument.text):
            value = match[2]
            if value is None and following and following.is_certain >= argument.is_certain:
                value = None if following.text.startswith("-") else following.text
            is_known = value and UNKNOWN not in value
            yield GivenFlag(argument._replace(text=match[1]), (value,) if value and is_known else ())
