"""Finds the jobs below folders. `gh run download` gives each artifact one, named KIND_RESULT_FILENAME."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Sequence

from runner_resolver.base.errors import InvalidFile
from runner_resolver.failure.summary import cause_of
from runner_resolver.failure.sweep import tarballs
from runner_resolver.failure.sweep.job import PASSED, UNTOLD, SweptJob, swept_job
from runner_resolver.record import record as records
from runner_resolver.record.names import LOGS
from runner_resolver.record.record import Stored

_OF_LOGS = re.compile("(eval_|multinode_)?server_logs_")


class Artifacts:
    """`damage` names what could not be read."""

    def __init__(self, folders: Sequence[str], hide: Callable[[str], str]) -> None:
        self.damage: list[str] = []
        self._hide = hide
        self._jobs: dict[object, SweptJob] = {}
        self._recorded: set[str] = set()
        self._damaged_copies: dict[object, SweptJob] = {}
        # The folders of single-node logs that no record has claimed.
        self._loose: dict[str, None] = {}
        sources = [source for folder in folders for source in self._find(os.path.normpath(folder))]
        for source in sources:
            self._read(source)
        for folder in self._loose:
            self._add(Stored(), folder, folder)
        self.jobs = list(self._jobs.values())
        for job in self._damaged_copies.values():
            if not any(name.endswith(job.name) for name in self._recorded):
                self.jobs.append(job)

    def _find(self, top: str) -> list[str]:
        """Return the records and tarballs, and note the loose logs."""
        sources, taken = [], set()
        for folder, below, files in os.walk(top, onerror=self._unread):
            below[:] = sorted(name for name in below if not name.startswith(records.EARLIER_ATTEMPT))
            own = sorted(name for name in files if name == records.NAME or name.endswith(tarballs.SUFFIXES))
            sources += [os.path.join(folder, name) for name in own]
            parent, name = os.path.split(folder)
            # An agentic job uploads its logs a second time, with its results.
            if records.NAME in own or parent in taken or name.startswith("agentic_"):
                taken.add(folder)
            elif not own and (_OF_LOGS.match(name) or "server.log" in files):
                taken.add(folder)
                self._loose[folder] = None
        return sources

    def _unread(self, error: OSError) -> None:
        self.damage.append(f"{error.filename}: {error.strerror}")

    def _read(self, source: str) -> None:
        folder = os.path.dirname(source) or "."
        self._loose.pop(_artifact(source), None)
        if not os.path.isfile(source):
            self.damage.append(f"{source}: not a regular file")
        elif source.endswith(tarballs.SUFFIXES):
            self._add(tarballs.record_in(source, self.damage) or Stored(), source, source)
        else:
            try:
                record = records.read_file(source)
            except InvalidFile as error:
                record = Stored()
                self.damage.append(str(error))
            self._add(record, source, folder, *self._logs_apart(record, _artifact(source)))

    def _logs_apart(self, record: Stored, artifact: str) -> list[str]:
        """A record may be an artifact of its own, whose name ends as that of the job's logs does."""
        parent, name = os.path.split(artifact)
        is_eval = record.text("variables", "EVAL_ONLY") == "true" or name.startswith("eval_")
        endings = [name[found.end() :] for found in re.finditer("[_-]", name)]
        for ending in (record.text("variables", "RESULT_FILENAME"), *endings):
            if (folder := os.path.join(parent, f"{'eval_' * is_eval}server_logs_{ending}")) in self._loose:
                del self._loose[folder]
                return [folder]
        return []

    def _add(self, record: Stored, source: str, *logs: str) -> None:
        parent, artifact = os.path.split(_artifact(source))
        name = record.text("variables", "RESULT_FILENAME") or _OF_LOGS.sub("", artifact, count=1) or source
        # The workflow uploads one of these only for a benchmark that gave a result.
        results = [] if record.data or artifact.startswith("eval_") else ["bmk_", "bmk_agentic_"]
        has_result = any(os.path.isdir(os.path.join(parent, kind + name)) for kind in results)
        if record.outcome == records.SUCCEEDED or has_result:
            job = swept_job(record, name, source, PASSED)
        else:
            causes = [*(self._cause(record, one) for one in logs), Stored(record.data.get("cause"))]
            job = max((swept_job(record, name, source, cause=one) for one in causes), key=SweptJob.evidence)
        # Copies of one record are one job. Without its times, two jobs could have the same.
        place = "" if record.each("stages") else os.path.realpath(_artifact(source))
        key = hash(repr(record.data)), place
        if record.data:
            self._recorded.add(name)
        elif source not in self._loose:
            # A damaged copy of a job is no second job, and not every tarball is a job's.
            if job.outcome != UNTOLD:
                self._damaged_copies[key] = job
            return
        self._jobs[key] = max(self._jobs.get(key, job), job, key=SweptJob.evidence)

    def _cause(self, record: Stored, logs: str) -> Stored:
        if os.path.isdir(logs):
            return Stored(cause_of(record, logs, self._hide))
        with tempfile.TemporaryDirectory(prefix="sweep-") as scratch:
            tarballs.copy_logs(logs, scratch, self.damage)
            cause = Stored(cause_of(record, scratch, self._hide))
        return Stored(cause.data and cause.data | {"file": cause.text("file").replace(scratch, logs, 1)})


def _artifact(source: str) -> str:
    folder = source if os.path.isdir(source) else os.path.dirname(source)
    return os.path.dirname(folder) if os.path.basename(folder) == LOGS else folder
