"""Places workers on nodes and gives their processes ports, as the pinned srt-slurm does.

Every process takes a port of a bounded range, so a recipe of any size ends after 1,000 of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.srt.resources import Resources, Role
from runner_resolver.srt.variants import Recipe

VLLM_WINDOW = 50
# Kind -> (first port, step, last port). Those with a last port count over the job, as does `sys`.
PORTS = {
    "sys": (7500, 1, None),
    "http": (6100, 32, None),
    "bootstrap": (7200, 1, None),
    "kv": (28000, 1, 28999),
    "nixl": (30000, 1, 31999),
    "dp_rpc": (8400, 1, None),
    "vllm": (20000, VLLM_WINDOW, 27999),
}


class NoLayout(Exception):
    def __init__(self, rule: str, key: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule
        self.key = key


class Worker(NamedTuple):
    role: Role
    number: int
    nodes: range
    gpus: range

    def __str__(self) -> str:
        return f"{self.role.name} worker {self.number}"


class Process(NamedTuple):
    worker: Worker
    node: int
    rank: int
    gpus: range
    ports: dict[str, int]

    def __str__(self) -> str:
        return f"{self.worker} rank {self.rank}"


def lay_out(recipe: Recipe, resources: Resources) -> list[Process]:
    """Return the processes in launch order, or raise NoLayout."""
    ports = _Allocator()
    return [process for worker in _place(recipe, resources) for process in _start(worker, resources, ports)]


def _place(recipe: Recipe, resources: Resources) -> Iterator[Worker]:
    per_node, declared = resources.gpus_per_node, resources.declared_nodes
    spread = recipe.get("resources", "spread_workers") and not resources.het
    node = gpu = 0
    for role in resources.roles:
        limit = declared
        if resources.het and role.name == "prefill":
            limit = recipe.get("resources", "prefill_nodes") or 0
        elif resources.het:
            node, gpu = recipe.get("resources", "prefill_nodes") or 0, 0
        elif role.name == "decode" and gpu and not resources.colocated and node + 1 < declared:
            node, gpu = node + 1, 0
        for number in range(role.workers):
            if role.gpus >= per_node:
                worker = Worker(role, number, range(node, node - (-role.gpus // per_node)), range(per_node))
                node = worker.nodes.stop
            else:
                if gpu + role.gpus > per_node:
                    node, gpu = node + 1, 0
                worker = Worker(role, number, range(node, node + 1), range(gpu, gpu + role.gpus))
                node, gpu = (
                    (node + 1, 0) if spread or worker.gpus.stop == per_node else (node, worker.gpus.stop)
                )
            _check_room(worker, limit, resources)
            yield worker


def _fewer(worker: Worker) -> str:
    """Say what would fit, when this worker is the first that does not."""
    return (
        f"{worker.role.name}_workers: {worker.number} would fit"
        if worker.number
        else "use fewer or smaller workers"
    )


def _check_room(worker: Worker, limit: int, resources: Resources) -> None:
    role, last = worker.role, worker.nodes.stop - 1
    if last >= limit:
        raise NoLayout(
            "out-of-nodes",
            f"resources.{role.name}_workers",
            f"{worker} needs node {last}, counting from 0, but the recipe declares {limit} for it; "
            f"{_fewer(worker)}, or raise {role.name}_nodes",
        )
    if last >= resources.worker_nodes:
        raise NoLayout(
            "out-of-nodes",
            "backend.allow_prefill_decode_colocation",
            f"{worker} lands on node {last}, counting from 0, but with colocation srtctl asks Slurm for only "
            f"{resources.worker_nodes}; without colocation it would fit",
        )


class _Allocator:
    def __init__(self) -> None:
        self._used: Counter[tuple[str, int | None]] = Counter()

    def take(self, kind: str, worker: Worker, node: int | None = None, count: int = 1) -> int:
        """Return the first of `count` ports, from the node's own counter or else from the job's."""
        first, step, last = PORTS[kind]
        port = first + step * self._used[kind, node]
        if last and port + step * count - 1 > last:
            raise NoLayout(
                "port-range",
                f"resources.{worker.role.name}_workers",
                f"{worker} needs {kind} port {port + step * count - 1}, but that range is {first}-{last}, "
                f"enough for {(last + 1 - first) // step} processes or ranks; "
                f"{_fewer(worker)}",
            )
        self._used[kind, node] += count
        return port


def _start(worker: Worker, resources: Resources, allocator: _Allocator) -> Iterator[Process]:
    role, first_node = worker.role, worker.nodes.start
    is_dp = role.dp is not None
    per_node = is_dp and resources.launch_mode == "per_node"
    beside_dp = resources.launch_mode == "per_gpu" and any(other.dp is not None for other in resources.roles)

    shared = {}
    if is_dp:
        shared["nixl"] = allocator.take("nixl", worker, count=max(role.dp or 0, 1))
        shared["dp_rpc"] = allocator.take("dp_rpc", worker, first_node)
    if role.name == "prefill" and not is_dp and not beside_dp:
        shared["bootstrap"] = allocator.take("bootstrap", worker, first_node)

    for node, rank, gpus in _ranks(worker, is_dp, per_node):
        ports = {"sys": allocator.take("sys", worker), **shared}
        if rank == 0 or per_node:
            ports["http"] = allocator.take("http", worker, node)
            if role.name == "prefill" and "bootstrap" not in shared:
                ports["bootstrap"] = allocator.take("bootstrap", worker, node)
        if resources.backend == "vllm":
            ports["vllm"] = allocator.take("vllm", worker)
        ports["kv"] = allocator.take("kv", worker, count=len(gpus) if per_node else 1)
        if not is_dp:
            ports["nixl"] = allocator.take("nixl", worker)
        yield Process(worker, node, rank, gpus, {kind: ports[kind] for kind in PORTS if kind in ports})


def _ranks(worker: Worker, is_dp: bool, per_node: bool) -> Iterator[tuple[int, int, range]]:
    """Yield the node, rank and GPUs of each process."""
    for index, node in enumerate(worker.nodes):
        earlier_gpus = index * len(worker.gpus)
        if is_dp and not per_node:
            for offset, gpu in enumerate(worker.gpus):
                yield node, earlier_gpus + offset, range(gpu, gpu + 1)
        else:
            yield node, earlier_gpus if is_dp else index, worker.gpus
