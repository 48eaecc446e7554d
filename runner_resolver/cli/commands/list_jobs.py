"""`list jobs`."""

from __future__ import annotations

from runner_resolver.cli import selection
from runner_resolver.cli.checkouts import benchmarks_of_masters, checkout_of_masters
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show_findings, table


def jobs(call: Invocation) -> int:
    found, unread = selection.selected_jobs(call, checkout_of_masters(call), benchmarks_of_masters(call))
    call.warnings += dict.fromkeys(selection.lacks(job) for job in found if job.gaps)
    call.warnings += map(selection.left_empty, dict.fromkeys(name for job in found for name in job.guesses))
    if call.arguments.format == "json":
        is_eval = selection.is_eval(call)
        call.print_json(
            [
                {
                    "key": job.benchmark.name,
                    "label": job.benchmark.label,
                    "env": job.on(is_eval=is_eval).variables,
                }
                for job in found
            ]
        )
    else:
        call.print(table(call.arguments.format, selection.HEADER, list(map(selection.cells, found))))
    show_findings(call, unread, stream=2)
    return int(bool(unread) or any(job.gaps for job in found))
