"""Commands about the config itself."""

from __future__ import annotations

import os
from itertools import groupby

from runner_resolver import archive
from runner_resolver.checks.diff import Change, differences
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import count, paint, progress
from runner_resolver.config.data import Config
from runner_resolver.config.load import load_config
from runner_resolver.config.schema import json_schema
from runner_resolver.errors import InvalidConfig, UsageError, printable
from runner_resolver.files import write_atomically


def _named(call: Invocation, path: str) -> Config:
    if not path:
        raise UsageError("the name of a config is empty; is a variable unset?")
    return load_config(path, call.installation)


def validate(call: Invocation) -> int:
    operands, as_json = call.arguments.operands, call.arguments.format == "json"
    try:
        config = _named(call, operands[0]) if operands else call.config()
    except InvalidConfig as error:
        if as_json:
            call.print_json({"valid": False, "errors": str(error).split("\n")})
        raise
    if as_json:
        call.print_json({"valid": True, "errors": []})
    else:
        call.print(f"{printable(config.origin)}: valid, {count(len(config.clusters()), 'cluster')}")
    return 0


def schema(call: Invocation) -> int:
    call.print_json(json_schema())
    return 0


def diff(call: Invocation) -> int:
    old, new = (_named(call, path) for path in call.arguments.operands)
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


def embed(call: Invocation) -> int:
    output = call.arguments.get("--output")
    if not output:
        raise UsageError("embed needs --output FILE")
    if not call.installation.archive:
        raise UsageError("embed works only from resolver.pyz; in a checkout, run `make CONFIG=FILE`")
    config = _named(call, call.arguments.operands[0])
    if os.path.exists(output) and os.path.samefile(output, config.origin):
        raise UsageError(f"--output {output!r} is the config itself; name the new archive")
    header, members = archive.read(call.installation.archive)
    write_atomically(output, archive.pack(header, members, config), mode=0o755)
    call.print(printable(f"{output}: written, with {config.origin} built in"))
    return 0
