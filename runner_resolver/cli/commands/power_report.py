"""`power report`."""

from __future__ import annotations

import re

from runner_resolver.base.errors import UsageError
from runner_resolver.base.files import write_atomically
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show
from runner_resolver.power import chart
from runner_resolver.power.artifact import is_agentic
from runner_resolver.power.logs import Logs
from runner_resolver.power.report import NOT_CHECKED, read_report


def report(call: Invocation) -> int:
    logs, job = Logs(call.arguments.operands[0]), call.job()
    wants_json = call.arguments.format == "json"
    # The manifest's word counts only where the job does not say that it is fixed-sequence.
    if is_agentic(logs) and (job.is_on("IS_AGENTIC") or not job.get("IS_AGENTIC")):
        if call.arguments.has("--svg"):
            call.warnings.append("no picture is drawn of an artifact that is not checked")
        if wants_json:
            call.print_json({"results": [], "not_checked": "agentic"})
        else:
            show(call, NOT_CHECKED)
        return 0
    with call.progress("reading samples") as update:
        found = read_report(logs, _expected_producer(call), update)
    if wants_json:
        call.print_json(found.as_json())
    else:
        show(call, found.page())
    if path := call.arguments.get("--svg"):
        write_atomically(path, chart.draw(found.artifact, f"GPU power: {found.verdict} artifact").encode())
    return int(not found.is_valid)


def _expected_producer(call: Invocation) -> str | None:
    if given := call.arguments.get("--producer-sha"):
        if not re.fullmatch("[0-9a-f]{40}", given):
            raise UsageError(f"--producer-sha must be 40 lower-case hex digits, not {given!r}")
        return given
    site = call.site() if call.job().get("RUNNER_NAME") else call.optional_site()
    return site.facts.power.producer_commit if site and site.facts.power else None
