"""The images that a cluster's jobs need, from the plans that their real launchers give."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from glob import escape, glob
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, ResolverError
from runner_resolver.base.files import MAX_FILE_BYTES, text_of
from runner_resolver.base.findings import ERROR, Finding, Progress
from runner_resolver.config.data import Config
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.placement import place_jobs
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.clusters import clusters_of_runner
from runner_resolver.lookup.job import FLAGS, Job
from runner_resolver.lookup.lanes import exporter_image
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import cluster_variable
from runner_resolver.lookup.site import Site
from runner_resolver.plan.plan import Image, Plan
from runner_resolver.plan.steps import SCRIPTS
from runner_resolver.recipe.submitted import recipe_variable
from runner_resolver.storage.sharing import Sharing

# A word of the characters that an image's reference has. It is also found in ${NAME:-word}.
_WORD = re.compile(r"\w(?:[\w.#/@-]|:\w)*")


class Need(NamedTuple):
    image: Image
    file: str
    is_node_local: bool


class Needs(NamedTuple):
    """`refused` tells of the jobs that cannot start, and `unplanned` of those of which nothing is known.

    Only pruning gets `unread_recipes` and `mentions`, which has every line and name of a squash file.
    """

    launchers: str
    jobs: int
    images: list[Need]
    refused: list[str]
    unplanned: list[str]
    mentions: str
    unread_recipes: int

    def has(self, name: str) -> bool:
        """Say whether a file's name is mentioned, and not just as the end of a longer name."""
        return bool(re.search(rf"(?<![\w.+])(?<!\w-){re.escape(name)}", self.mentions))


def needs_of(
    checkout: Checkout,
    benchmarks: list[Benchmark],
    site: Site,
    environment: Mapping[str, str],
    progress: Progress,
    sharing: Sharing | None = None,
) -> Needs:
    """Pruning must miss no job, so it gives the `sharing`, and the jobs of those clusters count too."""
    config = site.config
    for_pruning, clusters = sharing is not None, sharing.clusters if sharing else {site.cluster}
    reached = {label: runners_of_label(config, label) for label in {one.label for one in benchmarks}}
    ours = [one for one in benchmarks if clusters & {*reached[one.label].values()}]
    jobs, unread = _every_job(checkout, ours) if for_pruning else checkout.jobs(ours)
    jobs = [job for job in jobs if job.cluster in clusters]
    if not unread and not any(job.cluster == site.cluster for job in jobs):
        raise NoAnswer(f"no job of these master files runs on {site.cluster}")
    # The operator's home and overrides count, as they do on a runner, but not a job that is in the shell.
    of_jobs = {*FLAGS, *(name for job in jobs for name in job.variables), "RESOLVER_CONFIG"} - {"USER"}
    own = {name: value for name, value in environment.items() if name not in of_jobs}
    jobs = [job._replace(variables=own | job.variables) for job in jobs]

    planned: list[tuple[SweepJob, Plan]] = []
    refused: list[str] = []
    unplanned = [f"{finding.subject}: {finding.message}" for finding in unread]
    unplanned += _without_cluster(config, benchmarks) if for_pruning else ()
    for job, plan in zip(jobs, checkout.plans(jobs, progress)):
        if plan is None:
            launcher = checkout.launcher(job.runner)
            unplanned.append(f"{job.subject}: {launcher.path} is not run: {launcher.obstacle}")
            continue
        planned.append((job, plan))
        if not plan.ok:
            error = next(finding for finding in plan.findings if finding.severity == ERROR)
            is_broken = error.rule in (rules.LAUNCHER_FAILS, rules.LAUNCHER_HANGS)
            (unplanned if is_broken else refused).append(f"{job.subject}: {error.message}")
        elif plan.kind is None:
            unplanned.append(f"{job.subject}: {plan.findings[0].message}")
    mentions, unread_recipes, doubts = _all_mentions(checkout, planned) if for_pruning else ("", 0, [])
    return Needs(
        launchers=checkout.launchers,
        jobs=len(jobs),
        images=_images(plan for _, plan in planned if plan.ok and plan.kind),
        refused=list(dict.fromkeys(refused)),
        unplanned=list(dict.fromkeys(unplanned + doubts)),
        mentions=mentions,
        unread_recipes=unread_recipes,
    )


def _images(plans: Iterable[Plan]) -> list[Need]:
    """Return each file once. If one job imports what another takes as pre-staged, it can be imported."""
    needs: dict[tuple[str, str], Need] = {}
    for plan in plans:
        for image in plan.images:
            if image.file and plan.site:
                known = needs.get((image.file, image.uri))
                if not known or (image.import_arguments and not known.image.import_arguments):
                    needs[image.file, image.uri] = Need(
                        image, image.file, plan.site.is_node_local(image.file)
                    )
    return [needs[key] for key in sorted(needs)]


def _all_mentions(checkout: Checkout, planned: Planned) -> tuple[str, int, list[str]]:
    """Return the mentions, the number of unread recipes, and why the images of some jobs are not known."""
    mentions, doubts = _mentions_of_checkout(checkout), []
    recipes: set[str] = set()
    for job, plan in planned:
        # A stray space refuses a job, which needs the same image once it is mended.
        mended = {name: value.strip() for name, value in job.variables.items()}
        site = Site(checkout.config, job.cluster, Job(mended), empty_disk)
        try:
            mentions |= _mentions_of_job(plan, site, mended)
            recipes.update(_unread_recipe(checkout, plan, site))
        except ResolverError as doubt:
            doubts.append(f"{job.subject}: {doubt}")
    return "\n".join(mentions), len(recipes), doubts


def _every_job(checkout: Checkout, benchmarks: list[Benchmark]) -> tuple[list[SweepJob], list[Finding]]:
    """One runner or concurrency stands for others only if the launcher does not even name its variable."""

    @cache
    def names(runner: str, variable: str) -> bool:
        launcher = checkout.launcher(runner)
        return not launcher.obstacle and variable in launcher.text()

    return place_jobs(checkout.config, benchmarks, branches_on=names, workspace=checkout.workspace)


def _without_cluster(config: Config, benchmarks: list[Benchmark]) -> Iterator[str]:
    """Tell of the configs that may be meant for any cluster."""
    for one in benchmarks:
        if lost := [
            name for name in config.labels.get(one.label, ()) if not clusters_of_runner(config, name)
        ]:
            yield f"{one.name}: its label {one.label!r} has the runner {lost[0]}, which is in no cluster"
        elif not runners_of_label(config, one.label):
            yield f"{one.name}: its label {one.label!r} reaches no cluster"


def _mentions_of_checkout(checkout: Checkout) -> set[str]:
    """A script, or a part of the config or of a launcher that no plan has reached, may name an image too.

    A recipe's images count only through a job that uses it, as the recipes are those of all clusters.
    """
    recipes = set(map(os.path.abspath, checkout.recipes.files()))
    folders = (checkout.launchers, os.path.join(checkout.workspace, SCRIPTS))
    below = (path for folder in folders for path in glob(f"{escape(folder)}/**", recursive=True))
    found = _mentions(os.fsdecode(checkout.config.source))
    for path in recipes.union(map(os.path.abspath, below)):
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE_BYTES:
            found |= _lines_with_files(text_of(path)) if path in recipes else _mentions(text_of(path))
    return found


def _mentions_of_job(plan: Plan, site: Site, variables: dict[str, str]) -> set[str]:
    """A plan does not have all: a refused one ends early, and a script may import images by itself."""
    references = [variables["IMAGE"], *(image.reference for image in plan.images)]
    if not plan.ok:
        references += [cluster_variable(site, "CLUSTER_NGINX_IMAGE") or ""]
        references += [exporter_image(site)] if site.facts.power else []
    found = {name for reference in references if reference for name in _file_names(reference)}
    found |= _files_of_any(value for name, value in variables.items() if name.endswith("_IMAGE"))
    recipe = plan.srt_slurm and plan.srt_slurm.submitted
    said = [plan.as_json(), variables, str(recipe.data) if recipe else ""]
    return found | _mentions(json.dumps(said, indent=0, ensure_ascii=False))


def _mentions(text: str) -> set[str]:
    return _lines_with_files(text) | _files_of_any({word for word in _WORD.findall(text) if ":" in word})


def _lines_with_files(text: str) -> set[str]:
    return {line for line in text.splitlines() if ".sqsh" in line}


def _files_of_any(words: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for word in words:
        with suppress(ResolverError):  # It is no image.
            found |= _file_names(word)
    return found


def _file_names(reference: str) -> set[str]:
    """Return each name that a rule of the config, or a script, may give an image's file."""
    image = ImageReference(reference)
    names = (image.text, image.without_registry)
    return {re.sub("[/:@#]", separator, name) + ".sqsh" for name in names for separator in "_+"}


def _unread_recipe(checkout: Checkout, plan: Plan, site: Site) -> Iterator[str]:
    """Yield the job's recipe if it may be in srt-slurm, and has not been read."""
    if any(finding.rule in (rules.MISSING_RECIPE, rules.RECIPE_UNREAD) for finding in plan.findings):
        return
    if srt := plan.srt_slurm:
        if not srt.submitted:
            yield srt.submission.argument
    elif (
        not plan.ok and (recipe := site.job.get(recipe_variable(site))) and not checkout.recipes.file(recipe)
    ):
        yield recipe
