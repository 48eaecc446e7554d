"""The report on one launch: how it ended, why it failed, and what it ran."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from runner_resolver.base.findings import ERROR
from runner_resolver.base.page import Annotation, CodeBlock, Fields, Heading, Page
from runner_resolver.failure.diagnosis import Clue, Diagnosis, diagnose
from runner_resolver.failure.log_excerpt import Excerpt
from runner_resolver.failure.what_ran import headline, what_ran
from runner_resolver.power.report import check_power
from runner_resolver.record.record import SUCCEEDED, Stored


class LaunchReport(NamedTuple):
    """`diagnosis` is None if nothing shows a failure. `power_page` is empty if no samples were read."""

    record: Stored
    diagnosis: Diagnosis | None
    notes: list[str]
    power_verdict: str
    power_page: Page

    def as_json(self) -> dict[str, Any]:
        record, diagnosis = self.record, self.diagnosis
        return {
            "outcome": record.outcome if record.data else None,
            "stage": record.text("failure", "stage") or None,
            "cause": diagnosis and _clue_as_json(diagnosis.likeliest, diagnosis.node),
            "also_seen": [_clue_as_json(other) for other in diagnosis.others] if diagnosis else [],
            "power": self.power_verdict or None,
            "notes": self.notes,
            "record": record.data or None,
        }

    def page(self) -> Page:
        title, ran = headline(self.record), what_ran(self.record)
        ran += [("power", self.power_verdict)] if self.power_verdict else []
        ran += [("note", note) for note in self.notes]
        if not self.diagnosis:
            return [Heading(title, style="ok"), Fields(ran), *self.power_page]
        why, place = _why(self.record, self.diagnosis), self.diagnosis.likeliest.place
        summary = [title, *(f"{label}: {text}" for label, text in why), *([place.text] if place else [])]
        return [
            Heading(title, style=ERROR),
            Fields(why),
            CodeBlock(_numbered(place) if place else []),
            Fields(ran),
            *self.power_page,
            Annotation(ERROR, "launch report", summary),
        ]


def read_report(record: Stored, folder: str, notes: list[str], hide: Callable[[str], str]) -> LaunchReport:
    verdict = record.text("power", "verdict")
    power_page: Page = []
    # A launcher records the verdict, so the samples are read only where it has not.
    if not verdict and os.path.isdir(os.path.join(folder, "power")):
        producer = record.text("power", "producer_commit") or None
        verdict, power_page = check_power(folder, producer, may_be_agentic=True)
    diagnosis = None if record.outcome == SUCCEEDED else diagnose(record, folder, hide)
    notes = notes + (diagnosis.notes if diagnosis else [])
    if diagnosis and diagnosis.is_clean:
        diagnosis, notes = None, [*notes, "the logs show no failure"]
    return LaunchReport(record, diagnosis, notes, verdict, power_page)


def _why(record: Stored, diagnosis: Diagnosis) -> list[tuple[str, str]]:
    cause, place = diagnosis.likeliest
    errors = [found.text("message") for found in record.each("findings") if found.text("severity") == ERROR]
    messages = dict.fromkeys([*errors, record.text("failure", "message")])
    rows = [("cause", cause.title), *(("message", message) for message in messages)]
    rows += [("node", diagnosis.node or ""), ("try again", f"{cause.retry}. {cause.advice}")]
    rows += [("also seen", f"{other.cause.title} ({_place(other.place)})") for other in diagnosis.others]
    rows += [("where", _place(place) if place else "")]
    return [(label, text) for label, text in rows if text]


def _place(place: Excerpt | None) -> str:
    return f"{place.file}:{place.line}" if place else "from the record"


def _numbered(excerpt: Excerpt) -> list[str]:
    width = len(str(max(excerpt.lines)))
    return [
        f"{'>' if number == excerpt.line else ' '} {number:>{width}} | {text.expandtabs()}"
        for number, text in excerpt.lines.items()
    ]


def _clue_as_json(clue: Clue, node: str | None = None) -> dict[str, Any]:
    cause, place = clue
    lines = place.lines if place else {}
    return {
        "name": cause.name,
        "title": cause.title,
        "retry": cause.retry,
        "advice": cause.advice,
        "node": node,
        "file": place and place.file,
        "line": place and place.line,
        "context": [{"line": line, "text": text} for line, text in lines.items()],
    }
