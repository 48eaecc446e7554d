"""The ports that a job really opens on its worker nodes. Many that are assigned are never bound."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.srt.fields import LONG_ROLES, convert
from runner_resolver.srt.layout import PORTS, VLLM_WINDOW, Process
from runner_resolver.srt.resources import Resources, splits_ranks
from runner_resolver.srt.telemetry import exporter_port
from runner_resolver.srt.variants import Recipe

_INFRA = {2379: "etcd", 2380: "etcd's peer port", 4222: "NATS"}
_MOONCAKE = range(8700, 8703)
_HEAD_FRONTEND = 8000
_MORE_FRONTENDS = 8180
_DEFAULT_ADDITIONAL_FRONTENDS = 9
_SGLANG_DIST_INIT = 8300
_KVBM = 5600


class Opened(NamedTuple):
    """`key` is the recipe's key that sets the port, where one does."""

    node: int
    ports: range
    owner: str
    key: str = ""


def infra_ports(recipe: Recipe) -> dict[int, str]:
    mooncake = (
        dict.fromkeys(_MOONCAKE, "Mooncake") if recipe.get("backend", "mooncake_kv_store") is not None else {}
    )
    return {**_INFRA, **mooncake}


def opened_ports(recipe: Recipe, resources: Resources, processes: list[Process]) -> list[Opened]:
    opened = [Opened(0, _one(_HEAD_FRONTEND), "the frontend")]
    if not resources.dedicated_infra:
        opened += [Opened(0, _one(port), owner) for port, owner in infra_ports(recipe).items()]
    nodes = sorted({process.node for process in processes})
    if recipe.get("frontend", "enable_multiple_frontends") is not False:
        additional = recipe.get("frontend", "num_additional_frontends")
        last = (_DEFAULT_ADDITIONAL_FRONTENDS if additional is None else additional) + 1
        opened += [Opened(node, _one(_MORE_FRONTENDS), "a frontend") for node in nodes if 1 <= node <= last]
    for process in processes:
        opened += _of_process(recipe, resources, process)
    if port := exporter_port(recipe):
        opened += [Opened(node, _one(port), "the exporter", "telemetry.dcgm_exporter.port") for node in nodes]
    return opened


def clashes(opened: list[Opened]) -> Iterator[tuple[int, Opened, Opened]]:
    """Yield a port, its first owner and a second one on the same node."""
    owners: dict[tuple[int, int], Opened] = {}
    for item in opened:
        for port in item.ports:
            first = owners.setdefault((item.node, port), item)
            if first is not item:
                yield port, first, item
                break


def _one(port: int) -> range:
    return range(port, port + 1)


def _of_process(recipe: Recipe, resources: Resources, process: Process) -> Iterator[Opened]:
    worker, ports, backend = process.worker, process.ports, resources.backend
    role = worker.role
    leads, several_nodes = process.rank == 0, len(worker.nodes) > 1

    def opens(kind: str, first: int, count: int = 1, key: str = "") -> Opened:
        return Opened(process.node, range(first, first + count), f"the {kind} port of {process}", key)

    if resources.frontend == "dynamo" and (leads or backend != "trtllm"):
        yield opens("sys", ports["sys"])
    if "http" in ports and (backend == "sglang" or resources.frontend != "dynamo"):
        yield opens("http", ports["http"])
    own_connector = recipe.get("backend", f"{LONG_ROLES[role.name]}_environment", "DYN_CONNECTOR")
    if leads and (own_connector or recipe.get("environment", "DYN_CONNECTOR")) == "kvbm":
        yield opens("KVBM", _KVBM + 2 * (ports["kv"] - PORTS["kv"][0]), 2)
    if backend == "sglang":
        if leads and role.name == "prefill":
            fixed = convert(int, role.engine.get("disaggregation-bootstrap-port"))
            key = "backend.sglang_config.prefill.disaggregation-bootstrap-port" if fixed else ""
            yield opens("bootstrap", fixed or ports["bootstrap"], key=key)
        if leads and several_nodes:
            yield opens("rendezvous", _SGLANG_DIST_INIT)
        events = recipe.get("backend", "kv_events_config")
        if events.get(LONG_ROLES[role.name], events.get(role.name)) if isinstance(events, dict) else events:
            yield opens("kv", ports["kv"])
    elif backend == "vllm":
        ranks = len(process.gpus) if role.dp is not None else 1
        yield opens("kv", ports["kv"], ranks)
        if not several_nodes:
            yield opens("vllm", ports["vllm"], VLLM_WINDOW)
        if leads and role.dp is not None:
            yield opens("dp_rpc", ports["dp_rpc"])
        if not splits_ranks(role):  # Then the ranks are not those of this layout, and that is reported.
            yield opens("nixl", ports["nixl"] + (process.rank if role.dp is not None else 0), ranks)
