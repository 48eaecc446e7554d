"""Decides a script's tests where the values of their variables are known. None is for all other cases."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from glob import escape

from runner_resolver.scripts.tree import Command, Word
from runner_resolver.scripts.values import UNKNOWN, Values

_COMPARISONS = {
    **dict.fromkeys(("-eq", "=="), operator.eq),
    **dict.fromkeys(("-ne", "!="), operator.ne),
    **dict.fromkeys(("-lt", "<"), operator.lt),
    **dict.fromkeys(("-le", "<="), operator.le),
    **dict.fromkeys(("-gt", ">"), operator.gt),
    **dict.fromkeys(("-ge", ">="), operator.ge),
}
_ARITHMETIC = re.compile(r"\s*(\w+)\s*([<>]=?|[=!]=)\s*(\w+)\s*")
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CONSTANTS = {"true": True, ":": True, "false": False}


def negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def any_of(truths: Iterable[bool | None]) -> bool | None:
    found = set(truths)
    return True if True in found else None if None in found else False


def succeeds(command: Command, values: Values) -> bool | None:
    if command.keyword == "[[":
        return _expression(command.words, values, has_patterns=True)
    if command.name in ("[", "test"):
        return _expression(command.words[1 : -1 if command.name == "[" else None], values, has_patterns=False)
    if command.keyword == "((" and (
        match := _ARITHMETIC.fullmatch(" ".join(map(values.text, command.words)))
    ):
        left, right = (one if one.isdigit() else values.get(one) for one in (match[1], match[3]))
        return _compare(left, match[2], right)
    return _CONSTANTS.get(command.name)


def fits(subject: str, pattern: Word, values: Values) -> bool | None:
    """Match a text as `case` and `[[ == ]]` do, where only an unquoted `*` is a wildcard."""
    if pattern.written == "*":
        return True
    texts = [(values.text(pattern._replace(parts=[part])), part.is_quoted) for part in pattern.parts]
    if UNKNOWN in subject or any(UNKNOWN in text or (not quoted and "(" in text) for text, quoted in texts):
        return None
    return fnmatchcase(subject, "".join(escape(text) if quoted else text for text, quoted in texts))


def _expression(words: Sequence[Word], values: Values, has_patterns: bool) -> bool | None:
    written = [word.written for word in words]
    if "(" in written:
        return None
    for connectives, is_or in ((("||", "-o"), True), (("&&", "-a"), False)):
        if at := next((at for at, one in enumerate(written) if one in connectives), 0):
            sides = [_expression(side, values, has_patterns) for side in (words[:at], words[at + 1 :])]
            return any_of(sides) if is_or else negated(any_of(map(negated, sides)))
    if written[:1] == ["!"]:
        return negated(_expression(words[1:], values, has_patterns))
    texts = list(map(values.text, words))
    if len(words) == 2 and written[0] in ("-n", "-z") and UNKNOWN not in texts[1]:
        return bool(texts[1]) == (written[0] == "-n")
    if len(words) != 3 or UNKNOWN in texts[0] + texts[2]:
        return None
    if written[1] in ("=", "==", "!="):
        is_same = fits(texts[0], words[2], values) if has_patterns else texts[0] == texts[2]
        return negated(is_same) if written[1] == "!=" else is_same
    return _compare(*texts) if written[1].startswith("-") else None


def _compare(left: str, comparison: str, right: str) -> bool | None:
    if comparison in _COMPARISONS and _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
        return bool(_COMPARISONS[comparison](int(left), int(right)))
    return None
