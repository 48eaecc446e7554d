"""What a recipe asks for, as typed values: its roles, and the nodes that they and the rest need."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import alternatives
from runner_resolver.base.findings import WARNING
from runner_resolver.recipe.fields import convert
from runner_resolver.recipe.report import Limit, Report
from runner_resolver.recipe.roles import Role, read_roles
from runner_resolver.recipe.spelling import engine_key, engine_of
from runner_resolver.recipe.variants import Recipe

MAX_GPUS_PER_NODE = 256
DEFAULT_GPUS_PER_NODE = 4
INFRA, FRONTEND, CLIENT = "etcd and NATS", "the frontend", "the benchmark client"
_DEFAULT_ADDITIONAL_FRONTENDS = 9
_PLACES = ("head", "first_decode", "last_decode", "dedicated")
# The words with which a revision refuses these.
_NO_AGGREGATED_TRTLLM = Limit("trtllm_serve requires a disaggregated layout")
_ONE_VLLM_NODE = Limit("supports single-node aggregate jobs only")
_ONE_VLLM_WORKER = Limit("supports exactly one aggregate worker")
_ROUTERS = {"sglang-router": "sglang", "vllm-router": "vllm"}
_COLOCATION = "allow_prefill_decode_colocation"


class Resources(NamedTuple):
    """`dedicated` has what runs on each node that is kept free of workers. `pooled` counts services' nodes.

    `colocated_by` is the key that lets vLLM's roles share nodes, if it does. `frontends` counts the
    frontends beside that of the head node.
    """

    frontend: str
    frontends: int
    gpus_per_node: int
    roles: list[Role]
    worker_nodes: int
    dedicated: list[list[str]]
    pooled: int
    colocated_by: str
    spread: bool
    het: bool

    @property
    def declared_nodes(self) -> int:
        return sum(role.nodes for role in self.roles)

    @property
    def total_nodes(self) -> int:
        return self.worker_nodes + len(self.dedicated) + self.pooled

    def is_dedicated(self, part: str) -> bool:
        return any(part in node for node in self.dedicated)


def services(recipe: Recipe) -> list[dict[Any, Any]]:
    listed = recipe.get("services")
    return [
        service
        for service in (listed if isinstance(listed, list) else ())
        if isinstance(service, dict) and convert(bool, service.get("enabled")) is not False
    ]


def read_resources(recipe: Recipe, report: Report, default_gpus: int) -> Resources | None:
    """`recipe` has passed the check of types. Without a shape it gives None, and `report` says why."""
    given = recipe.get("resources") or {}
    per_node = given.get("gpus_per_node", default_gpus)
    if not 1 <= per_node <= MAX_GPUS_PER_NODE:
        message = f"gpus_per_node must be 1 to {MAX_GPUS_PER_NODE}, not {per_node}"
        report.found(rules.LAYOUT_SHAPE, "resources.gpus_per_node", message)
        return None
    roles = read_roles(recipe, per_node, report)
    if roles is None:
        return None

    all_gpus = sum(role.workers * role.gpus for role in roles)
    _, options = engine_of(recipe, "prefill")
    may_share = (
        len(roles) == 2 and options.get(_COLOCATION) and all(role.workers * role.gpus for role in roles)
    )
    colocated = may_share and (all_gpus <= per_node or options.get(f"{_COLOCATION}_across_nodes"))
    frontend = recipe.get("frontend") or {}
    additional = frontend.get("num_additional_frontends", _DEFAULT_ADDITIONAL_FRONTENDS)
    resources = Resources(
        frontend=frontend.get("type") or "dynamo",
        frontends=additional + 1 if frontend.get("enable_multiple_frontends", True) else 0,
        gpus_per_node=per_node,
        roles=roles,
        worker_nodes=-(-all_gpus // per_node) if colocated else sum(role.nodes for role in roles),
        dedicated=_dedicated(recipe),
        pooled=sum(max(convert(int, service.get("nodes")) or 0, 0) for service in services(recipe)),
        colocated_by=f"{engine_key(recipe, 'prefill')}.{_COLOCATION}" if colocated else "",
        spread=bool(given.get("spread_workers")),
        het=bool(given.get("het_jobs")) and len(roles) == 2,
    )
    _check_frontend(resources, report)
    _check_placement(recipe, report)
    if given.get("het_jobs") and not (
        resources.het and all(role.backend == "sglang" and role.nodes for role in roles)
    ):
        message = "het_jobs needs SGLang, and a node for each side"
        report.found(rules.LAYOUT_SHAPE, "resources.het_jobs", message)
    return resources


def _dedicated(recipe: Recipe) -> list[list[str]]:
    def is_placed_apart(section: Any) -> bool:
        placement = section.get("placement") if isinstance(section, dict) else None
        return isinstance(placement, dict) and placement.get("node") == "dedicated"

    asks = {
        INFRA: recipe.get("infra", "etcd_nats_dedicated_node") or any(map(is_placed_apart, services(recipe))),
        FRONTEND: recipe.get("frontend", "dedicated_node") or is_placed_apart(recipe.get("frontend")),
        CLIENT: recipe.get("benchmark", "client_dedicated_node") or is_placed_apart(recipe.get("benchmark")),
    }
    parts = [part for part, is_asked in asks.items() if is_asked]
    share_one = parts and recipe.get("benchmark", "colocate_with_frontend") is not False
    return [parts] if share_one else [[part] for part in parts]


def _check_placement(recipe: Recipe, report: Report) -> None:
    for key in ("frontend.placement.node", "benchmark.placement.node"):
        if (place := recipe.get(*key.split("."))) not in (None, *_PLACES):
            report.found(rules.UNKNOWN_TYPE, key, f"{key} {place!r} is unknown{alternatives(place, _PLACES)}")


def _check_frontend(resources: Resources, report: Report) -> None:
    routed = _ROUTERS.get(resources.frontend)
    if routed and any(role.backend != routed for role in resources.roles):
        message = f"{resources.frontend} is for the {routed} engine"
        report.found(rules.FRONTEND, "frontend.type", message, WARNING)
    engine = {"vllm": "vllm", "trtllm_serve": "trtllm"}.get(resources.frontend)
    if engine is None or not resources.roles:
        return
    about, start = (rules.FRONTEND, "frontend.type"), f"the {resources.frontend} frontend needs"
    first = resources.roles[0]
    if any(role.backend != engine for role in resources.roles):
        report.found(*about, f"{start} the {engine} engine")
    elif engine == "trtllm":
        if first.name == "agg":
            report.old_limit(*about, f"{start} a disaggregated job", _NO_AGGREGATED_TRTLLM)
    elif first.name != "agg":
        report.found(*about, f"{start} an aggregated job")
    else:
        if first.nodes > 1:
            report.old_limit(*about, f"{start} one node, not {first.nodes}", _ONE_VLLM_NODE)
        if first.workers > 1:
            message = f"{start} one worker, not {first.workers}"
            report.varies(rules.FRONTEND, first.key("workers"), message, _ONE_VLLM_WORKER)
    if resources.frontends:
        report.found(*about, f"{start} enable_multiple_frontends: false")
