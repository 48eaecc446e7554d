"""`recipe edit`."""

from __future__ import annotations

from typing import Any

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import write_atomically
from runner_resolver.commands.invocation import Invocation
from runner_resolver.recipe import changes
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.variants import BASE, load_recipes, select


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
    is_variant = selector not in (None, BASE)
    return (
        [other.data for other in select(document, None) if other.selector != selector] if is_variant else []
    )
