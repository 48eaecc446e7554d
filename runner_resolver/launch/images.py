"""The images of a plan, and the steps that get each onto the cluster."""

from __future__ import annotations

from runner_resolver.launch.declared import Declared
from runner_resolver.launch.plan import IN_SHELL, Image, Plan
from runner_resolver.launch.steps import slurm_options
from runner_resolver.lookup.images import IMPORTED, enroot_folders, resolve_image
from runner_resolver.lookup.site import Site

_IMPORT_MINUTES = 180


def find_image(site: Site, reference: str) -> Image:
    found = resolve_image(site, reference)
    file, uri, how = found["SQUASH_FILE"], str(found["ENROOT_URI"]), str(found["IMAGE_IMPORT"])
    if file is None or how not in IMPORTED:
        return Image(reference, file, uri, how)
    # A compute node knows what an image must run on, but the login node may be of another kind.
    arch = site.text(site.facts.slurm.arch) if how == "login" else None
    settings = [f"{name}={value}" for name, value in {"arch": arch, **enroot_folders(site)}.items() if value]
    return Image(reference, file, uri, how, (uri, file, str(found["IMAGE_LOCK_TIMEOUT"]), *settings))


def add_image(plan: Plan, declared: Declared, index: int, image: Image, job_id: str = "") -> None:
    """A compute node imports within the job's allocation if there is one, and else in one of its own."""
    plan.images.append(image)
    if image.file is None:
        return
    site = declared.site(index)
    if image.how != "compute" or not job_id:  # The login node is about to look at the file.
        plan.add(index, "import", "node::require_alive", image.file, via=IN_SHELL)
    if image.how == "pre-staged":
        plan.add(index, "import", "image::expect", image.file, via=IN_SHELL)
        return
    arguments = image.import_arguments
    if image.how == "login":
        plan.add(index, "import", "image::import", *arguments)
    elif job_id:
        plan.add(index, "import", "image::import", *arguments, "srun", f"--jobid={job_id}")
    else:
        srun = ["srun", *slurm_options(declared, declared.calls[index], with_size=False)]
        size = ("--nodes=1", "--ntasks=1", f"--time={_IMPORT_MINUTES}")
        own = site.texts(site.facts.slurm.import_options)
        plan.add(index, "import", "image::import_unless_whole", *arguments, *srun, *size, *own)
