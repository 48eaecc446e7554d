"""One job on one cluster, and the mechanisms that every section shares.

These are conditions, references, overrides and visibility. Each decision is added to the trail,
which is all that `explain` prints.
"""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, ResolverError, alternatives, nearest
from runner_resolver.config.data import Config
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.sections import DEFAULT, Directory, Model
from runner_resolver.config.values import (
    ABSOLUTE_REFERENCES,
    JOB_REFERENCES,
    Items,
    Place,
    Switch,
    Template,
    TextVariant,
    Variant,
    mount_problem,
    split_references,
)
from runner_resolver.lookup import conditions
from runner_resolver.lookup.job import Job
from runner_resolver.node.presence import DIRECTORY, NOT_VISIBLE, PRESENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import TypeVar

    from runner_resolver.lookup.probe import Probe

    V = TypeVar("V", bound=Variant)

# Variable -> value. None means that a value left from an earlier lookup must be cleared.
Exports = dict[str, "str | None"]


class Site:
    """`facts` are the cluster's, and `moved` replaces directories by key, whatever the config says."""

    def __init__(
        self, config: Config, cluster: str, job: Job, probe: Probe, moved: Mapping[str, str] | None = None
    ) -> None:
        self.config = config
        self.cluster = cluster
        self.facts = config.cluster(cluster)
        self.job = job
        self.probe = probe
        self.moved = moved or {}
        self.trail: list[tuple[Place | None, str]] = []
        self.warnings: list[str] = []
        self._directories: dict[str, tuple[str, Directory] | None] = {}

    def with_job(self, **values: str) -> Site:
        """Return this site for a job with some variables changed. Both keep one trail."""
        site = Site(self.config, self.cluster, self.job.replace(**values), self.probe, self.moved)
        site.trail, site.warnings = self.trail, self.warnings
        return site

    def note(self, place: Place | None, text: str) -> None:
        self.trail.append((place, text))

    def warn(self, place: Place | None, text: str) -> None:
        self.note(place, text)
        self.alert(text)

    def alert(self, text: str) -> None:
        """Warn of what the trail already shows."""
        if text not in self.warnings:
            self.warnings.append(text)

    def value(self, name: str) -> str:
        """Return a variable of the job. A mistyped framework would silently get the defaults."""
        value = self.job.get(name)
        declared = self.config.frameworks
        if name == "FRAMEWORK" and value and value not in declared:
            known = {*declared, *self.config.mapped_frameworks()} - {DEFAULT}
            if value not in known and (declared or nearest(value, known, cutoff=0.85)):
                hint = alternatives(value, known)
                raise NoAnswer(f"{self.job.describe(name)} is not among the config's frameworks{hint}")
        return value

    # Conditions

    def select(self, variants: Sequence[V]) -> V | None:
        """Return the first variant whose `when` fits the job.

        A condition that would fit but for case refuses the job, unless the one that fits names that variable.
        """
        wrong_case: dict[str, str] = {}
        for variant in variants:
            if not variant.when:
                conditions.refuse_case(self, wrong_case)
                return variant
            misses = []
            for condition in variant.when:
                miss, near = conditions.miss(self, condition, is_checkpoint=isinstance(variant, Model))
                if not miss:
                    unnamed = {name: meant for name, meant in wrong_case.items() if not condition.wants(name)}
                    conditions.refuse_case(self, unnamed)
                    return variant
                misses.append(miss)
                wrong_case.update(near)
            self.note(variant.place, f"{variant.place.name}: passed over: {'; '.join(misses)}")
        conditions.refuse_case(self, wrong_case)
        return None

    # References

    def expand(self, template: str) -> str:
        parts = split_references(template)
        for index in range(1, len(parts), 2):
            name = parts[index]
            value = self._job_reference(name, template) if name in JOB_REFERENCES else self._own(name)
            parts[index] = value.rstrip("/") if parts[index + 1].startswith("/") else value
        return "".join(parts)

    def expand_values(self, text: str) -> str:
        """Fill in the cluster's named values, in text where ${UPPER_CASE} is another program's to read."""
        if not self.facts.values:
            return text
        first, *pieces = text.split("${")
        for name, brace, rest in (piece.partition("}") for piece in pieces):
            is_ours = brace and name.islower() and name.replace("-", "").isalnum()
            first += self._own(name) + rest if is_ours else f"${{{name}{brace}{rest}"
        return first

    def _own(self, name: str) -> str:
        if name in self.facts.values:
            if (value := self.text(self.facts.values[name])) is None:
                raise NoAnswer(f"cluster {self.cluster} has no value {name!r} for this job")
            return value
        if name not in self.facts.directories and self.facts.values:
            hint = alternatives(name, self.facts.values)
            raise NoAnswer(f"cluster {self.cluster} has no value or directory {name!r}{hint}")
        return self.directory(name)

    def _job_reference(self, name: str, template: str) -> str:
        if name == "CLUSTER":
            return self.cluster
        if name == "PYXIS_IMAGE":
            return ImageReference(self.job.require("IMAGE", template)).pyxis_name()
        value = self.job.require(name, template)
        if name in ABSOLUTE_REFERENCES:
            if not value.startswith("/"):
                raise NoAnswer(f"{self.job.describe(name)} must be an absolute path for {template}")
        elif name not in ("MODEL", "IMAGE") and (value in ("", ".", "..") or "/" in value):
            raise NoAnswer(f"{self.job.describe(name)} gives no usable name for {template}")
        return value

    # Overrides and settings

    def override(self, variant: Variant, look: Callable[[str], str] | None = None) -> str | None:
        """Return the operator's replacement for a value, if there is one and it counts."""
        if (override := variant.override) is None:
            return None
        name, place = override.variable, override.place
        value = self.job.given(name)
        if value is None or not (value or override.may_be_empty):
            self.note(place, f"override {name}: not set")
            return None
        if value.isspace():
            raise NoAnswer(f"{self.job.describe(name)} is blank; unset it")
        if look and override.must_exist:
            state = look(value) if value.startswith("/") else "not an absolute path"
            if state not in (PRESENT, NOT_VISIBLE):
                self.warn(place, f"ignoring {self.job.describe(name)}: {state}")
                return None
        self.note(place, f"override {self.job.describe(name)}: used")
        return value

    def text(self, setting: Sequence[TextVariant]) -> str | None:
        """Return the value of a setting for this job, or None if it has none."""
        if (variant := self.select(setting)) is None:
            return None
        value = self.override(variant)
        if value is None:
            value = self.expand(variant.value)
        elif variant.override and not value.isprintable():
            raise NoAnswer(f"{self.job.describe(variant.override.variable)} holds a control character")
        self.note(variant.place.at("value"), f"{variant.place.key}: {value}")
        return value or None

    def fixed(self, template: Template) -> str:
        """Return a value that has no variants."""
        value = self.expand(template)
        self.note(template.place, f"{template.place.key}: {value}")
        return value

    def texts(self, items: Items) -> list[str]:
        return [text for item in items if (text := self.text([item]))]

    def switch(self, setting: Sequence[Switch]) -> bool | None:
        if (variant := self.select(setting)) is None:
            return None
        self.note(variant.place.at("value"), f"{variant.place.key}: {str(variant.value).lower()}")
        return variant.value

    # Directories and their visibility

    def directory(self, key: str) -> str:
        found = self.find_directory(key)
        if found is None:
            known = [name for name in self.facts.directories if name != key and not name.endswith("-root")]
            scope = " for this job" if key in self.facts.directories else ""
            raise NoAnswer(
                f"cluster {self.cluster} has no directory {key!r}{scope}{alternatives(key, known)}"
            )
        return found[0]

    def find_directory(self, key: str) -> tuple[str, Directory] | None:
        """Return a directory's path and the variant that gave it, or None if this job has none."""
        if key not in self._directories:
            variant = self.select(self.facts.directories.get(key, ()))
            self._directories[key] = (self._path(key, variant), variant) if variant else None
        return self._directories[key]

    def _path(self, key: str, variant: Directory) -> str:
        def look(path: str) -> str:
            return NOT_VISIBLE if variant.is_node_local else self.probe(path, DIRECTORY)

        if path := self.moved.get(key):
            source = "--dir"
        elif variant.override and (path := self.override(variant, look)):
            source = variant.override.variable
        else:
            path, source = self.expand(variant.path), variant.path
        if not path.startswith("/") or not path.isprintable():
            raise NoAnswer(
                f"{key} must be an absolute path without control characters: {path!r} (from {source})"
            )
        if (problem := mount_problem(path)) and key in self.facts.mounted_directories():
            raise NoAnswer(f"{key}: {problem} (from {source})")
        self.note(variant.path.place, f"{key}: {path}" + (f" (from {source})" if source != path else ""))
        return path

    def every_path(self, template: str) -> list[str]:
        """Return the paths that a template has for any kind of job, and for this one with its overrides."""
        paths = []
        try:
            paths.append(self.expand(template))
        except ResolverError:
            pass
        key, _, rest = template.removeprefix("${").partition("}")
        for variant in self.facts.directories.get(key, ()):
            paths += self.every_path(variant.path.rstrip("/") + rest if rest else variant.path)
        return list(dict.fromkeys(paths))

    def is_node_local(self, path: str) -> bool:
        """Say whether the nearest directory above `path` that states its visibility is node-local."""
        stated: list[tuple[int, bool]] = [(-1, False)]
        for key, variants in self.facts.directories.items():
            if any(one.is_node_local is not None for one in variants) and (found := self.find_directory(key)):
                root, variant = found
                if variant.is_node_local is not None and f"{path}/".startswith(root.rstrip("/") + "/"):
                    stated.append((len(root), variant.is_node_local))
        return max(stated)[1]

    def look(self, path: str, wanted: str = DIRECTORY) -> str:
        """Probe a path, unless the login node cannot judge it."""
        return NOT_VISIBLE if self.is_node_local(path) else self.probe(path, wanted)
