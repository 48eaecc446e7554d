"""`doctor`."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import UNCHECKED, Finding, has_errors
from runner_resolver.base.page import count
from runner_resolver.cli.checkouts import launchers_of_job
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show_findings, tally
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.recipe.against_job import check_power
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.variants import load_recipes
from runner_resolver.storage import doctor as doctoring
from runner_resolver.storage.image_trial import try_image
from runner_resolver.storage.importer import Importer
from runner_resolver.storage.inventory import records
from runner_resolver.storage.inventory.taking import take
from runner_resolver.storage.remote.machines import Machines


def doctor(call: Invocation) -> int:
    arguments, site, timeout = call.arguments, call.site(), call.timeout()
    node_list, recipe = arguments.get("--nodes"), arguments.get("--recipe")
    if recipe and not arguments.has("--power"):
        raise UsageError("--recipe goes with --power")
    if (path := arguments.get("--write-inventory")) == "":
        raise UsageError("--write-inventory is empty; is a variable unset?")
    reference = arguments.get("--try-image")
    importer = None if reference is None else Importer(launchers_of_job(call, or_here=True))
    items = doctoring.cluster_items(site)
    findings: list[Finding] = []
    if arguments.has("--power"):
        recipes = load_recipes(recipe) if recipe else []
        verdicts = [preflight(one, cluster_gpus=gpus_per_node(site)) for one in recipes]
        items += doctoring.power_items(site.with_job(IS_MULTINODE="true"), verdicts, bool(node_list))
        for verdict in verdicts:
            findings += verdict.findings + check_power(verdict.recipe, site)
        if not recipe:
            findings.append(
                rules.POWER.found("pass --recipe", subject="ports and numactl", severity=UNCHECKED)
            )
    machines = Machines(site, timeout)
    try:
        nodes = machines.nodes(node_list or None, must_exist=False)
    except NoAnswer as error:
        if path is not None:  # The shared disks can be seen without Slurm.
            records.write(path, take(site, machines, [], items, str(error))[0])
        raise
    known: dict[str, doctoring.Results] = {}
    with call.progress("checking") as update:
        update(0, 1)
        if path is not None:
            inventory, known = take(site, machines, nodes, items)
            records.write(path, inventory)
        findings += doctoring.examine(machines, items, nodes, update, known)
        if reference is None or importer is None:
            message = "none was imported or started; --try-image does both"
            findings.append(rules.CONTAINER_START.found(message, subject="images", severity=UNCHECKED))
        else:
            findings += try_image(site, reference, importer, nodes, timeout)

    if arguments.format == "json":
        call.print_json({"cluster": site.cluster, "findings": [finding.as_json() for finding in findings]})
    else:
        show_findings(call, findings if arguments.has("--verbose") else _worth_telling(findings))
        passed = sum(finding.severity == doctoring.OK for finding in findings)
        call.print(f"{site.cluster}: {count(passed, 'check')} passed, {tally(findings)}")
    return int(has_errors(findings))


def _worth_telling(findings: list[Finding]) -> list[Finding]:
    """Leave out what is in order, and count the checkpoints that could not be seen."""
    told = [
        one
        for one in findings
        if one.severity != doctoring.OK or one.rule in (rules.POWER, rules.CONTAINER_START)
    ]
    unseen = [one for one in told if one.severity == UNCHECKED and one.rule == rules.CHECKPOINT]
    if len(unseen) < 2:
        return told
    summary = f"{len(unseen)} checkpoints are on the compute nodes; --nodes checks them, --verbose lists them"
    return [*(one for one in told if one not in unseen), rules.CHECKPOINT.found(summary, severity=UNCHECKED)]
