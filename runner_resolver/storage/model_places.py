"""Where a job's checkpoint must go, and what is to be copied there. The real lookup answers the first."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import ABSENT, DIRECTORY, PRESENT
from runner_resolver.node.transfer import Source, hub_source, local_source
from runner_resolver.storage.remote.machines import HERE, Failure, Machines

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


class _Supposing(Site):
    """The job on a cluster whose checkpoints are as `state` says."""

    def __init__(self, site: Site, state: Callable[[str, str], str]) -> None:
        super().__init__(site.config, site.cluster, site.job, site.probe, site.moved)
        self._state = state

    def look(self, path: str, wanted: str = DIRECTORY) -> str:
        return self._state(path, wanted)


def target_of(site: Site, wanted: str | None) -> str:
    """Return the path that the lookup gives now, or `wanted` if it would give that once it is filled."""
    candidates: list[str] = []

    def absent(path: str, _: str) -> str:
        candidates.append(path)
        return ABSENT

    answer = str(resolve_model(site)["MODEL_PATH"])
    last_resort = str(resolve_model(_Supposing(site, absent))["MODEL_PATH"])
    paths = {os.path.normpath(one): one for one in (answer, *candidates, last_resort) if one.startswith("/")}
    if not paths:
        raise NoAnswer(f"the job's checkpoint on {site.cluster} is {answer!r}, which is no folder to fill")
    target = next(iter(paths.values())) if wanted is None else paths.get(os.path.normpath(wanted))
    if target is None:
        raise UsageError(f"--to {wanted!r} is not among the job's paths: {', '.join(paths)}")
    filled = _Supposing(site, lambda path, kind: PRESENT if path == target else site.look(path, kind))
    if (found := resolve_model(filled)["MODEL_PATH"]) != target:
        raise NoAnswer(f"the job's lookup would not find {target}, as it takes {found} first")
    return target


def source_of(machines: Machines, text: str, revision: str | None, target: str) -> tuple[Source, str | None]:
    """Return the source that `--from` names, and a warning of what cannot be checked."""
    if text.startswith("hf:"):
        if not _HUB_ID.fullmatch(name := text.removeprefix("hf:")):
            raise UsageError(f"--from {text!r} is not hf:ID, as in hf:Qwen/Qwen3-8B")
        source = hub_source(name, revision)
        return (
            source,
            None if source.size else f"the Hub gives no size for {name}, so the space is not checked",
        )
    if not text:
        raise UsageError("--from is empty; is a variable unset?")
    [found] = machines.look(HERE, [(local_source, os.path.abspath(text), revision)])
    if isinstance(found, Failure):
        raise NoAnswer(f"--from: {found}")
    source, place = Source(*found[0]), os.path.normpath(target)
    if source.name != place and os.path.commonpath([source.name, place]) in (source.name, place):
        raise NoAnswer(f"--from: {source.name} and {place} lie one inside the other")
    return source, found[1] and f"{found[1]}; only the sizes of the copy's files are checked"
