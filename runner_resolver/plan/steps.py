"""The parts of a plan that every kind of job shares: Slurm's options, scripts, images, caches, own steps."""

from __future__ import annotations

import os
import re

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import Fault
from runner_resolver.lookup.directories import to_create
from runner_resolver.lookup.images import IMPORTED, enroot_folders, resolve_image
from runner_resolver.lookup.job import IN_DRY_RUN, Job
from runner_resolver.lookup.site import Site
from runner_resolver.plan import checkpoint
from runner_resolver.plan.context import Context
from runner_resolver.plan.plan import (
    ASKS_SLURM,
    IMPORTS,
    IN_SHELL,
    ONCE,
    OPEN_ENDED,
    RETRIED,
    SCRIPT,
    How,
    Image,
    Placement,
    Step,
)

SCRIPTS = "benchmarks"
FIND_PROGRAMS, AT_EXIT = "common::find_programs", "common::at_exit"
REQUIRE_SUCCESS = "results::require"
# A step that brings results into the workspace. The library runs it again if they are late.
GATHERS = How(via=("results::gather",))
FOR_POWER = ("sha256sum",)
# Variables that the shell and the library keep up by themselves.
SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL", "USER", IN_DRY_RUN)
# Slurm's option, and the variable of the `cluster` lookup that a launcher may have changed since.
_PLACE = {"partition": "SLURM_PARTITION", "account": "SLURM_ACCOUNT", "exclude": "CLUSTER_EXCLUDE"}
_SIZE = {
    "gres": "CLUSTER_GRES",
    "mem": "CLUSTER_MEMORY",
    "cpus-per-task": "CLUSTER_CPUS_PER_TASK",
    "time": "CLUSTER_TIME_LIMIT",
}
# The variable behind each field of a Placement.
PLACEMENT = {"partition": "SLURM_PARTITION", "account": "SLURM_ACCOUNT", "time_limit": "CLUSTER_TIME_LIMIT"}
_IMPORT_MINUTES = 180
# What waits for Slurm, a server or a mount has a deadline, and gets a few tries if repeating it is safe.
# Any other command of a launcher may be the job itself.
_HOW_TO_RUN = {
    **dict.fromkeys(("scancel", "squeue", "sinfo", "sacct"), ASKS_SLURM),
    **dict.fromkeys(("git clone", "git fetch", "uv", "make", "curl", "rsync"), RETRIED),
    **dict.fromkeys(("git", "mkdir", "scontrol"), ONCE),
}


def placement(context: Context) -> Placement | None:
    if not context.variables.get("CLUSTER_GRES"):
        return None
    return Placement(**{field: context.variables.get(name) or None for field, name in PLACEMENT.items()})


def slurm_options(context: Context, with_size: bool) -> list[str]:
    """Return where a job runs, and `with_size` also what a single-node job asks for."""
    variables = context.variables
    if placement(context) is None:
        raise NoAnswer(f"runners.yaml has no entry under 'slurm' for: {context.launch.cluster}")
    names = {**_PLACE, "job-name": "RUNNER_NAME", **(_SIZE if with_size else {})}
    options = [f"--{option}={variables[name]}" for option, name in names.items() if variables.get(name)]
    return [*options, "--exclusive"] if with_size and variables.get("CLUSTER_EXCLUSIVE") else options


def cancel_at_exit(context: Context) -> None:
    context.step("run", IN_SHELL, "slurm::cancel_at_exit")


def require_no_recipe(context: Context) -> None:
    """A job that names SRT_RECIPE would measure something else if it ran any other way."""
    if recipe := context.variables.get("SRT_RECIPE"):
        message = f"the job has SRT_RECIPE, but this launcher does not send it through srt-slurm: {recipe}"
        raise Fault(rules.RECIPE_UNUSED.found(message))


def require_result_name(context: Context) -> None:
    """The workflows always set it, and a dry run does without."""
    if not (context.launch.is_dry or context.variables.get("RESULT_FILENAME")):
        raise NoAnswer("variable is not set: RESULT_FILENAME")


def script_name(job: Job) -> str:
    return f"{(job.get('EXP_NAME') or job.get('MODEL_PREFIX')).partition('_')[0]}_{job.get('PRECISION')}"


def require_script(context: Context, script: str) -> None:
    """In a workspace without any benchmark script, a dry run only warns, so that it works on any machine."""
    launch = context.launch
    if os.path.isfile(os.path.join(launch.workspace, script)):
        return
    known = launch.inputs.has_scripts
    if not launch.is_dry or (has_scripts(launch.workspace) if known is None else known):
        raise Fault(rules.MISSING_SCRIPT.found(f"benchmark script does not exist: {script}"))
    context.report(rules.NO_SCRIPTS, f"benchmark script does not exist here: {script}")


def has_scripts(workspace: str) -> bool:
    walk = os.walk(os.path.join(workspace, SCRIPTS))
    return any(name.endswith(".sh") for _, _, names in walk for name in names)


def add_caches(context: Context) -> None:
    if caches := to_create(context.site):
        context.step("prepare", IN_SHELL, "node::create_caches", *caches)


def find_image(site: Site, reference: str) -> Image:
    found = resolve_image(site, reference)
    file, uri, how = found["SQUASH_FILE"], str(found["ENROOT_URI"]), str(found["IMAGE_IMPORT"])
    if file is None or how not in IMPORTED:
        return Image(reference, file, uri, how)
    # The login node, or a node that `import-options` chooses, may be of another kind than the job's.
    arch = site.text(site.facts.slurm.arch)
    settings = [f"{name}={value}" for name, value in {"arch": arch, **enroot_folders(site)}.items() if value]
    return Image(reference, file, uri, how, (uri, file, str(found["IMAGE_LOCK_TIMEOUT"]), *settings))


def prepare_image(context: Context) -> None:
    reference = context.arguments[0]
    checkpoint.add_step(context)  # An import may take a node.
    add_image(context, find_image(context.site, reference), context.variables.get("JOB_ID", ""))
    context.export(resolve_image(context.site, reference))


def add_image(context: Context, image: Image, job_id: str = "") -> None:
    """A compute node imports within the job's allocation if there is one, and else in one of its own."""
    context.plan.images.append(image)
    if image.file is None:
        return
    if image.how != "compute" or not job_id:  # The login node is about to look at the file.
        context.step("import", IN_SHELL, "node::require_alive", image.file)
    if image.how == "pre-staged":
        context.step("import", IN_SHELL, "image::expect", image.file, image.uri)
    elif image.how == "login" or job_id:
        srun = () if image.how == "login" else ("srun", f"--jobid={job_id}")
        context.step("import", IMPORTS, "image::import", *image.import_arguments, *srun)
    else:
        options = slurm_options(context, with_size=False)
        options += ["--nodes=1", "--ntasks=1", f"--time={_IMPORT_MINUTES}"]
        options += context.site.texts(context.site.facts.slurm.import_options)
        context.step(
            "import", OPEN_ENDED, "image::import_unless_whole", *image.import_arguments, "srun", *options
        )


def add_results(context: Context) -> None:
    """End the plan of a job that writes its results into the workspace by itself."""
    context.step("results", IN_SHELL, REQUIRE_SUCCESS)
    context.plan.steps += context.declared.after_results


def mention(context: Context) -> None:
    """List a call that the library carries out by itself."""
    context.step("prepare", IN_SHELL, context.call.name)


def how_to_run(*words: str) -> How:
    how = _HOW_TO_RUN.get(" ".join(words[:2])) or _HOW_TO_RUN.get(words[0], OPEN_ENDED)
    # A clone that was killed leaves its folder behind, and git would refuse to clone into that.
    is_clone = words[:2] == ("git", "clone") and len(words) == 4 and not words[2].startswith("-")
    return how._replace(leaves=words[3]) if is_clone else how


def own(context: Context, stage: str, how: How | None = None) -> Step:
    """Return the step for a launcher's own command, with the functions and variables that it uses."""
    call = context.call
    used: dict[str, str] = {}
    pending = list(call.arguments)
    while pending:
        name = pending.pop()
        if name in call.functions and name not in used:
            used[name] = call.functions[name]
            pending += re.findall(r"[\w:.-]+", used[name])
    source = "".join(f"{name} ()\n{body}" for name, body in sorted(used.items()))
    # An exported variable is part of the plan anyway.
    names = set(re.findall(r"\$\{?(?!BASH|EPOCH|S?RANDOM|SECONDS|LINENO|PPID)(\w+)", source)) - call.exported
    source += "".join(f"{name}={call.variables[name]}\n" for name in sorted(names & call.variables.keys()))
    return Step(stage, call.arguments, how or how_to_run(*call.arguments), source)


def add_own(context: Context, step: Step) -> None:
    """A launcher may start its job by its own commands alone."""
    context.plan.kind = context.plan.kind or SCRIPT
    context.plan.steps.append(step)
