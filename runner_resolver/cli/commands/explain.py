"""`explain`: runs a job's lookups and its plan, and shows the trail of each."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from runner_resolver.base.errors import ResolverError, known_names, printable
from runner_resolver.base.findings import ERROR
from runner_resolver.checks.diff.plans import flat
from runner_resolver.cli.checkouts import launchers_of_job
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.planning import launcher_of_job, plan_of_job
from runner_resolver.lookup.models import needs_checkpoint, resolve_model
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import srtslurm
from runner_resolver.plan import plan_text
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.lookups import LOOKUPS
from runner_resolver.recipe.submitted import as_srt_job, with_power_settled

_PLAN = "plan"
_Lookup = Callable[[Site], Mapping[str, "str | None"]]


class _Explanation(NamedTuple):
    """`steps` are the decisions that led to the answer, each with its line of the config."""

    lookup: str
    steps: list[tuple[int | None, str]]
    answer: dict[str, str]
    refusal: str | None

    def as_json(self) -> dict[str, object]:
        return {**self._asdict(), "steps": [{"line": line, "text": text} for line, text in self.steps]}


def explain(call: Invocation) -> int:
    known = _explainable(call.arguments.get("--fallback-model-path"))
    words = " ".join(call.arguments.operands).replace("power lane", "power").split()
    named = known_names(words, (*known, _PLAN), "lookup")
    # The working directory's launchers are run only if the plan is asked for.
    launchers = launchers_of_job(call, _PLAN in named)
    is_asked = _PLAN in named or call.arguments.selects_jobs
    site = with_power_settled(call.site())
    plan = _plan(call, site, launchers, is_asked) if _PLAN in named or not named else None
    lookups = [name for name in named or _usual_lookups(site) if name != _PLAN]
    if not named and plan and plan.ok and plan.model_path is None:  # Its launcher asks for no checkpoint.
        lookups = [name for name in lookups if name != "model"]
    found = [_explanation(site, lookup, known[lookup]) for lookup in lookups]
    if call.arguments.format == "json":
        answers = {"lookups": [one.as_json() for one in found], _PLAN: plan and _plan_json(plan)}
        call.print_json({"cluster": site.cluster, "config": site.config.origin, **answers})
    else:
        is_named = any(map(call.arguments.get, ("--key", "--cluster", "--runner-label")))
        origin = "as named" if is_named else f"from {site.job.describe('RUNNER_NAME')}"
        call.print(printable(f"cluster {site.cluster}, {origin}; config {site.config.origin}"))
        for one in found:
            call.print(_trail(call, _file(site.config.origin), one))
        if plan:
            call.print(_plan_trail(call, plan))
    # A job may be described just well enough for its lookups, so its plan counts only if it was asked for.
    return int(any(one.refusal for one in found) or bool(is_asked and plan and not plan.ok))


def _plan(call: Invocation, site: Site, launchers: str, is_named: bool) -> Plan | None:
    runner, launcher = launcher_of_job(call, site, launchers)
    is_whole = site.job.get("MODEL") and site.job.get("IMAGE")
    if is_named or (is_whole and not launcher.obstacle):
        return plan_of_job(call, runner, launcher)
    return None


def _file(path: str) -> str:
    return os.path.basename(path).removeprefix("built-in ")


def _plan_json(plan: Plan) -> dict[str, object]:
    return {**plan.as_json(), "reasons": [{**one.origin._asdict(), "text": one.text} for one in plan.reasons]}


def _plan_trail(call: Invocation, plan: Plan) -> str:
    places = [f"{_file(path)}:{line}" if line else "" for (path, line), _, _ in plan.reasons]
    width = max(map(len, places), default=0)
    lines = ["", call.paint(_PLAN, "title")]
    for place, reason in zip(places, plan.reasons):
        lines.append(printable(f"  {place:<{width}}  {'  ' * reason.is_nested}{reason.text}"))
    if plan.ok:
        lines += [f"  {call.paint('=>', 'ok')} {line}" for line in plan_text.summary(plan).splitlines()]
    for finding in plan.findings:
        word = call.paint("=> refused:", ERROR) if finding.severity == ERROR else f"=> {finding.severity}:"
        place = f"{_file(finding.place)}: " if finding.path else ""
        lines.append(f"  {word} {printable(place + plan.hide(finding.message))}")
    return "\n".join(lines)


def _trail(call: Invocation, file: str, found: _Explanation) -> str:
    lines = ["", call.paint(found.lookup, "title")]
    for line, text in found.steps:
        place = f"{file}:{line}" if line else ""
        lines.append(printable(f"  {place:<{len(file) + 6}} {text}"))
    lines += [f"  {call.paint('=>', 'ok')} {name}={printable(value)}" for name, value in found.answer.items()]
    if found.refusal:
        lines.append(f"  {call.paint('=> no answer:', ERROR)} {printable(found.refusal)}")
    return "\n".join(lines)


def _usual_lookups(site: Site) -> list[str]:
    """Return the lookups for which the job and the cluster have what it takes."""
    has = {
        "model": site.facts.model_entries() or needs_checkpoint(site),
        "paths": site.facts.directories,
        "image": site.job.get("IMAGE"),
        "cluster": True,
        "power": any(map(site.job.get, ("CONFIG_FILE", "SRT_RECIPE"))) and site.job.get("GITHUB_WORKSPACE"),
    }
    return [name for name, is_possible in has.items() if is_possible]


def _explainable(fallback: str | None) -> dict[str, _Lookup]:
    """An operand is one word."""
    return {
        **{name: lookup for name, lookup in LOOKUPS.items() if " " not in name},
        "model": lambda site: resolve_model(site, fallback),
        "power": LOOKUPS["power lane"],
        "srtslurm": lambda site: dict(flat("", srtslurm(as_srt_job(site), "srt-slurm"))),
    }


def _explanation(site: Site, lookup: str, function: _Lookup) -> _Explanation:
    site = Site(site.config, site.cluster, site.job, site.probe, site.moved)
    answer, refusal = {}, None
    try:
        answer = {name: value for name, value in function(site).items() if value is not None}
    except ResolverError as error:
        refusal = str(error)
        if lookup == "model" and site.trail and not needs_checkpoint(site):
            site.note(None, "such a job downloads its model here, so its launcher does not ask")
    steps = [(place.line if place else None, text) for place, text in dict.fromkeys(site.trail)]
    return _Explanation(lookup, steps, answer, refusal)
