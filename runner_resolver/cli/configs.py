"""Commands about the config itself."""

from __future__ import annotations

from runner_resolver import archive
from runner_resolver.checks.diff import differences
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import count, paint, progress
from runner_resolver.config.load import load_config
from runner_resolver.config.schema import json_schema
from runner_resolver.errors import InvalidConfig, UsageError, printable
from runner_resolver.files import write_atomically


def validate(call: Invocation) -> int:
    operands, as_json = call.arguments.operands, call.arguments.format == "json"
    try:
        config = load_config(operands[0], call.installation) if operands else call.config()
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
    old, new = (load_config(path, call.installation) for path in call.arguments.operands)
    with progress(call, "comparing") as update:
        changes = differences(old, new, update)
    if call.arguments.format == "json":
        call.print_json({"changes": [change._asdict() for change in changes]})
        return 1 if changes else 0
    heading = None
    for change in changes:
        if heading != (change.cluster, change.lookup, change.job):
            heading = (change.cluster, change.lookup, change.job)
            call.print(
                paint(call, printable(f"{change.cluster}: {change.lookup}, for {change.job}"), "title")
            )
        call.print(printable(f"  {change.name}: {change.old or '(none)'} -> {change.new or '(none)'}"))
    call.print(f"{count(len(changes), 'answer')} changed." if changes else "No answer changes.")
    return 1 if changes else 0


def embed(call: Invocation) -> int:
    output = call.arguments.get("--output")
    if not output:
        raise UsageError("embed needs --output FILE")
    if not call.installation.archive:
        raise UsageError("embed works only from resolver.pyz; in a checkout, run `make CONFIG=FILE`")
    config = load_config(call.arguments.operands[0], call.installation)
    header, members = archive.read(call.installation.archive)
    write_atomically(output, archive.pack(header, members, config), mode=0o755)
    call.print(printable(f"{output}: written, with {config.origin} built in"))
    return 0
