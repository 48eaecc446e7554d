"""`list rules` and `list causes`: the program's own tables, so that no page has to repeat them."""

from __future__ import annotations

from runner_resolver.base.findings import Rule
from runner_resolver.base.rules import ALL
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import table
from runner_resolver.failure.causes import CAUSES


def rules(call: Invocation) -> int:
    conventions = [Rule(one.name, one.severity, one.why) for one in call.config().conventions()]
    rows = [{"rule": one, "severity": one.severity, "meaning": one.meaning} for one in (*ALL, *conventions)]
    return _show(call, rows)


def causes(call: Invocation) -> int:
    return _show(call, [{"cause": one.name, "retry": one.retry, "meaning": one.title} for one in CAUSES])


def _show(call: Invocation, rows: list[dict[str, str]]) -> int:
    if call.arguments.format == "json":
        call.print_json(rows)
    else:
        call.print(table(call.arguments.format, list(rows[0]), [list(row.values()) for row in rows]))
    return 0
