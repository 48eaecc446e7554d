"""The file of findings that `audit` accepts.

A line names a finding by its severity, rule and subject, not by its line or its wording, which change.
An error's line goes on with the values that made it, so that another mistake in the same place is new.
An error in a script has a line for each occurrence, so that it is new in another config or a second place.
A line that lacks values or an occurrence accepts the finding whatever they are. Only errors are written,
but a line of any severity is read.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from runner_resolver.base.errors import printable
from runner_resolver.base.files import decode, read_bytes, write_atomically
from runner_resolver.base.findings import ERROR, Finding

_HEADER = "# Findings that `audit --baseline` accepts. Remove a line once it is mended."


class Match(NamedTuple):
    """`gone` are the errors' lines that match nothing, and `loose` would accept more than there is."""

    new: list[Finding]
    gone: set[str]
    loose: set[str]


def judge(found: Iterable[Finding], accepted: set[str]) -> Match:
    verdict = Match([], {line for line in accepted if line.startswith(f"{ERROR}: ")}, set())
    for finding in found:
        exact = _exact_lines(finding)
        former = accepted & _former_lines(finding)
        verdict.gone.difference_update(exact, former)
        if exact <= accepted:
            continue
        if not former:
            verdict.new.append(finding)
        elif finding.severity == ERROR:
            verdict.loose.update(former)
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


def _former_lines(finding: Finding) -> set[str]:
    """Return the lines that an earlier release may have written for it."""
    lines = set(lines_of(finding._replace(values=finding.former_values)))
    if finding.former_severity not in ("", finding.severity):
        lines.update(lines_of(finding._replace(severity=finding.former_severity)))
    return lines


def read(path: str) -> set[str]:
    lines = (" ".join(line.split()) for line in decode(read_bytes(path), path).splitlines())
    return {line for line in lines if line and not line.startswith("#")}


def rule_and_name(line: str) -> tuple[str, str]:
    """Return a line's rule, and the first word of its subject, such as a config, a file or an image."""
    rule, _, subject = line.partition(": ")[2].partition(": ")
    return rule, subject.partition(" ")[0]


def write(path: str, found: Iterable[Finding], kept: set[str]) -> set[str]:
    """Write the errors and the `kept` lines, and return all lines."""
    lines = kept.union(*(_exact_lines(one) for one in found if one.severity == ERROR))
    write_atomically(path, "\n".join([_HEADER, *sorted(lines), ""]).encode("utf-8", "backslashreplace"))
    return lines
