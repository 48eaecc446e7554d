"""Runs a real lookup on a job whose variables and disk are undecided.

Whenever the lookup asks for something, the search branches on its possible values. So all cases are tried,
and none twice.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from runner_resolver.fleet.diff.telling_values import Values
from runner_resolver.lookup.job import SWITCHES, Job
from runner_resolver.lookup.probe import ABSENT, NO_WEIGHTS, PRESENT, WEIGHTS

_MAX_NAMED = 6
_DISK = ("exists(", "has-weights(")
_YES_OR_NO: list[str | None] = [None, "yes"]

Decided = Mapping[str, "str | None"]
# Conditions in words, all of which hold.
Case = tuple[str, ...]
T = TypeVar("T", bound=Hashable)


class _Undecided(Exception):
    pass


class OpenJob(Job):
    """A job, and its disk, that know only what has been decided so far."""

    def __init__(self, decided: Decided) -> None:
        super().__init__({})
        self._decided = decided

    def replace(self, **values: str) -> Job:
        return OpenJob({**self._decided, **values})

    def raw(self, name: str) -> str | None:
        if name not in self._decided:
            raise _Undecided(name)
        return self._decided[name]

    def probe(self, path: str, wanted: str) -> str:
        path = path.rstrip("/")
        if not self.raw(f"exists({path})"):
            return ABSENT
        return NO_WEIGHTS if wanted == WEIGHTS and not self.raw(f"has-weights({path})") else PRESENT


def explore(
    run: Callable[[OpenJob], Iterable[T]], values: Values, is_worthwhile: Callable[[Decided], bool]
) -> dict[T, list[str]]:
    """Return each outcome of `run`, with the kinds of job that have it."""

    def below(decided: Decided) -> dict[T, list[Case]]:
        try:
            return {outcome: [()] for outcome in (run(OpenJob(decided)) if is_worthwhile(decided) else ())}
        except _Undecided as undecided:
            [name] = undecided.args
        options = values.get(name, _YES_OR_NO if name.startswith(_DISK) else [None])
        leading_to: dict[tuple[T, Case], list[str | None]] = defaultdict(list)
        for value in options:
            for outcome, cases in below({**decided, name: value}).items():
                for case in cases:
                    leading_to[outcome, case].append(value)
        found: dict[T, list[Case]] = defaultdict(list)
        for (outcome, case), chosen in leading_to.items():
            found[outcome].append((*_condition(name, chosen, options), *case))
        return found

    return {outcome: list(_plainest(cases)) for outcome, cases in below({}).items()}


def _condition(name: str, chosen: list[str | None], options: list[str | None]) -> list[str]:
    if chosen == options:
        return []
    if options is _YES_OR_NO:
        return [name if chosen[0] else f"!{name}"]
    if chosen == [None]:
        return [f"!{name}"]
    is_rest = options[0] is not None and options[0] in chosen
    named = [value for value in options if value not in chosen] if is_rest else chosen
    shown = "|".join("(unset)" if value is None else value for value in named[:_MAX_NAMED])
    more = f"|({len(named) - _MAX_NAMED} more)" if len(named) > _MAX_NAMED else ""
    return [f"{name}{'!=' if is_rest else '='}{shown}{more}"]


def _plainest(cases: list[Case]) -> Iterator[str]:
    """Name each kind of job that has one outcome, with the emptiest disk on which it does.

    What is left unsaid is absent: no override is set, and no other directory exists.
    """
    split = []
    for case in cases:
        said = [term for term in case if not term.startswith("!") or term[1:] in SWITCHES]
        disk = [term for term in said if term.startswith(_DISK)]
        split.append(([term for term in said if term not in disk], disk))
    shown: list[set[str]] = []
    for job, disk in sorted(split, key=lambda case: (len(case[0]), len(case[1]), case)):
        if not any(earlier <= set(job) for earlier in shown):
            shown.append(set(job))
            yield " ".join(job + disk) or "any job"
