"""What a check reports."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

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


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == ERROR for finding in findings)
