"""The plan of a job on one node: with pyxis in an allocation or a single srun, or with Docker."""

from __future__ import annotations

import os

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.values import mount_problem
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.link_mounts import link_mounts
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.plan import checkpoint, steps
from runner_resolver.plan.context import Context
from runner_resolver.plan.declarations import Declarations
from runner_resolver.plan.plan import IN_SHELL, ONCE, OPEN_ENDED, PYXIS, How, Image, Step
from runner_resolver.plan.questions import gpu_count
from runner_resolver.record.secrets import is_secret

# A container gets these by name, so that no value is ever on a command line.
_JOB_VARIABLES = """
    HF_TOKEN HF_HUB_CACHE MODEL TP PP_SIZE DCP_SIZE PCP_SIZE GPU_COUNT CONC MAX_MODEL_LEN ISL OSL
    RUN_EVAL EVAL_ONLY RUNNER_TYPE RESULT_FILENAME RANDOM_RANGE_RATIO
    PROFILE SGLANG_TORCH_PROFILER_DIR VLLM_TORCH_PROFILER_DIR VLLM_RPC_TIMEOUT
"""
_DOCKER_SETTINGS = ("PYTHONPYCACHEPREFIX=/tmp/pycache/", "CUDA_DEVICE_ORDER=PCI_BUS_ID")
_DOCKER_OPTIONS = "--network=host --ipc=host --privileged --ulimit memlock=-1 --ulimit stack=67108864"
# What finds an image's own programs and libraries stays as the image has it.
_THE_IMAGES_OWN = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "HOME")


def prepare(context: Context) -> None:
    steps.require_no_recipe(context)
    site, cluster = context.site, context.launch.cluster
    job, has = site.job, gpus_per_node(site)
    if job.is_on("IS_MULTINODE"):
        raise NoAnswer(
            "single::prepare runs no multi-node jobs; test job::is_multinode before it in the launcher"
        )
    if not (count := gpu_count(job)):
        raise NoAnswer("a single-node job needs TP or GPU_COUNT; another needs IS_MULTINODE=true")
    if has and int(count) > has:
        raise NoAnswer(f"a node of {cluster} has {has} GPUs, but the job asks for: {count}")
    script = context.declared.script or _own_script(context)
    steps.require_script(context, script)
    require_mountable(context.launch.workspace)
    context.launch.declared = context.declared._replace(script="")  # It has become SCRIPT.
    context.assign(SCRIPT=script)
    context.tell(resolve_image(site, job.get("IMAGE")))
    context.export({"PORT": "8888"})


def _own_script(context: Context) -> str:
    job = context.site.job
    scenario = "agentic/" if job.is_on("IS_AGENTIC") else "fixed_seq_len/"
    folder = f"{steps.SCRIPTS}/single_node/{context.variables.get('SCENARIO_SUBDIR', scenario)}"
    stem = f"{folder}{steps.script_name(job)}_{context.arguments[0]}"
    end = "_mtp.sh" if job.get("SPEC_DECODING") == "mtp" else ".sh"
    if (method := job.get("SPEC_DECODING")) not in ("", "none", "mtp"):
        context.report(rules.SPEC_DECODING, f"SPEC_DECODING is {method!r}, so the script without _mtp runs")
    script = f"{stem}_{job.get('FRAMEWORK')}{end}"
    # A script without a framework in its name is SGLang's or vLLM's, never another engine's.
    if job.get("FRAMEWORK") in ("sglang", "vllm") and not os.path.isfile(
        f"{context.launch.workspace}/{script}"
    ):
        return stem + end
    return script


def require_mountable(path: str) -> None:
    if not path.startswith("/") or mount_problem(path):
        raise NoAnswer(f"not an absolute path that can be mounted: {path}")


def allocate(context: Context) -> None:
    context.plan.kind = PYXIS
    _describe(context)
    image = steps.find_image(context.site, context.variables["IMAGE"])
    options = _allocation(context)
    steps.add_caches(context)
    if image.how != "compute":
        steps.add_image(context, image)
    elif not any(one.reference == image.reference for one in context.plan.images):
        # The import on the node needs the job's id, so the library asks for it once it has one.
        context.assign(_to_import=image.reference)
    context.step("queue", How(via=("slurm::allocate",)), "salloc", *options, "--no-shell", *context.arguments)


def on_node(context: Context) -> None:
    if context.arguments[1] == "--jobid=":
        raise NoAnswer(f"{context.call.name} needs an allocation before it")
    steps.add_own(context, Step("own", context.arguments, ONCE, source=""))


def run_on_copy(context: Context) -> None:
    variables = context.variables
    run(context, f"{variables.get('NODE_TMPDIR') or '/tmp'}/inferencex-{variables['JOB_ID']}")


def run(context: Context, copy: str | None = None) -> None:
    """`copy` is the folder on the node that gets the workspace."""
    plan, site, variables = context.plan, context.site, context.variables
    job_id, mounts = variables.get("JOB_ID", ""), _describe(context, copy)
    options = [f"--jobid={job_id}"] if job_id else _allocation(context)
    options += site.texts(site.facts.slurm.srun_options)
    image = next((image for image in plan.images if image.reference == variables["IMAGE"]), None)
    if image is None:
        image = steps.find_image(site, variables["IMAGE"])
        steps.add_caches(context)
        steps.add_image(context, image, job_id)
    if not job_id:
        steps.cancel_at_exit(context)
    fetch = ("node::fetch_results", job_id, copy) if copy else None
    if fetch:
        context.step("prepare", ONCE, "node::send_workspace", *fetch[1:])
        context.step("prepare", IN_SHELL, steps.AT_EXIT, *fetch)

    values = {name: variables.get(name) for name in ("PORT", *context.declared.exported)}
    if unset := [name for name, value in values.items() if value is None]:
        raise NoAnswer(f"variable is not set: {unset[0]}")
    # A value with a comma cannot be listed, and a secret must not be. ALL carries them.
    listed = [name for name, value in values.items() if "," not in str(value) and not is_secret(name)]
    exported = [f"{name}={values[name]}" for name in listed]
    options += [
        f"--container-image={image.file or image.uri.removeprefix('docker://')}",
        f"--container-mounts={','.join(mounts)}",
        f"--container-workdir={variables['WORKDIR']}",
        "--no-container-entrypoint",
        f"--export={','.join(['ALL', *exported])}",
    ]
    plan.container_env = _container_env(context, list(values))
    if any(word.startswith("--container-name") for word in (*options, *context.arguments)):
        raise NoAnswer("remove --container-name: pyxis would run that container in place of a newer image")
    how = How(via=("slurm::run", ",".join(plan.container_env)), shows_itself=True)
    context.step("run", how, "srun", *options, *context.arguments, "bash", str(plan.script))
    if fetch:
        context.step("results", OPEN_ENDED, *fetch)
    steps.add_results(context)


def _allocation(context: Context) -> list[str]:
    site = context.site
    return [*steps.slurm_options(context, with_size=True), *site.texts(site.facts.slurm.salloc_options)]


def _container_env(context: Context, listed: list[str]) -> list[str]:
    """Return the job's own variables, and those that the launch has set.

    An old pyxis gets their values on a command line. No image holds a secret of ours, so those stay out.
    """
    names = {*listed, *_JOB_VARIABLES.split(), *context.launch.told, *context.plan.environment}
    names = (names & context.call.exported).difference(_THE_IMAGES_OWN, steps.SHELLS_OWN)
    return sorted(name for name in names if not is_secret(name))


def use_nvidia_gpus(context: Context) -> Declarations:
    count = int(gpu_count(Job(context.variables)) or 0)
    context.export({"CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count)))})
    return Declarations(has_nvidia_gpus=True)


def run_docker(context: Context) -> None:
    plan, declared, variables = context.plan, context.declared, context.variables
    name, *own = context.arguments
    mounts, reference = _describe(context), variables["IMAGE"]
    image = ImageReference(reference).text.replace("#", "/", 1)
    plan.images.append(Image(reference, None, f"docker://{image}", "direct"))
    passed = [*_JOB_VARIABLES.split(), *declared.passed]
    options = ["--rm", f"--name={name}", *_DOCKER_OPTIONS.split()]
    if declared.has_nvidia_gpus:
        passed.append("CUDA_VISIBLE_DEVICES")
        options += ["--runtime=nvidia", f"--gpus={variables['GPU_COUNT']}"]
    # Unlike pyxis, Docker gives a container only the variables that are named.
    named = {word.partition("=")[0] for word in (*passed, *own)}.union(_THE_IMAGES_OWN)
    wanted = (*declared.exported, *filter(variables.get, context.site.facts.environment))
    passed += [variable for variable in dict.fromkeys(wanted) if variable not in named]
    passed += [f"PORT={variables.get('PORT', '')}", *_DOCKER_SETTINGS]
    options += own
    options += [word for mount in mounts for word in ("-v", mount)]
    options += [word for variable in passed for word in ("-e", variable)]
    options += ["-w", variables["WORKDIR"], "--entrypoint=/bin/bash"]
    if context.site.facts.has_slurm:
        context.report(
            rules.IDLE_SETTING, "the config's settings under 'slurm' have no effect on a Docker job"
        )
    steps.add_caches(context)
    context.step("import", IN_SHELL, "node::pull_image", reference, image)
    context.step("run", IN_SHELL, "node::claim_container", name)
    context.step("run", OPEN_ENDED, "docker", "run", *options, image, str(plan.script))
    steps.add_results(context)


def _describe(context: Context, copy: str | None = None) -> list[str]:
    """Fill in what the launcher has declared so far. Return the mounts as SOURCE:TARGET."""
    plan, variables = context.plan, context.variables
    plan.script = context.declared.script or variables["SCRIPT"]
    if context.declared.script:
        steps.require_script(context, plan.script)
    checkpoint.add_step(context)
    wanted = steps.placement(context) if plan.kind == PYXIS else None
    if not (plan.slurm and variables.get("JOB_ID")):
        plan.slurm = wanted
    elif wanted != plan.slurm:
        context.blame_launcher(
            rules.TOO_LATE, "Slurm's settings have changed since the allocation, which keeps its own"
        )
    pairs = [(copy or context.launch.workspace, variables["WORKDIR"])]
    pairs += [(source, target) for source, target in context.declared.mounts]
    checkpoints = [value for name, value in variables.items() if name.endswith("MODEL_PATH")]
    checkpoints += [source for source, _ in pairs if "/snapshots/" in source]
    for path in dict.fromkeys(checkpoints):
        pairs += link_mounts(context.site, path, pairs)
    for pair in pairs:
        for path in pair:
            require_mountable(path)
    plan.mounts = {target: source for source, target in pairs}
    return [":".join(pair) for pair in pairs]
