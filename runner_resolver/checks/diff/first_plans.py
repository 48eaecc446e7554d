"""What can be said of jobs whose launcher has just moved onto our library, and so gave no plan before."""

from __future__ import annotations

import os
import re

from runner_resolver.checks.diff.comparison import Outcome, values_of
from runner_resolver.checks.diff.plans import LAUNCH, STARTS
from runner_resolver.checks.diff.wording import Phrase, Wording

# The facts that a launcher used to spell out, and that the config or a call now holds.
SPELT_OUT = ("checkpoint", "srt-slurm", "repository of srt-slurm", "partition", "account")


def first_planned(outcomes: list[Outcome]) -> list[Outcome]:
    return [one for one in outcomes if not one.is_compared and one.latest.facts[LAUNCH] == STARTS]


def phrases(outcomes: list[Outcome], wording: Wording) -> list[Phrase]:
    """Give the new plans in short, and look for their values in the only evidence that the base has."""
    found = [("started through ", *wording.values(values_of(["kind"], outcomes)["kind"]))]
    found += wording.in_short(outcomes, ("checkpoint", "srt-slurm", "partition"))
    how = "the old launcher gives no plan, so its text was searched for such values"
    if unnamed := not_in_old_text(outcomes):
        return [*found, (f"{how}; compare by hand those that it lacks: ", *wording.values(unnamed))]
    return [*found, (f"{how}, and has them all",)] if values_of(SPELT_OUT, outcomes) else found


def not_in_old_text(outcomes: list[Outcome]) -> list[str]:
    """Return the values of the new plans that their jobs' old launchers do not spell out."""
    unnamed: dict[str, None] = {}
    for outcome in outcomes:
        was, now = outcome.sides
        for value in filter(None, map(now.facts.get, SPELT_OUT)):
            if not _is_named(value, was.launcher_text, now.job.variables["MODEL"]):
                unnamed[value] = None
    return list(unnamed)


def _is_named(value: str, text: str, model: str) -> bool:
    """A launcher may put a path together from a folder and the model's own name."""
    folder, name = os.path.split(value)
    is_composed = value.startswith("/") and folder in text and name == os.path.basename(model)
    return is_composed or re.search(rf"(?<![\w.]){re.escape(value)}(?![\w.-])", text) is not None
