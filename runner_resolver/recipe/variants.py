"""`PATH[:SELECTOR]`, and the jobs that srtctl makes of a file: by its overrides, and by its `sweep`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile, alternatives
from runner_resolver.recipe.document import Document

BASE = "base"
MAX_VARIANTS = 1000
_ZIP = "zip_override_"
_OVERRIDES = ("override_", _ZIP)
_SCHEMAS = (1, 2, "1", "2")


class Recipe(NamedTuple):
    """One job's recipe. `selector` selects just this one, and is None for a plain file."""

    document: Document
    selector: str | None
    data: dict[Any, Any]

    @property
    def name(self) -> str:
        return f"{self.document.path}:{self.selector}" if self.selector else self.document.path

    @property
    def block(self) -> tuple[str, ...]:
        """The keys under which this variant's own values are written."""
        return (self.selector.partition("[")[0],) if self.selector else ()

    @property
    def schema(self) -> int:
        """Which layout of keys this has. The marker may stand at the top of a file of variants."""
        is_own = "schema" in self.data
        marker = (self.data if is_own else self.document.data).get("schema", 1)
        if type(marker) in (int, str) and marker in _SCHEMAS:
            return int(marker)
        raise InvalidFile(
            self.document.path,
            f"schema {marker!r:.80} is not one that this resolver knows (known: 1, 2)",
            self.line("schema") if is_own else self.document.line("schema"),
        )

    def get(self, *keys: str) -> Any:
        """Return a value, or None if it or a mapping above it is missing."""
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def line(self, *keys: Any) -> int:
        """Return the line of a value: in the variant's block if it is there, and else in the base."""
        places = [(*block, *keys) for block in ([self.block, (BASE,)] if self.selector else [()])]
        return self.document.line(*max(places, key=lambda place: len(self.document.entry(place))))


def split_selector(argument: str) -> tuple[str, str | None]:
    path, colon, selector = argument.rpartition(":")
    return (
        (path, selector)
        if colon and "/" not in selector and not os.path.isfile(argument)
        else (argument, None)
    )


def load_recipes(argument: str) -> list[Recipe]:
    path, selector = split_selector(argument)
    return select(Document(path), selector)


def select(document: Document, selector: str | None) -> list[Recipe]:
    """Return the recipes that srtctl would submit, one job each."""
    has_variants = BASE in document.data
    if selector is not None and not has_variants:
        problem = f"the selector {selector!r} needs a 'base' key; srtctl would drop it and run another job"
        raise InvalidFile(document.path, problem, 1)
    recipes = _variants(document, selector) if has_variants else [Recipe(document, None, document.data)]
    for recipe in recipes:
        _ = recipe.schema  # Of an unknown schema nothing can be said, not even that it has no power.
    return recipes


def _variants(document: Document, selector: str | None) -> list[Recipe]:
    data = document.data
    match = re.fullmatch(rf"({_ZIP}.+)\[([0-9]{{1,9}})\]", selector or "")
    name, index = (match[1], int(match[2])) if match else (selector or "", None)
    if selector is None or "*" in name or "?" in name:
        chosen, index = [key for key in _overrides(data) if fnmatchcase(key, selector or "*")], None
    else:
        chosen = [name] if name in data and (name == BASE or name.startswith(_OVERRIDES)) else []
    if not chosen:
        problem = (
            "there is no override; select ':base'" if selector is None else f"nothing matches {selector!r}"
        )
        raise InvalidFile(document.path, problem + alternatives(selector or "", (BASE, *_overrides(data))), 1)
    for key in (BASE, *chosen):
        if not isinstance(data[key], dict):
            raise InvalidFile(document.path, f"{key} must be a mapping", document.line(key))

    wanted = [(key, position) for key in chosen for position in _positions(document, key, index)]
    if len(wanted) > MAX_VARIANTS:
        raise InvalidFile(document.path, f"more than the limit of {MAX_VARIANTS} variants", 1)
    return [_variant(document, key, position) for key, position in wanted]


def _overrides(data: dict[Any, Any]) -> list[str]:
    return sorted(key for key in data if isinstance(key, str) and key.startswith(_OVERRIDES))


def _positions(document: Document, key: str, index: int | None) -> list[int | None]:
    if not key.startswith(_ZIP):
        return [None]
    lengths = set(_list_lengths(document.data[key]))
    if not lengths or 0 in lengths:
        problem = "has an empty list" if lengths else "has no list, so it has no variants"
    elif len(lengths - {1}) > 1:
        problem = f"has lists of different lengths: {', '.join(map(str, sorted(lengths - {1})))}"
    elif index is not None and index >= max(lengths):
        problem = f"has no variant {index}; its indices are 0 to {max(lengths) - 1}"
    else:
        return [index] if index is not None else list(range(min(max(lengths), MAX_VARIANTS + 1)))
    raise InvalidFile(document.path, f"{key} {problem}", document.line(key))


def _list_lengths(block: dict[Any, Any]) -> Iterator[int]:
    for value in block.values():
        if isinstance(value, dict):
            yield from _list_lengths(value)
        elif isinstance(value, list):
            yield len(value)


def _variant(document: Document, key: str, position: int | None) -> Recipe:
    base, block = document.data[BASE], document.data[key]
    if position is not None:
        return Recipe(document, f"{key}[{position}]", _merged(base, _slice(block, position)))
    return Recipe(document, key, base if key == BASE else _merged(base, block))


def _slice(block: dict[Any, Any], position: int) -> dict[Any, Any]:
    sliced = {}
    for key, value in block.items():
        if isinstance(value, dict):
            value = _slice(value, position)
        elif isinstance(value, list):
            value = value[position if len(value) > 1 else 0]
        # A null is meant to remove the key, but on srtctl's command line the base's value survives.
        if value is not None:
            sliced[key] = value
    return sliced


def _merged(base: dict[Any, Any], override: dict[Any, Any]) -> dict[Any, Any]:
    merged = dict(base)
    for key, value in override.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged


def job_count(recipe: Recipe) -> int:
    return math.prod(map(len, _parameters(recipe).values()))


def first_job(recipe: Recipe) -> Recipe:
    """Return the recipe with each `{name}` replaced by the first value of that parameter."""
    first = {f"{{{name}}}": values[0] for name, values in _parameters(recipe).items()}
    return recipe._replace(data=_filled(recipe.data, first)) if first else recipe


def _parameters(recipe: Recipe) -> dict[Any, list[Any]]:
    sweep = recipe.get("sweep")
    given = sweep.items() if isinstance(sweep, dict) else ()
    return {name: values for name, values in given if isinstance(values, list) and values}


def _filled(data: Any, values: dict[str, Any]) -> Any:
    if isinstance(data, dict):
        return {key: _filled(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [_filled(item, values) for item in data]
    for placeholder, value in values.items() if isinstance(data, str) else ():
        if data == placeholder and isinstance(value, list):
            return value
        data = data.replace(placeholder, str(value))
    return data
