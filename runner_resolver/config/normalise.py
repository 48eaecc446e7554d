"""Turns validated data into typed values. No other module knows the file's keys or its shorthand.

While a config's errors are being collected, what is invalid is missing from the data, and is left out here.
"""

from __future__ import annotations

import marshal

from runner_resolver.config import sections, values
from runner_resolver.config.sections import CLUSTER, DEFAULT, EXPORTER_ALIAS
from runner_resolver.config.values import Items, Place, Template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from runner_resolver.config.values import Tree

    V = TypeVar("V", bound=values.Variant)

# What a `when` can test by name, and the variable that holds it.
_TESTED = {
    "framework": "FRAMEWORK",
    "model-prefix": "MODEL_PREFIX",
    "precision": "PRECISION",
    "model": "MODEL",
    "model-basename": "MODEL_BASENAME",
    "image": "IMAGE",
    "runner": "RUNNER_NAME",
    "label": values.RUNNER_LABELS,
    "spec-decoding": "SPEC_DECODING",
    "multinode": "IS_MULTINODE",
    "agentic": "IS_AGENTIC",
    "power": "USES_DCGM_POWER",
    "eval-only": "EVAL_ONLY",
}
_DIRECTIVES = (
    "use-gpus-per-node-directive",
    "use-segment-sbatch-directive",
    "use-exclusive-sbatch-directive",
)


def unpacked(data: Any) -> Any:
    """An archive holds each cluster's entry of a section as bytes."""
    return marshal.loads(data) if isinstance(data, bytes) else data


class Written:
    """A value of the file with its place. Where the file has none, `data` is None."""

    __slots__ = ("_default", "data", "place")

    def __init__(self, data: Any, place: Place, default: Written | None = None) -> None:
        self.data = data
        self.place = place
        self._default = default

    def __getitem__(self, key: str) -> Written:
        data = self.data.get(key) if isinstance(self.data, dict) else None
        if data is None:
            return self._default[key] if self._default else _ABSENT
        return Written(unpacked(data), self.place.at(key))

    def over(self, default: Written) -> Written:
        """Return this mapping, in which a key that it lacks is looked up in another."""
        return Written(self.data, self.place, default)

    def table(self) -> dict[str, Written]:
        return {key: self[key] for key in self.data or ()}

    def each(self) -> list[Written]:
        """Return the items of something that may be written as one item or as a list."""
        if not isinstance(self.data, list):
            return [] if self.data is None else [self]
        return [Written(item, self.place.at(at)) for at, item in enumerate(self.data) if item is not None]

    def words(self) -> list[str]:
        return [one for one in (self.data if isinstance(self.data, list) else [self.data]) if one is not None]

    def template(self) -> Template:
        template = Template(self.data or "")
        template.place = self.place
        return template

    def optional(self) -> Template | None:
        return None if self.data is None else self.template()


_ABSENT = Written(None, Place((), dict))


def read_hardware(written: Written) -> sections.Hardware:
    hardware = sections.Hardware()
    hardware.gpus_per_node = written["gpus-per-node"].data
    hardware.memory_mib = written["available-cpu-dram-mib"].data
    hardware.place = written["gpus-per-node"].place
    return hardware


def read_recipes(root: Written) -> sections.RecipeFolders:
    written = root["recipes"]
    return sections.RecipeFolders(
        written["directory"].data or "",
        written["single-node-directory"].data or "",
        written["moved"].data or {},
    )


def read_cluster(root: Written, name: str) -> sections.Cluster:
    def own(section: str) -> Written:
        """A section's `default` serves only the clusters that have an entry there."""
        entry = root[section][CLUSTER + name]
        return entry if entry.data is None else entry.over(root[section][DEFAULT])

    cluster = sections.Cluster()
    cluster.name = name
    cluster.hardware = read_hardware(own("hardware"))
    cluster.directories = {
        key: _variants(one, _directory, "path") for key, one in own("paths").table().items()
    }
    cluster.values = _settings(own("values"))
    cluster.models = {
        framework: {prefix: _precisions(one, framework, prefix) for prefix, one in prefixes.table().items()}
        for framework, prefixes in own("models").table().items()
    }
    cluster.checkpoints = {key: _checkpoint(one, key) for key, one in own("checkpoints").table().items()}
    cluster.images = _variants(own("images"), _image_rule)
    cluster.enroot = {f"ENROOT_{key.upper()}_PATH": one for key, one in _settings(own("enroot")).items()}
    slurm, srtslurm, power = own("slurm"), own("srtslurm"), own("power")
    cluster.has_slurm, cluster.slurm = slurm.data is not None, _slurm(slurm)
    cluster.environment = _settings(own("environment"))
    cluster.has_srtslurm = srtslurm.data is not None
    shared = root["srtslurm"][DEFAULT]["settings"].table() if cluster.has_srtslurm else {}
    cluster.srtslurm = _srtslurm(srtslurm, shared)
    cluster.power = None if power.data is None else _power(power)
    return cluster


# What all sections share


def _variants(written: Written, make: Callable[[Written], V], key: str | None = None) -> list[V]:
    """Read one variant or a list of them. Where a bare value is short for a mapping, `key` is its key."""
    found = []
    for item in written.each():
        if key is None or _main(item, key).data is not None or (key == "value" and item["override"].data):
            variant = make(item)
            variant.place = item.place
            if isinstance(item.data, dict):
                variant.when = [_condition(one) for one in item["when"].each()]
                variant.override = _override(item)
            found.append(variant)
    return found


def _main(item: Written, key: str) -> Written:
    return item[key] if isinstance(item.data, dict) else item


def _condition(written: Written) -> values.Condition:
    tests = []
    for key, one in written.table().items():
        if key in _TESTED:
            wanted = one.data if isinstance(one.data, bool) else one.words()
            if key == "model" and isinstance(wanted, list):  # As a job's MODEL loses its last slash.
                wanted = [pattern.rstrip("/") or pattern for pattern in wanted]
            tests.append(values.Test(key, _TESTED[key], wanted, one.place))
    for name, one in written["variables"].table().items():
        tests.append(values.Test(name, name, one.words(), one.place))
    for name, one in written["at-least"].table().items():
        tests.append(values.Test(name, name, one.data, one.place))
    return values.Condition(tests, [_condition(one) for one in written["not"].each()])


def _override(item: Written) -> values.Override | None:
    if (short := item["allow-model-path-override"]).data:
        return values.Override("MODEL_PATH", True, False, short.place)
    if (named := item["override"]).data is None:
        return None
    must_exist, may_be_empty = item["override-must-exist"].data, item["override-may-be-empty"].data
    return values.Override(named.data, bool(must_exist), bool(may_be_empty), named.place)


def _setting(written: Written) -> list[values.Text]:
    return _variants(written, lambda item: values.Text(_main(item, "value").template()), "value")


def _settings(written: Written) -> dict[str, list[values.Text]]:
    return {key: _setting(one) for key, one in written.table().items()}


def _switch(written: Written) -> list[values.Switch]:
    return _variants(written, lambda item: values.Switch(_main(item, "value").data), "value")


def _is_variants(data: object) -> bool:
    """In data of any shape, a mapping with `when` is a variant, and so is every item of a list with one."""
    return any(
        isinstance(item, dict) and "when" in item for item in (data if isinstance(data, list) else [data])
    )


def _tree(written: Written) -> Tree:
    if _is_variants(written.data):
        return tuple(_variants(written, lambda item: values.Branch(_tree(item["value"])), "value"))
    if isinstance(written.data, dict):
        return {key: _tree(one) for key, one in written.table().items()}
    if isinstance(written.data, list):
        return [_tree(one) for one in written.each()]
    return written.data if isinstance(written.data, (int, float)) else written.template()


# The sections


def _directory(item: Written) -> sections.Directory:
    directory = sections.Directory()
    directory.path = _main(item, "path").template()
    directory.is_node_local = item["node-local"].data
    directory.is_created = bool(item["create"].data)
    directory.is_writable = item["writable"].data
    directory.is_custom = bool(item["custom"].data)
    return directory


def _model(item: Written) -> sections.Model:
    model = sections.Model()
    model.candidates = [path.template() for path in _main(item, "model-paths").each()]
    model.fallback = item["fallback"].optional()
    model.requires_weights = bool(item["require-weights"].data)
    model.srt_slurm_prefix = item["srt-slurm-model-prefix"].optional()
    model.served_name = item["served-model-name"].optional()
    model.model_name = item["model-name"].optional()
    model.hub_ids = item["hub-ids"].words()
    return model


def _precisions(written: Written, framework: str, prefix: str) -> dict[str, list[sections.Model]]:
    found = {precision: _variants(one, _model) for precision, one in written.table().items()}
    for precision, models in found.items():
        for model in models:
            model.framework, model.prefix, model.precision = framework, prefix, precision
    return found


def _checkpoint(written: Written, basename: str) -> list[sections.Model]:
    models = _variants(written, _model)
    for model in models:
        model.basename = basename
        if basename != DEFAULT:
            model.hub_ids = model.hub_ids or [basename, f"*/{basename}"]
    return models


def _image_rule(item: Written) -> sections.ImageRule:
    rule = sections.ImageRule(_setting(item["lock-timeout"]))
    rule.how = item["import"].data or rule.how
    rule.directory = item["directory"].optional()
    rule.separator = item["separator"].data or rule.separator
    rule.drops_registry = bool(item["drop-registry"].data)
    rule.file = item["file"].data
    return rule


def _slurm(written: Written) -> sections.Slurm:
    slurm = sections.Slurm()
    slurm.partition = _setting(written["partition"])
    slurm.account = _setting(written["account"])
    slurm.gres = _setting(written["gres"])
    slurm.time_limit = _setting(written["time-limit"])
    slurm.exclude = _setting(written["exclude"])
    slurm.exclusive = _switch(written["exclusive"])
    slurm.cpus_per_task = _setting(written["cpus-per-task"])
    slurm.memory = _setting(written["memory"])
    slurm.arch = _setting(written["arch"])
    slurm.programs = written["programs"].words()
    slurm.salloc_options = Items(_setting(written["salloc-options"]))
    slurm.srun_options = Items(_setting(written["srun-options"]))
    slurm.import_options = Items(_setting(written["import-options"]))
    return slurm


def _srtslurm(written: Written, shared: dict[str, Written]) -> sections.SrtSlurm:
    srtslurm = sections.SrtSlurm()
    srtslurm.nginx_image = _setting(written["nginx-image"])
    srtslurm.container_aliases = Items(_setting(written["container-aliases"]))
    srtslurm.model_aliases = Items(_setting(written["model-aliases"]))
    usual = Written(EXPORTER_ALIAS, written.place.at("exporter-aliases"))
    srtslurm.exporter_aliases = Items(_setting(written["exporter-aliases"]) or _setting(usual))
    srtslurm.mounts = _settings(written["mounts"])
    srtslurm.network_interface = _setting(written["network-interface"])
    srtslurm.directives = {key.replace("-", "_"): _switch(written[key]) for key in _DIRECTIVES}
    srtslurm.eval_recipe = _switch(written["eval-recipe"])
    settings = shared | written["settings"].table()
    srtslurm.settings = {key: _tree(one) for key, one in settings.items()}
    srtslurm.places = {key: one.place for key, one in settings.items()}
    return srtslurm


def _lane(item: Written) -> sections.Lane:
    lane = sections.Lane()
    lane.is_enrolled = bool(item["enrol"].data)
    return lane


def _power(written: Written) -> sections.Power:
    power = sections.Power()
    power.producer_url = written["producer-url"].template()
    power.producer_commit = written["producer-commit"].template()
    power.producer_schema = written["producer-schema"].data
    power.exporter_image = written["exporter-image"].template()
    power.exporter_port = written["exporter-port"].data or 0
    power.lanes = _variants(written["lanes"], _lane)
    return power
