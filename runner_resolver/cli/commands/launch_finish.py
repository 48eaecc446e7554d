"""`launch finish`: the library's last step. It is a process of its own, since the planner may be dead."""

from __future__ import annotations

from runner_resolver.cli.invocation import Invocation
from runner_resolver.record import uploads


def finish(call: Invocation) -> int:
    call.job().require("GITHUB_WORKSPACE", "what a launch leaves for upload")
    call.warnings += uploads.finish(call.environment, call.arguments.has("--pack"))
    return 0
