"""Compares the GPUs that a worker gets with its nodes, and with those that its engine uses."""

from __future__ import annotations

import math

from runner_resolver.srt.fields import brief, convert, is_true
from runner_resolver.srt.report import Report
from runner_resolver.srt.roles import Role

_TP = {"TP": ("tensor-parallel-size", "tp-size", "tp"), "PP": ("pipeline-parallel-size", "pp-size")}
_DP = {"DP": ("data-parallel-size", "dp-size")}
# The parallel sizes whose product is an engine's GPUs, and their flags. These also come with underscores.
_SIZES = {
    "sglang": {**_TP, **_DP},
    "vllm": {**_TP, **_DP, "PCP": ("prefill-context-parallel-size",)},
    "trtllm": {**_TP, "CP": ("context-parallel-size",)},
}


def is_ragged(role: Role, per_node: int) -> bool:
    """Say whether a worker of several nodes would leave part of one."""
    return role.gpus > per_node and role.gpus % per_node > 0


def check_sizes(role: Role, per_node: int, report: Report) -> None:
    if is_ragged(role, per_node):
        fewer = role.gpus // per_node * per_node
        # srt-slurm 2 packs such workers of TensorRT-LLM.
        (report.error_if_pinned if role.backend == "trtllm" else report.error)(
            "worker-size",
            role.key("gpus"),
            f"each {role.name} worker of {role.gpus} GPUs would get whole nodes, {fewer + per_node} GPUs; "
            f"{fewer} or {fewer + per_node} would fit",
        )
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
        (report.warning if product < role.gpus and role.dp is None else report.error)(
            "parallel-size", key, message
        )
    elif role.splits_ranks:
        message = (
            f"{role.name} has {formula}, but Dynamo gives each DP rank one GPU (DP {role.gpus} would fit)"
        )
        (report.old_limit if role.launch_mode == "per_node" else report.error_if_pinned)(
            "dp-with-tp", key, message
        )


def _sizes(role: Role, report: Report) -> dict[str, int]:
    """Return none for an engine whose flags we do not know, or if one is no count."""
    sizes = {}
    for label, names in _SIZES.get(role.backend, {}).items():
        name = next((name for name in names if name in role.engine), names[0])
        sizes[label] = convert(int, role.engine.get(name, 1)) or 0
        if sizes[label] < 1:
            message = f"{role.name}: {name} is {brief(role.engine[name])}, not a count"
            report.error("parallel-size", role.key("args"), message)
            return {}
    if role.backend == "sglang" and is_true(role.engine.get("enable-dp-attention")):
        del sizes["DP"]
    return sizes
