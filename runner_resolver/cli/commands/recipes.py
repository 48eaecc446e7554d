"""The commands that read a recipe: `recipe`, `recipe edit`, `srtslurm`, `power lane` and `power producer`."""

from __future__ import annotations

import os
from typing import Any

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import write_atomically
from runner_resolver.cli.exports import print_exports
from runner_resolver.cli.invocation import Invocation
from runner_resolver.lookup import srtslurm as srtslurm_data
from runner_resolver.recipe import changes
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.edit import dump
from runner_resolver.recipe.lookups import LOOKUPS
from runner_resolver.recipe.submitted import (
    as_srt_job,
    with_power_settled,
)
from runner_resolver.recipe.variants import BASE, load_recipes, select


def srtslurm(call: Invocation) -> int:
    site = with_power_settled(as_srt_job(call.site()))
    root = call.arguments.get("--srtctl-root")
    root = root or os.path.join(
        site.job.require("GITHUB_WORKSPACE", "without --srtctl-root, the clone"), "srt-slurm"
    )
    data = srtslurm_data.srtslurm(site, os.path.abspath(root))
    if output := call.arguments.get("--output"):
        write_atomically(output, dump(data).encode())
    elif call.arguments.format == "json":
        call.print_json(data)
    else:
        call.print_verbatim(dump(data))
    return 0


def lookup(call: Invocation) -> int:
    assert call.arguments.command
    site = call.site()
    return print_exports(call, site, LOOKUPS[call.arguments.command.name](site))


def edit(call: Invocation) -> int:
    arguments, output = call.arguments, call.arguments.get("--output")
    chosen = changes.only(load_recipes(arguments.operands[0]), arguments.operands[0])
    words = [f"{option}={operand}" for option in changes.OPTIONS for operand in arguments.all(option)]
    document = changes.in_text(chosen, changes.read_edits(words), is_copy=bool(output))
    if output:
        write_atomically(output, document.text.encode())  # srtctl reads UTF-8 alone.
    elif document is not chosen.document:
        before, after = (_other_variants(one, chosen.selector) for one in (chosen.document, document))
        if before != after:
            raise NoAnswer(f"{chosen.name}: that would change other variants too; write a copy with --output")
        write_atomically(document.path, document.content)
    return 0


def _other_variants(document: Document, selector: str | None) -> list[Any]:
    """An edit of the base is meant for all."""
    if selector in (None, BASE):
        return []
    return [other.data for other in select(document, None) if other.selector != selector]
