"""`launch report`."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile, UsageError, printable
from runner_resolver.base.findings import ERROR
from runner_resolver.cli.commands import power_report
from runner_resolver.cli.commands.invocation import Invocation
from runner_resolver.cli.commands.output import fence, markdown_text
from runner_resolver.failure.diagnosis import Clue, Diagnosis, diagnose, log_files
from runner_resolver.failure.log_excerpt import Excerpt
from runner_resolver.failure.what_ran import headline, what_ran
from runner_resolver.record import record as records
from runner_resolver.record.names import TARBALL
from runner_resolver.record.secrets import Secrets


class _Report(NamedTuple):
    """`why` and `ran` are rows of a label and a text. The excerpt belongs to the last row of `why`."""

    headline: str
    is_success: bool
    why: list[tuple[str, str]]
    excerpt: Excerpt | None
    ran: list[tuple[str, str]]
    power: power_report.Checked | None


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
    _show(call, folder, record, notes)
    return int(not (record.data or os.path.isdir(folder) or any(log_files(record, folder, []))))


def _show(call: Invocation, folder: str, record: records.Stored, notes: list[str]) -> None:
    form, verdict, power = call.arguments.format, record.text("power", "verdict"), None
    # A launcher records the verdict, so the samples are read only where it has not.
    if not verdict and os.path.isdir(os.path.join(folder, "power")):
        power = power_report.check(call, folder, record.text("power", "producer_commit") or None, True)
        verdict = power.verdict
    secrets = Secrets(call.environment)
    diagnosis = None if record.outcome == records.SUCCEEDED else diagnose(record, folder, secrets.hide)
    notes = notes + (diagnosis.notes if diagnosis else [])
    if diagnosis and diagnosis.is_clean:
        diagnosis, notes = None, [*notes, "the logs show no failure"]
    if form == "json":
        call.print_json(_json(record, diagnosis, notes, verdict))
        return
    ran = [*what_ran(record), *([("power", verdict)] if verdict else []), *(("note", note) for note in notes)]
    made = _Report(
        headline(record),
        diagnosis is None,
        _why(record, diagnosis) if diagnosis else [],
        diagnosis.likeliest.place if diagnosis else None,
        ran,
        power,
    )
    call.print(_markdown(made) if form == "markdown" else _text(call, made))
    if form == "github" or (form == "text" and call.environment.get("GITHUB_ACTIONS") == "true"):
        _tell_github(call, made)


def _why(record: records.Stored, diagnosis: Diagnosis) -> list[tuple[str, str]]:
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


def _json(
    record: records.Stored, diagnosis: Diagnosis | None, notes: list[str], power: str
) -> dict[str, Any]:
    def described(clue: Clue, node: str | None = None) -> dict[str, Any]:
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

    return {
        "outcome": record.outcome if record.data else None,
        "stage": record.text("failure", "stage") or None,
        "cause": diagnosis and described(diagnosis.likeliest, diagnosis.node),
        "also_seen": [described(other) for other in diagnosis.others] if diagnosis else [],
        "power": power or None,
        "notes": notes,
        "record": record.data or None,
    }


def _numbered(excerpt: Excerpt | None) -> list[str]:
    if not excerpt:
        return []
    width = len(str(max(excerpt.lines)))
    marks = {excerpt.line: ">"}
    return [
        f"{marks.get(number, ' ')} {number:>{width}} | {printable(text.expandtabs())}".rstrip()
        for number, text in excerpt.lines.items()
    ]


def _text(call: Invocation, made: _Report) -> str:
    def aligned(rows: list[tuple[str, str]]) -> list[str]:
        return [f"  {label:<11}{printable(text)}" for label, text in rows]

    lines = [call.paint(printable(made.headline), "ok" if made.is_success else ERROR), *aligned(made.why)]
    lines += [f"    {line}" for line in _numbered(made.excerpt)]
    lines += [""] * bool(made.why and made.ran) + aligned(made.ran)
    # GitHub obeys "::" at the start of a line, where only our own words stand, but "##[" anywhere in it.
    return "\n".join(lines).replace("##[", "##\\x5b")


def _markdown(made: _Report) -> str:
    def items(rows: list[tuple[str, str]]) -> str:
        return "\n".join(f"- **{label}:** {markdown_text(text)}" for label, text in rows)

    quoted = "\n".join(_numbered(made.excerpt))
    marks = fence(quoted, 3)
    parts = [
        f"### {markdown_text(made.headline)}",
        items(made.why),
        quoted and f"{marks}text\n{quoted}\n{marks}",
        items(made.ran),
        made.power.markdown if made.power else "",
    ]
    return "\n\n".join(filter(None, parts))


def _tell_github(call: Invocation, made: _Report) -> None:
    if not made.is_success:
        lines = [made.headline, *(f"{label}: {text}" for label, text in made.why)]
        lines += [made.excerpt.text] if made.excerpt else []
        message = "%0A".join(printable(line).replace("%", "%25") for line in lines)
        call.print(f"::error title=launch report::{message}".replace("##[", "##\\x5b"))
    add_to_summary(call, _markdown(made))


def add_to_summary(call: Invocation, markdown: str) -> None:
    if path := call.environment.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write("\n" * bool(summary.tell()) + f"{markdown}\n")
        except OSError as error:
            call.warnings.append(f"cannot write the step summary to {path}: {error.strerror}")
