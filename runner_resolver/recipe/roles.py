"""A recipe's roles as typed values, which are the same whichever schema spelt them.

Reading them checks that they make a job, and `check_sizes` that a worker's GPUs fit its nodes and engine.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import alternatives
from runner_resolver.base.findings import ERROR, WARNING, has_errors
from runner_resolver.recipe.fields import brief, convert, is_true
from runner_resolver.recipe.report import Limit, Report
from runner_resolver.recipe.spelling import COLOCATE, ROLES, engine_key, engine_of, role_key
from runner_resolver.recipe.variants import Recipe

_DEFAULT_LAUNCH_MODES = {1: "per_gpu", 2: "per_node"}
# By the recipe's dp_launch_mode, the code with which a revision gives each DP rank one GPU.
_ONE_GPU_A_RANK = {
    "per_node": Limit("data-parallel-size={dp_size} does not match"),
    "per_gpu": Limit("frozenset([gpu_idx])"),
    "": Limit("frozenset([gpu_idx])", unless='DPLaunchMode = "per_node"'),
}
_COUNTS = ("nodes", "workers", "gpus")
_TP = {"TP": ("tensor-parallel-size", "tp-size", "tp"), "PP": ("pipeline-parallel-size", "pp-size")}
_DP = {"DP": ("data-parallel-size", "dp-size")}
# The parallel sizes whose product is an engine's GPUs, and their flags. These also come with underscores.
_SIZES = {
    "sglang": {**_TP, **_DP},
    "vllm": {**_TP, **_DP, "PCP": ("prefill-context-parallel-size",)},
    "trtllm": {**_TP, "CP": ("context-parallel-size",)},
}


class Role(NamedTuple):
    """`workers` or `gpus`, the GPUs of each worker, is 0 where a fragment leaves it open.

    `dp` is the data-parallel size if srtctl starts the role's vLLM ranks itself. `engine` has the engine's
    flags, all spelt with hyphens. `slots` has the GPUs of each worker of a node, if the recipe names them.
    """

    name: str
    schema: int
    backend: str
    launch_mode: str
    nodes: int
    workers: int
    gpus: int
    dp: int | None
    engine: dict[str, Any]
    env: dict[str, str]
    has_kv_events: bool
    slots: list[list[int]]

    def key(self, setting: str) -> str:
        return role_key(self.schema, self.name, setting, self.backend)

    def spelt(self, setting: str) -> str:
        """Return a setting's name for a message."""
        return _short(self.key(setting))

    @property
    def splits_ranks(self) -> bool:
        """Say whether a vLLM DP rank has several GPUs, which the pinned producer cannot start."""
        return self.dp is not None and self.dp != self.gpus


def read_roles(recipe: Recipe, per_node: int, report: Report) -> list[Role] | None:
    """`recipe` has passed the check of types. Without a shape it gives None, and `report` says why."""
    given = {name: _counts(recipe, name) for name in ROLES}
    before = len(report.findings)
    names = _names(recipe, given, report)
    if names and recipe.schema == 2:
        _check_schema_2(recipe, names, given, report)
    if names is None or has_errors(report.findings[before:]):
        return None
    roles = [_role(recipe, name, _gpus(given, name, per_node), given[name]) for name in names]
    for role in roles:
        _check_role(recipe, role, per_node, report)
    return None if has_errors(report.findings[before:]) else roles


def _short(key: str) -> str:
    return key.removeprefix("resources.")


def _setting(recipe: Recipe, role: str, setting: str, engine: str = "") -> Any:
    return recipe.get(*role_key(recipe.schema, role, setting, engine).split("."))


def _counts(recipe: Recipe, role: str) -> dict[str, Any]:
    return {name: value for name in _COUNTS if (value := _setting(recipe, role, name)) is not None}


def _names(recipe: Recipe, given: dict[str, dict[str, Any]], report: Report) -> tuple[str, ...] | None:
    """Return the roles of the job."""
    schema = recipe.schema
    keys = {role: [role_key(schema, role, setting) for setting in given[role]] for role in ROLES}
    if keys["agg"] and (sides := keys["prefill"] + keys["decode"]):
        both = f"{_short(keys['agg'][0])} stands beside {_short(sides[0])}"
        message = f"{both}; a job is either aggregated or disaggregated"
        report.found(rules.LAYOUT_SHAPE, keys["agg"][0], message)
        return None
    if "nodes" in given["prefill"] or "nodes" in given["decode"]:
        names: tuple[str, ...] = ("prefill", "decode")
        needed = [(name, "workers") for name in names]
    elif given["agg"]:
        names, needed = ("agg",), [("agg", "nodes"), ("agg", "workers")]
    elif recipe.get("frontend", "type") == "none" and recipe.get("services"):
        return ()
    else:
        nodes, workers, *sides = (
            _short(role_key(schema, role, setting)) for role in ROLES[::-1] for setting in _COUNTS[:2]
        )
        message = f"no workers: give {nodes} and {workers}, or {', '.join(sorted(sides))}"
        report.missing(rules.LAYOUT_SHAPE, "resources" if schema == 1 else "roles", message)
        return None
    for name, setting in needed:
        if not given[name].get(setting):
            key = role_key(schema, name, setting)
            tell = report.found if setting in given[name] else report.missing
            tell(rules.LAYOUT_SHAPE, key, f"{_short(key)} must be 1 or more")
    return names if "nodes" in given[names[0]] or len(names) > 1 else None


def _check_schema_2(
    recipe: Recipe, names: tuple[str, ...], given: dict[str, dict[str, Any]], report: Report
) -> None:
    is_colocated = given["decode"].get("nodes") == COLOCATE
    own = [name for name in names if engine_key(recipe, name) != "engine"]
    for name in ROLES:
        if name not in names and recipe.get("roles", name) is not None:
            message = f"roles.{name} starts no worker; a job is either aggregated or disaggregated"
            report.found(rules.LAYOUT_SHAPE, f"roles.{name}", message, WARNING)
    for name in names:
        nodes, role = given[name].get("nodes"), f"roles.{name}"
        if nodes == COLOCATE and name != "decode":
            report.found(rules.LAYOUT_SHAPE, f"{role}.nodes", f"{role}.nodes: only decode can {COLOCATE}")
        elif nodes == 0 and name != "agg":
            advice = f", or {COLOCATE} to share the prefill nodes" if name == "decode" else ""
            report.found(rules.LAYOUT_SHAPE, f"{role}.nodes", f"{role}.nodes must be 1 or more{advice}")
        if is_colocated and "gpus" not in given[name]:
            report.missing(rules.LAYOUT_SHAPE, f"{role}.gpus", f"{COLOCATE} needs {role}.gpus")
        if own and (name in own) == ("engine" in recipe.data):
            problem = "stands beside engine" if name in own else "is missing"
            message = f"{role}.engine {problem}; give the engine once, or on every role"
            report.found(rules.LAYOUT_SHAPE, f"{role}.engine", message)


def _gpus(given: dict[str, dict[str, Any]], role: str, per_node: int) -> int:
    counts = given[role]
    if "gpus" in counts:
        return int(counts["gpus"])
    if given["decode"].get("nodes") == COLOCATE or "workers" not in counts:
        return 0
    if counts.get("nodes"):
        return int(counts["nodes"] * per_node // counts["workers"])
    return _gpus(given, "prefill", per_node) if role == "decode" and "nodes" in counts else per_node


def _role(recipe: Recipe, name: str, gpus: int, counts: dict[str, Any]) -> Role:
    backend, options = engine_of(recipe, name)
    args = _setting(recipe, name, "args", backend) or {}
    flags = {str(key).replace("_", "-"): value for key, value in args.items() if value is not None}
    starts_ranks = backend == "vllm" and recipe.get("frontend", "type") != "vllm"
    events = options.get("kv_events_config")
    slots = recipe.get("roles", name, "gpu_indices") or []
    return Role(
        name=name,
        schema=recipe.schema,
        backend=backend,
        launch_mode=options.get("dp_launch_mode", _DEFAULT_LAUNCH_MODES[recipe.schema]),
        nodes=convert(int, counts.get("nodes")) or 0,
        workers=counts.get("workers", 0),
        gpus=gpus,
        dp=convert(int, flags.get("data-parallel-size")) if starts_ranks else None,
        engine=flags,
        env=(recipe.get("environment") or {}) | (_setting(recipe, name, "env") or {}),
        has_kv_events=events is True or bool(_setting(recipe, name, "kv_events")),
        slots=slots if all(isinstance(slot, list) for slot in slots) else [slots],
    )


def _check_role(recipe: Recipe, role: Role, per_node: int, report: Report) -> None:
    modes = _DEFAULT_LAUNCH_MODES.values()
    if role.launch_mode not in modes:
        key, mode = f"{engine_key(recipe, role.name)}.dp_launch_mode", role.launch_mode
        report.found(rules.LAYOUT_SHAPE, key, f"{key} {mode!r} is unknown{alternatives(mode, modes)}")
    misfit = WARNING if report.guesses_size else ERROR
    if role.workers and not role.gpus and role.key("gpus") not in report.lacking:
        message = f"each {role.name} worker gets 0 GPUs; set {role.spelt('gpus')}"
        report.found(rules.LAYOUT_SHAPE, role.key("workers"), message, misfit)
    named = [gpu for slot in role.slots for gpu in slot]
    if role.gpus and not (
        all(type(gpu) is int and 0 <= gpu < per_node for gpu in named)
        and len(set(named)) == len(named)
        and all(len(slot) == role.gpus for slot in role.slots)
    ):
        key = role.key("gpu_indices")
        message = f"{key} must give each worker {role.gpus} GPUs of its own, from 0 to {per_node - 1}"
        report.found(rules.LAYOUT_SHAPE, key, message, misfit)


def is_ragged(role: Role, per_node: int) -> bool:
    """Say whether a worker of several nodes would leave part of one."""
    return role.gpus > per_node and role.gpus % per_node > 0


def check_sizes(role: Role, per_node: int, report: Report) -> None:
    if is_ragged(role, per_node):
        fewer = role.gpus // per_node * per_node
        more = fewer + per_node
        message = f"each {role.name} worker of {role.gpus} GPUs would get whole nodes, {more} GPUs"
        # srt-slurm 2 packs such workers of TensorRT-LLM.
        tell = report.error_if_pinned if role.backend == "trtllm" else report.found
        tell(rules.WORKER_SIZE, role.key("gpus"), f"{message}; {fewer} or {more} would fit")
    sizes = _sizes(role, report)
    if not (sizes and role.gpus):
        return
    key, product = role.key("args"), math.prod(sizes.values())
    formula = " x ".join(
        f"{label} {size}" for label, size in sizes.items() if size > 1 or not label.endswith("CP")
    )
    if product != role.gpus:
        message = f"each {role.name} worker has {role.gpus} GPUs, but its engine uses {formula} = {product}"
        # An engine leaves spare GPUs alone, but where srtctl starts the ranks, it starts too many.
        severity = WARNING if product < role.gpus and role.dp is None else ERROR
        report.found(rules.PARALLEL_SIZE, key, message, severity)
    elif role.splits_ranks:
        message = f"{role.name} has {formula}, but Dynamo gives each DP rank one GPU"
        tell = report.old_limit if role.launch_mode == "per_node" else report.error_if_pinned
        limit = _ONE_GPU_A_RANK.get(engine_of(report.recipe, role.name)[1].get("dp_launch_mode", ""))
        tell(rules.DP_WITH_TP, key, f"{message} (DP {role.gpus} would fit)", limit)


def _sizes(role: Role, report: Report) -> dict[str, int]:
    """Return none for an engine whose flags we do not know, or if one is no count."""
    sizes = {}
    for label, names in _SIZES.get(role.backend, {}).items():
        name = next((name for name in names if name in role.engine), names[0])
        sizes[label] = convert(int, role.engine.get(name, 1)) or 0
        if sizes[label] < 1:
            message = f"{role.name}: {name} is {brief(role.engine[name])}, not a count"
            report.found(rules.PARALLEL_SIZE, role.key("args"), message)
            return {}
    if role.backend == "sglang" and is_true(role.engine.get("enable-dp-attention")):
        del sizes["DP"]
    return sizes
