"""Which patterns of a `case` can never match, since an earlier arm takes all that they stand for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import escape

from runner_resolver.scripts.tree import Command, Text, Word

# It stands for any text, so that only another pattern's `*` can match it.
_ANY = "\0"
_OTHER_WILDCARD = re.compile(r"[?[(]")


def hidden_patterns(case: Command) -> Iterator[tuple[Word, Word]]:
    """Yield each hidden pattern with the one that hides it. No pattern with a variable, ? or [ is judged."""
    earlier: list[tuple[Word, str]] = []
    is_fallen_into = False
    for arm in case.body:
        patterns = [(word, text) for word in arm.words if (text := _with_any(word)) is not None]
        for word, text in () if is_fallen_into else patterns:
            if hider := next((one for one, wider in earlier if fnmatchcase(text, wider)), None):
                yield word, hider
        if arm.ended_by == ";;":
            earlier += [(word, escape(text).replace(_ANY, "*")) for word, text in patterns]
        is_fallen_into = arm.ended_by == ";&"


def _with_any(pattern: Word) -> str | None:
    text = ""
    for part in pattern.parts:
        if not isinstance(part, Text) or (not part.is_quoted and _OTHER_WILDCARD.search(part.value)):
            return None
        text += part.value if part.is_quoted else part.value.replace("*", _ANY)
    return text
