"""Checks a recipe's keys and types, and converts its values as srtctl's loader does."""

from __future__ import annotations

import re
from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import alternatives, nearest
from runner_resolver.base.findings import ERROR, WARNING
from runner_resolver.recipe.keys import ENGINE, ENGINES, KEYS, NODES, TEXT_MAP, Kind, Retired, engine_keys
from runner_resolver.recipe.report import Limit, Report
from runner_resolver.recipe.spelling import COLOCATE, DEFAULT_ENGINE, ROLES
from runner_resolver.recipe.variants import Recipe

_TRUE = (True, "true", "True", "TRUE", "t", "T", "on", "On", "ON", "y", "Y", "yes", "Yes", "YES", "1")
_FALSE = (False, "false", "False", "FALSE", "f", "F", "off", "Off", "OFF", "n", "N", "no", "No", "NO", "0")
_EXPECTED = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text; quote it",
    list: "a list",
    dict: "a mapping",
}
# Elsewhere null may mean "not given". Here srtctl has a default, which null does not stand for.
_NEVER_NULL = re.compile(
    r"(.*\.)?(environment|env|\w+_environment|sbatch_directives|srun_options)\..+|environment|dynamo|backend"
    r"|(backend|frontend|benchmark)\.type|resources\.gpus_per_node"
    r"|telemetry\.(default_frequency|collect_interval_ms|storage_subdir|(startup|request)_timeout_seconds)"
)
_PRODUCER_ENGINES = ("sglang", "vllm", "trtllm", "mocker")
_MODEL = ("model.path", "model.container", "model.precision")
_REQUIRED = {1: ("name", *_MODEL, "resources.gpu_type"), 2: ("name", *_MODEL, "resources")}
# Only a slip of the fingers gets advice, since a key that we do not know may be real.
_SLIP = 0.88


def is_true(value: Any) -> bool:
    return value in _TRUE


def convert(kind: Any, value: Any) -> Any:
    """Return a value as srtctl's loader gives it, or None if that refuses it."""
    if kind is bool:
        return is_true(value) if value in _TRUE + _FALSE else None
    if kind is NODES:
        return COLOCATE if value == COLOCATE else convert(int, value)
    if kind in (int, float):
        try:
            return kind(value) if type(value) in (int, float, str) and abs(float(value)) < 1e100 else None
        except (ValueError, OverflowError):
            return None
    return value if isinstance(value, kind.types if isinstance(kind, Kind) else kind) else None


def concurrencies(recipe: Recipe) -> list[int]:
    """Return the benchmark's concurrencies, or none if they are missing or not all positive numbers."""
    given = recipe.get("benchmark", "concurrencies")
    items = given if isinstance(given, list) else given.split("x") if isinstance(given, str) else [given]
    numbers = [convert(int, item) or 0 for item in items]
    return numbers if min(numbers, default=0) > 0 else []


def typed(report: Report) -> Recipe:
    """Check keys and types. Return the recipe with its values converted, and each engine as a mapping."""
    recipe = report.recipe
    for key in _REQUIRED[recipe.schema]:
        if recipe.get(*key.split(".")) in (None, ""):
            report.missing(rules.MISSING_KEY, key, f"{key} is missing")
    _check_duplicates(report)
    return recipe._replace(data=_section(report, recipe.data, KEYS[recipe.schema], ""))


def _section(report: Report, data: dict[Any, Any], kinds: dict[str, Any], prefix: str) -> dict[Any, Any]:
    result = {}
    for name, value in data.items():
        key, kind = f"{prefix}{name}", kinds.get(name)
        if kind is None:
            _report_unknown(report, prefix, str(name), kinds)
        elif isinstance(kind, Retired):
            report.found(rules.WRONG_SCHEMA, key, f"schema 2 has no {key}; {kind.advice}")
        elif value is None:
            if (isinstance(kind, dict) and not prefix) or _NEVER_NULL.fullmatch(key):
                report.found(rules.WRONG_TYPE, key, f"{key} may not be empty; remove it or fill it in")
        elif (converted := _value(report, key, kind, value)) is not None:
            result[name] = converted
    return result


def _value(report: Report, key: str, kind: Any, value: Any) -> Any:
    if kind is ENGINE and isinstance(value, str) and report.recipe.schema == 2:
        value = {"type": value}
    plain = dict if isinstance(kind, dict) else kind
    if (converted := convert(plain, value)) is None:
        expected = kind.expected if isinstance(kind, Kind) else _EXPECTED[plain]
        report.found(rules.WRONG_TYPE, key, f"{key} is {brief(value)}, but must be {expected}")
    elif kind in (int, NODES) and converted != COLOCATE and converted < 0:
        report.found(rules.WRONG_TYPE, key, f"{key} is {converted}; a count cannot be negative")
    elif isinstance(kind, dict):
        return _section(report, value, kind, f"{key}.")
    elif kind is TEXT_MAP:
        return _section(report, value, dict.fromkeys(value, str), f"{key}.")
    elif kind is ENGINE:
        return _section(report, value, _keys_of_engine(report, key, value), f"{key}.")
    return converted


def _keys_of_engine(report: Report, key: str, options: dict[Any, Any]) -> dict[str, Any]:
    engine = options.get("type", DEFAULT_ENGINE)
    known = _PRODUCER_ENGINES if report.is_producer else ENGINES
    kinds = engine_keys(report.recipe.schema, str(engine))
    if engine in known:
        return kinds
    if isinstance(engine, str):
        name = f"{key}.type" if isinstance(report.recipe.get(*key.split(".")), dict) else key
        message = f"{name} {engine!r} is unknown{alternatives(engine, known)}"
        # srt-slurm gains engines, so an unknown one is sure to be refused only if it is a slip.
        if not engine or nearest(engine, known, 0.8):
            report.found(rules.LAYOUT_SHAPE, name, message)
        else:
            report.error_if_pinned(rules.LAYOUT_SHAPE, name, message, Limit(unless=f'"{engine}"'))
    return dict.fromkeys(options, object) | kinds


def _report_unknown(report: Report, prefix: str, name: str, kinds: dict[str, Any]) -> None:
    key, engine = prefix + name, str(report.recipe.get("backend", "type") or DEFAULT_ENGINE)
    if key == "roles":
        report.found(rules.WRONG_SCHEMA, key, "roles is a key of schema 2, but the recipe lacks `schema: 2`")
    elif prefix == "roles.":
        report.found(rules.LAYOUT_SHAPE, key, f"{name!r} is no role{alternatives(name, ROLES)}")
    elif prefix == "backend." and name in (f"{other}_config" for other in ENGINES):
        report.found(rules.OTHER_ENGINE, key, f"{key} is another engine's block; backend.type is {engine}")
    else:
        meant = nearest(name, (one for one, kind in kinds.items() if not isinstance(kind, Retired)), _SLIP)
        if own := report.revision:
            # srtctl turns schema 2 into its classes by code of its own, so their fields prove nothing there.
            is_plain = report.recipe.schema == 1
            is_refused = own.source.lacks_key(prefix.split(".")[:-1], name, engine) if is_plain else None
            hint = f" (did you mean {meant!r}?)" if meant else ""
            report.decide(own, rules.UNKNOWN_KEY, key, f"{key} is an unknown key{hint}", is_refused)
        else:
            advice = f"did you mean {meant!r}?" if meant else "srtctl refuses it unless its revision has it"
            report.found(rules.UNKNOWN_KEY, key, f"{key} is not a key that we know; {advice}")


def brief(value: Any) -> str:
    """Show a value of any size in a message."""
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(value)[:80]


def _check_duplicates(report: Report) -> None:
    is_override_file = report.recipe.selector is not None
    outcome = ", which srtctl refuses in an override file" if is_override_file else "; the last wins"
    for path, line, first_line in report.recipe.document.duplicates:
        message = f"{'.'.join(map(str, path))} is set again after line {first_line}{outcome}"
        is_free_form = any(
            str(key).endswith(("_config", "environment")) or key in ("env", "args") for key in path[:-1]
        )
        severity = WARNING if is_free_form and not is_override_file else ERROR
        report.found(rules.DUPLICATE_KEY, "", message, severity, line)
