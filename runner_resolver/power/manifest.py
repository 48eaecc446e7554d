"""manifest.json: its constants and lifecycle, and the GPUs and windows that it expects."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.power.logs import Faults, is_count, is_number
from runner_resolver.power.samples import Gpu, Series

FILE = "power/manifest.json"
CLOCK = "head_node_unix_clock"
METRIC = "DCGM_FI_DEV_POWER_USAGE"
_CONSTANTS = {
    "schema_version": 1,
    "producer": "srt-slurm.dcgm-power",
    "source_metric": METRIC,
    "unit": "W",
    "power_scope": "gpu_device_board_as_reported_by_dcgm",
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


def exporter(manifest: dict[str, Any]) -> dict[str, Any]:
    found = manifest.get("dcgm_exporter")
    return found if isinstance(found, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """Return the items of a list of objects, or none if it is anything else."""
    return value if isinstance(value, list) and all(isinstance(item, dict) for item in value) else []


def check_lifecycle(manifest: dict[str, Any], faults: Faults) -> None:
    def require(holds: Any, key: str, expected: str) -> None:
        if not holds:
            faults.add(_INVALID, f"{FILE}: {key} is {manifest.get(key)!r:.80}, but must be {expected}")

    for key, value in _CONSTANTS.items():
        require(manifest.get(key) == value and type(manifest[key]) is type(value), key, repr(value))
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
            faults.add(code, f"the collector reported {code}")


def expected_gpus(manifest: dict[str, Any], faults: Faults) -> dict[Gpu, Owner]:
    owners: dict[Gpu, Owner] = {}
    host_groups: dict[str, int | None] = {}
    devices = objects(manifest.get("expected_devices"))
    if not devices:
        faults.add("expected_device_missing", f"{FILE} expects no GPU")
    for index, device in enumerate(devices):
        host, number = device.get("hostname"), device.get("gpu_index")
        assigned = [
            Owner(item.get("worker_role", ""), item.get("het_group"))
            for item in objects(device.get("assignments"))
        ]
        well_formed = assigned and all(
            isinstance(role, str) and role and (group is None or is_count(group)) for role, group in assigned
        )
        if not (
            isinstance(host, str) and host and isinstance(number, int) and is_count(number) and well_formed
        ):
            faults.add(_INVALID, f"{FILE}: expected_devices[{index}] lacks a host, an index or a role")
            continue
        gpu = Gpu(host, number)
        if gpu in owners:
            faults.add(_INVALID, f"{FILE} expects {gpu} twice")
        if len(roles := sorted({owner.role for owner in assigned})) > 1:
            faults.add("conflicting_worker_roles", f"{gpu} is in the roles {' and '.join(roles)}")
        if any(host_groups.setdefault(host, owner.het_group) != owner.het_group for owner in assigned):
            faults.add("conflicting_het_groups", f"{host} is in more than one het group")
        owners[gpu] = assigned[0]
    return owners


def expected_windows(manifest: dict[str, Any], faults: Faults) -> list[tuple[str, int]]:
    """Return the benchmark type and the concurrency of each window."""
    windows: dict[tuple[str, int], None] = {}
    entries = objects(manifest.get("expected_windows"))
    if not entries:
        faults.add("measurement_window_missing", f"{FILE} expects no window")
    for index, entry in enumerate(entries):
        key = entry.get("benchmark_type", 0), entry.get("concurrency", 0)
        if isinstance(key[0], str) and is_count(key[1], 1) and key not in windows:
            windows[key] = None
        else:
            faults.add(_INVALID, f"{FILE}: expected_windows[{index}] is malformed or repeated")
    return list(windows)


def check_gpus(owners: dict[Gpu, Owner], samples: dict[Gpu, Series], faults: Faults) -> None:
    for gpu in owners:
        if gpu not in samples:
            faults.add("expected_device_missing", f"{gpu} has a {owners[gpu].role} worker but no samples")
    holders: dict[str, Gpu] = {}
    for gpu, series in samples.items():
        if gpu not in owners:
            faults.add(
                "unexpected_device", f"{gpu} was sampled but has no worker; the recipe must fill its nodes"
            )
        if len(series.uuids) > 1:
            faults.add("gpu_uuid_changed", f"{gpu} is both {series.uuids[0]} and {series.uuids[1]}")
        elif (holder := holders.setdefault(series.uuids[0], gpu)) != gpu:
            faults.add("gpu_uuid_changed", f"{series.uuids[0]} is both {holder} and {gpu}")
