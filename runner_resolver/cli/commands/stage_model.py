"""`stage model`."""

from __future__ import annotations

import os
import time

from runner_resolver.base.errors import NoAnswer, UsageError, printable
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.storage_options import at_once, machines_of
from runner_resolver.node.space import size_text
from runner_resolver.node.staging import TO_COMPARE, WANTED, Survey
from runner_resolver.node.transfer import ModelSource
from runner_resolver.storage.model_staging import put_on, source_of, survey_on, target_of
from runner_resolver.storage.remote.machines import FAILED, HERE, Machines

_LOG_SECONDS = 30


def stage(call: Invocation) -> int:
    arguments, site, parallel = call.arguments, call.site(), at_once(call)
    if (origin := arguments.get("--from")) is None:
        raise UsageError("stage model needs --from DIR or --from hf:ID")
    target, machines = target_of(site, arguments.get("--to")), machines_of(call, site)
    if site.is_node_local(target) and not arguments.has("--nodes"):
        raise UsageError(f"{target} is node-local; name the nodes with --nodes")
    if arguments.has("--nodes") and not site.is_node_local(target):
        raise UsageError(f"{target} is shared, so one copy serves every node; leave out --nodes")
    names = machines.nodes(arguments.get("--nodes")) or [HERE]
    source, doubt = source_of(machines, origin, arguments.get("--revision"), target)
    call.warnings += [doubt] if doubt else []
    call.tell_warnings()

    outcomes = survey_on(machines, names, target, source)
    if arguments.format == "text":
        size = size_text(source.size) if source.size else "unknown size"
        call.print(printable(f"{source.label} ({size}) -> {target}"))
        for name, outcome in outcomes.items():
            call.print(_line(name, outcome))
    if not arguments.has("--dry-run"):
        wanted = [name for name in names if outcomes[name].state in (WANTED, TO_COMPARE)]
        outcomes |= _put(call, machines, wanted, target, source, parallel)

    if arguments.format == "json":
        rows = [{"machine": name, **outcome._asdict()} for name, outcome in outcomes.items()]
        call.print_json({"source": source.label, "bytes": source.size, "path": target, "machines": rows})
    if failed := [name for name in names if outcomes[name].state == FAILED]:
        why = f": {outcomes[HERE].text}" if failed == [HERE] else f" on {','.join(failed)}"
        raise NoAnswer(f"{target} is not staged{why}")
    return 0


def _line(machine: str, outcome: Survey) -> str:
    return printable(f"{machine}: {outcome.state}: {outcome.text}")


def _put(
    call: Invocation, machines: Machines, names: list[str], target: str, source: ModelSource, parallel: int
) -> dict[str, Survey]:
    logged_at = time.monotonic()

    def on_end(machine: str, outcome: Survey) -> None:
        if call.arguments.format == "text":
            call.print("\r" * os.isatty(1) + _line(machine, outcome))

    def progress(done: int, total: int) -> None:
        nonlocal logged_at
        update(done, total)
        if not os.isatty(2) and time.monotonic() - logged_at > _LOG_SECONDS:
            logged_at = time.monotonic()
            call.tell(f"staging: {size_text(done)} of {size_text(total)}")

    with call.progress("staging") as update:
        return put_on(machines, names, target, source, parallel, on_end, progress)
