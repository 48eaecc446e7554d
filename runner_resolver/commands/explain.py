"""`explain`."""

from __future__ import annotations

import os

from runner_resolver.base.errors import known_names, printable
from runner_resolver.base.findings import ERROR
from runner_resolver.commands.checkouts import launcher_of_job, launchers_of_job, plan_of_job
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import (
    paint,
)
from runner_resolver.fleet.explain import LOOKUPS, Explanation, usual_lookups
from runner_resolver.fleet.explain import explain as explain_lookup
from runner_resolver.launch import plan_text
from runner_resolver.launch.plan import Plan, Reason
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.submitted import with_power_settled

_PLAN = "plan"


def explain(call: Invocation) -> int:
    words = " ".join(call.arguments.operands).replace("power lane", "power").split()
    named = known_names(words, (*LOOKUPS, _PLAN), "lookup")
    # The working directory's launchers are run only if the plan is asked for.
    launchers = launchers_of_job(
        call, call.job().raw("GITHUB_WORKSPACE") or ("." if _PLAN in named else None)
    )
    site = with_power_settled(call.site())
    plan = _plan(call, site, launchers, is_named=_PLAN in named) if _PLAN in named or not named else None
    lookups = [name for name in named or usual_lookups(site) if name != _PLAN]
    if not named and plan and plan.ok and plan.model_path is None:  # Its launcher asks for no checkpoint.
        lookups = [name for name in lookups if name != "model"]
    found = [explain_lookup(site, lookup, call.arguments.get("--fallback-model-path")) for lookup in lookups]
    if call.arguments.format == "json":
        listed = [{**one._asdict(), "steps": [step._asdict() for step in one.steps]} for one in found]
        whole = plan and {**plan.as_json(), "reasons": list(map(_reason_json, plan.reasons))}
        call.print_json(
            {"cluster": site.cluster, "config": site.config.origin, "lookups": listed, _PLAN: whole}
        )
    else:
        is_named = call.arguments.get("--cluster") or call.arguments.get("--runner-label")
        origin = "as named" if is_named else f"from {site.job.describe('RUNNER_NAME')}"
        call.print(printable(f"cluster {site.cluster}, {origin}; config {site.config.origin}"))
        for one in found:
            call.print(_trail(call, _file(site.config.origin), one))
        if plan:
            call.print(_plan_trail(call, plan))
    # A job may be described just well enough for its lookups, so its plan counts only if it was asked for.
    return int(any(one.refusal for one in found) or bool(_PLAN in named and plan and not plan.ok))


def _plan(call: Invocation, site: Site, launchers: str, is_named: bool) -> Plan | None:
    runner, launcher = launcher_of_job(call, site, launchers)
    is_whole = site.job.get("MODEL") and site.job.get("IMAGE")
    return (
        plan_of_job(call, call.site(), runner, launcher)
        if is_named or (is_whole and not launcher.obstacle)
        else None
    )


def _file(path: str) -> str:
    return os.path.basename(path).removeprefix("built-in ")


def _reason_json(reason: Reason) -> dict[str, object]:
    return {**reason.origin._asdict(), "text": reason.text}


def _plan_trail(call: Invocation, plan: Plan) -> str:
    places = [f"{_file(path)}:{line}" if line else "" for (path, line), _, _ in plan.reasons]
    width = max(map(len, places), default=0)
    lines = ["", paint(call, _PLAN, "title")]
    lines += [
        printable(f"  {place:<{width}}  {'  ' * reason.is_nested}{reason.text}")
        for place, reason in zip(places, plan.reasons)
    ]
    if plan.ok:
        lines += [f"  {paint(call, '=>', 'ok')} {line}" for line in plan_text.summary(plan).splitlines()]
    for finding in plan.findings:
        word = paint(call, "=> refused:", ERROR) if finding.severity == ERROR else f"=> {finding.severity}:"
        place = f"{_file(finding.place)}: " if finding.path else ""
        lines.append(f"  {word} {printable(place + plan.hide(finding.message))}")
    return "\n".join(lines)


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
