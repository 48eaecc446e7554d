"""The runners that stand for a label in a check."""

from __future__ import annotations

from functools import cache

from runner_resolver.config.data import Config
from runner_resolver.config.patterns import matches
from runner_resolver.config.sections import CLUSTER
from runner_resolver.config.values import RUNNER_LABELS, Test, parts_of_kind
from runner_resolver.lookup.clusters import all_runners, clusters_of_label, clusters_of_runner, runner_prefix


def runners_of_label(config: Config, label: str) -> dict[str, str]:
    """Return one runner, with its cluster, for all that no launcher or condition tells apart."""
    chosen: dict[object, tuple[str, str]] = {}
    for runner in config.labels.get(label) or _runners_of_cluster(config, label):
        for cluster in clusters_of_runner(config, runner):
            chosen.setdefault(
                (runner_prefix(runner), cluster, traits(config, cluster, runner)), (runner, cluster)
            )
    return dict(chosen.values())


def traits(config: Config, cluster: str, runner: str) -> tuple[bool, ...]:
    """Return how each of the cluster's conditions on runners and labels comes out."""
    names = {"RUNNER_NAME": [runner], RUNNER_LABELS: config.labels_of(runner)}
    return tuple(
        any(matches(pattern, name) for pattern in test.patterns for name in names[test.variable])
        for test in tests_of_runners(config, cluster)
    )


@cache
def tests_of_runners(config: Config, cluster: str) -> list[Test]:
    tests = parts_of_kind(config.cluster(cluster), Test)
    return [test for test in tests if test.variable in ("RUNNER_NAME", RUNNER_LABELS)]


def _runners_of_cluster(config: Config, label: str) -> list[str]:
    """A label that is not declared, but names a cluster, reaches that cluster's runners."""
    for cluster in clusters_of_label(config, label):
        listed = [one for one in all_runners(config) if clusters_of_runner(config, one) == [cluster]]
        return listed or [f"{prefix}_0" for prefix in config.runner_prefixes.get(CLUSTER + cluster, ())]
    return []
