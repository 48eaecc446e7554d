"""`explain`."""

from __future__ import annotations

import os

from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.terminal import (
    paint,
)
from runner_resolver.errors import known_names, printable
from runner_resolver.findings import ERROR
from runner_resolver.reports.explain import LOOKUPS, Explanation, usual_lookups
from runner_resolver.reports.explain import explain as explain_lookup
from runner_resolver.srt.submitted import with_power_settled


def explain(call: Invocation) -> int:
    site = with_power_settled(call.site())
    named_lookups = " ".join(call.arguments.operands).replace("power lane", "power").split()
    lookups = known_names(named_lookups, LOOKUPS, "lookup") or usual_lookups(site)
    found = [explain_lookup(site, lookup, call.arguments.get("--fallback-model-path")) for lookup in lookups]
    if call.arguments.format == "json":
        listed = [{**one._asdict(), "steps": [step._asdict() for step in one.steps]} for one in found]
        call.print_json({"cluster": site.cluster, "config": site.config.origin, "lookups": listed})
    else:
        named = call.arguments.get("--cluster") or call.arguments.get("--runner-label")
        origin = "as named" if named else f"from {site.job.describe('RUNNER_NAME')}"
        call.print(printable(f"cluster {site.cluster}, {origin}; config {site.config.origin}"))
        for one in found:
            call.print(_trail(call, os.path.basename(site.config.origin).removeprefix("built-in "), one))
    return int(any(one.refusal for one in found))


def _trail(call: Invocation, file: str, found: Explanation) -> str:
    lines = ["", paint(call, found.lookup, "title")]
    lines += [
        printable(f"  {f'{file}:{line}' if line else '':<{len(file) + 6}} {text}")
        for line, text in found.steps
    ]
    lines += [
        f"  {paint(call, '=>', 'ok')} {name}={printable(value)}" for name, value in found.answer.items()
    ]
    if found.refusal:
        lines.append(f"  {paint(call, '=> no answer:', ERROR)} {printable(found.refusal)}")
    return "\n".join(lines)
