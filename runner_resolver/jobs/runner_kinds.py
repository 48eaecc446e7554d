"""The runners that stand for a label in a check."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.config.values import RUNNER_LABELS, Test, parts_of_kind
from runner_resolver.lookup.clusters import all_runners, clusters_of_label, clusters_of_runner, runner_prefix


def runners_of_label(
    config: Config,
    label: str,
    compared: Sequence[Config] = (),
    is_special: Callable[[str], bool] = lambda _: False,
) -> dict[str, str]:
    """Return one runner, with its cluster, for all that no launcher or condition tells apart.

    The `compared` configs get the same choice, as far as they have the same runners.
    """
    shared = [set(_members(other, label)) for other in compared]
    chosen: dict[object, tuple[str, str]] = {}
    for runner in sorted(
        _members(config, label), key=lambda one: (any(one not in some for some in shared), one)
    ):
        for cluster in clusters_of_runner(config, runner):
            kind = runner if is_special(runner) else runner_prefix(runner)
            outcomes = tuple(traits(one, cluster, runner) for one in (config, *compared))
            chosen.setdefault((kind, cluster, outcomes), (runner, cluster))
    return dict(chosen.values())


def traits(config: Config, cluster: str, runner: str) -> tuple[bool, ...]:
    """Return how each of the cluster's conditions on runners and labels comes out."""
    names = {"RUNNER_NAME": [runner], RUNNER_LABELS: config.labels_of(runner)}
    return tuple(bool(test.passes(*names[test.variable])) for test in tests_of_runners(config, cluster))


@cache
def tests_of_runners(config: Config, cluster: str) -> list[Test]:
    tests = parts_of_kind(config.cluster(cluster), Test)
    return [test for test in tests if test.variable in ("RUNNER_NAME", RUNNER_LABELS)]


def _members(config: Config, label: str) -> list[str]:
    """A label that is not declared, but names a cluster, reaches that cluster's runners."""
    if label in config.labels:
        return config.labels[label]
    for cluster in clusters_of_label(config, label):
        listed = [one for one in all_runners(config) if clusters_of_runner(config, one) == [cluster]]
        return listed or [f"{prefix}_0" for prefix in config.runner_prefixes.get(CLUSTER + cluster, ())]
    return []
