"""Fetches single revisions of a git repository. None is checked out, so none of its files can act."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import NamedTuple

from runner_resolver.base import git
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.process import Missing, Program, follow

_SILENT_SECONDS = 60
_SECONDS = 300
_WHOLE_COMMIT = 40
# A variable that only these mention is read by nothing.
_NOT_CODE = ("*.md", "*.mdx", "*.rst", "*.ipynb", "docs/", "test/", "tests/", "benchmark/", "benchmarks/")


class Snapshot(NamedTuple):
    """The files of one revision, in a bare repository."""

    folder: str

    def names(self) -> set[str]:
        return set(os.fsdecode(self._need("ls-tree", "-r", "-z", "--name-only", "FETCH_HEAD")).split("\0"))

    def read(self, name: str) -> bytes:
        return self._need("cat-file", "blob", f"FETCH_HEAD:{name}")

    def words(self, prefix: str) -> set[str]:
        """Return the words of its code that start so. One that a format string completes ends with `{`."""
        options = ("-I", "-h", "--only-matching", "--no-line-number", "--no-column", "--no-color", "-E")
        left_out = (f":(exclude){pattern}" for pattern in _NOT_CODE)
        found = self._ask(
            "grep", *options, "-e", f"{prefix}[A-Za-z0-9_]*[{{]?", "FETCH_HEAD", "--", *left_out
        )
        return set(os.fsdecode(found or b"").split())

    def _ask(self, *words: str) -> bytes | None:
        return git.ask(self.folder, *words, variables={"GIT_DIR": self.folder})

    def _need(self, *words: str) -> bytes:
        if (found := self._ask(*words)) is None:
            raise NoAnswer(f"git {words[0]} fails on what was fetched")
        return found


class Repository:
    """Threads may share it. What it fetches goes below `scratch`. Once `stop` is set, it fetches no more."""

    def __init__(self, url: str, scratch: str, stop: Event) -> None:
        self._url, self._scratch, self._stop = url, scratch, stop
        self._has_timed_out = False
        self._lock = Lock()
        self._answers: dict[Callable[[], str], str | NoAnswer] = {}

    @contextmanager
    def fetched(self, revision: str) -> Iterator[Snapshot]:
        """`revision` is a release's tag, or a commit that may be shortened."""
        wanted = f"refs/tags/{revision}" if revision.startswith("v") else self._whole(revision)
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            self._fetch(folder, "--depth=1", wanted)
            yield Snapshot(folder)

    def newest_release(self) -> str:
        return self._once(self._find_newest_release)

    def _find_newest_release(self) -> str:
        listed = "\n".join(self._git(self._scratch, "ls-remote", "--tags", "--", self._url))
        if not (tags := re.findall(r"(?m)\trefs/tags/(v[0-9]+(?:\.[0-9]+)+)$", listed)):
            raise NoAnswer("its repository has no tag of a release")
        return str(max(tags, key=lambda tag: [int(number) for number in tag[1:].split(".")]))

    def _whole(self, commit: str) -> str:
        """A server takes no shortened commit, so it is looked up in the history of all branches."""
        if len(commit) == _WHOLE_COMMIT:
            return commit
        history = self._once(self._fetch_history)
        found = git.ask(
            history, "rev-parse", "--verify", f"{commit}^{{commit}}", variables={"GIT_DIR": history}
        )
        if found is None:
            raise NoAnswer("no branch or tag of its repository has that commit")
        return found.decode().strip()

    def _fetch_history(self) -> str:
        folder = tempfile.mkdtemp(dir=self._scratch)
        self._fetch(
            folder, "--filter=tree:0", "refs/heads/*:refs/remotes/origin/*", "refs/tags/*:refs/tags/*"
        )
        return folder

    def _once(self, find: Callable[[], str]) -> str:
        with self._lock:
            if find not in self._answers:
                try:
                    self._answers[find] = find()
                except NoAnswer as error:
                    self._answers[find] = error
        if isinstance(answer := self._answers[find], NoAnswer):
            raise answer
        return answer

    def _fetch(self, folder: str, limit: str, *wanted: str) -> None:
        self._git(folder, "init", "--quiet", "--bare", "--template=")
        self._git(folder, "config", "--", "remote.origin.url", self._url)
        options = ("--progress", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--keep")
        self._git(folder, "fetch", *options, limit, "origin", *wanted)

    def _git(self, folder: str, *words: str) -> list[str]:
        """A server that has once taken too long is not asked again, or every revision would wait for it."""
        deadline = time.monotonic() + _SECONDS
        environment = {**os.environ, "GIT_DIR": folder, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        lines: list[str] = []

        def silence() -> float:
            return _SILENT_SECONDS if time.monotonic() < deadline else 0

        program = Program(["git", *words], is_shielded=True)
        try:
            status = (
                None
                if self._has_timed_out
                else follow(program, environment, lines.append, silence, self._stop)
            )
        except Missing:
            raise NoAnswer("git is not on PATH") from None
        if status is None:
            self._has_timed_out = True
            raise NoAnswer("its repository did not answer in time")
        if status:
            reasons = [line.partition("fatal: ")[2] for line in lines if "fatal: " in line]
            raise NoAnswer(f"git says: {reasons[0].strip()}" if reasons else f"git {words[0]} fails")
        return lines
