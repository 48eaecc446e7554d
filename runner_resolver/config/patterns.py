"""The patterns of a `when`: plain text in which `*` stands for any run of characters."""

from __future__ import annotations


def matches(pattern: str, text: str) -> bool:
    """Say whether the whole of `text` fits `pattern`.

    Given another pattern as `text`, it says whether `pattern` fits all that the other does.
    """
    if "*" not in pattern:
        return pattern == text
    head, *middle, tail = pattern.split("*")
    position, end = len(head), len(text) - len(tail)
    if position > end or not text.startswith(head) or not text.endswith(tail):
        return False
    for piece in middle:
        found = text.find(piece, position, end)
        if found < 0:
            return False
        position = found + len(piece)
    return True
