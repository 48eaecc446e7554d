"""The workspace of a real launch: its one launcher, and the files in it that the workflows look for."""

from __future__ import annotations

import fcntl
import glob
import os
import shutil
import time

from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.job import Job

LOGS = "LOGS"
TARBALL = "multinode_server_logs.tar.gz"
# What a workflow uploads, or the report reads, even if the job fails before it starts.
_UPLOADED = (LOGS, TARBALL, "power-producer-sha.txt", "exporter-image.sha256", "server.log", "results/*.log")
_EVALS = "results*.json"
# The planner of a launcher that was just killed needs a moment to notice.
_LOCK_SECONDS = 1


def claim(path: str, what: str) -> str | None:
    """Lock a folder or a file until this process ends. Return why not, if that cannot be done here."""
    deadline = time.monotonic() + _LOCK_SECONDS
    try:
        # Linux may refuse O_CREAT for another account's file in /tmp.
        descriptor = os.open(path, os.O_RDONLY | (0 if os.path.lexists(path) else os.O_CREAT), 0o644)
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise NoAnswer(f"another launcher is using {what}; wait for it, or stop it") from None
                time.sleep(0.05)
    except OSError as error:
        return f"cannot lock {path}, so a second launcher would go unnoticed: {error.strerror}"


class Workspace:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.logs = os.path.join(self.path, LOGS)
        self.tarball = os.path.join(self.path, TARBALL)

    def find(self, *patterns: str) -> list[str]:
        root = glob.escape(self.path)
        return sorted({path for one in patterns for path in glob.glob(f"{root}/{one}", recursive=True)})

    def remove_logs(self) -> list[str]:
        """Remove the last job's logs, and return what could not be removed."""
        return _remove(self.find(*_UPLOADED))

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


def required_pattern(job: Job) -> str | None:
    """Return the files of which the workflow needs one. A job run by hand may have no name for them."""
    return _EVALS if job.is_on("EVAL_ONLY") else _benchmark_pattern(job)


def _benchmark_pattern(job: Job) -> str | None:
    name = job.raw("RESULT_FILENAME")
    return f"{glob.escape(name)}{'_*' * job.is_on('IS_MULTINODE')}.json" if name else None


def _remove(paths: list[str]) -> list[str]:
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path, ignore_errors=True)
        else:
            try:
                os.unlink(path)
            except OSError:
                pass
    return list(filter(os.path.lexists, paths))
