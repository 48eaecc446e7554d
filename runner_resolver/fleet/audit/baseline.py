"""The file of findings that `audit` accepts.

A line names a finding by its severity, rule and subject, not by its line or its wording, which change.
An error's line goes on with the values that made it, so that another mistake in the same place is new.
A line without values accepts the finding whatever they are.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from runner_resolver.base.errors import printable
from runner_resolver.base.files import decode, read_bytes, write_atomically
from runner_resolver.base.findings import ERROR, Finding

_HEADER = "# Findings that `audit --baseline` accepts. Remove a line once it is mended."


class Audited(NamedTuple):
    """A finding, with the values that made it."""

    finding: Finding
    values: str = ""

    @property
    def lines(self) -> tuple[str, str]:
        """Return its line with the values, and without them."""
        severity, rule, *_, subject = self.finding
        plain = " ".join(f"{severity}: {rule}: {subject}".split())
        values = printable(" ".join(self.values.split())) if severity == ERROR else ""
        return f"{plain} [{values}]" if values else plain, plain


def read(path: str) -> set[str]:
    lines = (" ".join(line.split()) for line in decode(read_bytes(path), path).splitlines())
    return {line for line in lines if line and not line.startswith("#")}


def write(path: str, found: Iterable[Audited], is_whole: bool = True) -> set[str]:
    """An audit of some jobs cannot tell which lines are mended, so it only adds to the file."""
    lines = {one.lines[0] for one in found}
    if not is_whole and os.path.exists(path):
        lines |= read(path)
    write_atomically(path, "\n".join([_HEADER, *sorted(lines), ""]).encode("utf-8", "backslashreplace"))
    return lines
