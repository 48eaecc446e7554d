"""A job's LOGS folder: safe access to its files, and the flaws found in them."""

from __future__ import annotations

import json
import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from runner_resolver.base.errors import InvalidFile

_MAX_JSON_BYTES = 256 * 1024 * 1024
_MAX_OF_A_KIND = 20
_HUGE = 1e300

# What the exporter's stamp has in place of a hash, where the login node has no file of the image.
UNHASHED = "unhashed"

Json = dict[str, Any]


class Flaw(NamedTuple):
    code: str
    message: str


class Flaws(list[Flaw]):
    """Keeps the first few of each kind, since one cause can affect every row or GPU."""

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

    @contextmanager
    def opened(self, relative: str) -> Iterator[BinaryIO]:
        """Open a file below LOGS. Whatever keeps it from being read to the end is an InvalidFile."""
        path = self.inside(relative)
        if path is None:
            raise InvalidFile(relative, "leads outside LOGS")
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a FIFO would wait for ever.
                raise InvalidFile(relative, "not a regular file")
            with open(path, "rb") as file:
                yield file
        except OSError as error:
            raise InvalidFile(relative, f"cannot read it: {error.strerror}") from None

    def read(self, relative: str) -> bytes:
        with self.opened(relative) as file:
            if os.fstat(file.fileno()).st_size > _MAX_JSON_BYTES:
                raise InvalidFile(relative, f"larger than the limit of {_MAX_JSON_BYTES >> 20} MiB")
            return file.read()

    def sha256(self, relative: str) -> str:
        import hashlib  # Slow to import, and few manifests have a digest.

        digest = hashlib.sha256()
        with self.opened(relative) as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    def json(self, relative: str) -> Json:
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
