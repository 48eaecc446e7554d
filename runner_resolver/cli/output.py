"""Shows a page in the format that the user asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.base.page import Findings, Page, Table, count
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.render import as_markdown, as_text


def show(call: Invocation, page: Page, *, form: str = "", unfold: bool = True) -> None:
    """`form` is for a command that does not go by --format alone. Only text can leave details out."""
    form = form or call.arguments.format
    if form == "markdown":
        call.print(as_markdown(page))
    elif text := as_text(page, call.paint, unfold=unfold, annotate=form == "github"):
        call.print_verbatim(f"{text}\n")


def add_to_summary(call: Invocation, page: Page) -> None:
    """Add the page to the summary of the workflow's step, if this is one."""
    if path := call.environment.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write("\n" * bool(summary.tell()) + f"{as_markdown(page)}\n")
        except OSError as error:
            call.warnings.append(f"cannot write the step summary to {path}: {error.strerror}")


def table(form: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    page = [Table(header, rows)]
    return as_markdown(page) if form == "markdown" else as_text(page)


def show_findings(call: Invocation, findings: Iterable[Finding], stream: int = 1) -> None:
    page = [Findings(list(findings))]
    if stream == 1:
        show(call, page)
    elif text := as_text(page, partial(call.paint, stream=stream)):
        call.tell(text)


def tally(findings: Sequence[Finding]) -> str:
    found = Counter(finding.severity for finding in findings)
    unchecked = f", {found[UNCHECKED]} {UNCHECKED}" if found[UNCHECKED] else ""
    return f"{count(found[ERROR], ERROR)}, {count(found[WARNING], WARNING)}{unchecked}"
