"""`plan`."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, Finding
from runner_resolver.commands.checkouts import launcher_of_job, launchers_of_job, plan_of_job, shortened
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import finding_line
from runner_resolver.launch import plan_text
from runner_resolver.launch.plan import Plan


def plan(call: Invocation) -> int:
    launchers = launchers_of_job(call, call.job().raw("GITHUB_WORKSPACE") or ".")
    try:
        site = call.site()
        found = plan_of_job(call, site, *launcher_of_job(call, site, launchers))
    except NoAnswer as error:
        found = Plan()
        found.findings.append(Finding(ERROR, "no-plan", str(error)))
    if call.arguments.format == "json":
        call.print_json(found.as_json())
    elif found.ok:
        call.print(plan_text.whole(found))
    for finding in found.findings:
        shown = finding._replace(path=shortened(finding.path), message=found.hide(finding.message))
        call.tell(finding_line(call, shown, stream=2))
    return int(not found.ok)
