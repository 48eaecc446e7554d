"""What the commands' reports are made of: counts, tables, Markdown and findings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from runner_resolver.base.errors import printable
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.cli.commands.invocation import Invocation

_ANNOTATIONS = {ERROR: "error", WARNING: "warning", UNCHECKED: "notice"}


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"


def table(form: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if form == "markdown":
        cells = [[markdown_text(str(cell)) for cell in row] for row in (header, ["---"] * len(header), *rows)]
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def markdown_text(text: str) -> str:
    """Write as entities whatever Markdown, HTML or GitHub could take for markup, a link or a mention."""
    escaped = "".join(f"&#{ord(char)};" if char in "\\`*_[]<>|&~#!$@" else char for char in printable(text))
    return escaped.replace("://", "&#58;//").replace("www.", "www&#46;")


def markdown_code(text: str) -> str:
    marks, space = fence(text, 1), " " if "`" in text or text != text.strip() else ""
    return f"{marks}{space}{printable(text) or ' '}{space}{marks}"


def fence(code: str, shortest: int) -> str:
    """Return the backticks to put around code: more than any run of them in it."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])


def show_findings(call: Invocation, findings: Iterable[Finding], stream: int = 1) -> None:
    for finding in findings:
        (call.print if stream == 1 else call.tell)(_finding_line(call, finding, stream))


def _finding_line(call: Invocation, finding: Finding, stream: int) -> str:
    """Return a finding as text, or as the workflow command that annotates its line on GitHub."""
    is_told = finding.path.endswith(finding.subject.removeprefix("recipes/"))
    message = printable(finding.message if is_told else f"{finding.subject}: {finding.message}")
    if call.arguments.format == "github":
        properties = {"file": finding.path, "line": finding.line, "title": finding.rule}
        joined = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items() if value)
        return f"::{_ANNOTATIONS[finding.severity]} {joined}::{message.replace('%', '%25')}"
    place = f"{printable(finding.place)}: " if finding.path else ""
    return f"{place}{call.paint(finding.severity, finding.severity, stream)}: {message} [{finding.rule}]"


def _property(text: str) -> str:
    return printable(text).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")


def tally(findings: Sequence[Finding]) -> str:
    found = Counter(finding.severity for finding in findings)
    unchecked = f", {found[UNCHECKED]} {UNCHECKED}" if found[UNCHECKED] else ""
    return f"{count(found[ERROR], ERROR)}, {count(found[WARNING], WARNING)}{unchecked}"
