"""Collects the findings about one recipe, and knows which revisions of srt-slurm they must hold for."""

from __future__ import annotations

from collections import Counter

from runner_resolver.base import rules
from runner_resolver.base.findings import WARNING, Finding, Rule
from runner_resolver.recipe.variants import Recipe

_MAX_OF_A_KIND = 50
_ABOUT_SIZES = (
    rules.WORKER_SIZE,
    rules.PARALLEL_SIZE,
    rules.OUT_OF_NODES,
    rules.GPU_DOUBLE_BOOKED,
    rules.IDLE_GPUS,
)


class Report:
    """An error is what cannot run: on the pinned producer if `is_producer`, and else on any revision.

    The producer whose rules we know reads only schema 1. A `fragment` is a recipe of schema 2 without
    `model`, which its launcher is meant to complete; `lacking` has the keys that are left to that.
    With `guesses_size`, it is not known how many GPUs a node has.
    """

    def __init__(self, recipe: Recipe, any_revision: bool = False, guesses_size: bool = False) -> None:
        self.recipe = recipe
        self.any_revision = any_revision
        self.guesses_size = guesses_size
        self.is_producer = not any_revision and recipe.schema == 1
        self.is_fragment = recipe.schema == 2 and "model" not in recipe.data
        self.findings: list[Finding] = []
        self.lacking: list[str] = []
        self._counts: Counter[tuple[str, str]] = Counter()

    def found(self, rule: Rule, key: str, message: str, severity: str = "", line: int | None = None) -> None:
        """`key` is the dotted key whose line the finding gets. The severity is the rule's, unless given."""
        severity = WARNING if self.guesses_size and rule in _ABOUT_SIZES else severity or rule.severity
        self._counts[rule, severity] += 1
        if self._counts[rule, severity] <= _MAX_OF_A_KIND:
            path, subject = self.recipe.document.path, self.recipe.selector or ""
            line = line or self.recipe.line(*key.split("."))
            self.findings.append(rule.found(message, path, line, subject, severity))

    def missing(self, rule: Rule, key: str, message: str) -> None:
        if not self.is_fragment:
            self.found(rule, key, message)
        elif key not in self.lacking:
            self.lacking.append(key)

    def error_if_pinned(self, rule: Rule, key: str, message: str) -> None:
        if self.is_producer:
            self.found(rule, key, message)
        else:
            self.found(rule, key, f"{message}; some revisions of srt-slurm allow it", WARNING)

    def old_limit(self, rule: Rule, key: str, message: str) -> None:
        """Report what the pinned producer refuses, and every revision that reads schema 2 allows."""
        if self.recipe.schema == 1:
            self.error_if_pinned(rule, key, message)
