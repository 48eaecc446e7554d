"""`list`: the tables of clusters, runners and models."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from runner_resolver.base.errors import ResolverError, known_names
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import table
from runner_resolver.cli.storage_options import recent_inventories
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER, DEFAULT
from runner_resolver.config.values import references
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner, find_cluster
from runner_resolver.lookup.conditions import describe_when
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import cluster_variable, gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.storage.inventory.records import Inventory

_MAX_CELL = 70
Rows = list[dict[str, Any]]


def tables(call: Invocation) -> int:
    config, named, form = call.config(), call.arguments.get("--cluster"), call.arguments.format
    clusters = [find_cluster(config, call.job(), named)] if named else config.clusters()
    makers: dict[str, Callable[[Config, list[str]], Rows]]
    makers = {"clusters": _clusters, "runners": _runners, "models": _models}
    if call.arguments.has("--inventory") or call.arguments.has("--max-age"):
        makers["models"] = partial(_copies, recent_inventories(call))
    names = known_names(call.arguments.operands, makers, "table") or makers
    found = {name: makers[name](config, clusters) for name in names}
    if form == "json":
        call.print_json(found)
        return 0
    parts = []
    for name, rows in found.items():
        cells = [[_cell(*item) for item in row.items()] for row in rows]
        drawn = table(form, list(rows[0]), cells) if rows else "none"
        title = f"## {name.capitalize()}\n\n" if form == "markdown" else call.paint(name, "title") + "\n"
        parts.append(title + drawn if len(found) > 1 else drawn)
    call.print("\n\n".join(parts))
    return 0


def _cell(column: str, value: Any) -> str:
    text = ", ".join(value) if isinstance(value, list) else "-" if value is None else str(value)
    return text[: _MAX_CELL - 3] + "..." if column == "when" and len(text) > _MAX_CELL else text


def _clusters(config: Config, wanted: list[str]) -> Rows:
    homes = [clusters_of_runner(config, runner) for runner in all_runners(config)]
    rows = []
    for cluster in wanted:
        site = Site(config, cluster, Job({}), empty_disk)
        rows.append(
            {
                "cluster": cluster,
                "runners": homes.count([cluster]),
                "gpus-per-node": gpus_per_node(site),
                "arch": cluster_variable(site, "CLUSTER_ARCH"),
                "models": len(site.facts.model_entries()),
                "power-lanes": len(site.facts.lanes),
                "label": site.facts.label if config.labels.get(site.facts.label) else None,
            }
        )
    return rows


def _runners(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for runner in all_runners(config):
        found = clusters_of_runner(config, runner)
        labels = config.labels_of(runner)
        if set(found) & set(wanted) or wanted == config.clusters():
            scheduling = [label for label in labels if not label.startswith(CLUSTER)]
            rows.append({"runner": runner, "cluster": " or ".join(found) or None, "labels": scheduling})
    return rows


def _models(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for cluster in wanted:
        site = Site(config, cluster, Job({}), empty_disk)
        for entry in site.facts.model_entries():
            templates = [*entry.candidates, *filter(None, [entry.fallback])]
            named = [] if entry.basename == DEFAULT else [f"model-basename {entry.basename}"]
            rows.append(
                {
                    "cluster": cluster,
                    "model-prefix": entry.prefix,
                    "precision": entry.precision,
                    "framework": entry.framework,
                    "paths": list(dict.fromkeys(_expanded(site, template) for template in templates)),
                    "when": ", ".join(filter(None, [*named, describe_when(entry)])) or None,
                }
            )
    return sorted(rows, key=lambda row: (row["cluster"], row["model-prefix"], row["precision"]))


def _copies(inventories: dict[str, Inventory], config: Config, wanted: list[str]) -> Rows:
    """A model is named by its folder, unless the config gives the Hub's name for that."""
    cells: dict[str, dict[str, list[str]]] = {}
    without_copy = {}
    for cluster in wanted:
        site, inventory = Site(config, cluster, Job({}), empty_disk), inventories.get(cluster)
        names = {}
        for entry in site.facts.model_entries():
            paths = [_expanded(site, template).rstrip("/") for template in entry.candidates]
            hub_id = next((one for one in entry.hub_ids if "/" in one and "*" not in one), None)
            names.update(dict.fromkeys(paths, hub_id) if hub_id else {})
            if paths and "${" not in (name := os.path.basename(hub_id or paths[0])):
                cells.setdefault(name, {})  # A model that no cluster has gets a row too.
        for path, text in inventory.checkpoints() if inventory else ():
            row = cells.setdefault(os.path.basename(names.get(path, path)), {})
            row.setdefault(cluster, []).append(text)
        if inventory or site.facts.model_entries():
            without_copy[cluster] = None if inventory and not inventory.has_gaps() else ["?"]
    return [{"model": name, **without_copy, **cells[name]} for name in sorted(cells)]


def _expanded(site: Site, template: str) -> str:
    """Expand the directory that a path starts from. What the job supplies stays as it is written."""
    for name in references(template):
        with suppress(ResolverError):
            template = template.replace(f"${{{name}}}", site.directory(name))
    return template
