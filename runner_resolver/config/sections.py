"""The facts of one cluster as typed values. docs/config.md says what each field means.

A list of variants is a setting: the first that fits the job gives the value, and an empty list gives none.
"""

from __future__ import annotations

from runner_resolver.config.values import Items, Variant, Written, references

CLUSTER = "cluster:"
DEFAULT = "default"
EXPORTER_ALIAS = "dcgm-exporter"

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
_DIRECTIVES = (
    "use-gpus-per-node-directive",
    "use-segment-sbatch-directive",
    "use-exclusive-sbatch-directive",
)


class Directory(Variant):
    """`is_node_local` and `is_writable` are None where the config does not say."""

    def __init__(self, item: Written) -> None:
        self.path = item.main("path").template()
        self.is_node_local: bool | None = item["node-local"].data
        self.is_created = bool(item["create"].data)
        self.is_writable: bool | None = item["writable"].data
        self.is_custom = bool(item["custom"].data)
        super().__init__(item)


class Model(Variant):
    """An entry of `models` or `checkpoints`. Each of its four keys is DEFAULT where it has no other."""

    framework = prefix = precision = basename = DEFAULT

    def __init__(self, item: Written) -> None:
        self.candidates = [path.template() for path in item.main("model-paths").each()]
        self.fallback = item["fallback"].optional()
        self.requires_weights = bool(item["require-weights"].data)
        self.srt_slurm_prefix = item["srt-slurm-model-prefix"].optional()
        self.served_name = item["served-model-name"].optional()
        self.model_name = item["model-name"].optional()
        self.hub_ids = item["hub-ids"].words()
        super().__init__(item)
        section, _, *keys = map(str, item.place.keys)
        if section == "models":
            self.framework, self.prefix, self.precision = keys[:3]
        else:
            self.basename = keys[0]
        if self.basename != DEFAULT and not self.hub_ids:
            self.hub_ids = [self.basename, f"*/{self.basename}"]

    @property
    def keys(self) -> dict[str, str]:
        """The variables that the entry's own keys fix, with their values."""
        keys = {
            "FRAMEWORK": self.framework,
            "MODEL_PREFIX": self.prefix,
            "PRECISION": self.precision,
            "MODEL_BASENAME": self.basename,
        }
        return {variable: key for variable, key in keys.items() if key != DEFAULT}


class ImageRule(Variant):
    """Its defaults are the rule for a job that no rule fits. Without a directory, it takes squash-dir."""

    def __init__(self, item: Written) -> None:
        self.lock_timeout = item["lock-timeout"].setting()
        self.how: str = item["import"].data or "compute"
        self.directory = item["directory"].optional()
        self.separator: str = item["separator"].data or "_"
        self.drops_registry = bool(item["drop-registry"].data)
        self.file: str | None = item["file"].data
        super().__init__(item)


class Slurm:
    def __init__(self, written: Written) -> None:
        self.partition = written["partition"].setting()
        self.account = written["account"].setting()
        self.gres = written["gres"].setting()
        self.time_limit = written["time-limit"].setting()
        self.exclude = written["exclude"].setting()
        self.exclusive = written["exclusive"].switch()
        self.cpus_per_task = written["cpus-per-task"].setting()
        self.memory = written["memory"].setting()
        self.arch = written["arch"].setting()
        self.programs = written["programs"].words()
        self.salloc_options = Items(written["salloc-options"].setting())
        self.srun_options = Items(written["srun-options"].setting())
        self.import_options = Items(written["import-options"].setting())


class SrtSlurm:
    """`shared` has the further settings of `default`, which a cluster's own replace one by one."""

    def __init__(self, written: Written, shared: dict[str, Written]) -> None:
        self.nginx_image = written["nginx-image"].setting()
        self.container_aliases = Items(written["container-aliases"].setting())
        self.model_aliases = Items(written["model-aliases"].setting())
        usual = Written(EXPORTER_ALIAS, written.place.at("exporter-aliases"))
        self.exporter_aliases = Items(written["exporter-aliases"].setting() or usual.setting())
        self.mounts = written["mounts"].settings()
        self.network_interface = written["network-interface"].setting()
        # By srtctl's name for each.
        self.directives = {key.replace("-", "_"): written[key].switch() for key in _DIRECTIVES}
        self.eval_recipe = written["eval-recipe"].switch()
        settings = shared | written["settings"].table()
        self.settings = {key: one.tree() for key, one in settings.items()}
        self.places = {key: one.place for key, one in settings.items()}


class Lane(Variant):
    def __init__(self, item: Written) -> None:
        self.is_enrolled = bool(item["enrol"].data)
        super().__init__(item)


class Power:
    def __init__(self, written: Written) -> None:
        self.producer_url = written["producer-url"].template()
        self.producer_commit = written["producer-commit"].template()
        self.producer_schema: int | None = written["producer-schema"].data
        self.exporter_image = written["exporter-image"].template()
        self.exporter_port: int = written["exporter-port"].data or 0
        self.lanes = [Lane(item) for item in written["lanes"].each()]


class Hardware:
    def __init__(self, written: Written) -> None:
        self.gpus_per_node: int | None = written["gpus-per-node"].data
        self.memory_mib: int | None = written["available-cpu-dram-mib"].data
        self.place = written["gpus-per-node"].place


def _models(written: Written) -> dict[str, list[Model]]:
    return {key: [Model(item) for item in one.each()] for key, one in written.table().items()}


class Cluster:
    """Where a cluster has no entry under `slurm` or `srtslurm`, those settings are all empty."""

    def __init__(self, root: Written, name: str) -> None:
        def own(section: str) -> Written:
            """A section's `default` serves only the clusters that have an entry there."""
            entry = root[section][CLUSTER + name]
            return entry if entry.data is None else entry.over(root[section][DEFAULT])

        self.name = name
        self.hardware = Hardware(own("hardware"))
        self.directories = {
            key: [Directory(item) for item in one.having("path")] for key, one in own("paths").table().items()
        }
        self.values = own("values").settings()
        # By framework, model prefix and precision.
        self.models = {
            framework: {prefix: _models(precisions) for prefix, precisions in prefixes.table().items()}
            for framework, prefixes in own("models").table().items()
        }
        # By the last part of MODEL.
        self.checkpoints = _models(own("checkpoints"))
        self.images = [ImageRule(item) for item in own("images").each()]
        # By enroot's variable for each folder.
        self.enroot = {f"ENROOT_{key.upper()}_PATH": one for key, one in own("enroot").settings().items()}
        slurm, srtslurm, power = own("slurm"), own("srtslurm"), own("power")
        self.has_slurm, self.slurm = slurm.data is not None, Slurm(slurm)
        self.environment = own("environment").settings()
        self.has_srtslurm = srtslurm.data is not None
        shared = root["srtslurm"][DEFAULT]["settings"].table() if self.has_srtslurm else {}
        self.srtslurm = SrtSlurm(srtslurm, shared)
        self.power = None if power.data is None else Power(power)

    @property
    def label(self) -> str:
        return CLUSTER + self.name

    @property
    def lanes(self) -> list[Lane]:
        return self.power.lanes if self.power else []

    def model_entries(self) -> list[Model]:
        keyed = [
            each for prefixes in self.models.values() for one in prefixes.values() for each in one.values()
        ]
        return [entry for variants in (*keyed, *self.checkpoints.values()) for entry in variants]

    def mounted_directories(self) -> set[str]:
        """Return the keys of the directories that become container mounts."""
        sources = (source.value for setting in self.srtslurm.mounts.values() for source in setting)
        return {*_ALWAYS_MOUNTED, *(name for source in sources for name in references(source))}


class EngineProgram:
    """One way to start an engine. With a `repository` it has a parser of its own, beside the engine's."""

    def __init__(self, written: Written) -> None:
        self.command: str = written["command"].data
        self.frontends = written["frontend"].words()
        self.repository: str = written["repository"].data or ""
        self.package: str = written["package"].data or ""
        self.parser = tuple(written["parser"].words())
        self.known_flags = written["known-flags"].words()
        self.ignored_flags = written["ignored-flags"].words()


class Engine:
    """The flags by which a recipe sets what a row labels, and where the engine's source is.

    Of each list of flags for a label, the first that is set counts.
    """

    def __init__(self, name: str, written: Written) -> None:
        self.name = name
        self.context = written["context"].words()
        self.expert_parallel = written["expert-parallel"].words()
        self.dp_attention = written["dp-attention"].words()
        self.speculation = written["speculation"].words()
        self.repository: str = written["repository"].data or ""
        self.package: str = written["package"].data or ""
        self.parser = tuple(written["parser"].words())
        self.known_flags = written["known-flags"].words()
        self.loose_spelling = bool(written["loose-spelling"].data)
        self.variable_prefix: str = written["variable-prefix"].data or ""
        self.images = written["images"].words()
        self.near_images = written["near-images"].words()
        self.programs = [EngineProgram(one) for one in written["programs"].each()]


class Convention(Variant):
    """What `audit` demands of the scripts and recipes of the jobs that fit."""

    def __init__(self, name: str, item: Written) -> None:
        self.name = name
        self.severity: str = item["severity"].data
        self.why: str = item["why"].data
        self.script_has = item["script-has"].words()
        self.script_lacks = item["script-lacks"].words()
        self.recipe_lacks = item["recipe-lacks"].words()
        self.frontends = item["frontend"].words() or ["*"]
        self.engines = item["engine"].words() or ["*"]
        super().__init__(item)


class RecipeFolders:
    """Where a workspace keeps its recipes. A directory is empty where the config does not say."""

    def __init__(self, written: Written) -> None:
        self.directory: str = written["directory"].data or ""
        self.single_node_directory: str = written["single-node-directory"].data or ""
        moved: dict[str, str] = written["moved"].data or {}
        self.moved = {old.rstrip("/"): new.rstrip("/") for old, new in moved.items()}

    def locate(self, relative: str) -> str:
        """Return where a recipe is below the directory. The first folder that holds it counts."""
        for old, new in self.moved.items():
            if relative.startswith(f"{old}/"):
                return new + relative.removeprefix(old)
        return relative
