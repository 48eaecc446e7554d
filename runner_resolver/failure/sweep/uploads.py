"""Puts together the artifacts that one run of a job has uploaded."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.failure.sweep import tarballs
from runner_resolver.failure.sweep.artifacts import ArtifactKind, DownloadedArtifact
from runner_resolver.record.record import UNFINISHED, Stored

_OF_EVAL_ONLY = (ArtifactKind.EVAL_SERVER_LOGS, ArtifactKind.EVAL_GPU_METRICS)
_OF_BENCHMARK = (
    ArtifactKind.RESULT,
    ArtifactKind.AGENTIC_RESULT,
    ArtifactKind.POWER_AUDIT,
    ArtifactKind.GPU_METRICS,
    ArtifactKind.SERVER_LOGS,
)


class Upload(NamedTuple):
    """`is_eval` says that the job ran only an eval. Such a job has the same name as its benchmark."""

    artifacts: list[DownloadedArtifact]
    is_eval: bool

    @property
    def main(self) -> DownloadedArtifact:
        """Return the artifact with the final record, or else the one that tells most."""

        def worth(artifact: DownloadedArtifact) -> tuple[bool, ...]:
            record, is_tarball = artifact.record, artifact.source.endswith(tarballs.SUFFIXES)
            is_logs = bool(artifact.logs) and artifact.kind != ArtifactKind.AGENTIC_OUTPUT
            return bool(record.data), record.outcome != UNFINISHED, is_logs, is_tarball

        return max(self.artifacts, key=worth)

    @property
    def record(self) -> Stored:
        return self.main.record

    @property
    def is_multinode(self) -> bool:
        return (
            self.has(ArtifactKind.MULTINODE_LOGS) or self.record.text("variables", "IS_MULTINODE") == "true"
        )

    @property
    def is_surely_a_job(self) -> bool:
        """A download can also hold tarballs of other things."""
        is_other_tarball = self.main.kind == ArtifactKind.OTHER and self.main.source.endswith(
            tarballs.SUFFIXES
        )
        return bool(self.record.data or self.main.name) or not is_other_tarball

    def has(self, *kinds: ArtifactKind) -> bool:
        return any(artifact.kind in kinds for artifact in self.artifacts)

    def folder_of(self, kind: ArtifactKind) -> str | None:
        return next((one.folder for one in self.artifacts if one.kind == kind and not one.is_zipped), None)

    def logs(self) -> list[str]:
        """An agentic job's output has its logs a second time."""
        own = [one.logs for one in self.artifacts if one.logs and one.kind != ArtifactKind.AGENTIC_OUTPUT]
        return list(dict.fromkeys(own or [one.logs for one in self.artifacts if one.logs]))


def group_uploads(artifacts: list[DownloadedArtifact]) -> Iterator[Upload]:
    """An artifact that was downloaded twice is in the same upload as its copy."""
    for namesakes in grouped((_name(artifact), artifact) for artifact in artifacts).values():
        for is_eval, of_job in _evals_apart(namesakes).items():
            yield from (Upload(of_launch, is_eval) for of_launch in _launches_apart(of_job))


def _name(artifact: DownloadedArtifact) -> object:
    return artifact.name or _launch(artifact.record) or os.path.realpath(artifact.source)


def _launch(record: Stored) -> tuple[str, ...]:
    """Return what tells a launch from every other, if its record has that."""
    started = [stage.text("started") for stage in record.each("stages")[:1] if stage.text("started")]
    return (*started, record.text("cluster"), record.text("job", "id")) if started else ()


def _evals_apart(artifacts: list[DownloadedArtifact]) -> dict[bool, list[DownloadedArtifact]]:
    """A benchmark and its eval upload under one name if they get the same runner."""
    of_eval = list(filter(_is_of_eval, artifacts))
    of_benchmark = list(filter(_is_of_benchmark, artifacts))
    scores = [one for one in artifacts if one.kind == ArtifactKind.EVAL_RESULT and not _is_of_benchmark(one)]
    # A benchmark may also end with an eval of its own, and then the scores are no other job's.
    had_no_eval = any(one.record.text("variables", "RUN_EVAL") == "false" for one in of_benchmark)
    if of_eval or had_no_eval or not of_benchmark:
        of_eval += scores
    # Either of them can have uploaded the rest.
    is_only_eval = bool(of_eval) and not of_benchmark
    return grouped((is_only_eval or one in of_eval, one) for one in artifacts)


def _is_of_eval(artifact: DownloadedArtifact) -> bool:
    return artifact.kind in _OF_EVAL_ONLY or artifact.record.text("variables", "EVAL_ONLY") == "true"


def _is_of_benchmark(artifact: DownloadedArtifact) -> bool:
    has_variables = bool(artifact.record.get(dict, "variables"))
    return (artifact.kind in _OF_BENCHMARK or has_variables) and not _is_of_eval(artifact)


def _launches_apart(artifacts: list[DownloadedArtifact]) -> list[list[DownloadedArtifact]]:
    """Two attempts on one runner have one name too. Other artifacts go with the record beside them."""
    launches = list(grouped((_launch(one.record), one) for one in artifacts if one.record.data).values())
    for artifact in artifacts:
        if launches and not artifact.record.data:
            download = os.path.dirname(artifact.folder)
            beside = [launch for launch in launches if os.path.dirname(launch[0].folder) == download]
            for launch in beside or launches:
                launch.append(artifact)
    return launches or [artifacts]
