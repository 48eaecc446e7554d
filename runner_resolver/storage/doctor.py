"""What `doctor` checks on a cluster, on which machine, and what the results mean."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import NoAnswer, ResolverError
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding, Progress, Rule
from runner_resolver.config.sections import Model
from runner_resolver.lookup.directories import directory_keys
from runner_resolver.lookup.images import IMPORTED, enroot_folders, resolve_image
from runner_resolver.lookup.lanes import existing_lanes
from runner_resolver.lookup.models import find_entry, is_judged, needs_checkpoint, resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.node import health
from runner_resolver.plan import calls
from runner_resolver.plan.steps import FOR_POWER
from runner_resolver.recipe.fields import is_true
from runner_resolver.recipe.ports import infra_ports
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.telemetry import exporter_port
from runner_resolver.storage.remote.machines import HERE, Look, MachineError, Machines

OK = health.OK
# The state and the text of each check on one machine.
Results = dict[Look, tuple[str, str]]
_WRITTEN = ("hf-cache-dir", "squash-dir", "model-staging-dir", "aiperf-cache-dir")
# These are needed only sometimes or by another program, so a launch does not insist on them.
_FOR_IMPORTS = ("enroot", "unsquashfs")
_FOR_SRTCTL = ("sbatch", "scontrol", "curl")


class Item(NamedTuple):
    """One thing to check. Of a checkpoint's candidates, the first that is not skipped decides."""

    rule: Rule
    subject: str
    checks: tuple[Look, ...]
    here: bool = True
    on_nodes: bool = False
    # The severity if no candidate is whole or damaged: when none exists, and when one is an empty folder.
    if_absent: str = ERROR
    if_empty: str = ERROR

    def found(self, severity: str, message: str) -> Finding:
        return self.rule.found(message, subject=self.subject, severity=severity)


def cluster_items(site: Site) -> list[Item]:
    checkpoints = _jobs_checkpoint(site) if site.job.get("MODEL_PREFIX") else _all_checkpoints(site)
    return list(dict.fromkeys([*_directories(site), *checkpoints, *_programs(site), *_importers(site)]))


def power_items(site: Site, verdicts: list[Verdict], has_nodes: bool) -> list[Item]:
    if site.facts.power is None:
        raise NoAnswer(f"--power: cluster {site.cluster} cannot record power: {existing_lanes(site)}")
    port = site.facts.power.exporter_port
    checks: dict[str, Look] = {"exporter": (health.exporter, port, gpus_per_node(site))}
    items = []
    for verdict in verdicts:
        recipe, roles = verdict.recipe, verdict.resources.roles if verdict.resources else ()
        ports = {port for opened in verdict.opened for port in opened.ports}.union(infra_ports(recipe))
        ports -= {exporter_port(recipe)}
        checks[f"ports of {recipe.name}"] = (health.free_ports, tuple(sorted(ports)))
        if any(is_true(role.engine.get("numa-bind")) for role in roles):
            checks["numactl"] = (health.program, "numactl")
            if site.job.get("IMAGE") and (image := resolve_image(site, site.job.get("IMAGE"))["SQUASH_FILE"]):
                items.append(Item(rules.POWER, "numactl", ((health.in_image, image, "numactl"),)))
    where = (not has_nodes, has_nodes)
    return [Item(rules.POWER, name, (check,), *where) for name, check in checks.items()] + items


def examine(
    machines: Machines, items: list[Item], nodes: list[str], progress: Progress, known: dict[str, Results]
) -> list[Finding]:
    """Return a finding for every item, with the severity OK for one that is in order.

    `known` has, by machine, the checks that have been made already.
    """
    here = list(dict.fromkeys(check for item in items if item.here for check in item.checks))
    there = list(dict.fromkeys(check for item in items if item.on_nodes for check in item.checks))
    ended: list[str] = []

    def look(machine: str) -> Results:
        made = known.get(machine, {})
        checks = [check for check in (here if machine == HERE else there) if check not in made]
        results = machines.look(machine, checks)
        ended.append(machine)
        progress(len(ended), len(nodes) + 1)
        return made | {
            check: (ERROR, str(result)) if isinstance(result, MachineError) else (result[0], result[1])
            for check, result in zip(checks, results)
        }

    progress(0, len(nodes) + 1)
    local, *remote = machines.each(look, [HERE, *nodes])
    if isinstance(local, MachineError):
        raise local
    findings, answered = [], {}
    for node, results in zip(nodes, remote):
        if isinstance(results, MachineError):
            findings.append(rules.NODE.found(str(results), subject=node))
        else:
            answered[node] = results
    for item in items:
        if item.here:
            findings.append(item.found(*_verdict(item, local)))
        elif not answered:
            hint = "" if nodes else "; pass --nodes"
            findings.append(item.found(UNCHECKED, f"{item.checks[0][1]} is on the compute nodes{hint}"))
        alike = grouped(
            (_verdict(item, results), node) for node, results in answered.items() if item.on_nodes
        )
        for (severity, message), names in alike.items():
            findings.append(item.found(severity, f"{message}, on {', '.join(names)}"))
    return findings


def _verdict(item: Item, results: Results) -> tuple[str, str]:
    outcomes = [results[check] for check in item.checks]
    damage = []
    for state, text in outcomes:
        if state == health.PASSED_OVER:
            damage.append(f"{text}, so it is passed over")
        elif state not in (health.ABSENT, health.EMPTY):
            return WARNING if damage and state != ERROR else state, "; ".join([*damage, text])
    is_empty = any(state == health.EMPTY for state, _ in outcomes)
    return ERROR if damage else item.if_empty if is_empty else item.if_absent, "; ".join(
        text for _, text in outcomes
    )


def _expanded(site: Site, template: str) -> list[str]:
    """Return the path, or none if it depends on a job that is not given."""
    try:
        return [site.expand(template)]
    except ResolverError:
        return []


def _directories(site: Site) -> Iterator[Item]:
    """Check the directories of every kind of job, and the one that an override names now."""
    for key in directory_keys(site):
        found = [(path, one) for one in site.facts.directories[key] for path in _expanded(site, one.path)]
        if current := site.find_directory(key):
            found = [current, *(other for other in found if other[1] != current[1])]
        for path, variant in found:
            created, written = variant.is_created, variant.is_writable
            is_written = created or key in _WRITTEN if written is None else written
            check = (health.directory, path, is_written, created)
            yield Item(rules.DIRECTORY, key, (check,), here=not site.is_node_local(path), on_nodes=True)


def _jobs_checkpoint(site: Site) -> Iterator[Item]:
    """A job that has no checkpoint, but needs one, raises as its lookup does."""
    if not (find_entry(site) or needs_checkpoint(site)):
        return
    # This probes nothing: a dead mount is for the checks to report.
    resolve_model(Site(site.config, site.cluster, site.job, empty_disk, site.moved))
    if entry := find_entry(site):
        paths = [site.expand(template) for template in entry.candidates]
        override = site.override(entry)
        if entry.override and override:
            paths = [override, *(paths if entry.override.must_exist else ())]
        if paths:
            is_obeyed = entry.override and (entry.override.must_exist or not entry.fallback)
            yield _checkpoint(site, entry, paths, override if is_obeyed else None)


def _all_checkpoints(site: Site) -> Iterator[Item]:
    seen = set()
    for entry in site.facts.model_entries():
        tests = (test for when in entry.when for test in when.tests if test.variable == "MODEL_BASENAME")
        names = [name for test in tests for name in test.patterns if "*" not in name]
        names += filter(None, [entry.keys.get("MODEL_BASENAME")])
        for one in [site.with_job(MODEL=name) for name in names] or [site]:
            paths = [path for template in entry.candidates for path in _expanded(one, template)]
            if paths and (item := _checkpoint(site, entry, paths)).checks not in seen:
                seen.add(item.checks)
                yield item


def _checkpoint(site: Site, entry: Model, paths: list[str], override: str | None = None) -> Item:
    """A lookup takes a path that it cannot see, and an `override` that exists, whatever they hold."""
    local = [path for path in paths if site.is_node_local(path)][:1]
    paths = paths[: paths.index(local[0]) + 1] if local else paths
    has_choice = is_judged(entry, len(paths))
    checks = tuple((health.checkpoint, path, has_choice and path not in (override, *local)) for path in paths)
    if_absent = WARNING if entry.fallback else ERROR
    if_empty = if_absent if entry.requires_weights else ERROR
    return Item(rules.CHECKPOINT, entry.place.name, checks, not local, bool(local), if_absent, if_empty)


def _programs(site: Site) -> Iterator[Item]:
    facts = site.facts
    names = [*(calls.ALLOCATE if facts.has_slurm else calls.DOCKER_RUN).programs]
    names += (*calls.SRT_RUN.programs, *_FOR_SRTCTL) if facts.has_srtslurm else ()
    names += FOR_POWER if facts.power else ()
    names += facts.slurm.programs
    yield from (Item(rules.PROGRAM, name, ((health.program, name),)) for name in names)
    if facts.has_slurm:
        yield Item(rules.PROGRAM, "pyxis", ((health.pyxis, "srun"),))


def _importers(site: Site) -> Iterator[Item]:
    """Where a job imports, and with which of enroot's folders, may depend on whether it has several nodes."""
    images, folders = site.facts.images, []
    kinds = {rule.how for rule in images} | (set() if images and not images[-1].when else {"compute"})
    for switch in ("false", "true"):
        one = site.with_job(IS_MULTINODE=switch)
        with suppress(ResolverError):  # They depend on a job that is not given.
            rule = one.select(images)
            folders.append((rule.how if rule else "compute", enroot_folders(one)))
    for how in sorted(kinds & (IMPORTED if site.facts.has_slurm else {"login"})):
        where = (how == "login", how == "compute")
        for name in _FOR_IMPORTS:
            yield Item(rules.PROGRAM, name, ((health.program, name),), *where)
        for settings in [each for kind, each in folders if kind == how] or [each for _, each in folders]:
            for name in health.ENROOT_FOLDERS:
                yield Item(rules.ENROOT, name, ((health.enroot_folder, name, settings.get(name)),), *where)
