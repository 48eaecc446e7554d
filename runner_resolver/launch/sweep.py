"""The jobs that master files start, each with the variables that the workflows give its launcher."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.config.data import Config
from runner_resolver.findings import Finding
from runner_resolver.launch.runners import runners_of_label
from runner_resolver.srt.masters import Benchmark
from runner_resolver.srt.rows import Row, read_rows

# A key of a single-node row, its variable, and the value without the key.
_SINGLE_NODE = (
    ("tp", "TP", ""),
    ("pp", "PP_SIZE", "1"),
    ("dcp-size", "DCP_SIZE", "1"),
    ("pcp-size", "PCP_SIZE", "1"),
    ("ep", "EP_SIZE", "1"),
    ("dp-attn", "DP_ATTENTION", "false"),
)
_HUB_CACHE = "/mnt/hf_hub_cache/"


class SweepJob(NamedTuple):
    """One row of a config on one runner, as a benchmark or as an eval. `keys` lead to the row.

    The concurrencies of a row launch alike, so together they count as one job.
    """

    benchmark: Benchmark
    keys: tuple[Any, ...]
    runner: str
    cluster: str
    is_eval: bool
    variables: dict[str, str]

    @property
    def subject(self) -> str:
        return f"{self.benchmark.name} on {self.cluster}"

    @property
    def line(self) -> int:
        return self.benchmark.document.line(*self.keys)


def sweep(config: Config, benchmarks: list[Benchmark]) -> tuple[list[SweepJob], list[Finding]]:
    """Return every job on every launcher that its label reaches, and the rows that give no job.

    Which rows are evaluated is the generator's choice, so each is taken as an eval too.
    """
    jobs, unread = [], []
    reached = {label: runners_of_label(config, label) for label in {one.label for one in benchmarks}}
    for benchmark in benchmarks:
        rows, skipped = read_rows(config, benchmark)
        unread += skipped
        for row in rows:
            variables = _variables(benchmark, row)
            for runner, cluster in reached[benchmark.label].items():
                for is_eval in (False, True):
                    own = {"RUNNER_NAME": runner, **_kind(variables, is_eval), **variables}
                    jobs.append(SweepJob(benchmark, row.keys, runner, cluster, is_eval, own))
    return jobs, unread


def _kind(variables: dict[str, str], is_eval: bool) -> dict[str, str]:
    switches = dict.fromkeys(("EVAL_ONLY", "RUN_EVAL"), _text(is_eval))
    last = variables.get("CONC_LIST", "").split()[-1:]
    return switches | ({"EVAL_CONC": last[0]} if is_eval and last else {})


def _variables(benchmark: Benchmark, read: Row) -> dict[str, str]:
    point, row = read.point, read.fields
    variables = dict(benchmark.variables)
    is_agentic = variables["IS_AGENTIC"] == "1"
    given = row.get("conc-list")
    concurrencies = given if isinstance(given, list) else [row.get("conc-start", 1)]
    variables |= {
        "EXP_NAME": f"{variables['MODEL_PREFIX']}_exp",
        "SCENARIO_SUBDIR": "agentic/" if is_agentic else "fixed_seq_len/",
        "SPEC_DECODING": _text(row.get("spec-decoding", "none")),
        "ISL": _text(point.get("isl", 0)),
        "OSL": _text(point.get("osl", 0)),
        "DISAGG": _text(benchmark.disaggregated),
        "REQUIRE_POWER": "0",
        "RUNNER_TYPE": benchmark.label,
    }
    if variables["IS_MULTINODE"] == "true":
        variables["CONC_LIST"] = " ".join(map(_text, concurrencies))
    else:
        del variables["IS_MULTINODE"]
        sizes = row | row["worker"] if isinstance(row.get("worker"), dict) else row
        variables |= {name: _text(sizes.get(key, default)) for key, name, default in _SINGLE_NODE}
        variables |= {"HF_HUB_CACHE": _HUB_CACHE, "CONC": _text(next(iter(concurrencies), ""))}
        tp, pp, pcp = (variables[name] for name in ("TP", "PP_SIZE", "PCP_SIZE"))
        if all(size.isdecimal() for size in (tp, pp, pcp)):
            variables["GPU_COUNT"] = str(int(tp) * int(pp) * int(pcp))
    return variables | read.settings


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
