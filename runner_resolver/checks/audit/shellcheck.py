"""Asks `bash -n` and ShellCheck about the text of shell files. Neither runs any of it."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runner_resolver.base import process
from runner_resolver.base.errors import NoAnswer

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
# What ShellCheck gets in place of a file's own text. Every line keeps its number.
_REWRITES = (
    # A directive could turn a check off.
    (r"#[ \t]*shellcheck\b", "#"),
    # It passes over a variable that is set anywhere, even too late, or only handed on as in X=$X.
    (r"(?m)^([ \t]*(?:export +)?)[A-Z][A-Z\d_]*=", r"\1_="),
    (r"""(?m)\b(\w+)=(?="?\$\{?\1\}?"?$)""", "_="),
    (r"(?m)^([ \t]*)export(?: +\w+)+$", r"\1:"),
    # It sees a space after a backslash only at the end of a line.
    (r"""(?m)( \\[ \t]+)#[^"'\n]*$""", r"\1"),
)
# It passes over the variables in an array, where many scripts keep the server's command.
# An array with inner brackets, or with a string of several lines, is left as it is.
_IN_ARRAY = r"""\\[\s\S]|"[^"\n]*"|'[^'\n]*'|(?<=\s)#.*$|[^()"'\\#]"""
_ARRAY = re.compile(rf"(?m)(?<!\S)(\w+\+?=)\(((?:{_IN_ARRAY})*)\)")


class Remark(NamedTuple):
    code: int
    line: int
    message: str


def bash_complaint(text: str) -> str:
    """Return Bash's first complaint, if any. After some, such as of a bad `[[`, it still exits with 0."""
    options = ["-O", "extglob"] if "extglob" in text else []  # With -n, the script's `shopt` does not run.
    said = _run(["bash", *options, "-n"], text).stderr
    return os.fsdecode(said).partition("\n")[0].removeprefix("bash: ")


def remarks(texts: Mapping[str, str]) -> dict[str, list[Remark]]:
    """Return what ShellCheck says of each named text. Raise NoAnswer or OSError if it cannot be asked."""
    found: dict[str, list[Remark]] = {name: [] for name in texts}
    names, cores = list(texts), min(os.cpu_count() or 1, len(texts))
    with tempfile.TemporaryDirectory(prefix="resolver-") as folder, ThreadPoolExecutor() as pool:
        for number, text in enumerate(texts.values()):
            for pattern, replacement in _REWRITES:
                text = re.sub(pattern, replacement, text)
            Path(folder, str(number)).write_bytes(os.fsencode(_ARRAY.sub(_as_commands, text)))
        shares = [["shellcheck", *_OPTIONS, *map(str, range(n, len(names), cores))] for n in range(cores)]
        for done in pool.map(partial(_run, cwd=folder), shares):
            if done.status not in (0, 1) or not done.stdout.startswith(b"{"):
                said = os.fsdecode(done.stderr).strip().partition("\n")[0]
                raise NoAnswer(f"it ended with status {done.status}: {said}")
            for one in json.loads(done.stdout)["comments"]:
                found[names[int(one["file"])]].append(Remark(one["code"], one["line"], one["message"]))
    return found


def _as_commands(array: re.Match[str]) -> str:
    """Return the assignment with each line of the array as the arguments of a `:`."""
    words = array[2].replace("\n", "\n: ")
    return f"{array[1]}$(: {words})"


def _run(words: list[str], text: str = "", cwd: str | None = None) -> process.Done:
    """Nothing else of the environment gets through, such as SHELLCHECK_OPTS or the user's language."""
    path = {"PATH": os.environ.get("PATH", os.defpath)}
    return process.run(words, _SECONDS, env=path, cwd=cwd, stdin=os.fsencode(text))
