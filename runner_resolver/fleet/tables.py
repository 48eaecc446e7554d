"""The tables of `list`."""

from __future__ import annotations

from typing import Any

from runner_resolver.base.errors import ResolverError
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER, DEFAULT
from runner_resolver.config.values import references
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner
from runner_resolver.lookup.conditions import describe_when
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.scheduler import cluster_variable, gpus_per_node
from runner_resolver.lookup.site import Site

Rows = list[dict[str, Any]]


def _site(config: Config, cluster: str) -> Site:
    return Site(config, cluster, Job({}), empty_disk)


def clusters(config: Config, wanted: list[str]) -> Rows:
    homes = [clusters_of_runner(config, runner) for runner in all_runners(config)]
    rows = []
    for cluster in wanted:
        site = _site(config, cluster)
        rows.append(
            {
                "cluster": cluster,
                "runners": homes.count([cluster]),
                "gpus-per-node": gpus_per_node(site),
                "arch": cluster_variable(site, "CLUSTER_ARCH"),
                "models": len(site.facts.model_entries()),
                "power-lanes": len(site.facts.lanes),
            }
        )
    return rows


def runners(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for runner in all_runners(config):
        found = clusters_of_runner(config, runner)
        labels = config.labels_of(runner)
        if set(found) & set(wanted) or wanted == config.clusters():
            scheduling = [label for label in labels if not label.startswith(CLUSTER)]
            rows.append({"runner": runner, "cluster": " or ".join(found) or None, "labels": scheduling})
    return rows


def models(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for cluster in wanted:
        site = _site(config, cluster)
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


def _expanded(site: Site, template: str) -> str:
    """Expand the directory that a path starts from. What the job supplies stays as it is written."""
    for name in references(template):
        try:
            template = template.replace(f"${{{name}}}", site.directory(name))
        except ResolverError:
            pass
    return template


TABLES = {"clusters": clusters, "runners": runners, "models": models}
