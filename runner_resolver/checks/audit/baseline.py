"""The file of findings that `audit` accepts.

A line names a finding by its severity, rule and subject, not by its line or its wording, which change.
An error's line goes on with the values that made it, so that another mistake in the same place is new.
A line without values accepts the finding whatever they are.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from runner_resolver.base.errors import printable
from runner_resolver.base.files import decode, read_bytes, write_atomically
from runner_resolver.base.findings import ERROR, Finding

_HEADER = "# Findings that `audit --baseline` accepts. Remove a line once it is mended."


def lines_of(finding: Finding) -> tuple[str, str]:
    """Return a finding's line with its values, and without them."""
    plain = " ".join(f"{finding.severity}: {finding.rule}: {finding.subject}".split())
    values = printable(" ".join(finding.values.split())) if finding.severity == ERROR else ""
    return f"{plain} [{values}]" if values else plain, plain


def read(path: str) -> set[str]:
    lines = (" ".join(line.split()) for line in decode(read_bytes(path), path).splitlines())
    return {line for line in lines if line and not line.startswith("#")}


def write(path: str, found: Iterable[Finding], is_whole: bool = True) -> set[str]:
    """An audit of some jobs cannot tell which lines are mended, so it only adds to the file."""
    lines = {lines_of(one)[0] for one in found}
    if not is_whole and os.path.exists(path):
        lines |= read(path)
    write_atomically(path, "\n".join([_HEADER, *sorted(lines), ""]).encode("utf-8", "backslashreplace"))
    return lines
