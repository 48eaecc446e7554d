"""Collects the findings about one recipe, and knows which revisions of srt-slurm they must hold for."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, About, Finding, Rule
from runner_resolver.recipe.variants import Recipe

if TYPE_CHECKING:
    from runner_resolver.recipe.srtctl_source import SrtctlSource

_MAX_OF_A_KIND = 50
_ABOUT_SIZES = (
    rules.WORKER_SIZE,
    rules.PARALLEL_SIZE,
    rules.OUT_OF_NODES,
    rules.GPU_DOUBLE_BOOKED,
    rules.IDLE_GPUS,
)


class Limit(NamedTuple):
    """Something that not every revision refuses. One does if its source has `sign`, and lacks `unless`."""

    sign: str = ""
    unless: str = ""


class OwnRevision(NamedTuple):
    """The job's revision of srt-slurm. `is_edited` says that its launcher may change it after the clone."""

    ref: str
    source: SrtctlSource
    is_edited: bool


class Report:
    """An error is what cannot run: on the pinned producer if `is_producer`, else on the job's own `revision`
    if that is at hand, and else on any revision.

    The producer whose rules we know reads only schema 1. A `fragment` is a recipe of schema 2 without
    `model`, which its launcher is meant to complete; `lacking` has the keys that are left to that.
    With `guesses_size`, it is not known how many GPUs a node has.
    """

    def __init__(
        self,
        recipe: Recipe,
        about: About = About.JOBS_RECIPE,
        any_revision: bool = False,
        guesses_size: bool = False,
        revision: OwnRevision | None = None,
    ) -> None:
        self.recipe = recipe
        self.about = about
        self.revision = revision
        self.any_revision = any_revision
        self.guesses_size = guesses_size
        self.is_producer = not any_revision and recipe.schema == 1
        self.is_fragment = recipe.schema == 2 and "model" not in recipe.data
        self.findings: list[Finding] = []
        self.lacking: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()

    def found(
        self,
        rule: Rule,
        key: str,
        message: str,
        severity: str = "",
        line: int | None = None,
        former_severity: str = "",
    ) -> None:
        """`key` is the dotted key whose line the finding gets. The severity is the rule's, unless given."""
        severity = WARNING if self.guesses_size and rule in _ABOUT_SIZES else severity or rule.severity
        self._counts[rule, severity] += 1
        if self._counts[rule, severity] <= _MAX_OF_A_KIND:
            path, subject = self.recipe.document.path, self.recipe.selector or ""
            line = line or self.recipe.line(*key.split("."))
            finding = rule.found(message, path, line, subject, severity, about=self.about)
            self.findings.append(finding._replace(former_severity=former_severity))

    def missing(self, rule: Rule, key: str, message: str) -> None:
        if not self.is_fragment:
            self.found(rule, key, message)
        elif key not in self.lacking:
            self.lacking.append(key)

    def error_if_pinned(self, rule: Rule, key: str, message: str, limit: Limit | None = None) -> None:
        """Report what the pinned producer refuses. Without a `limit`, no other revision's source tells."""
        if self.is_producer:
            self.found(rule, key, message)
        else:
            self.varies(rule, key, message, limit)

    def old_limit(self, rule: Rule, key: str, message: str, limit: Limit | None = None) -> None:
        """Report what the pinned producer refuses, and every revision that reads schema 2 allows."""
        if self.recipe.schema == 1:
            self.error_if_pinned(rule, key, message, limit)

    def varies(self, rule: Rule, key: str, message: str, limit: Limit | None) -> None:
        """Report what not every revision refuses."""
        if self.revision:
            is_refused = self.revision.source.has_limit(*limit) if limit else None
            self.decide(self.revision, rule, key, message, is_refused)
        else:
            self.found(rule, key, f"{message}; some revisions of srt-slurm allow it", WARNING)

    def decide(self, own: OwnRevision, rule: Rule, key: str, message: str, is_refused: bool | None) -> None:
        """Report the verdict of the job's revision. `is_refused` is None if its source does not tell."""
        if is_refused is None:
            severity, outcome = UNCHECKED, f"the source of srt-slurm at {own.ref} does not tell if it can run"
        elif not is_refused:
            return
        elif own.is_edited:
            severity, outcome = UNCHECKED, f"it runs only if the launcher's edits of {own.ref} allow it"
        else:
            severity, outcome = ERROR, f"it cannot run on srt-slurm at {own.ref}"
        self.found(rule, key, f"{message}; {outcome}", severity, former_severity=WARNING)
