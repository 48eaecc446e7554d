"""What all sections of a config are made of: places, references, conditions, overrides and settings.

Each class reads itself from the validated data. While a config's errors are being collected, what is invalid
is missing from that data, and is left out here. They are plain classes, since importing dataclasses or typing
would double the time of a lookup.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence
    from typing import Any, TypeVar, Union

    # Data of any shape for another program's file. A tuple holds the variants of one value.
    Tree = Union[bool, int, float, "Template", list["Tree"], dict[str, "Tree"], tuple["Branch", ...]]
    T = TypeVar("T")

# Keys and list indices, from the top of the file down to one value.
KeyPath = tuple["str | int", ...]

# The references in upper case. Those in lower case are the cluster's directories and named values.
JOB_REFERENCES = (
    *("MODEL", "MODEL_BASENAME", "MODEL_PREFIX", "PRECISION", "IMAGE", "PYXIS_IMAGE"),
    *("USER", "HOME", "GITHUB_WORKSPACE", "CLUSTER"),
)
ABSOLUTE_REFERENCES = ("HOME", "GITHUB_WORKSPACE")
_UNMOUNTABLE = frozenset(" ,:'\"\\`$")

# The variable of a test that asks for one of the runner's labels.
RUNNER_LABELS = "RUNNER_LABELS"
# What a `when` can test by name, and the variable that holds it.
_TESTED = {
    "framework": "FRAMEWORK",
    "model-prefix": "MODEL_PREFIX",
    "precision": "PRECISION",
    "model": "MODEL",
    "model-basename": "MODEL_BASENAME",
    "image": "IMAGE",
    "runner": "RUNNER_NAME",
    "label": RUNNER_LABELS,
    "spec-decoding": "SPEC_DECODING",
    "multinode": "IS_MULTINODE",
    "agentic": "IS_AGENTIC",
    "power": "USES_DCGM_POWER",
    "eval-only": "EVAL_ONLY",
}


def dotted(where: KeyPath) -> str:
    """Write a key path as `models.cluster:x.default.m.fp4[1]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in where).lstrip(".")


class Place:
    """Where a value is written. The file's lines are fetched only when one is asked for."""

    __slots__ = ("_lines", "keys")

    def __init__(self, keys: KeyPath, lines: Callable[[], Mapping[KeyPath, int]]) -> None:
        self.keys = keys
        self._lines = lines

    def at(self, *keys: str | int) -> Place:
        return Place((*self.keys, *keys), self._lines)

    @property
    def line(self) -> int:
        """The value's line, or that of the nearest key above it that is written out."""
        lines, keys = self._lines(), self.keys
        while keys and keys not in lines:
            keys = keys[:-1]
        return lines.get(keys, 1)

    @property
    def key(self) -> str:
        """The last key, without the indices after it."""
        return next(key for key in reversed(self.keys) if isinstance(key, str))

    @property
    def name(self) -> str:
        """A name for messages that already say which cluster they are about."""
        section, _, *rest = self.keys
        return dotted((*rest,) if rest and isinstance(rest[0], str) else (section, *rest))

    def __str__(self) -> str:
        return dotted(self.keys)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.keys == other.keys

    def __hash__(self) -> int:
        return hash(self.keys)


class Template(str):
    """Text that may hold references."""

    place: Place


def unpacked(data: Any) -> Any:
    """An archive holds each cluster's entry of a section as bytes."""
    return marshal.loads(data) if isinstance(data, bytes) else data


class Written:
    """A value of the file with its place. Where the file has none, `data` is None."""

    __slots__ = ("_default", "data", "place")

    def __init__(self, data: Any, place: Place, default: Written | None = None) -> None:
        self.data = data
        self.place = place
        self._default = default

    def __getitem__(self, key: str) -> Written:
        data = self.data.get(key) if isinstance(self.data, dict) else None
        if data is None:
            return self._default[key] if self._default else NOTHING
        return Written(unpacked(data), self.place.at(key))

    def over(self, default: Written) -> Written:
        """Return this mapping, in which a key that it lacks is looked up in another."""
        return Written(self.data, self.place, default)

    def table(self) -> dict[str, Written]:
        return {key: self[key] for key in self.data or ()}

    def each(self) -> list[Written]:
        """Return the items of something that may be written as one item or as a list."""
        if not isinstance(self.data, list):
            return [] if self.data is None else [self]
        return [Written(item, self.place.at(at)) for at, item in enumerate(self.data) if item is not None]

    def words(self) -> list[str]:
        return [one for one in (self.data if isinstance(self.data, list) else [self.data]) if one is not None]

    def template(self) -> Template:
        template = Template(self.data or "")
        template.place = self.place
        return template

    def optional(self) -> Template | None:
        return None if self.data is None else self.template()

    def main(self, key: str) -> Written:
        """Return the value of `key`, where a bare value is short for a mapping with that one key."""
        return self[key] if isinstance(self.data, dict) else self

    def having(self, key: str) -> list[Written]:
        return [item for item in self.each() if item.main(key).data is not None]

    def setting(self) -> list[TextVariant]:
        return [
            TextVariant(one)
            for one in self.each()
            if one.main("value").data is not None or one["override"].data
        ]

    def settings(self) -> dict[str, list[TextVariant]]:
        return {key: one.setting() for key, one in self.table().items()}

    def switch(self) -> list[Switch]:
        return [Switch(item) for item in self.having("value")]

    def tree(self) -> Tree:
        """Here a mapping with `when` is a variant, and so is every item of a list with one."""
        if any(isinstance(item.data, dict) and "when" in item.data for item in self.each()):
            return tuple(Branch(item) for item in self.having("value"))
        if isinstance(self.data, dict):
            return {key: one.tree() for key, one in self.table().items()}
        if isinstance(self.data, list):
            return [one.tree() for one in self.each()]
        return self.data if isinstance(self.data, (int, float)) else self.template()


NOTHING = Written(None, Place((), dict))


class Test:
    """One key of a `when`. It wants a switch on or off, one of some patterns, or at least a number."""

    def __init__(self, name: str, variable: str, wanted: bool | int | list[str], place: Place) -> None:
        self.name = name
        self.variable = variable
        self.wanted = wanted
        self.place = place

    @property
    def patterns(self) -> list[str]:
        return self.wanted if isinstance(self.wanted, list) else []

    def passes(self, *values: str) -> bool | None:
        """Say whether one of the values fits the patterns, or else whether the only one reaches the number.

        Return None if it is no whole number.
        """
        if isinstance(self.wanted, list):
            return any(matches(pattern, value) for pattern in self.wanted for value in values)
        [text] = values
        return int(text) >= self.wanted if text.isascii() and text.isdigit() and len(text) < 20 else None


class Condition:
    """It fits a job that passes all of its tests and fits none of its exclusions."""

    def __init__(self, written: Written) -> None:
        self.tests = []
        for key, one in written.table().items():
            if key in _TESTED:
                wanted = one.data if isinstance(one.data, bool) else one.words()
                if key == "model" and isinstance(wanted, list):  # As a job's MODEL loses its last slash.
                    wanted = [pattern.rstrip("/") or pattern for pattern in wanted]
                self.tests.append(Test(key, _TESTED[key], wanted, one.place))
        for name, one in written["variables"].table().items():
            self.tests.append(Test(name, name, one.words(), one.place))
        for name, one in written["at-least"].table().items():
            self.tests.append(Test(name, name, one.data, one.place))
        self.exclusions = [Condition(one) for one in written["not"].each()]

    def wants(self, variable: str) -> bool | int | list[str] | None:
        return next((test.wanted for test in self.tests if test.variable == variable), None)


class Override:
    """An environment variable through which an operator replaces a value."""

    def __init__(self, item: Written) -> None:
        short = item["allow-model-path-override"]
        self.variable: str = "MODEL_PATH" if short.data else item["override"].data
        self.must_exist = bool(short.data or item["override-must-exist"].data)
        self.may_be_empty = bool(item["override-may-be-empty"].data)
        self.place = (short if short.data else item["override"]).place


class Variant:
    """One of several alternatives. It is for the jobs that fit one of its conditions, or for all."""

    when: Sequence[Condition] = ()
    override: Override | None = None

    def __init__(self, item: Written) -> None:
        self.place = item.place
        if isinstance(item.data, dict):
            self.when = [Condition(one) for one in item["when"].each()]
            if item["override"].data or item["allow-model-path-override"].data:
                self.override = Override(item)


class TextVariant(Variant):
    def __init__(self, item: Written) -> None:
        self.value = item.main("value").template()
        super().__init__(item)


class Switch(Variant):
    def __init__(self, item: Written) -> None:
        self.value: bool = item.main("value").data
        super().__init__(item)


class Branch(Variant):
    def __init__(self, item: Written) -> None:
        self.value = item["value"].tree()
        super().__init__(item)


class Items(list[TextVariant]):
    """A list in which every item that fits the job counts, and not only the first."""


def parts(value: object) -> Iterator[object]:
    """Yield a typed value, and all that it is made of."""
    yield value
    if isinstance(value, (list, tuple)):
        children = value
    elif isinstance(value, dict):
        children = list(value.values())
    else:
        children = () if isinstance(value, (str, Place)) else list(getattr(value, "__dict__", {}).values())
    for child in children:
        yield from parts(child)


def parts_of_kind(value: object, kind: type[T]) -> list[T]:
    return [part for part in parts(value) if isinstance(part, kind)]


def meaning(value: object) -> object:
    """Return something that is equal for typed values that differ only in where they are written."""
    if isinstance(value, (list, tuple)):
        return tuple(map(meaning, value))
    if isinstance(value, dict):
        return frozenset((key, meaning(child)) for key, child in value.items())
    if isinstance(value, Place):
        return None
    return repr(value) if isinstance(value, str) or not hasattr(value, "__dict__") else meaning(vars(value))


def matches(pattern: str, text: str) -> bool:
    """Say whether the whole of `text` fits `pattern`.

    Given another pattern as `text`, it says whether `pattern` fits all that the other does.
    """
    if "*" not in pattern:
        return pattern == text
    head, *middle, tail = pattern.split("*")
    position, end = len(head), len(text) - len(tail)
    if position > end or not text.startswith(head) or not text.endswith(tail):
        return False
    for piece in middle:
        found = text.find(piece, position, end)
        if found < 0:
            return False
        position = found + len(piece)
    return True


def split_references(template: str) -> list[str]:
    """Split `a${b}c` into ["a", "b", "c"]: the names of references are at the odd indices."""
    first, *rest = template.split("${")
    parts = [first]
    for piece in rest:
        name, _, text = piece.partition("}")
        parts += [name, text]
    return parts


def references(template: str) -> list[str]:
    return split_references(template)[1::2]


def mount_problem(path: str) -> str | None:
    """Say why a path cannot be mounted: pyxis splits on commas and colons, and quotes nothing."""
    if path.isprintable() and _UNMOUNTABLE.isdisjoint(path):
        return None
    char = next(char for char in path if char in _UNMOUNTABLE or not char.isprintable())
    return f"{path!r} will be mounted, and pyxis cannot escape the {char!r} in it"
