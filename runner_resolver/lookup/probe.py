"""Looks at a directory without being trapped by a dead mount."""

from __future__ import annotations

import errno
import os

from runner_resolver.errors import NoAnswer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # (path, DIRECTORY or WEIGHTS or FILE) -> PRESENT, ABSENT, NO_WEIGHTS or one of PASSED_OVER
    Probe = Callable[[str, str], str]

DEFAULT_TIMEOUT = 10.0

DIRECTORY = "a directory"
WEIGHTS = "a directory with weights"
FILE = "a file"

PRESENT = "present"
ABSENT = "absent"
NO_WEIGHTS = "no weights"
NOT_VISIBLE = "not visible from here"
PASSED_OVER = ("ELOOP", "ESTALE", "EACCES")


def disk_probe(timeout: float) -> Probe:
    """Return the probe of the real disk. It raises NoAnswer when it cannot tell."""

    def probe(path: str, wanted: str) -> str:
        from runner_resolver.isolate import run_isolated

        [state] = run_isolated([lambda: _look(path, wanted)], timeout)
        if state is None:
            raise NoAnswer(
                f"{path!r} did not answer within {timeout:g} s: is its mount dead? "
                "--probe-timeout or RESOLVER_PROBE_TIMEOUT sets the limit"
            )
        if state not in (PRESENT, ABSENT, NO_WEIGHTS, *PASSED_OVER):
            raise NoAnswer(f"cannot tell whether {path!r} exists: {state}")
        return state

    return probe


def empty_disk(path: str, wanted: str) -> str:
    """The probe for checks that run away from the cluster."""
    return ABSENT


def _look(path: str, wanted: str) -> str:
    try:
        if wanted == FILE:
            return PRESENT if os.stat(path).st_size and os.path.isfile(path) else ABSENT
        os.stat(path + "/.")  # Through the directory, so that a file or a closed directory fails.
        if wanted == WEIGHTS:
            shards = (name for name in os.listdir(path) if name.endswith(".safetensors"))
            return PRESENT if any(os.path.isfile(f"{path}/{name}") for name in shards) else NO_WEIGHTS
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError as error:
        return errno.errorcode.get(error.errno or 0, str(error))
    return PRESENT
