"""The calls whose answers a launcher needs before it can go on declaring. Each returns shell code."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from runner_resolver.base.errors import NoAnswer
from runner_resolver.launch import one_node, recipe_checks, shell
from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.steps import slurm_options
from runner_resolver.launch.wire import PROTOCOL, Call
from runner_resolver.lookup.clusters import find_cluster
from runner_resolver.lookup.directories import resolve_paths
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.lanes import resolve_producer
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.scheduler import gpus_per_node, resolve_cluster
from runner_resolver.lookup.submitted import (
    as_srt_job,
    find_submission,
    optional_submission,
    recipe_variable,
    resolve_lane,
    resolve_recipe,
    with_power,
)

if TYPE_CHECKING:
    from runner_resolver.lookup.site import Exports

_REQUIRED = ("RUNNER_NAME", "FRAMEWORK", "MODEL_PREFIX", "PRECISION", "MODEL", "IMAGE")
# The names under which the benchmark scripts know some directories.
_ALSO_NAMED = {
    "HF_HUB_CACHE_MOUNT": "HF_CACHE_DIR",
    "HF_HUB_CACHE_HOST_PATH": "HF_CACHE_DIR",
    "AIPERF_MMAP_CACHE_HOST_PATH": "AIPERF_CACHE_DIR",
    "DYNAMO_WHEELS_CACHE_HOST_PATH": "DYNAMO_WHEELS_DIR",
}
_SCRIPTS = "benchmarks"


def load(declared: Declared, call: Call) -> list[str]:
    protocol, launcher, declared.directory = call.arguments
    if int(protocol) > PROTOCOL:
        raise Refusal("these launchers need a newer resolver.pyz than this one; replace the cluster's copy")
    prefix = launcher.rpartition("launch_")[2].removesuffix(".sh")
    job = Job(call.variables)
    declared.is_dry = job.is_on("DRY_RUN")
    # Not the working directory in a real launch: a job removes what the last one left in its workspace.
    defaults = {"RUNNER_NAME": f"{prefix}_0", "GITHUB_WORKSPACE": "."} if declared.is_dry else {}
    job = job.replace(**{name: value for name, value in defaults.items() if not job.raw(name)})
    for name in (*_REQUIRED, "GITHUB_WORKSPACE"):
        if not job.raw(name):
            raise Refusal(f"variable is not set: {name}")
    declared.runner, workspace = job.get("RUNNER_NAME"), job.raw("GITHUB_WORKSPACE") or ""
    declared.workspace = os.path.normpath(os.path.join(declared.directory, workspace))
    if not os.path.isdir(declared.workspace):
        raise Refusal(f"GITHUB_WORKSPACE is not a directory: {workspace}")
    if not declared.runner.startswith(prefix):
        raise Refusal(f"this launcher is for {prefix}, not for: {declared.runner}")
    if not re.fullmatch(r"[A-Za-z0-9_.+-]+", declared.runner):
        raise Refusal(f"RUNNER_NAME is not a plain name: {declared.runner}")
    if "/" in (job.raw("RESULT_FILENAME") or ""):
        raise Refusal(f"RESULT_FILENAME holds a slash: {job.raw('RESULT_FILENAME')}")
    job.check_switches()
    declared.cluster = find_cluster(declared.surroundings.config, job, declared.surroundings.cluster)

    own = {"RUNNER_NAME": declared.runner, "GITHUB_WORKSPACE": declared.workspace, **_gpu_count(job)}
    site = declared.site(declared.now).with_job(**own)
    scenario = "agentic" if job.is_on("IS_AGENTIC") else "fixed"
    name = declared.workload = "/".join(
        [*map(site.value, ("MODEL_PREFIX", "PRECISION", "FRAMEWORK")), scenario]
    )
    return [
        shell.command("cd", "--", declared.workspace),
        *shell.exports(own),
        *_tell(declared, resolve_cluster(site)),
        *_paths(declared),
        shell.assignment("JOB", name),
        shell.log(f"{name} on {declared.cluster}"),
    ]


def _gpu_count(job: Job) -> dict[str, str]:
    count = "" if job.is_on("IS_MULTINODE") else job.get("GPU_COUNT") or job.get("TP")
    if count and not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise Refusal(f"GPU_COUNT is not a positive whole number: {count}")
    return {"GPU_COUNT": count} if count else {}


def _tell(declared: Declared, exports: Exports) -> list[str]:
    declared.told |= {name: value for name, value in exports.items() if value is not None}
    return shell.exports(exports)


def _paths(declared: Declared) -> list[str]:
    found = resolve_paths(declared.site(declared.now))
    return _tell(declared, found | {name: found[key] for name, key in _ALSO_NAMED.items() if found.get(key)})


def _model(declared: Declared) -> list[str]:
    declared.model_call = declared.now
    try:
        return _tell(declared, resolve_model(declared.site(declared.now)))
    except NoAnswer as error:
        raise Refusal(str(error), "unmapped-model") from None


def resolve(declared: Declared, call: Call) -> list[str]:
    site, words = declared.site(declared.now), call.arguments
    multinode = as_srt_job(site)
    lookups: dict[tuple[str, ...], Callable[[], list[str]]] = {
        ("model",): lambda: _model(declared),
        ("paths",): lambda: _paths(declared),
        ("cluster",): lambda: _tell(declared, resolve_cluster(site)),
        ("image",): lambda: _tell(declared, resolve_image(site, site.job.get("IMAGE"))),
        ("recipe",): lambda: _tell(declared, resolve_recipe(find_submission(multinode))),
        ("power", "lane"): lambda: shell.exports(resolve_lane(multinode, optional_submission(multinode))),
        ("power", "producer"): lambda: _tell(declared, resolve_producer(site)),
    }
    if tuple(words) in lookups:
        return lookups[tuple(words)]()
    # With operands or flags of its own, a lookup is for the command line to read.
    if words[:1] == ["model"]:
        declared.model_call = declared.now
    return [shell.command("resolver::load", *words, *_flags(declared))]


def ask(declared: Declared, call: Call) -> list[str]:
    return [shell.command("resolver::run", *call.arguments, *_flags(declared))]


def _flags(declared: Declared) -> list[str]:
    return [
        f"--cluster={declared.cluster}",
        f"--current-model-path={declared.environment.get('MODEL_PATH', '')}",
        *(f"--dir={key}={path}" for key, path in declared.moved.items()),
    ]


def move_directory(declared: Declared, call: Call) -> list[str]:
    key, path = call.arguments
    declared.moved = {**declared.moved, key: path}
    return _paths(declared)


def options(declared: Declared, call: Call) -> list[str]:
    array, *rest = call.arguments
    if not array.isidentifier():
        raise Refusal(f"slurm::options needs the name of an array, not: {array}")
    return [f"{array}=({shell.command(*slurm_options(declared, call, rest == ['all']))})"]


def prepare_single(declared: Declared, call: Call) -> list[str]:
    recipe_checks.require_recipe_is_used(declared, declared.now)
    site = declared.site(declared.now)
    job, has = site.job, gpus_per_node(site)
    if job.is_on("IS_MULTINODE"):
        raise Refusal(f"this cluster runs no multi-node jobs: {declared.cluster}")
    count = _gpu_count(job).get("GPU_COUNT")
    if not count:
        raise Refusal("a single-node job needs TP or GPU_COUNT; another needs IS_MULTINODE=true")
    if has and int(count) > has:
        raise Refusal(f"a node of {declared.cluster} has {has} GPUs, but the job asks for: {count}")
    folder = call.variables.get(
        "SCENARIO_SUBDIR", "agentic/" if job.is_on("IS_AGENTIC") else "fixed_seq_len/"
    )
    stem = f"{_SCRIPTS}/single_node/{folder}{_script_name(job)}_{call.arguments[0]}"
    end = "_mtp.sh" if job.get("SPEC_DECODING") == "mtp" else ".sh"
    if (method := job.get("SPEC_DECODING")) not in ("", "none", "mtp"):
        declared.warn("spec-decoding", f"SPEC_DECODING is {method!r}, so the script without _mtp runs")
    script = f"{stem}_{job.get('FRAMEWORK')}{end}"
    # A script without a framework in its name is SGLang's or vLLM's, never another engine's.
    if job.get("FRAMEWORK") in ("sglang", "vllm") and not os.path.isfile(f"{declared.workspace}/{script}"):
        script = stem + end
    script = call.variables.get("SCRIPT_OVERRIDE") or script
    _require_script(declared, script)
    one_node.require_mountable(declared.workspace)
    image = _tell(declared, resolve_image(site, job.get("IMAGE")))
    return [shell.assignment("SCRIPT", script), *image, "export PORT=8888"]


def find_script(declared: Declared, call: Call) -> list[str]:
    recipe_checks.require_recipe_is_used(declared, declared.now)
    job, (suffix, folder) = declared.site(declared.now).job, call.arguments
    if not job.is_on("IS_MULTINODE"):
        raise Refusal(f"this framework runs only multi-node jobs: {job.get('FRAMEWORK')}")
    script = f"{_SCRIPTS}/multi_node/{folder}{_script_name(job)}_{suffix}.sh"
    _require_script(declared, script)
    return [shell.assignment("SCRIPT", script)]


def _script_name(job: Job) -> str:
    return f"{(job.get('EXP_NAME') or job.get('MODEL_PREFIX')).partition('_')[0]}_{job.get('PRECISION')}"


def require_script(declared: Declared, call: Call) -> list[str]:
    _require_script(declared, call.arguments[0])
    return []


def _require_script(declared: Declared, script: str) -> None:
    """In a workspace without any benchmark script, a dry run only warns, so that it works on any machine."""
    if os.path.isfile(os.path.join(declared.workspace, script)):
        return
    known = declared.surroundings.has_scripts
    if not declared.is_dry or (has_scripts(declared.workspace) if known is None else known):
        raise Refusal(f"benchmark script does not exist: {script}", "missing-script")
    declared.warn("no-scripts", f"benchmark script does not exist here: {script}")


def has_scripts(workspace: str) -> bool:
    walk = os.walk(os.path.join(workspace, _SCRIPTS))
    return any(name.endswith(".sh") for _, _, names in walk for name in names)


def require_mountable(declared: Declared, call: Call) -> list[str]:
    one_node.require_mountable(call.arguments[0])
    return []


def use_nvidia_gpus(declared: Declared, call: Call) -> list[str]:
    count = _gpu_count(Job(call.variables)).get("GPU_COUNT", "0")
    return shell.exports({"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(int(count))))})


def prepare_srt(declared: Declared, call: Call) -> list[str]:
    site, frameworks = declared.site(declared.now), call.arguments
    job = site.job
    if not (job.is_on("IS_MULTINODE") or job.get("SRT_RECIPE")):
        raise Refusal(f"this cluster runs only jobs with IS_MULTINODE=true: {declared.cluster}")
    if job.get("FRAMEWORK") not in frameworks:
        raise Refusal(f"multi-node jobs here use one of {' '.join(frameworks)}, not: {job.get('FRAMEWORK')}")
    submission = declared.submission = find_submission(site, declared.surroundings.recipes)
    if os.path.isabs(submission.file):
        raise Refusal(f"{recipe_variable(site)} must be relative to the srt-slurm clone: {submission.file}")
    power = resolve_lane(site, submission)
    # Power comes first, since a power job may have another checkpoint.
    declared.sites[declared.now] = with_power(site, submission)
    workspace = declared.workspace
    return [
        *shell.exports(resolve_recipe(submission) | power),
        *_model(declared),
        *shell.exports({"CONFIG_FILE": submission.argument, "INFMAX_WORKSPACE": workspace}),
        shell.assignment("SRT_CLONE", f"{workspace}/srt-slurm"),
        shell.assignment("SRT_WORKLOAD", "x".join(call.variables.get(name, "") for name in ("ISL", "OSL"))),
        "SRT_HAS_FIXED_RESULTS=1",
    ]


QUESTIONS: dict[str, Callable[[Declared, Call], list[str]]] = {
    "job::load": load,
    "job::resolve": resolve,
    "job::ask": ask,
    "job::move_directory": move_directory,
    "slurm::options": options,
    "common::require_script": require_script,
    "single::prepare": prepare_single,
    "single::require_mountable": require_mountable,
    "docker::use_nvidia_gpus": use_nvidia_gpus,
    "srt::prepare": prepare_srt,
    "script::find": find_script,
}
