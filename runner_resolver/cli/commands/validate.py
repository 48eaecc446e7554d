"""`schema`, and `validate`, which also warns of what InferenceX's sweep generator would misread."""

from __future__ import annotations

from runner_resolver.base.errors import InvalidConfig, printable
from runner_resolver.base.page import count
from runner_resolver.cli.invocation import Invocation
from runner_resolver.config.generator_view import misread
from runner_resolver.config.schema import json_schema


def schema(call: Invocation) -> int:
    call.print_json(json_schema())
    return 0


def validate(call: Invocation) -> int:
    operands, as_json = call.arguments.operands, call.arguments.format == "json"
    try:
        config = call.named_config(operands[0]) if operands else call.config()
    except InvalidConfig as error:
        if as_json:
            call.print_json({"valid": False, "errors": str(error).split("\n"), "warnings": []})
        raise
    found = [
        f"{config.origin}:{place.line}: {str(place) or '(file)'}: {text}" for place, text in misread(config)
    ]
    call.warnings += found
    if as_json:
        call.print_json({"valid": True, "errors": [], "warnings": found})
    else:
        call.print(f"{printable(config.origin)}: valid, {count(len(config.clusters()), 'cluster')}")
    return 0
