"""The recipe's `telemetry` block, and the pinned producer's rules for it."""

from __future__ import annotations

from typing import Any

from runner_resolver.srt.fields import Report, concurrencies, convert, is_true
from runner_resolver.srt.variants import Recipe

PROVIDER = "dcgm-power"
STORAGE = "power"
MAX_PERIOD = 3.0
_DEFAULTS = {
    "default_frequency": 5.0,
    "storage_subdir": "telemetry",
    "startup_timeout_seconds": 30.0,
    "request_timeout_seconds": 2.0,
    "collector_join_timeout_seconds": 10.0,
}
_SLURM_OWN = ("SLURMD_NODENAME", "SLURM_HET_SIZE", "SLURM_NODELIST")
_WINDOW_OWN = ("DIR", "BENCHMARK_TYPE", "CONCURRENCIES", "RESULT_ROOT")


def uses_power(recipe: Recipe) -> bool:
    return is_true(recipe.get("telemetry", "enabled")) and recipe.get("telemetry", "provider") == PROVIDER


def requires_power(recipe: Recipe) -> bool:
    return uses_power(recipe) and is_true(recipe.get("telemetry", "required"))


def exporter_port(recipe: Recipe) -> int | None:
    enabled = is_true(recipe.get("telemetry", "enabled"))
    port: int | None = convert(int, recipe.get("telemetry", "dcgm_exporter", "port"))
    return port if enabled else None


def check_telemetry(recipe: Recipe, report: Report) -> None:
    """`recipe` has passed the check of types."""
    if not uses_power(recipe):
        provider = recipe.get("telemetry", "provider")
        if recipe.get("telemetry", "enabled") and provider not in (None, "scraper"):
            report.error(
                "telemetry", "telemetry.provider", f"provider {provider!r} is neither scraper nor {PROVIDER}"
            )
        return
    block = {**_DEFAULTS, **recipe.get("telemetry")}

    def require(holds: Any, key: str, rule: str) -> None:
        if not holds:
            value = recipe.get("telemetry", *key.split("."))
            found = (
                f"is {value!r}"
                if value is not None
                else f"defaults to {block[key]!r}"
                if key in block
                else "is missing"
            )
            report.error("telemetry", f"telemetry.{key}", f"telemetry.{key} {found}, but must be {rule}")

    require(
        0 < block["default_frequency"] <= MAX_PERIOD, "default_frequency", "above 0 and at most 3 seconds"
    )
    require(
        block["storage_subdir"] == STORAGE, "storage_subdir", f"{STORAGE!r}, the only folder that is read"
    )
    for key in ("startup_timeout_seconds", "request_timeout_seconds"):
        require(block[key] > 0, key, "above 0")
    longer = block["collector_join_timeout_seconds"] > block["request_timeout_seconds"]
    require(longer, "collector_join_timeout_seconds", "above request_timeout_seconds")
    require(
        recipe.get("telemetry", "dcgm_exporter", "container_image"),
        "dcgm_exporter.container_image",
        "an image",
    )
    require(1 <= (exporter_port(recipe) or 0) <= 65535, "dcgm_exporter.port", "1 to 65535")
    _check_measurable(recipe, report)
    _check_reserved(recipe, report)


def _check_measurable(recipe: Recipe, report: Report) -> None:
    kind = recipe.get("benchmark", "type") or "manual"
    if kind not in ("sa-bench", "custom"):
        report.error(
            "telemetry", "benchmark.type", f"power needs benchmark.type sa-bench or custom, not {kind!r}"
        )
    if recipe.get("benchmark", "client_placement") not in (None, "head"):
        report.error(
            "telemetry", "benchmark.client_placement", "power needs the benchmark client on the head node"
        )
    numbers = concurrencies(recipe)
    if not numbers or len(set(numbers)) < len(numbers):
        message = "power needs benchmark.concurrencies: positive numbers without repeats, as [4, 8] or 4x8"
        report.error("telemetry", "benchmark.concurrencies", message)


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
        report.error_if_pinned("telemetry", key, f"with power, {key} is the producer's to set")
