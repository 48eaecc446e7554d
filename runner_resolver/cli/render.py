"""Writes a page of base/page.py as text, as Markdown, or as text with GitHub's annotations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from runner_resolver.base.errors import printable, without_workflow_commands
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.base.page import (
    Annotation,
    Block,
    Bullets,
    Code,
    CodeBlock,
    Details,
    Fields,
    Findings,
    Heading,
    Line,
    Page,
    Table,
    Text,
)

# Given a text and a style, returns the text in that style's colour.
Paint = Callable[[str, str], str]

_WORKFLOW_COMMANDS = {ERROR: "error", WARNING: "warning", UNCHECKED: "notice"}
_LABEL_WIDTH = 10
_PATH_OR_ASIDE = re.compile(r"\([^()]*\)|(?<!\S)[^\s/]*/\S+")
# What Markdown, HTML or GitHub could take for markup, a link or a mention: anywhere, or as a line begins.
_MARKUP = re.compile(r"[\\`*_[\]<|&~#!$@]|(?<!-)>|:(?=//)|(?<=www)[.]")
_LEADING_MARKUP = re.compile(r"^(\d*)([-+=](?=[-+= ]|$)|(?<=\d)[.)](?= |$))")


def _no_colour(text: str, style: str) -> str:
    return text


def as_text(page: Page, paint: Paint = _no_colour, *, unfold: bool = True, annotate: bool = False) -> str:
    """`unfold` shows the details, and `annotate` writes findings and annotations as workflow commands."""
    lines: list[str] = []
    previous: Block | None = None
    for block in _flattened(page, unfold):
        if annotate and isinstance(block, Annotation):
            lines.append(_workflow_command(block.severity, list(block.lines), title=block.title))
        elif annotate and isinstance(block, Findings):
            lines += map(_annotated, block.findings)
        elif written := _text_lines(block, paint):
            if previous and _stand_apart(previous, block):
                lines.append("")
            lines += map(without_workflow_commands, written)
            previous = block
    return "\n".join(lines)


def _flattened(page: Page, unfold: bool) -> Iterator[Block]:
    for block in page:
        if not isinstance(block, Details):
            yield block
        elif block.blocks:
            yield Line(block.summary)
            yield from _flattened(block.blocks if unfold else [], unfold)


def _stand_apart(above: Block, below: Block) -> bool:
    """A blank line comes before a heading and after a list, but code stays with what introduces it."""
    is_list = isinstance(above, (Bullets, Fields, Table, CodeBlock))
    return isinstance(below, Heading) or (is_list and not isinstance(below, CodeBlock))


def _text_lines(block: Block, paint: Paint) -> list[str]:
    if isinstance(block, Heading):
        return [paint(_plain(block.text), block.style)]
    if isinstance(block, Line):
        return [_plain(block.text)]
    if isinstance(block, Bullets):
        return [f"  - {_plain(item)}" for item in block.items]
    if isinstance(block, Fields):
        width = max([_LABEL_WIDTH, *(len(label) for label, _ in block.rows)])
        return [f"  {_plain(label):<{width}} {_plain(value)}" for label, value in block.rows]
    if isinstance(block, Table) and block.rows:
        cells = [[_plain(str(cell)) for cell in row] for row in (block.header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*cells)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if isinstance(block, CodeBlock):
        return [f"    {line}" for line in _code_lines(block)]
    if isinstance(block, Findings):
        return [_finding_line(finding, paint) for finding in block.findings]
    return []


def _plain(text: Text) -> str:
    return printable("".join(text))


def _code_lines(block: CodeBlock) -> list[str]:
    return [printable(line.expandtabs()).rstrip() for line in block.lines]


def _message(finding: Finding) -> str:
    """Name the subject, but for what the finding's file or its message names already."""
    if finding.path.endswith(finding.subject.removeprefix("recipes/")):
        return finding.message
    said = f"{finding.path} {finding.message}"
    subject = _PATH_OR_ASIDE.sub(lambda part: "" if part[0].strip("()") in said else part[0], finding.subject)
    return f"{subject.strip()}: {finding.message}" if subject.strip() else finding.message


def _finding_line(finding: Finding, paint: Paint) -> str:
    place = f"{printable(finding.place)}: " if finding.path else ""
    severity = paint(finding.severity, finding.severity)
    return f"{place}{severity}: {printable(_message(finding))} [{finding.rule}]"


def _annotated(finding: Finding) -> str:
    """GitHub keeps ten annotations of a kind for a step. Of the rest, the log shows the message alone."""
    place = f"{finding.place}: " if finding.path else ""
    message = f"{place}{_message(finding)} [{finding.rule}]"
    return _workflow_command(
        finding.severity, [message], file=finding.path, line=str(finding.line or ""), title=finding.rule
    )


def _workflow_command(severity: str, lines: list[str], **properties: str) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in printable(text))

    listed = ",".join(f"{name}={escaped(value, '%:,')}" for name, value in properties.items() if value)
    return f"::{_WORKFLOW_COMMANDS[severity]} {listed}::{'%0A'.join(escaped(line, '%') for line in lines)}"


def as_markdown(page: Page) -> str:
    return "\n\n".join(filter(None, ("\n".join(_markdown_lines(block)) for block in page)))


def _markdown_lines(block: Block) -> list[str]:
    if isinstance(block, Heading):
        # A step summary puts the job's name above, as a heading of the second level.
        return [f"{'#' * (block.level + 2)} {_inline(block.text)}"]
    if isinstance(block, Line):
        return [_inline(block.text)]
    if isinstance(block, Bullets):
        return [f"- {_inline(item)}" for item in block.items]
    if isinstance(block, Fields):
        return [f"- **{_inline(label)}:** {_inline(value)}" for label, value in block.rows]
    if isinstance(block, Table) and block.rows:
        header, *rows = ([markdown_text(str(cell)) for cell in row] for row in (block.header, *block.rows))
        return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    if isinstance(block, CodeBlock) and block.lines:
        fence = _backticks("\n".join(block.lines), at_least=3)
        return [f"{fence}text", *_code_lines(block), fence]
    if isinstance(block, Findings):
        return [f"- **{finding.severity}:** {_inline(_described(finding))}" for finding in block.findings]
    if isinstance(block, Details) and block.blocks:
        summary = f"<details><summary>{markdown_text(block.summary)}</summary>"
        return [summary, "", as_markdown(block.blocks), "", "</details>"]
    return []


def _described(finding: Finding) -> Text:
    place = [Code(finding.place), ": "] if finding.path else []
    return [*place, _message(finding), " (", Code(finding.rule), ")"]


def _inline(text: Text) -> str:
    line = ""
    for piece in [text] if isinstance(text, str) else text:
        if not isinstance(piece, Code):
            line += markdown_text(piece)
        else:
            # The backticks of two pieces that touch would run together.
            line += " " * line.endswith("`") + markdown_code(piece)
    return _LEADING_MARKUP.sub(lambda found: found[1] + _entity(found[2]), line.lstrip())


def _entity(char: str) -> str:
    return f"&#{ord(char)};"


def markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda found: _entity(found[0]), printable(text))


def markdown_code(text: str) -> str:
    marks, space = _backticks(text, at_least=1), " " if "`" in text or text != text.strip() else ""
    return f"{marks}{space}{printable(text) or ' '}{space}{marks}"


def _backticks(code: str, at_least: int) -> str:
    """Return the backticks to put around code: more than any run of them in it."""
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", code))])
