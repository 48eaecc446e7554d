"""The `telemetry` block that makes a job record power, as each schema spells it."""

from __future__ import annotations

from typing import Any

from runner_resolver.config.sections import EXPORTER_ALIAS
from runner_resolver.errors import InvalidFile
from runner_resolver.srt.edit import REMOVE, changed
from runner_resolver.srt.fields import convert, is_true
from runner_resolver.srt.keys import KEYS, Retired
from runner_resolver.srt.telemetry import PERIODS, PROVIDER, STORAGE, unusable_settings, uses_power
from runner_resolver.srt.variants import Recipe

# What the exporter's stamp has in place of a hash, where the login node has no file of the image.
UNHASHED = "unhashed"
_REQUEST, _JOIN = "request_timeout_seconds", "collector_join_timeout_seconds"
_INTERVAL = "collect_interval_ms"
_REQUEST_SECONDS = 2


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
    values |= {key: block[key] for key in unusable_settings(filled, has_provider=schema == 1)}
    milliseconds = round(1000 * (convert(float, present.get("default_frequency")) or 0))
    if schema == 2 and _INTERVAL not in present and 0 < milliseconds <= PERIODS[2][1]:
        values[_INTERVAL] = milliseconds
    changes = [([key], values[key]) for key in block if key in values]
    changes += [([key], REMOVE) for key in present if isinstance(KEYS[schema]["telemetry"].get(key), Retired)]
    if exporter and not recipe.get("telemetry", "dcgm_exporter", "container_image"):
        changes.append((["dcgm_exporter", "container_image"], EXPORTER_ALIAS))
    if exporter and convert(int, recipe.get("telemetry", "dcgm_exporter", "port")) != port:
        changes.append((["dcgm_exporter", "port"], port))
    return changes
