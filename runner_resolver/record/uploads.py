"""The last step of a launch: no file that a workflow uploads holds a secret, and the logs are packed.

GitHub masks secrets in a step's output, but not in artifacts, and it uploads those even after it has killed
the launch. So all such files first move into WITHHELD, and each comes back only when it is clean.
"""

from __future__ import annotations

import fcntl
import glob
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from runner_resolver.base import process
from runner_resolver.base.errors import InvalidFile, ResolverError
from runner_resolver.record.names import LOGS, TARBALL, WITHHELD
from runner_resolver.record.redact import UNREADABLE, Redactor
from runner_resolver.record.secrets import Secrets, launching_workflows
from runner_resolver.record.workflow_file import WorkflowFile

# What jobs leave for InferenceX's workflows. A job that is run by hand has no workflow to say so.
_USUAL = (
    *(LOGS, TARBALL, "server.log", "results", "${{ env.RESULT_FILENAME }}*.json"),
    *("meta_env.json", "results*.json", "sample*.jsonl"),
)
# A cancelled workflow leaves only seconds. This is a quarter quicker than the default, and a tenth larger.
_GZIP = "gzip -5"
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")


def finish(environment: Mapping[str, str], is_packed: bool) -> list[str]:
    """Return a warning for each thing that could not be done."""
    return _Uploads(environment).finish(is_packed)


class _Uploads:
    """Files are named by their path within the workspace."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._workspace = os.path.realpath(environment["GITHUB_WORKSPACE"])
        self._held = os.path.join(self._workspace, WITHHELD)
        self._redactor = Redactor(Secrets(environment))
        self._warnings: list[str] = []

    def finish(self, is_packed: bool) -> list[str]:
        with self._alone():
            stuck = [name for name in self._find() if not self._withhold(name)]
            for top in sorted({_top(name) for name in stuck if self._may_hold_secret(name)}):
                self._withhold_copies(top, [name for name in stuck if _top(name) == top])
            if is_packed:
                self._unpack()
            # The record and the results are small, and must not wait for the logs if time runs out.
            for path in sorted(_files_below(self._held), key=lambda path: os.lstat(path).st_size):
                self._release(path)
            if is_packed:
                self._pack()
        return self._warnings

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """The planner of a launcher that is killed meanwhile comes here too."""
        descriptor = None
        with suppress(OSError):
            os.makedirs(self._held, exist_ok=True)
            descriptor = os.open(self._held, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            for folder, _, _ in os.walk(self._held, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
            if descriptor is not None:
                os.close(descriptor)

    def _find(self) -> list[str]:
        found: set[str] = set()
        for pattern in self._patterns():
            for path in glob.glob(os.path.join(glob.escape(self._workspace), pattern), recursive=True):
                found.update(map(os.path.normpath, _files_below(path) if os.path.isdir(path) else [path]))
        # A link to one of these files is clean when that is.
        files = (path for path in found if (real := os.path.realpath(path)) == path or real not in found)
        names = {os.path.relpath(path, self._workspace) for path in files if os.path.isfile(path)}
        return sorted(name for name in names if _top(name) not in ("..", ".git", WITHHELD))

    def _patterns(self) -> set[str]:
        patterns = list(_USUAL)
        for path in launching_workflows(self._workspace):
            try:
                patterns += WorkflowFile(path).uploads()
            except InvalidFile as error:
                self._warnings.append(f"only the usual uploads are searched for secrets: {error}")
        # Only GitHub knows the value of other expressions, such as a step's output.
        known = {f"env.{name}": value for name, value in self._environment.items() if value}
        known["github.workspace"] = self._workspace
        return {
            _EXPRESSION.sub(lambda found: glob.escape(known[found[1]]), pattern)
            for pattern in patterns
            if all(expression in known for expression in _EXPRESSION.findall(pattern))
        }

    def _withhold(self, name: str) -> bool:
        """What is behind a link is not ours to move, and a container may have left a folder as root."""
        path = os.path.join(self._workspace, name)
        with suppress(OSError):
            if os.path.realpath(path) == path:
                _move(path, os.path.join(self._held, name))
                return True
        return False

    def _may_hold_secret(self, name: str) -> bool:
        try:
            return self._redactor.finds_secret(os.path.join(self._workspace, name))
        except UNREADABLE:
            return True

    def _withhold_copies(self, top: str, names: list[str]) -> None:
        """An entry of the workspace itself can be renamed whoever owns it, even on a full disk."""
        path, aside = os.path.join(self._workspace, top), f"{self._held}-{time.time_ns()}"
        try:
            os.rename(path, aside)
        except OSError as error:
            self._warnings.append(f"cannot take the secrets out of {path}: {error.strerror}")
            return
        for name in names:
            source, copy = aside + name.removeprefix(top), os.path.join(self._held, name)
            try:
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                shutil.copy2(source, copy)
            except OSError as error:
                with suppress(OSError):
                    os.unlink(copy)
                self._tell_withheld(source, error)

    def _release(self, path: str) -> None:
        try:
            if os.path.isfile(path) and not os.path.islink(path):
                self._redactor.clean(path)
            _move(path, os.path.join(self._workspace, os.path.relpath(path, self._held)))
        except UNREADABLE as error:
            self._tell_withheld(path, error)

    def _tell_withheld(self, path: str, error: Exception) -> None:
        why = getattr(error, "strerror", None) or error
        self._warnings.append(f"not uploaded, since it may hold a secret: {path}: {why}")

    def _unpack(self) -> None:
        """A script that runs the whole job may have made the tarball itself, and its files must stay."""
        tarball, logs = os.path.join(self._held, TARBALL), os.path.join(self._held, LOGS)
        if not os.path.isfile(tarball):
            return
        try:
            os.makedirs(logs, exist_ok=True)
            _tar("--extract", "--skip-old-files", "--no-same-owner", "--file", tarball, "-C", logs)
            os.unlink(tarball)
        except (OSError, ResolverError):
            with suppress(OSError):  # The new tarball must not take its place.
                _move(tarball, os.path.join(logs, TARBALL))

    def _pack(self) -> None:
        logs, part = os.path.join(self._workspace, LOGS), os.path.join(self._workspace, f".{TARBALL}.part")
        try:
            _tar("--create", "--file", part, "-C", logs, ".")
            os.replace(part, os.path.join(self._workspace, TARBALL))
        except (OSError, ResolverError) as error:
            self._warnings.append(f"cannot pack the logs, which stay in: {logs}: {error}")
            with suppress(OSError):
                os.unlink(part)


def _tar(*words: str) -> None:
    done = process.run(["tar", f"--use-compress-program={_GZIP}", *words], None)
    if done.status not in (0, 1):  # 1 means only that a log grew meanwhile.
        raise OSError(os.fsdecode(done.stderr).strip().partition("\n")[0])


def _top(name: str) -> str:
    return name.partition("/")[0]


def _files_below(top: str) -> list[str]:
    """Links count as files, and are not followed."""
    paths = (f"{folder}/{name}" for folder, folders, files in os.walk(top) for name in folders + files)
    return [path for path in paths if os.path.islink(path) or not os.path.isdir(path)]


def _move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    os.rename(source, target)
