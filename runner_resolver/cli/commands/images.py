"""`stage images`, `list images` and `prune images`: a cluster's squash files."""

from __future__ import annotations

import os
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from glob import escape, glob
from typing import Any, NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import NoAnswer, UsageError, printable
from runner_resolver.base.page import count
from runner_resolver.base.process import Program
from runner_resolver.cli.checkouts import checkout_of_masters, masters_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import table
from runner_resolver.cli.selection import selected_benchmarks
from runner_resolver.cli.storage_options import age_text, at_once, machines_of, seconds_of
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.jobs.masters import read_master
from runner_resolver.lookup.clusters import all_runners, runner_prefix
from runner_resolver.lookup.site import Site
from runner_resolver.node.image_files import IMAGE, OTHER, THERE, survey
from runner_resolver.node.space import size_text
from runner_resolver.recipe.document import Document
from runner_resolver.record.record import utc
from runner_resolver.storage.needs import Need, Needs, needs_of
from runner_resolver.storage.pruning import Found, find_files, find_leftovers, reasons_to_keep, remove_files
from runner_resolver.storage.remote.machines import ANY_NODE, FAILED, HERE, Busy, Failure, Machines
from runner_resolver.storage.remote.slurm import submissions

_TO_IMPORT, _TO_RENEW, _IMPORTED, _MISSING = "to import", "to renew", "imported", "not pre-staged"
_HEADER = ("file", "on", "reference", "size", "age", "last use")
# How old a job is taken to be at most, if Slurm does not say.
_OLDEST_DAYS = 7
_MAX_WARNINGS = 5


class _Task(NamedTuple):
    """`machine` is the one that sees the file."""

    need: Need
    machine: str
    state: str
    text: str = ""

    @property
    def said(self) -> str:
        return f"{self.state}: {self.text}" if self.text else self.state

    def as_json(self) -> dict[str, str]:
        image = {"reference": self.need.image.reference, "file": self.need.file}
        return {**image, "machine": self.machine, "state": self.state, "text": self.text}


def stage(call: Invocation) -> int:
    arguments, parallel = call.arguments, at_once(call)
    site, needs = _planned(call, for_pruning=False)
    machines, images = machines_of(call, site), needs.images
    call.warnings += _some([f"refused, so nothing is staged for it: {why}" for why in needs.refused])
    call.warnings += _some([f"not planned: {why}" for why in needs.unplanned])
    call.tell_warnings()
    if (only := arguments.get("--image")) is not None:
        uri = f"docker://{ImageReference(only).pyxis_name()}"
        if not (images := [need for need in images if need.image.uri == uri]):
            raise NoAnswer(f"--image {only!r}: no planned job on {site.cluster} has a squash file of it")
    nodes = machines.nodes(arguments.get("--nodes"))
    if not nodes and any(need.is_node_local for need in images):
        nodes = machines.partition()

    tasks = _survey(machines, images, nodes, arguments.has("--renew"))
    if arguments.format == "text" and tasks:
        rows = [(one.need.image.reference, one.need.file, one.machine, one.said) for one in tasks]
        call.print(table("text", ("reference", "file", "on", "state"), rows))
    if not arguments.has("--dry-run") and any(task.state in (_TO_IMPORT, _TO_RENEW) for task in tasks):
        with open(needs.importer, encoding="utf-8") as file:
            tasks = _import_all(call, machines, file.read(), tasks, nodes, parallel)

    states = Counter(task.state for task in tasks)
    if arguments.format == "json":
        listed = [task.as_json() for task in tasks]
        call.print_json(
            {"jobs": needs.jobs, "images": listed, "refused": needs.refused, "unplanned": needs.unplanned}
        )
    else:
        summary = ", ".join(f"{number} {state}" for state, number in states.items()) or "no squash file"
        call.print(f"{count(needs.jobs, 'job')} on {site.cluster}: {summary}")
    return int(bool(states[FAILED] or states[_MISSING] or needs.unplanned or needs.refused))


def _survey(machines: Machines, images: list[Need], nodes: list[str], renews: bool) -> list[_Task]:
    seen_by = grouped((one, need) for need in images for one in (nodes if need.is_node_local else [HERE]))
    uris = Counter(need.file for need in images if need.image.import_arguments)

    def task(need: Need, machine: str, found: object) -> _Task:
        if uris[need.file] > 1:
            return _Task(need, machine, FAILED, "another reference has this file too; name one by its digest")
        if isinstance(found, Failure) and not (isinstance(found, Busy) and need.image.import_arguments):
            return _Task(need, machine, FAILED, str(found))
        if not need.image.import_arguments:
            return _Task(need, machine, THERE if found == THERE else _MISSING)
        if renews and "sha256:" not in need.image.uri and (found == THERE or isinstance(found, Busy)):
            return _Task(need, machine, _TO_RENEW)
        return _Task(need, machine, THERE if found == THERE else _TO_IMPORT)

    answers = machines.look_at(seen_by, lambda need: (survey, need.file, need.image.uri))
    return [task(need, machine, found) for machine, need, found in answers]


def _outcome(said: list[str]) -> str:
    """srun may end with 0 when its node fails, so only the importer's own word counts."""
    for state in (_IMPORTED, THERE):
        if any(line.startswith(f"import: {state}: ") for line in said):
            return state
    raise Failure(f"the import was cut off: {said[-1]}")


def _import_all(
    call: Invocation, machines: Machines, importer: str, tasks: list[_Task], nodes: list[str], parallel: int
) -> list[_Task]:
    """A machine imports one image at a time, as each takes all its cores. Slurm spreads the shared ones."""
    queues: dict[tuple[str, int], list[int]] = defaultdict(list)
    for at, (need, machine, state, _) in enumerate(tasks):
        if state in (_TO_IMPORT, _TO_RENEW):
            if machine == HERE and need.image.how == "compute":
                machine = nodes[at % len(nodes)] if nodes else ANY_NODE
            queues[machine, at % parallel if machine == ANY_NODE else 0].append(at)
    ended: dict[int, _Task] = {}

    def work(key: tuple[str, int]) -> None:
        out_of_reach = None
        for at in queues[key]:
            task, said = tasks[at], [""]
            mode = ["mode=renew"] if task.state == _TO_RENEW else []
            words = ["bash", "-c", importer, "import_image", *task.need.image.import_arguments, *mode]
            try:
                if out_of_reach:
                    raise out_of_reach
                machines.run(key[0], Program(words, is_shielded=True), said.append)
                ended[at] = task._replace(state=_outcome(said))
            except Failure as error:
                out_of_reach = error if isinstance(error, Busy) else None
                ended[at] = task._replace(state=FAILED, text=str(error).removeprefix("import: error: "))
            if call.arguments.format == "text":
                call.print(printable(f"{task.need.image.reference} on {key[0]}: {ended[at].said}"))
            update(len(ended), sum(map(len, queues.values())))

    with call.progress("importing") as update:
        update(0, 1)
        machines.each(work, list(queues), parallel)
    return [ended.get(at, task) for at, task in enumerate(tasks)]


def list_images(call: Invocation) -> int:
    site, form = call.site(), call.arguments.format
    files, failures = find_files(site, machines_of(call, site), call.arguments.get("--nodes"))
    files = [found for found in files if found.entry.kind != OTHER]
    call.warnings += [f"not listed: {why}" for why in failures]
    if form == "json":
        call.print_json({"cluster": site.cluster, "images": list(map(_as_json, files)), "failures": failures})
    else:
        if files:
            call.print(table(form, _HEADER, list(map(_row, files))))
        call.print("\n" * (form == "markdown") + f"{site.cluster}: {_total(files)}")
    return int(bool(failures))


def _row(found: Found) -> tuple[str, ...]:
    entry, now = found.entry, time.time()
    what = entry.note.reference.removeprefix("docker://") if entry.note else "-"
    what = what if entry.kind == IMAGE else f"({entry.kind})"
    used = "in use" if entry.is_busy else f"{age_text(now - entry.used)} ago"
    return entry.path, found.machine, what, size_text(entry.size), age_text(now - entry.written), used


def _as_json(found: Found) -> dict[str, Any]:
    entry = found.entry
    note = {key: getattr(entry.note, key, None) for key in ("reference", "digest", "architecture")}
    place = {"file": entry.path, "machine": found.machine, "kind": entry.kind, "bytes": entry.size}
    times = {"imported": utc(entry.written), "last_use": utc(entry.used)}
    return {**place, **note, **times, "in_use": entry.is_busy}


def _total(files: Sequence[Found]) -> str:
    return f"{count(len(files), 'file')}, {size_text(sum(found.entry.size for found in files))}"


def prune(call: Invocation) -> int:
    arguments, unused_for = call.arguments, seconds_of(call, "--unused-for")
    if unused_for is None:
        raise UsageError("prune images needs --unused-for, as in --unused-for 30d")
    if arguments.has("--delete") and arguments.has("--dry-run"):
        raise UsageError("--delete and --dry-run contradict each other")
    site, needs = _planned(call, for_pruning=True)
    if needs.unplanned:
        call.warnings += _some(needs.unplanned)
        raise NoAnswer("nothing is pruned, as the images of the jobs above are not known")
    call.warnings += _some([f"refused, but its image is kept: {why}" for why in needs.refused])
    if needs.unread_recipes:
        recipes = count(needs.unread_recipes, "recipe")
        call.warnings.append(
            f"{recipes} in srt-slurm could not be read, and may name any image, so all are kept; "
            "--srt-slurm reads them from a clone, unless their jobs are refused before that"
        )
    machines = machines_of(call, site)
    images, failures = find_files(site, machines, arguments.get("--nodes"))
    nodes = {*machines.nodes(arguments.get("--nodes")), *(found.machine for found in images)}
    others, unseen = find_leftovers(site, machines, sorted(nodes))
    files, failures = images + others, list(dict.fromkeys(failures + unseen))
    kept = reasons_to_keep(files, needs.has, bool(needs.unread_recipes), unused_for, _oldest_job(call, site))
    reasons = dict(zip(files, kept))
    if arguments.has("--delete"):
        stayed = remove_files(machines, [found for found in files if not reasons[found]])
        failures += [f"{found.machine}: {found.entry.path}: {why}" for found, why in stayed.items()]
        reasons |= stayed
    call.warnings += [f"not pruned: {why}" for why in failures]

    verb = "removed" if arguments.has("--delete") else "to remove"
    if arguments.format == "json":
        rows = {
            key: [
                {**_as_json(one), "state": "kept" if reasons[one] else verb, "why": reasons[one]}
                for one in some
            ]
            for key, some in (("images", images), ("leftovers", others))
        }
        call.print_json({"cluster": site.cluster, **rows, "failures": failures})
    else:
        if lines := [(*_row(found), f"kept: {why}" if why else verb) for found, why in reasons.items()]:
            call.print(table("text", (*_HEADER, "state"), lines))
        gone = [found for found in files if not reasons[found]]
        hint = "; --delete removes them" if gone and not arguments.has("--delete") else ""
        call.print(f"{site.cluster}: {verb}: {_total(gone)}{hint}")
    return int(bool(failures))


def _oldest_job(call: Invocation, site: Site) -> float | None:
    """Return when the oldest of the runners' jobs was submitted. Each has its runner's name."""
    if not site.facts.has_slurm:
        return None
    try:
        jobs = submissions(call.timeout())
    except NoAnswer as error:
        call.warnings.append(f"{error}; so what was used in the last {_OLDEST_DAYS} days is kept")
        return time.time() - _OLDEST_DAYS * 86400
    prefixes = tuple({runner_prefix(runner) for runner in all_runners(site.config)})
    return min((when for name, when in jobs if any(prefix in name for prefix in prefixes)), default=None)


def _planned(call: Invocation, for_pruning: bool) -> tuple[Site, Needs]:
    """Return the cluster, and the images of the jobs in the master files."""
    if call.arguments.has("--dir"):
        raise UsageError("--dir would not reach the launchers; edit the config, or set the path's override")
    checkout, site = checkout_of_masters(call), call.site()
    paths = masters_of(call)
    if for_pruning:
        paths = [*paths, *_other_masters(call, paths, checkout.workspace)]
    benchmarks = [benchmark for path in paths for benchmark in read_master(Document(path))]
    if call.arguments.selects_jobs and not for_pruning:  # Pruning must know the images of all jobs.
        benchmarks = selected_benchmarks(call, checkout, benchmarks)
    with call.progress("planning") as update:
        return site, needs_of(checkout, benchmarks, site, call.environment, update, for_pruning)


def _other_masters(call: Invocation, named: list[str], workspace: str) -> list[str]:
    """The jobs of the checkout's other master files need their images too."""
    folders = {os.path.join(workspace, "configs"), *(os.path.dirname(path) or "." for path in named)}
    found = {os.path.realpath(path) for folder in folders for path in glob(f"{escape(folder)}/*-master.yaml")}
    others = sorted(found.difference(map(os.path.realpath, named)))
    call.warnings += [f"the jobs of {path} count too" for path in others]
    return others


def _some(lines: list[str]) -> list[str]:
    left = len(lines) - _MAX_WARNINGS
    return [*lines[:_MAX_WARNINGS], f"and {left} more, which `audit` lists"] if left > 0 else lines
