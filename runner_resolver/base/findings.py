"""What a check reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer

ERROR = "error"
WARNING = "warning"
UNCHECKED = "not checkable"

# Told (done, total) as a long check goes on.
Progress = Callable[[int, int], None]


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
    ) -> Finding:
        """`severity` is for a case that weighs more or less than the rule usually does."""
        return Finding(severity or self.severity, self, message, path, line, subject, values)


class Finding(NamedTuple):
    """One fault. `subject` is the thing that has it, and `values` tell it from its other faults.

    One finding may stand for several configs, and two may differ only in their lines. Its `occurrences` tell
    those apart. A baseline without occurrences knows it by `former_values`.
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
