"""A validated config. A cluster's typed facts are made when they are first asked for."""

from __future__ import annotations

from runner_resolver.config.sections import (
    CLUSTER,
    DEFAULT,
    Cluster,
    Convention,
    Engine,
    Hardware,
    RecipeFolders,
)
from runner_resolver.config.values import KeyPath, Place, Written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


class Config:
    """`data` is what the schema made of `source`, and `lines` gives the line of each of its values."""

    def __init__(
        self, data: Any, source: bytes, origin: str, lines: Callable[[], Mapping[KeyPath, int]]
    ) -> None:
        self.data = data
        self.source = source
        self.origin = origin
        self.lines = lines
        self._root = root = Written(data, Place((), lines))
        self._clusters: dict[str, Cluster] = {}
        self.labels = {label: members.words() for label, members in root["labels"].table().items()}
        self.runner_prefixes = {label: one.words() for label, one in root["runner-prefixes"].table().items()}
        self.frameworks = root["frameworks"].words()
        self.recipes = RecipeFolders(root["recipes"])

    def place(self, *keys: str | int) -> Place:
        return Place(keys, self.lines)

    def clusters(self) -> list[str]:
        """Return the names of all clusters, without `cluster:`."""
        labels = {*self.labels, *self.runner_prefixes}
        return sorted(label[len(CLUSTER) :] for label in labels if label.startswith(CLUSTER))

    def cluster(self, name: str) -> Cluster:
        if name not in self._clusters:
            self._clusters[name] = Cluster(self._root, name)
        return self._clusters[name]

    def hardware(self) -> dict[str, Hardware]:
        return {label: Hardware(one) for label, one in self._root["hardware"].table().items()}

    def engines(self) -> dict[str, Engine]:
        return {name: Engine(name, one) for name, one in self._root["engines"].table().items()}

    def conventions(self) -> list[Convention]:
        return [Convention(name, one) for name, one in self._root["conventions"].table().items()]

    def labels_of(self, runner: str) -> list[str]:
        return [label for label, members in self.labels.items() if runner in members]

    def mapped_frameworks(self) -> set[str]:
        """Return the frameworks that `models` names on any cluster."""
        return {name for one in self._root["models"].table().values() for name in one.data} - {DEFAULT}
