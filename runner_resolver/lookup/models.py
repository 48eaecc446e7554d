"""Which checkpoint a job gets."""

from __future__ import annotations

from runner_resolver.config.data import DEFAULT, dotted, listed, model_entries
from runner_resolver.errors import NoAnswer, did_you_mean
from runner_resolver.lookup.probe import ABSENT, NO_WEIGHTS, NOT_VISIBLE, PASSED_OVER, PRESENT
from runner_resolver.lookup.site import Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runner_resolver.config.data import KeyPath, Variant
    from runner_resolver.lookup.site import Exports

_NAMES = {
    "SRT_SLURM_MODEL_PREFIX": "srt-slurm-model-prefix",
    "SERVED_MODEL_NAME": "served-model-name",
    "MODEL_NAME": "model-name",
}
_KEYS = ("FRAMEWORK", "MODEL_PREFIX", "PRECISION")


def resolve_model(site: Site, fallback: str | None = None) -> Exports:
    """Return what `model` exports. `fallback` serves a model that is not mapped here."""
    entry, where = find_entry(site) or ({}, ())
    if fallback and (not entry or (where[3] == DEFAULT and "model-paths" not in entry)):
        site.note((), f"no checkpoint is mapped, so --fallback-model-path gives {fallback}")
        return {"MODEL_PATH": fallback, **dict.fromkeys(_NAMES)}
    if not entry:
        raise NoAnswer(_unmapped(site))
    entry = with_override(entry)

    exports: Exports = {"MODEL_PATH": _choose_path(site, entry, where)}
    given = site.job.raw("MODEL_PATH")
    if given and given != exports["MODEL_PATH"] and entry.get("override") != "MODEL_PATH":
        reason = (
            f"takes its override from {entry['override']}" if "override" in entry else "allows no override"
        )
        site.warn(where, f"ignoring {site.job.describe('MODEL_PATH')}: {dotted(where)} {reason}")
    for variable, key in _NAMES.items():
        exports[variable] = site.expand(entry[key]) if key in entry else None
        if key in entry:
            site.note((*where, key), f"{variable}: {exports[variable]}")
    return exports


def with_override(entry: Variant) -> Variant:
    """Write `allow-model-path-override` out."""
    allowed = entry.get("allow-model-path-override")
    return {**entry, "override": "MODEL_PATH", "override-must-exist": True} if allowed else entry


def needs_checkpoint(site: Site) -> bool:
    """Say whether a job cannot run unless its model is mapped.

    A single-node job downloads its model, unless the cluster maps such jobs of its framework.
    """
    if site.job.is_on("IS_MULTINODE"):
        return bool(site.fields("models") or site.fields("srtslurm"))
    return any(
        where[2] in (DEFAULT, site.job.get("FRAMEWORK"))
        and not all(condition.get("multinode") for condition in listed(entry.get("when", {})))
        for entry, where in model_entries(site.config, site.cluster)
    )


def find_entry(site: Site) -> tuple[Variant, KeyPath] | None:
    """Return the entry for the job.

    A named model prefix beats `default`; within each, the job's framework beats `default`; and
    within each of those, the job's precision beats `default`.
    """
    for name in _KEYS:
        site.job.require(name, "the checkpoint")
    framework, prefix, precision = map(site.value, _KEYS)
    models = site.config.section("models").get(site.label, {})
    tried = set()
    for prefix_key in (prefix, DEFAULT):
        for framework_key in (framework, DEFAULT):
            for precision_key in (precision, DEFAULT):
                keys = (framework_key, prefix_key, precision_key)
                node, where = _descend(site, models, keys)
                if where in tried:
                    continue
                tried.add(where)
                if node is None:
                    site.note(where, f"{dotted(where[2:])}: no such entry")
                elif chosen := site.select(node, where):
                    site.note(chosen[1], f"{dotted(chosen[1][2:])}: chosen")
                    return chosen
    return None


def _descend(site: Site, node: Any, keys: tuple[str, str, str]) -> tuple[Any, KeyPath]:
    """Follow the keys down, as far as they exist."""
    where: KeyPath = ("models", site.label)
    for name, key in zip(_KEYS, keys):
        where = (*where, key)
        if key not in node:
            # Going on to a default would turn a slip of the shift key into another checkpoint.
            for known in node:
                if key != DEFAULT and known.lower() == key.lower():
                    raise NoAnswer(f"{site.job.describe(name)} is in the wrong case; did you mean {known!r}?")
            return None, where
        node = node[key]
    return node, where


def _choose_path(site: Site, entry: Variant, where: KeyPath) -> str:
    override = site.override(entry, where, site.look)
    if override is None:
        templates = enumerate(entry.get("model-paths", ()))
        candidates = [
            (site.expand(template), (*where, "model-paths", index)) for index, template in templates
        ]
    elif "fallback" in entry and not entry.get("override-must-exist"):
        candidates = [(override, (*where, "override"))]
    else:
        return override

    for index, (path, place) in enumerate(candidates):
        state = site.look(path, entry.get("require-weights", False)) if path.startswith("/") else ABSENT
        if state in (PRESENT, NOT_VISIBLE):
            site.note(place, f"candidate {path}: {state}" + (" (node-local)" if state == NOT_VISIBLE else ""))
            for later, later_place in candidates[index + 1 :]:
                site.note(later_place, f"candidate {later}: not needed")
            return path
        if override:
            site.warn(place, f"ignoring {site.job.describe(entry['override'])}: {state}")
        elif state in PASSED_OVER or state == NO_WEIGHTS:
            site.warn(place, f"candidate {path}: {state}, so it is passed over")
        else:
            site.note(place, f"candidate {path}: {state}")

    if "fallback" in entry:
        path = site.expand(entry["fallback"])
        site.note((*where, "fallback"), f"no candidate counts, so the fallback is the answer: {path}")
        return path
    site.note(candidates[0][1], "no candidate counts, so the first is the answer")
    return candidates[0][0]


def _unmapped(site: Site) -> str:
    framework, prefix, precision = map(site.value, _KEYS)
    mapped = {where[2:5] for _, where in model_entries(site.config, site.cluster)}
    problem = f"cluster {site.cluster} has no checkpoint for {', '.join(map(site.job.describe, _KEYS))}"
    if not mapped:
        return f"{problem}: it maps no models"
    same_model = sorted(keys for keys in mapped if keys[1] == prefix)
    if any(keys[0] in (framework, DEFAULT) and keys[2] in (precision, DEFAULT) for keys in same_model):
        misses = (text for _, text in site.trail if "passed over" in text)
        return f"{problem}: {'; '.join(misses)}"
    if same_model:
        offers = (f"{keys[2]} on {'any framework' if keys[0] == DEFAULT else keys[0]}" for keys in same_model)
        return f"{problem}: it has {prefix} as {', '.join(offers)}"
    prefixes = sorted({keys[1] for keys in mapped} - {DEFAULT})
    return f"{problem}: it has {', '.join(prefixes) or 'no named model'}{did_you_mean(prefix, prefixes)}"
