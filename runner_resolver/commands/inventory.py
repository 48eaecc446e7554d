"""`list`."""

from __future__ import annotations

from typing import Any

from runner_resolver.base.errors import known_names
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import (
    markdown_table,
    paint,
    text_table,
)
from runner_resolver.fleet.tables import TABLES
from runner_resolver.lookup.clusters import find_cluster

_MAX_CELL = 70


def inventory(call: Invocation) -> int:
    config, named, form = call.config(), call.arguments.get("--cluster"), call.arguments.format
    clusters = [find_cluster(config, call.job(), named)] if named else config.clusters()
    tables = {
        name: TABLES[name](config, clusters)
        for name in known_names(call.arguments.operands, TABLES, "table") or TABLES
    }
    if form == "json":
        call.print_json(tables)
        return 0
    parts = []
    for name, rows in tables.items():
        draw = markdown_table if form == "markdown" else text_table
        table = (
            draw(list(rows[0]), [[_cell(*item) for item in row.items()] for row in rows]) if rows else "none"
        )
        title = f"## {name.capitalize()}\n\n" if form == "markdown" else paint(call, name, "title") + "\n"
        parts.append(title + table if len(tables) > 1 else table)
    call.print("\n\n".join(parts))
    return 0


def _cell(column: str, value: Any) -> str:
    text = ", ".join(value) if isinstance(value, list) else "-" if value is None else str(value)
    return text[: _MAX_CELL - 3] + "..." if column == "when" and len(text) > _MAX_CELL else text
