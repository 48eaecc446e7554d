"""`recipe edit`."""

from __future__ import annotations

import os
from typing import Any

from runner_resolver.cli.invocation import Invocation
from runner_resolver.errors import InvalidFile, NoAnswer, UsageError
from runner_resolver.files import MAX_DEPTH, write_atomically
from runner_resolver.findings import has_errors
from runner_resolver.srt import edit as editing
from runner_resolver.srt import preflight as checking
from runner_resolver.srt.document import Document
from runner_resolver.srt.variants import BASE, Recipe, load_recipes, select


def edit(call: Invocation) -> int:
    arguments = call.arguments
    selected = load_recipes(arguments.operands[0])
    if len(selected) > 1:
        raise NoAnswer(
            f"{arguments.operands[0]} selects {len(selected)} jobs; select one, as {selected[0].name}"
        )
    [chosen] = selected
    present = {
        key: text
        for key, text in arguments.pairs("--replace").items()
        if chosen.get(*key.split(".")) is not None
    }
    changes = {key: _value(key, text) for key, text in (arguments.pairs("--set") | present).items()}
    changes |= arguments.pairs("--set-text") | dict.fromkeys(arguments.all("--remove"), editing.REMOVE)

    document = chosen.document
    for key, value in changes.items():
        if key.count(".") >= MAX_DEPTH or "" in key.split("."):
            raise UsageError(f"{key[:80]!r} is not a dotted key")
        for keys, new in editing.places(chosen, key.split("."), value):
            try:
                document = editing.edit(document, keys, new)
            except editing.CannotEdit:
                if not arguments.has("--output") or _has_fatal_duplicate(chosen):
                    raise
                # A copy for srtctl needs the data, not the layout.
                text = editing.dump(editing.changed(document.data, keys, new))
                document = Document(document.path, text.encode())
    if output := arguments.get("--output"):
        write_atomically(output, document.text.encode())  # srtctl reads UTF-8 alone.
    elif document is not chosen.document:
        before, after = (_other_variants(one, chosen.selector) for one in (chosen.document, document))
        if before != after:
            raise NoAnswer(f"{chosen.name}: that would change other variants too; write a copy with --output")
        write_atomically(document.path, document.content)
    return 0


def _has_fatal_duplicate(chosen: Recipe) -> bool:
    """Writing the data anew would hide it from `preflight`."""
    return has_errors(item for item in checking.preflight(chosen).findings if item.rule == "duplicate-key")


def _other_variants(document: Document, selector: str | None) -> list[Any]:
    """An edit of the base is meant for all."""
    is_variant = selector not in (None, BASE)
    return (
        [other.data for other in select(document, None) if other.selector != selector] if is_variant else []
    )


def _value(key: str, text: str) -> Any:
    try:
        return Document("--set", os.fsencode(f"value: {text}")).data["value"]
    except InvalidFile as error:
        raise UsageError(f"--set {key}: {error.problem}") from None
