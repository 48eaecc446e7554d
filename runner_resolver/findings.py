"""What a check reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from runner_resolver.errors import NoAnswer

ERROR = "error"
WARNING = "warning"
UNCHECKED = "not checkable"

# Told (done, total) as a long check goes on.
Progress = Callable[[int, int], None]


class Finding(NamedTuple):
    """One fault. `rule` is a stable name for its kind; `subject` is the thing that has it."""

    severity: str
    rule: str
    message: str
    path: str = ""
    line: int | None = None
    subject: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Fault(NoAnswer):
    """A finding that leaves no answer."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(f"{finding.place}: {finding.message}" if finding.path else finding.message)
        self.finding = finding


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == ERROR for finding in findings)
