"""The keys that some revision of srt-slurm has, and their types. `srtctl dry-run` has the last word.

A dict is a section, `dict` a free-form map, and `object` anything.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.recipe.spelling import COLOCATE, MODES, ROLES


class Kind(NamedTuple):
    """A type of srtctl's own. Two of them may look alike, so they are told apart with `is`."""

    types: type | tuple[type, ...]
    expected: str


class Retired(NamedTuple):
    """A key that schema 2 no longer has."""

    advice: str


# A map of text, such as an environment.
TEXT_MAP = Kind(dict, "a mapping")
# A section whose keys depend on its `type`. In schema 2 the type may stand alone.
ENGINE = Kind(dict, "a mapping")
NODES = Kind((int, str), f"a whole number or {COLOCATE}")
_CONCURRENCIES = Kind((list, str), "a list or text, as [4, 8] or 4x8")


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


_ENGINES: dict[str, dict[str, Any]] = {
    "sglang": _all(object, "gpu_type kv_events_config mooncake_kv_store"),
    "vllm": {
        "dp_launch_mode": str,
        **_all(bool, "allow_prefill_decode_colocation allow_prefill_decode_colocation_across_nodes"),
        **_all(object, "connector failover kv_events_config mooncake_kv_store vllm_serve_binary"),
        **_all(bool, "set_cuda_visible_devices set_visible_devices"),
    },
    "trtllm": _all(
        object,
        "numa_cpu_bind numa_memory_bind publish_events_and_metrics publish_metrics sequential_node_start "
        "served_model_name",
    ),
    "mocker": _all(
        object,
        "block_size data_parallel_size decode_speedup_ratio enable_chunked_prefill enable_prefix_caching "
        "engine_type kv_cache_dtype kv_transfer_bandwidth max_num_batched_tokens max_num_seqs "
        "num_gpu_blocks_override num_workers preemption_mode speedup_ratio startup_time",
    ),
    "atom": _all(object, "connector mooncake_protocol"),
    "tilert": _all(object, "served_model_name"),
}
ENGINES = tuple(_ENGINES)


def engine_keys(schema: int, engine: str) -> dict[str, Any]:
    keys = {"type": str, **_ENGINES.get(engine, {})}
    if schema == 1:
        keys[f"{engine}_config"] = dict.fromkeys(MODES.values(), dict)
        for mode in MODES.values():
            keys |= {f"{mode}_environment": TEXT_MAP, f"{mode}_extra_args": list}
    return keys


_RESOURCES = {"gpu_type": str, "gpus_per_node": int, **_all(bool, "het_jobs spread_workers")}
_COUNTS = {
    key: f"roles.{role}.{setting}"
    for role in ROLES
    for key, setting in (
        (f"{role}_nodes", "nodes"),
        (f"{role}_workers", "workers"),
        (f"gpus_per_{role}", "gpus"),
    )
}
_FRONTEND = {
    **_all(str, "type container_image nginx_container nginx_keepalive_timeout nginx_session_affinity_header"),
    **_all(bool, "enable_multiple_frontends nginx_raise_ulimit nginx_session_affinity numa_bind"),
    **_all(dict, "args ctx_router gen_router server_config_extra worker_selection"),
    "num_additional_frontends": int,
    "env": TEXT_MAP,
}
_BENCHMARK = {
    **_all(str, "type command container_image custom_tokenizer dataset_name dataset_path"),
    **_all(int, "isl osl num_prompts_mult num_warmup_mult"),
    **_all(bool, "colocate_with_frontend use_chat_template"),
    **_all(
        object,
        "agentperf_client_dir agentperf_config aiperf_args aiperf_package categories concurrency "
        "export_node_metrics itl_threshold_ms max_context_length max_tokens mooncake_workload num_examples "
        "num_requests num_shots num_threads prefix_ratios repeat req_rate reuse_http_connections "
        "slow_down_sleep_time slow_down_wait_time stream_output sweep temperature tokenizer_mode top_k top_p "
        "trace_file ttft_threshold_ms warmup_req_rate",
    ),
    "concurrencies": _CONCURRENCIES,
    "random_range_ratio": float,
    "env": TEXT_MAP,
}
_TELEMETRY = {
    **_all(bool, "enabled required"),
    **_all(float, "startup_timeout_seconds request_timeout_seconds collector_join_timeout_seconds"),
    "storage_subdir": str,
    "dcgm_exporter": {
        **_all(str, "container_image command binary kind"),
        **_all(dict, "gpu_labels gpu_metrics"),
        "port": int,
    },
}
_BOTH = {
    **_all(str, "name setup_script"),
    **_all(dict, "container_mounts dynamo identity observability output profiling reporting"),
    **_all(TEXT_MAP, "environment sbatch_directives srun_options"),
    **_all(object, "schema sweep"),
    "enable_config_dump": bool,
    "extra_mount": list,
    "model": _all(str, "path container precision stage_dir"),
    "slurm": _all(str, "account partition time_limit"),
    "health_check": {
        **_all(int, "max_attempts interval_seconds"),
        **_all(object, "fatal_log_markers extra_fatal_log_patterns"),
    },
}
_ROLE = {
    "nodes": NODES,
    **_all(int, "workers gpus"),
    **_all(TEXT_MAP, "env srun_options"),
    **_all(list, "extra_args gpu_indices"),
    **_all(object, "kv_events restart numa_cpu_bind numa_memory_bind"),
    **_all(bool, "critical sidecar"),
    "args": dict,
    "container": str,
    "engine": ENGINE,
}
_PLACEMENT = {"node": str}
KEYS: dict[int, dict[str, Any]] = {
    1: {
        **_BOTH,
        "backend": ENGINE,
        "infra": {"etcd_nats_dedicated_node": bool, "nats_max_payload_mb": int},
        "resources": {**_RESOURCES, **dict.fromkeys(_COUNTS, int)},
        "frontend": {**_FRONTEND, "dedicated_node": bool, "orchestrator_placement": str},
        "benchmark": {**_BENCHMARK, "client_dedicated_node": bool, "client_placement": str},
        "telemetry": {
            **_TELEMETRY,
            **_all(str, "provider container_image binary_path"),
            **_all(object, "sync_interval_secs compaction_threads extra_metadata node_exporter live_metrics"),
            "default_frequency": float,
        },
    },
    2: {
        **_BOTH,
        **_all(dict, "host_setup post_eval"),
        "engine": ENGINE,
        "roles": dict.fromkeys(ROLES, _ROLE),
        "services": list,
        "backend": Retired("write engine, and each role's args and env"),
        "infra": Retired("write an entry of services"),
        "resources": {**_RESOURCES, **{key: Retired(f"write {new}") for key, new in _COUNTS.items()}},
        "frontend": {
            **_FRONTEND,
            "placement": _PLACEMENT,
            **_all(Retired("write frontend.placement.node"), "dedicated_node orchestrator_placement"),
        },
        "benchmark": {
            **_BENCHMARK,
            "placement": _PLACEMENT,
            **_all(Retired("write benchmark.placement.node"), "client_dedicated_node client_placement"),
        },
        "telemetry": {
            **_TELEMETRY,
            **_all(dict, "cpu_power cpu_power_exporter"),
            "clock_sync_check": bool,
            "collect_interval_ms": int,
            "provider": Retired("remove it"),
            "default_frequency": Retired("write collect_interval_ms"),
        },
    },
}
