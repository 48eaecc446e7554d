"""The parts of a plan that every kind of job shares: Slurm's options, caches and own steps."""

from __future__ import annotations

import re

from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.plan import AS_CHILD, IN_SHELL, Placement, Plan, Step
from runner_resolver.launch.wire import Call
from runner_resolver.lookup.directories import to_create

# Variables that the shell and the library keep up by themselves.
SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL", "USER")
# Slurm's option, and the variable of the `cluster` lookup that a launcher may have changed since.
_PLACE = {"partition": "SLURM_PARTITION", "account": "SLURM_ACCOUNT", "exclude": "CLUSTER_EXCLUDE"}
_SIZE = {
    "gres": "CLUSTER_GRES",
    "mem": "CLUSTER_MEMORY",
    "cpus-per-task": "CLUSTER_CPUS_PER_TASK",
    "time": "CLUSTER_TIME_LIMIT",
}
# The variable behind each field of a plan's `Slurm`.
SLURM_FIELDS = {
    "partition": "SLURM_PARTITION",
    "account": "SLURM_ACCOUNT",
    "time_limit": "CLUSTER_TIME_LIMIT",
}


def slurm_of(call: Call) -> Placement | None:
    if not call.variables.get("CLUSTER_GRES"):
        return None
    return Placement(**{field: call.variables.get(name) or None for field, name in SLURM_FIELDS.items()})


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
        plan.add(index, "prepare", "node::create_caches", *caches, via=IN_SHELL)


def own_step(index: int, stage: str, call: Call, via: tuple[str, ...] = AS_CHILD) -> Step:
    """Return the step for a launcher's own command, with the functions and variables that it uses."""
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
