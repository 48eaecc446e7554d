"""Takes secrets out of what a launch writes down or quotes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

HIDDEN = "***"
# Whole words only, since TOKENIZER_PATH and max-num-tokens are no secrets.
_NAME = re.compile(r"(?i)(^|[_.-])(token|secret|password|(api|access|private)[_-]?key)($|_(id|secret)$)")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@(?!sha256:)")
# A shorter value, such as "1", would be found in innocent text.
_SHORTEST = 8


class Secrets:
    """Knows a secret by its variable's name, and hides its value wherever that turns up."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = (value for name, value in environment.items() if _NAME.search(name))
        self._values = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def hide(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        return _URL_CREDENTIALS.sub(f"{HIDDEN}@", text)

    def hide_in(self, data: Any, name: str = "") -> Any:
        """Return a copy of JSON data. Text under a secret's name is hidden too, whatever it is."""
        if isinstance(data, Mapping):
            return {key: self.hide_in(value, str(key)) for key, value in data.items()}
        if isinstance(data, (list, tuple)):
            return [self.hide_in(item) for item in data]
        if isinstance(data, str):
            return HIDDEN if _NAME.search(name) else self.hide(data)
        return data
