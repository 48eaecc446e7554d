"""manifest.json: its constants and lifecycle, and the GPUs and windows that it expects."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.power.logs import Flaws, Json, is_count, is_number
from runner_resolver.power.samples import Gpu, Series

FILE = "power/manifest.json"
CLOCK = "head_node_unix_clock"
# Each exporter's metric, and the names that srt-slurm has given to what it measures.
_SCOPES = {
    "DCGM_FI_DEV_POWER_USAGE": ("gpu_device_board_as_reported_by_dcgm",),
    "gpu_power_usage": (
        "gpu_device_power_as_reported_by_amd_device_metrics_exporter",
        "amd_device_metrics_exporter_gpu_power_usage",
    ),
}
_ROLES = ("prefill", "decode", "agg")
_CONSTANTS = {
    "schema_version": 1,
    "producer": "srt-slurm.dcgm-power",
    "unit": "W",
    "timestamp_source": CLOCK,
    "status": "complete",
}
_FATAL = (
    "exporter_exited",
    "collector_exception",
    "collector_interrupted",
    "collector_join_timeout",
    "benchmark_child_reap_timeout",
)
_FATAL_IF_REQUIRED = ("exporter_startup_timeout", "exporter_launch_failed", "endpoint_resolution_failed")
_INVALID = "manifest_field_invalid"


class Owner(NamedTuple):
    role: str
    het_group: int | None


def exporter(manifest: Json) -> Json:
    found = manifest.get("dcgm_exporter")
    return found if isinstance(found, dict) else {}


def objects(value: Any) -> list[Json]:
    """Return the items of a list of objects, or none if it is anything else."""
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else []


def check_lifecycle(manifest: Json, flaws: Flaws) -> None:
    def require(holds: Any, key: str, expected: str) -> None:
        if not holds:
            flaws.add(_INVALID, f"{FILE}: {key} is {manifest.get(key)!r:.80}, but must be {expected}")

    for key, value in _CONSTANTS.items():
        require(manifest.get(key) == value and type(manifest[key]) is type(value), key, repr(value))
    scopes = _SCOPES.get(str(manifest.get("source_metric")), ())
    require(scopes, "source_metric", " or ".join(map(repr, _SCOPES)))
    require(
        not scopes or manifest.get("power_scope") in scopes, "power_scope", " or ".join(map(repr, scopes))
    )
    for key in ("started_at_unix", "stopped_at_unix"):
        require(is_number(manifest.get(key)), key, "a time")
    for key in ("sample_interval_seconds", "request_timeout_seconds"):
        require(is_number(manifest.get(key)) and manifest[key] > 0, key, "above 0")
    require(isinstance(manifest.get("required"), bool), "required", "true or false")
    image = exporter(manifest).get("container_image_resolved")
    require(isinstance(image, str) and image, "dcgm_exporter", "an object with container_image_resolved")

    codes = manifest.get("reason_codes")
    if not isinstance(codes, list) or not all(isinstance(code, str) for code in codes):
        require(False, "reason_codes", "a list of text")
        return
    for code in codes:
        if code in _FATAL or (code in _FATAL_IF_REQUIRED and manifest.get("required")):
            flaws.add(code, f"the collector reported {code}")


def expected_gpus(manifest: Json, flaws: Flaws) -> dict[Gpu, Owner]:
    owners: dict[Gpu, Owner] = {}
    host_groups: dict[str, int | None] = {}
    devices = objects(manifest.get("expected_devices"))
    if not devices:
        flaws.add("expected_device_missing", f"{FILE} expects no GPU")
    for index, device in enumerate(devices):
        if lacking := _lacking(device):
            flaws.add(_INVALID, f"{FILE}: expected_devices[{index}] has no valid {', '.join(lacking)}")
            continue
        gpu = Gpu(device["hostname"], device["gpu_index"])
        assigned = [Owner(item["worker_role"], item.get("het_group")) for item in device["assignments"]]
        if gpu in owners:
            flaws.add(_INVALID, f"{FILE} expects {gpu} twice")
        if len(roles := sorted({owner.role for owner in assigned})) > 1:
            flaws.add("conflicting_worker_roles", f"{gpu} is in the roles {' and '.join(roles)}")
        if any(host_groups.setdefault(gpu.host, owner.het_group) != owner.het_group for owner in assigned):
            flaws.add("conflicting_het_groups", f"{gpu.host} is in more than one het group")
        owners[gpu] = assigned[0]
    return owners


def _lacking(device: Json) -> list[str]:
    """Return the fields of an expected device that are missing or malformed."""
    items = objects(device.get("assignments"))
    valid = {
        "hostname": isinstance(device.get("hostname"), str) and device["hostname"],
        "gpu_index": is_count(device.get("gpu_index")),
        "assignments": items,
        "worker_role": all(item.get("worker_role") in _ROLES for item in items),
        "worker_index": all(is_count(item.get("worker_index")) for item in items),
        "worker_process": all(is_count(item.get("worker_process")) for item in items),
        "het_group": all(item.get("het_group") is None or is_count(item["het_group"]) for item in items),
    }
    return [name for name, holds in valid.items() if not holds]


def expected_windows(manifest: Json, flaws: Flaws) -> list[tuple[str, int]]:
    """Return the benchmark type and the concurrency of each window."""
    windows: dict[tuple[str, int], None] = {}
    entries = objects(manifest.get("expected_windows"))
    if not entries:
        flaws.add("measurement_window_missing", f"{FILE} expects no window")
    for index, entry in enumerate(entries):
        key = entry.get("benchmark_type", 0), entry.get("concurrency", 0)
        if isinstance(key[0], str) and key[0] and is_count(key[1], 1) and key not in windows:
            windows[key] = None
        else:
            flaws.add(_INVALID, f"{FILE}: expected_windows[{index}] is malformed or repeated")
    return list(windows)


def check_gpus(owners: dict[Gpu, Owner], samples: dict[Gpu, Series], flaws: Flaws) -> None:
    for gpu in owners:
        if gpu not in samples:
            flaws.add("expected_device_missing", f"{gpu} has a {owners[gpu].role} worker but no samples")
    holders: dict[str, Gpu] = {}
    for gpu, series in samples.items():
        if gpu not in owners:
            flaws.add(
                "unexpected_device", f"{gpu} was sampled but has no worker; the recipe must fill its nodes"
            )
        if len(series.uuids) > 1:
            flaws.add("gpu_uuid_changed", f"{gpu} is both {series.uuids[0]} and {series.uuids[1]}")
        elif (holder := holders.setdefault(series.uuids[0], gpu)) != gpu:
            flaws.add("gpu_uuid_changed", f"{series.uuids[0]} is both {holder} and {gpu}")
