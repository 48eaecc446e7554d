"""`preflight`."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, printable
from runner_resolver.base.findings import has_errors
from runner_resolver.base.page import count
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show_findings
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.recipe import preflight as checking
from runner_resolver.recipe.against_job import check_against_job
from runner_resolver.recipe.resources import INFRA
from runner_resolver.recipe.submitted import as_srt_job
from runner_resolver.recipe.variants import load_recipes, split_selector


def preflight(call: Invocation) -> int:
    argument, as_json = call.arguments.operands[0], call.arguments.format == "json"
    site = call.optional_site()
    try:
        recipes = load_recipes(argument)
    except InvalidFile as error:
        if as_json:
            path, selector = split_selector(argument)
            finding = rules.UNREADABLE.found(error.problem, error.path, error.line)
            refusal = {"ok": False, "refusal": error.problem, "findings": [finding.as_json()]}
            call.print_json({"recipe": path, "selector": selector, **refusal}, indent=None)
        raise
    refused, gpus = False, gpus_per_node(site) if site else None
    for chosen in recipes:
        verdict = checking.preflight(chosen, call.arguments.has("--any-revision"), gpus)
        if site:
            verdict.findings.extend(check_against_job(verdict, as_srt_job(site)))
        if as_json:
            call.print_json(verdict.as_json(), indent=None)
        elif not has_errors(verdict.findings):
            call.print(_node_map(call, verdict))
        show_findings(call, verdict.findings, stream=2)
        refused |= has_errors(verdict.findings)
    return int(refused)


def _node_map(call: Invocation, verdict: checking.Verdict) -> str:
    resources, title = verdict.resources, f"{printable(verdict.recipe.name)}: {printable(verdict.backend)}"
    if resources is None:
        return call.paint(f"{title}, no layout yet", "title")
    started = count(len(verdict.processes), "process") if verdict.processes else "workers not placed"
    roles = ", ".join(
        f"{role.workers or '?'} {role.name} x {count(role.gpus, 'GPU') if role.gpus else '? GPUs'}"
        for role in resources.roles
    )
    title += f", {count(resources.total_nodes, 'node')}, {started} ({roles or 'services alone'})"
    lines = [call.paint(title, "title")]
    lines += [
        f"{'infra' if INFRA in parts else 'dedicated'} node: {', '.join(parts)}"
        for parts in resources.dedicated
    ]
    if resources.pooled:
        lines.append(f"{count(resources.pooled, 'node')} for services")
    idle = checking.idle_gpus(resources, verdict.processes)
    used = sorted({process.node for process in verdict.processes})
    for node in used:
        lines.append(f"node {node}")
        for process in (process for process in verdict.processes if process.node == node):
            ports = "  ".join(f"{kind} {port}" for kind, port in process.ports.items())
            lines.append(f"  GPU {checking.spans(process.gpus):<6}{process!s:<26}{ports}".rstrip())
        if node in idle:
            lines.append(f"  GPU {checking.spans(idle[node]):<6}idle")
        if opened := [port for item in verdict.opened if item.node == node for port in item.ports]:
            lines.append(f"  opens {checking.spans(opened)}")
    if 0 < len(used) < resources.worker_nodes:
        lines.append(f"{count(resources.worker_nodes - len(used), 'node')} without a worker")
    return "\n".join(lines)
