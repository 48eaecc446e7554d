"""`stage images`, `list images` and `prune images`: a cluster's squash files."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from glob import escape, glob
from typing import Any

from runner_resolver.base.errors import NoAnswer, UsageError, printable
from runner_resolver.base.page import count
from runner_resolver.cli.checkouts import checkout_of_masters, masters_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import table
from runner_resolver.cli.selection import selected_benchmarks
from runner_resolver.cli.storage_options import age_text, at_once, machines_of, seconds_of
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.jobs.masters import read_master
from runner_resolver.node.image_files import IMAGE, OTHER
from runner_resolver.node.space import size_text
from runner_resolver.recipe.document import Document
from runner_resolver.record.record import utc
from runner_resolver.storage.image_staging import NOT_PRE_STAGED, ImageTask, find_tasks, import_all
from runner_resolver.storage.importer import Importer
from runner_resolver.storage.needs import Needs, needs_of
from runner_resolver.storage.pruning import (
    StoredImage,
    find_files,
    find_leftovers,
    oldest_job,
    reasons_to_keep,
    remove_files,
)
from runner_resolver.storage.remote.machines import FAILED
from runner_resolver.storage.sharing import Sharing, find_sharing

_HEADER = ("file", "on", "reference", "size", "age", "last use")
_MAX_WARNINGS = 5


def stage(call: Invocation) -> int:
    arguments, parallel = call.arguments, at_once(call)
    site, needs = call.site(), _planned(call)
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

    importer = Importer(needs.launchers)
    tasks = find_tasks(machines, importer, images, nodes, arguments.has("--renew"))
    if arguments.format == "text" and tasks:
        rows = [(one.need.image.reference, one.need.file, one.machine, _state_text(one)) for one in tasks]
        call.print(table("text", ("reference", "file", "on", "state"), rows))

    def on_end(machine: str, task: ImageTask) -> None:
        if arguments.format == "text":
            call.print(printable(f"{task.need.image.reference} on {machine}: {_state_text(task)}"))

    if not arguments.has("--dry-run"):
        with call.progress("importing") as update:
            tasks = import_all(machines, importer, tasks, nodes, parallel, on_end, update)

    states = Counter(task.state for task in tasks)
    if arguments.format == "json":
        listed = list(map(_task_as_json, tasks))
        call.print_json(
            {"jobs": needs.jobs, "images": listed, "refused": needs.refused, "unplanned": needs.unplanned}
        )
    else:
        summary = ", ".join(f"{number} {state}" for state, number in states.items()) or "no squash file"
        call.print(f"{count(needs.jobs, 'job')} on {site.cluster}: {summary}")
    return int(bool(states[FAILED] or states[NOT_PRE_STAGED] or needs.unplanned or needs.refused))


def _state_text(task: ImageTask) -> str:
    return f"{task.state}: {task.text}" if task.text else task.state


def _task_as_json(task: ImageTask) -> dict[str, str]:
    image = {"reference": task.need.image.reference, "file": task.need.file}
    return {**image, "machine": task.machine, "state": task.state, "text": task.text}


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


def _row(found: StoredImage) -> tuple[str, ...]:
    entry, now = found.entry, time.time()
    what = entry.note.reference.removeprefix("docker://") if entry.note else "-"
    what = what if entry.kind == IMAGE else f"({entry.kind})"
    used = "in use" if entry.is_busy else f"{age_text(now - entry.used)} ago"
    return entry.path, found.machine, what, size_text(entry.size), age_text(now - entry.written), used


def _as_json(found: StoredImage) -> dict[str, Any]:
    entry = found.entry
    note = {key: getattr(entry.note, key, None) for key in ("reference", "digest", "architecture")}
    place = {"file": entry.path, "machine": found.machine, "kind": entry.kind, "bytes": entry.size}
    times = {"imported": utc(entry.written), "last_use": utc(entry.used)}
    return {**place, **note, **times, "in_use": entry.is_busy}


def _total(files: Sequence[StoredImage]) -> str:
    return f"{count(len(files), 'file')}, {size_text(sum(found.entry.size for found in files))}"


def prune(call: Invocation) -> int:
    arguments, unused_for = call.arguments, seconds_of(call, "--unused-for")
    if unused_for is None:
        raise UsageError("prune images needs --unused-for, as in --unused-for 30d")
    if arguments.has("--delete") and arguments.has("--dry-run"):
        raise UsageError("--delete and --dry-run contradict each other")
    site = call.site()
    sharing = find_sharing(site, call.timeout())
    needs = _planned(call, sharing)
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
    kept = reasons_to_keep(files, needs, sharing, unused_for, oldest_job(site, call.timeout(), call.warnings))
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


def _planned(call: Invocation, sharing: Sharing | None = None) -> Needs:
    """Return the images of the jobs in the master files. Pruning gives the `sharing`."""
    if call.arguments.has("--dir"):
        raise UsageError("--dir would not reach the launchers; edit the config, or set the path's override")
    checkout, site = checkout_of_masters(call), call.site()
    paths = masters_of(call)
    if sharing:
        paths = [*paths, *_other_masters(call, paths, checkout.workspace)]
    benchmarks = [benchmark for path in paths for benchmark in read_master(Document(path))]
    if call.arguments.selects_jobs and not sharing:  # Pruning must know the images of all jobs.
        benchmarks = selected_benchmarks(call, checkout, benchmarks)
    with call.progress("planning") as update:
        return needs_of(checkout, benchmarks, site, call.environment, update, sharing)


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
