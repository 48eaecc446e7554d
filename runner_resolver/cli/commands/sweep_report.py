"""`sweep report`."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import InvalidFile, NoAnswer, first_few
from runner_resolver.base.page import Block, Code, Heading, Page, Table, Text, count, section
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show
from runner_resolver.failure.sweep.artifacts import Artifacts
from runner_resolver.failure.sweep.job import FAILED, PASSED, UNTOLD, SweptJob, expand
from runner_resolver.failure.sweep.suspects import Node, Suspicion, by_node
from runner_resolver.record.secrets import Secrets

# A step summary holds 1 MiB, and people read less. JSON has everything.
_MAX_LISTED, _JOBS_OF_GROUP, _GRID_ROWS, _GRID_COLUMNS = 100, 3, 12, 6


def report(call: Invocation) -> int:
    """Succeed if there was a job to report on, however the sweep went."""
    for folder in call.arguments.operands:
        if not os.path.isdir(folder):
            raise InvalidFile(folder, "not a directory; give the folder that `gh run download` has filled")
    found = Artifacts(call.arguments.operands, Secrets(call.environment).hide)
    damage = list(dict.fromkeys(found.damage))
    if not found.jobs:
        call.warnings += damage
        raise NoAnswer(f"there is no record or log of a job below {', '.join(call.arguments.operands)}")
    suspicion, outcomes = Suspicion(found.jobs), Counter(job.outcome for job in found.jobs)
    by_cause = grouped((job.group, job) for job in found.jobs if job.failure)
    groups = sorted(by_cause.values(), key=len, reverse=True)
    on_node = by_node(found.jobs)
    ranked = sorted(on_node, key=lambda node: (node not in suspicion.suspects, -_failed(on_node[node]), node))
    tallies = {node: _tally(node, on_node[node]) for node in ranked}
    data = {
        "jobs": {outcome: outcomes[outcome] for outcome in (PASSED, FAILED, UNTOLD)},
        "groups": list(map(_group, groups)),
        "suspect_nodes": [tallies[node] for node in suspicion.suspects],
        "inseparable_nodes": [[tallies[node] for node in nodes] for nodes in suspicion.inseparable],
        "exclude": {name: _exclude(call, name, suspicion.suspects) for name, _ in suspicion.suspects},
        "rerun": [{"job": job.name, "cause": job.group[0], "source": job.source} for job in suspicion.rerun],
        "nodes": list(tallies.values()),
        "damaged": damage,
    }
    if call.arguments.format == "json":
        call.print_json(data)
    else:
        grid = [(node, on_node[node]) for node in ranked[:_GRID_ROWS]]
        show(call, _page(data, _grid(grid, groups)))
    return 0


def _failed(jobs: list[SweptJob]) -> int:
    return sum(job.outcome == FAILED for job in jobs)


def _tally(node: Node, jobs: list[SweptJob]) -> dict[str, Any]:
    passed = sum(job.outcome == PASSED for job in jobs)
    return {"cluster": node[0], "node": node[1], "failed": _failed(jobs), "passed": passed}


def _group(jobs: list[SweptJob]) -> dict[str, Any]:
    first, hours = jobs[0].failure, [job.gpu_hours for job in jobs if job.gpu_hours is not None]
    assert first
    return {
        "cause": first.cause,
        "title": first.title,
        "count": len(jobs),
        "evidence": {"text": first.text, "place": first.place or jobs[0].source},
        "gpu_hours": round(sum(hours), 2) if hours else None,
        "jobs_with_gpu_hours": len(hours),
        "jobs": [job.name for job in jobs],
    }


def _exclude(call: Invocation, cluster: str, suspects: list[Node]) -> str:
    """The line replaces the cluster's entry, so it has the nodes of all of that entry's variants."""
    config, lists = call.config(), []
    if cluster in config.clusters():
        variants = config.cluster(cluster).slurm.exclude
        lists = [str(variant.value) for variant in variants]
        if any(variant.when or variant.override for variant in variants):
            call.warnings.append(f"the line for {cluster} drops the condition or override of its exclude")
    else:
        call.warnings.append(f"{config.origin} has no cluster {cluster!r}, so add what that excludes already")
    known = expand(",".join(lists))
    lists += [node for name, node in suspects if name == cluster and node not in known]
    return f"exclude: {','.join(filter(None, dict.fromkeys(lists)))}"


def _grid(rows: list[tuple[Node, list[SweptJob]]], groups: list[list[SweptJob]]) -> Table:
    shown = [jobs[0].group for jobs in groups[:_GRID_COLUMNS]]
    header = ("node", "cluster", PASSED, FAILED, *(f"group {number + 1}" for number in range(len(shown))))
    cells = []
    for node, jobs in rows:
        tally, of_group = _tally(node, jobs), Counter(job.group for job in jobs)
        cells.append(
            (*reversed(node), tally[PASSED], tally[FAILED], *(of_group[group] or "." for group in shown))
        )
    return Table(header, cells)


def _page(data: dict[str, Any], grid: Table) -> Page:
    jobs = data["jobs"]
    untold = f", {jobs[UNTOLD]} with no record and no failure in their logs" if jobs[UNTOLD] else ""
    page: list[Block] = [Heading(f"sweep: {jobs[PASSED]} passed, {jobs[FAILED]} failed{untold}")]

    def add(heading: str, items: list[Text]) -> None:
        more = [f"and {len(items) - _MAX_LISTED} more, which JSON lists"] * (len(items) > _MAX_LISTED)
        page.extend(section(heading, [*items[:_MAX_LISTED], *more]))

    for number, group in enumerate(data["groups"][:_MAX_LISTED], 1):
        told, evidence = group["jobs_with_gpu_hours"], group["evidence"]
        cost = f", {group['gpu_hours']:g} GPU hours" if told else ""
        cost += f" in the {told} whose records tell" if 0 < told < group["count"] else ""
        heading = f"group {number}: {group['title']} ({count(group['count'], 'job')}{cost})"
        named = first_few(group["jobs"], _JOBS_OF_GROUP)
        add(heading, [*(Code(text) for text in evidence.values() if text), f"in {named}"])
    add("further groups", [group["title"] for group in data["groups"][_MAX_LISTED:]])
    said: list[Text] = [
        f"{one['node']} of {one['cluster']}: {one[FAILED]} failed, {one[PASSED]} passed"
        for one in data["suspect_nodes"]
    ]
    for nodes in data["inseparable_nodes"]:
        said.append(f"one of {', '.join(one['node'] for one in nodes)}, which only failed together")
    add("suspect nodes", said)
    add(
        "for the section slurm of runners.yaml",
        [[Code(f"cluster:{name}"), " gets ", Code(line)] for name, line in data["exclude"].items()],
    )
    add("worth another try", [[Code(one["job"]), " (", Code(one["source"]), ")"] for one in data["rerun"]])
    add("damaged", list(map(Code, data["damaged"])))
    return [*page, grid]
