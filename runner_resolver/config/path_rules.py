"""Checks one cluster's directories, references and model paths against each other."""

from __future__ import annotations

import posixpath

from runner_resolver.base.errors import alternatives, nearest
from runner_resolver.config.reader import Problems
from runner_resolver.config.sections import DEFAULT, STANDARD_DIRECTORIES, Cluster
from runner_resolver.config.values import (
    JOB_REFERENCES,
    Template,
    mount_problem,
    parts_of_kind,
    references,
    split_references,
)

_MAX_CHAIN = 16
_MAX_EXPANSIONS = 64


def check(cluster: Cluster, templates: list[Template], problems: Problems) -> None:
    paths = _Paths(cluster, problems)
    paths.check_keys()
    for template in templates:
        if "${" in template:
            paths.check_references(template)
    for template in parts_of_kind(cluster.values, Template):
        if not set(references(template)) <= set(JOB_REFERENCES):
            problems.add(template.place.keys, "a named value cannot refer to a directory or another value")
    paths.check_starts()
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
    def __init__(self, cluster: Cluster, problems: Problems) -> None:
        self.cluster = cluster
        self.problems = problems
        self.directories = cluster.directories
        self._expanded: dict[str, tuple[list[str], int]] = {}
        for key in self.directories:
            self._directory(key, ())

    def _declared(self, key: str, section: str = "paths") -> bool:
        """A key counts even if its value is invalid, which has been reported."""
        return (section, self.cluster.label, key) in self.problems.positions

    def _directory(self, key: str, chain: tuple[str, ...]) -> tuple[list[str], int]:
        """Return the paths that a directory can have, and through how many references."""
        if key in self._expanded:
            return self._expanded[key]
        where = ("paths", self.cluster.label, key)
        if key in chain:
            self.problems.add(where, f"circular reference: {' -> '.join((*chain[chain.index(key) :], key))}")
            return [], 0
        paths: list[str] = []
        depth = 0
        for variant in self.directories.get(key, ()) if len(chain) <= _MAX_CHAIN else ():
            root = self._root(variant.path)
            if root:
                depth = max(depth, self._directory(root, (*chain, key))[1] + 1)
            paths += self._expand(variant.path)
        if depth > _MAX_CHAIN:
            self.problems.add(where, f"reached through more than the limit of {_MAX_CHAIN} references")
            paths, depth = [], 0
        self._expanded[key] = paths[:_MAX_EXPANSIONS], depth
        return self._expanded[key]

    def _root(self, template: str) -> str | None:
        names = references(template)
        is_text = not template.startswith("${") or names[0] in (*JOB_REFERENCES, *self.cluster.values)
        return None if is_text else names[0]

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
            where = ("paths", self.cluster.label, key)
            if key in STANDARD_DIRECTORIES or key.endswith("-root") or self.problems.any_under(where):
                continue
            meant = _misspelt(key)
            if meant and not any(variant.is_custom for variant in found):
                problem = f"unknown key; did you mean {meant!r}? If it is your own, give it 'custom: true'"
                self.problems.add(where, problem)

    def check_references(self, template: Template) -> None:
        where = template.place.keys
        if any("}" not in piece for piece in template.split("${")[1:]):
            self.problems.add(where, f"a reference in {template!r} lacks its closing brace")
            return
        for index, name in enumerate(references(template)):
            if name in JOB_REFERENCES or self._declared(name, "values"):
                continue
            if not self._declared(name):
                known = JOB_REFERENCES if name.isupper() else (*self.directories, *self.cluster.values)
                hint = alternatives(name, known)
                if DEFAULT in where[:2]:
                    hint = f"; declare it under its 'paths', or give that cluster its own {where[2]!r}"
                self.problems.add(where, f"unknown reference ${{{name}}} on {self.cluster.name}{hint}")
            elif index or not template.startswith("${"):
                self.problems.add(where, f"${{{name}}} is a directory, so it can only start a path")

    def check_starts(self) -> None:
        """The schema takes any reference at the start of a path for a directory."""
        cluster = self.cluster
        models = [(entry.candidates, entry.fallback) for entry in cluster.model_entries()]
        paths = [
            cluster.directories,
            models,
            [rule.directory for rule in cluster.images],
            cluster.srtslurm.mounts,
        ]
        for template in parts_of_kind(paths, Template):
            if template.startswith("${") and (name := references(template)[0]) in cluster.values:
                self.problems.add(
                    template.place.keys, f"${{{name}}} is no directory, so it cannot start a path"
                )

    def check_mounts(self) -> None:
        cluster = self.cluster
        templates = [
            one.path for key in cluster.mounted_directories() for one in self.directories.get(key, ())
        ]
        templates += parts_of_kind(cluster.srtslurm.mounts, Template)
        if cluster.has_srtslurm:  # srtctl mounts the checkpoint.
            templates += [path for entry in cluster.model_entries() for path in entry.candidates]
        for template in templates:
            for path in self._expand(template):
                if problem := mount_problem(path):
                    self.problems.add(template.place.keys, problem)

    def check_candidates(self) -> None:
        for entry in self.cluster.model_entries():
            seen: set[frozenset[str]] = set()
            unjudged = None
            for template in entry.candidates:
                paths = frozenset(map(posixpath.normpath, self._expand(template)))
                if not paths:
                    continue
                if paths in seen:
                    self.problems.add(template.place.keys, f"duplicate path {min(paths)!r}")
                elif unjudged:
                    self.problems.add(
                        template.place.keys, f"can never be chosen: {unjudged}; put that one last"
                    )
                seen.add(paths)
                if not unjudged and self._always_node_local(template):
                    unjudged = f"{min(paths)!r} is node-local, so it is taken without a probe"
            if unjudged and entry.fallback and not entry.override:
                self.problems.add(entry.fallback.place.keys, f"can never be chosen: {unjudged}")

    def _always_node_local(self, template: str, depth: int = 0) -> bool:
        found = self.directories.get(self._root(template) or "", []) if depth <= _MAX_CHAIN else []
        return len(found) > 0 and all(
            len(found) == 1 and self._always_node_local(variant.path, depth + 1)
            if variant.is_node_local is None
            else variant.is_node_local
            for variant in found
        )

    def check_image_directories(self) -> None:
        for rule in self.cluster.images:
            needs_default = rule.directory is None and rule.how != "direct"
            if needs_default and not (
                self._declared("squash-dir") or self.problems.any_under(rule.place.keys)
            ):
                problem = f"needs a 'directory', since {self.cluster.name} has no squash-dir"
                self.problems.add(rule.place.keys, problem)
