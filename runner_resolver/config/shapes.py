"""strictyaml validators that can also check a whole tree in one pass, and describe themselves.

One definition made of these serves `strictyaml.load`, `validate` and the JSON Schema.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import strictyaml
from strictyaml import constants

from runner_resolver.base.errors import alternatives
from runner_resolver.config.reader import Node, Problems, scalar
from runner_resolver.config.values import KeyPath

# The keys of a form, each with its shape and its description.
Fields = dict[str, tuple["Shape", str]]
# Looks at a form's data, and yields each problem with the keys that lead to it.
CrossCheck = Callable[[dict[str, Any]], Iterator[tuple[KeyPath, str]]]

_KINDS: dict[type, str] = {
    str: "a single value",
    list: "a list, each item as '- item'",
    dict: "a mapping of 'key: value' lines",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


class Shape:
    """What a value must look like."""

    kind: type = str
    options: Sequence[Shape] = ()  # Of a shape that is one of several others.

    def check(self, node: Node, where: KeyPath, problems: Problems) -> Any:
        """Return the node's data. What is invalid is reported and left out, or is None."""
        problems.positions[where] = node.position if isinstance(node.value, str) else node.key_position
        if node.value is None:
            return None
        options = self.options or (self,)
        for shape in options:
            if isinstance(node.value, shape.kind) and node.value != "":
                return shape.convert(node.value, where, problems)
        found = repr(node.value) if isinstance(node.value, str) else _KINDS[type(node.value)].split(",")[0]
        expected = " or ".join(getattr(shape, "expected", _KINDS[shape.kind]) for shape in options)
        problems.add(where, f"expected {expected}; found {found if node.value != '' else 'nothing'}")
        return None

    def convert(self, value: Any, where: KeyPath, problems: Problems) -> Any:
        raise NotImplementedError

    def json_schema(self) -> dict[str, Any]:
        raise NotImplementedError


class _Scalar(Shape):
    expected: str
    choices: Sequence[str] = ()

    def parse(self, text: str) -> Any:
        return scalar(self, text)

    def convert(self, value: str, where: KeyPath, problems: Problems) -> Any:
        try:
            return self.parse(value)
        except ValueError:
            hint = alternatives(value, self.choices) if self.choices else ""
            problems.add(where, f"expected {self.expected}; found {value!r}{hint}")
            return None


class Regex(_Scalar, strictyaml.Regex):
    """Text that fits a pattern. With `numeric`, editors are told that a bare number is fine too."""

    def __init__(self, expected: str, pattern: str = r"\S(.*\S)?", numeric: bool = False) -> None:
        self.pattern = f"^(?:{pattern})$"
        self.expected = expected
        self.numeric = numeric
        strictyaml.Regex.__init__(self, self.pattern)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "number"] if self.numeric else "string", "pattern": self.pattern}


class OneOf(Regex):
    def __init__(self, *choices: str) -> None:
        super().__init__("one of the known values", "|".join(choices).replace("+", r"\+"))
        self.choices = choices

    def json_schema(self) -> dict[str, Any]:
        return {"enum": list(self.choices)}


class YesNo(_Scalar, strictyaml.Bool):
    expected = "true or false"

    def json_schema(self) -> dict[str, Any]:
        return {"enum": [True, False, *constants.BOOL_VALUES]}


class Count(_Scalar, strictyaml.Int):
    def __init__(self, maximum: int = 2**40) -> None:
        self.maximum = maximum
        self.expected = f"a whole number from 1 to {maximum}" if maximum < 2**40 else "a whole number above 0"

    def parse(self, text: str) -> Any:
        if not 1 <= (number := scalar(self, text)) <= self.maximum:
            raise ValueError(text)
        return number

    def json_schema(self) -> dict[str, Any]:
        # Editors read YAML 1.2, where 2_063_837 is text.
        return {"type": ["integer", "string"], "minimum": 1, "maximum": self.maximum, "pattern": "^[0-9_]+$"}


class List(Shape, strictyaml.Seq):
    kind = list

    def __init__(self, item: Shape) -> None:
        strictyaml.Seq.__init__(self, item)
        self.item = item

    def convert(self, value: list[Node], where: KeyPath, problems: Problems) -> list[Any]:
        return [self.item.check(node, (*where, index), problems) for index, node in enumerate(value)]

    def json_schema(self) -> dict[str, Any]:
        return {"type": "array", "minItems": 1, "items": self.item.json_schema()}


class MappingOf(Shape, strictyaml.MapPattern):
    """A mapping whose keys are the user's. `known` describes those that an editor should offer."""

    kind = dict

    def __init__(self, key: Regex, value: Shape, known: dict[str, str] | None = None) -> None:
        strictyaml.MapPattern.__init__(self, key, value)
        self.key = key
        self.value = value
        self.known = known or {}

    def convert(self, value: dict[str, Node], where: KeyPath, problems: Problems) -> dict[str, Any]:
        data = {}
        for name, node in value.items():
            place = (*where, name)
            try:
                scalar(self.key, name)
            except ValueError:
                hint = alternatives(name, self.known) if self.known else ""
                problems.add(place, f"expected {self.key.expected} as the key{hint}", node.key_position)
            data[name] = self.value.check(node, place, problems)
        return {name: item for name, item in data.items() if item is not None}

    def json_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": "object", "propertyNames": {"pattern": self.key.pattern}}
        if self.known:
            schema["properties"] = {name: {"description": text} for name, text in self.known.items()}
        return {**schema, "patternProperties": {"": self.value.json_schema()}}


class Form(Shape, strictyaml.Map):
    """A mapping with fixed keys."""

    kind = dict

    def __init__(
        self, fields: Fields, required: Sequence[str] = (), name: str = "", across: CrossCheck | None = None
    ) -> None:
        keys = {key if key in required else strictyaml.Optional(key): fields[key][0] for key in fields}
        strictyaml.Map.__init__(self, keys)
        self.fields = fields
        self.required = required
        self.name = name
        self.across = across

    def convert(self, value: dict[str, Node], where: KeyPath, problems: Problems) -> dict[str, Any]:
        data = {}
        for name, node in value.items():
            if name in self.fields:
                data[name] = self.fields[name][0].check(node, (*where, name), problems)
            else:
                problems.add(
                    (*where, name), f"unknown key{alternatives(name, self.fields)}", node.key_position
                )
        for name in self.required:
            # Beside an unknown key, the missing one is most likely that key, misspelt.
            if name not in value and value.keys() <= self.fields.keys():
                problems.add(where, f"{name!r} is missing")
        if self.across and not problems.any_under(where):
            for keys, problem in list(self.across(data)):
                problems.add((*where, *keys), problem)
        return {name: item for name, item in data.items() if item is not None}

    def json_schema(self) -> dict[str, Any]:
        """A form with a name is defined once, and referred to."""
        return {"$ref": f"#/definitions/{self.name}"} if self.name else self.definition()

    def definition(self) -> dict[str, Any]:
        properties = {
            key: {"description": text, **shape.json_schema()} for key, (shape, text) in self.fields.items()
        }
        schema = {"type": "object", "additionalProperties": False, "properties": properties}
        return {**schema, "required": list(self.required)} if self.required else schema


class Either(Shape, strictyaml.OrValidator):
    """One of several shapes, told apart by whether the value is text, a list or a mapping."""

    def __init__(self, first: Shape, *others: Shape) -> None:
        strictyaml.OrValidator.__init__(self, first, others[0] if len(others) == 1 else Either(*others))
        self.options = (first, *others)

    def json_schema(self) -> dict[str, Any]:
        return {"anyOf": [shape.json_schema() for shape in self.options]}


class Tree(Shape, strictyaml.Any):
    """Data of any shape, for another program. Without quotes, true, false and numbers have their types.

    A mapping with `when` is a variant, and so is every item of a list that has one.
    """

    def __init__(self, when: Fields) -> None:
        variant = Form({**when, "value": (self, "The value.")}, ("value",))
        self._variants = Either(variant, List(variant))
        self._data = Either(List(self), MappingOf(Regex("a key"), self))

    def check(self, node: Node, where: KeyPath, problems: Problems) -> Any:
        if not isinstance(node.value, str):
            items = node.value if isinstance(node.value, list) else [node]
            has_when = any(isinstance(item.value, dict) and "when" in item.value for item in items)
            return (self._variants if has_when else self._data).check(node, where, problems)
        problems.positions[where] = node.position
        if node.is_quoted:
            return node.value
        if not node.value:
            problems.add(where, 'expected a value; found nothing. Write "" for empty text')
        elif node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        elif number := _NUMBER.fullmatch(node.value):
            return float(node.value) if number[2] else int(node.value)
        return node.value

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean", "array", "object"]}
