"""`audit`."""

from __future__ import annotations

import os

from runner_resolver.base.findings import Finding, has_errors
from runner_resolver.base.page import Line, count
from runner_resolver.checks.audit import baseline, report
from runner_resolver.checks.audit.gaps import gaps_of
from runner_resolver.checks.audit.run import check_all, counts
from runner_resolver.checks.sweep import Sweep, with_plans
from runner_resolver.cli.asking import asks_of
from runner_resolver.cli.checkouts import benchmarks_of_masters, checkout_of_masters, shortened
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show, tally
from runner_resolver.cli.selection import selected_benchmarks, selection_of
from runner_resolver.cli.storage_options import recent_inventories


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
    findings = _beyond_baseline(call, sweep, found, accepted)

    configs, known = len({(one.document.path, one.name) for one in benchmarks}), len(found) - len(findings)
    if arguments.format == "json":
        listed = [finding.as_json() for finding in findings]
        call.print_json({"configs": configs, "jobs": jobs._asdict(), "accepted": known, "findings": listed})
    else:
        shown = [one._replace(path=shortened(one.path)) for one in findings]
        page = report.listed(shown, arguments.has("--verbose"))
        if not arguments.has("--inventory"):
            page.append(Line("No path was looked for on a cluster's disks; --inventory does that."))
        unplanned = f"; {jobs.unplanned} not planned, and checked against the config at most"
        planned = f"{count(jobs.planned, 'job')} planned, {jobs.refused} of them refused"
        page.append(Line(planned + unplanned if jobs.unplanned else planned))
        total = tally([one for one in findings if not report.is_housekeeping(one)])
        by_baseline = f"; {known} accepted by the baseline" if accepted or known else ""
        show(call, [*page, Line(f"{count(configs, 'config')}: {total}{by_baseline}")])
    return int(has_errors(findings))


def _beyond_baseline(
    call: Invocation, sweep: Sweep, found: list[Finding], accepted: set[str]
) -> list[Finding]:
    """Write the baseline if that is asked for, and return the findings that it does not accept."""
    gaps = gaps_of(sweep, found, call.arguments.has)
    if path := call.arguments.get("--write-baseline"):
        old = accepted | (baseline.read(path) if os.path.exists(path) else set())
        kept = old if sweep.selection else set(filter(gaps.has, baseline.judge(found, old).gone))
        if kept and not sweep.selection:
            call.warnings.append(f"the baseline keeps {count(len(kept), 'error')} that could not be checked")
        accepted = baseline.write(path, found, kept)
    findings, gone, loose = baseline.judge(found, accepted)
    mended = [] if sweep.selection else [line for line in sorted(gone) if not gaps.has(line)]
    call.warnings += [f"the baseline's {line!r} is no longer found" for line in mended]
    if loose:
        call.warnings.append(
            f"the baseline accepts {count(len(loose), 'error')} whatever their values become; "
            "--write-baseline ties each to its present values"
        )
    return findings
