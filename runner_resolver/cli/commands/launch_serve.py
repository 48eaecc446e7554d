"""`launch serve`: the planner that the library starts for a launch. It lives as long as the launcher."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial

from runner_resolver.base.errors import ResolverError, UsageError
from runner_resolver.cli.invocation import Invocation
from runner_resolver.lookup.probe import DEFAULT_TIMEOUT, disk_probe
from runner_resolver.plan import wire
from runner_resolver.plan.context import Inputs
from runner_resolver.plan.conversation import Conversation, Refuser


def serve(call: Invocation) -> int:
    """Whatever is wrong with the job or the config is an answer, so a failure here is the resolver's own."""
    if os.isatty(wire.CALLS):
        raise UsageError("`launch serve` is for the launchers' library; `plan` shows a job's launch")
    planner: Conversation | Refuser
    try:
        seconds = call.timeout()
        planner = Conversation(Inputs(call.config(), disk_probe(seconds)))
    except ResolverError as error:
        planner, seconds = Refuser(error), DEFAULT_TIMEOUT
    if launcher := _real_launcher(call):
        # A dry run needs none of this, and must stay quick.
        from runner_resolver.jobs.variables import of_job
        from runner_resolver.launch import guardian
        from runner_resolver.launch.journal import Journal

        journal = Journal(planner, call.environment, partial(_check_power, call), of_job, seconds)
        guardian.serve(launcher, journal.hear, journal.take_over)
    else:
        wire.serve(_calls(), planner.hear, wire.ANSWERS)
    return 0


def _real_launcher(call: Invocation) -> int | None:
    """A launch whose DRY_RUN is misspelt, or that has no workspace, is refused without a record."""
    job = call.job()
    try:
        is_real = not job.is_on("DRY_RUN") and os.path.isdir(job.raw("GITHUB_WORKSPACE") or "")
    except ResolverError:
        return None
    launcher = job.get("RESOLVER_LAUNCHER_PID")
    return int(launcher) if is_real and launcher.isdecimal() else None


def _calls() -> Iterator[wire.Call]:
    reader = wire.Reader()
    while chunk := os.read(wire.CALLS, 1 << 16):
        for heard in reader.feed(chunk):
            yield heard
            if heard.name == wire.FINISH:
                return


def _check_power(call: Invocation, logs: str, producer: str) -> tuple[str, str]:
    from runner_resolver.cli.output import add_to_summary
    from runner_resolver.cli.render import as_text
    from runner_resolver.power.report import check_power

    verdict, page = check_power(logs, producer, call.job().is_on("IS_AGENTIC"))
    add_to_summary(call, page)
    return verdict, as_text(page)
