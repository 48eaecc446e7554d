"""Writes valid power artifacts with synthetic watts."""

import json
from bisect import bisect_left, bisect_right

from tests.support.fleet import PIN
from tests.support.program import write

EPOCH = 1_800_000_000.0
FOLDER = "sa-bench_isl_8192_osl_1024"
ADDED = {
    1: ("", ""),
    2: (",gpu_util_pct,sm_active", ",97,0.85"),
    3: (",gpu_util_pct,sm_active,temperature_c", ",97,,61.5"),
}


def write_artifact(logs, hosts, times, watts, window, producer=PIN, folder=FOLDER, version=1):
    """`hosts` maps a name to (role, GPUs), and `watts` is a function of (role, GPU, time).

    Times count from EPOCH, and `version` is that of the samples. Returns the path of the benchmark's result.
    """
    gpus = [(host, role, index) for host, (role, count) in hosts.items() for index in range(count)]
    stamps = [EPOCH + time for time in times]
    start, end = (EPOCH + time for time in window)
    prefill = sum(role == "prefill" for _, role, _ in gpus)
    name = f"results_concurrency_8_gpus_{len(gpus)}_ctx_{prefill}_gen_{len(gpus) - prefill}.json"
    timing = {"benchmark_start_time_unix": start, "benchmark_end_time_unix": end, "duration": end - start}
    counts = {"completed": 40, "total_input_tokens": 5120, "total_output_tokens": 1280}
    kind = {"benchmark_type": "sa-bench", "concurrency": 8}
    uuids = {
        (host, index): f"GPU-{n:08x}-0000-4000-8000-000000000000" for n, (host, _, index) in enumerate(gpus)
    }

    columns, cells = ADDED[version]

    write(logs / "power/power-producer-sha.txt", f"{producer}\n")
    write(logs / "power/exporter-image.sha256", f"{'0' * 64}  /images/exporter.sqsh\n")
    with open(logs / "power/samples.csv", "w", newline="\r\n", encoding="utf-8") as file:
        file.write(f"schema_version,timestamp_unix,scrape_seq,hostname,gpu_index,gpu_uuid,power_w{columns}\n")
        for scrape, (time, stamp) in enumerate(zip(times, stamps)):
            file.writelines(
                f"{version},{stamp!r},{scrape},{host},{index},{uuids[host, index]},"
                f"{watts(role, index, time)}{cells}\n"
                for host, role, index in gpus
            )

    inside = stamps[bisect_right(stamps, start) - 1 : bisect_left(stamps, end) + 1]
    longest = max(later - earlier for earlier, later in zip(inside, inside[1:]))
    seen = {"first_sample_time_unix": stamps[0], "last_sample_time_unix": stamps[-1]}
    worker = {"worker_index": 0, "worker_process": 0, "het_group": None}
    manifest = {
        "schema_version": 1,
        "producer": "srt-slurm.dcgm-power",
        "producer_git_commit": producer,
        "source_metric": "DCGM_FI_DEV_POWER_USAGE",
        "unit": "W",
        "power_scope": "gpu_device_board_as_reported_by_dcgm",
        "timestamp_source": "head_node_unix_clock",
        "sample_interval_seconds": 1.0,
        "request_timeout_seconds": 2.0,
        "required": False,
        "started_at_unix": stamps[0],
        "stopped_at_unix": stamps[-1],
        "status": "complete",
        "publication_valid": True,
        "dcgm_exporter": {"container_image_resolved": "/images/exporter.sqsh"},
        "expected_devices": [
            {"hostname": host, "gpu_index": index, "assignments": [{"worker_role": role, **worker}]}
            for host, role, index in gpus
        ],
        "observed_devices": [
            {"hostname": host, "gpu_index": index, "gpu_uuids": [uuid], **seen}
            for (host, index), uuid in sorted(uuids.items())
        ],
        "expected_windows": [kind],
        "scrape_count": len(times),
        "sample_row_count": len(times) * len(gpus),
        "window_validations": [
            {
                **kind,
                "window_file": f"windows/{name}",
                "power_coverage_valid": True,
                "reason_codes": [],
                "per_device_max_sample_gap_seconds": {
                    f"{gpu[0]}/{uuid}": longest for gpu, uuid in uuids.items()
                },
            }
        ],
        "artifact_errors": [],
        "reason_codes": [],
    }
    marker = {
        "schema_version": 1,
        "clock_source": "head_node_unix_clock",
        "status": "completed",
        "reason": None,
    }
    write(logs / "power/manifest.json", json.dumps(manifest))
    write(
        logs / "power/windows" / name,
        json.dumps({**kind, **timing, **marker, "result_path": f"{folder}/{name}"}),
    )
    return write(logs / folder / name, json.dumps({"max_concurrency": 8, **counts, **timing}))


def write_flat_artifact(logs, **options):
    """Eight prefill GPUs at 600 W and eight decode GPUs at 400 W, over a window of 5 s."""
    hosts = {"n1": ("prefill", 8), "n2": ("decode", 8)}
    levels = {"prefill": 600, "decode": 400}
    return write_artifact(logs, hosts, range(8), lambda role, *_: levels[role], (0.5, 5.5), **options)
