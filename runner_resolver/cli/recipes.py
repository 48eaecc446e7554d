"""Commands about the job's recipe and srt-slurm's own files."""

from __future__ import annotations

import os
from itertools import groupby
from typing import Any

from runner_resolver.cli.exports import print_exports
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import count, finding_line, paint
from runner_resolver.errors import InvalidFile, NoAnswer, UsageError, printable
from runner_resolver.files import MAX_DEPTH, write_atomically
from runner_resolver.findings import ERROR, Finding, has_errors
from runner_resolver.lookup import srtslurm as srtslurm_data
from runner_resolver.recipes import edit as editing
from runner_resolver.recipes import preflight as planning
from runner_resolver.recipes.against_job import check_against_job
from runner_resolver.recipes.document import Document
from runner_resolver.recipes.submitted import resolve_recipe, with_power_settled
from runner_resolver.recipes.variants import BASE, Recipe, load_recipes, select, split_selector


def srtslurm(call: Invocation) -> int:
    site = with_power_settled(call.site().with_job(IS_MULTINODE="true"))
    root = call.arguments.get("--srtctl-root")
    root = root or os.path.join(
        site.job.require("GITHUB_WORKSPACE", "without --srtctl-root, the clone"), "srt-slurm"
    )
    data = srtslurm_data.srtslurm(site, os.path.abspath(root))
    if output := call.arguments.get("--output"):
        write_atomically(output, editing.dump(data).encode())
    elif call.arguments.format == "json":
        call.print_json(data)
    else:
        call.print(editing.dump(data), end="")
    return 0


def recipe(call: Invocation) -> int:
    return print_exports(call, resolve_recipe(call.site().with_job(IS_MULTINODE="true")))


def edit(call: Invocation) -> int:
    arguments = call.arguments
    selected = load_recipes(arguments.operands[0])
    if len(selected) > 1:
        raise NoAnswer(
            f"{arguments.operands[0]} selects {len(selected)} jobs; select one, as {selected[0].name}"
        )
    [chosen] = selected
    present = {
        key: text
        for key, text in arguments.pairs("--replace").items()
        if chosen.get(*key.split(".")) is not None
    }
    changes = {key: _value(key, text) for key, text in (arguments.pairs("--set") | present).items()}
    changes |= arguments.pairs("--set-text") | dict.fromkeys(arguments.all("--remove"), editing.REMOVE)

    document = chosen.document
    for key, value in changes.items():
        if key.count(".") >= MAX_DEPTH or "" in key.split("."):
            raise UsageError(f"{key[:80]!r} is not a dotted key")
        for keys, new in editing.places(chosen, key.split("."), value):
            try:
                document = editing.edit(document, keys, new)
            except editing.CannotEdit:
                if not arguments.has("--output") or _has_fatal_duplicate(chosen):
                    raise
                # A copy for srtctl needs the data, not the layout.
                text = editing.dump(editing.changed(document.data, keys, new))
                document = Document(document.path, text.encode())
    if output := arguments.get("--output"):
        write_atomically(output, document.text.encode())  # srtctl reads UTF-8 alone.
    elif document is not chosen.document:
        before, after = (_other_variants(one, chosen.selector) for one in (chosen.document, document))
        if before != after:
            raise NoAnswer(f"{chosen.name}: that would change other variants too; write a copy with --output")
        write_atomically(document.path, document.content)
    return 0


def _has_fatal_duplicate(chosen: Recipe) -> bool:
    """Writing the data anew would hide it from `preflight`."""
    return has_errors(item for item in planning.preflight(chosen).findings if item.rule == "duplicate-key")


def _other_variants(document: Document, selector: str | None) -> list[Any]:
    """An edit of the base is meant for all."""
    is_variant = selector not in (None, BASE)
    return (
        [other.data for other in select(document, None) if other.selector != selector] if is_variant else []
    )


def _value(key: str, text: str) -> Any:
    try:
        return Document("--set", os.fsencode(f"value: {text}")).data["value"]
    except InvalidFile as error:
        raise UsageError(f"--set {key}: {error.problem}") from None


def preflight(call: Invocation) -> int:
    argument, as_json = call.arguments.operands[0], call.arguments.format == "json"
    site = call.optional_site()
    try:
        recipes = load_recipes(argument)
    except InvalidFile as error:
        if as_json:
            path, selector = split_selector(argument)
            finding = Finding(ERROR, "unreadable", error.problem, error.path, error.line)
            refusal = {"ok": False, "refusal": error.problem, "findings": [finding._asdict()]}
            call.print_json({"recipe": path, "selector": selector, **refusal}, indent=None)
        raise
    refused = False
    for chosen in recipes:
        plan = planning.preflight(chosen, call.arguments.has("--any-revision"))
        if site:
            plan.findings.extend(check_against_job(plan, site.with_job(IS_MULTINODE="true")))
        if as_json:
            call.print_json(plan.as_json(), indent=None)
        elif not has_errors(plan.findings):
            call.print(_node_map(call, plan))
        for finding in plan.findings:
            call.tell(finding_line(call, finding, stream=2))
        refused |= has_errors(plan.findings)
    return int(refused)


def _node_map(call: Invocation, plan: planning.Plan) -> str:
    resources = plan.resources
    assert resources, "an accepted recipe has a layout"
    nodes = count(resources.worker_nodes + resources.dedicated_infra, "node")
    roles = ", ".join(f"{role.workers} {role.name} x {count(role.gpus, 'GPU')}" for role in resources.roles)
    started = count(len(plan.processes), "process")
    title = f"{printable(plan.recipe.name)}: {resources.backend}, {nodes}, {started}"
    lines = [paint(call, f"{title} ({roles})", "title")]
    if resources.dedicated_infra:
        lines.append("infra node: etcd and NATS")
    idle = planning.idle_gpus(resources, plan.processes)
    by_node = groupby(sorted(plan.processes, key=lambda process: process.node), lambda process: process.node)
    used = 0
    for node, processes in by_node:
        used += 1
        lines.append(f"node {node}")
        for process in processes:
            ports = "  ".join(f"{kind} {port}" for kind, port in process.ports.items())
            lines.append(f"  GPU {planning.spans(process.gpus):<6}{process!s:<26}{ports}")
        if node in idle:
            lines.append(f"  GPU {planning.spans(idle[node]):<6}idle")
        opened = planning.spans(port for item in plan.opened if item.node == node for port in item.ports)
        lines.append(f"  opens {opened}")
    if used < resources.worker_nodes:
        lines.append(f"{count(resources.worker_nodes - used, 'node')} without a worker")
    return "\n".join(lines)
