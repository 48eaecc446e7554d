"""`diff`."""

from __future__ import annotations

from itertools import groupby

from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import count, paint, progress
from runner_resolver.errors import UsageError, printable
from runner_resolver.reports.answer_diff import Change, differences


def diff(call: Invocation) -> int:
    if len(call.arguments.operands) != 2:
        raise UsageError("diff needs OLD NEW, or --since REF; see `diff --help`")
    old, new = (call.named_config(path) for path in call.arguments.operands)
    with progress(call, "comparing") as update:
        changes = differences(old, new, update)
    if call.arguments.format == "json":
        call.print_json({"changes": [change._asdict() for change in changes]})
        return 1 if changes else 0
    for _, group in groupby(
        changes, lambda change: (*change[:2], change.job.partition("exists(")[0].strip())
    ):
        _print_cases(call, list(group))
    call.print(f"{count(len(changes), 'answer')} changed." if changes else "No answer changes.")
    return 1 if changes else 0


def _print_cases(call: Invocation, cases: list[Change]) -> None:
    """These differ only in what is on disk. Show each new value, with the emptiest disk that gives it."""
    shown: dict[tuple[str, str | None], Change] = {}
    for change in sorted(cases, key=lambda change: change.job.count("(")):
        shown.setdefault((change.name, change.new), change)
    for job, changes in groupby(shown.values(), lambda change: change.job):
        call.print(paint(call, printable(f"{cases[0].cluster}: {cases[0].lookup}, for {job}"), "title"))
        for change in changes:
            call.print(printable(f"  {change.name}: {change.old or '(none)'} -> {change.new or '(none)'}"))
    if others := len(cases) - len(shown):
        call.print(f"  and {count(others, 'case')} with other directories on disk; see --format json")
