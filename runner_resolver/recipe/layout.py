"""Places workers on nodes and gives their processes ports, as the pinned producer does.

Every revision places them so. Every process takes a `sys` port, so a recipe of any size comes to an end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import Rule
from runner_resolver.recipe.resources import Resources
from runner_resolver.recipe.roles import Role

VLLM_WINDOW = 50
LAST_PORT = 65535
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
    def __init__(self, rule: Rule, key: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule
        self.key = key


class Worker(NamedTuple):
    role: Role
    number: int
    nodes: range
    gpus: Sequence[int]

    def __str__(self) -> str:
        return f"{self.role.name} worker {self.number}"


class Process(NamedTuple):
    worker: Worker
    node: int
    rank: int
    gpus: Sequence[int]
    ports: dict[str, int]

    def __str__(self) -> str:
        return f"{self.worker} rank {self.rank}"


def lay_out(resources: Resources, is_bounded: bool) -> list[Process]:
    """Return the processes in launch order, or raise NoLayout. Only the producer bounds its ports."""
    ports = _Allocator(is_bounded)
    return [process for worker in _place(resources) for process in _start(worker, resources, ports)]


def _place(resources: Resources) -> Iterator[Worker]:
    per_node, declared = resources.gpus_per_node, resources.declared_nodes
    spread = resources.spread and not resources.het
    node = gpu = 0
    for role in resources.roles:
        limit = role.nodes if resources.het and role.name == "prefill" else declared
        if resources.het and role.name == "decode":
            node, gpu = declared - role.nodes, 0
        elif role.name == "decode" and gpu and not resources.colocated_by and node + 1 < declared:
            node, gpu = node + 1, 0
        for number in range(role.workers):
            if role.slots:
                worker = Worker(role, number, range(node, node + 1), role.slots[number % len(role.slots)])
                node += (number + 1) % len(role.slots) == 0 or number + 1 == role.workers
            elif role.gpus >= per_node:
                worker = Worker(role, number, range(node, node - (-role.gpus // per_node)), range(per_node))
                node = worker.nodes.stop
            else:
                if gpu + role.gpus > per_node:
                    node, gpu = node + 1, 0
                worker = Worker(role, number, range(node, node + 1), range(gpu, gpu + role.gpus))
                gpu += role.gpus
                if spread or gpu == per_node:
                    node, gpu = node + 1, 0
            _check_room(worker, limit, resources)
            yield worker


def _fewer(worker: Worker) -> str:
    """Say what would fit, when this worker is the first that does not."""
    return (
        f"{worker.role.spelt('workers')}: {worker.number} would fit"
        if worker.number
        else "use fewer or smaller workers"
    )


def _check_room(worker: Worker, limit: int, resources: Resources) -> None:
    role, last = worker.role, worker.nodes.stop - 1
    if last >= limit:
        raise NoLayout(
            rules.OUT_OF_NODES,
            role.key("workers"),
            f"{worker} needs node {last}, counting from 0, but the recipe declares {limit} for it; "
            f"{_fewer(worker)}, or raise {role.spelt('nodes')}",
        )
    if last >= resources.worker_nodes:
        raise NoLayout(
            rules.OUT_OF_NODES,
            resources.colocated_by,
            f"{worker} lands on node {last}, counting from 0, but with colocation srtctl asks Slurm for only "
            f"{resources.worker_nodes}; without colocation it would fit",
        )


class _Allocator:
    def __init__(self, is_bounded: bool) -> None:
        self._is_bounded = is_bounded
        self._used: Counter[tuple[str, int | None]] = Counter()

    def take(self, kind: str, worker: Worker, node: int | None = None, count: int = 1) -> int:
        """Return the first of `count` ports, from the node's own counter or else from the job's."""
        first, step, last = PORTS[kind]
        last = LAST_PORT if kind == "sys" else last if self._is_bounded else None
        port = first + step * self._used[kind, node]
        if last and port + step * count - 1 > last:
            raise NoLayout(
                rules.PORT_RANGE,
                worker.role.key("workers"),
                f"{worker} needs {kind} port {port + step * count - 1}, but that range is {first}-{last}, "
                f"enough for {(last + 1 - first) // step} processes or ranks; "
                f"{_fewer(worker)}",
            )
        self._used[kind, node] += count
        return port


def _start(worker: Worker, resources: Resources, allocator: _Allocator) -> Iterator[Process]:
    role, first_node = worker.role, worker.nodes.start
    is_dp = role.dp is not None
    per_node = is_dp and role.launch_mode == "per_node"
    beside_dp = role.launch_mode == "per_gpu" and any(other.dp is not None for other in resources.roles)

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
        if role.backend == "vllm":
            ports["vllm"] = allocator.take("vllm", worker)
        ports["kv"] = allocator.take("kv", worker, count=len(gpus) if per_node else 1)
        if not is_dp:
            ports["nixl"] = allocator.take("nixl", worker)
        yield Process(worker, node, rank, gpus, {kind: ports[kind] for kind in PORTS if kind in ports})


def _ranks(worker: Worker, is_dp: bool, per_node: bool) -> Iterator[tuple[int, int, Sequence[int]]]:
    """Yield the node, rank and GPUs of each process."""
    for index, node in enumerate(worker.nodes):
        earlier_gpus = index * len(worker.gpus)
        if not is_dp:
            yield node, index, worker.gpus
        elif per_node:
            yield node, earlier_gpus * (worker.role.dp or 1) // worker.role.gpus, worker.gpus
        else:
            for offset, gpu in enumerate(worker.gpus):
                yield node, earlier_gpus + offset, [gpu]
