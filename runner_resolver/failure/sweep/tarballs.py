"""Reads a downloaded tarball of logs, within limits. What is wrong with it is added to `damage`."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Callable
from typing import IO

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import MAX_FILE_BYTES
from runner_resolver.record import record as records

SUFFIXES = (".tar.gz", ".tgz")
_MAX_MEMBERS = 100_000
_MAX_BYTES = 8 << 30
_MAX_LOG_BYTES = 2 << 30
_LOG = re.compile(r"[.](log|(std)?(out|err))\b")


class _Bounded(gzip.GzipFile):
    """tarfile reads a header in one piece, whatever length that claims."""

    def read(self, size: int | None = -1) -> bytes:
        if not 0 <= (size or 0) <= MAX_FILE_BYTES:
            raise ValueError(f"a header or the record is over the limit of {MAX_FILE_BYTES >> 20} MiB")
        return super().read(size)


def record_in(path: str, damage: list[str]) -> records.Stored | None:
    found: list[records.Stored] = []

    def take(name: str, member: tarfile.TarInfo, content: IO[bytes]) -> None:
        if name.split("/")[-1] == records.NAME and name.count("/") < 2 and not found:
            found.append(records.parse(content.read(MAX_FILE_BYTES + 1), name))

    _each_file(path, take, damage)
    return found[0] if found else None


def copy_logs(path: str, empty_folder: str, damage: list[str]) -> None:
    room = _MAX_LOG_BYTES

    def take(name: str, member: tarfile.TarInfo, content: IO[bytes]) -> None:
        nonlocal room
        if _LOG.search(name):
            if (room := room - member.size) < 0:
                raise ValueError(f"its logs are over the limit of {_MAX_LOG_BYTES >> 30} GiB")
            target = os.path.join(empty_folder, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(target, "wb") as copy:
                shutil.copyfileobj(content, copy)
            # The diagnosis asks which log ended first.
            os.utime(target, (member.mtime, member.mtime))

    _each_file(path, take, damage)


def _each_file(path: str, take: Callable[[str, tarfile.TarInfo, IO[bytes]], None], damage: list[str]) -> None:
    """Links, devices, names that lead outside and a requeued job's earlier attempts are passed over."""
    try:
        with _Bounded(path) as stream, tarfile.open(fileobj=stream, mode="r:") as bundle:
            for number, member in enumerate(iter(bundle.next, None)):
                vars(bundle)["members"].clear()  # tarfile would keep every header.
                if number >= _MAX_MEMBERS or member.offset_data + member.size > _MAX_BYTES:
                    raise ValueError(f"over the limit of {_MAX_MEMBERS:,} files or {_MAX_BYTES >> 30} GiB")
                name = os.path.normpath(member.name)
                is_wanted = member.isreg() and not name.startswith(("/", "..", records.EARLIER_ATTEMPT))
                if is_wanted and (content := bundle.extractfile(member)):
                    try:
                        take(name, member, content)
                    except InvalidFile as error:
                        damage.append(f"{path}: {error}")
            stream.read(MAX_FILE_BYTES)  # The checksum is at the end.
    except (
        OSError,
        EOFError,
        ValueError,
        OverflowError,
        RecursionError,
        tarfile.TarError,
        zlib.error,
    ) as why:
        damage.append(f"{path}: not read to its end: {getattr(why, 'strerror', None) or why}")
