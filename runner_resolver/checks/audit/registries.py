"""Whether the images of the jobs exist."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from runner_resolver.base import process, rules
from runner_resolver.base.batches import grouped, in_threads
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, WARNING, Finding, Progress
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.scheduler import cluster_variable
from runner_resolver.lookup.site import Site
from runner_resolver.node.image_files import HUB
from runner_resolver.node.presence import PRESENT
from runner_resolver.plan.plan import Plan
from runner_resolver.scripts.reader import read

_AT_ONCE = 8
_SECONDS_FOR_ONE, _SECONDS_FOR_ALL = 30, 180
_SKOPEOS_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
# How the releases of skopeo word a registry's answer. No image's name can be taken for one of these.
_OTHER_ARCHITECTURE = re.compile("no image found in (manifest list|image index) for architecture")
_DENIED = re.compile(
    r": (denied|unauthorized)(:| |$)|authentication required|resource is denied|invalid username"
    r"|(StatusCode:|status code[a-z ]*|HTTP status:) 40[13]\b"
)
_MISSING = re.compile(
    r"reading manifest \S+ in \S+: "
    r"(manifest unknown|name unknown|StatusCode: 404|unknown: .*(not found|was deleted))"
)
_OF_MIRRORS = re.compile(r"\(Mirrors also failed: .*\]\): ")


class _Use(NamedTuple):
    """`may_be_staged` says that the job takes a file in place of the registry's image, if there is one."""

    reference: str
    job: SweepJob
    architecture: str
    may_be_staged: bool


def check(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
    first: dict[str, _Use] = {}
    for use in _uses(checkout, planned):
        if _is_bare(use.reference):
            first.setdefault(use.reference, use)
    for reference, use in first.items():
        message = "the image has neither an owner nor a tag; write it as OWNER/NAME:TAG"
        yield rules.BARE_IMAGE.found(message, *_place(checkout, use), reference)


def ask(checkout: Checkout, planned: Planned, progress: Progress) -> Iterator[Finding]:
    return _ask_for(checkout, _uses(checkout, planned), progress)


def ask_of_change(
    old: Checkout, before: Planned, new: Checkout, after: Planned, progress: Progress
) -> Iterator[Finding]:
    """Ask only for the images that are new to a config: a registry counts requests, and deletes old tags."""

    def what(use: _Use) -> tuple[str, str, str]:
        return use.job.benchmark.name, use.reference, use.architecture

    known = set(map(what, _uses(old, before)))
    return _ask_for(new, (use for use in _uses(new, after) if what(use) not in known), progress)


def _ask_for(checkout: Checkout, uses: Iterable[_Use], progress: Progress) -> Iterator[Finding]:
    images = grouped((_dockers_spelling(use.reference), use) for use in uses if not _is_bare(use.reference))
    if images and not shutil.which("skopeo"):
        message = "it is not on PATH, so no registry was asked"
        yield rules.IMAGE_UNASKED.found(message, subject="skopeo")
        return
    deadline = time.monotonic() + _SECONDS_FOR_ALL
    answers = in_threads(lambda name: _inspect(name, images[name], deadline), images, _AT_ONCE, progress)
    for (name, its_uses), finding in zip(images.items(), answers):
        if finding:
            if finding.severity == ERROR and all(use.may_be_staged for use in its_uses):
                message = f"{finding.message}; its jobs run only if its squash file is there"
                finding = finding._replace(severity=WARNING, message=message)
            path, line = _place(checkout, its_uses[0])
            yield finding._replace(path=path, line=line, subject=name)


def _uses(checkout: Checkout, planned: Planned) -> Iterator[_Use]:
    """Yield each job's images that come from a registry."""
    for job, plan in planned:
        site = plan.site or job.benchmark.site(checkout.config, job.cluster).with_job(**job.variables)
        arch = str(cluster_variable(site, "CLUSTER_ARCH"))
        with_every_file = Site(site.config, site.cluster, site.job, lambda *_: PRESENT)
        for reference, how in _imports(job, plan, site).items():
            is_file = reference.startswith(("/", ".")) or reference.endswith(".sqsh")
            if how != "pre-staged" and not is_file:
                may_be_staged = how == "direct" and _how(with_every_file, reference) == "pre-staged"
                yield _Use(reference, job, _SKOPEOS_NAMES.get(arch, arch), may_be_staged)


def _imports(job: SweepJob, plan: Plan, site: Site) -> dict[str, str | None]:
    """Return the config's `import` of each image, or None for one that only the job's script knows."""
    own = job.variables["IMAGE"]
    of_plan: dict[str, str | None] = {image.reference: image.how for image in plan.images}
    # Without a tag, such a variable may as well be a switch.
    of_script = (value for name, value in job.variables.items() if name.endswith("_IMAGE") and ":" in value)
    return {**dict.fromkeys(of_script), **(of_plan or {own: _how(site, own)})}


def _how(site: Site, reference: str) -> str | None:
    with suppress(ResolverError):
        return resolve_image(site, reference)["IMAGE_IMPORT"]
    return None


def _is_bare(reference: str) -> bool:
    return not re.search("[/#:]", reference.removeprefix("docker://"))


def _dockers_spelling(reference: str) -> str:
    """Give all spellings of one image the same name. skopeo refuses a tag beside a digest."""
    try:
        name = ImageReference(reference).pyxis_name().removeprefix(HUB).removeprefix("library/")
    except ResolverError:  # skopeo will not take it either, so it is "not checkable".
        return reference
    return name.replace("#", "/").replace(":sha256:", "@sha256:")


def _place(checkout: Checkout, use: _Use) -> tuple[str, int | None]:
    """Return the line of the master file, launcher or config that names an image, else the job's row."""
    master, config = use.job.benchmark, checkout.config
    if use.reference == master.variables["IMAGE"]:
        return master.document.path, master.document.line(master.key, "image")
    if use.reference != use.job.variables["IMAGE"]:
        texts = {path: "\n".join(read(path).code) for path in checkout.launcher(use.job.runner).files}
        for path, text in {**texts, config.origin: os.fsdecode(config.source)}.items():
            if found := re.search(rf"(?m)^(?![ \t]*#).*[\s='\"]{re.escape(use.reference)}(?![\w.:-])", text):
                return path, text.count("\n", 0, found.end()) + 1
    return master.document.path, use.job.line


def _inspect(name: str, uses: list[_Use], deadline: float) -> Finding | None:
    """One run of skopeo does: an image's config names one architecture, and its index names all."""
    seconds = min(_SECONDS_FOR_ONE, int(deadline - time.monotonic()))
    if seconds <= 0:
        return rules.IMAGE_UNASKED.found(f"the {_SECONDS_FOR_ALL} s for all images were over before its turn")
    clusters = {use.architecture: use.job.cluster for use in uses}
    platform = ["--override-os=linux", f"--override-arch={uses[0].architecture}"]
    part = "--config" if len(clusters) == 1 else "--raw"
    try:
        done = process.run(["skopeo", *platform, "inspect", part, f"docker://{name}"], seconds)
        if done.status:
            return _refusal(_last_message(done.stderr) or f"status {done.status}", clusters)
        answer = json.loads(done.stdout)
        if part == "--config":
            return _lacking({answer["architecture"]}, clusters)
        if "layers" in answer:
            message = f"it is built for one architecture, but runs on {' and '.join(clusters.values())}"
            return rules.IMAGE_ARCH.found(message)
        platforms = (one["platform"] for one in answer["manifests"] if "platform" in one)
        return _lacking({one["architecture"] for one in platforms}, clusters)
    except (process.TimedOut, OSError) as error:
        return rules.IMAGE_UNASKED.found(f"its registry gave no answer: {error}")
    except (ValueError, LookupError, TypeError):
        return rules.IMAGE_UNASKED.found("its registry's answer does not describe an image")


def _last_message(log: bytes) -> str:
    """Take skopeo's last words out of their quotes. What a mirror lacks, the registry may still have."""
    said = os.fsdecode(log).rpartition("msg=")[2].replace('\\"', '"').replace("\\n", " ")
    return _OF_MIRRORS.sub("", " ".join(said.split())).strip('" ')


def _refusal(said: str, clusters: dict[str, str]) -> Finding | None:
    if _OTHER_ARCHITECTURE.search(said):
        return _lacking(set(), clusters)
    rule = rules.IMAGE_UNASKED
    if _MISSING.search(said):
        rule = rules.NO_IMAGE
    elif _DENIED.search(said):
        rule = rules.IMAGE_DENIED
    return rule.found(f"{rule.meaning}; skopeo says: {said[-300:]}")


def _lacking(built: set[str], clusters: dict[str, str]) -> Finding | None:
    """`clusters` has one for each architecture on which the image runs."""
    for architecture, cluster in clusters.items():
        if architecture not in built:
            return rules.IMAGE_ARCH.found(f"it is not built for {architecture}, which {cluster} needs")
    return None
