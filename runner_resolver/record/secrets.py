"""Takes secrets out of what a launch writes down or quotes."""

from __future__ import annotations

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import Any

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import decode, read_bytes
from runner_resolver.record.names import STARTS_LAUNCHER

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
# A value with several lines, fields or words may be printed in parts, so the long ones count too.
_COMPOUND, _LONG_PART = r"""[\s"'@]""", r"[\w+/=-]{16,}"
# Every result and artifact is published under these, so what they contain is no secret.
_LABELS = ("MODEL", "RESULT_FILENAME")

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


def launching_workflows(workspace: str) -> dict[str, str]:
    """Return the path and the text of each workflow that may start a launcher."""
    texts = {}
    for path in sorted(glob.glob(f"{glob.escape(workspace)}/.github/workflows/*.y*ml")):
        with suppress(InvalidFile):
            texts[path] = decode(read_bytes(path), path) if os.path.isfile(path) else ""
    return {path: text for path, text in texts.items() if STARTS_LAUNCHER in text}


@cache
def _named_by_workflows(workspace: str) -> set[str]:
    names = set()
    for path, text in launching_workflows(workspace).items():
        # Parsing would double the time of a dry run, and most secrets have a name that gives them away.
        lines = [line for line in text.splitlines() if "secrets" in line.lower() or "github.token" in line]
        if not all(line.count(":") == 1 and is_secret(line.split(":")[0]) for line in lines):
            from runner_resolver.record.workflow_file import WorkflowFile

            try:
                names |= WorkflowFile(path).secret_names()
            except InvalidFile:  # GitHub may be running another commit's copy, which is whole.
                names.update(re.findall(r"\w+", " ".join(lines)))
    return names


class Secrets:
    """Hides a secret's value wherever that turns up.

    A variable is one by its name, or because a workflow of $GITHUB_WORKSPACE takes it from GitHub's secrets.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def __contains__(self, name: str) -> bool:
        workspace = self._environment.get("GITHUB_WORKSPACE")
        return is_secret(name) or bool(workspace and name in _named_by_workflows(workspace))

    @cached_property
    def variables(self) -> dict[str, str]:
        return {name: value for name, value in self._environment.items() if value and name in self}

    @cached_property
    def spellings(self) -> list[str]:
        """Return the texts that give a secret away, the longest first."""
        labels = [self._environment.get(name, "") for name in _LABELS]
        found = {text for value in self.variables.values() for text in _spellings(value.strip())}
        telling = (text for text in found if not any(text in label for label in labels))
        return sorted(telling, key=len, reverse=True)

    @cached_property
    def _pattern(self) -> str:
        # With the mark among them, a value that is a part of the mark is not hidden again and again.
        return "|".join(map(re.escape, sorted([*self.spellings, HIDDEN], key=len, reverse=True)))

    def hide(self, text: str) -> str:
        text = re.sub(self._pattern, HIDDEN, text)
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
            if all(isinstance(item, str) for item in data) and name not in self:
                return self.hide_words(data)
            return [self.hide_in(item, name) for item in data]
        if isinstance(data, (int, float, type(None))):
            return data
        # YAML also has dates and sets, which JSON lacks.
        return HIDDEN if name in self else self.hide(str(data))


def _spellings(value: str) -> list[str]:
    """Return a value as it is, in JSON, in a shell's trace and in a URL, and its long parts."""
    if len(value) < _SHORTEST:
        return []
    from urllib.parse import quote  # A job without secrets need not wait for it.

    escaped = [json.dumps(value)[1:-1], value.replace("'", r"'\''"), quote(os.fsencode(value), safe="")]
    return [value, *escaped, *(re.findall(_LONG_PART, value) if re.search(_COMPOUND, value) else ())]


def _without_value(found: re.Match[str]) -> str:
    mark = found["quote"] or ""
    return f"{found['place']}{mark}{HIDDEN}{mark}"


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
