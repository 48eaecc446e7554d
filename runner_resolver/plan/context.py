"""What a planning function works with: one call of the launcher, and the launch as it is at that call."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Protocol

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, ResolverError
from runner_resolver.base.findings import About, Fault, Finding, Rule
from runner_resolver.config.data import Config
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.site import Site
from runner_resolver.plan import shell
from runner_resolver.plan.declarations import Declarations
from runner_resolver.plan.plan import How, Origin, Plan, Revision, Step
from runner_resolver.plan.wire import Call
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.submitted import Submission
from runner_resolver.recipe.tree import RecipeTree

if TYPE_CHECKING:
    from runner_resolver.lookup.probe import Probe
    from runner_resolver.lookup.site import Exports
    from runner_resolver.recipe.srtctl_source import SrtctlSource


class CloneReader(Protocol):
    """A clone of srt-slurm. Each method gives None for what it lacks."""

    def read(self, revision: Revision, file: str | None) -> tuple[Document | None, list[Finding]]: ...

    def source(self, revision: Revision) -> SrtctlSource | None: ...


class Inputs(NamedTuple):
    """All that a plan depends on besides the launcher's calls.

    A check of many jobs reads `recipes` and looks for benchmark scripts once for all of them, and may have
    a `clone` of srt-slurm at hand.
    """

    config: Config
    probe: Probe
    recipes: RecipeTree | None = None
    has_scripts: bool | None = None
    clone: CloneReader | None = None
    cluster: str | None = None
    moved: Mapping[str, str] = {}


class Launch:
    """What lasts from one call to the next.

    `environment` is the one that the launcher started with. Only a check, which has started it, knows that
    from the beginning.
    """

    def __init__(self, inputs: Inputs, environment: Mapping[str, str] | None) -> None:
        self.inputs = inputs
        self.is_check = environment is not None
        self.environment = environment or {}
        self.plan = Plan()
        self.declared = Declarations()
        self.is_dry = False
        # The process of the launcher itself, which alone runs the clean-up.
        self.shell = ""
        self.cluster = ""
        self.runner = ""
        self.directory = ""
        self.workspace = ""
        self.moved = dict(inputs.moved)
        self.submission: Submission | None = None
        self.has_model = False
        # What the lookups have exported. A later lookup must not take it for an operator's override.
        self.told: dict[str, str] = {}
        # Every decision of one launch sees the same disk.
        self._probe: Probe = cache(inputs.probe)

    def site(self, variables: Mapping[str, str]) -> Site:
        """Return the job on its cluster, given the variables that the launcher has at some call."""
        own = {name for name, value in self.told.items() if variables.get(name) == value} | {"MODEL_PATH"}
        # A launcher may give the benchmark script a path as MODEL, but conditions are about its name.
        own |= {"MODEL"} if variables.get("MODEL") == self.told.get("MODEL_PATH") else set()
        job = {name: value for name, value in variables.items() if name not in own}
        job |= {name: self.environment[name] for name in own if name in self.environment}
        job |= {"RUNNER_NAME": self.runner, "GITHUB_WORKSPACE": self.workspace}
        return Site(self.inputs.config, self.cluster, Job(job), self._probe, self.moved)


class Context:
    """One call. Its function adds to the `plan`, and to the `answer` that the launcher evaluates."""

    def __init__(self, launch: Launch, call: Call) -> None:
        self.launch = launch
        self.plan = launch.plan
        self.declared = launch.declared
        self.call = call
        self.arguments = call.arguments
        self.variables = call.variables
        self.answer: list[str] = []
        # Its trail holds the decisions that the call led to.
        self.consulted: Site | None = None

    @property
    def site(self) -> Site:
        if self.consulted is None:
            self.consulted = self.launch.site(self.variables)
        return self.consulted

    @property
    def origin(self) -> Origin:
        path = os.path.normpath(os.path.join(self.launch.directory, self.call.path))
        return Origin(path, self.call.line or None)

    def step(self, stage: str, how: How, *words: str) -> None:
        self.plan.steps.append(Step(stage, words, how))

    def assign(self, **values: str) -> None:
        self.answer += (shell.assignment(name, value) for name, value in values.items())

    def export(self, exports: Exports) -> None:
        self.answer += shell.exports(exports)

    def tell(self, exports: Exports) -> None:
        """Export a lookup's answer."""
        self.launch.told |= {name: value for name, value in exports.items() if value is not None}
        self.export(exports)

    def export_for_job(self, **values: str) -> None:
        """Add to the environment of the job that this call starts."""
        self.plan.environment |= values
        self.export({**values})

    def report(self, rule: Rule, message: str, severity: str = "") -> None:
        self.plan.report(rule.found(message, *self.origin, severity=severity))

    def blame_launcher(self, rule: Rule, message: str) -> None:
        """Report a fault of this call that is none of the job's."""
        self.plan.report(rule.found(message, *self.origin, about=About.LAUNCHER))

    def refuse(self, error: ResolverError) -> None:
        """A refusal that has no place of its own gets that of the launcher's call."""
        finding, (path, line) = finding_of(error), self.origin
        self.plan.report(finding if finding.path else finding._replace(path=path, line=line))
        self.plan.exit_code = error.exit_code


def finding_of(error: ResolverError) -> Finding:
    if isinstance(error, Fault):
        return error.finding._replace(subject="")
    if isinstance(error, InvalidFile):
        return rules.UNREADABLE.found(error.problem, error.path, error.line, about=About.RECIPE)
    return rules.REFUSED.found(str(error))
