"""Reports for people: colour, progress, tables and findings."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from runner_resolver.base.errors import printable
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding, Progress
from runner_resolver.commands.invocation import Invocation

_COLOURS = {ERROR: "31", WARNING: "33", UNCHECKED: "36", "ok": "32", "title": "1"}
_ANNOTATIONS = {ERROR: "error", WARNING: "warning", UNCHECKED: "notice"}
_REDRAW_SECONDS = 0.1


def paint(call: Invocation, text: str, style: str, stream: int = 1) -> str:
    wanted = not call.environment.get("NO_COLOR") and call.environment.get("TERM") != "dumb"
    return f"\033[{_COLOURS[style]}m{text}\033[0m" if wanted and os.isatty(stream) else text


@contextmanager
def progress(call: Invocation, what: str) -> Iterator[Progress]:
    """Give a function of (done, total) that keeps one line on stderr current, if that is a terminal."""
    shown = os.isatty(2)
    drawn_at = 0.0

    def update(done: int, total: int) -> None:
        nonlocal drawn_at
        if shown and time.monotonic() - drawn_at >= _REDRAW_SECONDS:
            drawn_at = time.monotonic()
            call.tell(f"\r{what}: {100 * done // max(total, 1):3d}%", end="")

    try:
        yield update
    finally:
        if drawn_at:
            call.tell("\r" + " " * (len(what) + 6) + "\r", end="")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"


def text_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def markdown_text(text: str) -> str:
    """Write as entities whatever Markdown, HTML or GitHub could take for markup, a link or a mention."""
    escaped = "".join(f"&#{ord(char)};" if char in "\\`*_[]<>|&~#!$@" else char for char in printable(text))
    return escaped.replace("://", "&#58;//").replace("www.", "www&#46;")


def markdown_code(text: str) -> str:
    """Write a value as a code span, whose fence is longer than any run of backticks in it."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return (
        f"{fence} {printable(text)} {fence}"
        if "`" in text or text != text.strip()
        else f"`{printable(text) or ' '}`"
    )


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[markdown_text(str(cell)) for cell in row] for row in (header, *rows)]
    cells.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def finding_line(call: Invocation, finding: Finding, stream: int = 1) -> str:
    """Return a finding as text, or as the workflow command that annotates its line on GitHub."""
    is_told = finding.path.endswith(finding.subject.removeprefix("recipes/"))
    message = printable(finding.message if is_told else f"{finding.subject}: {finding.message}")
    if call.arguments.format == "github":
        properties = {"file": finding.path, "line": finding.line, "title": finding.rule}
        joined = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items() if value)
        return f"::{_ANNOTATIONS[finding.severity]} {joined}::{message.replace('%', '%25')}"
    place = f"{printable(finding.place)}: " if finding.path else ""
    return f"{place}{paint(call, finding.severity, finding.severity, stream)}: {message} [{finding.rule}]"


def _property(text: str) -> str:
    return printable(text).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")


def tally(findings: Sequence[Finding]) -> str:
    found = Counter(finding.severity for finding in findings)
    unchecked = f", {found[UNCHECKED]} {UNCHECKED}" if found[UNCHECKED] else ""
    return f"{count(found[ERROR], ERROR)}, {count(found[WARNING], WARNING)}{unchecked}"
