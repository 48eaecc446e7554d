"""The table of the calls that the library sends for a launcher. docs/launchers.md describes each."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Union

from runner_resolver.base import rules
from runner_resolver.base.findings import Rule
from runner_resolver.plan import (
    checkpoint,
    one_node,
    questions,
    script_job,
    shell,
    srt_job,
    srt_recipe,
    steps,
)
from runner_resolver.plan.context import Context
from runner_resolver.plan.declarations import Declarations as Fills
from runner_resolver.plan.declarations import Mount, Patch
from runner_resolver.plan.plan import DOCKER, PYXIS, SCRIPT, SRT_SLURM

ONE_NODE, SRT = (PYXIS, DOCKER), (SRT_SLURM,)
ANY_JOB = (PYXIS, DOCKER, SRT_SLURM, SCRIPT)
# For a declaration whose function in the library has an effect of its own, so that it is never idle.
AT_ONCE = ()


class Declaration(NamedTuple):
    """It `fills` a field, which takes effect when a later call starts a job of a kind that it `serves`."""

    name: str
    usage: str
    serves: tuple[str, ...]
    fills: Callable[[Context], Fills]


class Question(NamedTuple):
    """The launcher needs the answer before it can go on. That `sets` variables on which later calls rely."""

    name: str
    usage: str
    does: Callable[[Context], None]
    sets: tuple[str, ...] = ()


class Action(NamedTuple):
    """Its steps run unless the plan has an error. It needs its `programs`, and the calls in `after`."""

    name: str
    usage: str
    does: Callable[[Context], None]
    starts: str | None = None
    after: tuple[Question | Action, ...] = ()
    programs: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()


class Note(NamedTuple):
    """It comes without the launcher's variables, and is heard whatever is wrong with the job."""

    name: str
    usage: str
    does: Callable[[Context], None]


class Message(NamedTuple):
    """The launcher has told the user by itself, and it becomes a finding."""

    name: str
    rule: Rule
    usage: str = "TEXT"


Entry = Union[Declaration, Question, Action, Note, Message]


def _load(context: Context) -> None:
    questions.load(context)
    names = (entry.name for entry in _TABLE if isinstance(entry, Declaration))
    context.answer.append(shell.command("planner::define", *names))


LOAD = Question("job::load", "PROTOCOL LAUNCHER DIRECTORY", _load)
SINGLE_PREPARE = Question(
    "single::prepare", "HARDWARE [IMAGE_PATTERN...]", one_node.prepare, ("SCRIPT", "WORKDIR")
)
SRT_PREPARE = Question("srt::prepare", "FRAMEWORK...", srt_job.prepare, ("CONFIG_FILE", "INFMAX_WORKSPACE"))
SCRIPT_FIND = Question("script::find", "SUFFIX [FOLDER]", script_job.find, ("SCRIPT",))
ALLOCATE = Action(
    "single::allocate",
    "[SALLOC_OPTION...]",
    one_node.allocate,
    after=(SINGLE_PREPARE,),
    programs=("salloc", "srun", "squeue", "scancel"),
    sets=("JOB_ID",),
)
DOCKER_RUN = Action(
    "docker::run", "NAME [DOCKER_OPTION...]", one_node.run_docker, DOCKER, (SINGLE_PREPARE,), ("docker",)
)
SRT_RUN = Action(
    "srt::run",
    "HARDWARE",
    srt_job.run,
    SRT_SLURM,
    (SRT_PREPARE,),
    ("git", "make", "squeue", "scancel", "tar"),
)
SRT_USE = Declaration("srt::use", "REPOSITORY REF [COMMIT]", SRT, lambda m: Fills(revision=srt_job.use(m)))

_TABLE: tuple[Entry, ...] = (
    # Every kind of job
    LOAD,
    Question("job::resolve", "LOOKUP [ARGUMENT...]", questions.resolve),
    Question("job::ask", "COMMAND [ARGUMENT...]", questions.ask),
    Question("job::move_directory", "KEY PATH", questions.move_directory),
    Question("slurm::options", "ARRAY [all]", questions.options),
    Question("common::require_script", "PATH", lambda m: steps.require_script(m, m.arguments[0])),
    Question(checkpoint.REQUIRE, "PATH", checkpoint.require),
    Declaration(
        "job::after_results",
        "COMMAND...",
        ANY_JOB,
        lambda m: Fills(after_results=(steps.own(m, "after-results"),)),
    ),
    Action("job::create_directories", "", steps.add_caches),
    Action("image::prepare", "REF", steps.prepare_image),
    Note("job::fall_back_to_workspace_images", "", steps.mention),
    Note("common::require_programs", "[PROGRAM...]", lambda m: m.plan.need(*m.arguments)),
    Note("common::run", "COMMAND...", lambda m: steps.add_own(m, steps.own(m, "own"))),
    Note("common::defer", "COMMAND...", lambda m: steps.add_own(m, steps.own(m, "at-exit"))),
    Message(shell.WARN, rules.LAUNCHER),
    Message(shell.DIE, rules.REFUSED),
    # One node
    SINGLE_PREPARE,
    Question("single::require_mountable", "PATH", lambda m: one_node.require_mountable(m.arguments[0])),
    Declaration("single::use_script", "PATH", ONE_NODE, lambda m: Fills(script=m.arguments[0])),
    Declaration(
        "single::mount",
        "SOURCE [TARGET]",
        ONE_NODE,
        lambda m: Fills(mounts=(Mount(m.arguments[0], m.arguments[-1] or m.arguments[0]),)),
    ),
    Declaration("single::export", "VARIABLE...", AT_ONCE, lambda m: Fills(exported=m.arguments)),
    ALLOCATE,
    Note("single::on_node", "COMMAND...", one_node.on_node),
    Action("single::run", "[SRUN_OPTION...]", one_node.run, PYXIS, (SINGLE_PREPARE,), ("srun",)),
    Action(
        "single::run_on_copy",
        "[SRUN_OPTION...]",
        one_node.run_on_copy,
        PYXIS,
        (ALLOCATE,),
        ("srun", "sbcast", "tar"),
    ),
    Declaration("docker::pass", "[VARIABLE...]", (DOCKER,), lambda m: Fills(passed=m.arguments)),
    Declaration("docker::use_nvidia_gpus", "", (DOCKER,), one_node.use_nvidia_gpus),
    DOCKER_RUN,
    # srt-slurm
    SRT_PREPARE,
    SRT_USE,
    Declaration("srt::patch", "COMMIT FILE", SRT, lambda m: Fills(patches=(Patch(*m.arguments),))),
    Declaration("srt::clone_into", "DIRECTORY", SRT, lambda m: Fills(clone=m.arguments[0])),
    Declaration(
        "srt::after_clone", "COMMAND...", SRT, lambda m: Fills(after_clone=(steps.own(m, "after-clone"),))
    ),
    Declaration("srt::edit", "[OPTION...]", SRT, lambda m: Fills(edits=m.arguments)),
    Declaration("srt::with_synthetic_acceptance", "", SRT, lambda _: Fills(has_synthetic_acceptance=True)),
    Declaration("srt::venv", "[UV_VENV_OPTION...]", SRT, lambda m: Fills(venv_options=m.arguments)),
    Declaration("srt::venv_outside_clone", "", SRT, lambda _: Fills(has_venv_outside_clone=True)),
    Declaration("srt::make", "TARGET [ARGUMENT...]", SRT, lambda m: Fills(make_targets=(m.arguments,))),
    Declaration("srt::option", "[APPLY_OPTION...]", SRT, lambda m: Fills(apply_options=m.arguments)),
    Declaration("srt::tag_workload", "NAME", SRT, lambda m: Fills(workload_tag=m.arguments[0])),
    Declaration("srt::without_fixed_results", "", SRT, lambda _: Fills(skips_fixed_results=True)),
    SRT_RUN,
    Question(srt_recipe.WRITE_FILES, "", srt_recipe.write_files),
    Question(srt_recipe.CHECK_AGAIN, "", srt_recipe.check_again),
    Message("srt::refuse", rules.SRTCTL),
    # A script of the workspace
    SCRIPT_FIND,
    Declaration("script::name_is_shared", "", AT_ONCE, lambda _: Fills()),
    Declaration(
        "script::reads", "SETTING VARIABLE", (SCRIPT,), lambda m: Fills(handovers=(script_job.handover(m),))
    ),
    Declaration(
        "script::take_results",
        "FUNCTION",
        (SCRIPT,),
        lambda m: Fills(take_results=steps.own(m, "results", steps.GATHERS)),
    ),
    Action("script::run", "", script_job.run, SCRIPT, (SCRIPT_FIND,)),
    Action("script::submit", "[READER...]", script_job.submit, SCRIPT, (SCRIPT_FIND,), ("squeue", "scancel")),
)
CALLS = {entry.name: entry for entry in _TABLE}
