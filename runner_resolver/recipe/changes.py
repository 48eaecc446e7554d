"""Edits to a recipe, as `recipe edit` and launchers give them: made to its data, or to its text."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, NoAnswer, UsageError, alternatives
from runner_resolver.base.files import MAX_DEPTH
from runner_resolver.base.findings import has_errors
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.edit import REMOVE, CannotEdit, changed, dump, edit, places
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.spelling import ROLES, engine_key, respelt
from runner_resolver.recipe.variants import Recipe

# For one key, a later option of this list beats an earlier one.
OPTIONS = ("--set", "--replace", "--set-text", "--remove")
# What YAML 1.1 reads as it was typed. It would make 14400 of 4:00:00, 8 of 010, 1.1 of 1.10 and false of no.
_PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.0|\.\d{0,14}[1-9])?|-?\.inf|\.nan"
_AS_TYPED = re.compile(rf"(?i)({_PLAIN_NUMBER}|true|false|null|~|<<)?")
# srtctl converts text to the numbers that it wants, but not to an engine's. So there 0.80 stays a number.
_AS_ARGUMENT = re.compile(_AS_TYPED.pattern + r"|[-+]?\d*\.\d*(e[-+]\d+)?")


class Edit(NamedTuple):
    """`value` may be REMOVE. With `if_present`, a recipe that lacks the key stays as it is.

    With `joins`, the value is a list with commas, and what the recipe lists there stays after it.
    """

    key: str
    value: Any
    if_present: bool
    joins: bool = False


def read_edits(words: Sequence[str]) -> list[Edit]:
    """Read options such as `--set KEY=VALUE` or `--set=KEY=VALUE`."""
    given, pending = [], list(words)
    while pending:
        option, equals, operand = pending.pop(0).partition("=")
        if option not in OPTIONS:
            raise UsageError(f"{option!r} is no edit of a recipe{alternatives(option, OPTIONS)}")
        if not equals and not pending:
            raise UsageError(f"{option} needs a value")
        given.append((option, operand if equals else pending.pop(0)))
    return [_edit(*pair) for pair in sorted(given, key=lambda pair: OPTIONS.index(pair[0]))]


def only(recipes: Sequence[Recipe], argument: str) -> Recipe:
    if len(recipes) > 1:
        raise NoAnswer(f"{argument} selects {len(recipes)} jobs; select one, as {recipes[0].name}")
    return recipes[0]


def values(edits: Sequence[Edit], recipe: Recipe | None) -> dict[str, Any]:
    """Return the new value of each key that changes, None for a removal. Without the recipe, all may."""
    wanted = {key: None if value is REMOVE else value for key, value in _wanted(edits, recipe).items()}
    return {
        key: value
        for key, value in wanted.items()
        if recipe is None or repr(recipe.get(*key.split("."))) != repr(value)
    }


def in_memory(recipe: Recipe, edits: Sequence[Edit]) -> Recipe:
    """Return the recipe as srtctl will read it. Its lines are still those of the file as it is."""
    data = recipe.data
    for key, value in _wanted(edits, recipe).items():
        if places(recipe, key.split("."), value):
            data = changed(data, key.split("."), value)
    return recipe._replace(data=data)


def in_text(recipe: Recipe, edits: Sequence[Edit], is_copy: bool) -> Document:
    """Return the edited file. Where a local edit is impossible, a copy is written anew from its data."""
    document = recipe.document
    for key, value in _wanted(edits, recipe).items():
        for keys, new in places(recipe, key.split("."), value):
            try:
                document = edit(document, keys, new)
            except CannotEdit:
                # Writing the data anew would hide a duplicate key from `preflight`.
                duplicates = (one for one in preflight(recipe).findings if one.rule == rules.DUPLICATE_KEY)
                if not is_copy or has_errors(duplicates):
                    raise
                document = Document(document.path, dump(changed(document.data, keys, new)).encode())
    return document


def _wanted(edits: Sequence[Edit], recipe: Recipe | None) -> dict[str, Any]:
    """A launcher serves recipes of both schemas, so an edit's key may be in the spelling of either."""
    if recipe is None:
        return {one.key: one.value for one in edits}
    wanted: dict[str, Any] = {}
    for one in edits:
        key, value = respelt(recipe, one.key, one.value)
        engine, option = _in_bare_engine(recipe, key)
        if one.if_present and recipe.get(*key.split(".")) is None and option != ["type"]:
            continue
        before = wanted.get(key, recipe.get(*key.split(".")))
        if one.joins and before and before is not REMOVE and str(before) != value:
            value = f"{value},{before}"
        if option:  # An engine that is written as its name alone has to become a mapping.
            before = wanted.get(engine, recipe.get(*engine.split(".")))
            after = changed(before if isinstance(before, dict) else {"type": before}, option, value)
            key, value = engine, after["type"] if list(after) == ["type"] else after
        wanted[key] = value
    return wanted


def _in_bare_engine(recipe: Recipe, key: str) -> tuple[str, list[str]]:
    """Split a key into an engine that is written as its name alone, and the keys below that."""
    for engine in {engine_key(recipe, role) for role in ROLES} if recipe.schema == 2 else ():
        if key.startswith(f"{engine}.") and isinstance(recipe.get(*engine.split(".")), str):
            return engine, key.removeprefix(f"{engine}.").split(".")
    return "", []


@cache  # The jobs of an audit share a few edits, and reading a value as YAML is slow.
def _edit(option: str, operand: str) -> Edit:
    key, equals, text = (operand, "=", "") if option == "--remove" else operand.partition("=")
    if not (key and equals):
        raise UsageError(
            f"{option} takes KEY={'TEXT' if option == '--set-text' else 'VALUE'}, not {operand!r}"
        )
    if key.count(".") >= MAX_DEPTH or "" in key.split("."):
        raise UsageError(f"{key[:80]!r} is not a dotted key")
    if option in ("--remove", "--set-text"):
        return Edit(key, REMOVE if option == "--remove" else text, if_present=False)
    is_argument = any(part == "args" or part.endswith("_config") for part in key.split("."))
    typed = _AS_ARGUMENT if is_argument else _AS_TYPED
    try:
        value = Document(option, os.fsencode(f"value: {text}"), typed).data["value"]
    except InvalidFile as error:
        raise UsageError(f"{option} {key}: {error.problem}") from None
    return Edit(key, value, if_present=option == "--replace")
