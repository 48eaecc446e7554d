"""Why a launch failed: weighs its record, Slurm's verdict and the signs in its logs."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

from runner_resolver.launch import record as records
from runner_resolver.launch.failure import causes
from runner_resolver.launch.failure.causes import CAUSES, Cause
from runner_resolver.launch.failure.log_excerpt import Excerpt, excerpt, time_at
from runner_resolver.launch.failure.log_search import Sign, first_signs

# Not results or configs: a model's answers and a recipe's comments can say anything.
_LOG_NAME = re.compile(r".*[.](log|out|err|stdout|stderr)([.][0-9]+)?", re.DOTALL)
_AT_ONCE = 4


class Clue(NamedTuple):
    """A cause with its place in a log, unless it is known from Slurm alone."""

    cause: Cause
    place: Excerpt | None = None


class Diagnosis(NamedTuple):
    """`others` are the other causes that were seen, and `notes` say what could not be read."""

    likeliest: Clue
    others: list[Clue]
    notes: list[str]


class _Seen(NamedTuple):
    path: str
    sign: Sign
    time: tuple[int, ...] | None
    modified: float


def diagnose(record: records.Stored, folder: str, hide: Callable[[str], str]) -> Diagnosis:
    """Explain a launch that did not succeed, or of which there is no record."""
    if record.outcome == records.REFUSED:
        return Diagnosis(Clue(causes.REFUSED), [], [])
    if record.text("failure", "stage") == "power" and record.outcome == records.FAILED:
        return Diagnosis(Clue(causes.VOID_POWER), [], [])

    notes: list[str] = []
    paths = list(log_files(record, folder, notes))
    if not paths:
        notes.append(f"{folder}: there are no logs to search")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        by_file = list(pool.map(lambda path: _search(path, notes), paths))

    # Within a file the order of the lines tells what came first, and between files only the time does.
    live = ([seen for seen in found if not seen.sign.survived] for found in by_file)
    firsts = [
        min(found, key=lambda seen: (seen.sign.cause.rank, seen.sign.offset)) for found in live if found
    ]
    first = _earliest(firsts) if firsts else None
    by_cause = defaultdict(list)
    for seen in chain(*by_file):
        by_cause[seen.sign.cause].append(seen)
    best = {
        cause: first if first and first in signs else _earliest(signs) for cause, signs in by_cause.items()
    }
    clues = {cause: Clue(cause, excerpt(seen.path, seen.sign.offset, hide)) for cause, seen in best.items()}

    likeliest = clues[first.sign.cause] if first else Clue(causes.UNKNOWN)
    if ending := _ending(record):
        clues.setdefault(ending, Clue(ending))
        if ending.rank <= likeliest.cause.rank:
            likeliest = clues[ending]
    others = [found for cause, found in clues.items() if cause not in (likeliest.cause, causes.UNKNOWN)]
    return Diagnosis(likeliest, others, sorted(notes))


def log_files(record: records.Stored, folder: str, notes: list[str]) -> Iterator[str]:
    """Yield the logs in LOGS and, unless srt-slurm ran the job, those that a benchmark left beside it."""

    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            notes.append(f"{error.filename}: not searched: {error.strerror}")

    paths = []
    for parent, folders, names in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith(records.EARLIER_ATTEMPT))
        paths += [os.path.join(parent, name) for name in sorted(names)]
    # A folder with another name is a copy, and what lies beside it is not the job's.
    workspace, name = os.path.split(os.path.normpath(folder))
    if name == "LOGS" and record.text("kind") != "srt-slurm":
        results = os.path.join(workspace, "results")
        paths.append(os.path.join(workspace, "server.log"))
        paths += [os.path.join(results, name) for name in sorted(next(os.walk(results), ("", [], []))[2])]
    for path in paths:
        if _LOG_NAME.fullmatch(path) and os.path.lexists(path):
            # Opening a FIFO would wait for ever, and a link could lead to any file of this account.
            if os.path.islink(path) or not os.path.isfile(path):
                notes.append(f"{path}: not searched, since it is no regular file")
            else:
                yield path


def _search(path: str, notes: list[str]) -> list[_Seen]:
    try:
        modified = os.path.getmtime(path)
        return [_Seen(path, sign, time_at(path, sign.offset), modified) for sign in first_signs(path)]
    except OSError as error:
        program = f"{error.filename}: " if error.filename not in (None, path) else ""
        notes.append(f"{path}: not searched: {program}{error.strerror}")
        return []


def _earliest(signs: list[_Seen]) -> _Seen:
    """Of the lowest rank, return the first by the times in the logs, if all of them have one.

    Where the times do not tell, a process's death goes before its echoes, and then the log that ended first.
    """
    lowest = min((seen.sign.survived, seen.sign.cause.rank) for seen in signs)
    rivals = [seen for seen in signs if (seen.sign.survived, seen.sign.cause.rank) == lowest]
    dated = all(seen.time for seen in rivals)
    return min(rivals, key=lambda seen: (seen.time if dated else (), seen.sign.cause.echo, seen.modified))


def _ending(record: records.Stored) -> Cause | None:
    """Return what Slurm, or a signal to the launcher, says ended the job."""
    if record.outcome == records.CANCELLED:
        return causes.CANCELLED
    if record.get(bool, "job", "cancelled_by_launcher"):
        return None
    state = record.text("job", "state").partition(" ")[0]
    return next((cause for cause in CAUSES if state in cause.states), None)
