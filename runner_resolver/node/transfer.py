"""Moves a checkpoint's bytes, by `cp`, `rsync` or Hugging Face's `hf`, and reports how far it is."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from threading import Event, Lock
from typing import NamedTuple

from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import flush
from runner_resolver.base.process import PIPE, WITH_STDOUT, Process, kill, started
from runner_resolver.node.agent import tell
from runner_resolver.node.checkpoint import NOT_WHOLE, WHOLE, is_hub_cache, judge
from runner_resolver.node.identity import NOTE

# Git's, hf's and our own records, of which the first holds every file a second time.
_LEFT_OUT = (".git", ".cache", NOTE)
# One stream rarely fills the line to a network filesystem.
_AT_ONCE = 4
_STALL_SECONDS = 600
_TOTAL = re.compile(r"totalling (?:([\d.]+) ?([KMGTP]?)|an unknown size)")
_HUB_STATUS = re.compile(r"429 Too Many Requests|(?<=error ')[45]\d\d [^']*")
# hf ends well after this warning, though it has fetched nothing.
_GAVE_UP = re.compile(r"remote repo cannot be accessed.*?\)$", re.DOTALL | re.MULTILINE)
# The pauses before further tries where the Hub names none, and the longest that it may ask for.
_PAUSES, _MAX_PAUSE = (2, 10), 300
_PAUSE_ASKED = re.compile(r"Retry after (\d+) seconds")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class ModelSource(NamedTuple):
    """A folder, or with `is_hub` a repository's id. The size is 0 where the Hub gives none."""

    name: str
    is_hub: bool
    revision: str | None
    size: int
    commit: str | None = None

    @property
    def label(self) -> str:
        return f"hf:{self.name}@{self.revision or 'main'}" if self.is_hub else self.name


def listing(folder: str, prefix: str = "") -> dict[str, os.stat_result]:
    """Return the files below a folder, through links, as those of a Hub snapshot are."""
    files = {}
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name in _LEFT_OUT:
                continue
            if entry.is_dir():
                files.update(listing(entry.path, f"{prefix}{entry.name}/"))
            elif entry.is_file():
                files[prefix + entry.name] = entry.stat()
            elif entry.is_symlink():
                raise NoAnswer(f"{entry.path} is a link that leads nowhere")
    return files


def size_below(folder: str) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # It has just been renamed.
                size += os.lstat(os.path.join(parent, name)).st_size
    return size


def is_same_file(path: str, wanted: os.stat_result) -> bool:
    return os.path.isfile(path) and _identity(os.stat(path)) == _identity(wanted)


def boot() -> str:
    """Return a name for this machine until it starts again. What was not flushed by then may be lost."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return f"{os.uname().nodename} {file.read().strip()}"
    return f"{os.uname().nodename} "


def local_source(folder: str, revision: str | None) -> tuple[ModelSource, str | None]:
    """Return a folder as a source, and why it cannot be judged if that is so."""
    if not os.path.isdir(folder):
        raise NoAnswer(f"{folder} is no folder; a repository of the Hub is written hf:ID")
    if is_hub_cache(folder):
        commit = revision or "main"
        if os.path.isfile(reference := f"{folder}/refs/{commit}"):
            with open(reference, "rb") as file:
                commit = os.fsdecode(file.read(100)).strip()
        if commit not in (snapshots := sorted(os.listdir(f"{folder}/snapshots"))):
            raise NoAnswer(f"{folder} has no snapshot {commit!r}; --revision takes {', '.join(snapshots)}")
        folder = f"{folder}/snapshots/{commit}"
    elif revision is not None:
        raise NoAnswer(f"{folder} is no Hub cache, so it has no --revision")
    state, text = judge(folder)
    if state == NOT_WHOLE:
        raise NoAnswer(text)
    size = sum(status.st_size for status in listing(folder).values())
    return ModelSource(folder, False, None, size), None if state == WHOLE else text


def hub_source(name: str, revision: str | None) -> ModelSource:
    """Ask the Hub for a repository's commit, and for its size, which `hf` gives to four digits."""
    if not shutil.which("hf"):
        raise NoAnswer("Hugging Face's hf is not on PATH; `pip install huggingface_hub` provides it")
    with tempfile.TemporaryDirectory() as empty:
        hf = partial(_hf, _Programs(()), name)
        total = _TOTAL.search(hf(revision, "--dry-run", f"--cache-dir={empty}"))
        # hf names the commit only in the path of a download.
        said = hf(revision, "--include=config.json", f"--cache-dir={empty}")
    if not total or not (commit := re.search(r"/snapshots/([0-9a-f]{40})", said)):
        raise NoAnswer(f"hf did not describe {name}; it must be of huggingface_hub 1.0 or newer")
    size = float(total[1] or 0) * 1000 ** " KMGTP".index(total[2] or " ")
    return ModelSource(name, True, revision, int(size), commit[1])


def download(source: ModelSource, files: str, lock: int) -> None:
    programs = _Programs((lock,))
    programs.follow([partial(_hf, programs, source.name, source.commit, f"--local-dir={files}")], files)


def remove_unfinished(files: str) -> None:
    """hf gives each try at a file a new name, and so never goes on with what a killed run left."""
    for path in glob.glob(f"{glob.escape(files)}/.cache/huggingface/**/*.incomplete", recursive=True):
        os.remove(path)


def copy(source: str, files: str, parts: str, lock: int) -> None:
    """A file grows in `parts`, under a name that stands for this version of it, and then moves to `files`."""
    wanted, programs = listing(source), _Programs((lock,))
    for name, copied in listing(files).items():
        is_current = name in wanted and _identity(copied) == _identity(wanted[name])
        # A program may have put the time of its writing back, but not that of the change.
        if not is_current or wanted[name].st_ctime_ns > copied.st_ctime_ns:
            os.remove(f"{files}/{name}")
    pending = {
        hashlib.sha256(ascii((boot(), name, status.st_size, status.st_ctime_ns)).encode()).hexdigest(): name
        for name, status in wanted.items()
        if not os.path.exists(f"{files}/{name}")
    }
    for stale in set(os.listdir(parts)).difference(pending):
        os.remove(f"{parts}/{stale}")

    def one(part: str, name: str) -> None:
        origin, status = f"{source}/{name}", wanted[name]
        # cp is the faster by far, but only rsync can go on in the middle of a file.
        if os.path.exists(part) and shutil.which("rsync"):
            programs.run("rsync", "--append", "--copy-links", "--", origin, part)
        else:
            programs.run("cp", "--dereference", "--no-preserve=mode", "--", origin, part)
        os.utime(part, ns=(status.st_atime_ns, status.st_mtime_ns))
        if not (is_same_file(part, status) and is_same_file(origin, status)):
            os.remove(part)
            raise NoAnswer(f"{origin} changed while it was copied")
        flush(part)
        os.makedirs(os.path.dirname(f"{files}/{name}"), exist_ok=True)
        os.rename(part, f"{files}/{name}")

    programs.follow([partial(one, f"{parts}/{part}", name) for part, name in pending.items()], files, parts)


def _identity(status: os.stat_result) -> tuple[int, int]:
    """Some filesystems keep only whole seconds."""
    return status.st_size, int(status.st_mtime)


def _hf(programs: _Programs, name: str, revision: str | None, *flags: str) -> str:
    """hf tries a file again by itself, but not the questions about its repository."""
    pauses = list(_PAUSES)
    while True:
        try:
            said = programs.run("hf", "download", name, f"--revision={revision or 'main'}", *flags)
            if gave_up := _GAVE_UP.search(said):
                raise _Failed("hf", gave_up[0])
            return said
        except _Failed as failure:
            if not (answers := _HUB_STATUS.findall(failure.said)):
                raise
            reason = f"hf failed: the Hub answered {answers[-1]} for {name}"
            if not answers[-1].startswith(("429", "5")):
                raise NoAnswer(f"{reason}; is the name right, and does HF_TOKEN give access to it?") from None
            asked = int(told[1]) if (told := _PAUSE_ASKED.search(failure.said)) else 0
            if not pauses or asked > _MAX_PAUSE:
                raise NoAnswer(f"{reason}; try again {f'in {asked} s' if asked else 'later'}") from None
        pause = pauses.pop(0)
        programs.stopped.wait(asked or pause)


class _Failed(NoAnswer):
    def __init__(self, program: str, said: str) -> None:
        lines = [line for line in said.splitlines() if line.strip()]
        errors = [line for line in lines if re.match(r"[\w.]*Error\b", line)]
        super().__init__(f"{program} failed: {(errors or lines)[-1]}")
        self.said = said


class _Programs:
    """They inherit `descriptors`, so that a lock lasts for as long as any of them writes."""

    def __init__(self, descriptors: tuple[int, ...]) -> None:
        self._descriptors = descriptors
        self._started: list[Process[bytes]] = []
        self._starting = Lock()
        self.stopped = Event()

    def run(self, *command: str) -> str:
        program = started(
            command,
            env={**os.environ, "HF_HUB_DISABLE_PROGRESS_BARS": "1", "LC_MESSAGES": "C"},
            stdout=PIPE,
            stderr=WITH_STDOUT,
            pass_fds=self._descriptors,
            is_shielded=False,
        )
        with ExitStack() as stack:
            with self._starting:
                if self.stopped.is_set():
                    raise NoAnswer("stopped")
                self._started.append(process := stack.enter_context(program))
            said = _COLOUR.sub("", process.communicate()[0].decode("utf-8", "replace"))
        if self.stopped.is_set():  # A signal during `kill` can lose the status, which Popen then gives as 0.
            raise NoAnswer("stopped")
        if process.returncode:
            raise _Failed(command[0], said.strip() or f"status {process.returncode}")
        return said

    def follow(self, tasks: list[Callable[[], object]], *folders: str) -> None:
        """Run the tasks, and report the bytes in the folders. The first failure stops all of them."""
        size, grew_at = -1, time.monotonic()

        def report(*_: int) -> None:
            nonlocal size, grew_at
            before, size = size, sum(map(size_below, folders))
            grew_at = grew_at if size == before else time.monotonic()
            if time.monotonic() - grew_at > _STALL_SECONDS:
                raise NoAnswer(f"no byte has arrived for {_STALL_SECONDS} s")
            tell(done=size)

        in_threads(lambda task: task(), tasks, _AT_ONCE, report, self._stop)

    def _stop(self) -> None:
        with self._starting:
            self.stopped.set()
        for process in self._started:
            kill(process, is_shielded=False)
