"""Takes secrets out of what a launch writes down or quotes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "(secret)"
# Whole words only, since TOKENIZER_PATH and max-num-tokens are no secrets. In lower case, as in a recipe's
# keys, only the last word counts.
_WORDS = (
    "TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|PAT|CREDENTIALS?|(API|ACCESS|PRIVATE|LICENSE|NGC|SSH)[_-]?KEY"
)
_NAME = re.compile(rf"(^|[_.-])(({_WORDS})_|(?i:{_WORDS})$)")
# A shorter value, such as the 1 of a switch, would hide innocent text wherever it occurs.
_SHORTEST = 6
# A log may show a secret that this process was never given, as in a shell's trace or an engine's arguments.
_ASSIGNED = re.compile(
    rf"""(?<![A-Za-z])((?:(?:{_WORDS})_[A-Z_]+|(?i:{_WORDS}))(?:=|['"]: ?)['"]?)[^\s'",]{{{_SHORTEST},}}"""
)
_OPTION_OR_HEADER = rf"(?i:--(?:[a-z]+-)?(?:{_WORDS})|authorization: (?:bearer|basic))"
_FOLLOWING = re.compile(rf"""({_OPTION_OR_HEADER} +['"]?)(?!-)[^\s'",]{{{_SHORTEST},}}""")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@(?!sha256:)")


def is_secret(name: str) -> bool:
    return _NAME.search(name) is not None


class Secrets:
    """Knows a secret by its variable's name, and hides its value wherever that turns up."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = (value for name, value in environment.items() if len(value) >= _SHORTEST and is_secret(name))
        self._values = sorted(values, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        for pattern in (_ASSIGNED, _FOLLOWING):
            text = pattern.sub(lambda found: found[1] + HIDDEN, text)
        return _URL_CREDENTIALS.sub(f"{HIDDEN}@", text) if "@" in text else text

    def hide_in(self, data: Any, name: str = "") -> Any:
        """Return a copy of data, fit for JSON. Text under a secret's name is hidden too, whatever it is."""
        if isinstance(data, Mapping):
            return {self.hide(str(key)): self.hide_in(value, str(key)) for key, value in data.items()}
        if isinstance(data, (list, tuple)):
            return [self.hide_in(item) for item in data]
        if isinstance(data, (int, float, type(None))):
            return data
        # YAML also has dates and sets, which JSON lacks.
        return HIDDEN if name and is_secret(name) else self.hide(str(data))
