"""The verdict and the schema-v2 figures of each benchmark result."""

from __future__ import annotations

import math
import re
from collections import Counter
from fnmatch import fnmatchcase
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.power.artifact import Artifact
from runner_resolver.power.logs import Flaws, Json, Logs, is_count, is_number
from runner_resolver.power.windows import TIMES, Window, clocks_agree

_NAME = re.compile(
    r"results_concurrency_([0-9]{1,9})_gpus_[0-9]+(?:_ctx_([0-9]{1,9})_gen_([0-9]{1,9}))?\.json"
)
_COUNTS = {
    "completed": "invalid_successful_query_count",
    "total_input_tokens": "invalid_input_token_count",
    "total_output_tokens": "invalid_output_token_count",
}


class Result(NamedTuple):
    """`path` is relative to LOGS. `faults` are this result's own, besides those of the artifact."""

    path: str | None
    reasons: list[str]
    flaws: Flaws
    figures: dict[str, float]

    def as_json(self) -> Json:
        return {
            "bench_result": self.path and f"LOGS/{self.path}",
            "power_valid": not self.reasons,
            "reasons": self.reasons,
            "aggregate": {
                "power_metric_schema_version": 2,
                "power_valid": int(not self.reasons),
                **self.figures,
            },
        }


def evaluate(logs: Logs, artifact: Artifact) -> list[Result]:
    """Return at least one result, so that a job without any is not taken for valid."""
    found = {
        (folder, int(match[1]), name)
        for folder in logs.names("")
        if fnmatchcase(folder, "*isl*osl*")
        for name in logs.names(folder)
        if (match := _NAME.fullmatch(name))
    }
    paths = [f"{folder}/{name}" for folder, _, name in sorted(found)]
    known = set(map(logs.inside, paths))
    paths += [
        window.result_path
        for window in artifact.windows
        if logs.inside(window.result_path) not in {None, *known}
    ]
    results = []
    for path in paths or [""]:
        flaws = Flaws()
        figures = _figures(logs, artifact, path, flaws)
        reasons = list(dict.fromkeys(flaw.code for flaw in (*artifact.reasons, *flaws)))
        results.append(Result(path or None, reasons, flaws, {} if reasons else figures))
    return results


def _figures(logs: Logs, artifact: Artifact, path: str, flaws: Flaws) -> dict[str, float]:
    if not path:
        flaws.add("invalid_benchmark_result", "LOGS has no *isl*osl*/results_concurrency_*.json")
        return {}
    try:
        result = logs.json(path)
    except InvalidFile as error:
        flaws.add("invalid_benchmark_result", str(error))
        return {}
    _check_result(result, flaws)
    if not artifact.provenance:  # There is no manifest to compare it with.
        return {}
    if mismatch := _topology_mismatch(artifact, path):
        flaws.add("topology_env_mismatch", mismatch)
    window = _window_of(logs, artifact, path, result, flaws)
    if window is None or flaws or artifact.reasons:
        return {}

    joules = {"prefill": 0.0, "decode": 0.0}
    for gpu, owner in artifact.owners.items():
        joules[owner.role] += artifact.samples[gpu].joules(window.start, window.end)
    gpus = Counter(owner.role for owner in artifact.owners.values())
    total, seconds = sum(joules.values()), window.end - window.start
    queries, inputs, outputs = (result[key] for key in _COUNTS)
    figures = {
        "avg_power_w": total / seconds / len(artifact.owners),
        "avg_total_gpu_power_w": total / seconds,
        "total_gpu_energy_j": total,
        "joules_per_successful_query": total / queries,
        "joules_per_input_token": total / inputs,
        "joules_per_output_token": total / outputs,
        "joules_per_total_token": total / (inputs + outputs),
        "prefill_gpu_energy_j": joules["prefill"],
        "prefill_avg_power_w": joules["prefill"] / seconds / gpus["prefill"],
        "prefill_joules_per_input_token": joules["prefill"] / inputs,
        "decode_gpu_energy_j": joules["decode"],
        "decode_avg_power_w": joules["decode"] / seconds / gpus["decode"],
        "decode_joules_per_output_token": joules["decode"] / outputs,
    }
    if not all(map(math.isfinite, figures.values())):
        flaws.add("non_finite_power_metric", "the watts are so large that a figure overflows")
        return {}
    return {name: round(value, 3 if name.endswith(("_w", "_j")) else 6) for name, value in figures.items()}


def _check_result(result: Json, flaws: Flaws) -> None:
    start, end, duration = (result.get(field, math.nan) for field in TIMES)
    if not all(map(is_number, (start, end, duration))) or end <= start or duration <= 0:
        flaws.add("invalid_benchmark_window", "the result needs a start, a later end and a positive duration")
    elif not clocks_agree(start, end, duration):
        flaws.add(
            "benchmark_duration_mismatch",
            f"the result lasts {end - start:.3f} s, but its duration is {duration:.3f} s",
        )
    for key, code in _COUNTS.items():
        if not is_count(result.get(key), 1):
            flaws.add(code, f"the result's {key} is {result.get(key)!r:.80}, not a positive whole number")


def _topology_mismatch(artifact: Artifact, path: str) -> str | None:
    match = _NAME.fullmatch(path.rpartition("/")[2])
    named = {"prefill": int(match[2]), "decode": int(match[3])} if match and match[2] else {}
    owners = artifact.owners.values()
    found = dict(Counter(owner.role for owner in owners))
    groups = {owner.het_group for owner in owners}
    if not named:
        return "the result's name has no _ctx_P_gen_D: only disaggregated jobs have figures"
    if found != named:
        has, says = (
            " and ".join(f"{number} {role}" for role, number in side.items()) for side in (found, named)
        )
        return f"the manifest has {has or 'no'} GPUs, but the result's name says {says}"
    if groups != {None} and (None in groups or not len(groups) == len(set(owners)) == len(found)):
        return "the het groups are neither all null nor one for each role"
    return None


def _window_of(logs: Logs, artifact: Artifact, path: str, result: Json, flaws: Flaws) -> Window | None:
    concurrency = result.get("max_concurrency")
    windows = [
        window for window in artifact.windows if is_count(concurrency) and window.concurrency == concurrency
    ]
    if len(windows) != 1:
        flaws.add(
            "window_for_result_missing",
            f"{len(windows)} completed windows have its concurrency, {concurrency!r:.80}",
        )
        return None
    [window] = windows
    try:
        is_measured = (
            logs.inside(window.result_path) == logs.inside(path) or logs.json(window.result_path) == result
        )
    except InvalidFile:
        is_measured = False
    if not is_measured:
        flaws.add(
            "result_content_mismatch", f"{window} measured {window.result_path!r:.200}, not this result"
        )
    elif [result.get(field) for field in TIMES] != [window.start, window.end, window.duration]:
        flaws.add("measurement_window_result_mismatch", f"its times are not those of {window}")
    return window
