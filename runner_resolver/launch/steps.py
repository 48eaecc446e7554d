"""The parts of a plan that every kind of job shares: Slurm's options, caches, images and own steps."""

from __future__ import annotations

import re

from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.plan import AS_CHILD, IN_SHELL, Image, Plan, Slurm, Step
from runner_resolver.launch.wire import Call
from runner_resolver.lookup.directories import to_create
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.site import Site

_IMPORT_MINUTES = 180
# Slurm's option, and the variable of the `cluster` lookup that a launcher may have changed since.
_PLACE = {"partition": "SLURM_PARTITION", "account": "SLURM_ACCOUNT", "exclude": "CLUSTER_EXCLUDE"}
_SIZE = {
    "gres": "CLUSTER_GRES",
    "mem": "CLUSTER_MEMORY",
    "cpus-per-task": "CLUSTER_CPUS_PER_TASK",
    "time": "CLUSTER_TIME_LIMIT",
}


def slurm_of(call: Call) -> Slurm | None:
    names = ("SLURM_PARTITION", "SLURM_ACCOUNT", "CLUSTER_TIME_LIMIT")
    has_slurm = call.variables.get("CLUSTER_GRES")
    return Slurm(*(call.variables.get(name) or None for name in names)) if has_slurm else None


def slurm_options(declared: Declared, call: Call, with_size: bool) -> list[str]:
    """Return where a job runs, and `with_size` also what a single-node job asks for."""
    variables = call.variables
    if slurm_of(call) is None:
        raise Refusal(f"runners.yaml has no entry under 'slurm' for: {declared.cluster}")
    names = {**_PLACE, "job-name": "RUNNER_NAME", **(_SIZE if with_size else {})}
    options = [f"--{option}={variables[name]}" for option, name in names.items() if variables.get(name)]
    return [*options, "--exclusive"] if with_size and variables.get("CLUSTER_EXCLUSIVE") else options


def add_caches(plan: Plan, declared: Declared, index: int) -> None:
    if caches := to_create(declared.site(index)):
        plan.add(index, "prepare", "node::create_caches", *caches)


def find_image(site: Site, reference: str) -> Image:
    found = resolve_image(site, reference)
    return Image(
        reference,
        found["SQUASH_FILE"],
        str(found["ENROOT_URI"]),
        str(found["IMAGE_IMPORT"]),
        found["IMAGE_LOCK_TIMEOUT"],
    )


def add_image(plan: Plan, declared: Declared, index: int, image: Image, job_id: str = "") -> None:
    """A compute node imports within the job's allocation if there is one, and else in one of its own."""
    plan.images.append(image)
    if image.file is None:
        return
    arguments = (image.uri, image.file, str(image.lock_timeout))
    if image.how == "pre-staged":
        plan.add(index, "import", "image::expect", image.file, via=IN_SHELL)
    elif image.how == "login":
        plan.add(index, "import", "image::import", *arguments)
    elif job_id:
        plan.add(index, "import", "image::import", *arguments, "srun", f"--jobid={job_id}")
    else:
        srun = ["srun", *slurm_options(declared, declared.calls[index], with_size=False)]
        size = ("--nodes=1", "--ntasks=1", f"--time={_IMPORT_MINUTES}")
        plan.add(index, "import", "image::import_unless_whole", *arguments, *srun, *size)


def own_step(index: int, stage: str, call: Call, via: tuple[str, ...] = AS_CHILD) -> Step:
    """Return the step for a command that the launcher names, with the text of each function it reaches."""
    used: dict[str, str] = {}
    pending = list(call.arguments)
    while pending:
        name = pending.pop()
        if name in call.functions and name not in used:
            used[name] = call.functions[name]
            pending += re.findall(r"[\w:.-]+", used[name])
    source = "".join(f"{name} ()\n{body}" for name, body in sorted(used.items()))
    return Step(index, stage, tuple(call.arguments), via, source)


def add_own_steps(plan: Plan, declared: Declared, index: int, name: str, stage: str) -> None:
    plan.steps += [own_step(index, stage, call) for call in declared.named(name, index)]


def add_after_results(plan: Plan, declared: Declared, index: int) -> None:
    add_own_steps(plan, declared, index, "job::after_results", "after-results")


def require_result_name(declared: Declared, call: Call) -> None:
    """The workflows always set it, and a dry run does without."""
    if not (declared.is_dry or call.variables.get("RESULT_FILENAME")):
        raise Refusal("variable is not set: RESULT_FILENAME")


def prepared(call: Call, name: str, by: str) -> str:
    """Return a variable that an earlier call has set."""
    if name not in call.variables:
        raise Refusal(f"{call.name} needs {by} before it")
    return call.variables[name]
