"""`stage model`."""

from __future__ import annotations

import os
import time
from typing import Any

from runner_resolver.base.errors import NoAnswer, UsageError, printable
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.storage_options import at_once, machines_of
from runner_resolver.node.space import size_text
from runner_resolver.node.staging import WANTED, Survey, put, survey
from runner_resolver.node.transfer import Source
from runner_resolver.storage.model_places import source_of, target_of
from runner_resolver.storage.remote.machines import FAILED, HERE, Busy, Failure, Machines

# A copy reports twice a second, but judging it on a cold network filesystem is silent.
_SILENCE_SECONDS = 300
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

    looks = machines.each(lambda name: machines.look(name, [(survey, target, source)])[0], names)
    outcomes = dict(zip(names, map(_outcome, looks)))
    if arguments.format == "text":
        size = size_text(source.size) if source.size else "unknown size"
        call.print(printable(f"{source.label} ({size}) -> {target}"))
        for name, outcome in outcomes.items():
            call.print(_line(name, outcome))
    if not arguments.has("--dry-run"):
        wanted = [name for name in names if outcomes[name].state == WANTED]
        outcomes |= _copy(call, machines, wanted, target, source, parallel)

    if arguments.format == "json":
        rows = [{"machine": name, **outcome._asdict()} for name, outcome in outcomes.items()]
        call.print_json({"source": source.label, "bytes": source.size, "path": target, "machines": rows})
    if failed := [name for name in names if outcomes[name].state == FAILED]:
        why = f": {outcomes[HERE].text}" if failed == [HERE] else f" on {','.join(failed)}"
        raise NoAnswer(f"{target} is not staged{why}")
    return 0


def _outcome(result: Any) -> Survey:
    if isinstance(result, Busy):
        return Survey(WANTED, "it is busy, so what it holds is not known yet")
    return Survey(FAILED, str(result)) if isinstance(result, Failure) else Survey(*result)


def _line(machine: str, outcome: Survey) -> str:
    return printable(f"{machine}: {outcome.state}: {outcome.text}")


def _copy(
    call: Invocation, machines: Machines, names: list[str], target: str, source: Source, parallel: int
) -> dict[str, Survey]:
    done, total, logged_at = dict.fromkeys(names, 0), source.size * len(names), time.monotonic()

    def one(name: str) -> Survey:
        def on_event(event: dict[str, Any]) -> None:
            nonlocal logged_at
            done[name] = min(event.get("done", done[name]), source.size)
            update(sum(done.values()), total)
            if not os.isatty(2) and time.monotonic() - logged_at > _LOG_SECONDS:
                logged_at = time.monotonic()
                call.tell(f"staging: {size_text(sum(done.values()))} of {size_text(total)}")

        silence = max(_SILENCE_SECONDS, machines.timeout)
        try:
            outcome = Survey(*machines.call(name, (put, target, source, machines.wait), on_event, silence))
        except Failure as error:
            outcome = Survey(FAILED, str(error))
        done[name] = source.size
        if call.arguments.format == "text":
            call.print("\r" * os.isatty(1) + _line(name, outcome))
        return outcome

    with call.progress("staging") as update:
        return dict(zip(names, map(_outcome, machines.each(one, names, parallel))))
