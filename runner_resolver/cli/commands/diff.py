"""`diff`: the real jobs that launch differently, and then the answers that differ for any job."""

from __future__ import annotations

import os

from runner_resolver.base.errors import UsageError
from runner_resolver.base.page import Line
from runner_resolver.checks.diff import answers, report
from runner_resolver.checks.diff.comparison import Comparison
from runner_resolver.checks.diff.wording import Wording
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show
from runner_resolver.cli.selection import selection_of
from runner_resolver.cli.sides import Sides, compared, sides_in, sides_since
from runner_resolver.config.data import Config
from runner_resolver.jobs.selection import EVERYTHING


def diff(call: Invocation) -> int:
    operands, since = call.arguments.operands, call.arguments.get("--since")
    folders = sum(map(os.path.isdir, operands))
    if len(operands) != (2 if since is None else 0):
        raise UsageError("diff needs OLD NEW, or else --since REF; see `diff --help`")
    if since is not None:
        with sides_since(call, since) as sides:
            return _of_checkouts(call, sides)
    if folders == 1:
        raise UsageError("diff compares two configs or two checkouts, not one of each")
    if folders:
        with sides_in(call, *operands) as sides:
            return _of_checkouts(call, sides)
    if selection_of(call):
        raise UsageError("two configs have no jobs to select; compare two checkouts, or use --since REF")
    old, new = map(call.named_config, operands)
    return _show(call, old, new, None)


def _of_checkouts(call: Invocation, sides: Sides) -> int:
    selection = selection_of(call)
    *_, jobs = compared(call, sides, selection)
    if selection and jobs.untied:  # Most are the files of other jobs, which only their plans can tell.
        jobs = jobs._replace(untied=compared(call, sides, EVERYTHING)[-1].untied)
    return _show(call, sides.old.config, sides.new.config, jobs)


def _show(call: Invocation, old: Config, new: Config, jobs: Comparison | None) -> int:
    with call.progress("comparing") as update:
        changes = [] if selection_of(call) else answers.differences(old, new, update)
    if call.arguments.format == "json":
        of_jobs = report.as_json(jobs) if jobs else {}
        call.print_json({**of_jobs, "changes": [one._asdict() for one in changes]})
    elif jobs or changes:
        wording = Wording(is_whole=call.arguments.has("--verbose"))
        is_for_terminal = call.arguments.format == "text"
        page = report.jobs_page(jobs, wording, is_for_terminal) if jobs else []
        show(call, [*page, *report.answers_page(changes, wording)])
    else:
        show(call, [Line("No answer changes.")])
    return int(bool(changes or (jobs and not jobs.is_clear)))
