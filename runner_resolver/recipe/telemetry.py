"""The recipe's `telemetry` block: whether it asks for power, srt-slurm's rules, and how to write it."""

from __future__ import annotations

from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile
from runner_resolver.config.sections import EXPORTER_ALIAS
from runner_resolver.recipe.edit import REMOVE, changed
from runner_resolver.recipe.fields import concurrencies, convert, is_true
from runner_resolver.recipe.keys import KEYS, Retired
from runner_resolver.recipe.report import Report
from runner_resolver.recipe.variants import Recipe

PROVIDER = "dcgm-power"
STORAGE = "power"
_REQUEST, _JOIN = "request_timeout_seconds", "collector_join_timeout_seconds"
_INTERVAL = "collect_interval_ms"
_REQUEST_SECONDS = 2
# For each schema: the key of the time between two samples, its limit, and its unit.
_PERIODS = {1: ("default_frequency", 3, "seconds"), 2: (_INTERVAL, 3000, "milliseconds")}
_DEFAULTS = {
    "default_frequency": 1.0,
    _INTERVAL: 1000,
    "storage_subdir": STORAGE,
    "startup_timeout_seconds": 30.0,
    _REQUEST: 2.0,
}
# The revisions that have `provider` share the block with a scraper of metrics, whose defaults these are.
_WITH_PROVIDER = {"default_frequency": 5.0, "storage_subdir": "telemetry", _JOIN: 10.0}
_SCRAPER_NEEDS = ("container_image", "node_exporter")
_SLURM_OWN = ("SLURMD_NODENAME", "SLURM_HET_SIZE", "SLURM_NODELIST")
_WINDOW_OWN = ("DIR", "BENCHMARK_TYPE", "CONCURRENCIES", "RESULT_ROOT")


def uses_power(recipe: Recipe) -> bool:
    """Later revisions have no `provider`: there the block records GPU power unless it is plainly for more."""
    if not is_true(recipe.get("telemetry", "enabled")):
        return False
    block = recipe.get("telemetry")
    if block.get("provider") is not None:
        return bool(block["provider"] == PROVIDER)
    if recipe.schema == 1:
        return not any(map(block.get, _SCRAPER_NEEDS))
    for_cpus = block.get("cpu_power_exporter") is not None or is_true(
        recipe.get("telemetry", "cpu_power", "enabled")
    )
    return block.get("dcgm_exporter") is not None or not for_cpus


def requires_power(recipe: Recipe) -> bool:
    return uses_power(recipe) and is_true(recipe.get("telemetry", "required"))


def exporter_port(recipe: Recipe) -> int | None:
    enabled = is_true(recipe.get("telemetry", "enabled"))
    port: int | None = convert(int, recipe.get("telemetry", "dcgm_exporter", "port"))
    return port if enabled else None


def inherits_exporter(recipe: Recipe) -> bool:
    """Say whether the exporter is left to `default_gpu_exporter` of srtslurm.yaml."""
    return recipe.schema == 2 and recipe.get("telemetry", "dcgm_exporter") is None


def _unusable_settings(recipe: Recipe, has_provider: bool) -> dict[str, str]:
    """Return each setting of the block with which power cannot be recorded, and what it must be."""
    block = _with_defaults(recipe, has_provider)
    period, limit, unit = _PERIODS[recipe.schema]

    def number(key: str) -> float:
        return convert(float, block.get(key)) or 0

    request = number(_REQUEST)
    least_join = request if has_provider else 2 * (2 * request + 1)
    demands = {
        period: (0 < number(period) <= limit, f"above 0 and at most {limit} {unit}"),
        "storage_subdir": (block["storage_subdir"] == STORAGE, f"{STORAGE!r}, the only folder that is read"),
        "startup_timeout_seconds": (number("startup_timeout_seconds") > 0, "above 0"),
        _REQUEST: (request > 0, "above 0"),
        _JOIN: (_JOIN not in block or number(_JOIN) > least_join, f"above {least_join:g}, given {_REQUEST}"),
    }
    return {key: demand for key, (holds, demand) in demands.items() if not holds}


def _with_defaults(recipe: Recipe, has_provider: bool) -> dict[str, Any]:
    given = {key: value for key, value in recipe.get("telemetry").items() if value is not None}
    return {**_DEFAULTS, **(_WITH_PROVIDER if has_provider else {}), **given}


def check_telemetry(recipe: Recipe, report: Report) -> None:
    """`recipe` has passed the check of types."""
    provider = recipe.get("telemetry", "provider")
    if not uses_power(recipe):
        if recipe.get("telemetry", "enabled") and provider not in (None, "scraper"):
            message = f"provider {provider!r} is neither scraper nor {PROVIDER}"
            report.found(rules.TELEMETRY, "telemetry.provider", message)
        return
    if provider is None:
        message = (
            f"the pinned producer records power only with provider: {PROVIDER}, which `power enable` sets"
        )
        report.old_limit(rules.TELEMETRY, "telemetry", message)
    demands = _unusable_settings(recipe, provider is not None)
    if not inherits_exporter(recipe):
        if not recipe.get("telemetry", "dcgm_exporter", "container_image"):
            demands["dcgm_exporter.container_image"] = "an image"
        if not 1 <= (exporter_port(recipe) or 0) <= 65535:
            demands["dcgm_exporter.port"] = "1 to 65535"
    defaults = _with_defaults(recipe, provider is not None)
    for key, demand in demands.items():
        value = recipe.get("telemetry", *key.split("."))
        absent = f"defaults to {defaults[key]!r}" if key in defaults else "is missing"
        found = absent if value is None else f"is {value!r}"
        report.found(rules.TELEMETRY, f"telemetry.{key}", f"telemetry.{key} {found}, but must be {demand}")
    _check_measurable(recipe, report)
    _check_reserved(recipe, report)


def _check_measurable(recipe: Recipe, report: Report) -> None:
    benchmark = recipe.get("benchmark") or {}

    def refuse(key: str, message: str) -> None:
        tell = report.found if key in benchmark else report.missing
        tell(rules.TELEMETRY, f"benchmark.{key}", message)

    if (kind := benchmark.get("type") or "manual") not in ("sa-bench", "custom"):
        refuse("type", f"power needs benchmark.type sa-bench or custom, not {kind!r}")
    numbers = concurrencies(recipe)
    if not numbers or len(set(numbers)) < len(numbers):
        message = "power needs benchmark.concurrencies: positive numbers without repeats, as [4, 8] or 4x8"
        refuse("concurrencies", message)
    key = "benchmark.client_placement" if recipe.schema == 1 else "benchmark.placement.node"
    if recipe.get(*key.split(".")) not in (None, "head"):
        message = f"power needs the benchmark client on the head node ({key})"
        report.error_if_pinned(rules.TELEMETRY, key, message)


def _check_reserved(recipe: Recipe, report: Report) -> None:
    reserved = [
        f"srun_options.{key}" for key in recipe.get("srun_options") or () if key in ("nodelist", "nodefile")
    ]
    for key in map(str, recipe.get("environment") or ()):
        if key in _SLURM_OWN or key.startswith("SLURM_JOB_NODELIST_HET_GROUP_"):
            reserved.append(f"environment.{key}")
    if recipe.get("benchmark", "type") == "custom":
        for key in map(str, recipe.get("benchmark", "env") or ()):
            if key.startswith("SRT_MEASUREMENT_WINDOW_") and key.endswith(_WINDOW_OWN):
                reserved.append(f"benchmark.env.{key}")
    for key in reserved:
        report.old_limit(rules.TELEMETRY, key, f"with power, {key} is the producer's to set")


def power_block(port: int | None, schema: int = 1, request: float = _REQUEST_SECONDS) -> dict[str, Any]:
    """Without a port, the exporter is left to the cluster's srtslurm.yaml."""
    period = {"provider": PROVIDER, "default_frequency": 1.0} if schema == 1 else {_INTERVAL: 1000}
    return {
        "enabled": True,
        **period,
        "storage_subdir": STORAGE,
        "required": False,
        "startup_timeout_seconds": 120,
        _REQUEST: request,
        # Two rounds of requests take 4 x request + 2 seconds, and srt-slurm 2 wants more than that.
        _JOIN: 4 * request + (2 if schema == 1 else 4),
        **({"dcgm_exporter": {"container_image": EXPORTER_ALIAS, "port": port}} if port else {}),
    }


def block_changes(recipe: Recipe, port: int | None) -> list[tuple[list[str], Any]]:
    """Return what to set below `telemetry`. A recipe's own choices, such as `required: true`, stay."""
    present, schema = recipe.get("telemetry"), recipe.schema
    if not isinstance(present, dict) or not present:
        return [([], power_block(port, schema))]
    is_on = uses_power(recipe)
    if is_true(present.get("enabled")) and not is_on and (schema == 1 or present.get("provider")):
        provider = present.get("provider") or "scraper"
        problem = f"it already uses the provider {provider!r}, and srtctl runs only one"
        raise InvalidFile(recipe.document.path, problem, recipe.line("telemetry"))

    request = convert(float, present.get(_REQUEST)) or 0
    block = power_block(port, schema, request if 0 < request != _REQUEST_SECONDS else _REQUEST_SECONDS)
    exporter = block.pop("dcgm_exporter", {})
    values = {key: value for key, value in block.items() if not is_on and key not in present}
    values |= {} if is_true(present.get("enabled")) else {"enabled": True}
    values |= {"provider": PROVIDER} if schema == 1 and present.get("provider") != PROVIDER else {}
    filled = recipe._replace(data=changed(recipe.data, ["telemetry"], present | values))
    values |= {key: block[key] for key in _unusable_settings(filled, has_provider=schema == 1)}
    milliseconds = round(1000 * (convert(float, present.get("default_frequency")) or 0))
    if schema == 2 and _INTERVAL not in present and 0 < milliseconds <= _PERIODS[2][1]:
        values[_INTERVAL] = milliseconds
    changes = [([key], values[key]) for key in block if key in values]
    changes += [([key], REMOVE) for key in present if isinstance(KEYS[schema]["telemetry"].get(key), Retired)]
    if exporter and not recipe.get("telemetry", "dcgm_exporter", "container_image"):
        changes.append((["dcgm_exporter", "container_image"], EXPORTER_ALIAS))
    if exporter and convert(int, recipe.get("telemetry", "dcgm_exporter", "port")) != port:
        changes.append((["dcgm_exporter", "port"], port))
    return changes
