"""One job on one cluster, and the mechanisms that every section shares.

These are conditions, references, overrides and visibility. Each decision is added to the trail,
which is all that `explain` prints.
"""

from __future__ import annotations

from runner_resolver.config.data import (
    CLUSTER,
    CONDITIONS,
    DEFAULT,
    JOB_REFERENCES,
    Config,
    dotted,
    listed,
    mount_problem,
    split_references,
    variants,
)
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.patterns import matches
from runner_resolver.errors import NoAnswer, alternatives, nearest
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import NOT_VISIBLE, PRESENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from runner_resolver.config.data import KeyPath, Variant
    from runner_resolver.lookup.probe import Probe

    # Variable -> value. None means that a value left from an earlier lookup must be cleared.
    Exports = dict[str, "str | None"]


class Site:
    """`moved` replaces directories by key, whatever the config says."""

    def __init__(
        self, config: Config, cluster: str, job: Job, probe: Probe, moved: Mapping[str, str] | None = None
    ) -> None:
        self.config = config
        self.cluster = cluster
        self.label = CLUSTER + cluster
        self.job = job
        self.probe = probe
        self.moved = moved or {}
        self.trail: list[tuple[KeyPath, str]] = []
        self.warnings: list[str] = []
        self._directories: dict[str, tuple[str, Variant] | None] = {}

    def with_job(self, **values: str) -> Site:
        """Return this site for a job with some variables changed. Both keep one trail."""
        site = Site(self.config, self.cluster, self.job.replace(**values), self.probe, self.moved)
        site.trail, site.warnings = self.trail, self.warnings
        return site

    def note(self, where: KeyPath, text: str) -> None:
        self.trail.append((where, text))

    def warn(self, where: KeyPath, text: str) -> None:
        self.note(where, text)
        if text not in self.warnings:
            self.warnings.append(text)

    def fields(self, section: str) -> dict[str, tuple[Any, KeyPath]]:
        return self.config.fields(section, self.cluster)

    def value(self, name: str) -> str:
        """Return a variable of the job. A mistyped framework would silently get the defaults."""
        value = self.job.get(name)
        declared = self.config.data.get("frameworks", ())
        if name == "FRAMEWORK" and value and value not in declared:
            known = {*declared, *self.config.mapped_frameworks()} - {DEFAULT}
            if value not in known and (declared or nearest(value, known, cutoff=0.85)):
                hint = alternatives(value, known)
                raise NoAnswer(f"{self.job.describe(name)} is not among the config's frameworks{hint}")
        return value

    # Conditions

    def select(self, node: Any, where: KeyPath, key: str = "value") -> tuple[Variant, KeyPath] | None:
        """Return the first variant whose `when` fits the job.

        A condition that would fit but for case refuses the job, unless the one that fits names that variable.
        """
        wrong_case: dict[str, str] = {}
        for variant, place in variants(node, where, key):
            misses = []
            for condition in listed(variant.get("when", {})):
                miss, near = self._miss(condition, is_checkpoint=where[0] == "models")
                if not miss:
                    self._refuse_case(
                        {name: meant for name, meant in wrong_case.items() if name not in condition}
                    )
                    return variant, place
                misses.append(miss)
                wrong_case.update(near)
            name = dotted(place[2:] if len(where) > 2 else (place[0], *place[2:]))
            self.note(place, f"{name}: passed over: {'; '.join(misses)}")
        self._refuse_case(wrong_case)
        return None

    def _refuse_case(self, wrong_case: dict[str, str]) -> None:
        if wrong_case:
            name, meant = min(wrong_case.items())
            raise NoAnswer(
                f"{self.job.describe(CONDITIONS[name])} is in the wrong case; did you mean {meant!r}?"
            )

    def _miss(self, condition: Variant, is_checkpoint: bool) -> tuple[str | None, dict[str, str]]:
        """Return why a condition does not fit the job, and if that is only case, the right spellings."""
        near: dict[str, str] = {}
        miss = None
        # Switches first and in a fixed order, so that the order of keys in the file changes nothing.
        for name in sorted(condition, key=lambda name: (not isinstance(condition[name], bool), name)):
            variable, wanted = CONDITIONS[name], condition[name]
            if isinstance(wanted, bool):
                if self.job.is_on(variable) != wanted:
                    return f"it needs {name}: {str(wanted).lower()}", {}
                continue
            if is_checkpoint:  # Guessing here would mean guessing the checkpoint.
                self.job.require(variable, "the checkpoint")
            value, patterns = self.value(variable), listed(wanted)
            if not any(matches(pattern, value) for pattern in patterns):
                shown = ", ".join(patterns[:4]) + (", ..." if len(patterns) > 4 else "")
                miss = f"{name} {value!r} is not {shown}"
                folded = [pattern for pattern in patterns if matches(pattern.lower(), value.lower())]
                if not folded:
                    return miss, {}
                near[name] = folded[0]
        return miss, near

    # References

    def expand(self, template: str) -> str:
        parts = split_references(template)
        for index in range(1, len(parts), 2):
            name = parts[index]
            if name not in JOB_REFERENCES:
                root = self.directory(name)
                parts[index] = root.rstrip("/") if parts[index + 1].startswith("/") else root
            elif name == "PYXIS_IMAGE":
                parts[index] = ImageReference(self.job.require("IMAGE", template)).pyxis_name()
            else:
                value = parts[index] = self.job.require(name, template)
                if name not in ("MODEL", "IMAGE") and (value in ("", ".", "..") or "/" in value):
                    raise NoAnswer(f"{self.job.describe(name)} gives no usable name for {template}")
        return "".join(parts)

    # Overrides

    def override(
        self, variant: Variant, where: KeyPath, look: Callable[[str], str] | None = None
    ) -> str | None:
        """Return the operator's replacement for a value, if there is one and it counts."""
        name = variant.get("override")
        value = self.job.raw(name) if name else None
        if name is None or value is None or not (value or variant.get("override-may-be-empty")):
            if name:
                self.note((*where, "override"), f"override {name}: not set")
            return None
        if value.isspace():
            raise NoAnswer(f"{self.job.describe(name)} is blank; unset it")
        if look and variant.get("override-must-exist"):
            state = look(value) if value.startswith("/") else "not an absolute path"
            if state not in (PRESENT, NOT_VISIBLE):
                self.warn((*where, "override"), f"ignoring {self.job.describe(name)}: {state}")
                return None
        self.note((*where, "override"), f"override {self.job.describe(name)}: used")
        return value

    def resolve(self, node: Any, where: KeyPath) -> Any:
        """Return the value of a setting for this job, or None if it has none."""
        chosen = self.select(node, where)
        if chosen is None:
            return None
        variant, place = chosen
        value: Any = self.override(variant, place)
        if value is None:
            value = self.expand(variant["value"]) if isinstance(variant["value"], str) else variant["value"]
        elif not value.isprintable():
            raise NoAnswer(f"{self.job.describe(variant['override'])} holds a control character")
        self.note(
            (*place, "value"), f"{where[-1]}: {str(value).lower() if isinstance(value, bool) else value}"
        )
        return None if value == "" else value

    def setting(self, section: str, key: str) -> Any:
        field = self.fields(section).get(key)
        return self.resolve(*field) if field else None

    # Directories and their visibility

    def directory(self, key: str) -> str:
        found = self.find_directory(key)
        if found is None:
            known = [name for name in self.fields("paths") if name != key and not name.endswith("-root")]
            scope = " for this job" if key in self.fields("paths") else ""
            raise NoAnswer(
                f"cluster {self.cluster} has no directory {key!r}{scope}{alternatives(key, known)}"
            )
        return found[0]

    def find_directory(self, key: str) -> tuple[str, Variant] | None:
        """Return a directory's path and the variant that gave it, or None if this job has none."""
        if key not in self._directories:
            field = self.fields("paths").get(key)
            chosen = self.select(*field, "path") if field else None
            self._directories[key] = (self._path(key, *chosen), chosen[0]) if chosen else None
        return self._directories[key]

    def _path(self, key: str, variant: Variant, where: KeyPath) -> str:
        def look(path: str) -> str:
            return NOT_VISIBLE if variant.get("node-local") else self.probe(path, False)

        if path := self.moved.get(key):
            source = "--dir"
        elif path := self.override(variant, where, look):
            source = variant["override"]
        else:
            path = self.expand(variant["path"])
            source = variant["path"]
        if not path.startswith("/") or not path.isprintable():
            raise NoAnswer(
                f"{key} must be an absolute path without control characters: {path!r} (from {source})"
            )
        if (problem := mount_problem(path)) and key in self.config.mounted_directories(self.cluster):
            raise NoAnswer(f"{key}: {problem} (from {source})")
        self.note((*where, "path"), f"{key}: {path}" + (f" (from {source})" if source != path else ""))
        return path

    def is_node_local(self, path: str) -> bool:
        """Say whether the nearest directory above `path` that states its visibility is node-local."""
        stated: list[tuple[int, bool]] = [(-1, False)]
        for key, (node, _) in self.fields("paths").items():
            if any("node-local" in variant for variant, _ in variants(node, (), "path")):
                root, variant = self.find_directory(key) or ("", {})
                if "node-local" in variant and f"{path}/".startswith(root.rstrip("/") + "/"):
                    stated.append((len(root), variant["node-local"]))
        return max(stated)[1]

    def look(self, path: str, need_weights: bool = False) -> str:
        """Probe a path, unless the login node cannot judge it."""
        return NOT_VISIBLE if self.is_node_local(path) else self.probe(path, need_weights)
