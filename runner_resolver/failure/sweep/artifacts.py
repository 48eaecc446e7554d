"""Finds what jobs have uploaded. `gh run download` gives each artifact a folder of its name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.failure.sweep import tarballs
from runner_resolver.record import record as records
from runner_resolver.record.names import LOGS, TARBALL
from runner_resolver.record.record import Stored


class ArtifactKind(Enum):
    """What InferenceX's benchmark workflows upload. Each name is one of these, and then RESULT_FILENAME.

    The first that fits counts.
    """

    AGENTIC_RESULT = "bmk_agentic_"
    RESULT = "bmk_"
    AGENTIC_OUTPUT = "agentic_"
    POWER_AUDIT = "power_audit_"
    GPU_METRICS = "gpu_metrics_"
    SERVER_LOGS = "server_logs_"
    MULTINODE_LOGS = "multinode_server_logs_"
    EVAL_GPU_METRICS = "eval_gpu_metrics_"
    EVAL_SERVER_LOGS = "eval_server_logs_"
    EVAL_RESULT = "eval_"
    # A record, a tarball or a server's log in a folder with any other name.
    OTHER = ""


_OF_LOGS = (
    ArtifactKind.SERVER_LOGS,
    ArtifactKind.MULTINODE_LOGS,
    ArtifactKind.EVAL_SERVER_LOGS,
    ArtifactKind.OTHER,
)
# The scores of a whole sweep.
_OF_NO_JOB = "eval_results_"
# A single-node eval's result has EXP_NAME before its RESULT_FILENAME, which begins with that too.
_REPEATED_START = re.compile(r"^(.+_)(?=\1)")


class DownloadedArtifact(NamedTuple):
    """A folder, or a tarball in one.

    `name` is its job's RESULT_FILENAME, if that is known. `source` is what `launch again` takes, and `logs`
    is the folder or tarball to search, if it can have logs.
    """

    kind: ArtifactKind
    name: str
    folder: str
    source: str
    logs: str = ""
    record: Stored = Stored()
    is_zipped: bool = False


def find_artifacts(folders: Sequence[str], damage: list[str]) -> list[DownloadedArtifact]:
    """What cannot be read is added to `damage`."""
    found = [artifact for folder in folders for artifact in _walk(os.path.normpath(folder), damage)]
    names = {
        artifact.name for artifact in found if artifact.name and artifact.kind != ArtifactKind.EVAL_RESULT
    }
    return [artifact._replace(name=_name_of_job(artifact, names)) for artifact in found]


def _walk(top: str, damage: list[str]) -> Iterator[DownloadedArtifact]:
    def unread(error: OSError) -> None:
        damage.append(f"{error.filename}: {error.strerror}")

    for folder, below, files in os.walk(top, onerror=unread):
        below[:] = sorted(name for name in below if not name.startswith(records.EARLIER_ATTEMPT))
        # The folder of a whole download may have any name, such as eval_run.
        is_download = any(
            _split(name)[0] not in (ArtifactKind.OTHER, ArtifactKind.EVAL_RESULT) for name in below
        )
        kind, name = (
            (ArtifactKind.OTHER, "") if is_download else _split(os.path.basename(os.path.abspath(folder)))
        )
        if kind in _OF_LOGS:
            for file in sorted(files):
                yield from _packed(kind, name, os.path.join(folder, file), damage)
        if artifact := _unpacked(kind, name, folder, files, damage):
            yield artifact
            below[:] = [one for one in below if is_download and one != LOGS]


def _split(artifact_name: str) -> tuple[ArtifactKind, str]:
    kind = next(kind for kind in ArtifactKind if artifact_name.startswith(kind.value))
    if kind == ArtifactKind.OTHER or artifact_name.startswith(_OF_NO_JOB):
        return ArtifactKind.OTHER, ""
    return kind, artifact_name.removeprefix(kind.value)


def _packed(kind: ArtifactKind, name: str, path: str, damage: list[str]) -> Iterator[DownloadedArtifact]:
    folder, file = os.path.split(path)
    if file.endswith(".zip"):
        damage.append(f"{path}: not read, since it is still a zip; unpack it into a folder of that name")
        if kind == ArtifactKind.OTHER:
            folder = path.removesuffix(".zip")
            kind, name = _split(os.path.basename(folder))
        if kind != ArtifactKind.OTHER:
            yield DownloadedArtifact(kind, name, folder, path, is_zipped=True)
    elif file.endswith(tarballs.SUFFIXES):
        if not os.path.isfile(path):
            damage.append(f"{path}: not a regular file")
            return
        record = _slim(tarballs.record_in(path, damage) or Stored())
        name = record.text("variables", "RESULT_FILENAME") or name
        yield DownloadedArtifact(
            ArtifactKind.MULTINODE_LOGS if file == TARBALL else kind, name, folder, path, path, record
        )


def _unpacked(
    kind: ArtifactKind, name: str, folder: str, files: list[str], damage: list[str]
) -> DownloadedArtifact | None:
    for place in (folder, os.path.join(folder, LOGS)):
        path = os.path.join(place, records.NAME)
        if record := _record_at(path, damage):
            name = record.text("variables", "RESULT_FILENAME") or name
            return DownloadedArtifact(kind, name, folder, path, place, record)
    if kind == ArtifactKind.OTHER and "server.log" not in files:
        return None
    # Their tarball is an artifact by itself.
    has_logs = kind in (*_OF_LOGS, ArtifactKind.AGENTIC_OUTPUT) and files != [TARBALL]
    return DownloadedArtifact(kind, name, folder, folder, folder if has_logs else "")


def _record_at(path: str, damage: list[str]) -> Stored | None:
    try:
        if os.path.isfile(path):
            return _slim(records.read_file(path))
        if os.path.lexists(path):
            damage.append(f"{path}: not a regular file")
    except InvalidFile as error:
        damage.append(str(error))
    return None


def _slim(record: Stored) -> Stored:
    """The steps are most of a record, and a sweep has thousands of records."""
    record.data.pop("steps", None)
    return record


def _name_of_job(artifact: DownloadedArtifact, known: set[str]) -> str:
    """An artifact's name may only end with its job's. The job's other artifacts tell where that begins."""
    if artifact.name and (artifact.kind != ArtifactKind.EVAL_RESULT or artifact.record.data):
        return artifact.name
    whole = os.path.basename(artifact.folder)
    endings = (whole[separator.end() :] for separator in re.finditer("[_-]", whole))
    return next((ending for ending in endings if ending in known), _REPEATED_START.sub("", artifact.name))
