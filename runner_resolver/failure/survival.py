"""Whether a process outlived an error in its log. What it survived is never the cause of its death."""

from __future__ import annotations

import re
from collections import Counter

from runner_resolver.failure import causes
from runner_resolver.failure.causes import Cause, Rank
from runner_resolver.failure.log_excerpt import ends_traceback, lines_below, traceback_above

# These tell apart the processes that write to one log: "TP3", "[rank3]", "pid=7", "n1:7:9 [3]".
_PROCESS = re.compile(r"\b(?:[ADEPT]P|rank|RANK |pid=)\d+|\b[\w.-]+:\d+:\d+ \[\d+]")
_PROGRESS = re.compile(causes.PROGRESS)
_COMPLAINT = re.compile(causes.COMPLAINT)
_GETS_FURTHER = re.compile(f"(?s)({causes.LOADING}).*({causes.WARMING_UP})")
# Only so much of a line is read.
_WIDTH = 300
_ROUTINE_FROM = 200
# A driver or the kernel reports these of a process that is gone, while the others may go on for a while.
_FATAL = (causes.CRASH.name, causes.FABRIC.name, "gpu-fault", "host-memory")


class Survival:
    """Answers for the errors of one log, in their order."""

    def __init__(self, path: str) -> None:
        self._path = path
        # Errors come in floods, so this keeps up to which offset each is known to be survived.
        self._survived_until: dict[tuple[object, ...], int] = {}
        self._times_survived: Counter[Cause] = Counter()
        # The causes that were survived so often that looking at each further one is not worth the time.
        self.routine: set[Cause] = set()

    def outlived(self, cause: Cause, offset: int, line: bytes) -> bool:
        if cause.rank in (Rank.STRUCK, Rank.ENDED):
            return False
        text = line[:_WIDTH].decode(errors="replace")
        error = (_process(text), re.sub(r"\d+", "", text))
        if offset >= self._survived_until.get(error, 0):
            self._survived_until[error] = self._last_progress(cause, offset, _process(text))
        if offset >= self._survived_until[error] and not is_ignored_by_python(self._path, offset):
            return False
        self._times_survived[cause] += 1
        if self._times_survived[cause] >= _ROUTINE_FROM:
            self.routine.add(cause)
        return True

    def _last_progress(self, cause: Cause, offset: int, process: tuple[str, ...]) -> int:
        """Return the offset of a later line that shows the error's process at work, or else 0."""
        traceback = traceback_above(self._path, offset)
        process = process or _process(traceback.partition("Traceback (most")[0])
        if not process and cause.name in _FATAL:
            return 0
        steps = {
            at: line
            for at, line in lines_below(self._path, offset, _WIDTH)
            if _PROGRESS.search(line) and not _COMPLAINT.search(line) and process in ((), _process(line))
        }
        # It may have ended one process of several. The others would load on, but not get any further.
        if traceback and not process and not _GETS_FURTHER.search("\n".join(steps.values())):
            return 0
        return max(steps, default=0)


def is_ignored_by_python(path: str, offset: int) -> bool:
    """Say whether the line at this offset ends a traceback after which Python goes on."""
    return bool(re.search(causes.TOLERATED, traceback_above(path, offset))) and ends_traceback(path, offset)


def _process(line: str) -> tuple[str, ...]:
    return tuple(_PROCESS.findall(line))
