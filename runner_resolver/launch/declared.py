"""What a launcher has said so far, and what it may look at."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import WARNING, Finding
from runner_resolver.config.data import Config
from runner_resolver.launch.plan import Revision
from runner_resolver.launch.wire import Call
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.submitted import Submission
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree

if TYPE_CHECKING:
    from runner_resolver.lookup.probe import Probe

# (revision, a file in it or None) -> that file if it can be had, and what is wrong.
CloneReader = Callable[[Revision, "str | None"], "tuple[Document | None, list[Finding]]"]


class Surroundings(NamedTuple):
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


class Refusal(NoAnswer):
    """Why a job will not be launched. `rule` is a stable name for the kind of reason."""

    def __init__(self, message: str, rule: str = "refused") -> None:
        super().__init__(message)
        self.rule = rule


class Declared:
    """The calls of one launch in their order, with the answers that the launcher has already acted on.

    `environment` is the one that the launcher started with.
    """

    def __init__(self, surroundings: Surroundings, environment: Mapping[str, str]) -> None:
        self.surroundings = surroundings
        self.environment = environment
        self.calls: list[Call] = []
        self.findings: list[Finding] = []
        self.exit_code = 1
        self.cluster = ""
        self.workload: str | None = None
        self.runner = ""
        self.directory = ""
        self.workspace = ""
        self.is_dry = False
        self.moved = dict(surroundings.moved)
        self.submission: Submission | None = None
        # The call that asked for the checkpoint.
        self.model_call: int | None = None
        # What the lookups have exported. A later lookup must not take it for an operator's override.
        self.told: dict[str, str] = {}
        self.sites: dict[int, Site] = {}
        # Every decision of one launch sees the same disk.
        self._probe: Probe = cache(surroundings.probe)

    @property
    def now(self) -> int:
        return len(self.calls) - 1

    def indices(self, *names: str) -> list[int]:
        return [index for index, call in enumerate(self.calls) if call.name in names]

    def named(self, name: str, before: int) -> list[Call]:
        return [call for call in self.calls[:before] if call.name == name]

    def words(self, name: str, before: int) -> list[str]:
        """Return the arguments of all calls of a name."""
        return [word for call in self.named(name, before) for word in call.arguments]

    def site(self, index: int) -> Site:
        """Return the job on its cluster, with the variables that the launcher had at one of its calls."""
        if index not in self.sites:
            variables = self.calls[index].variables
            own = {name for name, value in self.told.items() if variables.get(name) == value} | {"MODEL_PATH"}
            # A launcher may give the benchmark script a path as MODEL, but conditions are about its name.
            own |= {"MODEL"} if variables.get("MODEL") == self.told.get("MODEL_PATH") else set()
            job = {name: value for name, value in variables.items() if name not in own}
            job |= {name: self.environment[name] for name in own if name in self.environment}
            job |= {"RUNNER_NAME": self.runner, "GITHUB_WORKSPACE": self.workspace}
            self.sites[index] = Site(
                self.surroundings.config, self.cluster, Job(job), self._probe, self.moved
            )
        return self.sites[index]

    def path(self, call: Call) -> str:
        """Return the file of the launcher that made a call."""
        return os.path.normpath(os.path.join(self.directory, call.path))

    def finding(self, call: Call, severity: str, rule: str, message: str) -> Finding:
        return Finding(severity, rule, message, self.path(call), call.line or None)

    def warn(self, rule: str, message: str) -> None:
        self.findings.append(self.finding(self.calls[-1], WARNING, rule, message))
