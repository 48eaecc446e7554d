"""Squash files, and what runners/lib/import_image.sh leaves beside them."""

from __future__ import annotations

import fcntl
import glob
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.process import Missing, run
from runner_resolver.node.space import exists

NOTE, _LOCK = ".note", ".lock"
THERE, ABSENT = "already there", "absent"
IMAGE, DAMAGED, PARTIAL, REPLACED = "image", "cut short", "partial import", "replaced image"
LINK, OTHER = "link", "no image"

_PARTIAL = re.compile(r"\.import\.[0-9]+\.(.+)\.([0-9]+)")
_REPLACED = re.compile(r"\.replaced\.([0-9]{1,11})\..+\.[0-9]+")
# An import that still runs writes to its file far more often than this.
_ABANDONED_SECONDS = 6 * 3600
_MAX_NOTE_BYTES = 4096
HUB = "registry-1.docker.io#"


class ImageNote(NamedTuple):
    """What an image is. `reference` is enroot's URI, and `imported` a time in ISO 8601."""

    reference: str
    digest: str | None
    architecture: str | None
    imported: str | None


class SquashFile(NamedTuple):
    """`used` is when a launcher last asked for the file, or anything read it, where the disk records that.

    `was_imported` is false for a file with neither a note nor an importer's lock, which may be
    somebody's own build.
    """

    path: str
    real: str
    kind: str
    size: int
    written: float
    used: float
    is_busy: bool
    was_imported: bool
    note: ImageNote | None


def read_note(file: str) -> ImageNote | None:
    """Return the note beside a squash file. One that is damaged, or is of an earlier file, counts as none."""
    try:
        status = os.stat(file)
        with open(os.open(file + NOTE, os.O_RDONLY | os.O_NONBLOCK), "rb") as note:
            lines = (note.read(_MAX_NOTE_BYTES) or b"").decode("utf-8", "replace").splitlines()
    except OSError:
        return None
    fields = {key: value for key, _, value in (line.strip().partition("=") for line in lines) if value}
    if fields.get("file") != f"{status.st_size} {int(status.st_mtime)}" or "reference" not in fields:
        return None
    return ImageNote(fields["reference"], *map(fields.get, ImageNote._fields[1:]))


def survey(file: str, uri: str) -> str:
    """Return THERE, ABSENT or DAMAGED. Raise NoAnswer for a file that holds another image."""
    if not exists(file):
        return ABSENT
    note = read_note(file)
    if note and note.reference.replace(HUB, "") != uri.replace(HUB, ""):
        raise NoAnswer(f"it holds {note.reference}; name one of the two by its digest")
    return THERE if _content(file) == IMAGE and _can_be_listed(file) else DAMAGED


def condition(file: str, may_be_staged: bool) -> str:
    """Return IMAGE, DAMAGED or OTHER, or nothing for a file that must not be read.

    It does no harm if a pre-staged image seems to be in use, as it is never pruned.
    """
    if read_note(file):
        return IMAGE
    return _content(file) if may_be_staged or _is_ours(file, os.stat(file)) else ""


def list_folder(directory: str) -> list[SquashFile]:
    """Return the squash files and the importer's leftovers in a directory, but not below it."""
    if not exists(directory):
        return []
    opened = _opened_in(directory)
    entries = []
    for name in sorted(os.listdir(directory)):
        if name.endswith(".sqsh") or _PARTIAL.fullmatch(name) or _REPLACED.fullmatch(name):
            with suppress(FileNotFoundError):
                entries.append(_entry(os.path.join(directory, name), opened))
    return entries


def remove(path: str, used: float) -> None:
    """Remove a file with its note and lock, unless it has been used since the time at which it was listed."""
    directory = os.path.dirname(path)
    entry = _entry(path, _opened_in(directory))
    if entry.is_busy or entry.used > used:
        raise NoAnswer("it has just been used")
    if entry.kind in (PARTIAL, REPLACED):
        os.remove(path)
        return
    if entry.kind == LINK or _content(path) == OTHER:
        raise NoAnswer("it is no image")
    # An importer marks its use before it looks, so it either misses the file or is noticed here.
    aside = f"{directory}/.replaced.{int(time.time())}.{os.uname().nodename}.{os.getpid()}"
    os.rename(path, aside)
    if _asked_for(path) > used:
        os.rename(aside, path)
        raise NoAnswer("it has just been used")
    for name in (path + NOTE, path + _LOCK, aside):
        with suppress(FileNotFoundError):
            os.remove(name)


def _entry(path: str, opened: set[int]) -> SquashFile:
    status, name, note = os.lstat(path), os.path.basename(path), read_note(path)
    used, is_busy = max(status.st_mtime, status.st_atime, _asked_for(path)), status.st_ino in opened
    was_imported, is_ours = True, _is_ours(path, status)
    if not stat.S_ISREG(status.st_mode):
        kind = LINK if stat.S_ISLNK(status.st_mode) else OTHER
    elif partial := _PARTIAL.fullmatch(name):
        kind, used = PARTIAL, status.st_mtime
        # /proc may hide the processes of another account.
        has_ended = is_ours and partial[1] == os.uname().nodename and not os.path.isdir(f"/proc/{partial[2]}")
        is_busy = is_busy or (not has_ended and time.time() - used < _ABANDONED_SECONDS)
    elif replaced := _REPLACED.fullmatch(name):
        kind, used, was_imported = REPLACED, float(replaced[1]), ".unnoted." not in name
    else:
        kind = _content(path) if is_ours and not note else IMAGE
        is_busy = is_busy or _is_locked(path)
        was_imported = bool(note or (_asked_for(path) and not os.path.getsize(path + _LOCK)))
    return SquashFile(
        path, os.path.realpath(path), kind, status.st_size, status.st_mtime, used, is_busy, was_imported, note
    )


def _is_ours(path: str, status: os.stat_result) -> bool:
    """Reading another account's file would look like a use, as only its owner can put its time back."""
    return os.geteuid() in (0, status.st_uid) and os.access(path, os.R_OK)


def _content(path: str) -> str:
    """Return IMAGE, DAMAGED or OTHER, from the superblock, which says how long the file must be."""
    before = os.stat(path)
    if not stat.S_ISREG(before.st_mode):
        return OTHER
    with _unnoticed(path), open(path, "rb") as file:
        start = file.read(48)
    if not start.startswith(b"hsqs"):
        return OTHER
    return IMAGE if len(start) == 48 and int.from_bytes(start[40:], "little") <= before.st_size else DAMAGED


def _can_be_listed(path: str) -> bool:
    """Say whether unsquashfs can read the tables at the file's end."""
    with suppress(Missing), _unnoticed(path):
        return run(["unsquashfs", "-l", path, "etc"], seconds=None).status == 0
    return True


@contextmanager
def _unnoticed(path: str) -> Iterator[None]:
    """Put a file's time of access back, as our own reading is no use of it."""
    before = os.stat(path)
    yield
    if os.stat(path).st_atime_ns != before.st_atime_ns:
        with suppress(OSError):
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _asked_for(path: str) -> float:
    return os.path.getmtime(path + _LOCK) if os.path.exists(path + _LOCK) else 0


def _is_locked(path: str) -> bool:
    try:
        with open(path + _LOCK, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _opened_in(directory: str) -> set[int]:
    """Return the inodes in a directory that this machine's processes have open, as far as we may see."""
    real, inodes = os.path.realpath(directory), set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.path.dirname(os.readlink(link)) == real:  # A file elsewhere may be on a dead mount.
                inodes.add(os.stat(link).st_ino)
    return inodes
