"""Which checkpoint a job gets."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, did_you_mean
from runner_resolver.config.sections import DEFAULT, Model
from runner_resolver.config.values import Place, matches
from runner_resolver.lookup.conditions import refuse_case
from runner_resolver.lookup.site import Exports, Site
from runner_resolver.node.presence import ABSENT, DIRECTORY, NOT_VISIBLE, PRESENT, WEIGHTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import TypeVar

    T = TypeVar("T")

_NAMES = ("SRT_SLURM_MODEL_PREFIX", "SERVED_MODEL_NAME", "MODEL_NAME")
_KEYS = ("FRAMEWORK", "MODEL_PREFIX", "PRECISION")


class WrongCheckpoint(NoAnswer):
    """The job's entry holds another model than the job's, at `path`."""

    def __init__(self, message: str, path: str) -> None:
        super().__init__(message)
        self.path = path


class Choice:
    """The checkpoint that an entry gives a job. `seen` has the state of each path that was looked at."""

    def __init__(self, entry: Model, path: str, seen: dict[str, str]) -> None:
        self.entry = entry
        self.path = path
        self.seen = seen


def resolve_model(site: Site, fallback: str | None = None) -> Exports:
    """Return what `model` exports. `fallback` serves a model that is not mapped here."""
    entry = find_entry(site)
    if fallback and (not entry or (entry.prefix == entry.basename == DEFAULT and not entry.candidates)):
        site.note(None, f"no checkpoint is mapped, so --fallback-model-path gives {fallback}")
        return {"MODEL_PATH": fallback, **dict.fromkeys(_NAMES)}
    return model_exports(site, choose_checkpoint(site, entry))


def model_exports(site: Site, choice: Choice) -> Exports:
    entry = choice.entry
    exports: Exports = {"MODEL_PATH": choice.path}
    given, variable = site.job.given("MODEL_PATH"), entry.override and entry.override.variable
    if given and given != exports["MODEL_PATH"] and variable != "MODEL_PATH":
        reason = f"takes its override from {variable}" if variable else "allows no override"
        site.warn(entry.place, f"ignoring {site.job.describe('MODEL_PATH')}: {entry.place} {reason}")
    for name, template in zip(_NAMES, (entry.srt_slurm_prefix, entry.served_name, entry.model_name)):
        exports[name] = site.expand(template) if template else None
        if template:
            site.note(template.place, f"{name}: {exports[name]}")
    return exports


def needs_checkpoint(site: Site) -> bool:
    """Say whether a job cannot run unless its model is mapped.

    A single-node job downloads its model, unless the cluster maps such jobs of its framework.
    """
    entries = site.facts.model_entries()
    if site.job.is_on("IS_MULTINODE"):
        return bool(entries) or site.facts.has_srtslurm
    return any(
        entry.framework in (DEFAULT, site.job.get("FRAMEWORK"))
        and not (entry.when and all(condition.wants("IS_MULTINODE") for condition in entry.when))
        for entry in entries
    )


def find_entry(site: Site) -> Model | None:
    """Return the entry for the job: that of `models` if one fits, else that of `checkpoints`."""
    tried = set()
    for place, variants in _places_to_try(site):
        if place in tried:
            continue
        tried.add(place)
        if variants is None:
            site.note(place, f"{place.name}: no such entry")
        elif entry := site.select(variants):
            site.note(entry.place, f"{entry.place.name}: chosen")
            return entry
    return None


def _places_to_try(site: Site) -> Iterator[tuple[Place, list[Model] | None]]:
    """A named model prefix beats `default`. Within each the job's framework does, then its precision."""
    facts = site.facts
    if facts.models or not facts.checkpoints:
        for name in _KEYS:
            site.job.require(name, "the checkpoint")
        framework, prefix, precision = map(site.value, _KEYS)
        for prefix_key in (prefix, DEFAULT):
            for framework_key in (framework, DEFAULT):
                place = site.config.place("models", facts.label, framework_key)
                if (prefixes := _under(site, facts.models, "FRAMEWORK", framework_key)) is None:
                    yield place, None
                elif (precisions := _under(site, prefixes, "MODEL_PREFIX", prefix_key)) is None:
                    yield place.at(prefix_key), None
                else:
                    for key in (precision, DEFAULT):
                        yield place.at(prefix_key, key), _under(site, precisions, "PRECISION", key)
    if facts.checkpoints:
        for key in (site.job.require("MODEL_BASENAME", "the checkpoint"), DEFAULT):
            place = site.config.place("checkpoints", facts.label, key)
            yield place, _under(site, facts.checkpoints, "MODEL_BASENAME", key)


def _under(site: Site, table: Mapping[str, T], variable: str, key: str) -> T | None:
    for known in () if key in table or key == DEFAULT else table:
        if known.lower() == key.lower():
            refuse_case(site, {variable: known})
    return table.get(key)


def choose_checkpoint(site: Site, entry: Model | None) -> Choice:
    """Return the operator's override, or else the best of the entry's own checkpoints."""
    if not entry:
        raise NoAnswer(_unmapped(site))
    seen: dict[str, str] = {}
    override = site.override(entry, lambda path: seen.setdefault(path, site.look(path)))
    if override is None or entry.override is None:
        candidates = {site.expand(template): template.place for template in entry.candidates}
        _require_own_model(site, entry, list(candidates))
    elif entry.fallback and not entry.override.must_exist:
        candidates = {override: entry.override.place}
    else:
        return Choice(entry, override, seen)

    path, states = _best_candidate(site, entry, candidates)
    if path is None and entry.fallback:
        if override:
            _require_own_model(site, entry, [])
        path = site.expand(entry.fallback)
        site.note(entry.fallback.place, f"no candidate counts, so the fallback is the answer: {path}")
    if path is None:
        variable = entry.override.variable if entry.override else ""
        raise NoAnswer(f"{entry.place} takes the checkpoint from {variable} alone, which gives none")
    _warn(site, entry, path, states, override)
    return Choice(entry, path, seen | states)


def _warn(site: Site, entry: Model, path: str, states: dict[str, str], override: str | None) -> None:
    """It is usual that some candidates are absent, and that a fallback is still to be downloaded."""
    for other, state in states.items():
        if other != path and override and entry.override:
            site.warn(entry.place, f"ignoring {site.job.describe(entry.override.variable)}: {state}")
        elif other != path and state != ABSENT:
            site.alert(f"candidate {other}: {state}, so it is passed over")
    state = states.get(path, PRESENT)
    if state not in (PRESENT, NOT_VISIBLE) and not (state == ABSENT and entry.fallback):
        problem = "it does not exist" if state == ABSENT else state
        site.warn(entry.place, f"no whole checkpoint was found, so the answer is {path}: {problem}")


def holds(entry: Model, model: str) -> bool:
    """Say whether an entry's `hub-ids` allow this MODEL. An entry without them allows any."""
    return not entry.hub_ids or any(matches(known, model) for known in entry.hub_ids)


def _require_own_model(site: Site, entry: Model, paths: list[str]) -> None:
    """A launcher may have put the checkpoint's own path into MODEL, which is no other model."""
    model = site.job.get("MODEL") if entry.hub_ids else ""
    if not model or holds(entry, model) or model in (path.rstrip("/") for path in paths):
        return
    path = site.expand(entry.fallback) if entry.fallback else "".join(paths[:1])
    line = f"{site.config.origin}:{entry.place.at('hub-ids').line}"
    raise WrongCheckpoint(
        f"{site.job.describe('MODEL')} would get {path or 'a checkpoint'} on {site.cluster}, which holds "
        f"{' or '.join(entry.hub_ids)}; give the model an entry of its own, or if it is the same checkpoint, "
        f"add it to the hub-ids at {line}",
        path,
    )


def is_judged(entry: Model, candidates: int) -> bool:
    """Judging a checkpoint takes far longer than a lookup otherwise does, so it is done only for a choice."""
    return entry.requires_weights or candidates > 1 or bool(entry.fallback)


def _best_candidate(
    site: Site, entry: Model, candidates: dict[str, Place]
) -> tuple[str | None, dict[str, str]]:
    """Return the best path, or None if it is the fallback's turn, and the state of each one looked at."""
    must_judge = is_judged(entry, len(candidates))
    seen: dict[str, str] = {}
    best, existing = None, []
    for path, place in candidates.items():
        if best:
            site.note(place, f"candidate {path}: not needed")
            continue
        state = site.look(path, DIRECTORY) if path.startswith("/") else ABSENT
        if state == PRESENT and must_judge:
            existing.append(path)
            state = site.look(path, WEIGHTS)
        seen[path] = state
        site.note(place, f"candidate {path}: {state}" + (" (node-local)" if state == NOT_VISIBLE else ""))
        best = path if state in (PRESENT, NOT_VISIBLE) else None
    if best is None and existing and not entry.requires_weights:
        best = existing[0]
    if best is None and not entry.fallback:
        best = next(iter(candidates), None)
    return best, seen


def _unmapped(site: Site) -> str:
    facts = site.facts
    misses = "; ".join(text for _, text in site.trail if "passed over" in text)
    if facts.checkpoints:
        name, known = site.job.get("MODEL_BASENAME"), sorted(facts.checkpoints.keys() - {DEFAULT})
        reason = misses if name in known else f"it has {', '.join(known)}{did_you_mean(name, known)}"
        return f"cluster {site.cluster} has no checkpoint for {site.job.describe('MODEL')}: {reason}"

    framework, prefix, precision = map(site.value, _KEYS)
    mapped = facts.model_entries()
    problem = f"cluster {site.cluster} has no checkpoint for {', '.join(map(site.job.describe, _KEYS))}"
    if not mapped:
        return f"{problem}: it maps no models; add one under models.{facts.label} in {site.config.origin}"
    same_model = sorted({(entry.framework, entry.precision) for entry in mapped if entry.prefix == prefix})
    if any(engine in (framework, DEFAULT) and kind in (precision, DEFAULT) for engine, kind in same_model):
        return f"{problem}: {misses}"
    if same_model:
        offers = (
            f"{kind} on {'any framework' if engine == DEFAULT else engine}" for engine, kind in same_model
        )
        return f"{problem}: it has {prefix} as {', '.join(offers)}"
    prefixes = sorted({entry.prefix for entry in mapped} - {DEFAULT})
    return f"{problem}: it has {', '.join(prefixes) or 'no named model'}{did_you_mean(prefix, prefixes)}"
