"""Which jobs can reach an edited entry of `models`. All others have the same answer in both configs."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher

from runner_resolver.checks.diff.open_job import Decided
from runner_resolver.config.sections import Cluster, Model
from runner_resolver.config.values import Condition, matches, meaning


def reaching_an_edit(before: Cluster, after: Cluster, moved: list[Model]) -> Callable[[Decided], bool]:
    """`moved` are entries that are written alike in both configs, but whose answers differ."""
    old, new = before.model_entries(), after.model_entries()
    matcher = SequenceMatcher(None, list(map(meaning, old)), list(map(meaning, new)), autojunk=False)
    spans = [one[1:] for one in matcher.get_opcodes() if one[0] != "equal"]
    edited = set(moved).union(*(old[start:end] + new[first:last] for start, end, first, last in spans))
    # For each such entry, the conditions that are tried before it under the same keys.
    earlier = {
        entry: [condition for one in entries[:index] if one.keys == entry.keys for condition in one.when]
        for entries in (old, new)
        for index, entry in enumerate(entries)
        if entry in edited
    }
    return lambda decided: any(
        _may_fit(entry, decided) and not any(_surely_holds(condition, decided) for condition in conditions)
        for entry, conditions in earlier.items()
    )


def _may_fit(entry: Model, decided: Decided) -> bool:
    """A job in the wrong case is refused by an entry, so it counts as reaching it."""

    def may_match(variable: str, patterns: list[str]) -> bool:
        value = _value(variable, decided)
        return not (value and patterns) or any(matches(one.lower(), value.lower()) for one in patterns)

    return all(may_match(variable, [key]) for variable, key in entry.keys.items()) and (
        not entry.when
        or any(all(may_match(test.variable, test.patterns) for test in one.tests) for one in entry.when)
    )


def _surely_holds(condition: Condition, decided: Decided) -> bool:
    return not condition.exclusions and all(
        (value := _value(test.variable, decided)) and any(matches(one, value) for one in test.patterns)
        for test in condition.tests
    )


def _value(variable: str, decided: Decided) -> str:
    if variable == "MODEL_BASENAME":
        return _value("MODEL", decided).rpartition("/")[2]
    return decided.get(variable) or ""
