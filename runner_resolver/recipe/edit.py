"""Changes one value in a YAML file and leaves every other byte alone.

An edit is a guess at the text, which counts only if parsing it gives exactly the wanted data.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import encode_like
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.variants import BASE, Recipe

REMOVE = object()
_ANCHOR = re.compile(r"&\w")


class CannotEdit(InvalidFile):
    """The value is shared through an anchor, or is written in a way that a local edit cannot change."""


def dump(data: Any, flow: bool = False) -> str:
    """Write YAML that quotes whatever a reader would retype, such as 4:00:00."""
    text: str = yaml.safe_dump(
        data, sort_keys=False, default_flow_style=flow, allow_unicode=True, width=math.inf
    )
    return text


def changed(data: Any, keys: Sequence[str], value: Any) -> Any:
    """Return a copy of `data` with one value set or removed."""
    if not keys:
        return value
    if value is REMOVE and not (isinstance(data, dict) and keys[0] in data):
        return data
    copy = dict(data) if isinstance(data, dict) else {}
    copy[keys[0]] = changed(copy.get(keys[0]), keys[1:], value)
    return {key: item for key, item in copy.items() if item is not REMOVE}


def places(recipe: Recipe, keys: Sequence[str], value: Any) -> list[tuple[list[str], Any]]:
    """Return what to write where in the file, for a value of one variant to change."""
    if value is REMOVE and recipe.get(*keys) is None:
        return []
    for length in range(1, len(keys)):
        if not isinstance(recipe.get(*keys[:length]), (dict, type(None))):
            problem = f"{'.'.join(keys[:length])} is no mapping, so it has no key {keys[length]!r}"
            raise InvalidFile(recipe.document.path, problem, recipe.line(*keys[:length]))
    if value is REMOVE:
        blocks = {recipe.block, (BASE,)} if recipe.selector else {()}
        return [([*block, *keys], REMOVE) for block in sorted(blocks)]
    if recipe.selector and recipe.selector.endswith("]"):
        # In a zip group a list holds one value for each variant, and a list of one serves all.
        written = Recipe(recipe.document, None, recipe.document.data).get(*recipe.block, *keys)
        if isinstance(written, list) and len(written) > 1:
            index = int(recipe.selector[:-1].rpartition("[")[2])
            value = [*written[:index], value, *written[index + 1 :]]
        elif isinstance(value, list) or isinstance(written, list):
            value = [value]
    return [([*recipe.block, *keys], value)]


def edit(document: Document, keys: Sequence[str], value: Any) -> Document:
    wanted = changed(document.data, keys, value)
    if _same(wanted, document.data):
        return document
    for text in _guesses(document, keys, wanted):
        try:
            edited = Document(document.path, encode_like(document.content, text))
        except InvalidFile:
            continue
        if _is_right(edited, wanted, document):
            return edited
    problem = f"cannot change {'.'.join(keys)} without rewriting other lines; edit it by hand"
    raise CannotEdit(document.path, problem, document.line(*keys))


def edit_all(document: Document, changes: Sequence[tuple[Sequence[str], Any]]) -> Document:
    """Make many edits. Each costs a parse, so a file of variants is edited one top-level entry at a time."""
    if len({keys[0] for keys, _ in changes}) > 1 and (edited := _edit_by_entry(document, changes)):
        return edited
    for keys, value in changes:
        document = edit(document, keys, value)
    return document


def _edit_by_entry(document: Document, changes: Sequence[tuple[Sequence[str], Any]]) -> Document | None:
    """Return None if the entries do not stand by themselves, or are not right when put together again."""
    by_entry = defaultdict(list)
    for keys, value in changes:
        by_entry[keys[0]].append((keys, value))
    starts = {key.start_mark.index - key.start_mark.column: key.value for key, _ in document.root.value}
    bounds = [*sorted(starts), len(document.text)]
    parts, anchors, wanted = [document.text[: bounds[0]]], "", dict(document.data)
    try:
        for start, end in zip(bounds, bounds[1:]):
            text = document.text[start:end]
            if own := by_entry.pop(starts[start], None):
                above = anchors if "*" in text else ""  # An alias needs its anchor.
                part = Document(document.path, (above + text).encode())
                for keys, value in own:
                    part = edit(part, keys, value)
                    wanted[keys[0]] = changed(wanted.get(keys[0]), keys[1:], value)
                text = part.text[len(above) :]
            parts.append(text)
            anchors += text if _ANCHOR.search(text) else ""
        edited = Document(document.path, encode_like(document.content, "".join(parts)))
    except InvalidFile:
        return None
    return edited if not by_entry and _is_right(edited, wanted, document) else None


def _is_right(edited: Document, wanted: dict[Any, Any], before: Document) -> bool:
    return _same(edited.data, wanted) and len(edited.duplicates) <= len(before.duplicates)


def _same(first: Any, second: Any) -> bool:
    """Unlike ==, this tells 1 from true, and finds .nan equal to itself."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return type(first) is type(second) and (first == second or (first != first and second != second))


def _guesses(document: Document, keys: Sequence[str], wanted: dict[Any, Any]) -> Iterator[str]:
    """Yield edited texts, the smallest change first."""
    text = _Text(document.text)
    steps = document.entry(keys)
    parents = [document.root, *(node for _, node in steps)]
    # A change that fails at one level is tried at the level above, by writing that entry anew.
    deepest = min(len(steps), len(keys) - 1)
    for depth in range(deepest, -1, -1):
        parent, key = parents[depth], keys[depth]
        if not isinstance(parent, yaml.MappingNode):
            continue
        siblings = wanted
        for above in keys[:depth]:
            siblings = siblings[above]
        entry = {key: siblings[key]} if key in siblings else {}
        is_above = depth < deepest and isinstance(steps[depth][1], yaml.CollectionNode)
        if is_above and not text.is_slight(*steps[depth], is_emptied=entry == {key: {}}):
            return
        if depth < len(steps):
            yield from text.replaced(*steps[depth], entry)
        if entry:
            yield from text.inserted(parent, entry, at_top=depth == 0)


class _Text:
    def __init__(self, text: str) -> None:
        self.text = text
        first_line = text.partition("\n")[0]
        self.newline = "\n" if "\r" not in first_line else "\r\n" if "\n" in text else "\r"

    def replaced(self, key: yaml.Node, node: yaml.Node, entry: dict[str, Any]) -> Iterator[str]:
        text = self.text
        for value in entry.values():
            if not isinstance(value, dict) or getattr(node, "flow_style", False):
                inline = dump([value], flow=True).strip()[1:-1]
                inline = " " * (node.start_mark.index == node.end_mark.index) + inline
                yield text[: node.start_mark.index] + inline + text[node.end_mark.index :]
        start = key.start_mark.index - key.start_mark.column
        end = self._entry_end(key, node)
        value = entry.get(key.value)
        if isinstance(node, yaml.ScalarNode) and isinstance(value, dict) and value:
            # The key's line keeps its comment, and the mapping goes below it.
            filled = self._spliced(end, end, value, key.start_mark.column + 2)
            yield filled[: node.start_mark.index].rstrip(" ") + filled[node.end_mark.index :]
        yield self._spliced(start, end, entry, key.start_mark.column)

    def is_slight(self, key: yaml.Node, node: yaml.Node, is_emptied: bool) -> bool:
        """Say whether an entry can be written anew without losing a comment or the layout of other lines."""
        end = self._entry_end(key, node)
        is_one_line = end <= self._line_end(key.end_mark.index)
        return (is_emptied or is_one_line) and "#" not in self.text[key.start_mark.index : end]

    def inserted(self, parent: yaml.MappingNode, entry: dict[str, Any], at_top: bool) -> Iterator[str]:
        if parent.flow_style:
            start = self.text.index("{", parent.start_mark.index) + 1
            inline = dump(entry, flow=True).strip()[1:-1]
            yield self.text[:start] + inline + (", " if parent.value else "") + self.text[start:]
            return
        # Keys that a merge brought in stand elsewhere, and come first.
        last_key = parent.value[-1][0].start_mark if parent.value else parent.start_mark
        for position in (
            len(self.text) if at_top else self._line_end(self._end(parent)),
            last_key.index - last_key.column,
        ):
            yield self._spliced(position, position, entry, last_key.column)

    def _spliced(self, start: int, end: int, entry: dict[str, Any], indent: int) -> str:
        before, after = self.text[:start], self.text[end:]
        lines = [" " * indent + line for line in dump(entry).splitlines()] if entry else []
        if after or self.text.endswith(("\n", "\r")):
            return before + "".join(line + self.newline for line in lines) + after
        # The file has no final newline, and stays so.
        return self.newline.join([before.removesuffix(self.newline), *lines])

    def _entry_end(self, key: yaml.Node, node: yaml.Node) -> int:
        """An alias has the marks of its anchor, so its entry is taken to end with the key's line."""
        return self._line_end(max(self._end(node), key.end_mark.index))

    def _end(self, node: yaml.Node) -> int:
        """Return where a node's text ends. A block's own end mark lies beyond the comments after it."""
        while isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        return int(node.end_mark.index)

    def _line_end(self, position: int) -> int:
        """Return the start of the line after the character before `position`."""
        found = self.text.find(self.newline[-1], max(position - 1, 0))
        return len(self.text) if found < 0 else found + 1
