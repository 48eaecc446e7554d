"""InferenceX's master files: each benchmark config, and the jobs that it starts."""

from __future__ import annotations

import os
from collections.abc import Iterator
from glob import escape, glob
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import Finding, Rule
from runner_resolver.config.data import Config
from runner_resolver.jobs.row_keys import REQUIRED
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.fields import brief, is_true

MASTERS = "configs/*-master.yaml"


class Benchmark(NamedTuple):
    """One config in one of its scenarios, whose content is `points`."""

    document: Document
    key: Any
    scenario: Any
    points: Any
    label: str
    disaggregated: bool
    variables: dict[str, str]

    @property
    def name(self) -> str:
        return str(self.key)

    @property
    def entry(self) -> dict[Any, Any]:
        return dict(self.document.data[self.key])

    @property
    def is_multinode(self) -> bool:
        return self.variables["IS_MULTINODE"] == "true"

    @property
    def is_agentic(self) -> bool:
        return self.variables["IS_AGENTIC"] == "1"

    @property
    def has_one_job_per_row(self) -> bool:
        """On several nodes, a row with fixed lengths runs all of its concurrencies against one server."""
        return self.is_multinode and not self.is_agentic

    def finding(self, rule: Rule, message: str, *keys: Any, severity: str = "") -> Finding:
        """Return a finding about this config, on the line of the master file to which `keys` lead."""
        return rule.found(message, self.document.path, self.document.line(*keys), self.name, severity)

    def site(self, config: Config, cluster: str) -> Site:
        """Return this job on a cluster, as seen from a machine that has none of its disks."""
        return Site(config, cluster, Job({"USER": "runner", **self.variables}), empty_disk)


def masters_in(workspace: str) -> list[str]:
    return sorted(map(os.path.normpath, glob(os.path.join(escape(workspace), MASTERS))))


def is_master(document: Document) -> bool:
    return any(isinstance(value, dict) and "runner" in value for value in document.data.values())


def read_master(document: Document) -> list[Benchmark]:
    if not is_master(document):
        raise InvalidFile(document.path, "not a master file: no config in it has a 'runner'", 1)
    for keys, line, first_line in document.duplicates:
        if len(keys) == 1:
            problem = f"the config {keys[0]} is already defined on line {first_line}"
            raise InvalidFile(document.path, problem, line)
    return [benchmark for name, entry in document.data.items() for benchmark in _read(document, name, entry)]


def _read(document: Document, name: Any, entry: Any) -> Iterator[Benchmark]:
    def field(key: str, kind: type, expected: str) -> Any:
        value = entry.get(key) if isinstance(entry, dict) else None
        if not isinstance(value, kind) or not value:
            found = "missing" if value is None else brief(value)
            problem = f"{name}: {key} is {found}, but must be {expected}"
            raise InvalidFile(document.path, problem, document.line(name, key))
        return value

    variables = {key.variable: field(key.name, str, "text") for key in REQUIRED}
    variables["IS_MULTINODE"] = str(is_true(entry.get("multinode"))).lower()
    for scenario, points in field("scenarios", dict, "a mapping").items():
        yield Benchmark(
            document=document,
            key=name,
            scenario=scenario,
            points=points,
            label=field("runner", str, "text"),
            disaggregated=is_true(entry.get("disagg")),
            variables={**variables, "IS_AGENTIC": str(int("agentic" in str(scenario)))},
        )
