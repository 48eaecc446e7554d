"""The jobs that master files start, each with the variables that the workflows give its launcher."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from runner_resolver.config.data import Config
from runner_resolver.findings import UNCHECKED, Finding
from runner_resolver.launch.runners import runners_of_label
from runner_resolver.srt.masters import Benchmark, settings_of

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
_UNREAD_KEYS = ("srt-recipe",)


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
        for keys, variables in _rows(benchmark):
            if isinstance(variables, str):
                place = benchmark.document.path, benchmark.document.line(*keys)
                unread.append(Finding(UNCHECKED, "unread-row", variables, *place, benchmark.name))
                continue
            for runner, cluster in reached[benchmark.label].items():
                for is_eval in (False, True):
                    own = {"RUNNER_NAME": runner, **_kind(variables, is_eval), **variables}
                    jobs.append(SweepJob(benchmark, keys, runner, cluster, is_eval, own))
    return jobs, unread


def _kind(variables: dict[str, str], is_eval: bool) -> dict[str, str]:
    switches = dict.fromkeys(("EVAL_ONLY", "RUN_EVAL"), _text(is_eval))
    last = variables.get("CONC_LIST", "").split()[-1:]
    return switches | ({"EVAL_CONC": last[0]} if is_eval and last else {})


def _rows(benchmark: Benchmark) -> Iterator[tuple[tuple[Any, ...], dict[str, str] | str]]:
    """Yield the keys of each row with its variables, or with why it has none."""
    keys = (benchmark.name, "scenarios", benchmark.scenario)
    if not isinstance(benchmark.points, list):
        yield keys, f"its scenario {benchmark.scenario} is not a list"
        return
    for at, point in enumerate(benchmark.points):
        rows = point.get("search-space") if isinstance(point, dict) else None
        if not isinstance(rows, list):
            yield (*keys, at), "a point of it has no list under search-space"
            continue
        for number, row in enumerate(rows):
            place = (*keys, at, "search-space", number)
            if not isinstance(row, dict):
                yield place, "a row of it is not a mapping"
            elif unread := [key for key in _UNREAD_KEYS if key in row]:
                yield place, f"a row of it has {unread[0]}, which this release does not read"
            else:
                yield place, _variables(benchmark, point, row)


def _variables(benchmark: Benchmark, point: dict[Any, Any], row: dict[Any, Any]) -> dict[str, str]:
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
        variables |= {name: _text(row.get(key, default)) for key, name, default in _SINGLE_NODE}
        variables |= {"HF_HUB_CACHE": _HUB_CACHE, "CONC": _text(next(iter(concurrencies), ""))}
        tp, pp, pcp = (variables[name] for name in ("TP", "PP_SIZE", "PCP_SIZE"))
        if all(size.isdecimal() for size in (tp, pp, pcp)):
            variables["GPU_COUNT"] = str(int(tp) * int(pp) * int(pcp))
    return variables | {name: value for name, value, _ in settings_of(row, ())}


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
