"""`validate` and `schema`."""

from __future__ import annotations

from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import count
from runner_resolver.config import generator
from runner_resolver.config.schema import json_schema
from runner_resolver.errors import InvalidConfig, printable


def validate(call: Invocation) -> int:
    operands, as_json = call.arguments.operands, call.arguments.format == "json"
    try:
        config = call.named_config(operands[0]) if operands else call.config()
    except InvalidConfig as error:
        if as_json:
            call.print_json({"valid": False, "errors": str(error).split("\n"), "warnings": []})
        raise
    found = [
        f"{config.origin}:{place.line}: {str(place) or '(file)'}: {text}"
        for place, text in generator.warnings(config)
    ]
    call.warnings += found
    if as_json:
        call.print_json({"valid": True, "errors": [], "warnings": found})
    else:
        call.print(f"{printable(config.origin)}: valid, {count(len(config.clusters()), 'cluster')}")
    return 0


def schema(call: Invocation) -> int:
    call.print_json(json_schema())
    return 0
