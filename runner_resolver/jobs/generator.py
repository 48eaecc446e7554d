"""The jobs that InferenceX's generator makes of master files, with the variables that its workflows set."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

from runner_resolver.base.findings import Finding
from runner_resolver.config.data import Config
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.row_keys import ROLES, SIZES
from runner_resolver.jobs.rows import Row, as_count, read_rows
from runner_resolver.jobs.selection import EVERYTHING, Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.jobs.workflows import read_workflow
from runner_resolver.lookup.clusters import clusters_of_label
from runner_resolver.record.workflow_file import as_text

_SPARE_TOKENS = 256
_MAX_OFFLOAD_MIB = 2_861_022
# What a sweep leaves at the workflows' defaults.
_DEFAULTS = {
    "DURATION": "3600",
    "REQUIRE_POWER": "0",
    "AIPERF_EXPERIMENTAL_FAST": "0",
    **dict.fromkeys(("RECIPE_FINGERPRINT", "EVAL_LIMIT", "SWEBENCH_GEN_MODE"), ""),
}


def generate(
    config: Config,
    benchmarks: Iterable[Benchmark],
    workspace: str | None = None,
    selection: Selection = EVERYTHING,
) -> tuple[list[SweepJob], list[Finding]]:
    """Return the selected jobs, and the rows of the selected configs that give none."""
    jobs, unread = [], []
    workflow_of = cache(partial(read_workflow, workspace))
    for benchmark in benchmarks:
        if not _is_selected(config, benchmark, selection):
            continue
        workflow = workflow_of(benchmark.is_multinode)
        rows, skipped = read_rows(config, benchmark)
        unread += skipped
        for row in rows:
            of_row = _of_row(config, benchmark, row)
            for batch in filter(selection.has_concurrency, _batches(benchmark, row)):
                jobs.append(SweepJob(benchmark, row, batch, of_row, workflow, {}).on())
    return jobs, unread


def _is_selected(config: Config, benchmark: Benchmark, selection: Selection) -> bool:
    if not selection.has_key(benchmark.name):
        return False
    return not selection.clusters or selection.has_cluster(clusters_of_label(config, benchmark.label))


def _batches(benchmark: Benchmark, row: Row) -> list[tuple[str, ...]]:
    every = tuple(map(as_text, _concurrencies(row)))
    return [every] if benchmark.has_one_job_per_row or not every else [(one,) for one in every]


def _concurrencies(row: Row) -> Iterator[object]:
    """A range doubles from its start, and includes its end."""
    given, start, end = (row.fields.get(f"conc-{key}") for key in ("list", "start", "end"))
    if given and isinstance(given, list):
        yield from given
    elif (start := as_count(start)) and (end := as_count(end)) and start <= end:
        while start < end:
            yield start
            start *= 2
        yield end


def _of_row(config: Config, benchmark: Benchmark, row: Row) -> dict[str, str | None]:
    fields, entry = row.fields, benchmark.entry
    found: dict[str, Any] = _DEFAULTS | benchmark.variables
    found |= {
        "RUNNER_TYPE": benchmark.label,
        "SCENARIO_TYPE": benchmark.scenario,
        "SCENARIO_SUBDIR": "agentic/" if benchmark.is_agentic else "fixed_seq_len/",
        "SPEC_DECODING": fields.get("spec-decoding", "none"),
        "DISAGG": benchmark.disaggregated and (benchmark.is_multinode or not benchmark.is_agentic),
        "ROUTER_METADATA": _json(fields.get("router", entry.get("router"))),
        "KV_P2P_TRANSFER": fields.get("kv-p2p-transfer", entry.get("kv-p2p-transfer")) or "",
    }
    found |= _agentic(config, benchmark, row) if benchmark.is_agentic else _fixed_lengths(benchmark, row)
    if benchmark.is_multinode:
        found["POWER_PRODUCER_SHA"] = ""
        for role in ROLES:
            sizes, start = _mapping(fields.get(role)), role.upper()
            found |= {f"{start}_{key.in_role}": sizes.get(key.name, key.default) for key in SIZES}
            found[f"{start}_NUM_WORKERS"] = sizes.get("num-worker")
            found[f"{start}_HARDWARE"] = sizes.get("hardware") or ""
    else:
        del found["IS_MULTINODE"]
        sizes = fields | _mapping(fields.get("worker"))
        found |= {key.variable: _or(sizes.get(key.name), key.default) for key in SIZES}
        found["GPU_COUNT"] = _gpus(sizes) or None
    return {name: None if value is None else as_text(value) for name, value in found.items()}


def _fixed_lengths(benchmark: Benchmark, row: Row) -> dict[str, Any]:
    isl, osl = row.point.get("isl"), row.point.get("osl")
    lengths = as_count(isl), as_count(osl)
    return {
        "ISL": isl,
        "OSL": osl,
        "MAX_MODEL_LEN": sum(lengths) + _SPARE_TOKENS if all(lengths) else None,
        "TOTAL_CPU_DRAM_GB": 600 if benchmark.is_multinode else 0,
        "KV_OFFLOADING": row.fields.get("kv-offloading", ""),
        **dict.fromkeys(("KV_OFFLOAD_BACKEND", "KV_OFFLOAD_BACKEND_METADATA"), ""),
    }


def _agentic(config: Config, benchmark: Benchmark, row: Row) -> dict[str, Any]:
    offloading = row.fields.get("kv-offloading", "none" if benchmark.is_multinode else None)
    backend = row.fields.get("kv-offload-backend")
    return {
        **dict.fromkeys(("ISL", "OSL", "MAX_MODEL_LEN"), 0),
        "TOTAL_CPU_DRAM_GB": _offload_gb(config, benchmark, row) if offloading == "dram" else 0,
        "KV_OFFLOADING": offloading,
        "KV_OFFLOAD_BACKEND": _mapping(backend).get("name", "" if offloading in ("none", None) else None),
        "KV_OFFLOAD_BACKEND_METADATA": _json(backend),
    }


def _offload_gb(config: Config, benchmark: Benchmark, row: Row) -> int | None:
    """A server gets the share of a node's usable memory that it has of the node's GPUs."""
    hardware, usable = config.hardware().get(benchmark.label), str(row.point.get("dram-utilization"))
    gpus = _gpus(_mapping(row.fields.get("prefill", row.fields.get("worker", row.fields))))
    is_share = re.fullmatch(r"0?\.[0-9]{1,20}|1(\.0+)?", usable)
    if not (hardware and hardware.memory_mib and hardware.gpus_per_node and gpus and is_share):
        return None
    share = Fraction(usable) * min(Fraction(gpus, hardware.gpus_per_node), Fraction(1))
    return int(min(hardware.memory_mib, _MAX_OFFLOAD_MIB) * 2**20 * share / 10**9)


def _gpus(sizes: dict[Any, Any]) -> int:
    return math.prod(map(as_count, (sizes.get("tp"), sizes.get("pp", 1), sizes.get("pcp-size", 1))))


def _mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _json(value: Any) -> str:
    """GitHub's toJson indents."""
    return json.dumps(value, indent=2, ensure_ascii=False, default=str, skipkeys=True) if value else ""
