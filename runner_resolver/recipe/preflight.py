"""Everything that can be known about a recipe before it is submitted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import nearest
from runner_resolver.base.findings import ERROR, WARNING, About, Finding, has_errors
from runner_resolver.recipe.fields import concurrencies, typed
from runner_resolver.recipe.layout import NoLayout, Process, lay_out
from runner_resolver.recipe.ports import Opened, check_ports, known_kinds
from runner_resolver.recipe.report import OwnRevision, Report
from runner_resolver.recipe.resources import DEFAULT_GPUS_PER_NODE, INFRA, Resources, read_resources
from runner_resolver.recipe.roles import check_sizes, is_ragged
from runner_resolver.recipe.spelling import engines
from runner_resolver.recipe.telemetry import check_telemetry, exporter_port, requires_power, uses_power
from runner_resolver.recipe.variants import Recipe, first_job

# After one of these the values that a layout would rest on are not those that were meant.
_UNREADABLE = (rules.WRONG_TYPE, rules.WRONG_SCHEMA, rules.LAYOUT_SHAPE)


class Verdict(NamedTuple):
    """A recipe's job, or as much of one as could be worked out.

    It has only the ports that the job's revision is sure to use. `lacking` has the keys that a fragment
    leaves to its launcher.
    """

    recipe: Recipe
    findings: list[Finding]
    resources: Resources | None
    processes: list[Process]
    opened: list[Opened]
    lacking: list[str]

    @property
    def backend(self) -> str:
        return "+".join(engines(self.recipe))

    def as_json(self) -> dict[str, Any]:
        errors = [finding.message for finding in self.findings if finding.severity == ERROR]
        data: dict[str, Any] = {
            "recipe": self.recipe.document.path,
            "selector": self.recipe.selector,
            "ok": not errors,
            "schema": self.recipe.schema,
            "backend": self.backend,
        }
        if errors:
            data["refusal"] = errors[0]
        if self.lacking:
            data["lacking"] = self.lacking
        if self.resources and (self.processes or not errors):
            data.update(self._layout(self.resources))
        return {**data, "findings": [finding.as_json() for finding in self.findings]}

    def _layout(self, resources: Resources) -> dict[str, Any]:
        idle = idle_gpus(resources, self.processes)
        notes = {
            "idle_gpus": idle and not uses_power(self.recipe),
            "idle_gpus_power": idle and uses_power(self.recipe),
            "dp_with_tp": any(role.splits_ranks for role in resources.roles),
        }
        processes = [
            {"node": node, "role": worker.role.name, "worker": worker.number, "rank": rank}
            | {"gpus": list(gpus), "ports": ports}
            for worker, node, rank, gpus, ports in self.processes
        ]
        layout = {
            "frontend": resources.frontend,
            "dp_launch_mode": next(
                (role.launch_mode for role in resources.roles if role.backend == "vllm"), None
            ),
            "total_nodes": resources.total_nodes,
            "worker_nodes": resources.worker_nodes,
            "gpus_per_node": resources.gpus_per_node,
            "dedicated_infra": resources.is_dedicated(INFRA),
            "het": resources.het,
            "exporter_port": exporter_port(self.recipe),
            "notes": [note for note, holds in notes.items() if holds] or None,
            "roles": {
                role.name: {"workers": role.workers or None, "gpus_per_worker": role.gpus or None}
                for role in resources.roles
            },
            "process_count": len(processes) or None,
            "processes": processes or None,
        }
        return {key: value for key, value in layout.items() if value is not None}


def preflight(
    recipe: Recipe,
    any_revision: bool = False,
    cluster_gpus: int | None = None,
    revision: OwnRevision | None = None,
) -> Verdict:
    """`cluster_gpus` is gpus_per_node of srtslurm.yaml, which a recipe of schema 2 may inherit."""
    inherits = recipe.schema == 2 and recipe.get("resources", "gpus_per_node") is None
    guesses_size = inherits and not cluster_gpus
    report = Report(first_job(recipe), About.RECIPE, any_revision, guesses_size, revision)
    recipe = typed(report)
    verdict = Verdict(recipe, report.findings, None, [], [], report.lacking)
    if not has_errors(finding for finding in report.findings if finding.rule in _UNREADABLE):
        _check_benchmark(recipe, report)
        check_telemetry(recipe, report)
        verdict = _laid_out(verdict, report, (inherits and cluster_gpus) or DEFAULT_GPUS_PER_NODE)
        if report.guesses_size:
            message = f"resources.gpus_per_node is left to the cluster, and taken as {DEFAULT_GPUS_PER_NODE}"
            message += "; pass --cluster to check the sizes"
            report.found(rules.GPUS_PER_NODE, "resources", message, WARNING)
    if report.lacking:
        message = f"this is a fragment, which can run only if its launcher gives {', '.join(report.lacking)}"
        report.found(rules.FRAGMENT, "model", message, WARNING)
    return verdict


def _laid_out(verdict: Verdict, report: Report, default_gpus: int) -> Verdict:
    recipe = verdict.recipe
    resources = read_resources(recipe, report, default_gpus)
    if resources is None:
        return verdict
    verdict, per_node = verdict._replace(resources=resources), resources.gpus_per_node
    for role in resources.roles:
        check_sizes(role, per_node, report)
    if not all(role.workers and role.gpus for role in resources.roles):
        return verdict
    if not report.is_producer and any(is_ragged(role, per_node) for role in resources.roles):
        _check_total(resources, report)
        return verdict
    if report.guesses_size and any(finding.rule == rules.LAYOUT_SHAPE for finding in report.findings):
        return verdict
    try:
        processes = _processes(resources, report)
    except NoLayout as error:
        report.found(error.rule, error.key, str(error))
        return verdict
    _check_gpus(recipe, resources, processes, report)
    opened, kinds = check_ports(recipe, resources, processes, report), known_kinds(resources, report)
    processes = [
        process._replace(ports={kind: port for kind, port in process.ports.items() if kind in kinds})
        for process in processes
    ]
    return verdict._replace(processes=processes, opened=opened if kinds else [])


def _check_total(resources: Resources, report: Report) -> None:
    """We do not know how such workers are packed, but no packing makes more GPUs."""
    wanted = sum(role.workers * role.gpus for role in resources.roles)
    if wanted > (present := resources.declared_nodes * resources.gpus_per_node):
        largest = max(resources.roles, key=lambda role: role.workers * role.gpus)
        message = f"the workers need {wanted} GPUs, but the recipe's nodes have {present}"
        report.found(rules.OUT_OF_NODES, largest.key("workers"), message)


def _processes(resources: Resources, report: Report) -> list[Process]:
    try:
        return lay_out(resources, is_bounded=True)
    except NoLayout as error:
        if report.is_producer or error.rule != rules.PORT_RANGE:
            raise
        processes = lay_out(resources, is_bounded=False)
        report.old_limit(error.rule, error.key, f"with the pinned producer, {error}")
        return processes


def idle_gpus(resources: Resources, processes: list[Process]) -> dict[int, list[int]]:
    """Return, for each node that has a worker, the GPUs that have none."""
    idle: dict[int, set[int]] = defaultdict(lambda: set(range(resources.gpus_per_node)))
    for process in processes:
        idle[process.node].difference_update(process.gpus)
    return {node: sorted(gpus) for node, gpus in idle.items() if gpus}


def spans(numbers: Iterable[int]) -> str:
    """Write 0, 1, 2, 5 as `0-2,5`."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def _check_benchmark(recipe: Recipe, report: Report) -> None:
    if recipe.get("sweep") is not None:
        message = "this is a parameter sweep, and only its first job is checked"
        report.found(rules.SWEEP, "sweep", message, WARNING)
    if recipe.get("benchmark", "type") == "sa-bench":
        lengths = () if recipe.get("benchmark", "dataset_name") == "custom" else ("isl", "osl")
        for key in ("concurrencies", *lengths):
            if not recipe.get("benchmark", key):
                message = f"sa-bench needs benchmark.{key}, which srtctl misses only inside the job"
                report.missing(rules.BENCHMARK, f"benchmark.{key}", message)
        if recipe.get("benchmark", "concurrencies") and not concurrencies(recipe):
            message = "benchmark.concurrencies must be positive numbers, as [4, 8] or 4x8"
            report.found(rules.BENCHMARK, "benchmark.concurrencies", message)
    # We do not know all types, but a slip in one of these would switch its checks off.
    for section, known in (("benchmark", "sa-bench"), ("frontend", "dynamo")):
        kind = recipe.get(section, "type")
        if kind not in (None, known, "custom") and nearest(kind, [known], cutoff=0.8):
            message = f"{section}.type is {kind!r}; did you mean {known!r}?"
            report.found(rules.UNKNOWN_TYPE, f"{section}.type", message)


def _check_gpus(recipe: Recipe, resources: Resources, processes: list[Process], report: Report) -> None:
    owners: dict[tuple[int, int], Process] = {}
    for process in processes:
        if taken := [
            gpu for gpu in process.gpus if owners.setdefault((process.node, gpu), process) is not process
        ]:
            first, role = owners[process.node, taken[0]], process.worker.role
            report.found(
                rules.GPU_DOUBLE_BOOKED,
                role.key("nodes"),
                f"GPUs {spans(taken)} of node {process.node} go to both {first.worker} and {process.worker}; "
                f"one more in {role.spelt('nodes')} would give it a node of its own",
            )
    if uses_power(recipe) and (idle := idle_gpus(resources, processes)):
        listed = "; ".join(f"GPUs {spans(gpus)} of node {node}" for node, gpus in idle.items())
        message = (
            f"{listed} have no worker but are sampled, which probably voids the power data; "
            f"workers that fill their nodes of {resources.gpus_per_node} GPUs would fit"
        )
        report.found(rules.IDLE_GPUS, "resources", message, ERROR if requires_power(recipe) else WARNING)
