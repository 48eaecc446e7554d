"""A few values for each variable that stand for all others, as far as some configs can tell them apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from runner_resolver.config.data import CONDITIONS, DEFAULT, KEYED_BY, PER_CLUSTER, Config, listed, nodes
from runner_resolver.config.patterns import matches
from runner_resolver.lookup.job import SWITCHES

OTHER = "other"
_MAX_PATTERNS = 500
_NUMBERS = ("lock-timeout", "cpus-per-task", "time-limit")
# So that a change in how names are cut up shows as well.
_SHAPES = {"MODEL": "org/*", "IMAGE": "registry.example/*:tag"}


def telling_values(configs: Sequence[Config], cluster: str) -> dict[str, list[str | None]]:
    """Return the values to try for each variable. The first stands for any value that is not named."""
    patterns: dict[str, set[str]] = {name: set() for name in CONDITIONS.values() if name not in SWITCHES}
    overrides: dict[str, list[str | None]] = defaultdict(lambda: [None])
    for config, section in ((config, section) for config in configs for section in PER_CLUSTER):
        for owner in (DEFAULT, f"cluster:{cluster}"):
            for node, where in nodes(config.section(section).get(owner), (section, owner)):
                if section == "models" and 3 <= len(where) <= 5 and where[-1] != DEFAULT:
                    patterns[CONDITIONS[KEYED_BY[len(where) - 3]]].add(where[-1])
                elif isinstance(node, dict) and "when" in where[-2:]:
                    for key in (key for key in node if CONDITIONS[key] in patterns):
                        patterns[CONDITIONS[key]].update(listed(node[key]))
                if isinstance(node, dict) and isinstance(name := node.get("override"), str):
                    overrides[name].append("7" if set(where) & set(_NUMBERS) else f"/ops/{name}")
                    overrides[name] += [""] if node.get("override-may-be-empty") else []
    overrides["MODEL_PATH"].append("/ops/MODEL_PATH")
    patterns["MODEL"] |= {f"*/{pattern}" for pattern in patterns.pop("MODEL_BASENAME")}

    values = {name: list(dict.fromkeys(found)) for name, found in overrides.items()}
    values |= {name: [None, on] for name, on in SWITCHES.items()}
    values |= {name: [*_witnesses(sorted(found), _SHAPES.get(name, "*"))] for name, found in patterns.items()}
    declared = {name for config in configs for name in config.data.get("frameworks", ())}
    if declared:
        # Only declared frameworks get an answer, so one of those must stand for the rest.
        named = {
            name for name in declared if any(matches(pattern, name) for pattern in patterns["FRAMEWORK"])
        }
        common = [
            name
            for name in declared - named
            if all(name in one.data.get("frameworks", [name]) for one in configs)
        ]
        values["FRAMEWORK"] = [
            min(common, default=OTHER),
            *sorted(named | {*filter(_is_plain, patterns["FRAMEWORK"])}),
        ]
    return {**values, "USER": ["user"]}


def _is_plain(pattern: str) -> bool:
    return "*" not in pattern


def _witnesses(patterns: list[str], shape: str) -> Iterable[str]:
    """Return a text for each set of patterns that one text can match."""
    found: dict[tuple[bool, ...], str] = {}

    def add(pattern: str | None) -> None:
        if pattern is not None:
            found.setdefault(tuple(matches(known, _filled(pattern)) for known in patterns), pattern)

    for seed in (shape, "*"):
        add(seed)
    for pattern in patterns:
        for earlier in ["*", *found.values()][:_MAX_PATTERNS]:
            add(_both(earlier, pattern))
    return map(_filled, found.values())


def _filled(pattern: str) -> str:
    return pattern.replace("sha256:*", "sha256:" + "0" * 64).replace("*", OTHER)


def _both(first: str, second: str) -> str | None:
    """Return a pattern whose texts all match both, or None if there are none."""
    for plain, pattern in ((first, second), (second, first)):
        if _is_plain(plain):
            return plain if matches(pattern, plain) else None
    (head, *middle, tail), (other_head, *other_middle, other_tail) = first.split("*"), second.split("*")
    longer_head, longer_tail = max(head, other_head, key=len), max(tail, other_tail, key=len)
    both = "*".join([longer_head, *middle, *other_middle, longer_tail])
    return both if matches(first, both) and matches(second, both) else None
