"""The verdict on a job's power artifact, and the page that shows it."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.base.findings import ERROR, Progress
from runner_resolver.base.page import Block, Bullets, Code, Details, Fields, Heading, Line, Page, Table, Text
from runner_resolver.power.artifact import Artifact, is_agentic, read_artifact
from runner_resolver.power.logs import Flaw, Logs
from runner_resolver.power.results import Result, evaluate

NOT_CHECKED: Page = [
    Line("power: not checked: this is an agentic job's artifact, which its own adapter handles")
]
_COLUMNS = {
    "prefill W/GPU": "prefill_avg_power_w",
    "decode W/GPU": "decode_avg_power_w",
    "total W": "avg_total_gpu_power_w",
    "total J": "total_gpu_energy_j",
    "J/query": "joules_per_successful_query",
    "J/output token": "joules_per_output_token",
}


class PowerReport(NamedTuple):
    artifact: Artifact
    results: list[Result]

    @property
    def is_valid(self) -> bool:
        return not any(result.reasons for result in self.results)

    @property
    def verdict(self) -> str:
        return "valid" if self.is_valid else "invalid"

    def faults(self) -> list[Flaw]:
        faults = [fault for fault in self.artifact.reasons if fault.code != "package_recompute_invalid"]
        faults += self.artifact.details
        for result in self.results:
            prefix = f"{result.path}: " if result.path else ""
            faults += [Flaw(code, prefix + message.removeprefix(prefix)) for code, message in result.flaws]
        return faults

    def as_json(self) -> dict[str, Any]:
        return {
            "results": [result.as_json() for result in self.results],
            "faults": [fault._asdict() for fault in self.faults()],
            "warnings": self.artifact.warnings,
            "provenance": self.artifact.provenance,
        }

    def page(self) -> Page:
        notes: list[Text] = [[fault.message, " [", Code(fault.code), "]"] for fault in self.faults()]
        notes += [f"warning: {warning}" for warning in self.artifact.warnings]
        provenance = [
            (name.replace("_", " "), str(value)) for name, value in self.artifact.provenance.items()
        ]
        page: list[Block] = [
            Heading("power: valid", style="ok") if self.is_valid else Heading("power: INVALID", style=ERROR),
            Bullets(notes),
            Table(["result", "valid", *_COLUMNS], [_row(result) for result in self.results if result.path]),
            Fields(provenance),
        ]
        for result in self.results:
            if figures := [(name, str(value)) for name, value in result.figures.items()]:
                page.append(Details(f"all figures of {result.path}", [Fields(figures)]))
        return page


def _row(result: Result) -> list[object]:
    valid = f"no: {', '.join(result.reasons)}" if result.reasons else "yes"
    return [result.path, valid, *(result.figures.get(key, "") for key in _COLUMNS.values())]


def read_report(
    logs: Logs, producer: str | None, progress: Progress = lambda done, total: None
) -> PowerReport:
    artifact = read_artifact(logs, producer, progress)
    return PowerReport(artifact, evaluate(logs, artifact))


def check_power(directory: str, producer: str | None, may_be_agentic: bool) -> tuple[str, Page]:
    """Return the verdict that a launch records ("valid", "invalid" or "not checked"), and its page."""
    logs = Logs(directory)
    if may_be_agentic and is_agentic(logs):
        return "not checked", NOT_CHECKED
    report = read_report(logs, producer)
    return report.verdict, report.page()
