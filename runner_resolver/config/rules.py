"""What the schema cannot see: names that must be declared, and variants that can never match."""

from __future__ import annotations

from functools import cache

from runner_resolver.config import path_rules
from runner_resolver.config.data import (
    CLUSTER,
    DEFAULT,
    KEYED_BY,
    PER_CLUSTER,
    Config,
    listed,
    model_entries,
    nodes,
    variants,
)
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.patterns import matches
from runner_resolver.config.problems import Problems
from runner_resolver.errors import NoAnswer, did_you_mean, nearest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from runner_resolver.config.data import KeyPath, Variant

# Variables through which a value would be run as code, or would replace an answer.
_RESERVED = (
    "BASH*",
    "ENV",
    "IFS",
    "PATH",
    "PS4",
    "PROMPT_COMMAND",
    "SHELLOPTS",
    "LD_PRELOAD",
    "CLUSTER_*",
    "SLURM_PARTITION",
    "SLURM_ACCOUNT",
)
_MAX_VARIANTS = 200


def check(config: Config, problems: Problems) -> None:
    _check_labels(config, problems)
    _check_membership(config, problems)
    _check_frameworks(config, problems)
    for section in PER_CLUSTER:
        for node, where in nodes(config.section(section), (section,)):
            if isinstance(node, dict):
                _check_override(node, where, problems)
            elif not str(where[-1]).endswith("-aliases"):  # Every alias that matches counts, not the first.
                _check_order(node, where, problems)
    for cluster in config.clusters():
        path_rules.check(config, cluster, problems)
        _check_power(config, cluster, problems)
        _check_images(config, cluster, problems)
        for entry, where in model_entries(config, cluster):
            _check_model(entry, where, problems)
        for name, (_, where) in config.fields("environment", cluster).items():
            if any(matches(pattern, name) for pattern in _RESERVED):
                problems.add(where, f"{name} is the shell's or the resolver's own, and cannot be set here")


def _check_labels(config: Config, problems: Problems) -> None:
    if "labels" not in config.data:
        return
    # From the positions, so that a label whose members are invalid still counts as declared.
    declared = {at[1] for at in problems.positions if len(at) == 2 and at[0] in ("labels", "runner-prefixes")}
    for section in ("hardware", *PER_CLUSTER):
        for label in config.section(section):
            if label not in declared and (label.startswith(CLUSTER) or section == "hardware"):
                problem = f"unknown runner label {label!r}: 'labels' does not declare it"
                problems.add((section, label), problem + did_you_mean(label, declared))


def _check_membership(config: Config, problems: Problems) -> None:
    for section in ("labels", "runner-prefixes"):
        owners: dict[str, str] = {}
        for label, members in config.section(section).items():
            for index, member in enumerate(members):
                if member and label.startswith(CLUSTER) and owners.setdefault(member, label) != label:
                    problems.add((section, label, index), f"{member!r} is already in {owners[member]}")


def _check_frameworks(config: Config, problems: Problems) -> None:
    declared = set(filter(None, config.data.get("frameworks", ())))
    if not declared:
        return
    known = {DEFAULT, *declared}
    for label, frameworks in config.section("models").items():
        for name in frameworks.keys() - {DEFAULT} - declared:
            known.add(name)
            if meant := nearest(name, declared, cutoff=0.8):
                problems.add(("models", label, name), f"not in 'frameworks'; did you mean {meant!r}?")
    for section in PER_CLUSTER:
        for node, where in nodes(config.section(section), (section,)):
            if isinstance(node, dict) and "when" in where[-2:]:
                for pattern in filter(None, listed(node.get("framework"))):
                    if isinstance(pattern, str) and not any(matches(pattern, name) for name in known):
                        problem = f"can never match: {pattern!r} is not in 'frameworks'"
                        problems.add((*where, "framework"), problem + did_you_mean(pattern, declared))


def _check_override(variant: Variant, where: KeyPath, problems: Problems) -> None:
    for key in ("override-must-exist", "override-may-be-empty"):
        if variant.get(key) is True and "override" not in variant and not problems.any_under(where):
            problems.add((*where, key), "needs 'override', the name of the variable")


def _check_order(items: list[Any], where: KeyPath, problems: Problems) -> None:
    """Refuse a variant whose jobs are all taken by the variants above it."""
    if "when" in where or not any(isinstance(item, dict) for item in items):
        return
    if len(items) > _MAX_VARIANTS:
        problems.add(where, f"more than the limit of {_MAX_VARIANTS} variants")
        return
    fixed = _fixed_by_keys(where)
    earlier: list[Variant] = []
    for variant, place in variants(items, where):
        if problems.any_under(place):
            continue
        conditions = listed(variant.get("when", {}))
        if all(_covered({**condition, **fixed}, earlier) for condition in conditions):
            problems.add(place, "can never match: the variants above it take all of its jobs; move it up")
        earlier += conditions


def _fixed_by_keys(where: KeyPath) -> dict[str, str]:
    keys = where[2:5] if where[0] == "models" else ()
    return {name: key for name, key in zip(KEYED_BY, keys) if key != DEFAULT}


def _covered(condition: Variant, others: list[Variant]) -> bool:
    """Say whether every job that fits `condition` fits one of `others`."""
    if isinstance(model := condition.get("model"), str) and "*" not in model:
        condition = {"model-basename": model.rpartition("/")[2], **condition}
    others = [other for other in others if all(_may_cover(other[key], condition.get(key)) for key in other)]
    for key in sorted({key for other in others for key in other}):
        value = condition.get(key)
        if isinstance(value, list):
            return all(_covered({**condition, key: item}, others) for item in value)
        if value is None and any(isinstance(other.get(key), bool) for other in others):
            return all(_covered({**condition, key: item}, others) for item in (True, False))
    return bool(others)


def _may_cover(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, bool):
        return value is None or value == wanted
    return any(matches(pattern, item) for pattern in listed(wanted) for item in listed(value or "*"))


@cache  # Most entries share their keys, and comparing is slow.
def _is_slip_for_default(key: str) -> bool:
    return key != DEFAULT and nearest(key, [DEFAULT], cutoff=0.8) is not None


def _check_model(entry: Variant, where: KeyPath, problems: Problems) -> None:
    if problems.any_under(where):
        return
    if "model-paths" not in entry and "fallback" not in entry:
        problems.add(where, "'model-paths' is missing")
    if "override" in entry and "allow-model-path-override" in entry:
        problems.add(where, "give either 'override' or 'allow-model-path-override'")
    for length, key in enumerate(where[2:5], 3):
        if _is_slip_for_default(key):
            problems.add(where[:length], f"can never match; did you mean {DEFAULT!r}?")
    for condition, place in variants(entry.get("when"), (*where, "when")):
        if any("/" in pattern for pattern in listed(condition.get("model-basename", []))):
            problems.add((*place, "model-basename"), "can never match: a base name has no slash; use 'model'")
        for name, key in _fixed_by_keys(where).items():
            if not _may_cover(condition.get(name, "*"), key):
                problems.add((*place, name), f"can never match: this entry is only for {name} {key!r}")


def _check_power(config: Config, cluster: str, problems: Problems) -> None:
    fields = config.fields("power", cluster)
    where = ("power", CLUSTER + cluster)
    if fields and not problems.any_under(where) and not problems.any_under(("power", DEFAULT)):
        for key in ("producer-url", "producer-commit", "exporter-image", "exporter-port", "lanes"):
            if key not in fields:
                problems.add(where, f"{key!r} is missing, here and in power.default")


def _check_images(config: Config, cluster: str, problems: Problems) -> None:
    for section, key in (("power", "exporter-image"), ("srtslurm", "nginx-image")):
        text, where = config.fields(section, cluster).get(key, (None, ()))
        try:
            if text:
                ImageReference(text)
        except NoAnswer as error:
            problems.add(where, str(error))
