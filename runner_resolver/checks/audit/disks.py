"""Whether the jobs' checkpoints and pre-staged images are on their clusters, by the inventories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import ResolverError, first_few
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import NO_WEIGHTS, NOT_WHOLE, WHOLE
from runner_resolver.node.image_files import DAMAGED, IMAGE, OTHER
from runner_resolver.node.presence import ABSENT, PRESENT
from runner_resolver.plan.plan import DOCKER, PYXIS, Plan
from runner_resolver.storage.inventory.records import Inventory, Record, Unknown, for_anyone, is_personal
from runner_resolver.storage.remote.machines import ANY_NODE, HERE

_SHOWN = 3
_OWN_CHOICE = "the launcher chooses it by itself"


class _Fault(NamedTuple):
    severity: str
    path: str
    text: str


class _Choice(NamedTuple):
    """A job's checkpoint. `passed_over` has the state of each other path that the operator should hear of."""

    path: str
    may_download: bool
    passed_over: dict[str, str]


def check(checkout: Checkout, planned: Planned, inventories: Mapping[str, Inventory]) -> Iterator[Finding]:
    disks = {cluster: _Disks(inventory) for cluster, inventory in sorted(inventories.items())}
    lacking = set()
    for job, plan in planned:
        if plan.site is None:
            continue
        if job.cluster in disks:
            yield from _of_job(job, plan, plan.site, disks[job.cluster])
        elif _checkpoint_of(plan) or any(image.how == "pre-staged" for image in plan.images):
            lacking.add(job.cluster)
    if lacking:
        message = f"no recent inventory, so checkpoints and images were not looked for on {_all(lacking)}"
        yield rules.NOT_IN_INVENTORY.found(message, subject="disks")
    for cluster, one in disks.items():
        if reasons := [f"{_some(paths)}: {why}" for why, paths in sorted(one.unknown.items())]:
            message = "; ".join(reasons[:_SHOWN]) + ("; ..." if len(reasons) > _SHOWN else "")
            yield rules.NOT_IN_INVENTORY.found(message, subject=cluster)
    yield from _differing(copy for one in disks.values() for copy in one.copies)


def _of_job(job: SweepJob, plan: Plan, site: Site, disks: _Disks) -> Iterator[Finding]:
    document, name = job.benchmark.document, job.benchmark.name
    for rule, key, faults in (
        (rules.MISSING_CHECKPOINT, "model", disks.checkpoint(plan, site)),
        (rules.NOT_PRE_STAGED, "image", disks.images(plan, site)),
    ):
        for severity, path, text in faults:
            line = document.line(name, key)
            yield rule.found(text, document.path, line, job.subject, severity, values=path)


def _differing(copies: Iterable[tuple[str, str, str]]) -> Iterator[Finding]:
    """The Hub ignores the case of a model's name."""
    for alike in grouped((copy[0].lower(), copy) for copy in sorted(copies)).values():
        places = grouped(sorted((fingerprint, place) for _, fingerprint, place in alike))
        if len(places) > 1:
            told = "; ".join(f"{fingerprint} at {_some(set(some))}" for fingerprint, some in places.items())
            yield rules.COPIES_DIFFER.found(f"its copies differ: {told}", subject=alike[0][0])


class _Disks:
    """Judges the jobs of one cluster, and gathers what is told once for all of them."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._neighbour = inventory, cache(inventory.neighbour)
        # The paths of which the inventory cannot tell, by the reason.
        self.unknown: dict[str, set[str]] = defaultdict(set)
        # The model, the fingerprint and the place of each whole checkpoint that a job gets.
        self.copies: set[tuple[str, str, str]] = set()

    def checkpoint(self, plan: Plan, site: Site) -> Iterator[_Fault]:
        if not (planned := _checkpoint_of(plan)):
            return
        try:
            path, may_download, passed_over = self._choice(plan, site, planned)
        except ResolverError as error:
            unknown = error if isinstance(error, Unknown) else Unknown(planned, str(error))
            self.unknown[unknown.why].add(unknown.path)
            return
        for other, state in passed_over.items():
            yield _Fault(WARNING, other, f"{self._told(other, state)}, so the job gets {path}")
        if not path.startswith("/"):
            return
        seen, faults = self._seen(site, path), {}
        for machine, record in seen.items():
            if record.state == WHOLE:
                if record.fingerprint:
                    self.copies.add((site.job.get("MODEL"), record.fingerprint, f"{site.cluster}:{path}"))
            elif record.state in (NOT_WHOLE, NO_WEIGHTS) or record.directory not in (PRESENT, "EACCES"):
                faults[machine] = record.text or self._told(path, record.directory)
                may_download = may_download and (record.state == NO_WEIGHTS or record.directory == ABSENT)
            else:
                yield _Fault(UNCHECKED, path, record.text or f"{path} could not be read")
        if faults and may_download:
            yield _Fault(WARNING, path, f"{_on(faults)}, so the job has to download it")
        elif faults:
            yield _verdict(path, faults, seen)

    def images(self, plan: Plan, site: Site) -> Iterator[_Fault]:
        for image in plan.images:
            if image.how != "pre-staged" or not image.file:
                continue
            file = _personal_file(site, image.reference) or image.file
            seen, faults = self._seen(site, file), {}
            for machine, record in seen.items():
                if record.file not in (PRESENT, "EACCES"):
                    faults[machine] = f"the pre-staged image {self._told(file, record.file)}"
                elif record.state in (DAMAGED, OTHER):
                    faults[machine] = f"the pre-staged image {self._told(file, record.state)}"
                elif record.state != IMAGE:
                    yield _Fault(UNCHECKED, file, f"the pre-staged image {file} was not read")
            if faults:
                yield _verdict(file, faults, seen)

    def _choice(self, plan: Plan, its_site: Site, planned: str) -> _Choice:
        """Repeat the plan's lookup, this time with a probe that raises where the inventory cannot tell."""
        if not plan.model_path:
            raise Unknown(planned, _OWN_CHOICE)
        if planned != plan.model_path:  # It is the recipe's.
            if "$" in planned or planned.startswith("~"):
                raise Unknown(planned, "srtctl expands it on the runner")
            return _Choice(planned, False, {})
        states = {}

        def probe(path: str, wanted: str) -> str:
            states[path] = self._inventory.probe(path, wanted)
            return states[path]

        site = for_anyone(Site(its_site.config, its_site.cluster, its_site.job, probe, its_site.moved))
        entry = find_entry(site)
        if not entry or resolve_model(its_site)["MODEL_PATH"] != planned:
            raise Unknown(planned, _OWN_CHOICE)
        path = str(resolve_model(site)["MODEL_PATH"])
        fallback = site.expand(entry.fallback) if entry.fallback else None
        # It is usual that only one of the candidates exists, but not that none does.
        usual = (PRESENT,) if path == fallback and states.get(path) != PRESENT else (PRESENT, ABSENT)
        passed_over = {
            other: state for other, state in states.items() if other != path and state not in usual
        }
        return _Choice(path, path == fallback or _may_download(plan, site, path), passed_over)

    def _seen(self, site: Site, path: str) -> dict[str, Record]:
        """Return the records that tell something, and note the others."""
        seen = self._inventory.seen(path, site.is_node_local(path))
        for machine, record in seen.items():
            if record.unknown:
                where = "" if machine in (HERE, ANY_NODE) else f"on {machine}, "
                self.unknown[where + record.unknown].add(path)
        return {machine: record for machine, record in seen.items() if not record.unknown}

    def _told(self, path: str, state: str) -> str:
        if state != ABSENT:
            return f"{path}: {state}"
        near = self._neighbour(path)
        return f"{path} does not exist" + (f" (did you mean {near!r}?)" if near else "")


def _checkpoint_of(plan: Plan) -> str | None:
    """A recipe may name a checkpoint in place of an alias, and a launcher may set one without a lookup."""
    if not plan.model_path:
        return plan.environment.get("MODEL_PATH")
    recipe = plan.srt_slurm and plan.srt_slurm.submitted
    named = str(recipe.get("model", "path")) if recipe else ""
    return named if named.startswith(("/", "hf:", "~")) or "$" in named else plan.model_path


def _personal_file(site: Site, reference: str) -> str | None:
    with suppress(ResolverError):
        file = resolve_image(for_anyone(site), reference)["SQUASH_FILE"]
        return file if file and is_personal(file) else None
    return None


def _may_download(plan: Plan, site: Site, path: str) -> bool:
    """A script on one node fills an empty path in the staging directory, if it is told the Hub's name."""
    staging = site.find_directory("model-staging-dir")
    is_staged = staging is not None and path.startswith(staging[0].rstrip("/") + "/")
    return is_staged and plan.kind in (PYXIS, DOCKER) and plan.environment.get("MODEL") != plan.model_path


def _verdict(path: str, faults: dict[str, str], seen: dict[str, Record]) -> _Fault:
    """If other nodes have it, the path is right, and the job fails only where it happens to land."""
    if others := seen.keys() - faults.keys():
        return _Fault(WARNING, path, f"{_on(faults)}, though it is on {_some(others)}")
    return _Fault(ERROR, path, _on(faults))


def _on(faults: dict[str, str]) -> str:
    alike = grouped((text, machine) for machine, text in faults.items())
    return "; ".join(text if HERE in nodes else f"{text}, on {_all(nodes)}" for text, nodes in alike.items())


def _all(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def _some(names: set[str]) -> str:
    return first_few(sorted(names), _SHOWN)
