"""Whether a `when` fits a job, and how it reads in words."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.values import RUNNER_LABELS, Condition, Test, Variant, matches
from runner_resolver.lookup.job import FLAGS, Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from runner_resolver.config.data import Config

    class Site(Protocol):
        """What a condition asks of the Site of lookup/site.py, which is built on this module."""

        config: Config
        job: Job

        def value(self, name: str) -> str: ...


_SWITCH_WORDS = {"agentic": ("fixed-sequence", "agentic"), "multinode": ("single-node", "multi-node")}
# To guess one of these would be to guess the checkpoint.
_NEEDED_FOR_CHECKPOINT = ("FRAMEWORK", "MODEL_PREFIX", "PRECISION", "MODEL", "MODEL_BASENAME", "IMAGE")
_MAX_SHOWN = 4


def miss(site: Site, condition: Condition, is_checkpoint: bool) -> tuple[str | None, dict[str, str]]:
    """Return why a condition does not fit the job, and if that is only case, the right spellings."""
    near: dict[str, str] = {}
    reason = None
    # Switches first and in a fixed order, so that the order of keys in the file changes nothing.
    for test in sorted(condition.tests, key=lambda test: (not isinstance(test.wanted, bool), test.name)):
        if not isinstance(test.wanted, list):
            if not _passes(site, test):
                return f"it needs {_needed(test)}", {}
            continue
        if is_checkpoint and test.variable in _NEEDED_FOR_CHECKPOINT:
            site.job.require(test.variable, "the checkpoint")
        values = _values(site, test.variable)
        if not test.passes(*values):
            shown = ", ".join(test.wanted[:_MAX_SHOWN]) + (", ..." if len(test.wanted) > _MAX_SHOWN else "")
            # A variable that is not known to describe jobs could hold a secret.
            said = f" {values[0]!r}" if test.variable in FLAGS or test.variable == "MODEL_BASENAME" else ""
            reason = f"{test.name}{said} is not {shown}"
            folded = [one for one in test.wanted if said and matches(one.lower(), values[0].lower())]
            if not folded:
                return reason, {}
            near[test.variable] = folded[0]
    for exclusion in () if reason else condition.exclusions:
        spared, spelling = miss(site, exclusion, is_checkpoint)
        if not spared:
            return f"it is not for {_describe(exclusion)}", {}
        refuse_case(site, spelling)
    return reason, near


def refuse_case(site: Site, spellings: dict[str, str]) -> None:
    """To go on to the next variant would turn a slip of the shift key into another answer."""
    if spellings:
        variable, meant = min(spellings.items())
        raise NoAnswer(f"{site.job.describe(variable)} is in the wrong case; did you mean {meant!r}?")


def _values(site: Site, variable: str) -> list[str]:
    if variable == RUNNER_LABELS:
        return site.config.labels_of(site.job.get("RUNNER_NAME"))
    return [site.value(variable) or ("none" if variable == "SPEC_DECODING" else "")]


def _passes(site: Site, test: Test) -> bool:
    if isinstance(test.wanted, bool):
        return site.job.is_on(test.variable) == test.wanted
    if (passes := test.passes(site.job.get(test.variable) or "0")) is None:
        raise NoAnswer(f"{site.job.describe(test.variable)} is not a whole number")
    return passes


def _needed(test: Test) -> str:
    if isinstance(test.wanted, bool):
        return f"{test.name}: {str(test.wanted).lower()}"
    return f"{test.name} of at least {test.wanted}"


def describe_when(variant: Variant) -> str:
    """Put a variant's conditions into words."""
    return " / ".join(map(_describe, variant.when))


def _describe(condition: Condition) -> str:
    def words(test: Test) -> str:
        if isinstance(test.wanted, bool):
            return _SWITCH_WORDS.get(test.name, (f"no {test.name}", test.name))[test.wanted]
        return f"{test.name} {' or '.join(test.patterns)}" if test.patterns else _needed(test)

    excluded = [f"not ({_describe(exclusion)})" for exclusion in condition.exclusions]
    return ", ".join([*map(words, condition.tests), *excluded])
