"""Why a launch failed: weighs its record, Slurm's verdict and the signs in its logs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from runner_resolver.base.batches import in_threads
from runner_resolver.failure import causes, error_context, log_excerpt
from runner_resolver.failure.causes import CAUSES, Cause, Rank
from runner_resolver.failure.log_excerpt import Excerpt, excerpt, text_from, time_at
from runner_resolver.failure.log_search import Sign, first_signs, sign_in
from runner_resolver.record import record as records

# Not results or configs: a model's answers and a recipe's comments can say anything.
_LOG_NAME = re.compile(r".*[.](log|out|err|stdout|stderr)([.][0-9]+)?", re.DOTALL)
_FAILED_STEP = "failed-step.log"
_AT_ONCE = 4
# Logs that are smaller together are searched sooner than threads are started.
_WORTH_THREADS = 1 << 20
# srtctl repeats the end of a dead worker's log in its own, like this.
_QUOTED = b"[ERROR]   "
_FREE_MEMORY = re.compile(rb"Free memory .*?[(]([0-9]+)[.0-9]*/([0-9]+)")
_FAILED_NODE = re.compile(r"(?:Node failure on|(?:failed|failure) on node) ([\w.-]+)(?![\w.[,-])")
_TASKS_NODE = re.compile(r"srun: error: ([\w.-]+): tasks? ")
_STEP_FAILED = re.compile(rb"failed (with|[(])\s?exit code")
# srtctl calls a worker decode_0_n2, and its log n2_decode_w0.out.
_LOST_WORKER = re.compile(rb"Critical process '(?P<role>[a-z]+)_(?P<index>[0-9]+)_(?P<node>[^']+)'")
_LOGS_NODE = re.compile(r"([^_]+)_(?:[a-z]+_w|frontend_|router_)[0-9]+.*[.]out")


class Clue(NamedTuple):
    """A cause with its place in a log, unless it is known from Slurm alone."""

    cause: Cause
    place: Excerpt | None = None


class Diagnosis(NamedTuple):
    """`others` are the other causes that were seen, and `notes` say what could not be read.

    `node` is None unless the trouble is one node's. It `is_clean` if nothing shows that the job failed.
    """

    likeliest: Clue
    others: list[Clue]
    notes: list[str]
    node: str | None = None
    is_clean: bool = False

    @property
    def cause(self) -> Cause:
        """Its `retry` and `advice` are those for this job."""
        return self.likeliest.cause

    @property
    def root_line(self) -> str | None:
        return self.likeliest.place.text if self.likeliest.place else None


class _Seen(NamedTuple):
    path: str
    sign: Sign
    time: tuple[int, ...] | None
    modified: float

    @property
    def cause(self) -> Cause:
        return self.sign.cause


def diagnose(record: records.Stored, folder: str, hide: Callable[[str], str]) -> Diagnosis:
    """Explain a launch that did not succeed, or of which there is no record."""
    if record.outcome == records.REFUSED:
        # No job ran, but the program that refused it may have said why.
        said = [path for path in log_files(record, folder, []) if os.path.basename(path) == _FAILED_STEP]
        root = _root([seen for path in said for seen in _search(path, [])])
        return Diagnosis(Clue(causes.REFUSED, root and excerpt(root.path, root.sign.offset, hide)), [], [])
    if record.text("failure", "stage") == "power" and record.outcome == records.FAILED:
        return Diagnosis(Clue(causes.VOID_POWER), [], [])

    notes: list[str] = []
    sizes = {path: os.path.getsize(path) for path in log_files(record, folder, notes)}
    if not sizes:
        notes.append(f"{folder}: there are no logs to search")
    at_once = _AT_ONCE if sum(sizes.values()) > _WORTH_THREADS else 1
    signs = list(chain(*in_threads(lambda path: _search(path, notes), sizes, at_once)))

    def clue(seen: _Seen) -> Clue:
        return Clue(seen.cause, excerpt(seen.path, seen.sign.offset, hide))

    live = [seen for seen in signs if not seen.sign.is_excused]
    watchers = {seen.path for seen in live if seen.cause == causes.WORKER_EXIT}
    root = _best_evidence(live, watchers, list(sizes), record.outcome == records.FAILED)
    if _may_have_been_stopped(record, root):
        root = _stopped_first(live, watchers, list(sizes)) or root
    cause, place = clue(root) if root else Clue(causes.UNKNOWN)
    if watchers and cause.name == causes.UNKNOWN.name:
        cause = causes.WORKER_EXIT._replace(rank=cause.rank)

    named = {seen.cause.name for seen in signs} - {causes.UNKNOWN.name, causes.WORKER_EXIT.name}
    clues = {name: clue(_earliest([s for s in signs if s.cause.name == name])) for name in sorted(named)}
    if ending := _ending(record):
        clues.setdefault(ending.name, Clue(ending))
        is_weighed = any(seen.cause == ending for seen in live)
        if ending.rank <= cause.rank and not is_weighed:
            (cause, place), root = clues[ending.name], None
    others = [other for name, other in clues.items() if name != cause.name]

    written = [path for path, size in sizes.items() if size]
    if cause == causes.UNKNOWN and not place and written and record.outcome == records.FAILED:
        last = max(written, key=os.path.getmtime)
        with suppress(OSError):  # A note says so already.
            place = excerpt(last, log_excerpt.last_line_offset(last), hide)
    cause, node = _localised(cause, root, live, record)
    is_clean = not (record.data or notes) and all(seen.cause == causes.ANY_ERROR for seen in live)
    return Diagnosis(Clue(cause, place), others, sorted(notes), node, is_clean)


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
        signs = [error_context.in_context(path, sign) for sign in first_signs(path)]
        return [_Seen(path, sign, time_at(path, sign.offset), modified) for sign in signs]
    except OSError as error:
        program = f"{error.filename}: " if error.filename not in (None, path) else ""
        notes.append(f"{path}: not searched: {program}{error.strerror}")
        return []


def _best_evidence(
    signs: list[_Seen], watchers: set[str], paths: list[str], has_failed: bool
) -> _Seen | None:
    """Return the root of the signs, or the last words of a log if the signs are only echoes."""
    # Once srtctl has lost a worker, its other complaints follow from that.
    complaints = (causes.HEALTH_TIMEOUT, causes.ANY_ERROR, causes.AFTERMATH)
    root = _root([seen for seen in signs if not (seen.path in watchers and seen.cause in complaints)])
    died = {seen.path for seen in signs if seen.cause == causes.AFTERMATH}
    if not (died or has_failed) or (root and root.cause.rank < Rank.ECHO):
        return root
    # A process that lost its peer has no last words of its own.
    others = watchers | {seen.path for seen in signs if seen.cause.name == causes.FABRIC.name}
    words = _last_words([path for path in (sorted(died) if watchers else paths) if path not in others], died)
    says_more = words and (not root or root.cause.echo or words.cause.name != causes.UNKNOWN.name)
    return words if says_more else root


def _may_have_been_stopped(record: records.Stored, root: _Seen | None) -> bool:
    """Every job stops its servers in the end. That is a cause only of a failure which has no other."""
    has_ended_itself = record.text("job", "state") == "COMPLETED" or record.get(
        bool, "job", "cancelled_by_launcher"
    )
    is_unexplained = not root or root.cause in (causes.AFTERMATH, causes.WORKER_EXIT, causes.PEER_GONE)
    return (
        record.outcome == records.FAILED and is_unexplained and not has_ended_itself and not _ending(record)
    )


def _stopped_first(signs: list[_Seen], watchers: set[str], paths: list[str]) -> _Seen | None:
    """Return a process's signal to stop, unless the job itself sent that because another part had ended."""
    if any(_STEP_FAILED.search(seen.sign.line) for seen in signs):
        return None
    if watchers:
        lost = [found for seen in signs if (found := _LOST_WORKER.search(seen.sign.line))]
        names = [os.fsdecode(b"%s_%s_w%s" % found.group("node", "role", "index")) for found in lost]
        paths = [path for path in paths if os.path.basename(path).partition(".out")[0] in names]
    lost_a_peer = {seen.path for seen in signs if seen.cause == causes.PEER_GONE}
    for path in sorted((path for path in paths if path not in lost_a_peer), key=os.path.getmtime):
        with suppress(OSError):  # A note says so already.
            if sign := error_context.stop_signal(path):
                return _Seen(path, sign, None, 0)
    return None


def _last_words(paths: list[str], died: set[str]) -> _Seen | None:
    """Return the last complaint of the first process that died, or else of the first log that ended."""
    for path in sorted(paths, key=lambda path: (path not in died, os.path.getmtime(path))):
        with suppress(OSError):  # A note says so already.
            if sign := error_context.last_words(path, path in died):
                return _Seen(path, sign, None, 0)
    return None


def _root(signs: list[_Seen]) -> _Seen | None:
    """Return the first fatal line of the first process to die."""
    if not signs:
        return None
    # Within a file the order of the lines tells what came first, and between files only the time does.
    by_file = ([seen for seen in signs if seen.path == path] for path in dict.fromkeys(s.path for s in signs))
    root = _earliest([_first_in_file(found) for found in by_file])
    if root.cause.rank == Rank.ENDED and root.time:
        # The others may wait for a process that has died, until the job's time is up.
        death = _root([seen for seen in signs if seen.cause.rank == Rank.SYMPTOM and not seen.cause.echo])
        if death and death.time and death.time < root.time and not death.cause.is_broad:
            return death
    return root


def _first_in_file(signs: list[_Seen]) -> _Seen:
    """An error that says little gives way to one that says more, unless that can be its consequence."""
    first, *later = sorted(signs, key=lambda seen: (seen.cause.rank, seen.sign.offset))
    if first.cause.rank == Rank.ECHO:
        return min(signs, key=lambda seen: seen.cause.echo)
    for seen in later:
        if seen.cause.rank != Rank.SYMPTOM or seen.cause.name == causes.UNKNOWN.name:
            continue
        if first.cause.is_broad or first.cause == causes.CRASH:
            between = text_from(first.path, first.sign.offset)[: seen.sign.offset - first.sign.offset]
            lines = between.split("\n")
            is_chained = any("the above exception" in line for line in lines[:4])
            is_continued = first.cause.name == causes.UNKNOWN.name and len(lines) <= 2
            says_more = not (seen.cause.is_broad or seen.cause == causes.CRASH)
            if is_continued or (is_chained and not seen.cause.is_broad):
                first = seen
            elif first.cause.is_broad and says_more and not seen.cause.echo:
                return seen
    return first


def _earliest(signs: list[_Seen]) -> _Seen:
    """Of the lowest rank, return the first by the times in the logs.

    Where the times do not tell, a process's death goes before its echoes, and then the log that ended first.
    """

    def standing(seen: _Seen) -> tuple[int, ...]:
        echo = seen.cause.echo if seen.cause.rank == Rank.ECHO else 0
        return seen.sign.is_excused, seen.cause.rank, _QUOTED in seen.sign.line, echo

    best = min(map(standing, signs))
    rivals = [seen for seen in signs if standing(seen) == best]
    soonest = min((seen.time for seen in rivals if seen.time), default=None)
    return min(
        (seen for seen in rivals if seen.time in (None, soonest)),
        key=lambda seen: (seen.cause.echo, seen.cause.is_broad, seen.modified),
    )


def _localised(
    cause: Cause, root: _Seen | None, signs: list[_Seen], record: records.Stored
) -> tuple[Cause, str | None]:
    """Return the cause as it holds for this job, and the node if the trouble is that node's alone."""
    line = root.sign.line if root else b""
    free = _FREE_MEMORY.search(line)
    if free and int(free[1][:9]) >= 0.9 * int(free[2][:9]):
        # Nothing holds the GPU. The job asks for more than any has.
        return causes.GPU_MEMORY, None
    if not cause.is_local or b"quota" in line:
        return cause, None
    nodes = {_node_of(seen) for seen in (root, *signs) if seen and seen.cause.name == cause.name} - {None}
    if re.fullmatch(r"[\w.-]+", only := record.text("job", "nodes")):
        nodes = {only}
    if len(nodes) != 1:
        return cause, None
    [node] = nodes
    return cause._replace(retry="yes", advice=f"Another node could help: avoid {node}. {cause.advice}"), node


def _node_of(seen: _Seen) -> str | None:
    text = text_from(seen.path, max(seen.sign.offset - len(seen.sign.line), 0))
    found = _FAILED_NODE.search(text)
    # When a node fails, it is the others that write of it.
    if not found and seen.cause.rank != Rank.STRUCK:
        found = _TASKS_NODE.search(text) or _LOGS_NODE.fullmatch(os.path.basename(seen.path))
    return found[1] if found else None


def _ending(record: records.Stored) -> Cause | None:
    """Return what Slurm, the launcher or a signal to it says ended the job."""
    if record.outcome == records.CANCELLED:
        return causes.CANCELLED
    said = sign_in(record.text("failure", "message").encode(errors="replace"))
    if said and said.cause.rank == Rank.ROOT:
        return said.cause
    if record.get(bool, "job", "cancelled_by_launcher"):
        return None
    state = record.text("job", "state").partition(" ")[0]
    return next((cause for cause in CAUSES if state in cause.states), None)
