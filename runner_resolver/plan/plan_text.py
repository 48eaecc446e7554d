"""A plan for people, as `plan`, a dry run and a launch print it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from runner_resolver.base.errors import printable
from runner_resolver.base.findings import ERROR, Finding
from runner_resolver.plan import shell
from runner_resolver.plan.plan import Plan, SrtJob
from runner_resolver.recipe.edit import dump

_IMPORTS = {
    "login": "imported on the login node to",
    "compute": "imported on a compute node to",
    "pre-staged": "already there as",
}


def summary(plan: Plan) -> str:
    """Return all but the steps, which a launch prints as it takes them."""
    return _joined(plan, [f"job: {plan.workload} on {plan.cluster}, through {plan.kind}", *_facts(plan)])


def whole(plan: Plan) -> str:
    lines = ["steps:"]
    for step in plan.steps:
        remark = f"  # the launcher's own{_WHEN.get(step.stage, '')}" if step.is_own else ""
        lines.append(f"+ {plan.shown(step.words)}{remark}")
    return f"{summary(plan)}\n{_joined(plan, lines)}"


def finding(one: Finding) -> str:
    """Where a launcher's call is refused, its line comes last, since the job is more often at fault."""
    if not one.path.endswith(".sh"):
        return f"{one.severity}: {one.place}: {one.message}" if one.path else f"{one.severity}: {one.message}"
    call = f" ({os.path.basename(one.place)})" if one.severity == ERROR and one.line else ""
    return f"{one.severity}: {one.message}{call}"


def value(data: Any) -> str:
    return data if isinstance(data, str) else json.dumps(data, default=str)


_WHEN = {"at-exit": ", when it ends", "after-clone": ", in the clone", "after-results": ", after the results"}


def _joined(plan: Plan, lines: list[str]) -> str:
    return "\n".join(printable(plan.hide(line)) for line in lines)


def _facts(plan: Plan) -> Iterator[str]:
    if plan.model_path:
        yield f"model: {plan.model_path}"
    for image in plan.images:
        where = f", {_IMPORTS.get(image.how, 'as')} {image.file}" if image.file else ""
        yield f"image: {image.reference}{where}"
    if plan.slurm:
        settings = (f"{name.replace('_', ' ')} {one}" for name, one in plan.slurm._asdict().items() if one)
        yield f"slurm: {', '.join(settings) or 'the defaults'}"
    if plan.script:
        yield f"script: {plan.script}"
    for target, source in (plan.mounts or {}).items():
        yield f"mount: {source} at {target}"
    if plan.power:
        yield f"power: recorded by the producer {plan.power.producer_commit}"
    if plan.srt_slurm:
        yield from _srt_facts(plan.srt_slurm)
    yield "environment:"
    yield from (f"  {shell.assignment(*one)}" for one in plan.secrets.hide_in(plan.environment).items())
    yield from (f"  unset {name}" for name in plan.unset)


def _srt_facts(srt: SrtJob) -> Iterator[str]:
    yield f"srt-slurm: {srt.revision.ref} of {srt.revision.url}"
    unread = "" if srt.submitted else ", so it is checked once the clone is there"
    place = "the workspace" if srt.submission.source else "srt-slurm"
    yield f"recipe: {srt.submission.argument}, from {place}{unread}"
    for key, new in srt.changes.items():
        yield f"  {key}: {'(removed)' if new is None else value(new)}"
    yield "srtslurm.yaml:"
    yield from (f"  {line}" for line in dump(srt.settings).splitlines())
