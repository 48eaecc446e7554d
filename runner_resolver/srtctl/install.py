"""Installs revisions of srtctl into a cache that later runs reuse, and has them judge recipes."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.files import cache_folder, read_bytes
from runner_resolver.base.own_source import source_of
from runner_resolver.base.process import run
from runner_resolver.srtctl.clone import Clone

_SECONDS = 900
# Installing runs the clone's code too, so it gets only the variables that lead to a Python and an index.
_TO_INSTALL = ("PATH", "HOME", "TMPDIR", "XDG_*", "PIP_*", "UV_*", "SSL_CERT_*", "*_CA_BUNDLE", "*_PROXY")


class PatchedCommit(NamedTuple):
    commit: str
    patches: tuple[tuple[str, str], ...] = ()


class RecipeFiles(NamedTuple):
    """What follows `srtctl dry-run -f`, and the path and text of each file that it reads."""

    argument: str
    files: tuple[tuple[str, str], ...]


class Answer(NamedTuple):
    """`benchmark_faults` are what a dry run lets through, and srtctl objects to inside the job."""

    is_refused: bool
    said: str
    benchmark_faults: list[str]


class Srtctl(NamedTuple):
    tree: str
    python: str

    def judge(self, questions: Sequence[RecipeFiles]) -> list[Answer]:
        program = source_of("runner_resolver.srtctl.judge")
        words = [self.python, "-X", "utf8", "-c", program, f"{self.tree}/src"]
        with tempfile.TemporaryDirectory(prefix="resolver-") as folder:
            environment = {"PATH": os.defpath, "HOME": folder, "TMPDIR": folder, "COLUMNS": "1000"}
            environment["PYTHONHASHSEED"] = "0"  # srtctl lists unknown keys in the order of a set.
            lines = _run("its dry run", words, environment, folder, json.dumps(questions)).splitlines()
        try:
            answers = [Answer(**json.loads(line)) for line in lines]
        except (ValueError, TypeError):
            answers = []
        if len(answers) != len(questions):
            raise NoAnswer("its dry run did not answer for every recipe")
        return answers


def install(clone: Clone, source: PatchedCommit) -> Srtctl:
    """Revisions with the same pyproject.toml share their libraries, and each is run from its own src/."""
    tree = _cached("source", repr(source).encode(), lambda folder: clone.export(*source, folder))
    venv = _cached("venv", read_bytes(f"{tree}/pyproject.toml"), lambda folder: _make_venv(tree, folder))
    return Srtctl(tree, f"{venv}/bin/python")


def _cached(kind: str, key: bytes, fill: Callable[[str], None]) -> str:
    """Return a folder of the cache. One that an earlier run did not finish is filled anew."""
    folder = f"{cache_folder('srtctl')}/{kind}-{hashlib.sha256(key).hexdigest()[:16]}"
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(f"{folder}/.whole"):
            shutil.rmtree(folder)
            os.mkdir(folder)
            fill(folder)
            os.mkdir(f"{folder}/.whole")
    return folder


def _make_venv(tree: str, folder: str) -> None:
    environment = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in _TO_INSTALL)
    }
    python = f"{folder}/bin/python"
    commands = [(sys.executable, "-I", "-m", "venv", folder), (python, "-I", "-m", "pip", "install", ".")]
    if shutil.which("uv"):
        commands = [("uv", "venv", folder), ("uv", "pip", "install", ".", "--python", python)]
    for words in commands:
        _run(f"installing it into {folder}", words, environment, tree)


def _run(what: str, words: Sequence[str], environment: Mapping[str, str], cwd: str, stdin: str = "") -> bytes:
    done = run(words, _SECONDS, env=environment, cwd=cwd, stdin=stdin.encode())
    if done.status:
        said = (done.stderr or done.stdout).decode(errors="replace")
        raise NoAnswer(f"{what} failed with status {done.status}: {' '.join(said.split())[-300:]}")
    return done.stdout
