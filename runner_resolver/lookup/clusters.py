"""Which cluster a runner, a label or a name stands for."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, UsageError, alternatives, did_you_mean
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.lookup.job import Job


def runner_prefix(runner: str) -> str:
    """Return what names a runner's launcher: `gpu-a` for `gpu-a_07`."""
    return runner.partition("_")[0]


def all_runners(config: Config) -> list[str]:
    return sorted({runner for members in config.labels.values() for runner in members})


def clusters_of_runner(config: Config, runner: str) -> list[str]:
    """Return the clusters that claim a runner. More than one means that the config cannot tell."""
    labels = {label: members for label, members in config.labels.items() if label.startswith(CLUSTER)}
    prefix = runner_prefix(runner)
    found = [label for label, members in labels.items() if runner in members]
    found = found or [label for label, known in config.runner_prefixes.items() if prefix in known]
    found = found or [label for label, members in labels.items() if prefix in map(runner_prefix, members)]
    if found:
        return sorted(label[len(CLUSTER) :] for label in found)
    # A prefix that only scheduling labels list belongs to the cluster that it is named after.
    if prefix in map(runner_prefix, all_runners(config)):
        return [cluster for cluster in config.clusters() if f"{prefix}-".startswith(f"{cluster}-")][-1:]
    return []


def clusters_of_label(config: Config, label: str) -> list[str]:
    """Return the clusters that a job with this label can land on."""
    members = config.labels.get(label)
    if members is None or label.startswith(CLUSTER):
        name = label.removeprefix(CLUSTER)
        return [name] if name in config.clusters() else []
    return sorted({cluster for runner in members for cluster in clusters_of_runner(config, runner)})


def find_cluster(config: Config, job: Job, name: str | None = None) -> str:
    """Return the cluster called `name`, else the one of the job's runner."""
    if name:
        cluster = name.removeprefix(CLUSTER)
        if cluster not in config.clusters():
            known = alternatives(cluster, config.clusters())
            raise NoAnswer(f"unknown cluster {name!r} (from --cluster){known}; the config is {config.origin}")
        return cluster
    runner = job.get("RUNNER_NAME")
    if not runner:
        raise UsageError("no cluster: set RUNNER_NAME or pass --cluster")
    found = clusters_of_runner(config, runner)
    if len(found) > 1:
        raise NoAnswer(
            f"{job.describe('RUNNER_NAME')} could be in {' or '.join(found)}; list it or pass --cluster"
        )
    if not found:
        hint = did_you_mean(runner, all_runners(config)) or "; pass --cluster to name one"
        raise NoAnswer(f"{job.describe('RUNNER_NAME')} is in no cluster of {config.origin}{hint}")
    return found[0]
