"""The images that a cluster's jobs need, from the plans that their real launchers give."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, ResolverError
from runner_resolver.base.findings import ERROR, Progress
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.fleet.checkout import Checkout
from runner_resolver.fleet.masters import Benchmark
from runner_resolver.fleet.pruning import neighbours
from runner_resolver.fleet.runners import runners_of_label
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch.plan import Image, Plan
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import FLAGS, Job
from runner_resolver.lookup.probe import PRESENT
from runner_resolver.lookup.scheduler import cluster_variable
from runner_resolver.lookup.site import Site

_FILE_NAME = re.compile(r"[^/\s\"'=,:]+\.sqsh")


class Need(NamedTuple):
    image: Image
    file: str
    is_node_local: bool


class Needs(NamedTuple):
    """`names` are those of all squash files that any plan mentions.

    `refused` tells of the jobs that cannot start, and `unplanned` of those of which nothing is known.
    """

    importer: str
    jobs: int
    images: list[Need]
    names: set[str]
    refused: list[str]
    unplanned: list[str]
    unread_recipes: int


def needs_of(
    checkout: Checkout,
    benchmarks: list[Benchmark],
    site: Site,
    environment: Mapping[str, str],
    progress: Progress,
    with_neighbours: bool,
) -> Needs:
    """`with_neighbours` adds the clusters whose images have the same directory, and maybe the same disk."""
    config = site.config
    clusters = {site.cluster, *(one.cluster for one in neighbours(site) if with_neighbours)}
    reached = {label: runners_of_label(config, label) for label in {one.label for one in benchmarks}}
    jobs, unread = checkout.jobs([one for one in benchmarks if clusters & {*reached[one.label].values()}])
    jobs = [job for job in jobs if job.cluster in clusters]
    if not unread and not any(job.cluster == site.cluster for job in jobs):
        raise NoAnswer(f"no job of these master files runs on {site.cluster}")
    # The operator's home and overrides count, as they do on a runner, but not a job that is in the shell.
    of_jobs = {*FLAGS, *(name for job in jobs for name in job.variables), "RESOLVER_CONFIG"} - {"USER"}
    own = {name: value for name, value in environment.items() if name not in of_jobs}
    plans = checkout.plans([job._replace(variables=own | job.variables) for job in jobs], progress)

    images: dict[tuple[str, str], Need] = {}
    names: set[str] = set()
    refused: list[str] = []
    unplanned = [f"{finding.subject}: {finding.message}" for finding in unread]
    for job, plan in zip(jobs, plans):
        if plan is None:
            launcher = checkout.launcher(job.runner)
            unplanned.append(f"{job.subject}: {launcher.path} is not run: {launcher.obstacle}")
        elif not plan.ok:
            error = next(finding for finding in plan.findings if finding.severity == ERROR)
            is_broken = error.rule in (rules.LAUNCHER_FAILS, rules.LAUNCHER_HANGS)
            kept = None if is_broken else _names_by_config(site, job, own)
            (unplanned if kept is None else refused).append(f"{job.subject}: {error.message}")
            names.update(_names(plan) if plan.images else (), kept or ())
        elif plan.kind is None:
            unplanned.append(f"{job.subject}: {plan.findings[0].message}")
        else:
            names.update(_names(plan))
            for image in plan.images:
                if image.file and plan.site:
                    need = Need(image, image.file, plan.site.is_node_local(image.file))
                    known = images.setdefault((image.file, image.uri), need)
                    if image.import_arguments and not known.image.import_arguments:
                        images[image.file, image.uri] = need
    importer = f"{checkout.launchers}/lib/import_image.sh"
    refused, unplanned = list(dict.fromkeys(refused)), list(dict.fromkeys(unplanned))
    recipes = {
        srt.submission.argument for plan in plans if plan and (srt := plan.srt_slurm) and not srt.submitted
    }
    return Needs(
        importer, len(jobs), [images[key] for key in sorted(images)], names, refused, unplanned, len(recipes)
    )


def _names_by_config(site: Site, job: SweepJob, own: dict[str, str]) -> set[str] | None:
    """Return the files that a refused job will want once it is mended, or None if the config cannot say."""
    try:
        ImageReference(job.variables["IMAGE"])
    except NoAnswer:  # No file can have been imported for it.
        return set()
    full = Site(site.config, job.cluster, Job(own | job.variables), lambda *_: PRESENT)
    try:
        references = filter(None, (job.variables["IMAGE"], cluster_variable(full, "CLUSTER_NGINX_IMAGE")))
        files = [resolve_image(full, reference)["SQUASH_FILE"] for reference in references]
    except ResolverError:
        return None
    return {file.rpartition("/")[2] for file in files if file}


def _names(plan: Plan) -> set[str]:
    """A recipe or a launcher's own step may name a file that the plan does not import."""
    recipe = plan.srt_slurm and plan.srt_slurm.submitted
    names = set(_FILE_NAME.findall(json.dumps(plan.as_json()) + (str(recipe.data) if recipe else "")))
    files = [image.file for image in plan.images]
    if (site := plan.site) and any(rule.how == "if-present" for rule in site.facts.images):
        # The plan was made for empty disks, on which such a rule gives no file.
        full = Site(site.config, site.cluster, site.job, lambda *_: PRESENT, site.moved)
        files += [resolve_image(full, image.reference)["SQUASH_FILE"] for image in plan.images]
    return names | {file.rpartition("/")[2] for file in files if file}
