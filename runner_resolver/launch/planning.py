"""From what a launcher has declared to the plan. Every check and every launch gets its plan here."""

from __future__ import annotations

from collections.abc import Callable

from runner_resolver.base.errors import InvalidFile, ResolverError
from runner_resolver.base.findings import ERROR, WARNING, Fault, Finding
from runner_resolver.config.values import Place
from runner_resolver.launch import (
    images,
    one_node,
    programs,
    recipe_checks,
    script_job,
    shell,
    srt_job,
    steps,
)
from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.plan import IN_SHELL, SCRIPT, Origin, Plan, Reason
from runner_resolver.launch.secrets import HIDDEN, Secrets, is_secret
from runner_resolver.launch.wire import Call

# Calls that are the library's own, so `explain` does not show them.
_UNSAID = ("common::warn", "common::die", "srt::refuse")
# Calls that only say something about the job that a later call starts.
_DECLARATIONS = ("srt::", "single::", "docker::", "script::", "job::after_results")


def make_plan(declared: Declared) -> Plan:
    """Return the plan of the calls so far. It changes nothing, on disk or in `declared`."""
    plan = Plan()
    plan.exit_code = declared.exit_code
    if declared.cluster:
        _describe_job(plan, declared)
    for index, call in enumerate(declared.calls):
        if call.name == "srt::use":
            plan.revisions.append(srt_job.revision_of(declared, call))
        elif call.name == "common::require_programs":
            plan.programs += call.arguments
        elif call.name in _OWN_STEPS:
            plan.steps.append(steps.own_step(index, _OWN_STEPS[call.name], call))
        elif call.name == "job::fall_back_to_workspace_images":
            plan.add(index, "prepare", call.name)
        elif call.name in ACTS and plan.ok:
            _act(plan, declared, index)
    if plan.kind is None and any(step.is_own for step in plan.steps):
        plan.kind = SCRIPT
    started = max(declared.indices(*STARTS_THE_JOB), default=declared.now)
    for call in declared.calls[started + 1 :]:
        if not call.id and call.name.startswith(_DECLARATIONS) and call.name not in _UNSAID:
            message = (
                f"{call.name} comes after {declared.calls[started].name}, so it has no effect; move it up"
            )
            plan.findings.append(declared.finding(call, WARNING, "too-late", message))
    plan.programs = list(dict.fromkeys(plan.programs))
    plan.images.sort(key=lambda image: image.reference != declared.environment.get("IMAGE"))
    _add_reasons(plan, declared)
    plan.findings = list(dict.fromkeys([*declared.findings, *plan.findings]))
    return plan


def finding_of(error: ResolverError) -> Finding:
    if isinstance(error, Fault):
        return error.finding._replace(subject="")
    if isinstance(error, InvalidFile):
        return Finding(ERROR, "unreadable", error.problem, error.path, error.line)
    return Finding(ERROR, error.rule if isinstance(error, Refusal) else "refused", str(error))


def refusal(declared: Declared, call: Call, error: ResolverError) -> Finding:
    """A refusal that has no place of its own gets that of the launcher's call."""
    finding = finding_of(error)
    return finding if finding.path else declared.finding(call, ERROR, finding.rule, finding.message)


def _describe_job(plan: Plan, declared: Declared) -> None:
    asked = [index for index, call in enumerate(declared.calls) if call.id]
    # What a launcher sets after its job has ended is no part of the job.
    last = max(declared.indices(*STARTS_THE_JOB) or asked)
    call = declared.calls[last]
    plan.cluster, plan.workload = declared.cluster, declared.workload
    plan.site = declared.site(asked[0] if declared.model_call is None else declared.model_call)
    plan.secrets = Secrets({**declared.environment, **call.variables})
    if declared.model_call is not None and declared.model_call < last:
        plan.model_path = call.variables.get("MODEL_PATH")
    plan.environment = {
        name: HIDDEN if is_secret(name) else call.variables[name]
        for name in sorted(call.exported.difference(steps.SHELLS_OWN))
        if call.variables[name] != declared.environment.get(name)
    }
    plan.unset = sorted(declared.calls[asked[0]].exported.difference(call.exported, steps.SHELLS_OWN))


def _act(plan: Plan, declared: Declared, index: int) -> None:
    call, first = declared.calls[index], len(plan.steps)
    try:
        recipe_checks.require_recipe_is_used(declared, index)
        ACTS[call.name](plan, declared, index)
    except ResolverError as error:
        plan.findings.append(refusal(declared, call, error))
        plan.exit_code = error.exit_code
    if needed := [*programs.NEEDED_BY.get(call.name, ()), *(programs.FOR_POWER if plan.power else ())]:
        plan.programs += needed
        plan.add(index, "prepare", "common::find_programs", *needed, via=IN_SHELL)
        plan.steps.insert(first, plan.steps.pop())


def _prepare_image(plan: Plan, declared: Declared, index: int) -> None:
    call = declared.calls[index]
    image = images.find_image(declared.site(index), call.arguments[0])
    images.add_image(plan, declared, index, image, call.variables.get("JOB_ID", ""))


def _add_reasons(plan: Plan, declared: Declared) -> None:
    """List each call with the decisions that it led to. A decision is told once, where it was first made."""
    config = declared.surroundings.config.origin
    told: set[tuple[Place | None, str]] = set()
    for index, call in enumerate(declared.calls):
        if call.name in _UNSAID:
            continue
        arguments = () if call.name == "job::load" else filter(None, call.arguments)
        text = shell.command(call.name, *map(plan.hide, arguments))
        plan.reasons.append(Reason(Origin(declared.path(call), call.line), text, is_nested=False))
        if site := declared.sites.get(index):
            notes = [note for note in dict.fromkeys(site.trail) if note not in told]
            told.update(notes)
            plan.reasons += [
                Reason(Origin(config, place.line if place else None), plan.hide(text), is_nested=True)
                for place, text in notes
            ]
            plan.findings += [Finding(WARNING, "lookup", warning) for warning in site.warnings]


# The calls that make the library act, and what adds their steps to the plan.
ACTS: dict[str, Callable[[Plan, Declared, int], None]] = {
    "job::create_directories": steps.add_caches,
    "image::prepare": _prepare_image,
    "single::allocate": one_node.allocate,
    "single::run": one_node.run,
    "single::run_on_copy": one_node.run,
    "docker::run": one_node.run_docker,
    "srt::run": srt_job.run,
    "script::run": script_job.run,
    "script::submit": script_job.submit,
}
STARTS_THE_JOB = [name for name in ACTS if name.partition("::")[2] in ("run", "run_on_copy", "submit")]
_OWN_STEPS = {"common::run": "own", "common::defer": "at-exit"}
