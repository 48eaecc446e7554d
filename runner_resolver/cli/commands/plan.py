"""`plan`."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.cli.checkouts import launchers_of_job
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.planning import launcher_of_job, plan_of_job, show_plan
from runner_resolver.plan.plan import Plan


def plan(call: Invocation) -> int:
    if call.arguments.operands and not call.arguments.selects_jobs:
        raise UsageError(f"unexpected argument {call.arguments.operands[0]!r} for plan without --key")
    try:
        launchers = launchers_of_job(call, or_here=True)
        found = plan_of_job(call, *launcher_of_job(call, call.site(), launchers))
    except NoAnswer as error:
        found = Plan()
        found.findings.append(rules.NO_PLAN.found(str(error)))
    return show_plan(call, found)
