"""The one definition of runners.yaml. docs/config.md explains it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from runner_resolver.config.image_patterns import image_expression
from runner_resolver.config.sections import STANDARD_DIRECTORIES
from runner_resolver.config.shapes import (
    Count,
    Either,
    Fields,
    Form,
    List,
    MappingOf,
    OneOf,
    Regex,
    Shape,
    Tree,
    YesNo,
)
from runner_resolver.config.values import KeyPath

_WORD = r"[A-Za-z0-9][A-Za-z0-9_.+-]*"
_NAME = Regex("a name of letters, digits and . _ + -", _WORD)
_TEXT = Regex("text with no space at either end", numeric=True)
_LABEL = Regex("a runner label", rf"({_WORD}:)?{_WORD}")
_CLUSTER = Regex("'cluster:<name>'", rf"cluster:{_WORD}")
_CLUSTER_OR_DEFAULT = Regex("'cluster:<name>' or 'default'", rf"default|cluster:{_WORD}")
_VARIABLE = Regex("the name of an environment variable", r"[A-Z][A-Z0-9_]*")
_ABSOLUTE = r"(/|\$\{([a-z][^}]*|HOME|GITHUB_WORKSPACE)\})(.*\S)?"
_PATH = Regex(
    "an absolute path, or one that starts from ${HOME}, ${GITHUB_WORKSPACE} or a key of `paths`", _ABSOLUTE
)
_RELATIVE = Regex("a relative path", r"[^/\s](.*\S)?")
_NUMBER = Regex("a whole number", r"[0-9]+(_[0-9]+)*", numeric=True)
_SWITCH = YesNo()

_NAMED: list[Form] = []


def _check_variant(sources: tuple[str, ...], fields: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Check the keys of one variant against each other. One of `sources` must give its value."""
    for key in ("override-must-exist", "override-may-be-empty"):
        if fields.get(key) and "override" not in fields:
            yield (key,), "needs 'override', the name of the variable"
    if sources and not fields.keys() & sources:
        yield (), f"{sources[0]!r} is missing"
    if "override" in fields and "allow-model-path-override" in fields:
        yield (), "give either 'override' or 'allow-model-path-override'"


def _named(name: str, fields: Fields, *required: str, sources: tuple[str, ...] = ()) -> Form:
    _NAMED.append(Form(fields, required, name, partial(_check_variant, sources)))
    return _NAMED[-1]


def _one_or_more(shape: Shape) -> Either:
    return Either(shape, List(shape))


_PATTERNS = _one_or_more(_TEXT)
_TESTS: Fields = {
    "framework": (_PATTERNS, "FRAMEWORK. In all patterns, * is any text and a list is any of its items."),
    "model-prefix": (_PATTERNS, "MODEL_PREFIX."),
    "precision": (_PATTERNS, "PRECISION."),
    "model": (_PATTERNS, "MODEL."),
    "model-basename": (_PATTERNS, "MODEL after its last slash."),
    "image": (_PATTERNS, "The container image, as written."),
    "multinode": (_SWITCH, "IS_MULTINODE is true."),
    "agentic": (_SWITCH, "IS_AGENTIC is 1."),
    "power": (_SWITCH, "USES_DCGM_POWER is 1."),
    "eval-only": (_SWITCH, "EVAL_ONLY is true."),
    "spec-decoding": (_PATTERNS, "SPEC_DECODING, which is none where it is not set."),
    "runner": (_PATTERNS, "RUNNER_NAME."),
    "label": (_PATTERNS, "One of the runner's labels."),
    "variables": (MappingOf(_VARIABLE, _PATTERNS), "Any other variables of the job, each with its patterns."),
    "at-least": (
        MappingOf(_VARIABLE, Count()),
        "Variables of the job, each with the least number that fits.",
    ),
}
_CONDITION = _named(
    "condition", {**_TESTS, "not": (_one_or_more(_named("exclusion", _TESTS)), "The jobs to leave out.")}
)
_WHEN: Fields = {
    "when": (_one_or_more(_CONDITION), "The jobs that this is for: all keys must fit; of a list, one item.")
}
_OVERRIDE: Fields = {
    "override": (_VARIABLE, "The environment variable that replaces the value."),
}
_PATH_OVERRIDE: Fields = {
    **_OVERRIDE,
    "override-must-exist": (_SWITCH, "Ignore the override, with a warning, unless it is a directory."),
}


def _setting(name: str, value: Shape, overridable: bool = True) -> Either:
    """A bare value, or one variant of it, or a list of variants of which the first match wins."""
    fields = {**_WHEN, "value": (value, "The value.")}
    if overridable:
        fields.update(_OVERRIDE)
        fields["override-may-be-empty"] = (_SWITCH, "An empty override removes the value.")
    variant = _named(name, fields, sources=("value", "override"))
    return Either(value, variant, List(variant))


_TEXT_SETTING = _setting("text-setting", _TEXT)
_NUMBER_SETTING = _setting("number-setting", _NUMBER)
_GRES_SETTING = _setting("gres-setting", Regex("a GRES without its count", r"(?!.*:[0-9]{1,2}$)\S+"))
_TIME_SETTING = _setting(
    "time-setting",
    Regex(
        "minutes, or a time as in 4:00:00",
        r"([0-9]+-)?[0-9]+(:[0-9]+){0,2}|UNLIMITED|INFINITE|unlimited|infinite",
        numeric=True,
    ),
)
_SWITCH_SETTING = _setting("switch-setting", _SWITCH, overridable=False)
_PATH_SETTING = _setting("path-setting", _PATH, overridable=False)
_FOLDER_SETTING = _setting("folder-setting", Regex("an absolute path, or 'private'", f"private|{_ABSOLUTE}"))


def _items(name: str, value: Shape) -> List:
    """A list in which every item that fits the job counts."""
    return List(Either(value, _named(name, {**_WHEN, "value": (value, f"The {name}.")}, "value")))


_ALIASES = _items("alias", _TEXT)
_OPTIONS = _items("option", Regex("one option, as --name or --name=value", r"--[a-z][a-z0-9-]*(=.*\S)?"))

_DIRECTORY = _named(
    "directory",
    {
        **_WHEN,
        "path": (_PATH, "The directory."),
        **_PATH_OVERRIDE,
        "node-local": (_SWITCH, "The login node cannot judge it, or anything below it."),
        "create": (_SWITCH, "Launchers create it on first use."),
        "writable": (_SWITCH, "Whether jobs must be able to write it, for `doctor`."),
        "custom": (_SWITCH, "This key is the site's own, though it resembles a standard one."),
    },
    "path",
)
_MODEL = _named(
    "model",
    {
        **_WHEN,
        "model-paths": (List(_PATH), "The candidates, in order. The first that exists wins."),
        "require-weights": (_SWITCH, "A candidate counts only if it holds a whole checkpoint."),
        "fallback": (
            Regex("an absolute path, an hf: id or ${MODEL}", rf"{_ABSOLUTE}|hf:.*\S|\$\{{MODEL\}}"),
            "The answer if no candidate exists. The default is the first candidate.",
        ),
        **_PATH_OVERRIDE,
        "allow-model-path-override": (_SWITCH, "Short for override: MODEL_PATH with override-must-exist."),
        "srt-slurm-model-prefix": (_TEXT, "SRT_SLURM_MODEL_PREFIX: the alias that recipes use."),
        "served-model-name": (_TEXT, "SERVED_MODEL_NAME."),
        "model-name": (_TEXT, "MODEL_NAME."),
        "hub-ids": (_PATTERNS, "The values of MODEL that this checkpoint is, for `audit`."),
    },
    sources=("model-paths", "fallback", "override"),
)
_IMAGE_RULE = _named(
    "image-rule",
    {
        **_WHEN,
        "import": (
            OneOf("login", "compute", "pre-staged", "direct", "if-present"),
            "Where enroot imports it; or it is there, or pyxis pulls it, or pulls it unless it is there.",
        ),
        "directory": (_PATH, "Where the squash file is. The default is ${squash-dir}."),
        "separator": (OneOf("_", "+"), "What replaces / : @ and # in the file's name. The default is _."),
        "drop-registry": (_SWITCH, "Leave the registry out of the file's name."),
        "file": (Regex("a file name", _WORD), "One fixed file, whatever the image is."),
        "lock-timeout": (_NUMBER_SETTING, "Seconds to wait for another import. The default is 600."),
    },
    "import",
)
_SLURM = Form(
    {
        "partition": (_TEXT_SETTING, "The partition."),
        "account": (_TEXT_SETTING, "The account."),
        "gres": (_GRES_SETTING, "The GRES without its count, such as gpu or gpu:h100. The default is gpu."),
        "time-limit": (_TIME_SETTING, "The time limit, in any of Slurm's notations."),
        "exclude": (_TEXT_SETTING, "Nodes to keep jobs off."),
        "exclusive": (_SWITCH_SETTING, "A single-node job takes its whole node."),
        "cpus-per-task": (_NUMBER_SETTING, "For single-node jobs."),
        "memory": (_TEXT_SETTING, "For single-node jobs. 0 is all of it."),
        "arch": (OneOf("x86_64", "aarch64"), "Of the compute nodes. The default is x86_64."),
        "programs": (List(_NAME), "Further programs that the launcher needs, for `doctor`."),
        "salloc-options": (_OPTIONS, "Further options for a single-node job's allocation."),
        "srun-options": (_OPTIONS, "Further options for the srun that starts a single-node job's container."),
        "import-options": (_OPTIONS, "Further options for an srun that only imports an image."),
    }
)
_ENROOT = Form(
    {
        name: (_FOLDER_SETTING, f"ENROOT_{name.upper()}_PATH during an import. The default is the site's.")
        for name in ("cache", "data", "runtime", "temp")
    }
)
_SRTSLURM = Form(
    {
        "nginx-image": (_TEXT_SETTING, "The image behind the alias nginx-sqsh."),
        "container-aliases": (_ALIASES, "The names under which recipes ask for the job's image."),
        "model-aliases": (_ALIASES, "Names for the job's checkpoint besides its srt-slurm-model-prefix."),
        "exporter-aliases": (
            _ALIASES,
            "The names of the power exporter's image. The default is dcgm-exporter.",
        ),
        "mounts": (
            MappingOf(Regex("an absolute path in the container", r"/[A-Za-z0-9_./+-]*"), _PATH_SETTING),
            "Path in the container, and the host directory to mount there.",
        ),
        "network-interface": (_TEXT_SETTING, "srtctl's network_interface. The default is empty."),
        "use-gpus-per-node-directive": (_SWITCH_SETTING, "srtctl's use_gpus_per_node_directive."),
        "use-segment-sbatch-directive": (_SWITCH_SETTING, "srtctl's use_segment_sbatch_directive."),
        "use-exclusive-sbatch-directive": (_SWITCH_SETTING, "srtctl's use_exclusive_sbatch_directive."),
        "eval-recipe": (_SWITCH_SETTING, "With EVAL_ONLY=true, submit EVAL_CONFIG_FILE if it is set."),
        "settings": (
            MappingOf(Regex("a key of srtslurm.yaml", r"[a-z][a-z0-9_]*"), Tree(_WHEN)),
            "Further keys of srtslurm.yaml, as srtctl spells them.",
        ),
    }
)
_LANE = Form(
    {**_WHEN, "enrol": (_SWITCH, "All disaggregated recipes of the lane must have power, not only may.")},
    ("when",),
)
_POWER = Form(
    {
        "producer-url": (Regex("a git URL", r"[a-z]+://\S+"), "The srt-slurm repository that records power."),
        "producer-commit": (
            Regex("a commit id of 40 lower-case hex digits, never a branch", "[0-9a-f]{40}"),
            "Its commit.",
        ),
        "producer-schema": (Count(2), "The schema of the recipes that this commit reads."),
        "exporter-image": (_TEXT, "The DCGM exporter's image."),
        "exporter-port": (Count(65535), "The port that the exporter may use on this cluster."),
        "lanes": (List(_LANE), "The jobs that may use power."),
    }
)
_HARDWARE = Form(
    {
        "available-cpu-dram-mib": (Count(), "Host memory of one node."),
        "gpus-per-node": (Count(256), "GPUs of one node."),
    }
)
_RECIPES = Form(
    {
        "directory": (_RELATIVE, "Where the workspace keeps what CONFIG_FILE calls recipes/."),
        "single-node-directory": (_RELATIVE, "Where it keeps the recipes of single-node jobs."),
        "moved": (
            MappingOf(_RELATIVE, _RELATIVE),
            "Folders below it that CONFIG_FILE knows by another name.",
        ),
    },
    ("directory",),
)
_RECIPE_KEY = Regex("a dotted key, with * only as in roles.*.KEY", r"(roles\.\*\.)?[\w-]+(\.[\w-]+)*")
_DEMANDS: Fields = {
    "script-has": (_one_or_more(_TEXT), "Texts of which the job's script must hold one."),
    "script-lacks": (_one_or_more(_TEXT), "Texts that the job's script must not hold."),
    "recipe-lacks": (_one_or_more(_RECIPE_KEY), "Keys that its recipe must not set, in either schema."),
}


def _check_convention(fields: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    if not fields.keys() & _DEMANDS:
        yield (), f"demands nothing; give one of {', '.join(_DEMANDS)}"
    for key in ("frontend", "engine"):
        if key in fields and "recipe-lacks" not in fields:
            yield (key,), "chooses among recipes, so it needs 'recipe-lacks'"


_CONVENTION = Form(
    {
        **_WHEN,
        "severity": (OneOf("error", "warning"), "An error fails `audit`."),
        "why": (_TEXT, "One sentence, which ends each finding."),
        **_DEMANDS,
        "frontend": (_PATTERNS, "recipe-lacks is only for recipes with this type of frontend."),
        "engine": (_PATTERNS, "recipe-lacks is only for the roles that run this engine."),
    },
    ("severity", "why"),
    across=_check_convention,
)
_CONVENTION_KEY = Regex("a name of lower-case letters, digits and hyphens", r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_FLAGS = _one_or_more(Regex("a flag as recipes write it, without the dashes before it", r"\w[\w-]*"))
_SOURCE: Fields = {
    "repository": (Regex("a URL or a path that git can fetch from", r"[^-\s](.*\S)?"), "Its git repository."),
    "package": (Regex("a folder such as src/name", r"[\w.-]+(/[\w.-]+)*"), "Its Python package in there."),
    "parser": (_one_or_more(_RELATIVE), "The files of the package from which its flags are read."),
    "known-flags": (_FLAGS, "Flags of every release. A parser that seems to lack one was not understood."),
}
_IMAGE_PATTERNS = _one_or_more(
    Regex("a regular expression with {version} or {commit}", r".*\{(version|commit)\}.*")
)


def _check_source(needed: tuple[str, ...], fields: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for key in needed:
        if "repository" in fields and key not in fields:
            yield ("repository",), f"needs {key!r}"
    for key in ("images", "near-images"):
        patterns = fields.get(key) or []
        for pattern in filter(None, patterns if isinstance(patterns, list) else [patterns]):
            try:
                image_expression(pattern)
            except re.error as error:
                yield (key,), f"{pattern!r} is no regular expression: {error.msg}"


_PROGRAM = Form(
    {
        "command": (_TEXT, "The words by which a script starts it."),
        "frontend": (_PATTERNS, "The types of a recipe's frontend for which srtctl starts it."),
        **_SOURCE,
        "ignored-flags": (_FLAGS, "Flags that are taken away before any parser sees them."),
    },
    ("command",),
    across=partial(_check_source, ("package", "parser")),
)
_ENGINE = Form(
    {
        "context": (_FLAGS, "The flags that limit the tokens of a request."),
        "expert-parallel": (_FLAGS, "Those that give the size of EP, or turn it on for a whole worker."),
        "dp-attention": (_FLAGS, "Those that turn DP attention on, or give its size."),
        "speculation": (_FLAGS, "Those that turn speculative decoding on."),
        **_SOURCE,
        "loose-spelling": (_SWITCH, "It takes underscores in a flag, and dotted keys after one."),
        "variable-prefix": (_VARIABLE, "How its environment variables start."),
        "images": (_IMAGE_PATTERNS, "The images that hold exactly the release or commit that they name."),
        "near-images": (_IMAGE_PATTERNS, "Those that hold something near to it."),
        "programs": (List(_PROGRAM), "The ways to start it."),
    },
    across=partial(_check_source, ("package", "parser", "images", "programs")),
)
_DIRECTORY_KEY = Regex(
    "a standard directory, or a name of your own that ends in -dir or -root",
    r"home-mount|[a-z][a-z0-9]*(-[a-z0-9]+)*-(dir|root)",
)
_DIRECTORIES = MappingOf(_DIRECTORY_KEY, Either(_PATH, _DIRECTORY, List(_DIRECTORY)), STANDARD_DIRECTORIES)
_VALUE_KEY = Regex(
    "a name in lower case that does not end in -dir or -root",
    r"(?!home-mount$|.*-(dir|root)$)[a-z][a-z0-9]*(-[a-z0-9]+)*",
)
_CHECKPOINTS = MappingOf(
    Regex("the last part of MODEL, or 'default'", _WORD), Either(_PATH, _MODEL, List(_MODEL))
)
_MODELS = MappingOf(_NAME, MappingOf(_NAME, MappingOf(_NAME, _one_or_more(_MODEL))))

SCHEMA = Form(
    {
        "labels": (
            MappingOf(_LABEL, List(_NAME)),
            "GitHub runner labels. `cluster:<name>` declares a cluster.",
        ),
        "runner-prefixes": (
            MappingOf(_CLUSTER, List(_NAME)),
            "Clusters of runners that have no cluster label.",
        ),
        "hardware": (MappingOf(_LABEL, _HARDWARE), "The nodes behind a label."),
        "frameworks": (List(_NAME), "The values of FRAMEWORK. Any other is refused."),
        "paths": (MappingOf(_CLUSTER, _DIRECTORIES), "Each cluster's directories."),
        "models": (
            MappingOf(_CLUSTER, _MODELS),
            "Checkpoints, by cluster, framework, model prefix and precision.",
        ),
        "checkpoints": (
            MappingOf(_CLUSTER, _CHECKPOINTS),
            "Checkpoints, by cluster and the last part of MODEL.",
        ),
        "values": (
            MappingOf(_CLUSTER, MappingOf(_VALUE_KEY, _TEXT_SETTING)),
            "Named values, for references.",
        ),
        "enroot": (MappingOf(_CLUSTER, _ENROOT), "The folders in which enroot imports."),
        "images": (MappingOf(_CLUSTER, _one_or_more(_IMAGE_RULE)), "How images become squash files."),
        "slurm": (MappingOf(_CLUSTER_OR_DEFAULT, _SLURM), "The scheduler's settings."),
        "environment": (
            MappingOf(_CLUSTER, MappingOf(_VARIABLE, _TEXT_SETTING)),
            "Variables that jobs need there.",
        ),
        "srtslurm": (MappingOf(_CLUSTER_OR_DEFAULT, _SRTSLURM), "What goes into srtslurm.yaml."),
        "recipes": (_RECIPES, "Where srt-slurm recipes are."),
        "power": (MappingOf(_CLUSTER_OR_DEFAULT, _POWER), "DCGM power telemetry."),
        "engines": (MappingOf(_NAME, _ENGINE), "Each engine's source, and the flags that label a row."),
        "conventions": (
            MappingOf(_CONVENTION_KEY, _CONVENTION),
            "What `audit` demands of scripts and recipes.",
        ),
    },
    ("labels",),
)


def json_schema() -> dict[str, Any]:
    """Return the definition as a JSON Schema, which knows the shapes but not the cross-references."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "runners.yaml",
        **SCHEMA.definition(),
        "definitions": {form.name: form.definition() for form in _NAMED},
    }
