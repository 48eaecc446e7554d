"""Which answers differ between two configs.

The real lookups run on a job whose variables and disk are undecided. Whenever one asks for something,
the comparison branches on its possible values, so that all cases are tried and none twice.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from runner_resolver.config.data import CLUSTER, DEFAULT, Config
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.errors import ResolverError
from runner_resolver.findings import Progress
from runner_resolver.lookup import srtslurm
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner, runner_prefix
from runner_resolver.lookup.directories import variable_name
from runner_resolver.lookup.images import place_image
from runner_resolver.lookup.job import SWITCHES, Job
from runner_resolver.lookup.lanes import find_lane, resolve_producer
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.probe import ABSENT, NO_WEIGHTS, PRESENT, empty_disk
from runner_resolver.lookup.scheduler import cluster_variable, cluster_variables
from runner_resolver.lookup.site import Site
from runner_resolver.reports.telling_values import telling_values

REFUSED = "(refused)"
_ANY_IMAGE = ImageReference("registry.example/other:tag")
_MAX_NAMED = 6
_DISK = ("exists(", "has-weights(")
_YES_OR_NO: list[str | None] = [None, "yes"]

Question = Callable[[Site], Mapping[str, Any]]
# (name, old, new) -> the cases in which that happens, each as conditions in words.
Outcomes = dict[tuple[str, "str | None", "str | None"], list[tuple[str, ...]]]


class Change(NamedTuple):
    cluster: str
    lookup: str
    job: str
    name: str
    old: str | None
    new: str | None


def differences(old: Config, new: Config, progress: Progress) -> list[Change]:
    before, after = _inventory(old, new), _inventory(new, old)
    changes = [
        Change("fleet", "inventory", "any job", name, before.get(name), after.get(name))
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]
    clusters = sorted({*old.clusters(), *new.clusters()})
    for done, cluster in enumerate(clusters):
        values = telling_values((old, new), cluster)
        for lookup, sections, question in _questions(old, new, cluster):
            if _inputs(old, cluster, sections) != _inputs(new, cluster, sections):
                found = _explore(partial(_compare, old, new, cluster, question), values, {})
                cases = [(job, *key) for key, each in found.items() for job in _plainest(each)]
                changes += [
                    Change(cluster, lookup, *case) for case in sorted(cases, key=lambda case: case[:2])
                ]
        progress(done, len(clusters))
    return changes


def _plainest(cases: list[tuple[str, ...]]) -> Iterator[str]:
    """Name each kind of job that sees one change, with the emptiest disk on which it does.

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


def _inventory(config: Config, other: Config) -> dict[str, str]:
    """Return the answers that do not depend on a job."""
    runners = {*all_runners(config), *all_runners(other)}
    prefixes = {
        prefix
        for one in (config, other)
        for known in one.section("runner-prefixes").values()
        for prefix in known
    }
    runners |= {f"{prefix}_NEW" for prefix in prefixes | set(map(runner_prefix, runners))}
    answers = {f"cluster of {runner}": " or ".join(clusters_of_runner(config, runner)) for runner in runners}
    answers |= {f"{CLUSTER}{cluster}": "declared" for cluster in config.clusters()}
    for label, members in config.section("labels").items():
        answers |= {f"{runner} in label {label}": "yes" for runner in members}
    for label, fields in config.section("hardware").items():
        answers |= {f"{key} of {label}": str(value) for key, value in fields.items()}
    declared = config.data.get("frameworks")
    accepted = sorted({*declared, *config.mapped_frameworks()}) if declared else ["any"]
    answers["accepted frameworks"] = ", ".join(accepted)
    answers["folder of recipes"] = config.section("recipes").get("directory", "")
    answers |= {
        f"folder of recipes/{old}": new for old, new in config.section("recipes").get("moved", {}).items()
    }
    return {name: value for name, value in answers.items() if value}


def _inputs(config: Config, cluster: str, sections: str) -> object:
    """Return all that a question can depend on. If that is equal, there is nothing to try."""
    own = {name: config.section(name).get(CLUSTER + cluster) for name in ("paths", *sections.split())}
    defaults = [config.section(name).get(DEFAULT) for name in own if own[name]]
    return own, defaults, cluster in config.clusters(), config.mounted_directories(cluster)


def _questions(old: Config, new: Config, cluster: str) -> Iterator[tuple[str, str, Question]]:
    """Yield each lookup, and the sections that it reads. Small questions keep the cases few."""
    for key in sorted({*old.fields("paths", cluster), *new.fields("paths", cluster)}):
        if not key.endswith("-root"):
            yield "paths", "", partial(_directory, key)
    yield "model", "models", resolve_model
    yield "image", "images", lambda site: place_image(site, _ANY_IMAGE)
    sites = (Site(config, cluster, Job({}), empty_disk) for config in (old, new))
    for name in dict.fromkeys(name for site in sites for name in cluster_variables(site)):
        yield "cluster", "slurm hardware environment srtslurm", partial(_variable, name)
    yield "srtslurm", "srtslurm slurm hardware", _srtslurm
    yield "srtslurm", "srtslurm", _aliases
    yield "power lane", "power", _power


def _directory(key: str, site: Site) -> Mapping[str, Any]:
    path, variant = site.find_directory(key) or (None, {})
    traits = {"created": variant.get("create"), "node-local": path and site.is_node_local(path)}
    return {variable_name(key): path} | {f"{key} is {name}": "yes" for name, holds in traits.items() if holds}


def _variable(name: str, site: Site) -> Mapping[str, Any]:
    return {name: cluster_variable(site, name)}


def _srtslurm(site: Site) -> Mapping[str, Any]:
    if not site.fields("srtslurm"):
        return {}
    settings = srtslurm.settings(site)
    mounts = {f"mount at {target}": source for source, target in settings.pop("default_mounts", {}).items()}
    evaluates = (site.setting("srtslurm", "eval-recipe") and "yes") or None
    return {
        **settings,
        **mounts,
        "EVAL_CONFIG_FILE counts": evaluates,
    }


def _aliases(site: Site) -> Mapping[str, Any]:
    kinds = ("container", "model")
    return {
        f"{kind} alias {name}": "yes" for kind in kinds for name in srtslurm.aliases(site, f"{kind}-aliases")
    }


def _power(site: Site) -> Mapping[str, Any]:
    if not site.fields("power"):
        return {}
    lane = find_lane(site)
    return {
        **resolve_producer(site),
        "DCGM_EXPORTER_IMAGE": site.setting("power", "exporter-image"),
        "exporter port": site.setting("power", "exporter-port"),
        "power": lane and ("enrolled" if lane.get("enrol") else "permitted"),
    }


class _Undecided(Exception):
    pass


class _OpenJob(Job):
    """A job, and its disk, that know only what has been decided so far."""

    def __init__(self, decided: Mapping[str, str | None]) -> None:
        super().__init__({})
        self._decided = decided

    def replace(self, **values: str) -> Job:
        return _OpenJob({**self._decided, **values})

    def raw(self, name: str) -> str | None:
        if name not in self._decided:
            raise _Undecided(name)
        return self._decided[name]

    def probe(self, path: str, need_weights: bool) -> str:
        path = path.rstrip("/")
        if not self.raw(f"exists({path})"):
            return ABSENT
        return NO_WEIGHTS if need_weights and not self.raw(f"has-weights({path})") else PRESENT


def _compare(old: Config, new: Config, cluster: str, question: Question, job: _OpenJob) -> Outcomes:
    def ask(config: Config) -> Mapping[str, str] | None:
        try:
            answer = question(Site(config, cluster, job, job.probe)) if cluster in config.clusters() else None
        except ResolverError:
            return None
        return answer and {name: str(value) for name, value in answer.items() if value is not None}

    before, after = ask(old), ask(new)
    outcomes: Outcomes = {}
    for name in {*(before or ()), *(after or ())}:
        was, becomes = (REFUSED if answer is None else answer.get(name) for answer in (before, after))
        if was != becomes:
            outcomes[name, was, becomes] = [()]
    return outcomes


def _explore(
    compare: Callable[[_OpenJob], Outcomes],
    values: dict[str, list[str | None]],
    decided: dict[str, str | None],
) -> Outcomes:
    try:
        return compare(_OpenJob(decided))
    except _Undecided as undecided:
        [name] = undecided.args
    options = values.get(name, _YES_OR_NO if name.startswith(_DISK) else [None])
    leading_to: dict[Any, list[str | None]] = defaultdict(list)
    for value in options:
        for key, cases in _explore(compare, values, {**decided, name: value}).items():
            for case in cases:
                leading_to[key, case].append(value)
    outcomes: Outcomes = defaultdict(list)
    for (key, case), chosen in leading_to.items():
        outcomes[key].append((*_condition(name, chosen, options), *case))
    return outcomes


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
