"""Looks at a directory without being trapped by a dead mount. An inventory also runs `look` on nodes."""

from __future__ import annotations

import errno
import os

from runner_resolver.base.errors import NoAnswer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # (path, DIRECTORY or WEIGHTS or FILE) -> PRESENT, ABSENT, or why the path is passed over
    # (path, REAL_PATH) -> the path without links, or ABSENT if there is no telling
    Probe = Callable[[str, str], str]
    Judge = Callable[[str], tuple[bool, str, str]]

DEFAULT_TIMEOUT = 10.0

DIRECTORY = "a directory"
WEIGHTS = "a whole checkpoint"
FILE = "a file"
REAL_PATH = "where it leads"

PRESENT = "present"
ABSENT = "absent"
NO_WEIGHTS = "no weights"
NOT_VISIBLE = "not visible from here"
DANGLING = "a link that leads nowhere"
PASSED_OVER = ("ELOOP", "ESTALE", "EACCES")
UNKNOWN = "?"


def disk_probe(timeout: float) -> Probe:
    """Return the probe of the real disk. It raises NoAnswer when it cannot tell."""

    def probe(path: str, wanted: str) -> str:
        from runner_resolver.base.isolate import run_isolated

        judge = _judge() if wanted == WEIGHTS else None
        [state] = run_isolated([lambda: look(path, wanted, judge)], timeout)
        if wanted == REAL_PATH:
            return state if state and state.startswith("/") else ABSENT
        if state is None:
            raise NoAnswer(
                f"{path!r} did not answer within {timeout:g} s: is its mount dead? "
                "--probe-timeout or RESOLVER_PROBE_TIMEOUT sets the limit"
            )
        if state.startswith(UNKNOWN):
            raise NoAnswer(f"cannot tell whether {path!r} exists: {state.removeprefix(UNKNOWN)}")
        return state

    return probe


def empty_disk(path: str, wanted: str) -> str:
    """The probe for checks that run away from the cluster."""
    return ABSENT


def _judge() -> Judge:
    """Only a lookup that requires weights pays for this import."""
    from runner_resolver.node.checkpoint import as_candidate

    return as_candidate


def look(path: str, wanted: str, judge: Judge | None = None) -> str:
    try:
        if wanted == FILE:
            return PRESENT if os.stat(path).st_size and os.path.isfile(path) else ABSENT
        os.stat(path + "/.")  # Through the directory, so that a file or a closed directory fails.
        if wanted == REAL_PATH:
            return os.path.realpath(path)
        counts, state, text = judge(path) if judge else (True, "", "")
        if counts:
            return PRESENT
        return NO_WEIGHTS if state == NO_WEIGHTS else "it " + text.replace(f"{path} ", "", 1)
    except FileNotFoundError:
        while len(path) > 1 and not os.path.lexists(path):
            path = os.path.dirname(path)
        return DANGLING if os.path.islink(path) and not os.path.exists(path) else ABSENT
    except NotADirectoryError:
        return ABSENT
    except OSError as error:
        name = errno.errorcode.get(error.errno or 0, str(error))
        return name if name in PASSED_OVER else UNKNOWN + name
