"""Runs one job by hand, beside the runners' own."""

from __future__ import annotations

import hashlib
import json
import os
import signal
from collections.abc import Callable, Mapping
from typing import NoReturn

from runner_resolver.base import process
from runner_resolver.base.errors import NoAnswer
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.planning import show_plan
from runner_resolver.jobs.checkout import resolver_variables
from runner_resolver.launch.last_launch import keep_last_launch
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import disk_probe
from runner_resolver.plan.context import Inputs
from runner_resolver.plan.dry_run import plan_job
from runner_resolver.plan.launchers import Launcher
from runner_resolver.plan.plan import DOCKER, Plan
from runner_resolver.record.names import NAMED_AFTER_RUNNER

_BY_HAND = "_hand-"


def run_by_hand(
    call: Invocation,
    launcher: Launcher,
    variables: Mapping[str, str],
    preface: Callable[[Plan], None] | None = None,
) -> int:
    """Show the plan and become the launcher, with `variables` as its whole environment.

    It returns only after a dry run or a refusal.
    """
    workspace = os.path.abspath(variables["GITHUB_WORKSPACE"])
    resolver = resolver_variables(call.installation.executable, call.config())
    usual = {**variables, **resolver, "GITHUB_WORKSPACE": workspace}
    runner, name = usual["RUNNER_NAME"], _own_name(usual["RUNNER_NAME"], workspace)
    own = usual | {key: usual[key].replace(runner, name) for key in NAMED_AFTER_RUNNER if key in usual}
    inputs = Inputs(call.config(), disk_probe(call.timeout()))
    on_runner, plan = (plan_job(launcher, each, inputs, call.timeout()) for each in (usual, own))
    if on_runner.ok and _as_text(plan).replace(name, runner) != _as_text(on_runner):
        raise NoAnswer(
            f"a job by hand is named {name}, so as not to cancel one of {runner}, but under that name "
            "it would launch differently; the config or the launcher tests the runner's name or labels"
        )
    if dropped := sorted(call.environment.keys() - own.keys()):
        call.warnings.append(f"these are not this job's, so they are unset: {', '.join(dropped)}")
    if preface:
        preface(plan)
    if show_plan(call, plan) or call.arguments.has("--dry-run") or Job(own).is_on("DRY_RUN"):
        return int(not plan.ok)
    if _is_a_runners(workspace) and own.get("GITHUB_ACTIONS") != "true":
        raise NoAnswer(
            f"{workspace} is a runner's workspace, whose files a launch removes; use another clone"
        )
    if plan.kind == DOCKER:
        _require_idle_host(own, call.timeout())
    if folder := keep_last_launch(workspace, Job(own)):
        call.tell(f"what the last launch left is now in {folder}")
    call.tell_warnings()
    return _become(launcher, own)


def _become(launcher: Launcher, environment: Mapping[str, str]) -> NoReturn:
    """Ctrl-C and a lost terminal then reach the launcher itself, which cancels its job."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and Bash could not trap them.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe("bash", ["bash", "--", os.path.abspath(launcher.path)], environment)


def _own_name(runner: str, workspace: str) -> str:
    """Jobs are cancelled by name, and clones and containers are named after it, so no runner may have it.

    A workspace has one launch at a time, and so keeps one name. The runner's prefix finds the launcher and
    the cluster, and a launcher may take a port from its last digit.
    """
    place = hashlib.sha256(os.fsencode(f"{os.uname().nodename}:{os.path.realpath(workspace)}")).hexdigest()
    return f"{runner.partition(_BY_HAND)[0]}{_BY_HAND}{place[:6]}-{runner[-1]}"


def _as_text(plan: Plan) -> str:
    return json.dumps({**plan.as_json(), "findings": None})


def _is_a_runners(workspace: str) -> bool:
    """GitHub's runner checks out into ROOT/_work/NAME/NAME, and keeps its settings in ROOT/.runner."""
    above, name = os.path.split(os.path.realpath(workspace))
    marks = (f"{above}/../_PipelineMapping", f"{above}/../../.runner")
    return os.path.basename(above) == name and any(map(os.path.exists, marks))


def _require_idle_host(environment: Mapping[str, str], seconds: float) -> None:
    """No scheduler keeps two jobs on a Docker host from taking the same GPUs and port."""
    done = process.run(["docker", "ps", "--format={{.Names}}"], seconds, env=environment)
    if done.status:
        raise NoAnswer(f"cannot tell whether a job runs on this host: {os.fsdecode(done.stderr).strip()}")
    if names := os.fsdecode(done.stdout).split():
        raise NoAnswer(f"a runner's job may be using this host's GPUs; wait for: {', '.join(names)}")
