"""The plan of one launch: all that it will do, or why it will not start."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.base.findings import ERROR, Finding, has_errors
from runner_resolver.launch.secrets import Secrets
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.submitted import Submission
from runner_resolver.recipe.changes import Edit
from runner_resolver.recipe.variants import Recipe

SRT_SLURM, PYXIS, DOCKER, SCRIPT = "srt-slurm", "pyxis", "docker", "script"
# How the library runs a step: as a child that a signal stops, or in the launcher's own shell.
AS_CHILD = ("common::step",)
IN_SHELL = ()


class Origin(NamedTuple):
    """A line of a launcher or of the config."""

    path: str
    line: int | None


class Step(NamedTuple):
    """One command. `call` is the index of the launcher's call that runs it, `via` the words before it.

    `source` is set for a command that the launcher itself names: the text of the functions that it uses.
    """

    call: int
    stage: str
    words: tuple[str, ...]
    via: tuple[str, ...] = AS_CHILD
    source: str | None = None

    @property
    def is_own(self) -> bool:
        return self.source is not None

    @property
    def text(self) -> str:
        """All that the step says: its words, and the functions behind them."""
        return " ".join([*self.words, self.source or ""])


class Image(NamedTuple):
    """`how` is the config's `import`. An image that pyxis, Docker or a script pulls has no file.

    `import_arguments` are those of import_image.sh, and none for an image that is never imported.
    """

    reference: str
    file: str | None
    uri: str
    how: str
    import_arguments: tuple[str, ...] = ()


class Placement(NamedTuple):
    partition: str | None
    account: str | None
    time_limit: str | None


class PlannedPower(NamedTuple):
    producer_commit: str
    exporter_image: str


class Revision(NamedTuple):
    """A checkout of srt-slurm. With `commit`, the job stops unless that is what `ref` gives."""

    url: str
    ref: str
    commit: str | None
    origin: Origin


class SrtJob(NamedTuple):
    """`submitted` is the recipe with its edits, where it can be read before the clone exists."""

    revision: Revision
    patches: list[list[str]]
    clone: str
    options: list[str]
    submission: Submission
    edits: list[Edit]
    changes: dict[str, Any]
    submitted: Recipe | None
    settings: dict[str, Any]


class Reason(NamedTuple):
    """One line of `explain`: a call of the launcher, or with `is_nested` a decision that it led to."""

    origin: Origin
    text: str
    is_nested: bool


class Plan:
    """A refused launch has as much of a plan as could be worked out."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.exit_code = 1
        self.cluster: str | None = None
        self.workload: str | None = None
        self.kind: str | None = None
        self.model_path: str | None = None
        self.images: list[Image] = []
        self.slurm: Placement | None = None
        self.mounts: dict[str, str] | None = None
        # The variables that keep the job's value in a pyxis container, even if its image sets them.
        self.container_env: list[str] | None = None
        self.script: str | None = None
        self.srt_slurm: SrtJob | None = None
        self.power: PlannedPower | None = None
        self.environment: dict[str, str] = {}
        # The variables that the job came with, and that the launch takes away.
        self.unset: list[str] = []
        self.exports: dict[int, dict[str, str]] = {}
        self.programs: list[str] = []
        self.steps: list[Step] = []
        self.reasons: list[Reason] = []
        # The job on its cluster, as it was when the checkpoint was chosen.
        self.site: Site | None = None
        # Every row of the launcher's revision table that this job reached.
        self.revisions: list[Revision] = []
        self.secrets = Secrets({})

    @property
    def ok(self) -> bool:
        return not has_errors(self.findings)

    def add(self, call: int, stage: str, *words: str, via: tuple[str, ...] = AS_CHILD) -> None:
        self.steps.append(Step(call, stage, words, via))

    def export(self, call: int, **values: str) -> None:
        """Add variables that the library exports before the steps of a call."""
        self.environment |= values
        self.exports[call] = {**self.exports.get(call, {}), **values}

    def hide(self, text: str) -> str:
        return self.secrets.hide(text)

    def as_json(self) -> dict[str, Any]:
        srt = self.srt_slurm
        data = {
            "ok": self.ok,
            "findings": [finding._asdict() for finding in self.findings],
            "cluster": self.cluster,
            "workload": self.workload,
            "kind": self.kind,
            "model_path": self.model_path,
            "images": [
                {"reference": image.reference, "file": image.file, "import": image.how}
                for image in self.images
            ],
            "slurm": self.slurm and self.slurm._asdict(),
            "mounts": self.mounts,
            "container_env": self.container_env,
            "script": self.script,
            "srt_slurm": srt and _srt_json(srt),
            "power": self.power and self.power._asdict(),
            "environment": self.environment,
            "unset": self.unset,
            "programs": self.programs,
            "steps": [
                {"stage": step.stage, "command": list(step.words), "own": step.is_own} for step in self.steps
            ],
        }
        if errors := [finding.message for finding in self.findings if finding.severity == ERROR]:
            data["refusal"] = errors[0]
        hidden: dict[str, Any] = self.secrets.hide_in(data)
        return hidden


def _srt_json(srt: SrtJob) -> dict[str, Any]:
    return {
        "url": srt.revision.url,
        "ref": srt.revision.ref,
        "required_commit": srt.revision.commit,
        "patches": [dict(zip(("commit", "file"), patch)) for patch in srt.patches],
        "clone": srt.clone,
        "options": srt.options,
        "recipe": srt.submission.argument,
        "recipe_source": srt.submission.source,
        "edits": srt.changes,
        "settings": srt.settings,
    }
