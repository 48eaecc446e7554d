"""`explain`, `list` and `doctor`."""

from __future__ import annotations

import os
from typing import Any

from runner_resolver.checks import doctor as doctoring
from runner_resolver.checks.explain import LOOKUPS, Explanation, usual_lookups
from runner_resolver.checks.explain import explain as explain_lookup
from runner_resolver.checks.inventory import TABLES
from runner_resolver.checks.machines import expand_nodes
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import (
    count,
    finding_line,
    markdown_table,
    paint,
    progress,
    tally,
    text_table,
)
from runner_resolver.errors import UsageError, alternatives, printable
from runner_resolver.findings import ERROR, UNCHECKED, Finding, has_errors
from runner_resolver.lookup.clusters import find_cluster
from runner_resolver.recipes.against_job import check_power
from runner_resolver.recipes.preflight import preflight
from runner_resolver.recipes.submitted import with_power_settled
from runner_resolver.recipes.variants import load_recipes

_MAX_CELL = 70


def _known(names: list[str], choices: Any, what: str) -> list[str]:
    for name in names:
        if name not in choices:
            raise UsageError(f"unknown {what} {name!r}{alternatives(name, choices)}")
    return names


def explain(call: Invocation) -> int:
    site = with_power_settled(call.site())
    named_lookups = " ".join(call.arguments.operands).replace("power lane", "power").split()
    lookups = _known(named_lookups, LOOKUPS, "lookup") or usual_lookups(site)
    found = [explain_lookup(site, lookup, call.arguments.get("--fallback-model-path")) for lookup in lookups]
    if call.arguments.format == "json":
        listed = [{**one._asdict(), "steps": [step._asdict() for step in one.steps]} for one in found]
        call.print_json({"cluster": site.cluster, "config": site.config.origin, "lookups": listed})
    else:
        named = call.arguments.get("--cluster") or call.arguments.get("--runner-label")
        origin = "as named" if named else f"from {site.job.describe('RUNNER_NAME')}"
        call.print(printable(f"cluster {site.cluster}, {origin}; config {site.config.origin}"))
        for one in found:
            call.print(_trail(call, os.path.basename(site.config.origin).removeprefix("built-in "), one))
    return int(any(one.refusal for one in found))


def _trail(call: Invocation, file: str, found: Explanation) -> str:
    lines = ["", paint(call, found.lookup, "title")]
    lines += [
        printable(f"  {f'{file}:{line}' if line else '':<{len(file) + 6}} {text}")
        for line, text in found.steps
    ]
    lines += [
        f"  {paint(call, '=>', 'ok')} {name}={printable(value)}" for name, value in found.answer.items()
    ]
    if found.refusal:
        lines.append(f"  {paint(call, '=> no answer:', ERROR)} {printable(found.refusal)}")
    return "\n".join(lines)


def inventory(call: Invocation) -> int:
    config, named, form = call.config(), call.arguments.get("--cluster"), call.arguments.format
    clusters = [find_cluster(config, call.job(), named)] if named else config.clusters()
    tables = {
        name: TABLES[name](config, clusters)
        for name in _known(call.arguments.operands, TABLES, "table") or TABLES
    }
    if form == "json":
        call.print_json(tables)
        return 0
    parts = []
    for name, rows in tables.items():
        draw = markdown_table if form == "markdown" else text_table
        table = (
            draw(list(rows[0]), [[_cell(*item) for item in row.items()] for row in rows]) if rows else "none"
        )
        title = f"## {name.capitalize()}\n\n" if form == "markdown" else paint(call, name, "title") + "\n"
        parts.append(title + table if len(tables) > 1 else table)
    call.print("\n\n".join(parts))
    return 0


def _cell(column: str, value: Any) -> str:
    text = ", ".join(value) if isinstance(value, list) else "-" if value is None else str(value)
    return text[: _MAX_CELL - 3] + "..." if column == "when" and len(text) > _MAX_CELL else text


def doctor(call: Invocation) -> int:
    arguments, site, timeout = call.arguments, call.site(), call.timeout()
    node_list, recipe = arguments.get("--nodes"), arguments.get("--recipe")
    if recipe and not arguments.has("--power"):
        raise UsageError("--recipe goes with --power")
    items = doctoring.cluster_items(site)
    findings: list[Finding] = []
    if arguments.has("--power"):
        plans = [preflight(one) for one in load_recipes(recipe)] if recipe else []
        items += doctoring.power_items(site.with_job(IS_MULTINODE="true"), plans, bool(node_list))
        findings += [finding for plan in plans for finding in plan.findings + check_power(plan.recipe, site)]
        if not recipe:
            findings.append(Finding(UNCHECKED, "power", "pass --recipe", subject="ports and numactl"))
    nodes = expand_nodes(node_list, timeout) if node_list else []
    with progress(call, "checking") as update:
        findings += doctoring.examine(site, items, nodes, timeout, update)

    if arguments.format == "json":
        call.print_json({"cluster": site.cluster, "findings": [finding._asdict() for finding in findings]})
    else:
        for finding in findings if arguments.has("--verbose") else _worth_telling(findings):
            call.print(finding_line(call, finding))
        passed = sum(finding.severity == doctoring.OK for finding in findings)
        call.print(f"{site.cluster}: {count(passed, 'check')} passed, {tally(findings)}")
    return int(has_errors(findings))


def _worth_telling(findings: list[Finding]) -> list[Finding]:
    """Leave out what is in order, and count the checkpoints that could not be seen."""
    told = [finding for finding in findings if finding.severity != doctoring.OK or finding.rule == "power"]
    unseen = [finding for finding in told if (finding.severity, finding.rule) == (UNCHECKED, "checkpoint")]
    if len(unseen) < 2:
        return told
    summary = f"{len(unseen)} checkpoints are on the compute nodes; --nodes checks them, --verbose lists them"
    return [
        *(finding for finding in told if finding not in unseen),
        Finding(UNCHECKED, "checkpoint", summary),
    ]
