"""The workspace of a real launch: its one launcher, the files that the workflows look for, and the clone."""

from __future__ import annotations

import glob
import os
import shutil
import time
from contextlib import suppress

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.locks import take_lock
from runner_resolver.lookup.job import Job
from runner_resolver.record.names import LOGS, TARBALL, WITHHELD

# What a workflow uploads, or the report reads, even if the job fails before it starts.
_UPLOADED = (LOGS, TARBALL, "power-producer-sha.txt", "exporter-image.sha256", "server.log", "results/*.log")
_EVALS = "results*.json"
# The planner of a launcher that was just killed needs a moment to give its job up.
_LOCK_SECONDS = 5
_CLONE_MARK, _BEING_REPLACED = ".git/made-by-a-launcher", ".being-replaced"


def claim(path: str, what: str) -> list[str]:
    """Lock a folder or a file until this process ends. Return a warning if that cannot be done here."""
    try:
        # Linux may refuse O_CREAT for another account's file in /tmp.
        descriptor = os.open(path, os.O_RDONLY | (0 if os.path.lexists(path) else os.O_CREAT), 0o644)
        if not take_lock(descriptor, _LOCK_SECONDS):
            raise NoAnswer(f"another launcher is using {what}; wait for it, or stop it")
        return []
    except OSError as error:
        return [f"cannot lock {path}, so a second launcher would go unnoticed: {error.strerror}"]


class Workspace:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.logs = os.path.join(self.path, LOGS)

    def find(self, *patterns: str) -> list[str]:
        root = glob.escape(self.path)
        return sorted({path for one in patterns for path in glob.glob(f"{root}/{one}", recursive=True)})

    def last_logs(self) -> list[str]:
        """Return the last job's logs, but nothing behind a link."""
        found = self.find(*_UPLOADED, WITHHELD)
        return [one for one in found if (up := os.path.dirname(one)) == self.path or not os.path.islink(up)]

    def clear_logs(self) -> list[str]:
        """Remove the last job's logs. Return warnings."""
        warnings = []
        for path in _remove(self.last_logs()):
            # What a container has left as root cannot be removed, but may well be renamed.
            try:
                warnings.append(f"cannot remove the last job's {path}, so it is now {_move_aside(path)}")
            except OSError:
                warnings.append(f"cannot remove the last job's {path}")
        return warnings

    def remove_results(self, job: Job) -> None:
        if stuck := _remove(self.results(job)):
            raise NoAnswer(
                f"cannot remove an earlier job's result, which would pass for a new one: {stuck[0]}"
            )

    def results(self, job: Job) -> list[str]:
        """Return the files that the workflow would take for this job's results or evals."""
        has_evals = job.is_on("RUN_EVAL") or job.is_on("EVAL_ONLY")
        patterns = [*filter(None, [_benchmark_pattern(job)]), *([_EVALS, "meta_env.json"] * has_evals)]
        return list(filter(os.path.isfile, self.find(*patterns)))

    def set_aside(self, job: Job, folder: str, until: float) -> None:
        for path in self.results(job):
            if os.path.getmtime(path) <= until:
                os.makedirs(folder, exist_ok=True)
                shutil.move(path, os.path.join(folder, os.path.basename(path)))


def make_way_for_clone(path: str) -> list[str]:
    """Let the launch replace a folder only if a launch has made it. Return warnings."""
    is_folder, warnings = os.path.isdir(path) and not os.path.islink(path), []
    marks = (f"{path}/{_CLONE_MARK}", path + _BEING_REPLACED)
    if os.path.lexists(path) and not (
        is_folder and (any(map(os.path.isfile, marks)) or not os.listdir(path))
    ):
        if not (is_folder and os.path.isdir(f"{path}/.git") and os.path.isdir(f"{path}/src/srtctl")):
            raise NoAnswer(f"srt-slurm would be cloned in place of what no launch has made; move it: {path}")
        warnings.append(f"{path} may be somebody's own clone, so it is kept as {_move_aside(path)}")
    with suppress(OSError), open(path + _BEING_REPLACED, "w"):
        pass
    return warnings


def mark_clone(path: str) -> None:
    """A clone that is half removed or half made has no place for its mark, so that stays beside it."""
    with suppress(OSError):
        if os.path.lexists(path):
            os.rename(path + _BEING_REPLACED, f"{path}/{_CLONE_MARK}")
        else:
            os.unlink(path + _BEING_REPLACED)


def required_pattern(job: Job) -> str | None:
    """Return the files of which the workflow needs one. A job run by hand may have no name for them."""
    return _EVALS if job.is_on("EVAL_ONLY") else _benchmark_pattern(job)


def _benchmark_pattern(job: Job) -> str | None:
    name = job.raw("RESULT_FILENAME")
    # The library gives it to `find`, for which a backslash is special too.
    escaped = glob.escape(name or "").replace("\\", r"[\\]")
    return f"{escaped}{'_*' * job.is_on('IS_MULTINODE')}.json" if name else None


def _move_aside(path: str) -> str:
    aside = f"{path}.old-{time.strftime('%Y%m%d-%H%M%S')}"
    os.rename(path, aside)
    return aside


def _remove(paths: list[str]) -> list[str]:
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            with suppress(OSError):
                os.unlink(path)
    return list(filter(os.path.lexists, paths))
