"""Finds variants that no job can reach."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Union

from runner_resolver.config.patterns import matches
from runner_resolver.config.problems import Problems
from runner_resolver.config.sections import Cluster, Model
from runner_resolver.config.values import Condition, Items, Variant

_MAX_VARIANTS = 200

# Some jobs: for each variable that is not free, a switch's state or the patterns of which one fits.
Jobs = dict[str, Union[bool, list[str]]]


def check(cluster: Cluster, parts: list[object], problems: Problems) -> None:
    """`parts` is all that the cluster's facts are made of."""
    unordered = {id(part.items) for part in parts if isinstance(part, Items)}
    for part in parts:
        if not isinstance(part, (list, tuple)) or id(part) in unordered:
            continue
        if len(part) > 1 and isinstance(part[0], Variant):
            _check_order(part, problems)
    for entry in cluster.model_entries():
        for test in (test for condition in entry.when for test in condition.tests):
            key = entry.keys.get(test.variable)
            if key and test.patterns and not any(matches(pattern, key) for pattern in test.patterns):
                problems.add(test.place.keys, f"can never match: this entry is only for {test.name} {key!r}")


def _check_order(variants: Sequence[Variant], problems: Problems) -> None:
    """Refuse a variant whose jobs are all taken by the variants above it."""
    if len(variants) > _MAX_VARIANTS:
        problems.add(variants[0].place.keys[:-1], f"more than the limit of {_MAX_VARIANTS} variants")
        return
    keys = variants[0].keys if isinstance(variants[0], Model) else {}
    fixed: Jobs = {variable: [key] for variable, key in keys.items()}
    earlier: list[Jobs] = []
    for variant in variants:
        if problems.any_under(variant.place.keys):
            continue
        conditions = variant.when or [Condition([], [])]
        if all(_covered(_at_most(condition) | fixed, earlier) for condition in conditions):
            problem = "can never match: the variants above it take all of its jobs; move it up"
            problems.add(variant.place.keys, problem)
        earlier += [
            jobs for one in conditions if len(jobs := _at_most(one)) == len(one.tests) and not one.exclusions
        ]


def _at_most(condition: Condition) -> Jobs:
    """Return the jobs of a condition, as if it had no exclusions and no least numbers."""
    return {test.variable: test.wanted for test in condition.tests if isinstance(test.wanted, (bool, list))}


def _covered(jobs: Jobs, others: list[Jobs]) -> bool:
    """Say whether each of the jobs is among one of `others`."""
    if isinstance(model := jobs.get("MODEL"), list) and len(model) == 1 and "*" not in model[0]:
        jobs = {"MODEL_BASENAME": [model[0].rpartition("/")[2]], **jobs}
    others = [other for other in others if all(_may_cover(other[key], jobs.get(key)) for key in other)]
    for key in sorted({key for other in others for key in other}):
        value = jobs.get(key)
        if isinstance(value, list) and len(value) > 1:
            return all(_covered({**jobs, key: [item]}, others) for item in value)
        if value is None and any(isinstance(other.get(key), bool) for other in others):
            return all(_covered({**jobs, key: item}, others) for item in (True, False))
    return bool(others)


def _may_cover(wanted: bool | list[str], value: bool | list[str] | None) -> bool:
    if isinstance(wanted, bool) or isinstance(value, bool):
        return value is None or value == wanted
    return any(matches(pattern, item) for pattern in wanted for item in value or "*")
