"""What all sections of a config are made of: places, conditions, overrides and settings.

These are plain classes, since importing dataclasses or typing would double the time of a lookup.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence
    from typing import TypeVar, Union

    # Keys and list indices, from the top of the file down to one value.
    KeyPath = tuple[Union[str, int], ...]
    # Data of any shape for another program's file. A tuple holds the variants of one value.
    Tree = Union[bool, int, float, "Template", list["Tree"], dict[str, "Tree"], tuple["Branch", ...]]
    T = TypeVar("T")

# The variable of a test that asks for one of the runner's labels.
RUNNER_LABELS = "RUNNER_LABELS"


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

    def __init__(self, tests: list[Test], exclusions: list[Condition]) -> None:
        self.tests = tests
        self.exclusions = exclusions

    def wants(self, variable: str) -> bool | int | list[str] | None:
        return next((test.wanted for test in self.tests if test.variable == variable), None)


class Override:
    """An environment variable through which an operator replaces a value."""

    def __init__(self, variable: str, must_exist: bool, may_be_empty: bool, place: Place) -> None:
        self.variable = variable
        self.must_exist = must_exist
        self.may_be_empty = may_be_empty
        self.place = place


class Variant:
    """One of several alternatives. It is for the jobs that fit one of its conditions, or for all."""

    when: Sequence[Condition] = ()
    override: Override | None = None
    place: Place


class Text(Variant):
    def __init__(self, value: Template) -> None:
        self.value = value


class Switch(Variant):
    def __init__(self, value: bool) -> None:
        self.value = value


class Branch(Variant):
    def __init__(self, value: Tree) -> None:
        self.value = value


class Items:
    """A list in which every item that fits the job counts, and not only the first."""

    def __init__(self, items: list[Text]) -> None:
        self.items = items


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


# The references in upper case. Those in lower case are the cluster's directories and named values.
JOB_REFERENCES = (
    *("MODEL", "MODEL_BASENAME", "MODEL_PREFIX", "PRECISION", "IMAGE", "PYXIS_IMAGE"),
    *("USER", "HOME", "GITHUB_WORKSPACE", "CLUSTER"),
)
ABSOLUTE_REFERENCES = ("HOME", "GITHUB_WORKSPACE")
_UNMOUNTABLE = frozenset(" ,:'\"\\`$")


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
