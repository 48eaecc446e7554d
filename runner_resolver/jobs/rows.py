"""The rows of a master file's config, and the recipes that they name."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import Finding
from runner_resolver.config.data import Config
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.recipe.fields import brief
from runner_resolver.recipe.tree import recipe_folder, single_node_folder
from runner_resolver.recipe.variants import split_selector

_RECIPE, _FOLDER = "srt-recipe", "srt-recipe-dir"


class Row(NamedTuple):
    """`keys` lead to the row. `settings` has the variables that it sets itself, such as its recipe."""

    keys: tuple[Any, ...]
    point: dict[Any, Any]
    fields: dict[Any, Any]
    settings: dict[str, str]


class _Unread(Exception):
    pass


def read_rows(config: Config, benchmark: Benchmark) -> tuple[list[Row], list[Finding]]:
    """Return the rows, and a finding for each part that cannot be turned into a job."""
    keys = (benchmark.key, "scenarios", benchmark.scenario)
    if not isinstance(benchmark.points, list):
        message = f"its scenario {benchmark.scenario} is not a list"
        return [], [benchmark.finding(rules.UNREAD_ROW, message, *keys)]
    rows, unread = [], []
    for at, point in enumerate(benchmark.points):
        listed = point.get("search-space") if isinstance(point, dict) else None
        if not isinstance(listed, list):
            message = "a point of it has no list under search-space"
            unread.append(benchmark.finding(rules.UNREAD_ROW, message, *keys, at))
            continue
        for number, row in enumerate(listed):
            place = (*keys, at, "search-space", number)
            try:
                rows.append(Row(place, point, row, _settings(config, benchmark, point, row)))
            except _Unread as error:
                unread.append(benchmark.finding(rules.UNREAD_ROW, str(error), *place))
    return rows, unread


def as_count(value: Any) -> int:
    """Return a whole number above zero, or else zero."""
    return int(text) if (text := str(value)).isascii() and text.isdecimal() and len(text) < 20 else 0


def additional_settings(node: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    """Yield the name, value and keys of each variable that an `additional-settings` from `node` down sets."""
    for place, item in _items(node, keys):
        yield from ((name, value, place) for name, value in _assignments(item) or ())


def _items(node: Any, keys: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], Any]]:
    return [(place, item) for place, item in _walk(node, keys) if place[-2:-1] == ("additional-settings",)]


def _assignments(item: Any) -> list[tuple[str, str]] | None:
    """The workflow writes the item after `export`, so Bash splits and unquotes it. None is a broken one."""
    if not isinstance(item, str) or "\0" in item:
        return None
    try:
        words = [word.partition("=") for word in shlex.split(item)]
    except ValueError:
        return None
    if not all(name.isidentifier() and equals for name, equals, _ in words):
        return None
    return [(name, value) for name, _, value in words]


def _walk(node: Any, keys: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(node, (dict, list)):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield (*keys, key), child
            yield from _walk(child, (*keys, key))


def _settings(config: Config, benchmark: Benchmark, point: dict[Any, Any], row: Any) -> dict[str, str]:
    if not isinstance(row, dict):
        raise _Unread("a row of it is not a mapping")
    entry = benchmark.entry
    others = [
        *(key for key in entry if key != _FOLDER),
        *point,
        *(keys[-1] for keys, _ in _walk(row, ()) if keys != (_RECIPE,)),
    ]
    if stray := [key for key in others if "recipe" in str(key)]:
        raise _Unread(f"it has {stray[0]} where that is not read; a row names its recipe by {_RECIPE}")
    settings: dict[str, str] = {}
    # The workflow exports the decode workers' settings last.
    for _, item in sorted(_items(row), key=lambda one: one[0][0] == "decode"):
        if (assignments := _assignments(item)) is None:
            raise _Unread(f"an item of its additional-settings is {brief(item)}, but must be NAME=VALUE")
        settings.update(assignments)
    if _RECIPE in row:
        settings["SRT_RECIPE"] = _recipe(config, benchmark, entry.get(_FOLDER, "."), row[_RECIPE])
    power = row.get("power", False)
    if not isinstance(power, bool):
        raise _Unread(f"a row's power is {brief(power)}, but must be true or false")
    if power and not settings.get("SRT_RECIPE"):
        raise _Unread(f"a row of it has power: true, but no {_RECIPE}")
    return settings | ({"USES_DCGM_POWER": "1"} if power else {})


def _recipe(config: Config, benchmark: Benchmark, folder: Any, name: Any) -> str:
    """Return SRT_RECIPE, which is a path in the workspace and perhaps a selector."""
    for key, value in ((_FOLDER, folder), (_RECIPE, name)):
        if not (isinstance(value, str) and value and value.isprintable()):
            raise _Unread(f"its {key} is {brief(value)}, but must be a path")
    top = recipe_folder(config) if benchmark.is_multinode else single_node_folder(config)
    if top is None:
        raise _Unread(f"its {_RECIPE} cannot be found, since the config has no recipes.single-node-directory")
    file, _ = split_selector(name)
    path = os.path.normpath(os.path.join(top, folder, file))
    if not path.startswith(f"{top}/"):
        raise _Unread(f"its {_RECIPE} {name} leads out of {top}")
    return path + str(name).removeprefix(file)
