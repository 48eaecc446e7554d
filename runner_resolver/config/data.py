"""A validated config, and the notation that all of its sections share."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    # Keys and list indices, from the top of the file down to one value.
    KeyPath = tuple[Any, ...]
    Variant = dict[str, Any]

CLUSTER = "cluster:"
DEFAULT = "default"
PER_CLUSTER = ("paths", "models", "images", "slurm", "environment", "srtslurm", "power")
# The keys of `models` below the cluster.
KEYED_BY = ("framework", "model-prefix", "precision")

# What a `when` can test, and the variable that holds it.
CONDITIONS = {
    "framework": "FRAMEWORK",
    "model-prefix": "MODEL_PREFIX",
    "precision": "PRECISION",
    "model": "MODEL",
    "model-basename": "MODEL_BASENAME",
    "image": "IMAGE",
    "multinode": "IS_MULTINODE",
    "agentic": "IS_AGENTIC",
    "power": "USES_DCGM_POWER",
}
# What `${NAME}` can take from the job. Lower-case names are the cluster's directories.
JOB_REFERENCES = ("MODEL", "MODEL_BASENAME", "MODEL_PREFIX", "PRECISION", "IMAGE", "PYXIS_IMAGE", "USER")

STANDARD_DIRECTORIES = {
    "hf-cache-dir": "The Hugging Face hub cache.",
    "squash-dir": "Where container images are imported to.",
    "container-image-dir": "A second place for container images.",
    "model-weights-dir": "Staged checkpoints.",
    "model-staging-dir": "Writable room for checkpoints that are new or still to be downloaded.",
    "aiperf-cache-dir": "The AIPerf cache, which containers see as AIPERF_DATASET_MMAP_CACHE_DIR.",
    "home-mount": "The shared account's home.",
    "scratch-dir": "Scratch storage.",
}
_ALWAYS_MOUNTED = ("hf-cache-dir", "aiperf-cache-dir", "model-weights-dir", "model-staging-dir")


class Config:
    """The data of a runners.yaml that has passed validation."""

    def __init__(
        self,
        data: dict[str, Any],
        source: bytes,
        origin: str,
        positions: dict[KeyPath, tuple[int, int]] | None = None,
    ) -> None:
        self.data = data
        self.source = source
        self.origin = origin
        self._positions = positions

    def section(self, name: str) -> dict[str, Any]:
        section: dict[str, Any] = self.data.get(name, {})
        return section

    def clusters(self) -> list[str]:
        """Return the names of all clusters, without `cluster:`."""
        labels = {*self.section("labels"), *self.section("runner-prefixes")}
        return sorted(label[len(CLUSTER) :] for label in labels if label.startswith(CLUSTER))

    def mapped_frameworks(self) -> set[str]:
        """Return the frameworks that `models` names on any cluster."""
        return {name for frameworks in self.section("models").values() for name in frameworks} - {DEFAULT}

    def fields(self, section: str, cluster: str) -> dict[str, tuple[Any, KeyPath]]:
        """Return a cluster's fields over the section's `default`, or none if it has no entry there."""
        blocks = self.section(section)
        if CLUSTER + cluster not in blocks:
            return {}
        return {
            key: (node, (section, owner, key))
            for owner in (DEFAULT, CLUSTER + cluster)
            for key, node in blocks.get(owner, {}).items()
        }

    def mounted_directories(self, cluster: str) -> set[str]:
        """Return the keys of the directories that become container mounts."""
        mounts, _ = self.fields("srtslurm", cluster).get("mounts", ({}, ()))
        values = (variant.get("value", "") for node in mounts.values() for variant, _ in variants(node, ()))
        return {*_ALWAYS_MOUNTED, *(name for value in values for name in references(value))}

    def line(self, where: KeyPath) -> int:
        """Return the line of a value, or of the nearest key above it that is written out."""
        if self._positions is None:
            from runner_resolver.config.validate import validate

            self._positions = validate(self.source, self.origin)._positions or {}
        while where and where not in self._positions:
            where = where[:-1]
        return self._positions[where][0] if where else 1


def listed(node: Any) -> list[Any]:
    """Return the items of something that may be written as one item or as a list."""
    return node if isinstance(node, list) else [node]


def nodes(node: Any, where: KeyPath) -> Iterator[tuple[Any, KeyPath]]:
    """Yield every mapping and list from `node` down."""
    if isinstance(node, (dict, list)):
        yield node, where
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from nodes(child, (*where, key))


def texts(node: Any, where: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    """Yield every text value from `node` down."""
    if isinstance(node, str):
        yield node, where
    elif isinstance(node, (dict, list)):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from texts(child, (*where, key))


def variants(node: Any, where: KeyPath, key: str = "value") -> Iterator[tuple[Variant, KeyPath]]:
    """Yield the variants of a setting, which is a bare value, one mapping, or a list of either."""
    for index, item in enumerate(listed(node)):
        if item is not None:  # While errors are being collected, None stands for an invalid item.
            place = (*where, index) if isinstance(node, list) else where
            yield (item if isinstance(item, dict) else {key: item}), place


def model_entries(config: Config, cluster: str) -> Iterator[tuple[Variant, KeyPath]]:
    """Yield every model variant of a cluster. Its key path has the keys of KEYED_BY at 2 to 4."""
    label = CLUSTER + cluster
    for framework, prefixes in config.section("models").get(label, {}).items():
        for prefix, precisions in prefixes.items():
            for precision, node in precisions.items():
                yield from variants(node, ("models", label, framework, prefix, precision))


def lane_entries(config: Config, cluster: str) -> list[tuple[Variant, KeyPath]]:
    """Return every power lane of a cluster."""
    return list(variants(*config.fields("power", cluster).get("lanes", ([], ()))))


def split_references(template: str) -> list[str]:
    """Split `a${b}c` into ["a", "b", "c"]: the names of references are at the odd indices."""
    first, *rest = template.split("${")
    parts = [first]
    for piece in rest:
        name, _, text = piece.partition("}")
        parts += [name, text]
    return parts


def references(template: str) -> list[str]:
    return split_references(template)[1::2]


def mount_problem(path: str) -> str | None:
    """Say why a path cannot be mounted: pyxis splits on commas and colons, and quotes nothing."""
    for char in path:
        if char in ",:'\"\\`$" or char.isspace() or not char.isprintable():
            return f"{path!r} will be mounted, and pyxis cannot escape the {char!r} in it"
    return None


def dotted(where: KeyPath) -> str:
    """Write a key path as `models.cluster:x.default.m.fp4[1]`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in where).lstrip(".")
