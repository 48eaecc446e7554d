"""`audit`."""

from __future__ import annotations

import os
import textwrap
from itertools import groupby

from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.power_enable import recipe_tree
from runner_resolver.cli.terminal import count, finding_line, paint, progress, tally
from runner_resolver.config.load import BUILT_IN
from runner_resolver.errors import printable
from runner_resolver.files import decode, read_bytes, write_atomically
from runner_resolver.findings import ERROR, Finding, has_errors
from runner_resolver.reports import audit as auditing
from runner_resolver.srt.document import Document
from runner_resolver.srt.masters import read_master

# Kinds that are many and rarely urgent. Each gets one paragraph, unless it is an error.
_COUNTED = {
    "recipe-not-here": "configs with recipes that are not in the folder",
    "unused-entry": "model entries and power lanes that no config resolves to",
    "unknown-key": "recipes with a key that we do not know",
    "duplicate-key": "recipes that set an engine flag or a variable twice",
    "frontend": "recipes whose frontend only some revisions of srt-slurm allow",
}
_BASELINE_HEADER = "# Findings that `audit --baseline` accepts. Remove a line once it is mended."


def audit(call: Invocation) -> int:
    arguments, config = call.arguments, call.config()
    tree = recipe_tree(call)
    accepted = _read_baseline(arguments.get("--baseline"))
    with progress(call, "auditing") as update:
        update(0, 1)
        benchmarks = [benchmark for path in arguments.operands for benchmark in read_master(Document(path))]
        found = auditing.audit(config, benchmarks, tree, _launchers(call), update)
    lines = set(map(auditing.baseline_line, found))
    if path := arguments.get("--write-baseline"):
        write_atomically(
            path, "\n".join([_BASELINE_HEADER, *sorted(lines), ""]).encode("utf-8", "backslashreplace")
        )
        accepted = lines
    findings = [finding for finding in found if auditing.baseline_line(finding) not in accepted]
    call.warnings += [f"the baseline's {line!r} is no longer found" for line in sorted(accepted - lines)]

    configs = len({(benchmark.document.path, benchmark.name) for benchmark in benchmarks})
    if arguments.format == "json":
        listed = [finding._asdict() for finding in findings]
        call.print_json({"configs": configs, "accepted": len(found) - len(findings), "findings": listed})
    else:
        _print(call, [finding._replace(path=_short(finding.path)) for finding in findings])
        known = f"; {len(found) - len(findings)} accepted by the baseline" if accepted else ""
        call.print(f"{count(configs, 'config')}: {tally(findings)}{known}")
    return int(has_errors(findings))


def _read_baseline(path: str | None) -> set[str]:
    lines = (" ".join(line.split()) for line in decode(read_bytes(path), path).splitlines()) if path else ()
    return {line for line in lines if line and not line.startswith("#")}


def _launchers(call: Invocation) -> str:
    origin = call.config().origin
    root = (
        os.path.dirname(call.installation.executable)
        if origin == BUILT_IN
        else os.path.join(os.path.dirname(origin), "..")
    )
    return call.arguments.get("--launchers") or os.path.normpath(os.path.join(root, "runners"))


def _short(path: str) -> str:
    """GitHub annotates only a path that is relative to the checkout."""
    return path.removeprefix(os.getcwd().rstrip("/") + "/")


def _print(call: Invocation, findings: list[Finding]) -> None:
    every = call.arguments.has("--verbose") or call.arguments.format == "github"
    for (severity, rule), group in groupby(findings, lambda finding: (finding.severity, finding.rule)):
        if every or severity == ERROR or rule not in _COUNTED:
            call.print("\n".join(finding_line(call, finding) for finding in group))
            continue
        subjects = list(dict.fromkeys(printable(finding.subject.rpartition("/")[2]) for finding in group))
        call.print(f"{paint(call, severity, severity)}: {len(subjects)} {_COUNTED[rule]} [{rule}]")
        names = ", ".join(subject.replace(" ", "/") for subject in subjects)
        call.print(
            textwrap.fill(
                names,
                120,
                initial_indent="    ",
                subsequent_indent="    ",
                break_on_hyphens=False,
                break_long_words=False,
            )
        )
