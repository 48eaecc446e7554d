"""Checks one cluster's directories, references and model paths against each other."""

from __future__ import annotations

import posixpath

from runner_resolver.config.data import (
    CLUSTER,
    DEFAULT,
    JOB_REFERENCES,
    STANDARD_DIRECTORIES,
    Config,
    model_entries,
    mount_problem,
    references,
    split_references,
    texts,
    variants,
)
from runner_resolver.config.problems import Problems
from runner_resolver.errors import alternatives, nearest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.config.data import KeyPath

_MAX_CHAIN = 16
_MAX_EXPANSIONS = 64


def check(config: Config, cluster: str, problems: Problems) -> None:
    paths = _Paths(config, cluster, problems)
    paths.check_keys()
    for section in ("paths", "models", "images", "slurm", "environment", "srtslurm"):
        if section == "images":
            blocks = [(config.section(section).get(CLUSTER + cluster), (section, CLUSTER + cluster))]
        else:
            blocks = list(config.fields(section, cluster).values())
        for node, where in blocks:
            for text, place in texts(node, where):
                if "${" in text:
                    paths.check_references(text, place)
    paths.check_mounts()
    paths.check_candidates()
    paths.check_image_directories()


def _misspelt(key: str) -> str | None:
    """Return the standard key that this one misspells. `uv-cache-dir` is no slip for `hf-cache-dir`."""
    meant = nearest(key, STANDARD_DIRECTORIES, cutoff=0.8)
    words, standard = key.split("-"), (meant or "").split("-")
    own = "".join(word for word in words if word not in standard)
    lacking = "".join(word for word in standard if word not in words)
    return meant if not own or not lacking or nearest(own, [lacking], cutoff=0.5) else None


class _Paths:
    def __init__(self, config: Config, cluster: str, problems: Problems) -> None:
        self.config = config
        self.cluster = cluster
        self.problems = problems
        self.directories = {
            key: [(variant, place) for variant, place in variants(node, where, "path") if "path" in variant]
            for key, (node, where) in config.fields("paths", cluster).items()
        }
        self._expanded: dict[str, tuple[list[str], int]] = {}
        for key in self.directories:
            self._directory(key, ())

    def _declared(self, key: str) -> bool:
        where = ("paths", CLUSTER + self.cluster, key)
        return key in self.directories or where in self.problems.positions

    def _directory(self, key: str, chain: tuple[str, ...]) -> tuple[list[str], int]:
        """Return the paths that a directory can have, and through how many references."""
        if key in self._expanded:
            return self._expanded[key]
        where = ("paths", CLUSTER + self.cluster, key)
        if key in chain:
            self.problems.add(where, f"circular reference: {' -> '.join((*chain[chain.index(key) :], key))}")
            return [], 0
        paths: list[str] = []
        depth = 0
        for variant, _ in self.directories.get(key, ()) if len(chain) <= _MAX_CHAIN else ():
            root = self._root(variant["path"])
            if root:
                depth = max(depth, self._directory(root, (*chain, key))[1] + 1)
            paths += self._expand(variant["path"])
        if depth > _MAX_CHAIN:
            self.problems.add(where, f"reached through more than the limit of {_MAX_CHAIN} references")
            paths, depth = [], 0
        self._expanded[key] = paths[:_MAX_EXPANSIONS], depth
        return self._expanded[key]

    def _root(self, template: str) -> str | None:
        names = references(template)
        return names[0] if template.startswith("${") and names[0] not in JOB_REFERENCES else None

    def _expand(self, template: str) -> list[str]:
        """Return the paths that a template can have. What the job supplies is written <NAME>."""
        parts = split_references(template)
        parts[1::2] = [f"<{name}>" for name in parts[1::2]]
        root = self._root(template)
        if root is None:
            return ["".join(parts)]
        return [path + "".join(parts[2:]) for path in self._expanded.get(root, ([], 0))[0]]

    def check_keys(self) -> None:
        for key, found in self.directories.items():
            where = ("paths", CLUSTER + self.cluster, key)
            if key in STANDARD_DIRECTORIES or key.endswith("-root") or self.problems.any_under(where):
                continue
            meant = _misspelt(key)
            if meant and not any(variant.get("custom") for variant, _ in found):
                problem = f"unknown key; did you mean {meant!r}? If it is your own, give it 'custom: true'"
                self.problems.add(where, problem)

    def check_references(self, template: str, where: KeyPath) -> None:
        if "when" in where[2:]:
            self.problems.add(where, "can never match: a condition cannot hold a reference")
        elif any("}" not in piece for piece in template.split("${")[1:]):
            self.problems.add(where, f"a reference in {template!r} lacks its closing brace")
            return
        for index, name in enumerate(references(template)):
            if name in JOB_REFERENCES:
                continue
            if not self._declared(name):
                known = JOB_REFERENCES if name.isupper() else self.directories
                hint = alternatives(name, known)
                if where[1] == DEFAULT:
                    hint = f"; declare it under its 'paths', or give that cluster its own {where[2]!r}"
                self.problems.add(where, f"unknown reference ${{{name}}} on {self.cluster}{hint}")
            elif index or not template.startswith("${"):
                self.problems.add(where, f"${{{name}}} is a directory, so it can only start a path")

    def check_mounts(self) -> None:
        mounted = self.config.mounted_directories(self.cluster)
        templates = [
            (variant["path"], at) for key in mounted for variant, at in self.directories.get(key, ())
        ]
        mounts, where = self.config.fields("srtslurm", self.cluster).get("mounts", ({}, ()))
        for target, node in mounts.items():
            templates += [(variant.get("value", ""), at) for variant, at in variants(node, (*where, target))]
        # srtctl mounts the checkpoint.
        for entry, at in (
            model_entries(self.config, self.cluster) if self.config.fields("srtslurm", self.cluster) else ()
        ):
            candidates = enumerate(entry.get("model-paths", ()))
            templates += [
                (template, (*at, "model-paths", index)) for index, template in candidates if template
            ]
        for template, place in templates:
            for path in self._expand(template):
                if problem := mount_problem(path):
                    self.problems.add(place, problem)

    def check_candidates(self) -> None:
        for entry, where in model_entries(self.config, self.cluster):
            seen: set[frozenset[str]] = set()
            unjudged = None
            for index, template in enumerate(entry.get("model-paths", ())):
                paths = frozenset(map(posixpath.normpath, self._expand(template or "")))
                if not template or not paths:
                    continue
                place = (*where, "model-paths", index)
                if paths in seen:
                    self.problems.add(place, f"duplicate path {min(paths)!r}")
                elif unjudged:
                    self.problems.add(place, f"can never be chosen: {unjudged}; put that one last")
                seen.add(paths)
                if not unjudged and self._always_node_local(template):
                    unjudged = f"{min(paths)!r} is node-local, so it is taken without a probe"
            if unjudged and "fallback" in entry and "override" not in entry:
                self.problems.add((*where, "fallback"), f"can never be chosen: {unjudged}")

    def _always_node_local(self, template: str, depth: int = 0) -> bool:
        found = self.directories.get(self._root(template) or "", []) if depth <= _MAX_CHAIN else []
        return len(found) > 0 and all(
            variant["node-local"]
            if "node-local" in variant
            else len(found) == 1 and self._always_node_local(variant["path"], depth + 1)
            for variant, _ in found
        )

    def check_image_directories(self) -> None:
        label = CLUSTER + self.cluster
        for rule, where in variants(self.config.section("images").get(label), ("images", label)):
            needs_default = "directory" not in rule and rule.get("import") != "direct"
            if needs_default and not self._declared("squash-dir") and not self.problems.any_under(where):
                self.problems.add(where, f"needs a 'directory', since {self.cluster} has no squash-dir")
