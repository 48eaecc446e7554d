"""The part of `audit` that needs no job: labels, runners, hardware and launchers against each other."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.config.values import matches
from runner_resolver.lookup.clusters import all_runners, clusters_of_runner, runner_prefix

if TYPE_CHECKING:
    from runner_resolver.config.values import KeyPath


def in_config(
    config: Config, severity: str, rule: str, subject: str, message: str, where: KeyPath
) -> Finding:
    return Finding(severity, rule, message, config.origin, config.place(*where).line, subject)


def _first_label(config: Config, runner: str) -> KeyPath:
    labels = config.labels.items()
    return next(("labels", label, members.index(runner)) for label, members in labels if runner in members)


def _by_prefix(runners: list[str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for runner in runners:
        grouped[runner_prefix(runner)].append(runner)
    return grouped


def launchers(config: Config, directory: str) -> Iterator[Finding]:
    if not os.path.isdir(directory):
        yield Finding(
            UNCHECKED, "launchers-not-here", "not a directory; pass --launchers", directory, None, "launchers"
        )
        return
    names = (name for name in os.listdir(directory) if matches("launch_*.sh", name))
    present = {name.removeprefix("launch_").removesuffix(".sh"): name for name in sorted(names)}
    runners = _by_prefix(all_runners(config))
    for prefix, members in runners.items():
        if prefix not in present:
            message = f"there is no launch_{prefix}.sh for {', '.join(members)}"
            yield in_config(config, ERROR, "no-launcher", prefix, message, _first_label(config, members[0]))
    for prefix, name in present.items():
        if prefix not in runners:
            path = os.path.join(directory, name)
            yield Finding(WARNING, "no-runner", "no label has a runner for this launcher", path, 1, prefix)


def labels_and_hardware(config: Config) -> Iterator[Finding]:
    labels = config.labels
    labelled = {
        runner for label, members in labels.items() if label.startswith(CLUSTER) for runner in members
    }
    for prefix, members in _by_prefix([name for name in all_runners(config) if name not in labelled]).items():
        severity = WARNING if len(clusters_of_runner(config, members[0])) == 1 else ERROR
        message = f"no cluster: label has {', '.join(members)}" + (
            ", so they find no cluster" * (severity == ERROR)
        )
        yield in_config(
            config, severity, "no-cluster-label", prefix, message, _first_label(config, members[0])
        )
    for label in labels:
        if label.startswith(CLUSTER) and label not in config.hardware():
            yield in_config(
                config, WARNING, "no-hardware", label, "it has no entry under 'hardware'", ("labels", label)
            )
