"""`audit`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import groupby

from runner_resolver.base import rules
from runner_resolver.base.findings import ERROR, Finding, has_errors
from runner_resolver.base.page import Block, CodeBlock, Findings, Line, count
from runner_resolver.checks.audit import baseline
from runner_resolver.checks.audit.run import check_all, counts
from runner_resolver.checks.sweep import Sweep, with_plans
from runner_resolver.cli.asking import asks_of
from runner_resolver.cli.checkouts import benchmarks_of_masters, checkout_of_masters, shortened
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show, tally
from runner_resolver.cli.selection import selected_benchmarks, selection_of
from runner_resolver.cli.storage_options import recent_inventories

# Kinds that are many and rarely urgent. Each gets one paragraph, unless it is an error.
_COUNTED: dict[str, str] = {
    rules.RECIPE_NOT_HERE: "configs with recipes that are not in the workspace; --srt-slurm reads those",
    rules.UNUSED_ENTRY: "model entries and power lanes that no config resolves to",
    rules.UNUSED_REVISION: "revisions in a launcher's table that no job reaches",
    rules.MOVING_BRANCH: "branches that jobs check out, and that may move between two runs",
    rules.NOT_PLANNED: (
        "launchers that are not on our library, whose jobs are checked against the config alone"
    ),
    rules.NGINX: "recipes that pull nginx in the allocation; set frontend.nginx_container to nginx-sqsh",
    rules.IMAGE_UNASKED: "images of which the registry has not said whether it has them",
    rules.UNKNOWN_KEY: "recipes with a key that we do not know",
    rules.DUPLICATE_KEY: "recipes that set an engine flag or a variable twice",
    rules.FRONTEND: "recipes whose frontend only some revisions of srt-slurm allow",
}


def audit(call: Invocation) -> int:
    arguments, checkout = call.arguments, checkout_of_masters(call)
    accepted = baseline.read(path) if (path := arguments.get("--baseline")) else set()
    inventories = recent_inventories(call)
    checkout.disks = {cluster: one.probe_or_empty for cluster, one in inventories.items()}
    with call.progress("auditing") as update:
        update(0, 1)
        selection = selection_of(call)
        benchmarks = selected_benchmarks(call, checkout, benchmarks_of_masters(call))
        checks = [ask.check for ask in asks_of(call, inventories, update) if arguments.has(ask.flag)]
        selected, unread = checkout.jobs(benchmarks, selection=selection)
        sweep = Sweep(checkout, benchmarks, selection, with_plans(checkout, selected, update), unread)
        found, jobs = check_all(sweep, checks), counts(sweep)
    if path := arguments.get("--write-baseline"):
        accepted = baseline.write(path, found, is_whole=not selection)
    findings, gone, loose = baseline.judge(found, accepted)
    if not selection:
        call.warnings += [f"the baseline's {line!r} is no longer found" for line in sorted(gone)]
    if loose:
        call.warnings.append(
            f"the baseline accepts {count(len(loose), 'error')} whatever their values become; "
            "--write-baseline ties each to its present values"
        )

    configs, known = len({(one.document.path, one.name) for one in benchmarks}), len(found) - len(findings)
    if arguments.format == "json":
        listed = [finding.as_json() for finding in findings]
        call.print_json({"configs": configs, "jobs": jobs._asdict(), "accepted": known, "findings": listed})
    else:
        is_whole = arguments.has("--verbose") or arguments.format == "github"
        page = list(_listed([one._replace(path=shortened(one.path)) for one in findings], is_whole))
        if not arguments.has("--inventory"):
            page.append(Line("No path was looked for on a cluster's disks; --inventory does that."))
        unplanned = f"; {jobs.unplanned} not planned, and checked against the config at most"
        planned = f"{count(jobs.planned, 'job')} planned, {jobs.refused} of them refused"
        page.append(Line(planned + unplanned if jobs.unplanned else planned))
        by_baseline = f"; {known} accepted by the baseline" if accepted else ""
        show(call, [*page, Line(f"{count(configs, 'config')}: {tally(findings)}{by_baseline}")])
    return int(has_errors(findings))


def _listed(findings: list[Finding], is_whole: bool) -> Iterator[Block]:
    for (severity, rule), group in groupby(findings, lambda finding: (finding.severity, finding.rule)):
        if is_whole or severity == ERROR or rule not in _COUNTED:
            yield Findings(list(group))
            continue
        names = list(dict.fromkeys(map(_brief, group)))
        yield Line(f"{severity}: {len(names)} {_COUNTED[rule]} [{rule}]")
        yield CodeBlock(textwrap.wrap(", ".join(names), 116, break_on_hyphens=False, break_long_words=False))


def _brief(finding: Finding) -> str:
    """Name a finding in one word: a recipe by its file, and a row of a launcher by its line."""
    if finding.subject.partition(" ")[0].endswith(".sh") and " " in finding.subject:
        return finding.subject.replace(" ", f":{finding.line}:", 1)
    name = finding.subject.rpartition(" (")[2].removesuffix(")")
    return name.rpartition("/")[2].replace(" ", "/")
