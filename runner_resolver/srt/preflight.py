"""Everything that can be known about a recipe before it is submitted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from runner_resolver.errors import nearest
from runner_resolver.findings import ERROR, WARNING, Finding, has_errors
from runner_resolver.srt.fields import Report, concurrencies, typed
from runner_resolver.srt.layout import NoLayout, Process, lay_out
from runner_resolver.srt.ports import Opened, clashes, opened_ports
from runner_resolver.srt.resources import Resources, read_resources, splits_ranks
from runner_resolver.srt.telemetry import check_telemetry, exporter_port, requires_power, uses_power
from runner_resolver.srt.variants import Recipe


class Verdict(NamedTuple):
    """A recipe's job. A refused recipe has as much of one as could be worked out."""

    recipe: Recipe
    findings: list[Finding]
    resources: Resources | None
    processes: list[Process]
    opened: list[Opened]

    def as_json(self) -> dict[str, Any]:
        data = {
            "recipe": self.recipe.document.path,
            "selector": self.recipe.selector,
            "ok": not has_errors(self.findings),
            "backend": self.recipe.get("backend", "type") or "sglang",
        }
        if errors := [finding.message for finding in self.findings if finding.severity == ERROR]:
            data["refusal"] = errors[0]
        if self.resources and self.processes:
            data.update(self._layout(self.resources))
        return {**data, "findings": [finding._asdict() for finding in self.findings]}

    def _layout(self, resources: Resources) -> dict[str, Any]:
        idle = idle_gpus(resources, self.processes)
        notes = {
            "idle_gpus": idle and not uses_power(self.recipe),
            "idle_gpus_power": idle and uses_power(self.recipe),
            "dp_with_tp": any(map(splits_ranks, resources.roles)),
        }
        layout = {
            "frontend": resources.frontend,
            "dp_launch_mode": resources.launch_mode if resources.backend == "vllm" else None,
            "total_nodes": resources.worker_nodes + resources.dedicated_infra,
            "worker_nodes": resources.worker_nodes,
            "gpus_per_node": resources.gpus_per_node,
            "dedicated_infra": resources.dedicated_infra,
            "het": resources.het,
            "exporter_port": exporter_port(self.recipe),
            "notes": [note for note, holds in notes.items() if holds] or None,
            "roles": {
                role.name: {"workers": role.workers, "gpus_per_worker": role.gpus} for role in resources.roles
            },
            "process_count": len(self.processes),
            "processes": [
                {"node": node, "role": worker.role.name, "worker": worker.number, "rank": rank}
                | {"gpus": list(gpus), "ports": ports}
                for worker, node, rank, gpus, ports in self.processes
            ],
        }
        return {key: value for key, value in layout.items() if value is not None}


def preflight(recipe: Recipe, any_revision: bool = False) -> Verdict:
    report = Report(recipe, any_revision)
    recipe = typed(report)
    if any(finding.rule == "wrong-type" for finding in report.findings):
        return Verdict(recipe, report.findings, None, [], [])
    _check_benchmark(recipe, report)
    check_telemetry(recipe, report)
    resources = read_resources(recipe, report)
    if resources is None:
        return Verdict(recipe, report.findings, None, [], [])
    try:
        processes = lay_out(recipe, resources)
    except NoLayout as error:
        report.error(error.rule, error.key, str(error))
        return Verdict(recipe, report.findings, resources, [], [])
    opened = opened_ports(recipe, resources, processes)
    _check_gpus(recipe, resources, processes, report)
    _check_ports(opened, report)
    return Verdict(recipe, report.findings, resources, processes, opened)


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
        report.warning(
            "sweep", "sweep", "this is a parameter sweep, and its jobs are not expanded or checked"
        )
    if recipe.get("benchmark", "type") == "sa-bench":
        lengths = () if recipe.get("benchmark", "dataset_name") == "custom" else ("isl", "osl")
        for key in ("concurrencies", *lengths):
            if not recipe.get("benchmark", key):
                message = f"sa-bench needs benchmark.{key}, which srtctl misses only inside the job"
                report.error("benchmark", f"benchmark.{key}", message)
        if recipe.get("benchmark", "concurrencies") and not concurrencies(recipe):
            message = "benchmark.concurrencies must be positive numbers, as [4, 8] or 4x8"
            report.error("benchmark", "benchmark.concurrencies", message)
    # We do not know all types, but a slip in one of these would switch its checks off.
    for section, known in (("benchmark", "sa-bench"), ("frontend", "dynamo")):
        kind = recipe.get(section, "type")
        if kind and kind != known and nearest(kind, [known], cutoff=0.8):
            report.warning(
                "unknown-type", f"{section}.type", f"{section}.type is {kind!r}; did you mean {known!r}?"
            )


def _check_gpus(recipe: Recipe, resources: Resources, processes: list[Process], report: Report) -> None:
    owners: dict[tuple[int, int], Process] = {}
    for process in processes:
        if taken := [
            gpu for gpu in process.gpus if owners.setdefault((process.node, gpu), process) is not process
        ]:
            first, role = owners[process.node, taken[0]], process.worker.role.name
            report.error(
                "gpu-double-booked",
                f"resources.{role}_nodes",
                f"GPUs {spans(taken)} of node {process.node} go to both {first.worker} and {process.worker}; "
                f"one more in {role}_nodes would give it a node of its own",
            )
    if uses_power(recipe) and (idle := idle_gpus(resources, processes)):
        listed = "; ".join(f"GPUs {spans(gpus)} of node {node}" for node, gpus in idle.items())
        report.add(
            ERROR if requires_power(recipe) else WARNING,
            "idle-gpus",
            "resources",
            f"{listed} have no worker but are sampled, which probably voids the power data; "
            f"workers that fill their nodes of {resources.gpus_per_node} GPUs would fit",
        )


def _check_ports(opened: list[Opened], report: Report) -> None:
    if wrong := [item for item in opened if item.key and not 1 <= item.ports.start <= 65535]:
        report.error(
            "port-range", wrong[0].key, f"{wrong[0].owner} is {wrong[0].ports.start}, not 1 to 65535"
        )
    reported = set()
    for port, first, second in clashes(opened):
        key = second.key or first.key
        if key not in reported:
            reported.add(key)
            if "bootstrap" in key:
                advice = "; without this key each worker gets its own"
            else:
                used = {port for item in opened for port in item.ports}
                free = next(other for other in range(port, port + len(used) + 1) if other not in used)
                advice = f"; {free} is free" if key else ""
            message = f"port {port} of node {first.node} is both {first.owner} and {second.owner}{advice}"
            report.error("port-clash", key or "resources", message)
