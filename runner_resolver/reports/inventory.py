"""The tables of `list`."""

from __future__ import annotations

from typing import Any

from runner_resolver.config.data import CLUSTER, Config, lane_entries, model_entries, references
from runner_resolver.errors import ResolverError
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.lanes import describe_when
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
                "models": sum(1 for _ in model_entries(config, cluster)),
                "power-lanes": len(lane_entries(config, cluster)),
            }
        )
    return rows


def runners(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for runner in all_runners(config):
        found = clusters_of_runner(config, runner)
        labels = [label for label, members in config.section("labels").items() if runner in members]
        if set(found) & set(wanted) or wanted == config.clusters():
            scheduling = [label for label in labels if not label.startswith(CLUSTER)]
            rows.append({"runner": runner, "cluster": " or ".join(found) or None, "labels": scheduling})
    return rows


def models(config: Config, wanted: list[str]) -> Rows:
    rows = []
    for cluster in wanted:
        site = _site(config, cluster)
        for entry, where in model_entries(config, cluster):
            templates = [*entry.get("model-paths", ()), *filter(None, [entry.get("fallback")])]
            rows.append(
                {
                    "cluster": cluster,
                    "model-prefix": where[3],
                    "precision": where[4],
                    "framework": where[2],
                    "paths": list(dict.fromkeys(_expanded(site, template) for template in templates)),
                    "when": describe_when(entry) if "when" in entry else None,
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
