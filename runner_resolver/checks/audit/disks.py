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
from runner_resolver.lookup.site import Site
from runner_resolver.node.checkpoint import NO_WEIGHTS, NOT_WHOLE, WHOLE
from runner_resolver.node.image_files import DAMAGED, IMAGE, OTHER
from runner_resolver.node.presence import ABSENT, NOT_VISIBLE, PRESENT
from runner_resolver.plan.plan import Plan
from runner_resolver.storage.inventory.records import Inventory, PathState, Unknown, for_anyone, is_personal
from runner_resolver.storage.remote.machines import ANY_NODE, HERE

_SHOWN = 3


class _Fault(NamedTuple):
    severity: str
    path: str
    text: str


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
        if not (path := _checkpoint_of(plan)):
            return
        if gap := self._gap(plan, site, path):
            self.unknown[gap.why].add(gap.path)
            return
        for other, state in _passed_over(plan).items():
            yield _Fault(WARNING, other, f"{self._told(other, state)}, so the job gets {path}")
        if not path.startswith("/"):
            return
        seen, faults, may_download = self._seen(site, path), {}, True
        if site.is_node_local(path):
            yield from _unmounted_links(plan, path, seen)
        for machine, record in seen.items():
            if record.state == WHOLE:
                if record.fingerprint:
                    self.copies.add((site.job.get("MODEL"), record.fingerprint, f"{site.cluster}:{path}"))
            elif record.state in (NOT_WHOLE, NO_WEIGHTS) or record.directory not in (PRESENT, "EACCES"):
                faults[machine] = record.text or self._told(path, record.directory)
                is_empty = record.state == NO_WEIGHTS or record.directory == ABSENT
                may_download &= bool(plan.checkpoint and plan.checkpoint.is_still_to_come(is_empty))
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

    def _gap(self, plan: Plan, site: Site, path: str) -> Unknown | None:
        """The plan went on as if an unknown path were absent, so its choice counts only without any."""
        choice = plan.choice
        if plan.model_path and path != plan.model_path:  # It is the recipe's.
            is_plain = "$" not in path and not path.startswith("~")
            return None if is_plain else Unknown(path, "srtctl expands it on the runner")
        if not choice or choice.path != path:
            return Unknown(path, "the launcher chooses it by itself")
        templates = filter(None, [*choice.entry.candidates, choice.entry.fallback])
        anyones = {site.expand(one): for_anyone(site).expand(one) for one in templates}
        for looked_at in (*choice.seen, path):
            spelt = anyones.get(looked_at, looked_at)
            is_asked = looked_at in choice.seen and choice.seen[looked_at] != NOT_VISIBLE
            if (is_asked or is_personal(spelt)) and (why := self._inventory.at(HERE, spelt).unknown):
                return Unknown(spelt, why)
        return None

    def _seen(self, site: Site, path: str) -> dict[str, PathState]:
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
    """A launcher may set one without a lookup."""
    return plan.checkpoint.path if plan.checkpoint else plan.environment.get("MODEL_PATH")


def _unmounted_links(plan: Plan, path: str, seen: dict[str, PathState]) -> Iterator[_Fault]:
    """A launch mounts where a checkpoint's links lead, but it cannot see those on a node's own disk."""
    sources = [*(plan.mounts or {}).values()]
    if srt := plan.srt_slurm:
        sources = [path, *srt.settings.get("default_mounts", ())]
    mounted = tuple(f"{source.rstrip('/')}/" for source in sources)
    # Behind a link, the node has other names for the mounts too.
    folders = {one for record in seen.values() if record.real == path for one in record.linked_folders()}
    if mounted and (left := {folder for folder in folders if not f"{folder}/".startswith(mounted)}):
        advice = "mount that, or put plain files there with `stage model`"
        yield _Fault(
            WARNING, path, f"{path} has links to {_some(left)}, which the job does not mount; {advice}"
        )


def _passed_over(plan: Plan) -> dict[str, str]:
    """Return the other paths that the operator should hear of, with their states.

    It is usual that only one of the candidates exists, but not that none does.
    """
    choice = plan.choice
    if not (choice and plan.checkpoint and choice.path == plan.checkpoint.path):
        return {}
    usual = {PRESENT, NOT_VISIBLE}
    if not plan.checkpoint.is_downloaded or choice.seen.get(choice.path) == PRESENT:
        usual.add(ABSENT)
    return {path: state for path, state in choice.seen.items() if path != choice.path and state not in usual}


def _personal_file(site: Site, reference: str) -> str | None:
    with suppress(ResolverError):
        file = resolve_image(for_anyone(site), reference)["SQUASH_FILE"]
        return file if file and is_personal(file) else None
    return None


def _verdict(path: str, faults: dict[str, str], seen: dict[str, PathState]) -> _Fault:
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
