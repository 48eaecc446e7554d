"""The questions that a launcher may ask for any kind of job."""

from __future__ import annotations

import os
import re

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.clusters import find_cluster
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.job import IN_DRY_RUN, Job
from runner_resolver.lookup.models import model_exports
from runner_resolver.lookup.scheduler import resolve_cluster
from runner_resolver.plan import checkpoint, requirements, shell, steps
from runner_resolver.plan.context import Context
from runner_resolver.plan.plan import IN_SHELL
from runner_resolver.plan.wire import MISMATCH, PROTOCOL
from runner_resolver.recipe.lookups import LOOKUPS

# The names under which the benchmark scripts know some directories.
_ALSO_NAMED = {
    "HF_HUB_CACHE_MOUNT": "HF_CACHE_DIR",
    "HF_HUB_CACHE_HOST_PATH": "HF_CACHE_DIR",
    "AIPERF_MMAP_CACHE_HOST_PATH": "AIPERF_CACHE_DIR",
    "DYNAMO_WHEELS_CACHE_HOST_PATH": "DYNAMO_WHEELS_DIR",
}


def load(context: Context) -> None:
    launch, plan = context.launch, context.plan
    protocol, launcher, launch.directory = context.arguments
    if protocol != str(PROTOCOL):
        raise NoAnswer(MISMATCH)
    launch.shell = context.call.process
    prefix = launcher.rpartition("launch_")[2].removesuffix(".sh")
    job = Job(context.variables)
    launch.is_dry = job.is_on("DRY_RUN")
    requirements.require_job(job, launch.is_dry)
    if launch.is_dry:
        if (unset := requirements.unset_in_dry_run(job)) and not launch.is_check:
            context.answer.append(shell.log(f"warning: a real launch would also need {', '.join(unset)}"))
        # Not in a real launch, since a job removes what the last one left in its workspace.
        defaults = {"RUNNER_NAME": f"{prefix}_0", "GITHUB_WORKSPACE": "."}
        job = job.replace(**{name: value for name, value in defaults.items() if name in unset})
    launch.runner, workspace = job.get("RUNNER_NAME"), job.raw("GITHUB_WORKSPACE") or ""
    launch.workspace = os.path.normpath(os.path.join(launch.directory, workspace))
    if not os.path.isdir(launch.workspace):
        raise NoAnswer(f"GITHUB_WORKSPACE is not a directory: {workspace}")
    if not launch.runner.startswith(prefix):
        raise NoAnswer(f"this launcher is for {prefix}, not for: {launch.runner}")
    if not re.fullmatch(r"[A-Za-z0-9_.+-]+", launch.runner):
        raise NoAnswer(f"RUNNER_NAME is not a plain name: {launch.runner}")
    if "/" in (job.raw("RESULT_FILENAME") or ""):
        raise NoAnswer(f"RESULT_FILENAME holds a slash: {job.raw('RESULT_FILENAME')}")
    job.check_switches()
    plan.cluster = launch.cluster = find_cluster(launch.inputs.config, job, launch.inputs.cluster)
    plan.site = context.site

    own = {"RUNNER_NAME": launch.runner, "GITHUB_WORKSPACE": launch.workspace}
    own |= {"GPU_COUNT": count} if (count := gpu_count(job)) else {}
    site = context.site.with_job(**own)
    scenario = "agentic" if job.is_on("IS_AGENTIC") else "fixed"
    plan.workload = "/".join([*map(site.value, ("MODEL_PREFIX", "PRECISION", "FRAMEWORK")), scenario])
    context.answer.append(shell.command("cd", "--", launch.workspace))
    context.export({**own, IN_DRY_RUN: "1" if launch.is_dry else None})
    context.tell(resolve_cluster(site))
    _paths(context)
    context.assign(JOB=plan.workload)
    context.answer.append(shell.log(f"{plan.workload} on {launch.cluster}"))


def gpu_count(job: Job) -> str:
    count = "" if job.is_on("IS_MULTINODE") else job.get("GPU_COUNT") or job.get("TP")
    if count and not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise NoAnswer(f"GPU_COUNT is not a positive whole number: {count}")
    return count


def _paths(context: Context) -> None:
    found = resolve_paths(context.site)
    context.tell(found | {name: found[key] for name, key in _ALSO_NAMED.items() if found.get(key)})


def model(context: Context) -> None:
    context.launch.has_model, context.plan.site = True, context.site
    choice = context.plan.choice = checkpoint.choose(context.site)
    context.tell(model_exports(context.site, choice))


def _power_lane(context: Context) -> None:
    context.export(LOOKUPS["power lane"](context.site))


# The lookups of whose answers the launch makes more than variables of the launcher's.
_OWN_WAY = {"model": model, "paths": _paths, "power lane": _power_lane}


def resolve(context: Context) -> None:
    site, words = context.site, context.arguments
    name = " ".join(words)
    if name in _OWN_WAY:
        _OWN_WAY[name](context)
        return
    if name in LOOKUPS:
        context.tell(LOOKUPS[name](site))
        return
    # With operands or flags of its own, a lookup is for the command line to read.
    if words[0] == "model":
        context.launch.has_model, context.plan.site = True, site
    context.answer.append(shell.command("resolver::load", *words, *_flags(context)))


def ask(context: Context) -> None:
    """In a dry run the resolver itself skips a command that would change something, so the plan lists it."""
    context.step("prepare", IN_SHELL, shell.RESOLVER, *context.arguments)
    context.answer.append(shell.command(shell.RESOLVER, *context.arguments, *_flags(context)))


def _flags(context: Context) -> list[str]:
    launch = context.launch
    return [
        f"--cluster={launch.cluster}",
        f"--current-model-path={launch.environment.get('MODEL_PATH', '')}",
        *(f"--dir={key}={path}" for key, path in launch.moved.items()),
    ]


def move_directory(context: Context) -> None:
    key, path = context.arguments
    context.launch.moved = {**context.launch.moved, key: path}
    _paths(context)


def options(context: Context) -> None:
    name, *rest = context.arguments
    if not name.isidentifier():
        raise NoAnswer(f"{context.call.name} needs the name of an array, not: {name}")
    if rest not in ([], [""], ["all"]):
        context.blame_launcher(
            rules.IDLE_CALL, f"{context.call.name} knows only `all`, so it ignores: {rest[0]}"
        )
    context.answer.append(shell.array(name, *steps.slurm_options(context, rest == ["all"])))
