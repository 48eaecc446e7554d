"""What InferenceX's workflows made of a job after its launcher had ended, as far as its artifacts tell.

A fixed-sequence result and a multi-node agentic one are uploaded only if every step before has succeeded.
Scores and a single-node agentic result are uploaded whatever happened, so their checks are repeated here.
"""

from __future__ import annotations

import glob
import json
import os
from functools import cached_property
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import read_bytes
from runner_resolver.failure.sweep.artifacts import ArtifactKind
from runner_resolver.failure.sweep.attempt import FAILED, PASSED, UNTOLD
from runner_resolver.failure.sweep.uploads import Upload
from runner_resolver.recipe.document import Document
from runner_resolver.record.record import SUCCEEDED, Stored

_THRESHOLDS = "utils/evals/thresholds.yaml"
_CLIENT_SUMMARY = "profile_export_aiperf.json"
_TOO_LARGE = 1e18
# These three are as utils/evals/validate_scores.py and benchmark-tmpl.yml have them.
_SCORE_PREFIX = "exact_match,"
_USUAL_MIN_SCORE = 0.85
_USUAL_MAX_FAILED_SHARE = 0.10


class CheckResult(NamedTuple):
    """`reason` says why it did not pass, and `file` is where that shows."""

    outcome: str
    reason: str = ""
    file: str = ""


def has_final_result(upload: Upload) -> bool:
    """Say whether the job has an artifact that only a success uploads."""
    folder = upload.folder_of(ArtifactKind.AGENTIC_RESULT)
    has_multinode_result = bool(folder and _files(folder, f"{glob.escape(upload.main.name)}_conc*.json"))
    return upload.has(ArtifactKind.RESULT) or has_multinode_result or (upload.is_multinode and bool(folder))


class WorkflowChecks:
    """The checks of one sweep. `workspace` is the checkout that has the evals' thresholds."""

    def __init__(self, uploads: list[Upload], workspace: str) -> None:
        self._has_results = any(
            upload.has(ArtifactKind.RESULT, ArtifactKind.AGENTIC_RESULT) for upload in uploads
        )
        self._thresholds_path = os.path.normpath(os.path.join(workspace, _THRESHOLDS))

    def check(self, upload: Upload) -> CheckResult:
        """Judge a job that has no final result."""
        if any(artifact.is_zipped for artifact in upload.artifacts) and not upload.record.data:
            return CheckResult(UNTOLD, "an artifact is still a zip")
        is_agentic = upload.record.text("variables", "IS_AGENTIC") == "1"
        is_agentic = is_agentic or upload.has(ArtifactKind.AGENTIC_RESULT, ArtifactKind.AGENTIC_OUTPUT)
        try:
            if upload.is_eval:
                return self._scores(upload)
            requests = _requests(upload) if is_agentic and not upload.is_multinode else None
        except InvalidFile as error:
            return CheckResult(UNTOLD, str(error))
        # Good requests are not all: the job must also have made a result of them.
        has_made_result = upload.record.outcome == SUCCEEDED or upload.has(ArtifactKind.AGENTIC_RESULT)
        if requests and (has_made_result or requests.outcome == FAILED):
            return requests
        if upload.record.outcome != SUCCEEDED:
            return CheckResult(UNTOLD, "no record, no result, and no failure in the logs")
        if upload.has(ArtifactKind.AGENTIC_RESULT):
            return CheckResult(UNTOLD, "no count of its requests could be read")
        if self._has_results or upload.has(ArtifactKind.POWER_AUDIT, ArtifactKind.AGENTIC_OUTPUT):
            return CheckResult(FAILED, "the launch succeeded, but the workflow uploaded no result")
        # No job's result was downloaded. The workflow asks only of a fixed-sequence one that it exists.
        return CheckResult(UNTOLD, "its result was not downloaded") if is_agentic else CheckResult(PASSED)

    def _scores(self, upload: Upload) -> CheckResult:
        folder = upload.folder_of(ArtifactKind.EVAL_RESULT)
        if not folder:
            return CheckResult(UNTOLD, "its scores were not downloaded")
        paths, about = _files(folder, "results*.json"), os.path.join(folder, "meta_env.json")
        meta = _read_json(about) if os.path.isfile(about) else Stored()
        if meta.get(list, "failed_eval_concs") or len(paths) < len(meta.get(list, "eval_concs") or ()):
            return CheckResult(FAILED, "the eval did not end for every concurrency", about)
        scores = [(path, task, score) for path in paths for task, score in _scores_in(path)]
        if not scores:
            return CheckResult(FAILED, "the eval gave no score", folder)
        if not self._thresholds:
            return CheckResult(UNTOLD, f"its scores need {self._thresholds_path}; run this in the checkout")
        model = meta.text("infmax_model_prefix")
        if model in ("", "unknown"):
            model = upload.record.text("variables", "MODEL_PREFIX")
        for path, task, score in scores:
            least = _min_score(self._thresholds, model, task)
            if score < least:
                return CheckResult(FAILED, f"the score on {task} is {score:.4g}, below {least:g}", path)
        return CheckResult(PASSED)

    @cached_property
    def _thresholds(self) -> Document | None:
        return Document(self._thresholds_path) if os.path.isfile(self._thresholds_path) else None


def _min_score(thresholds: Document, model: str, task: str) -> float:
    """A model's own threshold goes before the default. An older file has only tasks at its top."""
    for keys in (["models", model, task], ["default", task], [task]):
        if len(thresholds.entry(keys)) == len(keys):
            if (least := _number(Stored(thresholds.data), *keys)) is None:
                raise InvalidFile(thresholds.path, "a threshold must be a number", thresholds.line(*keys))
            return least
    return _USUAL_MIN_SCORE


def _scores_in(path: str) -> list[tuple[str, float]]:
    tasks = Stored(_read_json(path).get(dict, "results"))
    return [
        (task, score)
        for task in tasks.data
        for metric in tasks.get(dict, task) or ()
        if metric.startswith(_SCORE_PREFIX) and (score := _number(tasks, task, metric)) is not None
    ]


def _requests(upload: Upload) -> CheckResult | None:
    """Go by the client's own counts, as the workflow does, or else by those of the result."""
    output, result = (
        upload.folder_of(ArtifactKind.AGENTIC_OUTPUT),
        upload.folder_of(ArtifactKind.AGENTIC_RESULT),
    )
    most = _max_failed_share(upload.record)
    if output and os.path.isdir(client := os.path.join(output, "aiperf_artifacts")):
        paths = _files(client, _CLIENT_SUMMARY) + _files(client, f"*/{_CLIENT_SUMMARY}")
        if not paths:
            return CheckResult(FAILED, "the client wrote no summary of its requests", client)
        counts = _read_json(paths[0])
        good = _number(counts, "request_count", "avg") or 0
        bad = _number(counts, "error_request_count", "avg") or 0
        total = _number(counts, "completed_request_count", "avg") or good + bad
        return _failed_share(good, bad, total, most, paths[0])
    for path in _files(result, "*.json") if result else ():
        counts = _read_json(path)
        if (successful := _number(counts, "num_requests_successful")) is not None:
            # The total also has the requests of the warm-up, so it is only the second choice.
            errors = _number(counts, "request_accounting", "records_error_dropped")
            if errors is None:
                errors = max((_number(counts, "num_requests_total") or 0) - successful, 0)
            return _failed_share(successful, errors, successful + errors, most, path)
    return None


def _failed_share(good: float, bad: float, total: float, most: float, path: str) -> CheckResult:
    if not good:
        return CheckResult(FAILED, "no request succeeded", path)
    if bad / total > most:
        return CheckResult(FAILED, f"{bad / total:.1%} of the requests failed, and {most:.0%} may", path)
    return CheckResult(PASSED)


def _max_failed_share(record: Stored) -> float:
    try:
        return float(record.text("variables", "AIPERF_FAILED_REQUEST_THRESHOLD"))
    except ValueError:
        return _USUAL_MAX_FAILED_SHARE


def _files(folder: str, pattern: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), pattern))))


def _read_json(path: str) -> Stored:
    try:
        return Stored(json.loads(read_bytes(path)))
    except (ValueError, RecursionError) as error:
        raise InvalidFile(path, f"not valid JSON: {error}") from None


def _number(data: Stored, *keys: str) -> float | None:
    """Return a count or a score. JSON can also hold NaN, infinity and numbers of any length."""
    whole = data.get(int, *keys)
    value = data.get(float, *keys) if whole is None else whole
    return value if value is not None and 0 <= value < _TOO_LARGE else None
