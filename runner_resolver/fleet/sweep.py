"""The jobs that master files start, each with the variables that the workflows give its launcher."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from runner_resolver.base.findings import Finding
from runner_resolver.config.data import Config
from runner_resolver.config.values import Test, parts_of_kind
from runner_resolver.fleet.masters import Benchmark
from runner_resolver.fleet.rows import Row, read_rows
from runner_resolver.fleet.runners import runners_of_label

# A key of a single-node row, its variable, and the value without the key.
_SINGLE_NODE = (
    ("tp", "TP", ""),
    ("pp", "PP_SIZE", "1"),
    ("dcp-size", "DCP_SIZE", "1"),
    ("pcp-size", "PCP_SIZE", "1"),
    ("ep", "EP_SIZE", "1"),
    ("dp-attn", "DP_ATTENTION", "false"),
)
_IN_VARIABLES = {
    *("image", "model", "model-prefix", "runner", "precision", "framework"),
    *("multinode", "disagg", "scenarios"),
    *("isl", "osl", "search-space", "spec-decoding", "kv-offloading", "conc-list", "conc-start", "conc-end"),
    *("additional-settings", "srt-recipe", "srt-recipe-dir", "power"),
    *(key for key, _, _ in _SINGLE_NODE),
}
# Where the workflows put the Hub cache inside a container.
_HUB_CACHE = "/mnt/hf_hub_cache/"


class SweepJob(NamedTuple):
    """One row of a config on one runner, as a benchmark or as an eval.

    Those concurrencies of a row that neither the config nor the launcher tells apart count as one job.
    """

    benchmark: Benchmark
    row: Row
    runner: str
    cluster: str
    is_eval: bool
    variables: dict[str, str]

    @property
    def subject(self) -> str:
        return f"{self.benchmark.name} on {self.cluster}"

    @property
    def line(self) -> int:
        return self.benchmark.document.line(*self.row.keys)

    def details(self) -> dict[Any, Any]:
        """Return what the master file says of the job besides its variables, and a workflow may pass on."""
        entry, row = self.benchmark.document.data[self.benchmark.key], self.row
        said = {key: _without_settings(one) for key, one in {**entry, **row.point, **row.fields}.items()}
        if "CONC" in self.variables:
            said["concurrencies"] = " ".join(_concurrencies(row))
        return {key: value for key, value in said.items() if key not in _IN_VARIABLES}


def sweep(
    config: Config,
    benchmarks: list[Benchmark],
    compared: Sequence[Config] = (),
    branches_on: Callable[[str, str], bool] = lambda _runner, _variable: False,
) -> tuple[list[SweepJob], list[Finding]]:
    """Return every job on every launcher that its label reaches, and the rows that give no job.

    Which rows are evaluated is the generator's choice, so each is taken as an eval too. The conditions
    of the `compared` configs count as well, so that two sides of a comparison have the same jobs.
    `branches_on` says whether a runner's launcher tests a variable, and then each of its values counts.
    """
    jobs, unread = [], []
    reached = {
        label: runners_of_label(config, label, compared, lambda runner: branches_on(runner, "RUNNER_NAME"))
        for label in {one.label for one in benchmarks}
    }
    for benchmark in benchmarks:
        rows, skipped = read_rows(config, benchmark)
        unread += skipped
        for row in rows:
            variables = _variables(benchmark, row)
            for runner, cluster in reached[benchmark.label].items():
                tests = [test for one in (config, *compared) for test in _tests_of_conc(one, cluster)]
                kinds = _by_concurrency(variables, row, None if branches_on(runner, "CONC") else tests)
                for each, is_eval in product(kinds, (False, True)):
                    own = {"RUNNER_NAME": runner, **_kind(each, is_eval), **each}
                    jobs.append(SweepJob(benchmark, row, runner, cluster, is_eval, own))
    return jobs, unread


@cache
def _tests_of_conc(config: Config, cluster: str) -> list[Test]:
    return [test for test in parts_of_kind(config.cluster(cluster), Test) if test.variable == "CONC"]


def _by_concurrency(variables: dict[str, str], row: Row, tests: list[Test] | None) -> list[dict[str, str]]:
    """A single-node row has a job for each concurrency. Return one for each outcome of the tests, or all."""
    chosen: dict[object, dict[str, str]] = {}
    for text in _concurrencies(row) if "CONC" in variables and "CONC" not in row.settings else ():
        outcome = text if tests is None else tuple(test.passes(text) for test in tests)
        chosen.setdefault(outcome, variables | {"CONC": text})
    return list(chosen.values()) or [variables]


def _concurrencies(row: Row) -> list[str]:
    """A range doubles from its start, and includes its end."""
    given, start, end = (row.fields.get(f"conc-{key}") for key in ("list", "start", "end"))
    if isinstance(given, list):
        return list(map(_text, given))
    if not (isinstance(start, int) and isinstance(end, int) and 0 < start < end):
        return [_text(1 if start is None else start)]
    return [*(str(start << step) for step in range(end.bit_length()) if start << step < end), str(end)]


def _kind(variables: dict[str, str], is_eval: bool) -> dict[str, str]:
    switches = dict.fromkeys(("EVAL_ONLY", "RUN_EVAL"), _text(is_eval))
    last = variables.get("CONC_LIST", "").split()[-1:]
    return switches | ({"EVAL_CONC": last[0]} if is_eval and last else {})


def _variables(benchmark: Benchmark, read: Row) -> dict[str, str]:
    point, row = read.point, read.fields
    variables = dict(benchmark.variables)
    is_agentic = variables["IS_AGENTIC"] == "1"
    concurrencies = _concurrencies(read)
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
    if "kv-offloading" in row:
        variables["KV_OFFLOADING"] = _text(row["kv-offloading"])
    if variables["IS_MULTINODE"] == "true":
        variables["CONC_LIST"] = " ".join(concurrencies)
    else:
        del variables["IS_MULTINODE"]
        sizes = row | row["worker"] if isinstance(row.get("worker"), dict) else row
        variables |= {name: _text(sizes.get(key, default)) for key, name, default in _SINGLE_NODE}
        variables |= {"HF_HUB_CACHE": _HUB_CACHE, "CONC": next(iter(concurrencies), "")}
        tp, pp, pcp = (variables[name] for name in ("TP", "PP_SIZE", "PCP_SIZE"))
        if all(size.isdecimal() for size in (tp, pp, pcp)):
            variables["GPU_COUNT"] = str(int(tp) * int(pp) * int(pcp))
    return variables | read.settings


def _without_settings(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: one for key, one in value.items() if key != "additional-settings"}


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
