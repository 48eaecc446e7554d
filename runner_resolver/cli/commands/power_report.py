"""`power report`."""

from __future__ import annotations

import re
from typing import NamedTuple

from runner_resolver.base.errors import UsageError, printable
from runner_resolver.base.files import write_atomically
from runner_resolver.base.findings import ERROR, WARNING
from runner_resolver.cli.commands.invocation import Invocation
from runner_resolver.cli.commands.output import markdown_text, table
from runner_resolver.power import chart
from runner_resolver.power.artifact import Artifact, is_agentic, read_artifact
from runner_resolver.power.logs import Flaw, Logs
from runner_resolver.power.results import Result, evaluate

_NOT_CHECKED = "power: not checked: this is an agentic job's artifact, which its own adapter handles"
_COLUMNS = {
    "prefill W/GPU": "prefill_avg_power_w",
    "decode W/GPU": "decode_avg_power_w",
    "total W": "avg_total_gpu_power_w",
    "total J": "total_gpu_energy_j",
    "J/query": "joules_per_successful_query",
    "J/output token": "joules_per_output_token",
}


class Checked(NamedTuple):
    """One run of the report, in both of its forms. `verdict` is "valid", "invalid" or "not checked"."""

    verdict: str
    text: str
    markdown: str


def check(call: Invocation, directory: str, producer: str | None, may_be_agentic: bool) -> Checked:
    """For a launch, which needs the verdict, its log and its step summary from one reading of the samples."""
    logs = Logs(directory)
    if may_be_agentic and is_agentic(logs):
        return Checked("not checked", _NOT_CHECKED, _NOT_CHECKED)
    artifact = read_artifact(logs, producer, lambda done, total: None)
    results = evaluate(logs, artifact)
    verdict = _verdict(results)
    return Checked(verdict.lower(), _text(call, verdict, artifact, results), _markdown(artifact, results))


def report(call: Invocation) -> int:
    logs, form = Logs(call.arguments.operands[0]), call.arguments.format
    job = call.job()
    # The manifest's word counts only where the job does not say that it is fixed-sequence.
    if is_agentic(logs) and (job.is_on("IS_AGENTIC") or not job.get("IS_AGENTIC")):
        if call.arguments.has("--svg"):
            call.warnings.append("no picture is drawn of an artifact that is not checked")
        if form == "json":
            call.print_json({"results": [], "not_checked": "agentic"})
        else:
            call.print(_NOT_CHECKED)
        return 0
    with call.progress("reading samples") as update:
        artifact = read_artifact(logs, _expected_producer(call), update)
    results = evaluate(logs, artifact)
    verdict = _verdict(results)
    valid = verdict == "valid"

    if form == "json":
        call.print_json(
            {
                "results": [result.as_json() for result in results],
                "faults": [fault._asdict() for fault in _faults(artifact, results)],
                "warnings": artifact.warnings,
                "provenance": artifact.provenance,
            }
        )
    elif form == "markdown":
        call.print(_markdown(artifact, results))
    else:
        call.print(_text(call, call.paint(verdict, "ok" if valid else ERROR), artifact, results))
    if path := call.arguments.get("--svg"):
        write_atomically(path, chart.draw(artifact, f"GPU power: {verdict.lower()} artifact").encode())
    return int(not valid)


def _verdict(results: list[Result]) -> str:
    return "INVALID" if any(result.reasons for result in results) else "valid"


def _expected_producer(call: Invocation) -> str | None:
    if given := call.arguments.get("--producer-sha"):
        if not re.fullmatch("[0-9a-f]{40}", given):
            raise UsageError(f"--producer-sha must be 40 lower-case hex digits, not {given!r}")
        return given
    site = call.site() if call.job().get("RUNNER_NAME") else call.optional_site()
    return site.facts.power.producer_commit if site and site.facts.power else None


def _faults(artifact: Artifact, results: list[Result]) -> list[Flaw]:
    faults = [fault for fault in artifact.gates if fault.code != "package_recompute_invalid"]
    faults += artifact.details
    for result in results:
        prefix = f"{result.path}: " if result.path else ""
        faults += [Flaw(code, prefix + message.removeprefix(prefix)) for code, message in result.flaws]
    return faults


def _provenance(artifact: Artifact) -> list[str]:
    return [f"{name.replace('_', ' ')}: {value}" for name, value in artifact.provenance.items()]


def _text(call: Invocation, verdict: str, artifact: Artifact, results: list[Result]) -> str:
    lines = [f"  {printable(fault.message)} [{fault.code}]" for fault in _faults(artifact, results)]
    lines += [f"  {call.paint(WARNING, WARNING)}: {printable(warning)}" for warning in artifact.warnings]
    lines += map(printable, _provenance(artifact))
    for result in results:
        if figures := [(f"  {name}", value) for name, value in result.figures.items()]:
            lines += ["", table("text", [result.path or "", ""], figures)]
        elif result.path:
            lines += ["", printable(f"{result.path}: no figures: {', '.join(result.reasons)}")]
    return f"power: {verdict}\n" + "\n".join(lines)


def _markdown(artifact: Artifact, results: list[Result]) -> str:
    rows = []
    for result in results:
        figures = [result.figures.get(key, "") for key in _COLUMNS.values()]
        rows.append([result.path or "", "no" if result.reasons else "yes", *figures])
    notes = [f"{markdown_text(fault.message)} (`{fault.code}`)" for fault in _faults(artifact, results)]
    notes += [f"Warning: {markdown_text(warning)}" for warning in artifact.warnings]
    notes += map(markdown_text, _provenance(artifact))
    drawn = table("markdown", ["result", "valid", *_COLUMNS], rows)
    return "\n".join([f"### Power: {_verdict(results)}", "", drawn, "", *(f"- {note}" for note in notes)])
