"""The report on a whole sweep: what failed and why, which nodes are suspect, and what to run again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import first_few
from runner_resolver.base.page import Block, Code, Heading, Page, Table, Text, count, section
from runner_resolver.config.data import Config
from runner_resolver.failure.sweep.attempt import FAILED, PASSED, UNTOLD, Attempt
from runner_resolver.failure.sweep.node_lists import expand
from runner_resolver.failure.sweep.outcomes import DownloadedSweep
from runner_resolver.failure.sweep.suspects import Node, Suspects, by_node

# A step summary holds 1 MiB, and people read less. JSON has everything.
_MAX_LISTED, _JOBS_OF_GROUP, _GRID_ROWS, _GRID_COLUMNS = 100, 3, 12, 6
_UNSEEN = "A job that uploaded nothing is not counted."
_UNSEEN_WITHOUT_RECORD = (
    "Nor is a single-node job that failed before it had a server.log, unless its workflow uploads "
    "LOGS/launch.json. No single-node job here has that file."
)


class SweepReport:
    """What is doubtful about the lines for the config is added to `warnings`."""

    def __init__(self, sweep: DownloadedSweep, config: Config, warnings: list[str]) -> None:
        self._sweep = sweep
        self._outcomes = Counter(job.outcome for job in sweep.jobs)
        by_cause = grouped((job.group, job) for job in sweep.jobs if job.cause)
        self._groups = sorted(by_cause.values(), key=len, reverse=True)
        # An attempt that was made good still tells of its nodes.
        self._on_node, self._suspects = by_node(sweep.attempts), Suspects(sweep.attempts)
        last, suspects = set(sweep.jobs), self._suspects.nodes
        self._rerun = [attempt for attempt in self._suspects.rerun if attempt in last]
        self._nodes = sorted(
            self._on_node, key=lambda node: (node not in suspects, -self._count(node, FAILED), node)
        )
        clusters = dict.fromkeys(cluster for cluster, _ in suspects)
        self._exclude = {cluster: _exclude(config, cluster, suspects, warnings) for cluster in clusters}

    def as_json(self) -> dict[str, Any]:
        return {
            "jobs": {outcome: self._outcomes[outcome] for outcome in (PASSED, FAILED, UNTOLD)},
            "groups": list(map(_group_as_json, self._groups)),
            "untold": [
                {"job": job.name, "reason": job.doubt, "source": job.source} for job in self._untold()
            ],
            "suspect_nodes": list(map(self._tally, self._suspects.nodes)),
            "inseparable_nodes": [list(map(self._tally, nodes)) for nodes in self._suspects.inseparable],
            "exclude": self._exclude,
            "rerun": [{"job": job.name, "cause": job.group[0], "source": job.source} for job in self._rerun],
            "nodes": list(map(self._tally, self._nodes)),
            "damaged": self._damage(),
            "notes": self._notes(),
        }

    def page(self) -> Page:
        passed, failed, untold = (self._outcomes[outcome] for outcome in (PASSED, FAILED, UNTOLD))
        unproven = f", {untold} with no proof either way" if untold else ""
        page: list[Block] = [Heading(f"sweep: {passed} passed, {failed} failed{unproven}")]
        for number, jobs in enumerate(self._groups[:_MAX_LISTED], 1):
            page += _group_section(number, jobs)
        page += _listed(
            "further groups", [_group_as_json(one)["title"] for one in self._groups[_MAX_LISTED:]]
        )
        doubts = grouped((job.doubt, job.name) for job in self._untold())
        page += _listed(
            "no proof either way",
            [f"{why}: {first_few(names, _JOBS_OF_GROUP)}" for why, names in doubts.items()],
        )
        page += _listed("suspect nodes", self._suspect_lines())
        page += _listed(
            "for the section slurm of runners.yaml",
            [[Code(f"cluster:{name}"), " gets ", Code(line)] for name, line in self._exclude.items()],
        )
        page += _listed(
            "worth another try", [[Code(job.name), " in ", Code(job.source)] for job in self._rerun]
        )
        page += _listed("not read", list(map(Code, self._damage())))
        return [*page, *section("not seen", self._notes()), self._grid()]

    def _untold(self) -> list[Attempt]:
        return [job for job in self._sweep.jobs if job.outcome == UNTOLD]

    def _damage(self) -> list[str]:
        return list(dict.fromkeys(self._sweep.damage))

    def _notes(self) -> list[str]:
        return [_UNSEEN] if self._sweep.has_single_node_records else [_UNSEEN, _UNSEEN_WITHOUT_RECORD]

    def _count(self, node: Node, outcome: str) -> int:
        return sum(attempt.outcome == outcome for attempt in self._on_node[node])

    def _tally(self, node: Node) -> dict[str, Any]:
        cluster, name = node
        return {"cluster": cluster, "node": name, **{one: self._count(node, one) for one in (FAILED, PASSED)}}

    def _suspect_lines(self) -> list[str]:
        lines = [
            "{node} of {cluster}: {failed} failed, {passed} passed".format(**self._tally(node))
            for node in self._suspects.nodes
        ]
        for nodes in self._suspects.inseparable:
            lines.append(f"one of {', '.join(name for _, name in nodes)}, which only failed together")
        return lines

    def _grid(self) -> Table:
        """Show how often each of the largest groups struck each node."""
        groups = [jobs[0].group for jobs in self._groups[:_GRID_COLUMNS]]
        header = [
            "node",
            "cluster",
            PASSED,
            FAILED,
            *(f"group {number + 1}" for number in range(len(groups))),
        ]
        rows = []
        for node in self._nodes[:_GRID_ROWS]:
            of_group = Counter(attempt.group for attempt in self._on_node[node])
            counts = [self._count(node, PASSED), self._count(node, FAILED)]
            rows.append([*reversed(node), *counts, *(of_group[group] or "." for group in groups)])
        return Table(header, rows)


def _listed(heading: str, items: Sequence[Text]) -> list[Block]:
    more = [f"and {len(items) - _MAX_LISTED} more, which JSON lists"] if len(items) > _MAX_LISTED else []
    return section(heading, [*items[:_MAX_LISTED], *more])


def _group_as_json(jobs: list[Attempt]) -> dict[str, Any]:
    cause, hours = jobs[0].cause, [job.gpu_hours for job in jobs if job.gpu_hours is not None]
    assert cause
    return {
        "cause": cause.name,
        "title": cause.title,
        "count": len(jobs),
        "evidence": {"text": cause.text, "place": cause.place or jobs[0].source},
        "gpu_hours": round(sum(hours), 2) if hours else None,
        "jobs_with_gpu_hours": len(hours),
        "jobs": [job.name for job in jobs],
    }


def _group_section(number: int, jobs: list[Attempt]) -> list[Block]:
    group = _group_as_json(jobs)
    timed = group["jobs_with_gpu_hours"]
    cost = f", {group['gpu_hours']:g} GPU hours" if timed else ""
    cost += f" in the {timed} whose records tell" if 0 < timed < len(jobs) else ""
    evidence = [Code(text) for text in group["evidence"].values() if text]
    heading = f"group {number}: {group['title']} ({count(len(jobs), 'job')}{cost})"
    return section(heading, [*evidence, f"in {first_few(group['jobs'], _JOBS_OF_GROUP)}"])


def _exclude(config: Config, cluster: str, suspects: list[Node], warnings: list[str]) -> str:
    """The line replaces the cluster's entry, so it has the nodes of all of that entry's variants."""
    lists = []
    if cluster in config.clusters():
        variants = config.cluster(cluster).slurm.exclude
        lists = [str(variant.value) for variant in variants]
        if any(variant.when or variant.override for variant in variants):
            warnings.append(f"the line for {cluster} drops the condition or override of its exclude")
    else:
        warnings.append(f"{config.origin} has no cluster {cluster!r}, so add what that excludes already")
    known = expand(",".join(lists))
    lists += [node for name, node in suspects if name == cluster and node not in known]
    return f"exclude: {','.join(filter(None, dict.fromkeys(lists)))}"
