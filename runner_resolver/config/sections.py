"""The facts of one cluster as typed values. docs/config.md says what each field means.

A list of variants is a setting: the first that fits the job gives the value, and an empty list gives none.
"""

from __future__ import annotations

from runner_resolver.config.values import Items, Place, Switch, Template, Text, Variant, references

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.config.values import Tree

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


class Directory(Variant):
    """`is_node_local` and `is_writable` are None where the config does not say."""

    path: Template
    is_node_local: bool | None
    is_created: bool
    is_writable: bool | None
    is_custom: bool


class Model(Variant):
    """An entry of `models` or `checkpoints`. Each of its four keys is DEFAULT where it has no other."""

    framework: str = DEFAULT
    prefix: str = DEFAULT
    precision: str = DEFAULT
    basename: str = DEFAULT
    candidates: list[Template]
    fallback: Template | None
    requires_weights: bool
    srt_slurm_prefix: Template | None
    served_name: Template | None
    model_name: Template | None
    hub_ids: list[str]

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

    how = "compute"
    directory: Template | None = None
    separator = "_"
    drops_registry = False
    file: str | None = None

    def __init__(self, lock_timeout: list[Text]) -> None:
        self.lock_timeout = lock_timeout


class Slurm:
    partition: list[Text]
    account: list[Text]
    gres: list[Text]
    time_limit: list[Text]
    exclude: list[Text]
    exclusive: list[Switch]
    cpus_per_task: list[Text]
    memory: list[Text]
    arch: list[Text]
    programs: list[str]
    salloc_options: Items
    srun_options: Items
    import_options: Items


class SrtSlurm:
    nginx_image: list[Text]
    container_aliases: Items
    model_aliases: Items
    exporter_aliases: Items
    mounts: dict[str, list[Text]]
    network_interface: list[Text]
    # By srtctl's name for each.
    directives: dict[str, list[Switch]]
    eval_recipe: list[Switch]
    settings: dict[str, Tree]
    places: dict[str, Place]


class Lane(Variant):
    is_enrolled: bool


class Power:
    producer_url: Template
    producer_commit: Template
    producer_schema: int | None
    exporter_image: Template
    exporter_port: int
    lanes: list[Lane]


class Hardware:
    gpus_per_node: int | None
    memory_mib: int | None
    place: Place


class Cluster:
    """Where a cluster has no entry under `slurm` or `srtslurm`, those settings are all empty."""

    name: str
    hardware: Hardware
    directories: dict[str, list[Directory]]
    values: dict[str, list[Text]]
    # By framework, model prefix and precision.
    models: dict[str, dict[str, dict[str, list[Model]]]]
    # By the last part of MODEL.
    checkpoints: dict[str, list[Model]]
    images: list[ImageRule]
    # By enroot's variable for each folder.
    enroot: dict[str, list[Text]]
    has_slurm: bool
    slurm: Slurm
    environment: dict[str, list[Text]]
    has_srtslurm: bool
    srtslurm: SrtSlurm
    power: Power | None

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


class RecipeFolders:
    """Where a workspace keeps its recipes. A directory is empty where the config does not say."""

    def __init__(self, directory: str, single_node_directory: str, moved: dict[str, str]) -> None:
        self.directory = directory
        self.single_node_directory = single_node_directory
        self.moved = {old.rstrip("/"): new.rstrip("/") for old, new in moved.items()}

    def locate(self, relative: str) -> str:
        """Return where a recipe is below the directory. The first folder that holds it counts."""
        for old, new in self.moved.items():
            if relative.startswith(f"{old}/"):
                return new + relative.removeprefix(old)
        return relative
