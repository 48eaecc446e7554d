"""Takes secrets out of what a launch writes down or quotes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

HIDDEN = "(secret)"
# Most text has none of these, which spares it the patterns below. They are slow, also to compile.
_SUSPECT = re.compile("secret|pass|pat(?![a-z])|credential|key|token|authorization|cookie|login|curl|@")

# Whole words only, since TOKENIZER_PATH and max-num-tokens are no secrets.
_WORDS = (
    "SECRET|PASSWORD|PASSWD|PASSPHRASE|PAT|CREDENTIALS?"
    "|(?:API|ACCESS|SECRET|PRIVATE|DEPLOY|LICENSE|NGC|SSH)[_-]?KEY"
    "|(?:HF|HUB|GH|GITHUB|API|AUTH|ACCESS|BEARER)[_-]TOKEN"
)
# A language model has tokens too, so this word alone counts only at a name's end, and not after these.
_NO_CREDENTIAL = ("PER", "FIRST", "NEXT", "LAST", "BOS", "EOS", "PAD", "STOP", "MASK", "SP", "IMPLICIT")
_TOKEN = "".join(rf"(?<!(?<![A-Z]){word}[_-])" for word in _NO_CREDENTIAL) + "TOKEN"
_WHICH_TOKEN = "ID|VALUE|RO|RW|READ|WRITE|CI|DEV|PROD|OLD|NEW|[0-9]+"
# In lower case, as in a recipe's keys, only the last word counts. Where a secret is kept is no secret.
_NAME = (
    rf"(?<![A-Za-z])(?:(?i:{_WORDS}|{_TOKEN})|{_TOKEN}_(?:{_WHICH_TOKEN})"
    rf"|(?:{_WORDS})_[A-Z0-9_]+(?<!_PATH)(?<!_FILE)(?<!_DIR))"
)
_SECRET_NAME = rf"{_NAME}\Z"
# A shorter value, such as the 1 of a switch, would hide innocent text wherever it occurs.
# It is hidden only where its place gives it away.
_SHORTEST = 6

# A log may show a secret that this process was never given, as in a shell's trace or an engine's arguments.
# What matches one of these is kept, and the value that follows it is hidden.
_PLACES = (
    rf"""{_NAME}(?:=|['"]: ?)""",
    rf"(?<![\w-])--[\w-]*?{_NAME} +(?!-)",
    r"""(?i:authorization['"]?: *['"]?(?:bearer|basic|token) +)""",
    r"\b(?:docker|podman) login(?: +[^\s;&|]+)*? +-p +",
)
_VALUE = (
    r"""(?P<quote>['"])(?:(?!(?P=quote)).)+(?P=quote)|['"]?(?!(?:None|null|[Tt]rue|[Ff]alse)\b)[^\s'",]+"""
)
_PLACED = rf"(?P<place>{'|'.join(_PLACES)})(?:{_VALUE})"
_HEADER = rf"[\w-]*?(?:(?i:authorization|cookie)|{_NAME}): *(?:(?i:bearer|basic|token) +)?"
_QUOTED_HEADER = rf"""((?:-H|--header)[ =]*(['"]){_HEADER})(?:(?!\2).)+"""
# For other programs, such as docker, these options take USER:GROUP.
_CURL_USER = r"(?:-[A-Za-z]*[uU]|--(?:proxy-)?user)"
_CURL_LINE = r"\bcurl .*"
_CURL_PASSWORD = rf"""( {_CURL_USER}[ =]*(['"])?[^\s:'"]*:)(?(2)(?:(?!\2).)+|\S+)"""
# A password may hold any character, so it reaches to the last @. Digits before a slash are a port.
_URL_CREDENTIALS = r"""(?<=://)(?:[^/:\[\s]*:(?![0-9]+[/#])[^\s"]*|[^/\s"]+)@(?!sha256:)"""

# In a list of words, a value reaches to the end of its word, whatever it holds.
_ASSIGNING_WORD = rf"(?s)((?:[\w.-]+=)?[\w.-]*?{_NAME}=).+"
_HEADER_WORD = rf"(?s)((?:-H|--header=)?{_HEADER}).+"
_CURL_WORDS = rf"(?s){_CURL_USER}[ =]?[^\s:]*:(?P<password>.+)"


@lru_cache(4096)
def is_secret(name: str) -> bool:
    return bool(_SUSPECT.search(name.lower()) and re.search(_SECRET_NAME, name))


class Secrets:
    """Knows a secret by its variable's name, and hides its value wherever that turns up."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    @cached_property
    def _values(self) -> str:
        values = {one for name, one in self._environment.items() if len(one) >= _SHORTEST and is_secret(name)}
        # With the mark among them, a value that is a part of the mark is not hidden again and again.
        return "|".join(map(re.escape, sorted({HIDDEN, *values}, key=len, reverse=True)))

    def hide(self, text: str) -> str:
        text = re.sub(self._values, HIDDEN, text)
        if not _SUSPECT.search(text.lower()):
            return text
        text = re.sub(_PLACED, _without_value, text)
        text = re.sub(_QUOTED_HEADER, rf"\1{HIDDEN}", text)
        text = re.sub(_CURL_LINE, lambda line: re.sub(_CURL_PASSWORD, rf"\1{HIDDEN}", line[0]), text)
        return re.sub(_URL_CREDENTIALS, f"{HIDDEN}@", text) if "@" in text else text

    def hide_words(self, words: Sequence[str]) -> list[str]:
        """Hide the secrets of a command, in which the value of an option may be the next word."""
        if _SUSPECT.search(" ".join(words).lower()):
            words = [_hide_by_place(word, words[:index]) for index, word in enumerate(words)]
        return list(map(self.hide, words))

    def hide_in(self, data: Any, name: str = "") -> Any:
        """Return a copy of data, fit for JSON. Text under a secret's name is hidden too, whatever it is."""
        if isinstance(data, Mapping):
            return {self.hide(str(key)): self.hide_in(value, str(key)) for key, value in data.items()}
        if isinstance(data, (list, tuple)):
            if all(isinstance(item, str) for item in data) and not is_secret(name):
                return self.hide_words(data)
            return [self.hide_in(item, name) for item in data]
        if isinstance(data, (int, float, type(None))):
            return data
        # YAML also has dates and sets, which JSON lacks.
        return HIDDEN if is_secret(name) else self.hide(str(data))


def _without_value(found: re.Match[str]) -> str:
    quote = found["quote"] or ""
    return f"{found['place']}{quote}{HIDDEN}{quote}"


def _hide_by_place(word: str, before: Sequence[str]) -> str:
    option = before[-1] if before and before[-1].startswith("-") and "=" not in before[-1] else ""
    if option and not word.startswith("--") and (is_secret(option) or (option == "-p" and "login" in before)):
        return HIDDEN
    if found := re.fullmatch(_ASSIGNING_WORD, word) or re.fullmatch(_HEADER_WORD, word):
        return found[1] + HIDDEN
    if ":" in word and any(earlier.rpartition("/")[2] == "curl" for earlier in before):
        found = re.fullmatch(_CURL_WORDS, word) or re.fullmatch(_CURL_WORDS, f"{option} {word}")
        if found:
            return word.removesuffix(found["password"]) + HIDDEN
    return word
