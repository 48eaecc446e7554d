"""The keys of a recipe that we know, and their types. srtctl has more, so an unknown key only warns."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from runner_resolver.errors import did_you_mean
from runner_resolver.findings import ERROR, WARNING, Finding
from runner_resolver.srt.variants import Recipe

ROLES = ("prefill", "decode", "agg")
# How the engine and environment maps spell each role.
LONG_ROLES = {"prefill": "prefill", "decode": "decode", "agg": "aggregated"}
BACKENDS = ("sglang", "vllm", "trtllm", "mocker")

_TRUE = (True, "true", "True", "TRUE", "t", "T", "on", "On", "ON", "y", "Y", "yes", "Yes", "YES", "1")
_FALSE = (False, "false", "False", "FALSE", "f", "F", "off", "Off", "OFF", "n", "N", "no", "No", "NO", "0")


class _Environment:
    """A map of text."""


_EXPECTED = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text; quote it",
    dict: "a mapping",
    _Environment: "a mapping",
}


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


# A dict is a section, `dict` a free-form map, and `object` anything.
_FIELDS: dict[str, Any] = {
    **_all(str, "name setup_script"),
    **_all(dict, "dynamo identity profiling sbatch_directives srun_options"),
    **_all(object, "container_mounts extra_mount output reporting sweep enable_config_dump"),
    "environment": _Environment,
    "model": _all(str, "path container precision"),
    "slurm": _all(str, "account partition time_limit"),
    "health_check": _all(int, "max_attempts interval_seconds"),
    "infra": {"etcd_nats_dedicated_node": bool, "nats_max_payload_mb": int},
    "resources": {
        "gpu_type": str,
        "gpus_per_node": int,
        **{key: int for role in ROLES for key in (f"{role}_nodes", f"{role}_workers", f"gpus_per_{role}")},
        **_all(bool, "het_jobs spread_workers"),
    },
    "backend": {
        **_all(str, "type dp_launch_mode"),
        **_all(bool, "allow_prefill_decode_colocation allow_prefill_decode_colocation_across_nodes"),
        **{f"{name}_config": _all(dict, "prefill decode aggregated") for name in BACKENDS},
        **{f"{role}_environment": _Environment for role in LONG_ROLES.values()},
        **_all(object, "connector kv_events_config mooncake_kv_store"),
    },
    "frontend": {
        **_all(str, "type nginx_container nginx_session_affinity_header"),
        **_all(bool, "enable_multiple_frontends nginx_session_affinity"),
        "num_additional_frontends": int,
        "args": dict,
        "env": _Environment,
    },
    "benchmark": {
        **_all(
            str, "type command container_image client_placement custom_tokenizer dataset_name dataset_path"
        ),
        **_all(int, "isl osl num_prompts_mult num_warmup_mult"),
        **_all(object, "concurrencies req_rate"),
        "random_range_ratio": float,
        "use_chat_template": bool,
        "env": _Environment,
    },
    "telemetry": {
        **_all(bool, "enabled required"),
        **_all(str, "provider storage_subdir container_image binary_path"),
        **_all(float, "default_frequency startup_timeout_seconds request_timeout_seconds"),
        "collector_join_timeout_seconds": float,
        **_all(object, "sync_interval_secs compaction_threads extra_metadata node_exporter live_metrics"),
        "dcgm_exporter": {"container_image": str, "port": int, "command": str},
    },
}
# Elsewhere null may mean "not given". Here srtctl has a default, which null does not stand for.
_NEVER_NULL = re.compile(
    r"(.*\.)?(environment|env|\w+_environment)\..+|environment|dynamo|(backend|frontend|benchmark)\.type"
    r"|resources\.gpus_per_node|telemetry\.(default_frequency|storage_subdir|\w+_timeout_seconds)"
)
_MAX_OF_A_KIND = 50
_REQUIRED = ("name", "model.path", "model.container", "model.precision", "resources.gpu_type")


class Report:
    """The findings about one recipe. With `any_revision`, what depends on the revision only warns."""

    def __init__(self, recipe: Recipe, any_revision: bool = False) -> None:
        self.recipe = recipe
        self.any_revision = any_revision
        self.findings: list[Finding] = []
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, severity: str, rule: str, key: str, message: str, line: int | None = None) -> None:
        """`key` is the dotted key whose line the finding gets."""
        self._counts[rule, severity] += 1
        if self._counts[rule, severity] > _MAX_OF_A_KIND:
            return
        line = line or self.recipe.line(*key.split("."))
        self.findings.append(
            Finding(severity, rule, message, self.recipe.document.path, line, self.recipe.selector or "")
        )

    def error(self, rule: str, key: str, message: str) -> None:
        self.add(ERROR, rule, key, message)

    def warning(self, rule: str, key: str, message: str) -> None:
        self.add(WARNING, rule, key, message)

    def error_if_pinned(self, rule: str, key: str, message: str) -> None:
        if self.any_revision:
            self.warning(rule, key, f"{message}; some revisions of srt-slurm allow it")
        else:
            self.error(rule, key, message)


def is_true(value: Any) -> bool:
    return value in _TRUE


def convert(kind: Any, value: Any) -> Any:
    """Return a value as srtctl's loader gives it, or None if that refuses it."""
    if kind is bool:
        return is_true(value) if value in _TRUE + _FALSE else None
    if kind in (int, float):
        try:
            return kind(value) if type(value) in (int, float, str) and abs(float(value)) < 1e100 else None
        except (ValueError, OverflowError):
            return None
    return value if isinstance(value, dict if kind is _Environment else kind) else None


def concurrencies(recipe: Recipe) -> list[int]:
    """Return the benchmark's concurrencies, or none if they are missing or not all positive numbers."""
    given = recipe.get("benchmark", "concurrencies")
    items = given if isinstance(given, list) else given.split("x") if isinstance(given, str) else [given]
    numbers = [convert(int, item) or 0 for item in items]
    return numbers if min(numbers, default=0) > 0 else []


def typed(report: Report) -> Recipe:
    """Check keys and types. Return the recipe with its numbers and switches converted."""
    recipe = report.recipe
    for key in _REQUIRED:
        if recipe.get(*key.split(".")) in (None, ""):
            report.error("missing-key", key, f"{key} is missing")
    _check_duplicates(report)
    return recipe._replace(data=_section(report, recipe.data, _FIELDS, ""))


def _section(report: Report, data: dict[Any, Any], fields: dict[str, Any], prefix: str) -> dict[Any, Any]:
    result = {}
    for name, value in data.items():
        key, kind = f"{prefix}{name}", fields.get(name)
        if kind is None:
            report.warning(
                "unknown-key", key, f"{key} is not a key that we know{did_you_mean(str(name), fields)}"
            )
        elif value is None:
            if (isinstance(kind, dict) and not prefix) or _NEVER_NULL.fullmatch(key):
                report.error("wrong-type", key, f"{key} may not be empty; remove it or fill it in")
        elif (converted := convert(dict if isinstance(kind, dict) else kind, value)) is None:
            expected = _EXPECTED[dict if isinstance(kind, dict) else kind]
            report.error("wrong-type", key, f"{key} is {brief(value)}, but must be {expected}")
        elif kind is int and converted < 0 and prefix != "resources.":
            report.error("wrong-type", key, f"{key} is {converted}; a count cannot be negative")
        elif isinstance(kind, dict):
            result[name] = _section(report, value, kind, f"{key}.")
        elif kind is _Environment:
            result[name] = _section(report, value, dict.fromkeys(value, str), f"{key}.")
        else:
            result[name] = converted
    return result


def brief(value: Any) -> str:
    """Show a value of any size in a message."""
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(value)[:80]


def _check_duplicates(report: Report) -> None:
    is_override_file = report.recipe.selector is not None
    for keys, line, first_line in report.recipe.document.duplicates:
        message = f"{'.'.join(map(str, keys))} is set again after line {first_line}"
        if is_override_file:
            report.add(
                ERROR, "duplicate-key", "", f"{message}, which srtctl refuses in an override file", line
            )
        else:
            is_free_form = any(
                str(key).endswith(("_config", "environment")) or key == "env" for key in keys[:-1]
            )
            report.add(
                WARNING if is_free_form else ERROR, "duplicate-key", "", f"{message}; the last wins", line
            )
