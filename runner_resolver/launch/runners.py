"""The runners that stand for a label in a check."""

from __future__ import annotations

from runner_resolver.config.data import Config
from runner_resolver.lookup.clusters import all_runners, clusters_of_label, clusters_of_runner, runner_prefix


def runners_of_label(config: Config, label: str) -> dict[str, str]:
    """Return one runner for each launcher and cluster that a label reaches, with that cluster.

    A label that is not declared but names a cluster reaches that cluster's runners.
    """
    members = config.section("labels").get(label)
    if members is None:
        clusters = clusters_of_label(config, label)
        members = [one for name in clusters for one in config.section("labels").get(f"cluster:{name}", ())]
        members = members or [
            one for one in all_runners(config) if clusters_of_runner(config, one) == clusters != []
        ]
        members = members or [
            f"{one}_0" for name in clusters for one in config.section("runner-prefixes")[f"cluster:{name}"]
        ]
    chosen: dict[tuple[str, str], str] = {}
    for runner in members:
        for cluster in clusters_of_runner(config, runner):
            chosen.setdefault((runner_prefix(runner), cluster), runner)
    return {runner: cluster for (_, cluster), runner in chosen.items()}
