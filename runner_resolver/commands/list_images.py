"""`list images`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.on_machines import age_text, machines_of
from runner_resolver.commands.terminal import count, markdown_table, text_table
from runner_resolver.fleet.pruning import Found, find_files
from runner_resolver.node.image_files import IMAGE, OTHER
from runner_resolver.node.space import size_text

HEADER = ("file", "on", "reference", "size", "age", "last use")


def inventory(call: Invocation) -> int:
    site, form = call.site(), call.arguments.format
    files, failures = find_files(site, machines_of(call, site), call.arguments.get("--nodes"))
    files = [found for found in files if found.entry.kind != OTHER]
    call.warnings += [f"not listed: {why}" for why in failures]
    if form == "json":
        call.print_json({"cluster": site.cluster, "images": list(map(as_json, files)), "failures": failures})
    else:
        if files:
            call.print((markdown_table if form == "markdown" else text_table)(HEADER, list(map(row, files))))
        call.print("\n" * (form == "markdown") + f"{site.cluster}: {total(files)}")
    return int(bool(failures))


def row(found: Found) -> tuple[str, ...]:
    entry, now = found.entry, time.time()
    what = entry.note.reference.removeprefix("docker://") if entry.note else "-"
    what = what if entry.kind == IMAGE else f"({entry.kind})"
    used = "in use" if entry.is_busy else f"{age_text(now - entry.used)} ago"
    return entry.path, found.machine, what, size_text(entry.size), age_text(now - entry.written), used


def as_json(found: Found) -> dict[str, Any]:
    entry = found.entry
    written, used = (
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(one)) for one in (entry.written, entry.used)
    )
    note = {key: getattr(entry.note, key, None) for key in ("reference", "digest", "architecture")}
    place = {"file": entry.path, "machine": found.machine, "kind": entry.kind, "bytes": entry.size}
    return {**place, **note, "imported": written, "last_use": used, "in_use": entry.is_busy}


def total(files: Sequence[Found]) -> str:
    return f"{count(len(files), 'file')}, {size_text(sum(found.entry.size for found in files))}"
