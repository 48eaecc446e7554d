"""The plan of a multi-node job that a script of the workspace runs or submits."""

from __future__ import annotations

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, alternatives
from runner_resolver.plan import checkpoint, steps
from runner_resolver.plan.declarations import Handover
from runner_resolver.plan.moment import Moment
from runner_resolver.plan.plan import IN_SHELL, OPEN_ENDED, How, Image

TAKE_EVALS, WARN_IF_NONE = "results::take_evals", "results::warn_if_none"
_SUBMIT = How(via=("slurm::start", "stdout", "^[[:space:]]*([0-9]+)[[:space:]]*$"))
# The config's settings for a job of any size, and their variables. Every script reads those of the partition
# and the account, but each has its own names for these.
_SETTINGS = {"exclude": "CLUSTER_EXCLUDE", "time-limit": "CLUSTER_TIME_LIMIT"}


def find(moment: Moment) -> None:
    steps.require_no_recipe(moment)
    job, (suffix, *folder) = moment.site.job, moment.arguments
    if not job.is_on("IS_MULTINODE"):
        raise NoAnswer(f"this framework runs only multi-node jobs: {job.get('FRAMEWORK')}")
    script = f"{steps.SCRIPTS}/multi_node/{''.join(folder)}{steps.script_name(job)}_{suffix}.sh"
    steps.require_script(moment, script)
    moment.assign(SCRIPT=script)


def handover(moment: Moment) -> Handover:
    setting, variable = moment.arguments
    if setting not in _SETTINGS:
        raise NoAnswer(f"{moment.call.name} has no setting {setting!r}{alternatives(setting, _SETTINGS)}")
    if not (variable.isascii() and variable.isidentifier()):
        raise NoAnswer(f"{moment.call.name} needs the name of a variable, not: {variable}")
    return Handover(setting, variable)


def run(moment: Moment) -> None:
    script = _describe(moment)
    steps.cancel_at_exit(moment)
    moment.step("run", OPEN_ENDED, "bash", f"{moment.launch.workspace}/{script}")
    steps.add_results(moment)


def submit(moment: Moment) -> None:
    script = _describe(moment)
    logs = moment.variables.get("BENCHMARK_LOGS_DIR") or f"{moment.launch.workspace}/benchmark_logs"
    moment.export_for_job(BENCHMARK_LOGS_DIR=logs)
    # The arguments say how the job's files are read, such as through sudo.
    moment.step("prepare", IN_SHELL, "results::expect_in", logs, *moment.arguments)
    moment.step("submit", _SUBMIT, "bash", script)
    moment.step("run", IN_SHELL, "slurm::follow_script")
    moment.plan.steps += filter(None, [moment.declared.take_results])
    moment.step("results", steps.GATHERS, TAKE_EVALS)
    for function in (WARN_IF_NONE, steps.REQUIRE_SUCCESS):
        moment.step("results", IN_SHELL, function)
    moment.plan.steps += moment.declared.after_results


def _describe(moment: Moment) -> str:
    plan, reference = moment.plan, moment.variables["IMAGE"]
    plan.script, plan.slurm = moment.variables["SCRIPT"], steps.placement(moment)
    _hand_over(moment)
    checkpoint.add_step(moment)
    if not any(image.reference == reference for image in plan.images):
        plan.images.insert(0, Image(reference, None, "", "direct"))
    steps.add_caches(moment)
    return plan.script


def _hand_over(moment: Moment) -> None:
    """A setting that the config lacks is not handed over, since it would replace the script's own."""
    plan, names = moment.plan, dict(moment.declared.handovers)
    for setting, source in _SETTINGS.items():
        if (value := moment.variables.get(source)) and setting in names:
            moment.export_for_job(**{names[setting]: value})
        elif value:
            message = f"the config's {setting} cannot reach this job, since its script takes none: {value}"
            moment.report(rules.IDLE_SETTING, message)
    if plan.slurm and "time-limit" not in names:
        plan.slurm = plan.slurm._replace(time_limit=None)
