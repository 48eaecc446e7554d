"""The file of findings that `audit` accepts.

A line names a finding by its severity, rule and subject, not by its line or its wording, which change.
An error's line goes on with the values that made it, so that another mistake in the same place is new.
An error in a script has a line for each occurrence, so that it is new in another config or a second place.
A line that lacks values or an occurrence accepts the finding whatever they are.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from runner_resolver.base.errors import printable
from runner_resolver.base.files import decode, read_bytes, write_atomically
from runner_resolver.base.findings import ERROR, Finding

_HEADER = "# Findings that `audit --baseline` accepts. Remove a line once it is mended."


class Verdict(NamedTuple):
    """`gone` are the lines that match nothing, and `loose` those that would accept more than there is."""

    new: list[Finding]
    gone: set[str]
    loose: set[str]


def judge(found: Iterable[Finding], accepted: set[str]) -> Verdict:
    verdict = Verdict([], set(accepted), set())
    for finding in found:
        exact = _exact_lines(finding)
        loose = accepted.intersection(lines_of(finding._replace(values=finding.former_values)))
        verdict.gone.difference_update(exact, loose)
        if not exact <= accepted:
            verdict.loose.update(loose)
            if not loose:
                verdict.new.append(finding)
    return verdict


def lines_of(finding: Finding) -> tuple[str, str]:
    """Return a finding's line with its values, and without them."""
    plain = " ".join(f"{finding.severity}: {finding.rule}: {finding.subject}".split())
    values = printable(" ".join(finding.values.split())) if finding.severity == ERROR else ""
    return f"{plain} [{values}]" if values else plain, plain


def _exact_lines(finding: Finding) -> set[str]:
    line = lines_of(finding)[0]
    occurrences = finding.occurrences if finding.severity == ERROR else ()
    return {f"{line} {printable(' '.join(one.split()))}" for one in occurrences} or {line}


def read(path: str) -> set[str]:
    lines = (" ".join(line.split()) for line in decode(read_bytes(path), path).splitlines())
    return {line for line in lines if line and not line.startswith("#")}


def write(path: str, found: Iterable[Finding], is_whole: bool = True) -> set[str]:
    """An audit of some jobs cannot tell which lines are mended, so it only adds to the file."""
    lines = {line for one in found for line in _exact_lines(one)}
    if not is_whole and os.path.exists(path):
        lines |= read(path)
    write_atomically(path, "\n".join([_HEADER, *sorted(lines), ""]).encode("utf-8", "backslashreplace"))
    return lines
