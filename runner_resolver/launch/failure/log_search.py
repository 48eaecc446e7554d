"""Finds the first sign of each cause in a log of any size.

grep does the searching, since Python's `re` is some hundred times slower on so many alternatives.
"""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import IO, NamedTuple

from runner_resolver.base.process import PIPE, started
from runner_resolver.launch.failure.causes import CAUSES, DISMISSED, HARMLESS, SERVING, Cause

_BLOCK = 1 << 20
# After so many lines that tell nothing new, grep is started again without the causes that are known.
_REPEATS = 200
# How many bytes may lie between an error and the words that dismiss it.
_DISMISSAL_REACH = 2000
_PATTERNS = {cause: re.compile("|".join(cause.signs).encode()) for cause in CAUSES if cause.signs}
_SERVING = re.compile(SERVING.encode())


class Sign(NamedTuple):
    """`offset` is the byte at which the telling words begin. It is `survived` if the server came up later."""

    cause: Cause
    offset: int
    survived: bool = False


def first_signs(path: str) -> list[Sign]:
    """Return each cause's first sign since the server came up, and those from before."""
    survived: dict[Cause, Sign] = {}
    found: dict[Cause, Sign] = {}
    start: int | None = 0
    while start is not None:
        sought = [cause for cause in _PATTERNS if cause not in found]
        with closing(_telling_lines(path, start, sought)) as lines:
            start = None
            for number, (offset, line) in enumerate(lines):
                since = _survived_since(line, offset)
                past = [sign for sign in found.values() if since is not None and sign.offset >= since]
                for sign in past:
                    survived.setdefault(sign.cause, found.pop(sign.cause)._replace(survived=True))
                if since is None and (new := _sign_in(line, offset)):
                    found.setdefault(new.cause, new)
                if number >= _REPEATS or any(sign.cause not in sought for sign in past):
                    start = offset + len(line) + 1
                    break
    return [*found.values(), *survived.values()]


def _survived_since(line: bytes, offset: int) -> int | None:
    """If the line shows that the program outlived its errors, return from which offset on."""
    if _SERVING.search(line):
        return 0
    return offset - _DISMISSAL_REACH if DISMISSED.encode() in line else None


def _sign_in(line: bytes, offset: int) -> Sign | None:
    for cause, pattern in _PATTERNS.items():
        if match := pattern.search(line):
            return Sign(cause, offset + match.start())
    return None


def _telling_lines(
    path: str, start: int, causes: Iterable[Cause]
) -> Generator[tuple[int, bytes], None, None]:
    """Yield the offset and text of each line that shows one of the causes, or that the server is up."""
    signs = "|".join([SERVING, DISMISSED, *(sign for cause in causes for sign in cause.signs)])
    grep = ["grep", "--text", "--byte-offset", "--extended-regexp", signs]
    sed = ["sed", "-E", "-e", f"/{SERVING}/b", "-e", f"/{'|'.join(HARMLESS)}/d"]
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
        feeding = stack.enter_context(ThreadPoolExecutor(1)).submit(_feed, log, finder.stdin)
        stack.callback(finder.kill)
        for line in sieve.stdout:
            offset, _, text = line.removesuffix(b"\n").partition(b":")
            yield start + int(offset), text
        feeding.result()
        if finder.wait() not in (0, 1) or sieve.wait():
            raise OSError(errno.EIO, "grep or sed failed")


def _feed(log: IO[bytes], pipe: IO[bytes]) -> None:
    """Give grep lines of a bounded length, since it holds each in memory. Offsets stay as they are."""
    with suppress(BrokenPipeError), pipe:
        while block := log.read(_BLOCK).replace(b"\r", b"\n"):
            pipe.write(block[:-1] + b"\n" if len(block) == _BLOCK and b"\n" not in block else block)
