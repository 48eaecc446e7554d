"""`launch run`."""

from __future__ import annotations

from runner_resolver.base.errors import UsageError
from runner_resolver.cli.by_hand import run_by_hand
from runner_resolver.cli.checkouts import launchers_of_masters
from runner_resolver.cli.invocation import Invocation
from runner_resolver.plan.launchers import inspect, launcher_path


def run(call: Invocation) -> int:
    if not call.arguments.has("--key"):
        raise UsageError("launch run needs --key KEY; `list jobs` shows the keys")
    variables = call.job().variables()
    launcher = inspect(launcher_path(launchers_of_masters(call), variables["RUNNER_NAME"]))
    return run_by_hand(call, launcher, variables)
