"""What a launcher declares about the job that a later call starts. calls.py says which call fills what."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.plan.plan import Revision, Step


class Mount(NamedTuple):
    source: str
    target: str


class Patch(NamedTuple):
    commit: str
    file: str


class Handover(NamedTuple):
    """One of Slurm's settings, and the variable from which a script of the workspace reads it."""

    setting: str
    variable: str


class Declarations(NamedTuple):
    """A field that is a plain tuple grows with each call. In any other, the last call wins."""

    after_results: tuple[Step, ...] = ()
    # One node
    script: str = ""
    mounts: tuple[Mount, ...] = ()
    exported: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    has_nvidia_gpus: bool = False
    # srt-slurm
    revision: Revision | None = None
    patches: tuple[Patch, ...] = ()
    clone: str = ""
    after_clone: tuple[Step, ...] = ()
    edits: tuple[str, ...] = ()
    has_synthetic_acceptance: bool = False
    venv_options: tuple[str, ...] = ()
    has_venv_outside_clone: bool = False
    make_targets: tuple[tuple[str, ...], ...] = ()
    apply_options: tuple[str, ...] = ()
    workload_tag: str = ""
    skips_fixed_results: bool = False
    # A script of the workspace
    handovers: tuple[Handover, ...] = ()
    take_results: Step | None = None

    def plus(self, later: Declarations) -> Declarations:
        return Declarations(*map(_joined, self, later))


def _joined(old: Any, new: Any) -> Any:
    return old + new if type(old) is tuple else new or old
