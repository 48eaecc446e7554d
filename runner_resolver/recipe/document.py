"""Other people's YAML, read as srtctl reads it, but with lines, duplicate keys and limits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import MAX_DEPTH, MAX_VALUES, decode_yaml, false_space, read_bytes

# PyYAML takes quadratic time for a number such as 1:1:1:...
_MAX_NUMBER_LENGTH = 100
_MERGE = "tag:yaml.org,2002:merge"


class Duplicate(NamedTuple):
    keys: tuple[Any, ...]
    line: int
    first_line: int


class Document:
    """One YAML file whose top level is a mapping. Anything else raises InvalidFile.

    With `typed`, an unquoted value is text unless it fits that pattern.
    """

    def __init__(self, path: str, content: bytes | None = None, typed: re.Pattern[str] | None = None) -> None:
        self.path = path
        self.content = read_bytes(path) if content is None else content
        self.text = decode_yaml(self.content, path)
        self.duplicates: list[Duplicate] = []
        self._sizes: dict[int, tuple[int, int] | None] = {}
        self._entries: dict[int, dict[str, tuple[yaml.Node, yaml.Node]]] = {}
        try:
            loader = _Loader(self.text, path, typed)
            root = loader.get_single_node()
            if not isinstance(root, yaml.MappingNode):
                raise InvalidFile(path, "expected a mapping of 'key: value' lines", 1)
            self.root = root
            self._measure(self.root, ())
            self.data: dict[Any, Any] = loader.construct_document(self.root)
        except yaml.reader.ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise InvalidFile(
                path, f"control character {self.text[error.position]!r} is not allowed", line
            ) from None
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except (ValueError, OverflowError) as error:  # From an escape such as "\U99999999".
            raise InvalidFile(path, f"not valid YAML: {error}") from None

    def entry(self, keys: Sequence[Any]) -> list[tuple[yaml.Node, yaml.Node]]:
        """Follow keys and indices as far as they exist. Return the (key node, value node) of each step."""
        steps: list[tuple[yaml.Node, yaml.Node]] = []
        node: yaml.Node = self.root
        for key in keys:
            found = None
            if isinstance(node, yaml.MappingNode):
                if id(node) not in self._entries:
                    self._entries[id(node)] = {pair[0].value: pair for pair in node.value}
                found = self._entries[id(node)].get(str(key))
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                found = next(((item, item) for item in node.value[key : key + 1]), None)
            if not found:
                break
            steps.append(found)
            node = found[1]
        return steps

    def line(self, *keys: Any) -> int:
        """Return the line of a key, or of the nearest one above it that exists."""
        steps = self.entry(keys)
        return int(steps[-1][0].start_mark.line) + 1 if steps else 1

    def _measure(self, node: yaml.Node, keys: tuple[Any, ...]) -> tuple[int, int]:
        """Return a node's values and depth with aliases written out, and note its duplicate keys."""
        if isinstance(node, yaml.ScalarNode):
            return 1, 0
        line = node.start_mark.line + 1
        if id(node) in self._sizes:
            if (known := self._sizes[id(node)]) is None:
                raise InvalidFile(self.path, "an alias refers to the value that holds it", line)
            return known
        self._sizes[id(node)] = None
        if isinstance(node, yaml.SequenceNode):
            parts = [self._measure(item, (*keys, index)) for index, item in enumerate(node.value)]
        else:
            parts = []
            lines: dict[str, int] = {}
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise InvalidFile(self.path, "a key must be plain text", key.start_mark.line + 1)
                if key.value in lines and key.tag != _MERGE:
                    self.duplicates.append(
                        Duplicate((*keys, key.value), key.start_mark.line + 1, lines[key.value])
                    )
                lines.setdefault(key.value, key.start_mark.line + 1)
                parts.append(self._measure(value, (*keys, key.value)))
        size = 1 + sum(values for values, _ in parts)
        depth = 1 + max((depth for _, depth in parts), default=0)
        if size > MAX_VALUES:
            raise InvalidFile(
                self.path, f"aliases expand to more than the limit of {MAX_VALUES:,} values", line
            )
        if depth > MAX_DEPTH:
            raise InvalidFile(self.path, f"nested deeper than the limit of {MAX_DEPTH} levels", line)
        self._sizes[id(node)] = size, depth
        return size, depth

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InvalidFile:
        mark = error.problem_mark or error.context_mark
        if mark and (found := false_space(self.text, mark.line + 1)):
            return InvalidFile(self.path, found[2], found[0])
        if mark and "another document" in str(error.problem):
            return InvalidFile(
                self.path, "a second document is not allowed; remove this '---'", mark.line + 1
            )
        problem = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            problem += f" ({error.context}, line {error.context_mark.line + 1})"
        return InvalidFile(self.path, problem, mark.line + 1 if mark else None)


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str, path: str, typed: re.Pattern[str] | None) -> None:
        super().__init__(text)
        self._path = path
        self._typed = typed
        self._depth = 0

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if self._typed and kind is yaml.ScalarNode and not self._typed.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._depth > MAX_DEPTH:
            raise InvalidFile(
                self._path, f"nested deeper than the limit of {MAX_DEPTH} levels", self.line + 1
            )
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            if node.tag.endswith((":int", ":float")) and len(node.value) > _MAX_NUMBER_LENGTH:
                raise OverflowError
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):  # As for 2026-13-45, or `!!int x`.
            problem = f"{str(node.value)[:40]!r} is not a valid {node.tag.rpartition(':')[2]}"
            raise InvalidFile(self._path, problem, node.start_mark.line + 1) from None
