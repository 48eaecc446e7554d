"""The lines around a place in a log, and the time at which they were written."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

_BEFORE, _AFTER = 4, 3
_WIDTH = 300
# A frame of a traceback takes no more lines, with the source that it quotes.
_FRAME_LINES = 8
# How far to look to each side. A traceback lies between an error and the last line that has a time.
_REACH = 1 << 16
_BLOCK = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Month, day and time: "2026-03-07T09:33:41", "03-07 09:33:41", "03/07/2026-09:33:41" and "E0307 09:33:41".
_TIME = re.compile(rb"(?:(\d\d)[-/](\d\d)(?:/\d{4})?[-T ]|\b[IWEF](\d\d?)(\d\d) )(\d\d):(\d\d):(\d\d)")


class Excerpt(NamedTuple):
    """`lines` maps numbers to text, and `line` is the number of the one that matters."""

    file: str
    line: int
    lines: dict[int, str]

    @property
    def text(self) -> str:
        return self.lines[self.line]


def time_at(path: str, offset: int) -> tuple[int, ...] | None:
    """Return the time on that line or the nearest above. It has no year, which many logs leave out."""
    before, after = _around(path, offset)
    for line in reversed((before + after.partition(b"\n")[0]).splitlines()):
        if match := _TIME.search(line):
            return tuple(int(part) for part in match.groups() if part)
    return None


def excerpt(path: str, offset: int, hide: Callable[[str], str]) -> Excerpt:
    """`hide` takes secrets out, before a line is shortened and only a part of one would be left."""
    before, after = (
        hide(_COLOUR.sub("", part.decode("utf-8", "replace"))).split("\n") for part in _around(path, offset)
    )
    # A progress bar redraws itself after a carriage return, so one line can hold thousands of drawings.
    start, rest = before.pop().rpartition("\r")[2], after.pop(0).partition("\r")[0]
    if len(start) > _WIDTH // 2:
        start = f"...{start[-_WIDTH // 2 :]}"
    if after and not after[-1]:
        after.pop()
    above = before[-_BEFORE:]
    number = _line_number(path, offset)
    texts = [line.rstrip("\r").rpartition("\r")[2] for line in (*above, start + rest, *after[:_AFTER])]
    shown = [text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..." for text in texts]
    return Excerpt(path, number, dict(enumerate(shown, number - len(above))))


def text_from(path: str, offset: int) -> str:
    return _around(path, offset)[1].decode("utf-8", "replace")


def lines_below(path: str, offset: int, width: int) -> list[tuple[int, str]]:
    """Return the offset and the start of each of the next lines."""
    lines = _around(path, offset)[1].replace(b"\r", b"\n").split(b"\n")
    offsets = accumulate((len(line) + 1 for line in lines), initial=offset)
    return [(at, line[:width].decode("utf-8", "replace")) for at, line in zip(offsets, lines)][1:]


def text_before(path: str, offset: int) -> str:
    return _around(path, offset)[0].decode("utf-8", "replace")


def traceback_above(path: str, offset: int) -> str:
    """Return the Python traceback that ends at this offset, if one does, with the line above it."""
    before, start, traceback = text_before(path, offset).rpartition("Traceback (most")
    if not start or traceback.rpartition('File "')[2].count("\n") > _FRAME_LINES:
        return ""
    return "\n".join(before.rsplit("\n", 2)[-2:]) + start + traceback


def ends_traceback(path: str, offset: int) -> bool:
    """Say whether the line at this offset is the first after the frames of a traceback."""
    lines = _around(path, offset)[0].split(b"\n")[-_FRAME_LINES - 1 : -1]
    return any(_in_frames(lines)[-1:])


def tail_without_frames(path: str) -> list[tuple[int, bytes]]:
    """Return the offset and text of the last lines. Of a traceback, only its exception is among them."""
    size = os.path.getsize(path)
    tail = _around(path, size)[0]
    lines = tail.replace(b"\r", b"\n").split(b"\n")
    offsets = accumulate((len(line) + 1 for line in lines), initial=size - len(tail))
    return [
        (offset, line)
        for offset, line, is_frame in zip(offsets, lines, _in_frames(lines))
        if line.strip() and not is_frame and b"Traceback (most" not in line
    ]


def _in_frames(lines: list[bytes]) -> list[bool]:
    """Say of each line whether it names a frame, or is indented below one that does."""
    column, found = -1, []
    for line in lines:
        if b'  File "' in line:
            column = line.index(b'  File "')
        elif line[column : column + 2] != b"  ":
            column = -1
        found.append(column >= 0)
    return found


def last_line_offset(path: str) -> int:
    size = os.path.getsize(path)
    tail = _around(path, size)[0]
    return size - len(tail) + tail.rstrip().replace(b"\r", b"\n").rfind(b"\n") + 1


def _around(path: str, offset: int) -> tuple[bytes, bytes]:
    with open(path, "rb") as file:
        start = file.seek(max(offset - _REACH, 0))
        return file.read(offset - start), file.read(_REACH)


def _line_number(path: str, offset: int) -> int:
    with open(path, "rb") as file:
        return 1 + sum(file.read(min(_BLOCK, offset - at)).count(b"\n") for at in range(0, offset, _BLOCK))
