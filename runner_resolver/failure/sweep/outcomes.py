"""Decides how each attempt at a job ended, and which attempt is the job's last."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence

from runner_resolver.base.batches import grouped
from runner_resolver.failure.causes import UNKNOWN, WORKFLOW_CHECK
from runner_resolver.failure.summary import cause_of
from runner_resolver.failure.sweep import tarballs
from runner_resolver.failure.sweep.artifacts import find_artifacts
from runner_resolver.failure.sweep.attempt import FAILED, PASSED, UNTOLD, Attempt, describe_attempt
from runner_resolver.failure.sweep.uploads import Upload, group_uploads
from runner_resolver.failure.sweep.workflow_checks import CheckResult, WorkflowChecks, has_final_result
from runner_resolver.record.record import SUCCEEDED, UNFINISHED, Stored


class DownloadedSweep:
    """`jobs` has each job's last attempt, `attempts` has all, and `damage` names what could not be read."""

    def __init__(self, folders: Sequence[str], workspace: str, hide: Callable[[str], str]) -> None:
        self.damage: list[str] = []
        self._hide = hide
        uploads = list(group_uploads(find_artifacts(folders, self.damage)))
        self._checks = WorkflowChecks(uploads, workspace)
        self.has_single_node_records = any(one.record.data and not one.is_multinode for one in uploads)
        judged = ((upload, self._judge(upload)) for upload in uploads)
        self.attempts = [one for upload, one in judged if upload.is_surely_a_job or one.outcome == FAILED]
        namesakes = grouped((attempt.job_name, attempt) for attempt in self.attempts)
        self.jobs = [last for attempts in namesakes.values() for last in _last_attempts(attempts)]

    def _judge(self, upload: Upload) -> Attempt:
        record = upload.record
        # A record also stays unfinished if only the planner was lost.
        may_have_succeeded = not record.data or record.outcome in (SUCCEEDED, UNFINISHED)
        if may_have_succeeded and has_final_result(upload):
            return describe_attempt(upload, PASSED)
        if record.data and record.outcome != SUCCEEDED:
            return describe_attempt(upload, FAILED, self._cause(upload, record))
        checked = self._checks.check(upload)
        if record.data and checked.outcome != FAILED:
            return describe_attempt(upload, checked.outcome, doubt=checked.reason)
        # Either no record says how the launch ended, or what failed was the workflow's own check.
        cause = self._cause(upload, Stored())
        if checked.outcome == FAILED and cause.text("name") in ("", UNKNOWN.name):
            cause = _failed_check(checked)
        if cause.data:
            return describe_attempt(upload, FAILED, cause)
        return describe_attempt(upload, checked.outcome, doubt=checked.reason)

    def _cause(self, upload: Upload, record: Stored) -> Stored:
        """Of the causes in its logs and in its record, return the one with most evidence."""
        causes = [*(self._search(record, logs) for logs in upload.logs()), Stored(record.data.get("cause"))]
        return max(
            (cause for cause in causes if cause.text("name")),
            key=lambda cause: (cause.text("name") != UNKNOWN.name, bool(cause.text("file"))),
            default=Stored(),
        )

    def _search(self, record: Stored, logs: str) -> Stored:
        if os.path.isdir(logs):
            return Stored(cause_of(record, logs, self._hide))
        with tempfile.TemporaryDirectory(prefix="sweep-") as scratch:
            tarballs.copy_logs(logs, scratch, self.damage)
            cause = Stored(cause_of(record, scratch, self._hide))
        return Stored(cause.data and cause.data | {"file": cause.text("file").replace(scratch, logs, 1)})


def _failed_check(checked: CheckResult) -> Stored:
    named = {"name": WORKFLOW_CHECK.name, "title": WORKFLOW_CHECK.title, "retry": WORKFLOW_CHECK.retry}
    return Stored({**named, "text": checked.reason, "file": checked.file})


def _last_attempts(namesakes: list[Attempt]) -> list[Attempt]:
    """Return the last attempt of each job that has this name."""
    if all(attempt.period for attempt in namesakes):
        in_order = sorted(namesakes, key=lambda attempt: attempt.period or ())
    else:
        in_order = sorted(namesakes, key=_usual_place)
    last: list[Attempt] = []
    for attempt in in_order:
        if earlier := list(filter(attempt.may_repeat, last)):
            last.remove(min(earlier, key=_usual_place))
        last.append(attempt)
    return last


def _usual_place(attempt: Attempt) -> int:
    """Without records nothing tells the order of attempts, but it is failed jobs that people run again."""
    return (FAILED, UNTOLD, PASSED).index(attempt.outcome)
