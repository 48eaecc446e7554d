"""Looks at a directory without being trapped by a dead mount."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.node.presence import ABSENT, LINKS, REAL_PATH, UNKNOWN, WEIGHTS, look

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from runner_resolver.node.presence import Judge

    # (path, DIRECTORY or WEIGHTS or FILE) -> PRESENT, ABSENT, or why the path is passed over
    # (path, REAL_PATH) -> the path without links, or ABSENT if there is no telling
    # (path, LINKS) -> the JSON of node/links.py, or ABSENT if there is no telling
    Probe = Callable[[str, str], str]

DEFAULT_TIMEOUT = 10.0
# A folder is judged only once it has answered, and a busy disk needs a while for hundreds of headers.
_JUDGE_FACTOR = 6


def disk_probe(timeout: float) -> Probe:
    """Return the probe of the real disk. It raises NoAnswer when it cannot tell."""

    def probe(path: str, wanted: str) -> str:
        from runner_resolver.base.isolate import Crash, as_they_end

        if wanted == LINKS:  # The child closes the archive, and so cannot import from it.
            import runner_resolver.node.links  # noqa: F401
        judge, seconds = (_judge(), timeout * _JUDGE_FACTOR) if wanted == WEIGHTS else (None, timeout)
        [(_, state)] = as_they_end([lambda: look(path, wanted, judge)], seconds)
        if isinstance(state, Crash):
            raise NoAnswer(f"looking at {path!r} failed: {state}")
        if wanted in (REAL_PATH, LINKS):
            return state if state and state.startswith(("/", "{")) else ABSENT
        if state is None:
            raise NoAnswer(
                f"{path!r} did not answer within {seconds:g} s: is its mount dead? "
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
    """Only a lookup that has a choice pays for this import."""
    from runner_resolver.node.checkpoint import as_candidate

    return as_candidate
