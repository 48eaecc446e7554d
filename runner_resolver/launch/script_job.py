"""The plan of a multi-node job that a script of the workspace runs or submits."""

from __future__ import annotations

from runner_resolver.launch import steps
from runner_resolver.launch.declared import Declared
from runner_resolver.launch.plan import IN_SHELL, SCRIPT, Image, Plan

_SUBMIT = ("slurm::start", "stdout", "^[[:space:]]*([0-9]+)[[:space:]]*$")


def run(plan: Plan, declared: Declared, index: int) -> None:
    script = _describe(plan, declared, index)
    plan.add(index, "run", "common::at_exit", "slurm::cancel", via=IN_SHELL)
    plan.add(index, "run", "bash", f"{declared.workspace}/{script}")
    plan.add(index, "results", "results::require", via=IN_SHELL)
    steps.add_after_results(plan, declared, index)


def submit(plan: Plan, declared: Declared, index: int) -> None:
    call = declared.calls[index]
    steps.require_result_name(declared, call)
    script = _describe(plan, declared, index)
    logs = call.variables.get("BENCHMARK_LOGS_DIR") or f"{declared.workspace}/benchmark_logs"
    plan.export(index, BENCHMARK_LOGS_DIR=logs)
    # The arguments say how the job's files are read, such as through sudo.
    plan.add(index, "prepare", "results::expect_in", logs, *call.arguments, via=IN_SHELL)
    plan.add(index, "submit", "bash", script, via=_SUBMIT)
    plan.add(index, "run", "slurm::follow_script", via=IN_SHELL)
    take = declared.named("script::take_results", index)[-1]
    plan.steps.append(steps.own_step(index, "results", take, via=IN_SHELL))
    for function in ("results::take_evals", "results::warn_if_none", "slurm::require_success"):
        plan.add(index, "results", function, via=IN_SHELL)
    steps.add_after_results(plan, declared, index)


def _describe(plan: Plan, declared: Declared, index: int) -> str:
    call = declared.calls[index]
    plan.kind, plan.slurm = SCRIPT, steps.slurm_of(call)
    plan.script = steps.prepared(call, "SCRIPT", "script::find")
    reference = call.variables["IMAGE"]
    if not any(image.reference == reference for image in plan.images):
        plan.images.insert(0, Image(reference, None, "", "direct"))
    steps.add_caches(plan, declared, index)
    return plan.script
