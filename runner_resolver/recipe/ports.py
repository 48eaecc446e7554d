"""The ports that a job really opens on its worker nodes. Many that are assigned are never bound."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.recipe.fields import convert
from runner_resolver.recipe.layout import LAST_PORT, PORTS, VLLM_WINDOW, Process
from runner_resolver.recipe.report import Report
from runner_resolver.recipe.resources import FRONTEND, INFRA, Resources, services
from runner_resolver.recipe.telemetry import exporter_port
from runner_resolver.recipe.variants import Recipe

_INFRA = {2379: "etcd", 2380: "etcd's peer port", 4222: "NATS"}
_MOONCAKE = range(8700, 8703)
_HEAD_FRONTEND = 8000
_MORE_FRONTENDS = 8180
_SGLANG_DIST_INIT = 8300
_KVBM = 5600
_BOOTSTRAP_FLAG = "disaggregation-bootstrap-port"
# The kinds that srt-slurm 2 numbers as the pinned producer does, behind Dynamo.
_SAME_IN_SCHEMA_2 = ("sys", "http", "bootstrap", "dp_rpc", "rendezvous")


class Opened(NamedTuple):
    """`key` is the recipe's key that sets the port, where one does. `kind` is set if srtctl chooses it."""

    node: int
    ports: range
    owner: str
    key: str = ""
    kind: str = ""


def known_kinds(resources: Resources, report: Report) -> tuple[str, ...]:
    """Return the kinds of port whose numbers here are also those of the job's revision."""
    if report.is_producer:
        return (*PORTS, "rendezvous", "KVBM")
    return _SAME_IN_SCHEMA_2 if resources.frontend == "dynamo" and not report.any_revision else ()


def infra_ports(recipe: Recipe) -> dict[int, str]:
    has_mooncake = recipe.get("backend", "mooncake_kv_store") is not None or any(
        service.get("type") == "mooncake-master" for service in services(recipe)
    )
    return _INFRA | dict.fromkeys(_MOONCAKE if has_mooncake else (), "Mooncake")


def check_ports(
    recipe: Recipe, resources: Resources, processes: list[Process], report: Report
) -> list[Opened]:
    """Return the ports that the job is sure to open."""
    opened, kinds = _opened_ports(recipe, resources, processes), known_kinds(resources, report)
    if wrong := [item for item in opened if item.key and not 1 <= item.ports.start <= LAST_PORT]:
        message = f"{wrong[0].owner} is {wrong[0].ports.start}, not 1 to {LAST_PORT}"
        report.found(rules.PORT_RANGE, wrong[0].key, message)
    sure = [item for item in opened if not item.kind or item.kind in kinds]
    clashes = _clashes(sure)
    for key, message in clashes.items():
        report.found(rules.PORT_CLASH, key or "resources", message)
    if len(sure) < len(opened) and not clashes and any(item.key for item in opened):
        for key, message in _clashes(opened).items():
            if key:
                report.old_limit(rules.PORT_CLASH, key, f"with the pinned producer, {message}")
    return sure


def _opened_ports(recipe: Recipe, resources: Resources, processes: list[Process]) -> list[Opened]:
    head = {} if resources.is_dedicated(FRONTEND) else {_HEAD_FRONTEND: FRONTEND}
    head |= {} if resources.is_dedicated(INFRA) else infra_ports(recipe)
    opened = [Opened(0, _one(port), owner) for port, owner in head.items()]
    nodes = sorted({process.node for process in processes})
    opened += [
        Opened(node, _one(_MORE_FRONTENDS), "a frontend")
        for node in nodes
        if 1 <= node <= resources.frontends
    ]
    for process in processes:
        opened += _of_process(resources, process)
    if port := exporter_port(recipe):
        opened += [Opened(node, _one(port), "the exporter", "telemetry.dcgm_exporter.port") for node in nodes]
    return opened


def _clashes(opened: list[Opened]) -> dict[str, str]:
    """Describe, for each key that sets a port, the first time that a node has two owners of it."""
    owners: dict[tuple[int, int], Opened] = {}
    found = {}
    for item in opened:
        for port in item.ports:
            first = owners.setdefault((item.node, port), item)
            if first is not item and (key := item.key or first.key) not in found:
                both = f"port {port} of node {item.node} is both {first.owner} and {item.owner}"
                found[key] = both + _advice(key, port, opened)
    return found


def _advice(key: str, port: int, opened: list[Opened]) -> str:
    if key.endswith(_BOOTSTRAP_FLAG):
        return "; without this key each worker gets its own"
    used = {port for item in opened for port in item.ports}
    free = next(other for other in range(port, port + len(used) + 1) if other not in used)
    return f"; {free} is free" if key else ""


def _one(port: int) -> range:
    return range(port, port + 1)


def _of_process(resources: Resources, process: Process) -> Iterator[Opened]:
    worker, ports = process.worker, process.ports
    role, backend = worker.role, worker.role.backend
    leads, several_nodes = process.rank == 0, len(worker.nodes) > 1

    def opens(kind: str, first: int, count: int = 1) -> Opened:
        return Opened(process.node, range(first, first + count), f"the {kind} port of {process}", "", kind)

    if resources.frontend == "dynamo" and (leads or backend != "trtllm"):
        yield opens("sys", ports["sys"])
    if "http" in ports and (backend == "sglang" or resources.frontend != "dynamo"):
        yield opens("http", ports["http"])
    if leads and role.env.get("DYN_CONNECTOR") == "kvbm":
        yield opens("KVBM", _KVBM + 2 * (ports["kv"] - PORTS["kv"][0]), 2)
    if backend == "sglang":
        if leads and role.name == "prefill":
            if fixed := convert(int, role.engine.get(_BOOTSTRAP_FLAG)):
                yield opens("bootstrap", fixed)._replace(key=f"{role.key('args')}.{_BOOTSTRAP_FLAG}", kind="")
            else:
                yield opens("bootstrap", ports["bootstrap"])
        if leads and several_nodes:
            yield opens("rendezvous", _SGLANG_DIST_INIT)
        if role.has_kv_events:
            yield opens("kv", ports["kv"])
    elif backend == "vllm":
        ranks = len(process.gpus) if role.dp is not None else 1
        yield opens("kv", ports["kv"], ranks)
        if not several_nodes:
            yield opens("vllm", ports["vllm"], VLLM_WINDOW)
        if leads and role.dp is not None:
            yield opens("dp_rpc", ports["dp_rpc"])
        if not role.splits_ranks:  # Then the ranks are not those of this layout, and that is reported.
            yield opens("nixl", ports["nixl"] + (process.rank if role.dp is not None else 0), ranks)
