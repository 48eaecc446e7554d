"""`plan`."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.commands.checkouts import launcher_of_job, launchers_of_job, plan_of_job, shortened
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.output import show_findings
from runner_resolver.launch import plan_text
from runner_resolver.launch.plan import Plan


def plan(call: Invocation) -> int:
    launchers = launchers_of_job(call, or_here=True)
    try:
        site = call.site()
        found = plan_of_job(call, site, *launcher_of_job(call, site, launchers))
    except NoAnswer as error:
        found = Plan()
        found.findings.append(rules.NO_PLAN.found(str(error)))
    if call.arguments.format == "json":
        call.print_json(found.as_json())
    elif found.ok:
        call.print(plan_text.whole(found))
    shown = (
        one._replace(path=shortened(one.path), message=found.hide(one.message)) for one in found.findings
    )
    show_findings(call, shown, stream=2)
    return int(not found.ok)
