"""The jobs that InferenceX's generator makes of master files, with the variables that its workflows set."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

from runner_resolver.base.findings import Finding
from runner_resolver.config.data import Config
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.rows import Row, read_rows
from runner_resolver.jobs.selection import EVERYTHING, Selection
from runner_resolver.jobs.workflows import Workflow, as_text, read_workflow
from runner_resolver.lookup.clusters import clusters_of_label
from runner_resolver.record.names import NAMED_AFTER_RUNNER

ROLES = ("prefill", "decode")
# A key of a row or of one of its roles, its variable on one node and after a role's name, and its default.
SIZES = (
    ("tp", "TP", "TP", None),
    ("pp", "PP_SIZE", "PP_SIZE", 1),
    ("dcp-size", "DCP_SIZE", "DCP_SIZE", 1),
    ("pcp-size", "PCP_SIZE", "PCP_SIZE", 1),
    ("ep", "EP_SIZE", "EP", 1),
    ("dp-attn", "DP_ATTENTION", "DP_ATTN", False),
)
_LENGTH_NAMES = {("1024", "1024"): "1k1k", ("8192", "1024"): "8k1k"}
_SPARE_TOKENS = 256
_MAX_OFFLOAD_MIB = 2_861_022
# What a sweep leaves at the workflows' defaults.
_DEFAULTS = {
    "DURATION": "3600",
    "REQUIRE_POWER": "0",
    "AIPERF_EXPERIMENTAL_FAST": "0",
    **dict.fromkeys(("RECIPE_FINGERPRINT", "EVAL_LIMIT", "SWEBENCH_GEN_MODE"), ""),
}
_RESULT_ON_ONE_NODE = "tp{TP}-pp{PP_SIZE}-dcp{DCP_SIZE}-pcp{PCP_SIZE}-ep{EP_SIZE}-dpa{DP_ATTENTION}"
_RESULT_OF_ROLE = "tp{TP}-pp{PP_SIZE}-dcp{DCP_SIZE}-pcp{PCP_SIZE}-ep{EP}-dp{DP_ATTN}-nw{NUM_WORKERS}"


class GeneratedJob(NamedTuple):
    """A job before a runner takes it. In `of_row`, None is a value that the row does not say enough for."""

    benchmark: Benchmark
    row: Row
    concurrencies: tuple[str, ...]
    of_row: dict[str, str | None]
    workflow: Workflow

    @property
    def gaps(self) -> list[str]:
        """Return the variables for lack of which the real generator would refuse the row."""
        lacking = [name for name, value in self.of_row.items() if value is None]
        return lacking if self.concurrencies and all(map(_count, self.concurrencies)) else [*lacking, "CONC"]

    @property
    def guesses(self) -> list[str]:
        """Return the variables that are left empty, since only GitHub can work out their expressions."""
        known = {*self._own(is_eval=False), *NAMED_AFTER_RUNNER, *self.row.settings}
        return [name for name, (key, _) in self.workflow.inputs.items() if not key and name not in known]

    @property
    def unmodelled(self) -> frozenset[str]:
        """Return the workflow's variables that the real generator may fill in a way that we do not know."""
        return frozenset(self.workflow.inputs).difference(self._own(is_eval=False), self.row.settings)

    def variables(self, is_eval: bool = False, runner: str | None = None) -> dict[str, str]:
        """Return all that the workflow sets, but for its secrets. Some need the `runner`."""
        own = self._own(is_eval)
        if runner:
            result = f"{self._result_name(own)}_{runner}"
            own |= {"RUNNER_NAME": runner, "RESULT_FILENAME": result, "RESULT_FILENAME_BASE": result}
        said = self.benchmark.entry | self.row.point | self.row.fields
        copied = {
            name: as_text(said.get(key, default))
            for name, (key, default) in self.workflow.inputs.items()
            if name not in NAMED_AFTER_RUNNER
        }
        return copied | own | self.workflow.constants | self.row.settings

    def _own(self, is_eval: bool) -> dict[str, str]:
        own = {name: value or "" for name, value in self.of_row.items()}
        own |= dict.fromkeys(("EVAL_ONLY", "RUN_EVAL"), as_text(is_eval))
        own["CONC"] = "" if _has_one_job(self.benchmark) else "".join(self.concurrencies)
        own["EXP_NAME"] = self._experiment(own)
        if self.benchmark.is_multinode:
            own["CONC_LIST"] = " ".join(self.concurrencies)
            own["EVAL_CONC"] = max(self.concurrencies, key=_count, default="") if is_eval else ""
        return own

    def _experiment(self, own: dict[str, str]) -> str:
        prefix, lengths = own["MODEL_PREFIX"], (own["ISL"], own["OSL"])
        if not self.benchmark.is_agentic:
            return f"{prefix}_{_LENGTH_NAMES.get(lengths, '_'.join(lengths))}"
        offloads = own["KV_OFFLOADING"] != "none"
        cache = f"_kv{own['KV_OFFLOADING']}-{own['KV_OFFLOAD_BACKEND']}" if offloads else ""
        if not self.benchmark.is_multinode:
            method = "" if own["SPEC_DECODING"] == "none" else f"_spec-{own['SPEC_DECODING']}"
            return f"{prefix}_tp{own['TP']}_conc{own['CONC']}{cache or '_kvnone'}{method}"
        for role in ROLES:
            sizes = _of_role(own, role)
            prefix += f"_{role[0]}{sizes['NUM_WORKERS']}x{sizes['TP']}"
            prefix += "" if sizes["EP"] == "1" else f"ep{sizes['EP']}"
            prefix += "dpa" if sizes["DP_ATTN"] == "true" else ""
        return f"{prefix}_conc{own['CONC']}{cache}"

    def _result_name(self, own: dict[str, str]) -> str:
        if self.benchmark.is_multinode:
            sizes = "_".join(f"{role}-{_RESULT_OF_ROLE.format_map(_of_role(own, role))}" for role in ROLES)
        else:
            sizes = _RESULT_ON_ONE_NODE.format_map(own)
        kind = f"disagg-{own['DISAGG']}_spec-{own['SPEC_DECODING']}_conc{'x'.join(self.concurrencies)}"
        return f"{own['EXP_NAME']}_{own['PRECISION']}_{own['FRAMEWORK']}_{sizes}_{kind}"


def generate(
    config: Config,
    benchmarks: Iterable[Benchmark],
    workspace: str | None = None,
    selection: Selection = EVERYTHING,
) -> tuple[list[GeneratedJob], list[Finding]]:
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
                jobs.append(GeneratedJob(benchmark, row, batch, of_row, workflow))
    return jobs, unread


def _is_selected(config: Config, benchmark: Benchmark, selection: Selection) -> bool:
    if not selection.has_key(benchmark.name):
        return False
    return not selection.clusters or selection.has_cluster(clusters_of_label(config, benchmark.label))


def _has_one_job(benchmark: Benchmark) -> bool:
    """On several nodes, a row with fixed lengths runs all of its concurrencies against one server."""
    return benchmark.is_multinode and not benchmark.is_agentic


def _batches(benchmark: Benchmark, row: Row) -> list[tuple[str, ...]]:
    every = tuple(map(as_text, _concurrencies(row)))
    return [every] if _has_one_job(benchmark) or not every else [(one,) for one in every]


def _concurrencies(row: Row) -> Iterator[object]:
    """A range doubles from its start, and includes its end."""
    given, start, end = (row.fields.get(f"conc-{key}") for key in ("list", "start", "end"))
    if given and isinstance(given, list):
        yield from given
    elif (start := _count(start)) and (end := _count(end)) and start <= end:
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
            found |= {f"{start}_{name}": sizes.get(key, default) for key, _, name, default in SIZES}
            found[f"{start}_NUM_WORKERS"] = sizes.get("num-worker")
            found[f"{start}_HARDWARE"] = sizes.get("hardware") or ""
    else:
        del found["IS_MULTINODE"]
        sizes = fields | _mapping(fields.get("worker"))
        found |= {name: _or(sizes.get(key), default) for key, name, _, default in SIZES}
        found["GPU_COUNT"] = _gpus(sizes) or None
    return {name: None if value is None else as_text(value) for name, value in found.items()}


def _fixed_lengths(benchmark: Benchmark, row: Row) -> dict[str, Any]:
    isl, osl = row.point.get("isl"), row.point.get("osl")
    return {
        "ISL": isl,
        "OSL": osl,
        "MAX_MODEL_LEN": _count(isl) + _count(osl) + _SPARE_TOKENS if _count(isl) and _count(osl) else None,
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
    return math.prod(map(_count, (sizes.get("tp"), sizes.get("pp", 1), sizes.get("pcp-size", 1))))


def _of_role(variables: dict[str, str], role: str) -> dict[str, str]:
    start = f"{role.upper()}_"
    return {name.removeprefix(start): value for name, value in variables.items() if name.startswith(start)}


def _count(value: Any) -> int:
    """Return a whole number above zero, or else zero."""
    return int(text) if (text := str(value)).isascii() and text.isdecimal() and len(text) < 20 else 0


def _mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _or(value: Any, default: Any) -> Any:
    return default if value is None else value


def _json(value: Any) -> str:
    """GitHub's toJson indents."""
    return json.dumps(value, indent=2, ensure_ascii=False, default=str, skipkeys=True) if value else ""
