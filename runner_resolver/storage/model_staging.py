"""`stage model`: where a job's checkpoint must go, what is copied there, and the work on each machine."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import Progress
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import ABSENT, DIRECTORY, PRESENT
from runner_resolver.node.staging import WANTED, Survey, put, survey
from runner_resolver.node.transfer import ModelSource, hub_source, local_source
from runner_resolver.storage.remote.machines import FAILED, HERE, Busy, MachineError, Machines

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# A copy reports several times a second, but judging it on a cold network filesystem is silent.
_SILENCE_SECONDS = 300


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

    # It is no news that what is about to be staged is not whole yet, so the lookup's warnings stay apart.
    answer = str(resolve_model(_Supposing(site, site.look))["MODEL_PATH"])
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


def source_of(
    machines: Machines, text: str, revision: str | None, target: str
) -> tuple[ModelSource, str | None]:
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
    if isinstance(found, MachineError):
        raise NoAnswer(f"--from: {found}")
    source, place = ModelSource(*found[0]), os.path.normpath(target)
    if source.name != place and os.path.commonpath([source.name, place]) in (source.name, place):
        raise NoAnswer(f"--from: {source.name} and {place} lie one inside the other")
    return source, found[1] and f"{found[1]}; only the sizes of the copy's files are checked"


def survey_on(machines: Machines, names: list[str], target: str, source: ModelSource) -> dict[str, Survey]:
    looks = machines.each(lambda name: machines.look(name, [(survey, target, source)])[0], names)
    return dict(zip(names, map(_as_survey, looks)))


def put_on(
    machines: Machines,
    names: list[str],
    target: str,
    source: ModelSource,
    at_once: int,
    on_end: Callable[[str, Survey], None],
    progress: Progress,
) -> dict[str, Survey]:
    """Copy or compare on each machine. `progress` counts bytes."""
    done, silence = dict.fromkeys(names, 0), max(_SILENCE_SECONDS, machines.timeout)

    def work(name: str) -> Survey:
        def on_event(event: dict[str, Any]) -> None:
            done[name] = min(event.get("done", done[name]), source.size)
            progress(sum(done.values()), source.size * len(names))

        try:
            outcome = Survey(*machines.call(name, (put, target, source, machines.wait), on_event, silence))
        except MachineError as error:
            outcome = Survey(FAILED, str(error))
        done[name] = source.size
        on_end(name, outcome)
        return outcome

    return dict(zip(names, map(_as_survey, machines.each(work, names, at_once))))


def _as_survey(result: Any) -> Survey:
    if isinstance(result, Busy):
        return Survey(WANTED, "it is busy, so what it holds is not known yet")
    return Survey(FAILED, str(result)) if isinstance(result, MachineError) else Survey(*result)
