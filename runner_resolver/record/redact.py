"""Finds and hides secrets in a file of any size, without spoiling its format."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, cast

from runner_resolver.record.secrets import HIDDEN, Secrets

# What reading a file, or unpacking it, may raise.
UNREADABLE = (OSError, EOFError, zlib.error)
_BLOCK = 1 << 20
_MARK = HIDDEN.encode()
_GZIP = b"\x1f\x8b"
# How zip, xz, bzip2 and zstd begin.
_OTHER_ARCHIVE = re.compile(rb"PK\x03\x04|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd")
_DATA = re.compile(r"\.(jsonl?|csv|traj)(\.gz)?$")
_NUMBER = re.compile(r"[\d.eE+-]+")
# A log may show a secret that the launcher never had. The patterns that know one by its place are too slow
# for a whole log, so they get only the text around these words.
_HINTS = (b"TOKEN=", b"KEY=", b"SECRET", b"PASSWORD", b"api_key", b"api-key", b"Bearer ")
_BEFORE_HINT, _AFTER_HINT = 200, 4000


class Redactor:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._in_logs = {os.fsencode(text): _MARK for text in secrets.spellings}
        # In a result, a number may be a measurement, and a bare quote or line end is part of the format.
        self._in_data = {
            os.fsencode(text): _MARK
            for text in secrets.spellings
            if not _NUMBER.fullmatch(text) and not re.search(r'(?<!\\)"|\n', text)
        }
        for table in (self._in_logs, self._in_data):
            for name, value in secrets.variables.items():
                if os.fsencode(value) not in table:
                    table.update(_after_name(name, value))

    def finds_secret(self, path: str) -> bool:
        return any(block != clean for block, clean in self._blocks(path))

    def clean(self, path: str) -> None:
        """Replace the file if it holds a secret. It keeps its time, which tells which log ended first."""
        blocks, unchanged = self._blocks(path), 0
        for block, first in blocks:
            if block != first:
                break
            unchanged += len(block)
        else:
            return
        copy = os.path.join(os.path.dirname(path), ".clean-copy")
        try:
            with _open(copy, "wb", like=path) as file, _open(path, "rb", like=path) as original:
                # The search takes far longer than the copy, so it is not repeated for the file's start.
                for done in range(0, unchanged, _BLOCK):
                    file.write(original.read(min(_BLOCK, unchanged - done)))
                file.write(first)
                file.writelines(clean for _, clean in blocks)
            shutil.copystat(path, copy)
            os.replace(copy, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(copy)

    def _blocks(self, path: str) -> Iterator[tuple[bytes, bytes]]:
        """Yield each part of the file, as it is and without secrets."""
        is_data = bool(_DATA.search(path))
        with _open(path, "rb", like=path) as file:
            start = file.read(512)
            if self._in_logs and _OTHER_ARCHIVE.match(start):
                raise OSError("of compressed files, only those of gzip can be searched")
            # A log may have NULs too, where a crash or two writers left a hole, but not at its start.
            is_binary = b"\0" in start
            file.seek(0)
            table = self._in_data if is_data else self._in_logs
            if is_binary:  # Such a format, as tar's, counts bytes.
                table = {text: mark.ljust(len(text), b"*")[: len(text)] for text, mark in table.items()}
            for block in _cut(file, list(table)):
                clean = block
                for text, mark in table.items():
                    clean = clean.replace(text, mark)
                yield block, clean if is_data or is_binary else self._hide_by_place(clean)

    def _hide_by_place(self, block: bytes) -> bytes:
        for hint in _HINTS:
            parts, done = [], 0
            while (at := block.find(hint, done)) >= 0:
                start = max(done, at - _BEFORE_HINT, block.rfind(b"\n", done, at) + 1)
                around = block[start : at + _AFTER_HINT].partition(b"\n")[0]
                parts += [block[done:start], os.fsencode(self._secrets.hide(os.fsdecode(around)))]
                done = start + len(around)
            block = b"".join([*parts, block[done:]]) if parts else block
        return block


def _after_name(name: str, value: str) -> dict[bytes, bytes]:
    """A value that could be anything else is hidden only where its variable's name comes with it."""
    if '"' in value or "\n" in value:
        return {}
    forms = (f"{name}={{}}", f'"{name}": "{{}}"', f'"{name}":"{{}}"')
    return {os.fsencode(one.replace("{}", value)): os.fsencode(one.replace("{}", HIDDEN)) for one in forms}


def _open(path: str, mode: str, like: str) -> IO[bytes]:
    with open(like, "rb") as file:
        is_compressed = file.read(len(_GZIP)) == _GZIP
    return cast("IO[bytes]", gzip.open(path, mode, compresslevel=6)) if is_compressed else open(path, mode)


def _cut(file: IO[bytes], texts: list[bytes]) -> Iterator[bytes]:
    """Yield a file in blocks, which end with a line if they can, and never within one of the texts."""
    longest, rest = max(map(len, texts), default=0), b""
    while more := file.read(_BLOCK):
        rest += more
        limit = max(0, len(rest) - longest)
        end = rest.rfind(b"\n", 0, limit) + 1 or (limit if len(rest) > _BLOCK else 0)
        for text in texts:
            if (at := rest.find(text, max(0, end - len(text) + 1), end + len(text) - 1)) >= 0:
                end = at + len(text)
        yield rest[:end]
        rest = rest[end:]
    yield rest
