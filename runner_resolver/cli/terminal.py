"""What reaches the user: stdout, stderr, colour and progress."""

from __future__ import annotations

import os
import sys
import time

from runner_resolver.base.errors import ResolverError, without_workflow_commands
from runner_resolver.cli.invocation import Invocation

# The severities are spelt out, since base/findings.py is too slow for a lookup to import.
_COLOURS = {"error": "31", "warning": "33", "not checkable": "36", "ok": "32", "title": "1"}
_REDRAW_SECONDS = 0.1


class Terminal(Invocation):
    def print_verbatim(self, text: str) -> None:
        """Write to stdout as UTF-8, whatever the locale. Bytes that came undecoded go out as they came."""
        try:
            content = text.encode("utf-8", "surrogateescape")
        except UnicodeEncodeError:
            content = text.encode("utf-8", "backslashreplace")
        if sys.stdout is None:
            raise ResolverError("cannot write the answer: stdout is closed")
        try:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ResolverError(f"cannot write the answer to stdout: {error.strerror}") from None

    def tell(self, text: str, end: str = "\n") -> None:
        """Write to stderr. A closed one loses the message, but not the answer or the exit status."""
        try:
            if sys.stderr is not None:
                sys.stderr.write(without_workflow_commands(text + end))
                sys.stderr.flush()
        except OSError:
            pass

    def paint(self, text: str, style: str, stream: int = 1) -> str:
        """`style` is a severity, "ok" or "title"."""
        wanted = not self.environment.get("NO_COLOR") and self.environment.get("TERM") != "dumb"
        return f"\033[{_COLOURS[style]}m{text}\033[0m" if wanted and os.isatty(stream) else text

    def progress(self, what: str) -> _Progress:
        return _Progress(self, what)


class _Progress:
    """A function of (done, total) that keeps one line on stderr current, if that is a terminal."""

    def __init__(self, terminal: Terminal, what: str) -> None:
        self._tell, self._what, self._is_shown, self._drawn_at = terminal.tell, what, os.isatty(2), 0.0

    def __enter__(self) -> _Progress:
        return self

    def __call__(self, done: int, total: int) -> None:
        if self._is_shown and time.monotonic() - self._drawn_at >= _REDRAW_SECONDS:
            self._drawn_at = time.monotonic()
            self._tell(f"\r{self._what}: {100 * done // max(total, 1):3d}%", end="")

    def __exit__(self, *_: object) -> None:
        if self._drawn_at:
            self._tell("\r" + " " * (len(self._what) + 6) + "\r", end="")
