"""The generator's jobs on the runners that may take them, as benchmarks and as evals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby, product

from runner_resolver.base.findings import Finding
from runner_resolver.config.data import Config
from runner_resolver.config.values import Test, parts_of_kind
from runner_resolver.jobs.generator import generate
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.jobs.selection import EVERYTHING, Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.record.secrets import HIDDEN


def place_jobs(
    config: Config,
    benchmarks: list[Benchmark],
    compared: Sequence[Config] = (),
    branches_on: Callable[[str, str], bool] = lambda _runner, _variable: False,
    workspace: str | None = None,
    selection: Selection = EVERYTHING,
) -> tuple[list[SweepJob], list[Finding]]:
    """Return every selected job on every launcher that its label reaches, and the rows that give no job.

    Which rows are evaluated is the generator's choice, so each is taken as an eval too. The conditions
    of the `compared` configs count as well, so that two sides of a comparison have the same jobs.
    `branches_on` says whether a runner's launcher tests a variable, and then each of its values counts.
    So does each concurrency of a selection.
    """
    generated, unread = generate(config, benchmarks, workspace, selection)
    reached = {
        label: runners_of_label(config, label, compared, lambda runner: branches_on(runner, "RUNNER_NAME"))
        for label in {job.benchmark.label for job in generated}
    }
    jobs = []
    for _, group in groupby(generated, lambda job: id(job.row)):
        of_row = list(group)
        for runner, cluster in reached[of_row[0].benchmark.label].items():
            if not selection.has_cluster([cluster]):
                continue
            tests = [test for one in (config, *compared) for test in _tests_of_conc(one, cluster)]
            kinds = _kinds(of_row, None if selection or branches_on(runner, "CONC") else tests)
            for alike, is_eval in product(kinds, (False, True)):
                job = alike[0].on(runner, cluster, is_eval)
                variables = dict.fromkeys(job.workflow.secrets, HIDDEN) | job.variables
                stands_for = tuple(text for one in alike for text in one.concurrencies)
                jobs.append(job._replace(variables=variables, stands_for=stands_for))
    return jobs, unread


@cache
def _tests_of_conc(config: Config, cluster: str) -> list[Test]:
    tests = parts_of_kind((config.cluster(cluster), config.conventions()), Test)
    return [test for test in tests if test.variable == "CONC"]


def _kinds(jobs: list[SweepJob], tests: list[Test] | None) -> list[list[SweepJob]]:
    """Group a row's jobs by how the tests of their concurrency come out, or else each by itself."""
    kinds: dict[object, list[SweepJob]] = defaultdict(list)
    for job in jobs:
        text = job.row.settings.get("CONC", " ".join(job.concurrencies))
        kinds[job.concurrencies if tests is None else tuple(test.passes(text) for test in tests)].append(job)
    return list(kinds.values())
