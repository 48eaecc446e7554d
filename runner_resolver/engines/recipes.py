"""The engines that srtctl starts for a recipe, with the flags that it makes of the recipe's keys."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.sections import Engine
from runner_resolver.config.values import matches
from runner_resolver.engines.server import GivenFlag, Server, uses_in, variables_of
from runner_resolver.recipe.fields import convert
from runner_resolver.recipe.roles import Role
from runner_resolver.recipe.variants import Recipe
from runner_resolver.scripts.commands import Argument

# Where the recipe's block for a frontend names its version. The first that is set counts.
_PINS = ("source.sha", "source.rev", "source.wheel", "source.pypi", "hash", "wheel", "version")


def server_of(recipe: Recipe, role: Role, frontend: str, image: str, engines: Mapping[str, Engine]) -> Server:
    """Raise NoAnswer if the config does not say what starts this role."""
    engine = engines.get(role.backend)
    if engine is None or not engine.repository:
        raise NoAnswer(f"the config names no repository for the engine {role.backend}")
    programs = [one for one in engine.programs if any(matches(name, frontend) for name in one.frontends)]
    if not programs:
        raise NoAnswer(f"the config names no program of {role.backend} for the frontend {frontend}")
    if recipe.get("roles", role.name, "sidecar") or recipe.get(frontend, "sidecar"):
        raise NoAnswer(f"the config names no program of {role.backend} for a worker with a sidecar")
    variables = [
        _at(recipe, str(name), *keys, name)
        for keys in (["environment"], role.key("env").split("."))
        for name in recipe.get(*keys) or ()
    ]
    image = recipe.get("roles", role.name, "container") or image
    uses, pin = tuple(_uses(recipe, role)), _pin(recipe, frontend)
    return Server(engine, programs[0], image, uses, variables_of(engine, variables), pin)


def _uses(recipe: Recipe, role: Role) -> Iterator[GivenFlag]:
    keys = role.key("args").split(".")
    for key, value in (recipe.get(*keys) or {}).items():
        if value is not None and value is not False:
            values = [] if value is True else value if isinstance(value, list) else [value]
            flag = _at(recipe, f"--{str(key).replace('_', '-')}", *keys, key)
            yield GivenFlag(flag, tuple(str(one) for one in values))
    keys = role.key("extra_args").split(".")
    words = recipe.get(*keys) or ()
    yield from uses_in([_at(recipe, str(word), *keys, number) for number, word in enumerate(words)])


def _pin(recipe: Recipe, frontend: str) -> str:
    """Without a pin, the version is the image's, or a default of the job's revision of srtctl."""
    if convert(bool, recipe.get(frontend, "install")) is False or recipe.get(frontend, "top_of_tree"):
        return ""
    return str(next(filter(None, (recipe.get(frontend, *key.split(".")) for key in _PINS)), ""))


def _at(recipe: Recipe, text: str, *keys: Any) -> Argument:
    return Argument(text, recipe.document.path, recipe.line(*keys))
