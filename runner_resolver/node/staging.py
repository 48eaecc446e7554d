"""Puts a checkpoint in its place on one machine, so that no lookup ever sees half of it.

It is filled in a hidden folder beside its place, judged, and renamed. What a killed run leaves there is
the start of the next.
"""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import time
from contextlib import suppress
from typing import Any, NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.node.agent import tell
from runner_resolver.node.checkpoint import NOT_WHOLE, WHOLE, is_started, judge
from runner_resolver.node.identity import NOTE, identity
from runner_resolver.node.space import nearest_folder, size_text
from runner_resolver.node.transfer import (
    Source,
    copy,
    download,
    is_same_file,
    listing,
    remove_unfinished,
    size_below,
)

THERE, WANTED, STAGED = "already there", "to stage", "staged"
# The part of a disk that is left free, up to a limit.
_RESERVE, _MAX_RESERVE = 1 / 100, 5 << 30


class Survey(NamedTuple):
    state: str
    text: str


def survey(target: str, source_fields: list[Any]) -> Survey:
    """Say what `put` would do, and change nothing. Raise NoAnswer if it would be refused."""
    source, place = Source(*source_fields), os.path.realpath(target)
    occupant = _occupant(place, source)
    if occupant.state == THERE:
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
    source, place = Source(*source_fields), os.path.realpath(target)
    if (found := survey(target, source_fields)).state == THERE:
        return found
    workshop = _beside(place, "staging")
    lock = _lock(workshop, wait)
    try:
        remove_unfinished(f"{workshop}/files")
        if (found := survey(target, source_fields)).state == WANTED:
            found = _fill_and_rename(place, source, workshop, lock)
        shutil.rmtree(workshop, ignore_errors=True)
    finally:
        os.close(lock)
    with suppress(OSError):  # NFS keeps a file, and so its folder, for as long as the file is open.
        os.rmdir(workshop)
    return found


def _beside(place: str, ending: str) -> str:
    parent, name = os.path.split(place)
    return os.path.join(parent, f".{name}.{ending}")


def _occupant(place: str, source: Source) -> Survey:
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
    return Survey(THERE, text + _compared(place, source))


def _is_copy(place: str, source: Source) -> bool:
    if source.is_hub:
        return identity(place)["revision"] == source.commit
    return not _differing(place, source.name)


def _differing(place: str, folder: str) -> list[str]:
    sizes = {name: status.st_size for name, status in listing(folder).items()}
    there = {name: os.path.getsize(path) for name in sizes if os.path.isfile(path := f"{place}/{name}")}
    return [name for name in sizes if there.get(name) != sizes[name]]


def _compared(place: str, source: Source) -> str:
    """Refuse another checkpoint than the source's, and return what is left to say of the same one."""
    found, advice = identity(place), "so it is left alone; move it away to stage this one"
    if source.is_hub:
        if found["revision"] not in (None, source.commit):
            raise NoAnswer(f"{place} is commit {found['revision']} and not {source.commit}, {advice}")
        return "" if found["revision"] else ", but its commit is not known, so it may differ from the source"
    where = "".join(f" in {name}" for name in _differing(place, source.name)[:1])
    if found["fingerprint"] != identity(source.name)["fingerprint"]:
        raise NoAnswer(f"{place} is another checkpoint: it differs from the source{where}, {advice}")
    return f", but differs from the source{where}" if where else ""


def _kept(workshop: str, source: Source) -> int:
    """Return the bytes of an earlier run that need not be copied again."""
    if _label(workshop) != source.label:
        return 0
    if source.is_hub:
        return size_below(f"{workshop}/files") - size_below(f"{workshop}/files/.cache")
    files = listing(source.name).items()
    done = sum(status.st_size for name, status in files if is_same_file(f"{workshop}/files/{name}", status))
    return done + size_below(f"{workshop}/parts")


def _label(workshop: str) -> str | None:
    with suppress(FileNotFoundError), open(f"{workshop}/source", "rb") as file:
        return os.fsdecode(file.read())
    return None


def _lock(workshop: str, wait: float) -> int:
    """Nodes may turn out to share the folder. Then one does the work, and the others find it done."""
    deadline, path = time.monotonic() + wait, f"{workshop}/lock"
    while True:
        with suppress(FileNotFoundError):  # The run that held the lock has just removed the folder.
            os.makedirs(workshop, exist_ok=True)
            lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.exists(path) and os.path.samestat(os.fstat(lock), os.stat(path)):
                    return lock
            except OSError as error:
                if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    return lock
            os.close(lock)
        if time.monotonic() > deadline:
            raise NoAnswer(f"another run is still filling {workshop}")
        tell(waiting=True)
        time.sleep(0.2)


def _fill_and_rename(place: str, source: Source, workshop: str, lock: int) -> Survey:
    files, parts = f"{workshop}/files", f"{workshop}/parts"
    if _label(workshop) != source.label:
        for folder in filter(os.path.exists, (files, parts)):
            shutil.rmtree(folder)
        with open(f"{workshop}/source", "wb") as file:
            file.write(os.fsencode(source.label))
    for folder in (files, parts):
        os.makedirs(folder, exist_ok=True)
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
    if (occupant := _occupant(place, source)).state == THERE:
        return occupant
    if commit := source.commit or identity(source.name)["revision"]:
        with open(f"{files}/{NOTE}", "w") as note:
            print(commit, identity(files)["fingerprint"], file=note)
    text = text.replace(files, place)
    if occupant.text:
        aside = _beside(place, time.strftime("not-whole.%Y%m%d-%H%M%S"))
        os.rename(place, aside)
        text += f"; what was there is now {aside}"
    os.rename(files, place)  # It replaces an empty folder, but no other.
    return Survey(STAGED, text)
