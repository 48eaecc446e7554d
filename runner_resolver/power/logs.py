"""A job's LOGS folder: safe access to its files, and the faults found in them."""

from __future__ import annotations

import json
import os
import stat
from collections import Counter
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile

MAX_JSON_BYTES = 256 * 1024 * 1024
_MAX_OF_A_KIND = 20
_HUGE = 1e300

# What the exporter's stamp has in place of a hash, where the login node has no file of the image.
UNHASHED = "unhashed"


class Flaw(NamedTuple):
    code: str
    message: str


# What the exporter's stamp has in place of a hash, where the login node has no file of the image.
UNHASHED = "unhashed"


class Faults(list[Flaw]):
    """Keeps the first few of each kind, since one cause can fault every row or GPU."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[str] = Counter()

    def add(self, code: str, message: str) -> None:
        self._counts[code] += 1
        if self._counts[code] <= _MAX_OF_A_KIND:
            self.append(Flaw(code, message))
        elif self._counts[code] == _MAX_OF_A_KIND + 1:
            self.append(Flaw(code, "and more of the same kind"))


class Logs:
    def __init__(self, directory: str) -> None:
        if not os.path.isdir(directory):
            raise InvalidFile(directory, "not a directory; give the job's LOGS folder")
        self.root = os.path.realpath(directory)

    def inside(self, relative: str) -> str | None:
        """Return the real path, or None if it leads out of LOGS, by `..` or by a link."""
        try:
            path = os.path.realpath(os.path.join(self.root, relative))
        except (ValueError, OSError):
            return None
        is_below = not os.path.isabs(relative) and path.startswith(self.root.rstrip("/") + "/")
        return path if is_below and ".." not in relative.split("/") else None

    def exists(self, relative: str) -> bool:
        return os.path.lexists(os.path.join(self.root, relative))

    def names(self, relative: str) -> list[str]:
        """List a folder, which may be missing."""
        path = self.inside(relative) if relative else self.root
        try:
            return sorted(os.listdir(path)) if path else []
        except OSError:
            return []

    def file(self, relative: str) -> str:
        """Return the path of a regular file below LOGS. Opening a FIFO would wait for ever."""
        path = self.inside(relative)
        if path is None:
            raise InvalidFile(relative, "leads outside LOGS")
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            raise InvalidFile(relative, f"cannot read it: {error.strerror}") from None
        if not stat.S_ISREG(mode):
            raise InvalidFile(relative, "not a regular file")
        return path

    def read(self, relative: str) -> bytes:
        path = self.file(relative)
        try:
            if os.path.getsize(path) > MAX_JSON_BYTES:
                raise InvalidFile(relative, f"larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
            with open(path, "rb") as file:
                return file.read()
        except OSError as error:
            raise InvalidFile(relative, f"cannot read it: {error.strerror}") from None

    def sha256(self, relative: str) -> str:
        import hashlib  # Slow to import, and few manifests have a digest.

        digest = hashlib.sha256()
        try:
            with open(self.file(relative), "rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        except OSError as error:
            raise InvalidFile(relative, f"cannot read it: {error.strerror}") from None
        return digest.hexdigest()

    def json(self, relative: str) -> dict[str, Any]:
        """Return an object's fields."""
        try:
            data = json.loads(self.read(relative).decode())  # The aggregator reads plain UTF-8 alone.
        except UnicodeDecodeError:
            raise InvalidFile(relative, "not UTF-8, as the producer writes it") from None
        except (ValueError, RecursionError) as error:
            raise InvalidFile(relative, f"not valid JSON: {error}") from None
        if not isinstance(data, dict):
            raise InvalidFile(relative, "not a JSON object")
        return data


def is_number(value: Any) -> bool:
    """Say whether a JSON value is a finite number."""
    return type(value) in (int, float) and -_HUGE < value < _HUGE


def is_count(value: Any, least: int = 0) -> bool:
    return type(value) is int and least <= value < _HUGE
