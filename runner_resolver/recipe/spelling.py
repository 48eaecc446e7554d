"""Where each of the two schemas keeps a setting."""

from __future__ import annotations

from typing import Any

from runner_resolver.recipe.variants import Recipe

ROLES = ("prefill", "decode", "agg")
# How schema 1 spells each role under `backend`.
MODES = {"prefill": "prefill", "decode": "decode", "agg": "aggregated"}
DEFAULT_ENGINE = "sglang"
COLOCATE = "colocate"
# Schema 2 has each of these as roles.ROLE.SETTING.
_IN_SCHEMA_1 = {
    "nodes": "resources.{role}_nodes",
    "workers": "resources.{role}_workers",
    "gpus": "resources.gpus_per_{role}",
    "args": "backend.{engine}_config.{mode}",
    "env": "backend.{mode}_environment",
    "extra_args": "backend.{mode}_extra_args",
    "kv_events": "backend.kv_events_config.{mode}",
}
# Each pair is for schema 1 and schema 2. In the second table, the value's spelling differs too.
_SAME_KEYS = (
    ("backend", "engine"),
    ("frontend.orchestrator_placement", "frontend.placement.node"),
    ("benchmark.client_placement", "benchmark.placement.node"),
)
_SAME_SETTINGS = (
    (("resources.decode_nodes", 0), ("roles.decode.nodes", COLOCATE)),
    (("frontend.dedicated_node", True), ("frontend.placement.node", "dedicated")),
    (("benchmark.client_dedicated_node", True), ("benchmark.placement.node", "dedicated")),
)


def role_key(schema: int, role: str, setting: str, engine: str = "") -> str:
    """Return the dotted key of a setting, which is named as schema 2 names it."""
    if schema == 1:
        return _IN_SCHEMA_1[setting].format(role=role, mode=MODES[role], engine=engine)
    return f"roles.{role}.{setting}"


def engine_key(recipe: Recipe, role: str) -> str:
    """Return the dotted key of a role's engine."""
    if recipe.schema == 1:
        return "backend"
    return "engine" if recipe.get("roles", role, "engine") is None else f"roles.{role}.engine"


def engine_of(recipe: Recipe, role: str) -> tuple[str, dict[str, Any]]:
    """Return the type of a role's engine, and that engine's options."""
    engine = recipe.get(*engine_key(recipe, role).split("."))
    options = engine if isinstance(engine, dict) else {"type": engine}
    return DEFAULT_ENGINE if options.get("type") is None else str(options["type"]), options


def engines(recipe: Recipe) -> list[str]:
    """Return the type of the recipe's engine, or of each where the roles differ."""
    roles = [role for role in ROLES if recipe.get("roles", role) is not None] or ["agg"]
    return list(dict.fromkeys(engine_of(recipe, role)[0] for role in roles))


def respelt(recipe: Recipe, key: str, value: Any) -> tuple[str, Any]:
    """Return a dotted key of either schema, and its value, as this recipe's schema spells them."""
    ours, other = (0, 1) if recipe.schema == 1 else (1, 0)
    for pair in _SAME_SETTINGS:
        if repr((key, value)) == repr(pair[other]):
            return pair[ours]
    if (key, recipe.schema) == ("engine", 1) and isinstance(value, str):
        return "backend.type", value
    roles = ROLES if key.startswith(("backend.", "resources.", "roles.")) else ()
    engine = {role: engine_of(recipe, role)[0] for role in roles}
    starts = [
        [role_key(schema, role, setting, engine[role]) for schema in (1, 2)]
        for role in roles
        for setting in _IN_SCHEMA_1
    ]
    for start in (*starts, *_SAME_KEYS):
        if f"{key}.".startswith(f"{start[other]}."):
            return start[ours] + key.removeprefix(start[other]), value
    return key, value
