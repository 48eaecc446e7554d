"""The plan of a multi-node job that a script of the workspace runs or submits."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, alternatives
from runner_resolver.plan import checkpoint, steps
from runner_resolver.plan.context import Context
from runner_resolver.plan.declarations import Handover
from runner_resolver.plan.plan import IN_SHELL, OPEN_ENDED, How, Image

TAKE_EVALS, WARN_IF_NONE = "results::take_evals", "results::warn_if_none"
_SUBMIT = How(via=("slurm::start", "stdout", "^[[:space:]]*([0-9]+)[[:space:]]*$"))
# The config's settings for a job of any size, and their variables. Every script reads those of the partition
# and the account, but each has its own names for these.
_SETTINGS = {"exclude": "CLUSTER_EXCLUDE", "time-limit": "CLUSTER_TIME_LIMIT"}


def find(context: Context) -> None:
    steps.require_no_recipe(context)
    job, (suffix, *folder) = context.site.job, context.arguments
    if not job.is_on("IS_MULTINODE"):
        raise NoAnswer(f"this framework runs only multi-node jobs: {job.get('FRAMEWORK')}")
    script = f"{steps.SCRIPTS}/multi_node/{''.join(folder)}{steps.script_name(job)}_{suffix}.sh"
    steps.require_script(context, script)
    context.assign(SCRIPT=script)


def handover(context: Context) -> Handover:
    setting, variable = context.arguments
    if setting not in _SETTINGS:
        raise NoAnswer(f"{context.call.name} has no setting {setting!r}{alternatives(setting, _SETTINGS)}")
    if not (variable.isascii() and variable.isidentifier()):
        raise NoAnswer(f"{context.call.name} needs the name of a variable, not: {variable}")
    return Handover(setting, variable)


def run(context: Context) -> None:
    script = _describe(context)
    steps.cancel_at_exit(context)
    context.step("run", OPEN_ENDED, "bash", f"{context.launch.workspace}/{script}")
    steps.add_results(context)


def submit(context: Context) -> None:
    script = _describe(context)
    logs = context.variables.get("BENCHMARK_LOGS_DIR") or f"{context.launch.workspace}/benchmark_logs"
    context.export_for_job(BENCHMARK_LOGS_DIR=logs)
    # The arguments say how the job's files are read, such as through sudo.
    context.step("prepare", IN_SHELL, "results::expect_in", logs, *context.arguments)
    context.step("submit", _SUBMIT, "bash", script)
    context.step("run", IN_SHELL, "slurm::follow_script")
    context.plan.steps += filter(None, [context.declared.take_results])
    context.step("results", steps.GATHERS, TAKE_EVALS)
    for function in (WARN_IF_NONE, steps.REQUIRE_SUCCESS):
        context.step("results", IN_SHELL, function)
    context.plan.steps += context.declared.after_results


def _describe(context: Context) -> str:
    plan, reference = context.plan, context.variables["IMAGE"]
    plan.script, plan.slurm = context.variables["SCRIPT"], steps.placement(context)
    _hand_over(context)
    checkpoint.add_step(context)
    if not any(image.reference == reference for image in plan.images):
        plan.images.insert(0, Image(reference, None, "", "direct"))
    steps.add_caches(context)
    return plan.script


def _hand_over(context: Context) -> None:
    """A setting that the config lacks is not handed over, since it would replace the script's own."""
    plan, names = context.plan, dict(context.declared.handovers)
    for setting, source in _SETTINGS.items():
        if (value := context.variables.get(source)) and setting in names:
            context.export_for_job(**{names[setting]: value})
        elif value:
            message = f"the config's {setting} cannot reach this job, since its script takes none: {value}"
            context.report(rules.IDLE_SETTING, message)
    if plan.slurm and "time-limit" not in names:
        plan.slurm = plan.slurm._replace(time_limit=None)
