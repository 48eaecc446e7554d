"""Which answers differ between two configs, for any job that there could be."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import Progress
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.config.values import meaning
from runner_resolver.jobs.open_job import OpenJob, explore, telling_values
from runner_resolver.jobs.runner_kinds import tests_of_runners
from runner_resolver.lookup import srtslurm
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner, runner_prefix
from runner_resolver.lookup.directories import variable_name
from runner_resolver.lookup.images import enroot_folders, resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.lanes import exporter_image, find_lane, resolve_producer
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import cluster_variable, cluster_variables
from runner_resolver.lookup.site import Site

REFUSED = "(refused)"

Answer = Mapping[str, object]
# A name, with its old and its new value.
Outcome = tuple[str, "str | None", "str | None"]


class Change(NamedTuple):
    cluster: str
    lookup: str
    job: str
    name: str
    old: str | None
    new: str | None


class _Lookup(NamedTuple):
    lookup: str
    ask: Callable[[Site], Answer]


def differences(old: Config, new: Config, progress: Progress) -> list[Change]:
    before, after = _of_the_fleet(old, new), _of_the_fleet(new, old)
    changes = [
        Change("fleet", "labels", "any job", name, before.get(name), after.get(name))
        for name in sorted({*before, *after})
        if before.get(name) != after.get(name)
    ]
    clusters = sorted({*old.clusters(), *new.clusters()})
    for done, cluster in enumerate(clusters):
        changes += _on_cluster(old, new, cluster)
        progress(done, len(clusters))
    return changes


def _on_cluster(old: Config, new: Config, cluster: str) -> Iterator[Change]:
    if _all_about(old, cluster) == _all_about(new, cluster):
        return
    values = telling_values((old, new), cluster)
    for question in _lookups(old, new, cluster):
        found = explore(partial(_compare, old, new, cluster, question), values)
        cases = [(job, *outcome) for outcome, jobs in found.items() for job in jobs]
        for case in sorted(cases, key=lambda one: one[:2]):
            yield Change(cluster, question.lookup, *case)


def _all_about(config: Config, cluster: str) -> object:
    """Return everything that an answer on this cluster can depend on."""
    labels = config.labels if tests_of_runners(config, cluster) else None
    return cluster in config.clusters(), meaning(config.cluster(cluster)), labels


def _compare(old: Config, new: Config, cluster: str, question: _Lookup, job: OpenJob) -> list[Outcome]:
    def ask(config: Config) -> Mapping[str, str] | None:
        if cluster not in config.clusters():
            return None
        try:
            answer = question.ask(Site(config, cluster, job, job.probe))
        except ResolverError:
            return None
        return {name: str(value) for name, value in answer.items() if value is not None}

    before, after = ask(old), ask(new)
    outcomes = []
    for name in {*(before or ()), *(after or ())}:
        was, becomes = (REFUSED if answer is None else answer.get(name) for answer in (before, after))
        if was != becomes:
            outcomes.append((name, was, becomes))
    return outcomes


def _of_the_fleet(config: Config, other: Config) -> dict[str, str]:
    """Return the answers that do not depend on a job."""
    runners = {*all_runners(config), *all_runners(other)}
    prefixes = {
        prefix for one in (config, other) for known in one.runner_prefixes.values() for prefix in known
    }
    runners |= {f"{prefix}_NEW" for prefix in prefixes | set(map(runner_prefix, runners))}
    if (config.labels, config.runner_prefixes) == (other.labels, other.runner_prefixes):
        runners = set()
    answers = {f"cluster of {runner}": " or ".join(clusters_of_runner(config, runner)) for runner in runners}
    answers |= {f"{CLUSTER}{cluster}": "declared" for cluster in config.clusters()}
    for label, members in config.labels.items():
        answers |= {f"{runner} in label {label}": "yes" for runner in members}
    for label, hardware in config.hardware().items():
        answers[f"gpus-per-node of {label}"] = str(hardware.gpus_per_node or "")
        answers[f"available-cpu-dram-mib of {label}"] = str(hardware.memory_mib or "")
    accepted = sorted({*config.frameworks, *config.mapped_frameworks()}) if config.frameworks else ["any"]
    answers["accepted frameworks"] = ", ".join(accepted)
    answers["folder of recipes"] = config.recipes.directory
    answers["folder of single-node recipes"] = config.recipes.single_node_directory
    for folder in {*config.recipes.moved, *other.recipes.moved}:
        if (found := config.recipes.locate(f"{folder}/")[:-1]) != folder:
            answers[f"folder of recipes/{folder}"] = found
    return {name: value for name, value in answers.items() if value}


def _lookups(old: Config, new: Config, cluster: str) -> Iterator[_Lookup]:
    """Small questions keep the cases few: those of two overrides would multiply in one."""
    sites = [Site(config, cluster, Job({}), empty_disk) for config in (old, new)]

    def keys(of: Callable[[Site], list[str]]) -> list[str]:
        return list(dict.fromkeys(key for site in sites for key in of(site)))

    for key in sorted(keys(lambda site: list(site.facts.directories))):
        if not key.endswith("-root"):
            yield _Lookup("paths", partial(_directory, key))
    for key in keys(lambda site: list(site.facts.values)):
        yield _Lookup("values", partial(_named_value, key))
    yield _Lookup("model", resolve_model)
    yield _Lookup("image", lambda site: resolve_image(site, site.job.get("IMAGE")))
    yield _Lookup("image", enroot_folders)
    for key in keys(cluster_variables):
        yield _Lookup("cluster", partial(_variable, key))
    yield _Lookup("cluster", _options)
    for key in keys(srtslurm.setting_keys):
        yield _Lookup("srtslurm", partial(_setting, key))
    for key in keys(lambda site: list(site.facts.srtslurm.mounts)):
        yield _Lookup("srtslurm", partial(_mount, key))
    yield _Lookup("srtslurm", _eval_recipe)
    yield _Lookup("srtslurm", _aliases)
    yield _Lookup("power lane", _power)


def _directory(key: str, site: Site) -> Answer:
    if (found := site.find_directory(key)) is None:
        return {}
    path, variant = found
    traits = {"created": variant.is_created, "node-local": site.is_node_local(path)}
    return {variable_name(key): path} | {f"{key} is {name}": "yes" for name, holds in traits.items() if holds}


def _named_value(key: str, site: Site) -> Answer:
    return {key: site.text(site.facts.values.get(key, ()))}


def _variable(name: str, site: Site) -> Answer:
    return {name: cluster_variable(site, name)}


def _options(site: Site) -> Answer:
    slurm = site.facts.slurm
    kinds = {"salloc": slurm.salloc_options, "srun": slurm.srun_options, "import": slurm.import_options}
    return {f"{kind} options": " ".join(site.texts(items)) or None for kind, items in kinds.items()}


def _setting(key: str, site: Site) -> Answer:
    value = srtslurm.setting(site, key) if site.facts.has_srtslurm else None
    # With further keys, the text "8" and the number 8 are different answers.
    return {key: repr(value) if key in site.facts.srtslurm.settings and value is not None else value}


def _mount(target: str, site: Site) -> Answer:
    return {f"mount at {target}": srtslurm.mount_source(site, target)}


def _eval_recipe(site: Site) -> Answer:
    return {"EVAL_CONFIG_FILE counts": "yes"} if site.switch(site.facts.srtslurm.eval_recipe) else {}


def _aliases(site: Site) -> Answer:
    kinds = {
        "container": srtslurm.container_aliases(site),
        "model": site.texts(site.facts.srtslurm.model_aliases),
        "exporter": site.texts(site.facts.srtslurm.exporter_aliases),
    }
    return {f"{kind} alias {name}": "yes" for kind, names in kinds.items() for name in names}


def _power(site: Site) -> Answer:
    if site.facts.power is None:
        return {}
    lane = find_lane(site)
    return {
        **resolve_producer(site),
        "DCGM_EXPORTER_IMAGE": exporter_image(site),
        "producer's schema": site.facts.power.producer_schema,
        "exporter port": site.facts.power.exporter_port,
        "power": lane and ("enrolled" if lane.is_enrolled else "permitted"),
    }
