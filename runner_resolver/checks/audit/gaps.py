"""What an audit has not checked. An accepted error that is not found there may well be unmended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import UNCHECKED, Finding, Rule
from runner_resolver.checks.audit.baseline import rule_and_name
from runner_resolver.checks.audit.of_plans import recipe_of
from runner_resolver.checks.sweep import Sweep

_OF_IMAGES = (rules.NO_IMAGE, rules.IMAGE_ARCH)
_OF_DISKS = (rules.MISSING_CHECKPOINT, rules.NOT_PRE_STAGED)
_OF_SCRIPTS = (
    rules.MISSING_SCRIPT,
    rules.SCRIPT_SYNTAX,
    rules.CUT_COMMAND,
    rules.MISSING_SOURCE,
    rules.MISSING_FILE,
    rules.REQUIRED_VARIABLE,
)
_OF_CLONE = (rules.NO_REVISION, rules.MISSING_SETUP, rules.UNKNOWN_KEY, rules.FRONTEND, rules.DP_WITH_TP)
_OF_LAUNCHES = (rules.REFUSED, rules.MISSING_RECIPE, rules.SRTCTL, *_OF_CLONE, *_OF_SCRIPTS)
# The errors that are looked for only with a flag.
_NEED_FLAG = {
    "--srt-slurm": _OF_CLONE,
    "--ask-srtctl": (rules.SRTCTL, rules.BENCHMARK_TYPE),
    "--ask-registries": _OF_IMAGES,
    "--ask-engines": (rules.ENGINE_FLAG,),
    "--inventory": _OF_DISKS,
}
# What cannot be checked is usually the finding's subject. These, by rule or by subject, stop a whole check.
_STOPS: dict[str, Sequence[Rule]] = {
    "skopeo": _OF_IMAGES,
    "ShellCheck": _OF_SCRIPTS,
    rules.NO_SCRIPTS: _OF_SCRIPTS,
    rules.ENGINE_UNASKED: (rules.ENGINE_FLAG,),
    rules.NOT_IN_INVENTORY: _OF_DISKS,
    rules.NOT_PLANNED: _OF_LAUNCHES,
    rules.LAUNCHERS_NOT_HERE: _OF_LAUNCHES,
}


class Gaps(NamedTuple):
    """The rules that were not applied to everything, and the things that were not held to every rule."""

    rules: set[str]
    names: set[str]

    def has(self, line: str) -> bool:
        rule, name = rule_and_name(line)
        return rule in self.rules or name in self.names


def gaps_of(sweep: Sweep, found: Sequence[Finding], has_flag: Callable[[str], bool]) -> Gaps:
    unchecked = [one for one in found if one.severity == UNCHECKED or one.rule == rules.IMAGE_DENIED]
    subjects = {one.subject for one in unchecked}
    gaps = Gaps(set(), {subject.partition(" ")[0] for subject in subjects})
    gaps.rules.update(*(needing for flag, needing in _NEED_FLAG.items() if not has_flag(flag)))
    gaps.rules.update(*(_STOPS.get(one.rule) or _STOPS.get(one.subject, ()) for one in unchecked))
    for job, plan in sweep.planned:
        revision = plan.srt_slurm and plan.srt_slurm.revision
        is_unasked = revision and f"{revision.url} {revision.ref}" in subjects
        has_stopped = any(one.rule in (rules.LAUNCHER_HANGS, rules.RECIPE_UNREAD) for one in plan.findings)
        if is_unasked or has_stopped or job.benchmark.name in subjects:
            gaps.names.update((job.benchmark.name, recipe_of(plan)))
    return gaps
