"""The plan of a job on one node: with pyxis in an allocation or a single srun, or with Docker."""

from __future__ import annotations

from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.values import mount_problem
from runner_resolver.launch import images, steps
from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.plan import DOCKER, IN_SHELL, PYXIS, Image, Plan
from runner_resolver.launch.secrets import is_secret
from runner_resolver.lookup.directories import behind_links, blobs_mount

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


def require_mountable(path: str) -> None:
    if not path.startswith("/") or mount_problem(path):
        raise Refusal(f"not an absolute path that can be mounted: {path}")


def allocate(plan: Plan, declared: Declared, index: int) -> None:
    """The import on the node needs the job's id, so the library calls image::prepare once it has one."""
    call = declared.calls[index]
    _describe(plan, declared, index, PYXIS)
    image = images.find_image(declared.site(index), call.variables["IMAGE"])
    options = _allocation(declared, index)
    steps.add_caches(plan, declared, index)
    if image.how != "compute":
        images.add_image(plan, declared, index, image)
    plan.add(index, "queue", "salloc", *options, "--no-shell", *call.arguments, via=("slurm::allocate",))


def run(plan: Plan, declared: Declared, index: int) -> None:
    call = declared.calls[index]
    job_id, copy = call.variables.get("JOB_ID", ""), None
    if call.name == "single::run_on_copy":
        if not job_id:
            raise Refusal(f"{call.name} needs single::allocate before it")
        copy = f"{call.variables.get('NODE_TMPDIR') or '/tmp'}/inferencex-{job_id}"
    mounts = _describe(plan, declared, index, PYXIS, copy)
    options = [f"--jobid={job_id}"] if job_id else _allocation(declared, index)
    site = declared.site(index)
    options += site.texts(site.facts.slurm.srun_options)
    image = next((image for image in plan.images if image.reference == call.variables["IMAGE"]), None)
    if image is None:
        image = images.find_image(declared.site(index), call.variables["IMAGE"])
        steps.add_caches(plan, declared, index)
        images.add_image(plan, declared, index, image, job_id)
    if not job_id:
        plan.add(index, "run", "common::at_exit", "slurm::cancel", via=IN_SHELL)
    if copy:
        plan.add(index, "prepare", "node::send_workspace", job_id, copy)
        plan.add(index, "prepare", "common::at_exit", "node::fetch_results", job_id, copy, via=IN_SHELL)

    values = {name: call.variables.get(name) for name in ("PORT", *declared.words("single::export", index))}
    if unset := [name for name, value in values.items() if value is None]:
        raise Refusal(f"variable is not set: {unset[0]}")
    # A value with a comma cannot be listed, and ALL carries it.
    exported = [f"{name}={value}" for name, value in values.items() if "," not in str(value)]
    container = (
        f"--container-image={image.file or image.uri.removeprefix('docker://')}",
        f"--container-mounts={','.join(mounts)}",
        f"--container-workdir={call.variables['WORKDIR']}",
        "--no-container-entrypoint",
        f"--export={','.join(['ALL', *exported])}",
    )
    plan.container_env = _container_env(declared, index, list(values))
    via = ("slurm::run", ",".join(plan.container_env))
    plan.add(index, "run", "srun", *options, *container, *call.arguments, "bash", str(plan.script), via=via)
    if copy:
        plan.add(index, "results", "node::fetch_results", job_id, copy)
    plan.add(index, "results", "results::require", via=IN_SHELL)
    steps.add_after_results(plan, declared, index)


def _allocation(declared: Declared, index: int) -> list[str]:
    site = declared.site(index)
    options = steps.slurm_options(declared, declared.calls[index], with_size=True)
    return [*options, *site.texts(site.facts.slurm.salloc_options)]


def _container_env(declared: Declared, index: int, listed: list[str]) -> list[str]:
    """Return the job's own variables, and those that the launch has set. No image holds a secret of ours."""
    call = declared.calls[index]
    added = (name for name in call.exported if call.variables[name] != declared.environment.get(name))
    names = call.exported.intersection({*listed, *_JOB_VARIABLES.split(), *declared.told, *added})
    return sorted(name for name in names.difference(_THE_IMAGES_OWN, steps.SHELLS_OWN) if not is_secret(name))


def run_docker(plan: Plan, declared: Declared, index: int) -> None:
    call = declared.calls[index]
    name, *own = call.arguments
    mounts = _describe(plan, declared, index, DOCKER)
    reference = call.variables["IMAGE"]
    image = ImageReference(reference).text.replace("#", "/", 1)
    plan.images.append(Image(reference, None, f"docker://{image}", "direct"))
    passed = [*_JOB_VARIABLES.split(), *declared.words("docker::pass", index)]
    options = ["--rm", f"--name={name}", *_DOCKER_OPTIONS.split()]
    if declared.named("docker::use_nvidia_gpus", index):
        passed.append("CUDA_VISIBLE_DEVICES")
        options += ["--runtime=nvidia", f"--gpus={call.variables['GPU_COUNT']}"]
    options += own
    options += [word for mount in mounts for word in ("-v", mount)]
    passed += [f"PORT={call.variables.get('PORT', '')}", *_DOCKER_SETTINGS]
    options += [word for variable in passed for word in ("-e", variable)]
    options += ["-w", call.variables["WORKDIR"], "--entrypoint=/bin/bash"]
    steps.add_caches(plan, declared, index)
    plan.add(index, "import", "node::pull_image", reference, image, via=IN_SHELL)
    plan.add(index, "run", "node::claim_container", name, via=IN_SHELL)
    plan.add(index, "run", "docker", "run", *options, image, str(plan.script))
    plan.add(index, "results", "results::require", via=IN_SHELL)
    steps.add_after_results(plan, declared, index)


def _describe(plan: Plan, declared: Declared, index: int, kind: str, copy: str | None = None) -> list[str]:
    """Fill in what the launcher has declared so far. Return the mounts as SOURCE:TARGET."""
    call = declared.calls[index]
    plan.kind = kind
    plan.script = steps.prepared(call, "SCRIPT", "single::prepare")
    plan.slurm = steps.slurm_of(call) if kind == PYXIS else None
    workspace = copy or steps.prepared(call, "HOST_WORKDIR", "single::prepare")
    pairs = [(workspace, call.variables["WORKDIR"])]
    for mount in declared.named("single::mount", index):
        source, target = mount.arguments
        is_checkpoint = source == call.variables.get("MODEL_PATH")
        real = behind_links(declared.site(index), source) if is_checkpoint else source
        if (blobs := blobs_mount(real, target)) and blobs not in pairs:
            pairs.append(blobs)
        pairs.append((source, target))
    for pair in pairs:
        for path in pair:
            require_mountable(path)
    plan.mounts = {target: source for source, target in pairs}
    return [":".join(pair) for pair in pairs]
