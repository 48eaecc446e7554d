"""Puts a checkpoint in its place on one machine, so that no lookup ever sees half of it.

It is filled in a hidden folder beside its place, judged, flushed, and renamed. What a killed run leaves
there is the start of the next.
"""

from __future__ import annotations

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import flush, write_atomically
from runner_resolver.base.locks import take_lock
from runner_resolver.node.agent import tell
from runner_resolver.node.checkpoint import NOT_WHOLE, WEIGHTS, WHOLE, is_started, judge
from runner_resolver.node.identity import NOTE, certain_revision, identity
from runner_resolver.node.sameness import (
    differing_bytes,
    differing_sizes,
    is_noted_as_same,
    note_as_same,
    version,
)
from runner_resolver.node.space import nearest_folder, size_text
from runner_resolver.node.transfer import (
    ModelSource,
    boot,
    copy,
    download,
    is_same_file,
    listing,
    remove_unfinished,
    size_below,
)

THERE, TO_COMPARE, WANTED, STAGED = "already there", "to compare", "to stage", "staged"
# A survey must be brief, so it leaves the comparison of more than this to `put`.
_BRIEF_BYTES = 64 << 20
# The part of a disk that is left free, up to a limit.
_RESERVE, _MAX_RESERVE = 1 / 100, 5 << 30
_LEFT_ALONE = "so it is left alone; move it away to stage this one"


class Survey(NamedTuple):
    state: str
    text: str


def survey(target: str, source_fields: list[Any]) -> Survey:
    """Say what `put` would do, and change nothing. Raise NoAnswer if it would be refused."""
    source, place = ModelSource(*source_fields), os.path.realpath(target)
    occupant = _occupant(place, source)
    if occupant.state != WANTED:
        return occupant
    workshop = _beside(place, "staging")
    for name in () if source.is_hub else listing(source.name):
        if os.path.realpath(f"{source.name}/{name}").startswith(f"{workshop}/"):
            raise NoAnswer(f"the source's {name} lies in {workshop}, which is emptied; move it out first")
    existing = nearest_folder(os.path.dirname(place))
    if not os.access(existing, os.W_OK | os.X_OK):
        raise NoAnswer(f"{existing} is not writable")
    if not shutil.which(program := "hf" if source.is_hub else "cp"):
        raise NoAnswer(f"{program} is not on PATH")
    kept, disk = _kept(workshop, source), shutil.disk_usage(existing)
    needed = max(source.size - kept, 0)
    freed = size_below(workshop) - kept  # The rest of an earlier run is removed first.
    if needed and needed + min(disk.total * _RESERVE, _MAX_RESERVE) > disk.free + freed:
        raise NoAnswer(
            f"no room for {size_text(needed)} in {existing}, which has {size_text(disk.free)} free"
        )
    resumed = f" after the {size_text(kept)} of an earlier run" if kept else ""
    aside = f"; what is there is kept under another name, as {occupant.text}" if occupant.text else ""
    amount = size_text(needed) if source.size else "an unknown amount"
    return Survey(WANTED, f"{amount} to copy{resumed}, {size_text(disk.free)} free{aside}")


def put(target: str, source_fields: list[Any], wait: float) -> Survey:
    source, place = ModelSource(*source_fields), os.path.realpath(target)
    if (found := survey(target, source_fields)).state == WANTED:
        with _locked_workshop(place, wait) as (workshop, lock):
            remove_unfinished(f"{workshop}/files")
            if (found := survey(target, source_fields)).state == WANTED:
                found = _fill_and_rename(place, source, workshop, lock)
    if found.state == TO_COMPARE:
        before = version(source.name)
        _require_same_bytes(place, source, _reporter())
        note_as_same(place, before)
        found = Survey(THERE, found.text)
    return found


def _reporter() -> Callable[[int], None]:
    told_at = 0.0

    def report(done: int) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > 1:
            told_at = time.monotonic()
            tell(done=done)

    return report


def _beside(place: str, ending: str) -> str:
    parent, name = os.path.split(place)
    return os.path.join(parent, f".{name}.{ending}")


def _occupant(place: str, source: ModelSource) -> Survey:
    """For a place that may be filled, the text says what is wrong with anything that it holds."""
    if not os.path.lexists(place) or not os.listdir(place):
        return Survey(WANTED, "")
    state, text = judge(place)
    # In original/ a repository keeps its own weights in another format.
    for below in (f"{place}/{name}" for name in os.listdir(place) if name != "original"):
        if state != WHOLE and os.path.isdir(below) and judge(below)[0] == WHOLE:
            raise NoAnswer(f"{below} is a whole checkpoint, so {place} is left alone")
    if state == NOT_WHOLE and is_started(place):
        return Survey(WANTED, text)
    if state == NOT_WHOLE:
        raise NoAnswer(f"{place} holds something other than a checkpoint, so it is left alone")
    if state != WHOLE and not _is_copy(place, source):
        raise NoAnswer(f"{text}; so it is left alone")
    return _compared(place, source, text)


def _is_copy(place: str, source: ModelSource) -> bool:
    if source.is_hub:
        return identity(place)["revision"] == source.commit
    return not differing_sizes(place, source.name)


def _compared(place: str, source: ModelSource, text: str) -> Survey:
    """Refuse another checkpoint than the source's. One that only lacks a README or the like is the same."""
    if source.is_hub:
        if (revision := certain_revision(place)) != source.commit:
            found = f"is commit {revision} and not" if revision else "is whole, but nothing shows that it is"
            raise NoAnswer(f"{place} {found} {source.commit}, {_LEFT_ALONE}")
        return Survey(THERE, text)
    differing = differing_sizes(place, source.name)
    is_loaded = [name for name in differing if name.endswith(".py") or WEIGHTS.fullmatch(name)]
    deciding = [name for name in is_loaded if os.path.exists(f"{place}/{name}")]
    if deciding or identity(place)["fingerprint"] != identity(source.name)["fingerprint"]:
        raise _another(place, next(iter(deciding or differing), None))
    text += f", but differs from the source in {differing[0]}" if differing else ""
    if not is_noted_as_same(place, source.name):
        if source.size > _BRIEF_BYTES:
            return Survey(TO_COMPARE, text)
        _require_same_bytes(place, source, lambda _: None)
    return Survey(THERE, text)


def _require_same_bytes(place: str, source: ModelSource, on_block: Callable[[int], None]) -> None:
    if name := differing_bytes(place, source.name, on_block):
        raise _another(place, name)


def _another(place: str, file: str | None) -> NoAnswer:
    where = f" in {file}" if file else ""
    return NoAnswer(f"{place} is another checkpoint: it differs from the source{where}, {_LEFT_ALONE}")


def _kept(workshop: str, source: ModelSource) -> int:
    """Return the bytes of an earlier run that need not be copied again."""
    if not _can_resume(workshop, source):
        return 0
    if source.is_hub:
        return size_below(f"{workshop}/files") - size_below(f"{workshop}/files/.cache")
    files = listing(source.name).items()
    done = sum(status.st_size for name, status in files if is_same_file(f"{workshop}/files/{name}", status))
    return done + size_below(f"{workshop}/parts")


def _can_resume(workshop: str, source: ModelSource) -> bool:
    """hf flushes nothing, so what it had finished before this machine went down may not be whole."""
    began_on, now = _text(f"{workshop}/boot"), boot()
    has_restarted = began_on != now and began_on.split()[:1] == now.split()[:1]
    return _text(f"{workshop}/source") == source.label and not (source.is_hub and has_restarted)


def _text(path: str) -> str:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


@contextmanager
def _locked_workshop(place: str, wait: float) -> Iterator[tuple[str, int]]:
    """Yield the hidden folder and its lock. After an error the folder stays, for the next run."""
    workshop = _beside(place, "staging")
    lock = _lock(workshop, wait)
    try:
        yield workshop, lock
        shutil.rmtree(workshop, ignore_errors=True)
    finally:
        os.close(lock)
    with suppress(OSError):  # NFS keeps a file, and so its folder, for as long as the file is open.
        os.rmdir(workshop)


def _lock(workshop: str, wait: float) -> int:
    """Nodes may turn out to share the folder. Then one does the work, and the others find it done."""
    deadline, path = time.monotonic() + wait, f"{workshop}/lock"
    while True:  # The run that held the lock removes the folder, and then the lock must be taken anew.
        with suppress(FileNotFoundError):
            os.makedirs(workshop, exist_ok=True)
            lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                is_taken = take_lock(lock, deadline - time.monotonic(), tell)
                if is_taken and os.path.samestat(os.fstat(lock), os.stat(path)):
                    return lock
            except OSError as error:
                if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    return lock
            os.close(lock)
        if time.monotonic() > deadline:
            raise NoAnswer(f"another run is still filling {workshop}")


def _fill_and_rename(place: str, source: ModelSource, workshop: str, lock: int) -> Survey:
    files, parts = f"{workshop}/files", f"{workshop}/parts"
    if not _can_resume(workshop, source):
        for folder in filter(os.path.exists, (files, parts)):
            shutil.rmtree(folder)
        for name, text in {"source": source.label, "boot": boot()}.items():
            write_atomically(f"{workshop}/{name}", os.fsencode(text))
    for folder in (files, parts):
        os.makedirs(folder, exist_ok=True)
    source_version = "" if source.is_hub else version(source.name)
    try:
        if source.is_hub:
            download(source, files, lock)
        else:
            copy(source.name, files, parts, lock)
    except (NoAnswer, OSError) as error:
        if os.strerror(errno.ENOSPC) in str(error):  # A full disk would stop the node's jobs too.
            shutil.rmtree(parts, ignore_errors=True)
        raise NoAnswer(f"{error}; the next run goes on from {workshop}") from None

    state, text = judge(files)
    if state == NOT_WHOLE:
        raise NoAnswer(f"the copy is not put in place: {text}")
    if commit := source.commit or certain_revision(source.name):
        with open(f"{files}/{NOTE}", "w") as note:
            print(commit, identity(files)["fingerprint"], file=note)
    _flush_all(files)
    if (occupant := _occupant(place, source)).state != WANTED:
        return occupant
    text = text.replace(files, place)
    if occupant.text:
        aside = _beside(place, time.strftime("not-whole.%Y%m%d-%H%M%S"))
        os.rename(place, aside)
        text += f"; what was there is now {aside}"
    os.rename(files, place)  # It replaces an empty folder, but no other.
    if source_version:
        note_as_same(place, source_version)
    for above in Path(place).parents:  # Some of them may be new too.
        flush(str(above))
        if above.is_mount():
            break
    return Survey(STAGED, text)


def _flush_all(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in (*names, "."):
            flush(os.path.join(parent, name))
            tell()
