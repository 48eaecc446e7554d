"""What `doctor` checks on a cluster, on which machine, and what the results mean."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from runner_resolver.config.sections import Model
from runner_resolver.errors import NoAnswer, ResolverError
from runner_resolver.findings import ERROR, UNCHECKED, WARNING, Finding, Progress
from runner_resolver.lookup.directories import directory_keys
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.lanes import existing_lanes
from runner_resolver.lookup.models import find_entry, needs_checkpoint, resolve_model
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.reports import health
from runner_resolver.reports.machines import Check, NodeRun, run_here
from runner_resolver.srt.fields import is_true
from runner_resolver.srt.ports import infra_ports
from runner_resolver.srt.preflight import Verdict
from runner_resolver.srt.telemetry import exporter_port

OK = health.OK
_WRITTEN = ("hf-cache-dir", "squash-dir", "model-staging-dir", "aiperf-cache-dir")
_IMPORTER = ("enroot", "unsquashfs")


class Item(NamedTuple):
    """One thing to check. Of a checkpoint's candidates, the first that is not absent decides."""

    rule: str
    subject: str
    checks: tuple[Check, ...]
    here: bool = True
    on_nodes: bool = False
    if_absent: str = ERROR


def cluster_items(site: Site) -> list[Item]:
    checkpoints = _jobs_checkpoint(site) if site.job.get("MODEL_PREFIX") else _all_checkpoints(site)
    return list(dict.fromkeys([*_directories(site), *checkpoints, *_programs(site)]))


def power_items(site: Site, verdicts: list[Verdict], has_nodes: bool) -> list[Item]:
    if site.facts.power is None:
        raise NoAnswer(f"--power: cluster {site.cluster} cannot record power: {existing_lanes(site)}")
    checks: dict[str, Check] = {"exporter": ("exporter", site.facts.power.exporter_port, gpus_per_node(site))}
    items = []
    for verdict in verdicts:
        ports = {port for opened in verdict.opened for port in opened.ports} | set(
            infra_ports(verdict.recipe)
        )
        checks[f"ports of {verdict.recipe.name}"] = (
            "ports",
            tuple(sorted(ports - {exporter_port(verdict.recipe)})),
        )
        if verdict.resources and any(
            is_true(role.engine.get("numa-bind")) for role in verdict.resources.roles
        ):
            checks["numactl"] = ("program", "numactl")
            if site.job.get("IMAGE") and (image := resolve_image(site, site.job.get("IMAGE"))["SQUASH_FILE"]):
                items.append(Item("power", "numactl", (("in-image", image, "numactl"),)))
    return [Item("power", name, (check,), not has_nodes, has_nodes) for name, check in checks.items()] + items


def examine(
    site: Site, items: list[Item], nodes: list[str], timeout: float, progress: Progress
) -> list[Finding]:
    """Return a finding for every item, with the severity OK for one that is in order."""
    here = list(dict.fromkeys(check for item in items if item.here for check in item.checks))
    there = list(dict.fromkeys(check for item in items if item.on_nodes for check in item.checks))
    with ExitStack() as stack:
        runs = []
        for node in nodes:
            runs.append(NodeRun(node, _srun_options(site), there, timeout))
            stack.callback(runs[-1].stop)
        progress(0, len(runs) + 1)
        local = run_here(here, timeout)
        remote = {}
        for done, run in enumerate(runs, 1):
            progress(done, len(runs) + 1)
            remote[run.node] = run.outcome()

    findings = [
        Finding(ERROR, "node", why, subject=node) for node, why in remote.items() if isinstance(why, str)
    ]
    answered = {node: results for node, results in remote.items() if not isinstance(results, str)}
    for item in items:
        if item.here:
            findings.append(Finding(*_verdict(item, local), subject=item.subject))
        elif not answered:
            message = f"{item.checks[0][1]} is on the compute nodes" + ("" if nodes else "; pass --nodes")
            findings.append(Finding(UNCHECKED, item.rule, message, subject=item.subject))
        alike = defaultdict(list)
        for node, results in answered.items() if item.on_nodes else ():
            alike[_verdict(item, results)].append(node)
        for (severity, rule, message), names in alike.items():
            findings.append(
                Finding(severity, rule, f"{message}, on {', '.join(names)}", subject=item.subject)
            )
    return findings


def _srun_options(site: Site) -> list[str]:
    if site.job.get("SLURM_JOB_ID"):  # Inside an allocation, beside what already runs there.
        return ["--overlap"]
    settings = {
        "partition": site.text(site.facts.slurm.partition),
        "account": site.text(site.facts.slurm.account),
    }
    return ["--time=5", *(f"--{key}={value}" for key, value in settings.items() if value)]


def _verdict(item: Item, results: dict[Check, tuple[str, str]]) -> tuple[str, str, str]:
    outcomes = [results[check] for check in item.checks]
    for state, text in outcomes:
        if state != health.ABSENT:
            return state, item.rule, text
    return item.if_absent, item.rule, "; ".join(text for _, text in outcomes)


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
            check = ("directory", path, created or key in _WRITTEN if written is None else written, created)
            yield Item("directory", key, (check,), here=not site.is_node_local(path), on_nodes=True)


def _jobs_checkpoint(site: Site) -> Iterator[Item]:
    """A job that has no checkpoint, but needs one, raises as its lookup does."""
    if not (find_entry(site) or needs_checkpoint(site)):
        return
    # This probes nothing: a dead mount is for the checks to report.
    resolve_model(Site(site.config, site.cluster, site.job, empty_disk, site.moved))
    if entry := find_entry(site):
        paths = [site.expand(template) for template in entry.candidates]
        if entry.override and (override := site.override(entry)):
            paths = [override, *(paths if entry.override.must_exist else ())]
        if paths:
            yield _checkpoint(site, entry, paths)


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


def _checkpoint(site: Site, entry: Model, paths: list[str]) -> Item:
    kind = "weights" if entry.requires_weights else "checkpoint"
    local = any(map(site.is_node_local, paths))
    if_absent = WARNING if entry.fallback else ERROR
    return Item(
        "checkpoint", entry.place.name, tuple((kind, path) for path in paths), not local, local, if_absent
    )


def _programs(site: Site) -> Iterator[Item]:
    rules = site.facts.images
    imports = {rule.how for rule in rules} | (set() if rules and not rules[-1].when else {"compute"})
    here = ["salloc", "srun", "squeue", "scancel"] if site.facts.has_slurm else ["docker"]
    here += ["sbatch", "scontrol", "git", "make", "curl", "tar"] if site.facts.has_srtslurm else []
    here += ["sha256sum"] if site.facts.power else []
    here += _IMPORTER if "login" in imports else ()
    here += site.facts.slurm.programs
    yield from (Item("program", name, (("program", name),)) for name in here)
    if "compute" in imports and site.facts.has_slurm:
        yield from (
            Item("program", name, (("program", name),), here=False, on_nodes=True) for name in _IMPORTER
        )
