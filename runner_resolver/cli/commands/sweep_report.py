"""`sweep report`."""

from __future__ import annotations

import os

from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show
from runner_resolver.failure.sweep.outcomes import DownloadedSweep
from runner_resolver.failure.sweep.report import SweepReport
from runner_resolver.record.secrets import Secrets


def report(call: Invocation) -> int:
    """Succeed if there was a job to report on, however the sweep went."""
    folders = call.arguments.operands
    for folder in folders:
        if not os.path.isdir(folder):
            raise InvalidFile(folder, "not a directory; give the folder that `gh run download` has filled")
    sweep = DownloadedSweep(folders, call.workspace() or ".", Secrets(call.environment).hide)
    if not sweep.jobs:
        call.warnings += dict.fromkeys(sweep.damage)
        raise NoAnswer(f"there is no record or log of a job below {', '.join(folders)}")
    found = SweepReport(sweep, call.config(), call.warnings)
    if call.arguments.format == "json":
        call.print_json(found.as_json())
    else:
        show(call, found.page())
    return 0
