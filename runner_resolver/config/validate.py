"""From the bytes of a runners.yaml to a Config, or to all of its errors.

After the schema comes what that cannot see: names that must be declared, and variants that can never match.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, NoAnswer, did_you_mean, nearest
from runner_resolver.base.files import decode_yaml
from runner_resolver.config import path_rules, values
from runner_resolver.config.data import Config
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.reader import Problems, read
from runner_resolver.config.schema import SCHEMA
from runner_resolver.config.sections import CLUSTER, DEFAULT, Cluster, Model
from runner_resolver.config.values import RUNNER_LABELS, Condition, Items, Template, Test, Variant, matches

# Variables through which a value would be run as code, or would replace an answer.
_RESERVED = (
    "BASH*",
    "ENV",
    "IFS",
    "PATH",
    "PS4",
    "PROMPT_COMMAND",
    "SHELLOPTS",
    "LD_PRELOAD",
    "CLUSTER_*",
    "SLURM_PARTITION",
    "SLURM_ACCOUNT",
)
# The keys of srtslurm.yaml that the resolver writes, and the field that gives each.
_WRITTEN = {
    "default_account": "slurm.account",
    "default_partition": "slurm.partition",
    "default_time_limit": "slurm.time-limit",
    "gpus_per_node": "hardware.gpus-per-node",
    "network_interface": "network-interface",
    "default_mounts": "mounts",
    "model_paths": "model-aliases",
    "containers": "container-aliases",
    "srtctl_root": "the folder of the clone",
}
_MAX_VARIANTS = 200

# Some jobs: for each variable that is not free, a switch's state or the patterns of which one fits.
Jobs = dict[str, "bool | list[str]"]


def validate(source: bytes, origin: str) -> Config:
    """Raise InvalidConfig, with a `FILE:LINE:COLUMN: key.path: problem` line for each error."""
    problems = Problems(origin)
    root = None
    try:
        root = read(decode_yaml(source, origin), problems)
    except InvalidFile as error:
        problems.add((), error.problem, (error.line or 1, 1))
    data = SCHEMA.check(root, (), problems) if root else None
    lines = {where: line for where, (line, _) in problems.positions.items()}
    config = Config(data, source, origin, lambda: lines)
    _check_labels(config, problems)
    _check_membership(config, problems)
    for cluster in map(config.cluster, config.clusters()):
        _check_cluster(config, cluster, problems)
    _check_conventions(config, problems)
    problems.raise_if_any()
    return config


def _check_cluster(config: Config, cluster: Cluster, problems: Problems) -> None:
    parts = list(values.parts(cluster))
    path_rules.check(cluster, [part for part in parts if isinstance(part, Template)], problems)
    for part in parts:
        if isinstance(part, (list, tuple)) and len(part) > 1 and isinstance(part[0], Variant):
            _check_order(part, problems)
    for test in parts:
        if isinstance(test, Test):
            _check_test(config, test, problems)
    for entry in cluster.model_entries():
        _check_keys(config, entry, problems)
    _check_power(cluster, problems)
    _check_images(cluster, problems)
    _check_names(cluster, problems)


def _check_labels(config: Config, problems: Problems) -> None:
    if not config.labels:
        return
    # From the positions, so that a label whose members are invalid still counts as declared.
    entries = [(str(at[0]), str(at[1])) for at in problems.positions if len(at) == 2]
    declared = {label for section, label in entries if section in ("labels", "runner-prefixes")}
    for section, label in entries:
        kind, colon, _ = label.partition(":")
        if label not in declared and (label.startswith(CLUSTER) or section == "hardware"):
            problem = f"unknown runner label {label!r}: 'labels' does not declare it"
            problems.add((section, label), problem + did_you_mean(label, declared))
        elif section == "labels" and colon and _is_slip(kind + colon, CLUSTER):
            problems.add((section, label), f"declares no cluster; did you mean {CLUSTER!r}?")


def _check_membership(config: Config, problems: Problems) -> None:
    for section, labels in (("labels", config.labels), ("runner-prefixes", config.runner_prefixes)):
        owners: dict[str, str] = {}
        for label, members in labels.items():
            for index, member in enumerate(members):
                if label.startswith(CLUSTER) and owners.setdefault(member, label) != label:
                    problems.add((section, label, index), f"{member!r} is already in {owners[member]}")


def _check_conventions(config: Config, problems: Problems) -> None:
    for convention in config.conventions():
        if convention.name in rules.ALL:
            problems.add(convention.place.keys, "a built-in rule has this name; choose another")
        for test in values.parts_of_kind(convention, Test):
            _check_test(config, test, problems)


def _check_test(config: Config, test: Test, problems: Problems) -> None:
    def never(reason: str) -> None:
        problems.add(test.place.keys, f"can never match: {reason}")

    for pattern in test.patterns:
        if "${" in pattern:
            never("a condition cannot hold a reference")
        elif test.variable == "MODEL_BASENAME" and "/" in pattern:
            never("a base name has no slash; use 'model'")
        elif test.variable == RUNNER_LABELS and not any(matches(pattern, name) for name in config.labels):
            never(f"{pattern!r} is not in 'labels'{did_you_mean(pattern, config.labels)}")
        elif test.variable == "FRAMEWORK" and config.frameworks and pattern not in config.frameworks:
            known = (DEFAULT, *config.frameworks, *config.mapped_frameworks())
            if not any(matches(pattern, name) for name in known):
                never(f"{pattern!r} is not in 'frameworks'{did_you_mean(pattern, config.frameworks)}")


@cache  # Most entries share their keys, and comparing is slow.
def _is_slip(key: str, meant: str) -> bool:
    return key != meant and nearest(key, [meant], cutoff=0.8) is not None


def _check_keys(config: Config, entry: Model, problems: Problems) -> None:
    where = entry.place.keys
    for variable, key in entry.keys.items():
        place = where[: where.index(key, 2) + 1]
        if _is_slip(key, DEFAULT):
            problems.add(place, f"can never match; did you mean {DEFAULT!r}?")
        is_undeclared = variable == "FRAMEWORK" and key not in config.frameworks
        if is_undeclared and (meant := nearest(key, config.frameworks, cutoff=0.8)):
            problems.add(place, f"not in 'frameworks'; did you mean {meant!r}?")
    for test in (test for condition in entry.when for test in condition.tests):
        fixed = entry.keys.get(test.variable)
        if fixed and test.patterns and not any(matches(pattern, fixed) for pattern in test.patterns):
            problems.add(test.place.keys, f"can never match: this entry is only for {test.name} {fixed!r}")


def _check_power(cluster: Cluster, problems: Problems) -> None:
    power, where = cluster.power, ("power", cluster.label)
    if power and not problems.any_under(where) and not problems.any_under(("power", DEFAULT)):
        fields = {
            "producer-url": power.producer_url,
            "producer-commit": power.producer_commit,
            "exporter-image": power.exporter_image,
            "exporter-port": power.exporter_port,
            "lanes": power.lanes,
        }
        for key in (key for key, value in fields.items() if not value):
            problems.add(where, f"{key!r} is missing, here and in power.default")


def _check_images(cluster: Cluster, problems: Problems) -> None:
    images = [variant.value for variant in cluster.srtslurm.nginx_image]
    for image in filter(None, [*images, cluster.power.exporter_image] if cluster.power else images):
        try:
            ImageReference(image)
        except NoAnswer as error:
            problems.add(image.place.keys, str(error))


def _check_names(cluster: Cluster, problems: Problems) -> None:
    for name in cluster.environment:
        if any(matches(pattern, name) for pattern in _RESERVED):
            problem = f"{name} is the shell's or the resolver's own, and cannot be set here"
            problems.add(("environment", cluster.label, name), problem)
    written = _WRITTEN | {key: key.replace("_", "-") for key in cluster.srtslurm.directives}
    for key in cluster.srtslurm.settings.keys() & written.keys():
        problem = f"the resolver writes this key itself, from {written[key]!r}"
        problems.add(cluster.srtslurm.places[key].keys, problem)


def _check_order(variants: Sequence[Variant], problems: Problems) -> None:
    """Refuse a variant whose jobs are all taken by the variants above it."""
    if isinstance(variants, Items):
        return
    if len(variants) > _MAX_VARIANTS:
        problems.add(variants[0].place.keys[:-1], f"more than the limit of {_MAX_VARIANTS} variants")
        return
    keys = variants[0].keys if isinstance(variants[0], Model) else {}
    fixed: Jobs = {variable: [key] for variable, key in keys.items()}
    earlier: list[Jobs] = []
    for variant in variants:
        if problems.any_under(variant.place.keys):
            continue
        conditions = variant.when or [Condition(values.NOTHING)]
        if all(_covered(_at_most(condition) | fixed, earlier) for condition in conditions):
            problem = "can never match: the variants above it take all of its jobs; move it up"
            problems.add(variant.place.keys, problem)
        earlier += [
            jobs for one in conditions if len(jobs := _at_most(one)) == len(one.tests) and not one.exclusions
        ]


def _at_most(condition: Condition) -> Jobs:
    """Return the jobs of a condition, as if it had no exclusions and no least numbers."""
    return {test.variable: test.wanted for test in condition.tests if isinstance(test.wanted, (bool, list))}


def _covered(jobs: Jobs, others: list[Jobs]) -> bool:
    """Say whether each of the jobs is among one of `others`."""
    if isinstance(model := jobs.get("MODEL"), list) and len(model) == 1 and "*" not in model[0]:
        jobs = {"MODEL_BASENAME": [model[0].rpartition("/")[2]], **jobs}
    others = [other for other in others if all(_may_cover(other[key], jobs.get(key)) for key in other)]
    for key in sorted({key for other in others for key in other}):
        value = jobs.get(key)
        if isinstance(value, list) and len(value) > 1:
            return all(_covered({**jobs, key: [item]}, others) for item in value)
        if value is None and any(isinstance(other.get(key), bool) for other in others):
            return all(_covered({**jobs, key: item}, others) for item in (True, False))
    return bool(others)


def _may_cover(wanted: bool | list[str], value: bool | list[str] | None) -> bool:
    if isinstance(wanted, bool) or isinstance(value, bool):
        return value is None or value == wanted
    return any(matches(pattern, item) for pattern in wanted for item in value or "*")
