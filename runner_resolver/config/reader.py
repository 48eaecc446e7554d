"""From text to a tree with positions, under strictyaml's rules, and to all that is wrong with it.

`strictyaml.load` stops at the first error, knows no columns, and is quadratic in the width of a
mapping. So this drives strictyaml's own scanner and parser, and applies its restrictions here.
No other module uses a private part of strictyaml.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple, NoReturn

from strictyaml.ruamel import events
from strictyaml.ruamel.error import MarkedYAMLError
from strictyaml.ruamel.loader import BaseLoader

from runner_resolver.base.errors import InvalidConfig, printable
from runner_resolver.base.files import MAX_DEPTH, false_space
from runner_resolver.config.values import KeyPath, dotted

_MAX_REPORTED = 200
_BLOCK_SPELLING = {
    events.SequenceStartEvent: "write each item on a line of its own, as '- item'",
    events.MappingStartEvent: "write each 'key: value' on an indented line of its own",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_REPEAT = "write the value out in block style, or start a path from ${another-dir}"


class Problems:
    """The problems of one file, to be reported all at once, and where each of its values stands."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.positions: dict[KeyPath, tuple[int, int]] = {(): (1, 1)}
        self._found: set[tuple[tuple[int, int], str]] = set()
        self._tainted: set[KeyPath] = set()

    def add(self, where: KeyPath, problem: str, position: tuple[int, int] | None = None) -> None:
        known = where
        while known not in self.positions:
            known = known[:-1]
        self._found.add((position or self.positions[known], f"{dotted(where) or '(file)'}: {problem}"))
        self._tainted.update(where[:length] for length in range(len(where) + 1))
        if len(self._found) >= _MAX_REPORTED:
            self.raise_if_any()

    def any_under(self, where: KeyPath) -> bool:
        """Say whether a value already has a problem, so that its consequences need not be reported."""
        return where in self._tainted

    def raise_if_any(self) -> None:
        lines = [f"{self.path}:{line}:{column}: {text}" for (line, column), text in sorted(self._found)]
        if len(lines) >= _MAX_REPORTED:
            lines.append(f"{self.path}: stopped after {_MAX_REPORTED} problems")
        if lines:
            raise InvalidConfig("\n".join(map(printable, lines)))


class Node(NamedTuple):
    """A value in the file: text, a list of nodes, a mapping of key to node, or None if it is refused."""

    value: str | list[Node] | dict[str, Node] | None
    position: tuple[int, int]
    key_position: tuple[int, int]
    is_quoted: bool = False


class _Chunk(NamedTuple):
    """The part of strictyaml's YAMLChunk that its scalar validators use."""

    contents: str

    def expecting_but_found(self, *_: str) -> NoReturn:
        raise ValueError(self.contents)


def scalar(validator: Any, text: str) -> Any:
    """Return what one of strictyaml's scalar validators makes of a text, or raise ValueError."""
    return validator.validate_scalar(_Chunk(text))


class _TooDeep(Exception):
    pass


def read(text: str, problems: Problems) -> Node | None:
    """Return the tree, or None if the text is not YAML at all. What is wrong goes to `problems`."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    controls = [
        ((number, found.start() + 1), found[0])
        for number, line in enumerate(text.split("\n"), 1)
        for found in _CONTROL.finditer(line)
    ]
    # The parser would stop at the first, and so hide every other error.
    reader = _Reader(_CONTROL.sub("_", text), problems)
    try:
        return reader.document()
    except MarkedYAMLError as error:
        _report_syntax(error, text, problems)
    except (ValueError, OverflowError, AssertionError) as error:  # A bad escape or %YAML directive.
        problems.add((), f"not valid YAML: {error}")
    except _TooDeep:
        pass
    finally:
        for position, char in controls:
            problems.add(
                reader.keys.get(position[0], ()), f"control character {char!r} is not allowed", position
            )
    return None


def _report_syntax(error: Any, text: str, problems: Problems) -> None:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    for mark in marks:
        if found := false_space(text, mark.line + 1):
            problems.add((), found[2], found[:2])
            return
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        problem += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if "alias" in (error.context or ""):
        problem += '; quote a pattern that starts with a star, as "*text"'
    problems.add((), problem, (marks[0].line + 1, marks[0].column + 1) if marks else None)


def _position(event: Any) -> tuple[int, int]:
    return event.start_mark.line + 1, event.start_mark.column + 1


class _Reader:
    def __init__(self, text: str, problems: Problems) -> None:
        self._next = BaseLoader(text).get_event
        self._refuse = problems.add
        self.keys: dict[int, KeyPath] = {}  # Of the value on each line.

    def document(self) -> Node | None:
        self._next()
        if isinstance(self._next(), events.StreamEndEvent):
            self._refuse((), "the file is empty; it needs at least a 'labels' section")
            return None
        root = self._node(self._next(), ())
        self._next()
        following = self._next()
        if not isinstance(following, events.StreamEndEvent):
            self._refuse((), "a second document is not allowed; remove this '---'", _position(following))
        return root

    def _node(self, event: Any, where: KeyPath) -> Node:
        position = _position(event)
        if len(where) > MAX_DEPTH:
            self._refuse(where[:4], f"nested deeper than the limit of {MAX_DEPTH} levels", position)
            raise _TooDeep
        if isinstance(event, events.AliasEvent):
            problem = f"an alias (*{event.anchor}) is not allowed: {_REPEAT}. If this is a pattern, quote it"
            self._refuse(where, problem, position)
            return Node(None, position, position)
        if event.anchor:
            self._refuse(where, f"an anchor (&{event.anchor}) is not allowed: {_REPEAT}", position)
        if event.tag:
            problem = "a tag is not allowed: remove it and write the plain value, as 'key: value'"
            self._refuse(where, problem, position)
        if isinstance(event, events.ScalarEvent):
            return Node(self._scalar(event, where), position, position, bool(event.style))
        if event.flow_style:
            problem = f"flow style is not allowed; use block style: {_BLOCK_SPELLING[type(event)]}"
            self._refuse(where, problem, position)
        if isinstance(event, events.MappingStartEvent):
            return Node(self._mapping(where), position, position)
        items: list[Node] = []
        while not isinstance(event := self._next(), events.SequenceEndEvent):
            items.append(self._node(event, (*where, len(items))))
        return Node(items, position, position)

    def _scalar(self, event: Any, where: KeyPath) -> str | None:
        text: str = event.value
        self.keys[_position(event)[0]] = where
        if not event.style and text and event.start_mark.line != event.end_mark.line:
            problem = (
                f"the value runs on to line {event.end_mark.line + 1}; check the indentation of both lines"
            )
        elif not event.style and text in ("null", "Null", "NULL", "~"):
            problem = f"{text} is not a value here; leave the key out"
        elif not text.isprintable():
            char = next(char for char in text if not char.isprintable())
            name = "a tab" if char == "\t" else f"control or invisible character {char!r}"
            problem = f"{name} is not allowed"
        else:
            return text
        self._refuse(where, problem, _position(event))
        return None

    def _mapping(self, where: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        indent = None
        while not isinstance(event := self._next(), events.MappingEndEvent):
            key = self._node(
                event, (*where, "?") if isinstance(event, events.CollectionStartEvent) else where
            )
            name = key.value if isinstance(key.value, str) else "?"
            place = (*where, name)
            event = self._next()
            node = self._node(event, place)._replace(key_position=key.position)
            if node.value == "":  # The parser puts a missing value at the next token.
                node = node._replace(position=key.position)
            if not isinstance(key.value, str):
                self._refuse(where, "a key must be plain text", key.position)
            elif name == "<<":
                self._refuse(place, f"a merge key is not allowed: {_REPEAT}", key.position)
            elif name in entries:
                first = entries[name].key_position[0]
                self._refuse(place, f"duplicate key; the first is on line {first}", key.position)
            else:
                entries[name] = node
            if isinstance(node.value, dict) and not (event.flow_style or event.anchor or event.tag):
                indent = indent or node.position[1]
                if node.position[1] != indent:
                    problem = f"indented by {node.position[1] - 1} spaces, but its siblings by {indent - 1}"
                    self._refuse(place, problem, node.position)
        return entries
