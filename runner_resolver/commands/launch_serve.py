"""`launch serve`: the planner that the library starts for a launch. It lives as long as the launcher."""

from __future__ import annotations

import os
import select
from collections.abc import Callable, Iterator
from functools import partial

from runner_resolver.base.errors import ResolverError, UsageError
from runner_resolver.commands.invocation import Invocation
from runner_resolver.launch import wire
from runner_resolver.launch.conversation import Conversation
from runner_resolver.launch.declared import Surroundings
from runner_resolver.lookup.probe import DEFAULT_TIMEOUT, disk_probe

_CALLS, _ANSWERS = 0, 1
_WATCH_SECONDS = 0.25


def serve(call: Invocation) -> int:
    if os.isatty(_CALLS):
        raise UsageError("`launch serve` is for the launchers' library; `plan` shows a job's launch")
    environment = call.environment
    launcher = environment.get("RESOLVER_LAUNCHER_PID", "")
    is_real = environment.get("DRY_RUN", "") in ("", "0") and launcher.isdecimal()
    # Without a workspace the launch is refused, and its record has no place.
    if is_real and os.path.isdir(environment.get("GITHUB_WORKSPACE", "")):
        wire.serve(_calls(int(launcher)), _recorded(call), _ANSWERS)
    else:
        wire.serve(_calls(None), _conversation(call).hear, _ANSWERS)
    return 0


def _conversation(call: Invocation) -> Conversation:
    return Conversation(Surroundings(call.config(), disk_probe(call.timeout())))


def _calls(launcher: int | None) -> Iterator[wire.Call]:
    """The children of a launcher that is killed keep the pipe open, so its process is watched too."""
    reader = wire.Reader()
    while True:
        if launcher and not select.select([_CALLS], [], [], _WATCH_SECONDS)[0]:
            try:
                os.kill(launcher, 0)
            except OSError:
                return
        elif chunk := os.read(_CALLS, 1 << 16):
            for heard in reader.feed(chunk):
                yield heard
                if heard.name == "finish":
                    return
        else:
            return


def _recorded(call: Invocation) -> Callable[[wire.Call], list[str]]:
    # A dry run needs none of this, and must stay quick.
    from runner_resolver.launch.journal import Journal

    planner: Conversation | ResolverError
    try:
        planner, seconds = _conversation(call), call.timeout()
    except ResolverError as error:
        planner, seconds = error, DEFAULT_TIMEOUT
    return Journal(planner, call.environment, partial(_check_power, call), seconds).hear


def _check_power(call: Invocation, logs: str, producer: str) -> tuple[str, str]:
    from runner_resolver.commands import launch_report, power_report

    checked = power_report.check(call, logs, producer, call.job().is_on("IS_AGENTIC"))
    launch_report.add_to_summary(call, checked.markdown)
    return checked.verdict, checked.text
