"""`doctor`."""

from __future__ import annotations

from runner_resolver.base.errors import UsageError
from runner_resolver.base.findings import UNCHECKED, Finding, has_errors
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import (
    count,
    finding_line,
    progress,
    tally,
)
from runner_resolver.fleet import doctor as doctoring
from runner_resolver.lookup.against_job import check_power
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.variants import load_recipes
from runner_resolver.remote.machines import Machines


def doctor(call: Invocation) -> int:
    arguments, site, timeout = call.arguments, call.site(), call.timeout()
    node_list, recipe = arguments.get("--nodes"), arguments.get("--recipe")
    if recipe and not arguments.has("--power"):
        raise UsageError("--recipe goes with --power")
    items = doctoring.cluster_items(site)
    findings: list[Finding] = []
    if arguments.has("--power"):
        verdicts = (
            [preflight(one, cluster_gpus=gpus_per_node(site)) for one in load_recipes(recipe)]
            if recipe
            else []
        )
        items += doctoring.power_items(site.with_job(IS_MULTINODE="true"), verdicts, bool(node_list))
        findings += [
            finding
            for verdict in verdicts
            for finding in verdict.findings + check_power(verdict.recipe, site)
        ]
        if not recipe:
            findings.append(Finding(UNCHECKED, "power", "pass --recipe", subject="ports and numactl"))
    machines = Machines(site, timeout)
    nodes = machines.nodes(node_list or None, must_exist=False)
    with progress(call, "checking") as update:
        findings += doctoring.examine(machines, items, nodes, update)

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
