"""What a recipe asks for: roles, workers and nodes, and the engine's parallel sizes."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.errors import alternatives
from runner_resolver.srt.fields import BACKENDS, LONG_ROLES, ROLES, Report, brief, convert, is_true
from runner_resolver.srt.variants import Recipe

MAX_GPUS_PER_NODE = 256
_DEFAULT_GPUS_PER_NODE = 4
_LAUNCH_MODES = ("per_gpu", "per_node")
# Each parallel size, and its spellings. They also come with underscores.
_SIZES = {
    "TP": ("tensor-parallel-size", "tp-size", "tp"),
    "PP": ("pipeline-parallel-size", "pp-size"),
    "DP": ("data-parallel-size", "dp-size"),
}


class Role(NamedTuple):
    """`dp` is the data-parallel size if srtctl starts the role's vLLM ranks itself, and else None."""

    name: str
    workers: int
    gpus: int
    dp: int | None
    engine: dict[str, Any]


class Resources(NamedTuple):
    backend: str
    frontend: str
    launch_mode: str
    gpus_per_node: int
    roles: list[Role]
    declared_nodes: int
    worker_nodes: int
    dedicated_infra: bool
    colocated: bool
    het: bool


def read_resources(recipe: Recipe, report: Report) -> Resources | None:
    """Return None, with the reason in `report`, if no layout can be worked out."""
    given = recipe.get("resources") or {}
    backend = (recipe.get("backend") or {}).get("type", "sglang")
    frontend = recipe.get("frontend", "type") or "dynamo"
    launch_mode = recipe.get("backend", "dp_launch_mode") or "per_gpu"
    per_node = given.get("gpus_per_node", _DEFAULT_GPUS_PER_NODE)
    disaggregated = "prefill_nodes" in given or "decode_nodes" in given

    faults = _shape_faults(given, disaggregated)
    for key, value, known in (("type", backend, BACKENDS), ("dp_launch_mode", launch_mode, _LAUNCH_MODES)):
        if value not in known:
            faults.append(
                (f"backend.{key}", f"backend.{key} {value!r} is unknown{alternatives(value, known)}")
            )
    if not 1 <= per_node <= MAX_GPUS_PER_NODE:
        faults.append(
            ("resources.gpus_per_node", f"gpus_per_node must be 1 to {MAX_GPUS_PER_NODE}, not {per_node}")
        )
    roles = []
    for name in () if faults else ("prefill", "decode") if disaggregated else ("agg",):
        engine = engine_settings(recipe, backend, name)
        dp = (
            convert(int, engine.get("data-parallel-size"))
            if backend == "vllm" and frontend != "vllm"
            else None
        )
        roles.append(
            Role(name, given[f"{name}_workers"], _gpus_per_worker(given, name, per_node), dp, engine)
        )
        if roles[-1].gpus == 0:
            faults.append(
                (f"resources.{name}_workers", f"each {name} worker gets 0 GPUs; set gpus_per_{name}")
            )
    for key, message in faults:
        report.error("layout-shape", key, message)
    if faults:
        return None

    declared = sum(given.get(f"{role.name}_nodes", 0) for role in roles)
    all_gpus = sum(role.workers * role.gpus for role in roles)
    allowed = backend == "vllm" and disaggregated and recipe.get("backend", "allow_prefill_decode_colocation")
    across_nodes = recipe.get("backend", "allow_prefill_decode_colocation_across_nodes")
    colocated = bool(allowed and (all_gpus <= per_node or across_nodes))
    resources = Resources(
        backend=backend,
        frontend=frontend,
        launch_mode=launch_mode,
        gpus_per_node=per_node,
        roles=roles,
        declared_nodes=declared,
        worker_nodes=-(-all_gpus // per_node) if colocated else declared,
        dedicated_infra=bool(recipe.get("infra", "etcd_nats_dedicated_node")),
        colocated=colocated,
        het=bool(given.get("het_jobs")) and disaggregated,
    )
    _check_frontend(recipe, resources, report)
    if given.get("het_jobs") and (
        backend != "sglang" or not (given.get("prefill_nodes") and given.get("decode_nodes"))
    ):
        report.error("layout-shape", "resources.het_jobs", "het_jobs needs SGLang, and a node for each side")
    for role in roles:
        _check_sizes(role, resources, report)
    return resources


def engine_settings(recipe: Recipe, backend: str, role: str) -> dict[str, Any]:
    """Return the flags of a role's engine, all spelt with hyphens."""
    settings = recipe.get("backend", f"{backend}_config", LONG_ROLES[role]) or {}
    return {str(key).replace("_", "-"): value for key, value in settings.items() if value is not None}


def splits_ranks(role: Role) -> bool:
    """Say whether a vLLM DP rank has several GPUs, which the pinned srt-slurm cannot start."""
    return role.dp is not None and role.dp != role.gpus


def _shape_faults(given: dict[str, Any], disaggregated: bool) -> list[tuple[str, str]]:
    negative = [key for key, value in given.items() if type(value) is int and value < 0]
    if negative:
        return [
            (f"resources.{key}", f"{key} is {given[key]}; a count cannot be negative") for key in negative
        ]
    used = {role: [key for key in given if role in key.split("_")] for role in ROLES}
    if used["agg"] and (sides := used["prefill"] + used["decode"]):
        message = f"{used['agg'][0]} stands beside {sides[0]}; a job is either aggregated or disaggregated"
        return [(f"resources.{used['agg'][0]}", message)]
    if disaggregated:
        needed = ["prefill_workers", "decode_workers"]
    elif used["agg"]:
        needed = ["agg_nodes", "agg_workers"]
    else:
        return [("resources", "no workers: give agg_nodes and agg_workers, or the prefill_ and decode_ ones")]
    return [(f"resources.{key}", f"{key} must be 1 or more") for key in needed if not given.get(key)]


def _gpus_per_worker(given: dict[str, int], role: str, per_node: int) -> int:
    nodes = given.get(f"{role}_nodes")
    if f"gpus_per_{role}" in given:
        return given[f"gpus_per_{role}"]
    if nodes:
        return nodes * per_node // given[f"{role}_workers"]
    return _gpus_per_worker(given, "prefill", per_node) if role == "decode" and nodes == 0 else per_node


def _check_frontend(recipe: Recipe, resources: Resources, report: Report) -> None:
    wanted = {"vllm": ("vllm", "agg"), "trtllm_serve": ("trtllm", "prefill")}.get(resources.frontend)
    if wanted is None:
        return
    start = f"the {resources.frontend} frontend needs"
    if (resources.backend, resources.roles[0].name) != wanted:
        shape = "an aggregated" if wanted[1] == "agg" else "a disaggregated"
        report.error("frontend", "frontend.type", f"{start} the {wanted[0]} backend and {shape} job")
    elif resources.frontend == "vllm" and resources.declared_nodes > 1:
        report.error_if_pinned(
            "frontend", "frontend.type", f"{start} one node, not {resources.declared_nodes}"
        )
    if recipe.get("frontend", "enable_multiple_frontends") is not False:
        report.error("frontend", "frontend.type", f"{start} enable_multiple_frontends: false")


def _check_sizes(role: Role, resources: Resources, report: Report) -> None:
    per_node = resources.gpus_per_node
    if role.gpus > per_node and role.gpus % per_node:
        fewer = role.gpus // per_node * per_node
        report.error(
            "worker-size",
            f"resources.gpus_per_{role.name}",
            f"each {role.name} worker of {role.gpus} GPUs would get whole nodes, {fewer + per_node} GPUs; "
            f"{fewer} or {fewer + per_node} would fit",
        )
    if resources.backend == "mocker":
        return
    key = f"backend.{resources.backend}_config.{LONG_ROLES[role.name]}"
    sizes = {}
    for label, names in _SIZES.items():
        name = next((name for name in names if name in role.engine), names[0])
        sizes[label] = convert(int, role.engine.get(name, 1)) or 0
        if sizes[label] < 1:
            report.error(
                "parallel-size", key, f"{role.name}: {name} is {brief(role.engine[name])}, not a count"
            )
            return
    if resources.backend == "trtllm" or (
        resources.backend == "sglang" and is_true(role.engine.get("enable-dp-attention"))
    ):
        del sizes["DP"]
    product = sizes["TP"] * sizes["PP"] * sizes.get("DP", 1)
    formula = " x ".join(f"{label} {size}" for label, size in sizes.items())
    if product != role.gpus:
        message = f"each {role.name} worker has {role.gpus} GPUs, but its engine uses {formula} = {product}"
        report.error("parallel-size", key, message)
    elif splits_ranks(role):
        message = (
            f"{role.name} has {formula}, but Dynamo gives each DP rank one GPU (DP {role.gpus} would fit)"
        )
        report.error_if_pinned("dp-with-tp", key, message)
