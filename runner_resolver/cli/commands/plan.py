"""`plan`."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.cli.commands.checkouts import launcher_of_job, launchers_of_job, plan_of_job, shortened
from runner_resolver.cli.commands.invocation import Invocation
from runner_resolver.cli.commands.jobs import enter_selected_job, names_a_job
from runner_resolver.cli.commands.output import show_findings
from runner_resolver.plan import plan_text
from runner_resolver.plan.plan import Plan


def plan(call: Invocation) -> int:
    if call.arguments.operands and not names_a_job(call):
        raise UsageError(f"unexpected argument {call.arguments.operands[0]!r} for plan without --key")
    try:
        launchers = enter_selected_job(call) if names_a_job(call) else launchers_of_job(call, or_here=True)
        site = call.site()
        found = plan_of_job(call, site, *launcher_of_job(call, site, launchers))
    except NoAnswer as error:
        found = Plan()
        found.findings.append(rules.NO_PLAN.found(str(error)))
    return show_plan(call, found)


def show_plan(call: Invocation, found: Plan) -> int:
    if call.arguments.format == "json":
        call.print_json(found.as_json())
    elif found.ok:
        call.print(plan_text.whole(found))
    shown = (
        one._replace(path=shortened(one.path), message=found.hide(one.message)) for one in found.findings
    )
    show_findings(call, shown, stream=2)
    return int(not found.ok)
