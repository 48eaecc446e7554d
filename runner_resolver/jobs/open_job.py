"""Runs a real lookup on a job whose variables and disk are undecided.

Whenever the lookup asks for something, the search branches on its possible values. So all cases are tried,
and none twice. A few values of each variable stand for all that the configs cannot tell from them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.data import Config
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.values import RUNNER_LABELS, Override, Test, matches, parts
from runner_resolver.jobs.runner_kinds import tests_of_runners, traits
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner
from runner_resolver.lookup.job import SWITCHES, Job
from runner_resolver.node.presence import ABSENT, NO_WEIGHTS, PRESENT, WEIGHTS

_MAX_NAMED = 6
_DISK = ("exists(", "has-weights(")
_YES_OR_NO: list[str | None] = [None, "yes"]

Decided = Mapping[str, "str | None"]
# Conditions in words, all of which hold.
Case = tuple[str, ...]
T = TypeVar("T", bound=Hashable)
Values = dict[str, "list[str | None]"]

_MAX_WITNESSES = 500
_NUMBERS = {"lock-timeout", "cpus-per-task", "time-limit"}
# What a star stands for. Each variable has its own word, so that a reference to another one shows.
# The further words make a difference to where a name is cut.
_FILLINGS = {
    "FRAMEWORK": ["other-framework"],
    "MODEL_PREFIX": ["other-prefix"],
    "PRECISION": ["other-precision"],
    "MODEL": ["other-model", "org/other-model"],
    "IMAGE": ["other", "registry.example/other", "other@sha256:" + "0" * 64, "other:tag", "0" * 64],
    "RUNNER_NAME": ["other-runner"],
}
_UNTESTED: Values = {"USER": ["user"], "HOME": ["/users-home"], "GITHUB_WORKSPACE": ["/workspace"]}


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


def explore(run: Callable[[OpenJob], Iterable[T]], values: Values) -> dict[T, list[str]]:
    """Return each outcome of `run`, with the kinds of job that have it."""

    def below(decided: Decided) -> dict[T, list[Case]]:
        try:
            return {outcome: [()] for outcome in run(OpenJob(decided))}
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


def telling_values(configs: Sequence[Config], cluster: str) -> Values:
    """Return the values to try for each variable. The first stands for any value that is not named."""
    facts = [config.cluster(cluster) for config in configs]
    patterns: dict[str, set[str]] = defaultdict(set, {name: set() for name in _FILLINGS})
    others: Values = defaultdict(list, {"MODEL_PATH": ["/ops/MODEL_PATH"]})
    for part in parts(facts):
        if isinstance(part, Test) and part.patterns:
            patterns[part.variable].update(part.patterns)
        elif isinstance(part, Test) and not isinstance(part.wanted, bool):
            others[part.variable].append(str(part.wanted))
        elif isinstance(part, Override):
            others[part.variable].append("7" if _NUMBERS & set(part.place.keys) else f"/ops/{part.variable}")
            others[part.variable] += [""] if part.may_be_empty else []
    for entry in (entry for one in facts for entry in one.model_entries()):
        for variable, key in entry.keys.items():
            patterns[variable].add(key)
        patterns["MODEL"].update(entry.hub_ids)

    basenames = patterns.pop("MODEL_BASENAME", set())
    patterns.pop(RUNNER_LABELS, None)
    values: Values = {
        name: [*_witnesses(name, found, basenames if name == "MODEL" else set())]
        for name, found in patterns.items()
    }
    values["RUNNER_NAME"] += _runners(configs, cluster)
    for name, found in others.items():
        values[name] = [None, *found, *values.get(name, ())]
    # Only a pattern tells the spellings of "off" apart.
    values |= {name: [None, on, *(("false", "0") if name in values else ())] for name, on in SWITCHES.items()}
    if any(config.frameworks for config in configs):
        values["FRAMEWORK"] = [*_frameworks(configs, patterns["FRAMEWORK"])]
    return {name: list(dict.fromkeys(found)) for name, found in (_UNTESTED | values).items()}


def _frameworks(configs: Sequence[Config], patterns: set[str]) -> list[str]:
    """Only declared frameworks get an answer, so one of those must stand for the rest."""
    declared = {name for config in configs for name in config.frameworks}
    named = {name for name in declared if any(matches(pattern, name) for pattern in patterns)}
    common = [name for name in declared - named if all(name in (one.frameworks or [name]) for one in configs)]
    return [min(common, default=_FILLINGS["FRAMEWORK"][0]), *sorted(named | {*filter(_is_plain, patterns)})]


def _runners(configs: Sequence[Config], cluster: str) -> list[str]:
    """Return a runner for each way in which the cluster's conditions on runners and labels come out."""
    found: dict[object, str] = {}
    if any(tests_of_runners(config, cluster) for config in configs):
        for runner in sorted({runner for config in configs for runner in all_runners(config)}):
            if any(cluster in clusters_of_runner(config, runner) for config in configs):
                found.setdefault(tuple(traits(config, cluster, runner) for config in configs), runner)
    return list(found.values())


def _witnesses(variable: str, whole: set[str], basenames: set[str]) -> list[str]:
    """Return a text for each set of patterns that one text can match."""
    fillings = _FILLINGS.get(variable, ["other"])
    fits_whole, fits_basename = _fitting(whole), _fitting(basenames)
    found: dict[object, str] = {}
    combined = ["*"]

    def add(pattern: str) -> bool:
        known = len(found)
        for text in _filled(pattern, fillings):
            key = fits_whole(text), fits_basename(text.rpartition("/")[2])
            found[key] = max(found.get(key, text), text, key=lambda text: _worth(variable, text))
        return len(found) > known

    add("*")
    patterns = sorted({*whole, *basenames, *(f"*/{pattern}" for pattern in basenames)})
    for pattern in patterns:
        if _is_plain(pattern):
            add(pattern)
            continue
        both = filter(None, [_both(earlier, pattern) for earlier in combined[:_MAX_WITNESSES]])
        combined += [one for one in both if add(one) or one == pattern]
    return list(found.values())


def _fitting(patterns: set[str]) -> Callable[[str], frozenset[str]]:
    starred = [(pattern, max(pattern.split("*"), key=len)) for pattern in patterns if not _is_plain(pattern)]
    return lambda text: frozenset(
        {text} & patterns
        | {pattern for pattern, piece in starred if piece in text and matches(pattern, text)}
    )


def _filled(pattern: str, fillings: list[str]) -> Iterator[str]:
    """Fill every star with the first word, and then each in turn with every other."""
    pieces = pattern.split("*")
    yield fillings[0].join(pieces)
    for star in range(1, len(pieces)):
        for filling in fillings[1:]:
            yield fillings[0].join(pieces[:star]) + filling + fillings[0].join(pieces[star:])


def _worth(variable: str, text: str) -> tuple[bool, ...]:
    """Of texts that fit the same patterns, the best is the one whose other spellings differ from it."""
    if variable == "IMAGE":
        with suppress(NoAnswer):
            image = ImageReference(text)
            return True, bool(image.registry), image.pyxis_name() != text
    return False, variable == "MODEL" and "/" in text


def _is_plain(pattern: str) -> bool:
    return "*" not in pattern


def _both(first: str, second: str) -> str | None:
    """Return a pattern whose texts all match both patterns, which have stars, or None if there are none."""
    (head, *middle, tail), (other_head, *other_middle, other_tail) = first.split("*"), second.split("*")
    if not (head.startswith(other_head) or other_head.startswith(head)):
        return None
    if not (tail.endswith(other_tail) or other_tail.endswith(tail)):
        return None
    return "*".join([max(head, other_head, key=len), *middle, *other_middle, max(tail, other_tail, key=len)])
