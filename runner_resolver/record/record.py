"""LOGS/launch.json: a launch's plan, with what happened. docs/tracing.md describes the fields."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from runner_resolver import __version__
from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import read_bytes, write_atomically
from runner_resolver.record.secrets import Secrets

NAME = "launch.json"
# New fields keep the version. It changes only if a field's meaning does.
VERSION = 1
# Folders of LOGS with this prefix hold what a requeued job's earlier attempts left.
EARLIER_ATTEMPT = "attempt-"

SUCCEEDED = "succeeded"
FAILED = "failed"
REFUSED = "refused"
CANCELLED = "cancelled"
UNFINISHED = "unfinished"

T = TypeVar("T")


def utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


@dataclass
class SlurmJob:
    id: str
    state: str | None = None
    exit_code: int | None = None
    reason: str | None = None
    nodes: str | None = None
    attempts: int = 1
    cancelled_by_launcher: bool = False


@dataclass
class Stage:
    name: str
    started: str
    seconds: float = 0


@dataclass
class Setback:
    stage: str | None
    message: str


@dataclass
class Record:
    """What is known of a launch so far. `status` is None until the launcher ends."""

    plan: Mapping[str, Any]
    config_sha256: str | None = None
    commit: str | None = None
    identities: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    job: SlurmJob | None = None
    results: list[str] = field(default_factory=list)
    power_verdict: str | None = None
    failure: Setback | None = None
    signal: str | None = None
    status: int | None = None
    stages: list[Stage] = field(default_factory=list)
    variables: Mapping[str, str] | None = None
    workspace: Mapping[str, Any] | None = None
    checkpoint: Mapping[str, Any] | None = None
    cause: Mapping[str, Any] | None = None
    _clock: float = field(default_factory=time.monotonic)

    @property
    def stage(self) -> str | None:
        return self.stages[-1].name if self.stages else None

    def begin(self, stage: str) -> None:
        """End the present stage and begin another, unless it is the same."""
        self._tick()
        if stage != self.stage:
            self.stages.append(Stage(stage, utc(time.time())))

    def fail(self, message: str) -> None:
        """Keep the first failure only, since those of the clean-up follow from it."""
        self.failure = self.failure or Setback(self.stage, message)

    def as_json(self) -> dict[str, Any]:
        self._tick()
        data = {"record_version": VERSION, **self.plan}
        data["images"] = [
            {**image, "identity": self.identities.get(image["reference"])}
            for image in data.get("images") or ()
        ]
        for key, added in {
            "srt_slurm": {"commit": self.commit},
            "power": {"verdict": self.power_verdict},
        }.items():
            data[key] = {**data[key], **added} if data.get(key) else None
        data |= {
            "config_sha256": self.config_sha256,
            "resolver_version": __version__,
            "variables": self.variables,
            "workspace": self.workspace,
            "checkpoint": self.checkpoint,
            "status": self.status,
            "signal": self.signal,
            "failure": self.failure and asdict(self.failure),
            "cause": self.cause,
            "job": self.job and asdict(self.job),
            "results": self.results,
            "stages": [{**asdict(stage), "seconds": round(stage.seconds, 2)} for stage in self.stages],
        }
        return {**data, "outcome": Stored(data).outcome}

    def text(self, secrets: Secrets) -> str:
        return json.dumps(secrets.hide_in(self.as_json()), indent=2)

    def write(self, folder: str, secrets: Secrets) -> None:
        os.makedirs(folder, exist_ok=True)
        write_atomically(os.path.join(folder, NAME), f"{self.text(secrets)}\n".encode())

    def _tick(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        if self.stages:
            self.stages[-1].seconds += self._clock - before


class Stored:
    """A record as it was read, or a part of one. A field that is absent or of a wrong type is None."""

    def __init__(self, data: object = None) -> None:
        self.data: dict[str, Any] = data if isinstance(data, dict) else {}

    def get(self, kind: type[T], *keys: str) -> T | None:
        value = self.data.get(keys[0])
        if keys[1:]:
            return Stored(value).get(kind, *keys[1:])
        return value if type(value) is kind else None

    def text(self, *keys: str) -> str:
        """Return a word or a whole number for people, or nothing."""
        number = self.get(int, *keys)
        return self.get(str, *keys) or ("" if number is None else str(number))

    def each(self, key: str) -> list[Stored]:
        return [Stored(item) for item in self.get(list, key) or ()]

    @property
    def outcome(self) -> str:
        status = self.get(int, "status")
        if self.get(bool, "ok") is False:
            return REFUSED
        if status is None:
            return UNFINISHED
        if status == 0:
            return SUCCEEDED
        return CANCELLED if self.text("signal") else FAILED


def read(folder: str) -> Stored:
    path = os.path.join(folder, NAME)
    if not os.path.isfile(path):
        raise InvalidFile(path, "there is no such file")
    return read_file(path)


def read_file(path: str) -> Stored:
    return parse(read_bytes(path), path)


def parse(content: bytes, path: str) -> Stored:
    try:
        record = Stored(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise InvalidFile(path, f"not valid JSON: {error}") from None
    if record.data.get("status", "") is not None and record.get(int, "status") is None:
        raise InvalidFile(path, "not the record of a launch, whose status is a whole number or null")
    if (version := record.data.get("record_version", VERSION)) != VERSION:
        raise InvalidFile(path, f"its version is {version!r:.20}, and this resolver reads version {VERSION}")
    return record
