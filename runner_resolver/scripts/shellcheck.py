"""Asks ShellCheck about shell files. It runs none of them."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import NoAnswer
from runner_resolver.scripts.ask_bash import run
from runner_resolver.scripts.tree import Command, Script
from runner_resolver.scripts.variables import hands_on

STRAY_SPACE, FLAG_AS_COMMAND, UNASSIGNED, GAVE_UP = 1101, 2215, 2154, 1072
# Bad syntax that Bash finds only when it gets to the line, and what the line must hold for that to be sure.
LATE_SYNTAX = {
    1018: "\u00a0",
    1020: r"(?<!\S)\[ [^\]]*[^\s\]]\](?:;|\s|$)",
    1035: r"(?<!\S)\[\[?[\"$-]",
    2283: r"^\s*[A-Z][A-Z\d_]* +=",
    2296: r"\$\{[{$ ]",
}
_OPTIONS = ("--norc", "--shell=bash", "--format=json1", "--enable=check-unassigned-uppercase")
_SECONDS = 600
# ShellCheck sees a space after a backslash only at the end of a line.
_AFTER_STRAY_SPACE = re.compile(r"""(?m)( \\[ \t]+)#[^"'\n]*$""")


class Remark(NamedTuple):
    code: int
    line: int
    message: str


def remarks(scripts: Mapping[str, Script]) -> dict[str, list[Remark]]:
    """Return what ShellCheck says of each named script. Raise NoAnswer or OSError if it cannot be asked."""
    found: dict[str, list[Remark]] = {name: [] for name in scripts}
    names, cores = list(scripts), min(os.cpu_count() or 1, len(scripts))
    with tempfile.TemporaryDirectory(prefix="resolver-") as folder:
        for number, script in enumerate(scripts.values()):
            Path(folder, str(number)).write_bytes(os.fsencode(_rewritten(script)))
        shares = [["shellcheck", *_OPTIONS, *map(str, range(n, len(names), cores))] for n in range(cores)]
        for done in in_threads(partial(run, seconds=_SECONDS, cwd=folder), shares, cores or 1):
            if done.status not in (0, 1) or not done.stdout.startswith(b"{"):
                said = os.fsdecode(done.stderr).strip().partition("\n")[0]
                raise NoAnswer(f"it ended with status {done.status}: {said}")
            for one in json.loads(done.stdout)["comments"]:
                found[names[int(one["file"])]].append(Remark(one["code"], one["line"], one["message"]))
    return found


def _rewritten(script: Script) -> str:
    """Return what ShellCheck gets in place of a file's own text. Every line keeps its number.

    It gets no comments, which take it time, and of which a directive could turn a check off.
    """
    edits = [(comment.start, comment.stop, "") for comment in script.comments]
    edits += (edit for command in script.commands for edit in _edits(command))
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        if start >= done:  # Or else it is a comment in an array, and is gone already.
            pieces += [script.text[done:start], text, "\\\n" * script.text.count("\n", start, end)]
            done = end
    return _AFTER_STRAY_SPACE.sub(r"\1", "".join(pieces) + script.text[done:])


def _edits(command: Command) -> Iterator[tuple[int, int, str]]:
    """Yield what to put between which offsets, so that ShellCheck tells of every variable that is read.

    It passes over one that is set anywhere, even too late, or is only exported or handed on. It also passes
    over those in an array, where many scripts keep the server's command.
    """
    if command.name == "export" and not command.assignments:
        yield command.words[0].start, command.words[0].end, ":"
    for one in command.assignments:
        is_global = command.name in ("", "export") and one.name.isupper()
        if not (one.subscript or one.appends) and (is_global or hands_on(one)):
            yield one.start, one.start + len(one.name), "_"
        if one.elements is not None:
            gap, text = one.value.start, "$(: "
            for element in one.elements:
                yield gap, element.start, text
                gap, text = element.end, " "
            yield gap, one.value.end - 1, text
