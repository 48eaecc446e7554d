"""`diff`."""

from __future__ import annotations

import os
import tempfile

from runner_resolver.base import git
from runner_resolver.base.errors import InvalidConfig, UsageError
from runner_resolver.base.files import may_exist
from runner_resolver.commands import diff_answers, diff_jobs
from runner_resolver.commands.checkouts import CONFIG, LAUNCHERS, checkout_at
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import paint, progress
from runner_resolver.config.data import Config
from runner_resolver.config.validate import validate
from runner_resolver.fleet.diff.answers import Change, differences
from runner_resolver.fleet.diff.jobs import Comparison, compare

_NO_CONFIG = b"labels:\n  none:\n    - none\n"
_ANY_JOB = "What the config answers for any job, also one that no master file has"
# GitHub drops a step's summary above 1 MiB.
_MAX_MARKDOWN_LINES = 300


def diff(call: Invocation) -> int:
    operands, since = call.arguments.operands, call.arguments.get("--since")
    folders = sum(map(os.path.isdir, operands))
    if len(operands) != (2 if since is None else 0):
        raise UsageError("diff needs OLD NEW, or else --since REF; see `diff --help`")
    if call.arguments.has("--config") and (folders or since is not None):
        raise UsageError(f"each checkout is compared with its own {CONFIG}, so leave --config out")
    if folders == 1:
        raise UsageError("diff compares two configs or two checkouts, not one of each")
    if since is not None:
        workspace = call.job().get("GITHUB_WORKSPACE") or "."
        new = _config_of(call, workspace)
        with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
            folder = git.export(workspace, since, scratch)
            old = _config_at(call, folder, since)
            jobs: Comparison | None = _jobs(call, (folder, old), (workspace, new))
    elif folders:
        old, new = (_config_of(call, folder) for folder in operands)
        jobs = _jobs(call, (operands[0], old), (operands[1], new))
    else:
        (old, new), jobs = map(call.named_config, operands), None
    with progress(call, "comparing") as update:
        changes = differences(old, new, update)
    _print(call, jobs, changes)
    return int(bool(changes or (jobs and jobs.groups)))


def _config_of(call: Invocation, folder: str) -> Config:
    path = os.path.normpath(os.path.join(folder, CONFIG))
    if not may_exist(path):
        raise UsageError(f"{folder!r} is not the top of a checkout: it has no {CONFIG}")
    return call.named_config(path)


def _config_at(call: Invocation, folder: str, ref: str) -> Config:
    """A pull request that adds the config, or mends it, must not fail for what it replaces."""
    path = os.path.join(folder, CONFIG)
    try:
        return call.named_config(path)
    except InvalidConfig as error:
        first = str(error).split("\n")[0].replace(f"{folder}/", f"{ref}:")
        call.warnings.append(f"the old config cannot be used, so every job counts as new: {first}")
        return validate(_NO_CONFIG, path)


def _jobs(call: Invocation, *sides: tuple[str, Config]) -> Comparison:
    old, new = (
        checkout_at(call, folder, config, os.path.normpath(os.path.join(folder, LAUNCHERS)))
        for folder, config in sides
    )
    with progress(call, "planning") as update:
        return compare(old, new, update, call.warnings.append)


def _print(call: Invocation, jobs: Comparison | None, changes: list[Change]) -> None:
    """Real jobs come first."""
    form, is_whole = call.arguments.format, call.arguments.has("--verbose")
    if form == "json":
        call.print_json(
            {**(diff_jobs.as_json(jobs) if jobs else {}), "changes": [one._asdict() for one in changes]}
        )
        return
    lines = (
        list((diff_jobs.as_markdown if form == "markdown" else diff_jobs.as_text)(jobs, is_whole))
        if jobs
        else []
    )
    *answers, total = diff_answers.as_text(changes)
    if form == "text" and (changes or not jobs):
        lines += ["", f"{_ANY_JOB}:"] if jobs else []
        lines += [*(line if line.startswith(" ") else paint(call, line, "title") for line in answers), total]
    elif changes or not jobs:
        shown = answers if is_whole else answers[:_MAX_MARKDOWN_LINES]
        shown += ["..."] if len(shown) < len(answers) else []
        # An indented block is code, whatever it holds.
        lines += ["", f"<details><summary>{_ANY_JOB}: {total}</summary>", ""]
        lines += [*(f"    {line}" for line in shown), "", "</details>"]
    call.print("\n".join(lines))
