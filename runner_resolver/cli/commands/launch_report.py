"""`launch report`."""

from __future__ import annotations

import os

from runner_resolver.base.errors import InvalidFile, UsageError
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import add_to_summary, show
from runner_resolver.failure.diagnosis import log_files
from runner_resolver.failure.report import read_report
from runner_resolver.record import record as records
from runner_resolver.record.names import TARBALL
from runner_resolver.record.secrets import Secrets


def report(call: Invocation) -> int:
    """Succeed if there was anything to report on, however the job ended."""
    folder = call.arguments.operands[0]
    if not folder:
        raise UsageError("the name of the LOGS folder is empty; is a variable unset?")
    named = call.arguments.get("--record")
    if os.path.isfile(folder) and folder.endswith(".json"):
        named, folder = folder, os.path.dirname(folder) or "."
    is_packed = os.path.isdir(folder) and os.listdir(folder) == [TARBALL]
    if is_packed or os.path.isfile(folder):
        problem = "it holds only a tarball" if is_packed else "not a directory"
        raise InvalidFile(folder, f"{problem}; unpack the tarball, or give its folder to `sweep report`")
    try:
        record, notes = records.read_file(named) if named else records.read(folder), []
    except InvalidFile as error:
        record, notes = records.Stored(), [str(error)]
    found = read_report(record, folder, notes, Secrets(call.environment).hide)
    form = call.arguments.format
    if form == "json":
        call.print_json(found.as_json())
    elif form == "github" or (form == "text" and call.environment.get("GITHUB_ACTIONS") == "true"):
        show(call, found.page(), form="github")
        add_to_summary(call, found.page())
    else:
        show(call, found.page())
    return int(not (record.data or os.path.isdir(folder) or any(log_files(record, folder, []))))
