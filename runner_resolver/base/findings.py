"""What a check reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer

ERROR = "error"
WARNING = "warning"
UNCHECKED = "not checkable"

# Told (done, total) as a long check goes on.
Progress = Callable[[int, int], None]


class About(Enum):
    """What has the fault that a job's plan shows. A check of many jobs tells it once for each such thing."""

    JOB = "the job"
    LABEL = "the job's row, which says something else than its recipe runs"
    RECIPE = "the recipe, whatever job runs it"
    JOBS_RECIPE = "the recipe, in this job"
    LAUNCHER = "the launcher"
    MACHINE = "the disks of the machine that made the plan"


class Rule(str):
    """The stable name of a kind of finding. base/rules.py is the table of them."""

    severity: str
    meaning: str

    def __new__(cls, name: str, severity: str, meaning: str) -> Rule:
        rule = super().__new__(cls, name)
        rule.severity, rule.meaning = severity, meaning
        return rule

    def __getnewargs__(self) -> tuple[str, str, str]:  # type: ignore[override]
        return str(self), self.severity, self.meaning

    def found(
        self,
        message: str,
        path: str = "",
        line: int | None = None,
        subject: str = "",
        severity: str = "",
        values: str = "",
        about: About = About.JOB,
        variable: str = "",
    ) -> Finding:
        """`severity` is for a case that weighs more or less than the rule usually does."""
        severity = severity or self.severity
        return Finding(severity, self, message, path, line, subject, values, about=about, variable=variable)


class Finding(NamedTuple):
    """One fault. `subject` is the thing that has it, and `values` tell it from its other faults.

    One finding may stand for several configs, and two may differ only in their lines. Its `occurrences` tell
    those apart. A baseline without occurrences knows it by `former_values`, and an older one may have it with
    its `former_severity`. In a plan, it is `about` something, and may name the job's `variable` to mend.
    """

    severity: str
    rule: Rule
    message: str
    path: str = ""
    line: int | None = None
    subject: str = ""
    values: str = ""
    occurrences: tuple[str, ...] = ()
    former_values: str = ""
    former_severity: str = ""
    about: About = About.JOB
    variable: str = ""

    def identities(self) -> set[tuple[str, str, str, str]]:
        """Return what it is matched by. It is new if any of these is."""
        return {(self.rule, self.subject, self.values, one) for one in self.occurrences or ("",)}

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    def as_json(self) -> dict[str, object]:
        names = ("severity", "rule", "message", "path", "line", "subject")
        return {name: getattr(self, name) for name in names}


class Fault(NoAnswer):
    """A finding that leaves no answer."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(f"{finding.place}: {finding.message}" if finding.path else finding.message)
        self.finding = finding


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == ERROR for finding in findings)
