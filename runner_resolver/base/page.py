"""A page: what a report says, whatever its format. cli/render.py writes it as text or Markdown.

Every string on a page is plain text, and the renderers escape it. So nothing here is ever escaped by hand.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Union

from runner_resolver.base.findings import Finding


class Code(str):
    """A value or a name within a line, which Markdown shows as code."""


# One line, whole or in pieces: "plain", or ["moves to ", Code(path)].
Text = Union[str, Sequence[str]]


class Heading(NamedTuple):
    """A page's title has level 1, and its sections 2. `style` is its colour, such as "ok" or a severity."""

    text: Text
    level: int = 1
    style: str = "title"


class Line(NamedTuple):
    text: Text


class Bullets(NamedTuple):
    items: Sequence[Text]


class Fields(NamedTuple):
    """Rows of a label and its value."""

    rows: Sequence[tuple[str, Text]]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class CodeBlock(NamedTuple):
    lines: Sequence[str]


class Findings(NamedTuple):
    """For GitHub, each of them annotates its line."""

    findings: Sequence[Finding]


class Annotation(NamedTuple):
    """A message for the top of a workflow run's page. No other format shows it."""

    severity: str
    title: str
    lines: Sequence[str]


class Details(NamedTuple):
    """Markdown folds the blocks under the summary, and text may leave them out."""

    summary: str
    blocks: Page


# A block without items, rows or lines is left out.
Block = Union[Heading, Line, Bullets, Fields, Table, CodeBlock, Findings, Annotation, Details]
Page = Sequence[Block]


def section(heading: Text, items: Sequence[Text]) -> list[Block]:
    """Return a list under its heading, or nothing if it is empty."""
    return [Heading(heading, level=2), Bullets(items)] if items else []


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}{'es' if noun.endswith('s') else 's'}"
