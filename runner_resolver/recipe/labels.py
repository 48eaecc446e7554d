"""Whether a job's result would get a true label.

The job's variables label the published result, but its recipe decides what runs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import WARNING, About, Finding, Rule
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.lookup.images import squash_file
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import container_aliases
from runner_resolver.recipe.fields import convert, is_true
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.roles import Role
from runner_resolver.recipe.variants import Recipe

# Their product is a worker's GPUs. On several nodes, each has its role's name before it.
_SIZES = ("TP", "PP_SIZE", "PCP_SIZE")


class Pool(NamedTuple):
    """The workers of one role, as a job's variables describe them. On a single node, `role` is empty."""

    role: str
    workers: int
    gpus: int
    ep: int
    has_dp: bool


def check_labels(verdict: Verdict, site: Site) -> list[Finding]:
    """A label that the job leaves unsaid cannot be false, and an eval publishes no throughput."""
    recipe, job = verdict.recipe, site.job
    found = list(_image(recipe, site))
    if not job.is_on("EVAL_ONLY"):
        found += [*_lengths(recipe, job), *_gpus(verdict, job)]
    return found


def pools_of(job: Job, roles: Sequence[Role]) -> list[Pool]:
    """Return the job's roles that have workers, or none if it does not give all of their sizes."""
    if job.is_on("IS_MULTINODE"):
        pools = [
            _pool(job, role, f"{role.upper()}_", workers="NUM_WORKERS", ep="EP", dp="DP_ATTN")
            for role in ("prefill", "decode")
        ]
    else:
        pools = [_pool(job, "", "", workers="", ep="EP_SIZE", dp="DP_ATTENTION")]
    if None in pools:
        return []
    working = [pool for pool in pools if pool and pool.workers]
    return working if _divides_throughput(job) else [_with_all_ranks(pool, roles) for pool in working]


def has_known_size(verdict: Verdict) -> bool:
    """A recipe that leaves its size open has a finding that says so."""
    roles = verdict.resources.roles if verdict.resources else []
    is_open = any(finding.rule == rules.GPUS_PER_NODE for finding in verdict.findings)
    return bool(roles) and not is_open and all(role.workers * role.gpus for role in roles)


def total_gpus(parts: Sequence[Pool | Role]) -> int:
    return sum(part.workers * part.gpus for part in parts)


def layout_text(parts: Sequence[Pool | Role]) -> str:
    return " + ".join(f"{part.workers} x {part.gpus}" for part in parts)


def _image(recipe: Recipe, site: Site) -> Iterator[Finding]:
    container, image = recipe.get("model", "container"), site.job.get("IMAGE")
    if not (container and image) or container in container_aliases(site):
        return
    with suppress(NoAnswer):
        if container == squash_file(site, image):
            return
        if ImageReference(container).pyxis_name() == ImageReference(image).pyxis_name():
            return
    if container != image:
        message = f"model.container is {container!r}, but the job's image is {image!r}"
        if not set(container) & set("/:"):
            message += f", and the container-aliases of {site.cluster} lack that name"
        finding = _found(rules.CONTAINER, recipe, "model.container", message, image)
        yield finding._replace(about=About.JOBS_RECIPE)


def _lengths(recipe: Recipe, job: Job) -> Iterator[Finding]:
    if job.is_on("IS_AGENTIC"):  # A replay takes its lengths from its traces.
        return
    for key in ("isl", "osl"):
        said, runs = convert(int, job.get(key.upper())), recipe.get("benchmark", key)
        if said and runs and said != convert(int, runs):
            message = f"its result is labelled {key} {said}, but the recipe runs {runs}"
            values = f"{key} {said} for {runs}"
            finding = _found(rules.SEQUENCE_LENGTH, recipe, f"benchmark.{key}", message, values)
            yield finding._replace(variable=key.upper())


def _gpus(verdict: Verdict, job: Job) -> Iterator[Finding]:
    recipe, roles = verdict.recipe, verdict.resources.roles if verdict.resources else []
    if not has_known_size(verdict) or not (pools := pools_of(job, roles)):
        return
    said, runs, key = total_gpus(pools), total_gpus(roles), roles[0].key("workers")
    truth = f"the recipe runs on {runs} ({layout_text(roles)})"
    divides = _divides_throughput(job)
    own = recipe.get("benchmark", "env") or {}
    if job.is_on("IS_AGENTIC") and job.is_on("IS_MULTINODE") and not is_true(own.get("IS_MULTINODE", True)):
        # The recipe has the result counted as a single node's, by variables that only it can set.
        divides = False
        if (divisor := math.prod(convert(int, own.get(name)) or 1 for name in _SIZES)) != runs:
            message = f"its throughput is divided by the {divisor} GPUs of benchmark.env, but {truth}"
            yield _found(rules.GPU_COUNT, recipe, "benchmark.env.TP", message, f"env {divisor} for {runs}")
    if said != runs:
        effect = "its throughput is divided by" if divides else "its row describes"
        message = f"{effect} {said} GPUs ({layout_text(pools)}), but {truth}"
        finding = _found(rules.GPU_COUNT, recipe, key, message, f"{said} for {runs}")
        # An engine may leave some of its worker's GPUs alone, and then the row may be right.
        is_doubtful = any(one.rule == rules.PARALLEL_SIZE for one in verdict.findings)
        yield finding._replace(severity=WARNING) if is_doubtful else finding


def _divides_throughput(job: Job) -> bool:
    """A multi-node result of fixed lengths takes its count of GPUs from srtctl's name for its file."""
    return job.is_on("IS_AGENTIC") or not job.is_on("IS_MULTINODE")


def _pool(job: Job, role: str, prefix: str, workers: str, ep: str, dp: str) -> Pool | None:
    """`workers`, `ep` and `dp` name variables after `prefix`. Without the first, there is one worker."""
    count = convert(int, job.get(prefix + workers)) if workers else 1
    if count == 0:
        return Pool(role, 0, 0, 1, False)
    experts, *sizes = (convert(int, job.get(prefix + name) or "1") for name in (ep, *_SIZES))
    if not job.get(f"{prefix}TP") or None in (count, experts, *sizes):
        return None
    return Pool(role, count, math.prod(sizes), experts, is_true(job.get(prefix + dp)))


def _with_all_ranks(pool: Pool, roles: Sequence[Role]) -> Pool:
    """Where nothing is divided by it, a row may give the TP of one data-parallel rank, with the EP of all."""
    fits = pool.has_dp and any((pool.workers, pool.ep) == (role.workers, role.gpus) for role in roles)
    return pool._replace(gpus=max(pool.gpus, pool.ep)) if fits else pool


def _found(rule: Rule, recipe: Recipe, key: str, message: str, values: str) -> Finding:
    line = recipe.line(*key.split("."))
    return rule.found(message, recipe.document.path, line, values=values, about=About.LABEL)
