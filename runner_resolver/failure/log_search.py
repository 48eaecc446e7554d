"""Finds the first sign of each cause in a log of any size.

grep does the searching, since Python's `re` is some hundred times slower on so many alternatives. For a small
log, starting grep would take longest, so there the lines are picked by words that the signs must hold.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from functools import cache, partial
from typing import IO, NamedTuple

from runner_resolver.base.batches import thread_pool
from runner_resolver.base.process import PIPE, started
from runner_resolver.failure.causes import (
    DISMISSED,
    HARMLESS,
    SERVING,
    SOUGHT,
    STOPPING,
    WORKING,
    Cause,
    Rank,
)
from runner_resolver.failure.survival import Survival

_BLOCK = 1 << 20
_SMALL = 1 << 16
# Other ranks may write a few lines of work after one has died, but not so many.
_LINES_OF_WORK = 30
# After so many lines that tell nothing new, grep is started again without the causes that are known.
_REPEATS = 200
# How many bytes may lie between an error and the words that dismiss it.
_DISMISSAL_REACH = 2000
_MARKS = f"{SERVING}|{STOPPING}|{DISMISSED}"
_SIGNS = {cause: "|".join(cause.signs) for cause in SOUGHT}


class Sign(NamedTuple):
    """`offset` is the byte at which the telling words begin.

    It `is_excused` if the program went on after it, or had been told to stop before.
    """

    cause: Cause
    offset: int
    line: bytes
    is_excused: bool = False


def first_signs(path: str) -> list[Sign]:
    """Return each cause's first sign since the server came up, and its first that is excused."""
    excused: dict[Cause, Sign] = {}
    found: dict[Cause, Sign] = {}
    with open(path, "rb") as log:
        tail_start = log.seek(max(os.path.getsize(path) - _SMALL, 0))
        tail = log.read(_SMALL)
    work = [match.start() for match in re.finditer(WORKING.encode(), tail)]
    worked_until = 0
    if len(work) >= _LINES_OF_WORK:
        worked_until = tail_start + tail.rfind(b"\n", 0, work[-_LINES_OF_WORK]) + 1
    is_stopping, survival = False, Survival(path)

    def known() -> set[Cause]:
        """Return the causes of which grep can find nothing new."""
        is_idle = is_stopping or worked_until
        past = [cause for cause in excused if is_idle and cause.rank >= Rank.SYMPTOM]
        return {*found, *past, *survival.routine}

    def lines_from(start: int) -> Generator[tuple[int, bytes], None, None]:
        if start < grep_until:
            yield from _grep(path, start, grep_until, known())
        yield from _sift(tail[grep_until - tail_start :], grep_until)

    # The log's last lines are searched for every cause, also for those that grep has left out.
    last_lines = tail_start + (tail.find(b"\n") + 1 or len(tail))
    grep_until = (worked_until or last_lines) if tail_start else 0
    start: int | None = 0
    while start is not None:
        left_out = known()
        with closing(lines_from(start)) as lines:
            start = None
            for number, (offset, line) in enumerate(lines):
                if (since := _survived_since(line, offset)) is not None:
                    is_stopping = False
                    for sign in [sign for sign in found.values() if sign.offset >= since]:
                        excused.setdefault(sign.cause, found.pop(sign.cause)._replace(is_excused=True))
                elif _search(STOPPING, line):
                    is_stopping = True
                elif new := sign_in(line, offset):
                    is_past = new.cause.rank >= Rank.SYMPTOM and (is_stopping or offset < worked_until)
                    if is_past or (new.cause not in found and survival.outlived(new.cause, offset, line)):
                        excused.setdefault(new.cause, new._replace(is_excused=True))
                    else:
                        found.setdefault(new.cause, new)
                if offset < grep_until and (
                    left_out - known() or (number >= _REPEATS and known() - left_out)
                ):
                    start = offset + len(line) + 1
                    break
    return [*found.values(), *excused.values()]


def sign_in(line: bytes, offset: int = 0) -> Sign | None:
    for cause, signs in _SIGNS.items():
        if match := _search(signs, line):
            return Sign(cause, offset + match.start(), line)
    return None


def is_harmless(line: bytes) -> bool:
    return bool(_search("|".join(HARMLESS), b"0:" + line))


def _survived_since(line: bytes, offset: int) -> int | None:
    """If the line shows that the program outlived its errors, return from which offset on."""
    if _search(SERVING, line):
        return 0
    return offset - _DISMISSAL_REACH if DISMISSED.encode() in line else None


def _search(pattern: str, line: bytes) -> re.Match[bytes] | None:
    return re.search(pattern.encode(), line) if any(map(line.__contains__, _keywords(pattern))) else None


@cache
def _keywords(pattern: str) -> list[bytes]:
    """Return the longest plain text of each alternative. Whatever matches the pattern holds one of them."""
    plain = re.sub(r"\\.|\[.[^]]*]", ".", pattern)
    while "(" in plain:
        plain = re.sub(r"\([^()]*\)", ".", plain)
    return [max(re.split(r".[?*]|.{.*?}|[.+^$]", part), key=len).encode() for part in plain.split("|")]


def _sift(log: bytes, offset: int) -> Generator[tuple[int, bytes], None, None]:
    """Do what `_grep` does, for a log that is in memory."""
    words = [word for signs in (_MARKS, *_SIGNS.values()) for word in _keywords(signs) if word in log]
    for line in log.replace(b"\r", b"\n").split(b"\n"):
        if any(map(line.__contains__, words)) and (
            _search(f"{SERVING}|{STOPPING}", line) or not is_harmless(line)
        ):
            yield offset, line
        offset += len(line) + 1


def _grep(path: str, start: int, end: int, known: set[Cause]) -> Generator[tuple[int, bytes], None, None]:
    """Yield the offset and text of each line that shows a cause which is not known yet, or is a mark."""
    signs = "|".join([_MARKS, *(signs for cause, signs in _SIGNS.items() if cause not in known)])
    grep = ["grep", "--text", "--byte-offset", "--extended-regexp", signs]
    # As in `sign_in`, a line counts for the first cause that it shows, so it goes if that one is known.
    script = [f"/{SERVING}|{STOPPING}/b", f"\\%{'|'.join(HARMLESS)}%d"]
    script += [f"\\%{signs}%{'d' if cause in known else 'b'}" for cause, signs in _SIGNS.items() if known]
    sed = ["sed", "-E", "\n".join(script)]
    env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    piped = partial(started, env=env, stdout=PIPE, stderr=None, is_shielded=False)
    with ExitStack() as stack:
        log = stack.enter_context(open(path, "rb"))
        finder = stack.enter_context(piped(grep, stdin=PIPE))
        assert finder.stdin and finder.stdout
        with finder.stdout:
            sieve = stack.enter_context(piped(sed, stdin=finder.stdout))
        assert sieve.stdout
        log.seek(start)
        feeding = stack.enter_context(thread_pool(1)).submit(_feed, log, end, finder.stdin)
        stack.callback(finder.kill)
        for line in sieve.stdout:
            offset, _, text = line.removesuffix(b"\n").partition(b":")
            yield start + int(offset), text
        feeding.result()
        if finder.wait() not in (0, 1) or sieve.wait():
            raise OSError(errno.EIO, "grep or sed failed")


def _feed(log: IO[bytes], end: int, pipe: IO[bytes]) -> None:
    """Give grep lines of a bounded length, since it holds each in memory. Offsets stay as they are."""
    with suppress(BrokenPipeError), pipe:
        while block := log.read(min(_BLOCK, end - log.tell())).replace(b"\r", b"\n"):
            pipe.write(block[:-1] + b"\n" if len(block) == _BLOCK and b"\n" not in block else block)
