"""The variables that a launch cannot do without. A refusal names all that are missing, not the first."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.job import Job

_OF_EVERY_JOB = ("FRAMEWORK", "MODEL_PREFIX", "PRECISION", "MODEL", "IMAGE")
# A workflow's runner sets these, and a dry run does without them.
_OF_THE_RUNNER = ("RUNNER_NAME", "GITHUB_WORKSPACE", "RESULT_FILENAME")


def require_job(job: Job, is_dry: bool) -> None:
    """The launcher has not said yet what kind of job this is, so a refusal adds what that may need."""
    missing = _unset(job, *_OF_EVERY_JOB, *(() if is_dry else _OF_THE_RUNNER))
    if missing in ([], ["RESULT_FILENAME"]):  # The launcher may still set that one.
        return
    for_srt = _unset_for_srt(job)
    hints = [f"a job through srt-slurm also needs {', '.join(for_srt)}"] if for_srt else []
    if not job.is_on("IS_MULTINODE"):
        is_single_node = job.raw("TP") or job.raw("GPU_COUNT")
        hints = [] if is_single_node else ["a job on one node also needs TP", *hints]
    raise NoAnswer("; ".join([_not_set(missing), *hints]))


def require_srt_job(job: Job) -> None:
    if missing := _unset_for_srt(job):
        raise NoAnswer(_not_set(missing))


def unset_in_dry_run(job: Job) -> list[str]:
    """Return what a dry run does without, although the real launch would be refused."""
    return _unset(job, *_OF_THE_RUNNER)


def _unset_for_srt(job: Job) -> list[str]:
    missing = [] if job.is_on("IS_MULTINODE") or job.raw("SRT_RECIPE") else ["IS_MULTINODE=true"]
    has_recipe = any(map(job.raw, ("CONFIG_FILE", "EVAL_CONFIG_FILE", "SRT_RECIPE")))
    return missing if has_recipe else [*missing, "CONFIG_FILE"]


def _unset(job: Job, *names: str) -> list[str]:
    return [name for name in names if not job.raw(name)]


def _not_set(names: list[str]) -> str:
    return f"{'variable is' if len(names) == 1 else 'variables are'} not set: {', '.join(names)}"
