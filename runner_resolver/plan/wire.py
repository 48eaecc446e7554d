"""The messages between the Bash library (runners/lib/planner.sh) and the planner.

Both directions are fields that end in NUL. The first character of a field from Bash gives its kind:

    (ID     starts a call. ID is PID.NUMBER, or empty if the launcher does not wait for an answer
    :TEXT   the launcher's file, its line, the call's name, and then each argument
    =TEXT   variables, as `declare -p` prints them
    {TEXT   functions, as `declare -f` prints them
    )       ends the call. One that a signal cut short has no end, and is dropped

An answer is one field of shell code, whose first line is `#ID`. The field `#+BYTES` before it gives its size.
If the planner fails, the library gets its message and then the field `!STATUS`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

# LAUNCHER_PROTOCOL of planner.sh. Both change whenever one side relies on something new in the other.
PROTOCOL = 3
MISMATCH = "runners/lib and resolver.pyz are of different releases; replace both together"
# Calls with this prefix tell what happens in a real launch, and are no part of its plan.
FOR_THE_RECORD = "record::"
FINISH = "finish"
# The descriptors of a planner that the library has started.
CALLS, ANSWERS = 0, 1

_VARIABLE = re.compile(
    r"""^declare -(\S+) (\w+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|\$'([^'\\]*(?:\\.[^'\\]*)*)')$""",
    re.MULTILINE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class Call(NamedTuple):
    """One call of the library by a launcher. A question has variables, as has the call of a function."""

    name: str
    arguments: tuple[str, ...]
    path: str
    line: int
    id: str
    variables: dict[str, str]
    exported: frozenset[str]
    functions: dict[str, str]

    @property
    def process(self) -> str:
        return self.id.partition(".")[0]


class Reader:
    """Turns the bytes that a launcher sends, in pieces of any size, into calls."""

    def __init__(self) -> None:
        self._rest = b""
        self._fields: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Call]:
        *fields, self._rest = (self._rest + chunk).split(b"\0")
        for field in filter(None, fields):
            if field.startswith(b"("):
                self._fields = [field]
            elif field != b")":
                self._fields.append(field)
            elif self._fields:
                yield _call(self._fields)


def serve(calls: Iterable[Call], hear: Callable[[Call], list[str]], descriptor: int) -> None:
    """Pass each call to `hear`, and send the shell code that it returns to a launcher that waits."""
    for call in calls:
        lines = hear(call)
        if call.id:
            answer = os.fsencode("\n".join([f"#{call.id}", *lines, ""]))
            # The first NUL ends whatever else has reached the pipe, such as a warning of the interpreter.
            with open(descriptor, "wb", closefd=False) as pipe:
                pipe.write(b"\0#+%d\0%b\0" % (len(answer), answer))


def _call(fields: list[bytes]) -> Call:
    texts = list(map(os.fsdecode, fields))
    path, line, name, *arguments = (text[1:] for text in texts if text.startswith(":"))
    kinds = {text[:1]: text[1:] for text in texts}
    declared = _VARIABLE.findall(kinds.get("=", ""))
    variables = {
        variable: _unescaped(escaped) if escaped else _ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted
        for _, variable, quoted, escaped in declared
    }
    exported = frozenset(variable for flags, variable, _, _ in declared if "x" in flags)
    functions = _functions(kinds["{"]) if "{" in kinds else {}
    return Call(name, tuple(arguments), path, int(line), kinds["("], variables, exported, functions)


@lru_cache(64)
def _unescaped(text: str) -> str:
    """Read the inside of $'...', whose escapes are Python's own but for \\E."""
    text = _ESCAPE.sub(lambda found: "\x1b" if found[1] == "E" else found[0], text)
    return os.fsdecode(os.fsencode(text).decode("unicode_escape").encode("latin-1"))


def _functions(text: str) -> dict[str, str]:
    _, *parts = re.split(r"(?m)^(\S+) \(\) \n", text)
    return dict(zip(parts[::2], parts[1::2]))
