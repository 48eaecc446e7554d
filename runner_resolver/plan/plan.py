"""The plan of one launch: all that it will do, or why it will not start."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from runner_resolver.base.findings import ERROR, Finding, has_errors
from runner_resolver.config.values import Place
from runner_resolver.lookup.models import Choice
from runner_resolver.lookup.site import Site
from runner_resolver.recipe.changes import Edit
from runner_resolver.recipe.submitted import Submission
from runner_resolver.recipe.variants import Recipe
from runner_resolver.record.secrets import Secrets

SRT_SLURM, PYXIS, DOCKER, SCRIPT = "srt-slurm", "pyxis", "docker", "script"


class Origin(NamedTuple):
    """A line of a launcher or of the config."""

    path: str
    line: int | None


class How(NamedTuple):
    """How the library runs a step: as a child that a signal stops, unless `via` has the words before it.

    `deadline` names the variable that holds the seconds of each try. A try that fails `leaves` a path, which
    is removed before the next. With `shows_itself`, the function of `via` settles the words and prints them.
    """

    deadline: str | None = None
    tries: int = 1
    leaves: str = ""
    via: tuple[str, ...] | None = None
    shows_itself: bool = False


IN_SHELL = How(via=())
OPEN_ENDED = How()
ONCE = How("LAUNCHER_STEP_SECONDS")
RETRIED = How("LAUNCHER_STEP_SECONDS", tries=3)
ASKS_SLURM = How("LAUNCHER_SLURM_SECONDS", tries=3)
# An import makes its own tries, and a large image takes long.
IMPORTS = How("LAUNCHER_IMPORT_SECONDS")


class Step(NamedTuple):
    """One command. `source` is set for one that the launcher itself names: the functions that it uses."""

    stage: str
    words: tuple[str, ...]
    how: How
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


class Checkpoint(NamedTuple):
    """The weights that a job loads.

    A fallback `is_downloaded`, whatever is there already. A script leaves a folder in the staging directory
    alone if that holds anything, so such a folder `is_filled` only if it has no weights.
    """

    path: str
    is_downloaded: bool = False
    is_filled: bool = False

    def is_still_to_come(self, has_no_weights: bool) -> bool:
        """Say whether the job is meant to download a checkpoint that is not whole."""
        return self.is_downloaded or (self.is_filled and has_no_weights)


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
    patches: Sequence[tuple[str, str]]
    clone: str
    options: Sequence[str]
    submission: Submission
    edits: list[Edit]
    changes: dict[str, Any]
    submitted: Recipe | None
    settings: dict[str, Any]
    site: Site


class Heard(NamedTuple):
    """A call of the launcher. The trail of its `site` holds the decisions that it led to."""

    origin: Origin
    words: tuple[str, ...]
    site: Site | None


class Reason(NamedTuple):
    """One line of `explain`: a call of the launcher, or with `is_nested` a decision that it led to."""

    origin: Origin
    text: str
    is_nested: bool


class Plan:
    """A refused launch has as much of a plan as could be worked out."""

    def __init__(self, *findings: Finding) -> None:
        self.findings = list(findings)
        self.exit_code = 1
        self.cluster: str | None = None
        self.workload: str | None = None
        self.kind: str | None = None
        self.model_path: str | None = None
        # What the config gave, and what the job loads. A launcher or a recipe can make them differ.
        self.choice: Choice | None = None
        self.checkpoint: Checkpoint | None = None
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
        self.programs: list[str] = []
        self.steps: list[Step] = []
        self.heard: list[Heard] = []
        # The job on its cluster, as it was when the checkpoint was chosen.
        self.site: Site | None = None
        # Every row of the launcher's revision table that this job reached.
        self.revisions: list[Revision] = []
        self.secrets = Secrets({})

    @property
    def ok(self) -> bool:
        return not has_errors(self.findings)

    @property
    def reasons(self) -> list[Reason]:
        return list(self._reasons())

    def _reasons(self) -> Iterator[Reason]:
        """A decision is told once, where it was first made."""
        told: set[tuple[Place | None, str]] = set()
        for origin, words, site in self.heard:
            yield Reason(origin, self.shown(words), is_nested=False)
            if site:
                for place, text in (note for note in site.trail if note not in told):
                    told.add((place, text))
                    line = place.line if place else None
                    yield Reason(Origin(site.config.origin, line), self.hide(text), is_nested=True)

    def report(self, *findings: Finding) -> None:
        self.findings += [finding for finding in dict.fromkeys(findings) if finding not in self.findings]

    def need(self, *programs: str) -> None:
        self.programs = list(dict.fromkeys([*self.programs, *programs]))

    def shown(self, words: Sequence[str]) -> str:
        return shlex.join(self.secrets.hide_in(words))

    def hide(self, text: str) -> str:
        return self.secrets.hide(text)

    def as_json(self) -> dict[str, Any]:
        srt = self.srt_slurm
        data = {
            "ok": self.ok,
            "findings": [finding.as_json() for finding in self.findings],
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
        "options": list(srt.options),
        "recipe": srt.submission.argument,
        "recipe_source": srt.submission.source,
        "edits": srt.changes,
        "settings": srt.settings,
    }
