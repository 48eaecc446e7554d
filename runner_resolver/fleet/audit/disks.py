"""Whether the jobs' checkpoints and pre-staged images are on their clusters, by the inventories."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import ResolverError, first_few, nearest
from runner_resolver.base.findings import ERROR, WARNING
from runner_resolver.fleet.audit.baseline import Audited
from runner_resolver.fleet.checkout import Checkout, Planned
from runner_resolver.fleet.inventory.records import Inventory, Record, Unknown, for_anyone, is_personal
from runner_resolver.launch.plan import DOCKER, PYXIS, Plan
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.models import find_entry, resolve_model
from runner_resolver.lookup.probe import ABSENT, PRESENT
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import NO_WEIGHTS, NOT_WHOLE, WHOLE
from runner_resolver.node.image_files import DAMAGED, OTHER
from runner_resolver.remote.machines import ANY_NODE, HERE

_SHOWN = 3
_nearest = cache(nearest)


def check(checkout: Checkout, planned: Planned, inventories: Mapping[str, Inventory]) -> Iterator[Audited]:
    disks, lacking = _Disks(inventories), set()
    for job, plan in planned:
        if plan.site is None:
            continue
        if job.cluster not in inventories:
            if plan.model_path or any(image.how == "pre-staged" for image in plan.images):
                lacking.add(job.cluster)
            continue
        document, name = job.benchmark.document, job.benchmark.name
        for rule, key, faults in (
            (rules.MISSING_CHECKPOINT, "model", disks.checkpoint(plan, plan.site)),
            (rules.NOT_PRE_STAGED, "image", disks.images(plan, plan.site)),
        ):
            for severity, path, text in faults:
                line = document.line(name, key)
                yield Audited(rule.found(text, document.path, line, job.subject, severity), path)
    if lacking:
        message = f"no recent inventory, so checkpoints and images were not looked for on {_all(lacking)}"
        yield Audited(rules.NOT_IN_INVENTORY.found(message, subject="disks"))
    for cluster, paths in sorted(disks.unknown.items()):
        message = "; ".join(f"{_some(paths[why])}: {why}" for why in sorted(paths)[:_SHOWN])
        yield Audited(
            rules.NOT_IN_INVENTORY.found(message + "; ..." * (len(paths) > _SHOWN), subject=cluster)
        )
    for model, copies in sorted(disks.copies.items()):
        if len(copies) > 1:
            told = "; ".join(f"{which} at {_some(places)}" for which, places in sorted(copies.items()))
            yield Audited(rules.COPIES_DIFFER.found(f"its copies differ: {told}", subject=model))


class _Disks:
    """Its checks yield the severity, the path and the text of each fault."""

    def __init__(self, inventories: Mapping[str, Inventory]) -> None:
        self._inventories = inventories
        # Paths by cluster and reason, and places by model and fingerprint.
        self.unknown: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.copies: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def checkpoint(self, plan: Plan, planned: Site) -> Iterator[tuple[str, str, str]]:
        if not plan.model_path:
            return
        inventory, passed_over = self._inventories[planned.cluster], {}

        def probe(path: str, wanted: str) -> str:
            if (state := inventory.probe(path, wanted)) != PRESENT:
                passed_over[path] = state
            return state

        site = for_anyone(Site(planned.config, planned.cluster, planned.job, probe, planned.moved))
        try:
            if not (entry := find_entry(site)) or resolve_model(planned)["MODEL_PATH"] != plan.model_path:
                raise Unknown(plan.model_path, "the launcher chooses it by itself")
            path = str(resolve_model(site)["MODEL_PATH"])
        except ResolverError as error:
            unknown = error if isinstance(error, Unknown) else Unknown(plan.model_path, str(error))
            self.unknown[site.cluster][unknown.why].add(unknown.path)
            return
        is_fallback = bool(entry.fallback) and path == site.expand(entry.fallback or "")
        for other, state in passed_over.items():
            if other != path and (state != ABSENT or is_fallback):
                yield WARNING, other, f"{self._told(site, other, state)}, so the job gets {path}"
        if not path.startswith("/"):
            return
        downloads, faults = is_fallback or _may_download(plan, site, path), {}
        seen = self._seen(site, path)
        for machine, record in seen.items():
            if record.state == WHOLE:
                place = f"{site.cluster}:{path}"
                self.copies[site.job.get("MODEL")][record.fingerprint].add(place)
            elif record.state in (NOT_WHOLE, NO_WEIGHTS) or record.directory not in (PRESENT, "EACCES"):
                faults[machine] = record.text or self._told(site, path, record.directory)
                downloads = downloads and (record.state == NO_WEIGHTS or record.directory == ABSENT)
            else:
                self.unknown[site.cluster]["it cannot be judged"].add(path)
        if faults and downloads:
            yield WARNING, path, f"{_on(faults)}, so the job has to download it"
        elif faults:
            yield _verdict(path, faults, seen)

    def images(self, plan: Plan, site: Site) -> Iterator[tuple[str, str, str]]:
        for image in plan.images:
            if image.how != "pre-staged" or not (file := image.file):
                continue
            with suppress(ResolverError):
                if is_personal(
                    marked := resolve_image(for_anyone(site), image.reference)["SQUASH_FILE"] or ""
                ):
                    file = marked
            faults, seen = {}, self._seen(site, file)
            for machine, record in seen.items():
                if record.file == "EACCES":
                    self.unknown[site.cluster]["it cannot be judged"].add(file)
                elif record.file != PRESENT or record.state in (DAMAGED, OTHER):
                    state = record.state if record.file == PRESENT else record.file
                    faults[machine] = f"the pre-staged image {self._told(site, file, state)}"
            if faults:
                yield _verdict(file, faults, seen)

    def _seen(self, site: Site, path: str) -> dict[str, Record]:
        """Return the records that tell something, and note the others."""
        seen = self._inventories[site.cluster].seen(path, site.is_node_local(path))
        for machine, record in seen.items():
            if record.unknown:
                where = "" if machine in (HERE, ANY_NODE) else f"on {machine}, "
                self.unknown[site.cluster][where + record.unknown].add(path)
        return {machine: record for machine, record in seen.items() if not record.unknown}

    def _told(self, site: Site, path: str, state: str) -> str:
        if state != ABSENT:
            return f"{path}: {state}"
        folder, name = os.path.split(path.rstrip("/"))
        listed = (
            one.get(folder, Record()).names for one in self._inventories[site.cluster].machines.values()
        )
        names = frozenset(other for each in listed for other in each or ())
        near = name not in names and _nearest(name, names)
        return f"{path} does not exist" + (f" (did you mean {near!r}?)" if near else "")


def _may_download(plan: Plan, site: Site, path: str) -> bool:
    """A script on one node fills an empty path in the staging directory, if it is told the Hub's name."""
    staging = site.find_directory("model-staging-dir")
    is_staged = staging is not None and path.startswith(staging[0].rstrip("/") + "/")
    return is_staged and plan.kind in (PYXIS, DOCKER) and plan.environment.get("MODEL") != plan.model_path


def _verdict(path: str, faults: dict[str, str], seen: dict[str, Record]) -> tuple[str, str, str]:
    """If other nodes have it, the path is right, and the job fails only where it happens to land."""
    if others := seen.keys() - faults.keys():
        return WARNING, path, f"{_on(faults)}, though it is on {_some(others)}"
    return ERROR, path, _on(faults)


def _on(faults: dict[str, str]) -> str:
    alike = grouped((text, machine) for machine, text in faults.items())
    return "; ".join(text if HERE in nodes else f"{text}, on {_all(nodes)}" for text, nodes in alike.items())


def _all(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def _some(names: set[str]) -> str:
    return first_few(sorted(names), _SHOWN)
