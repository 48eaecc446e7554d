"""Which files a shell file of a workspace sources, as far as its text tells. Nothing is run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of

# Where a container has the workspace. It is taken to be there unless the caller knows better.
TOP = "/workspace"
_UNKNOWN = "$?"
_WORD = r"""(?:\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`|[^\s;&|<>()\\])+"""
_SOURCE = re.compile(rf"(?:^|[;&|({{)]|\b(?:if|then|do|else) )\s*(?:source|\.)\s+({_WORD})")
_ASSIGNMENT = re.compile(rf"\s*(?:(?:export|readonly|local)\s+)?(\w+)=({_WORD})")
# Quoted or escaped text, which stays, or else a comment: in backticks, or to the end of the line.
_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|`#[^`]*`|(?<![^\s;&|(])#.*""")
_CERTAIN = re.compile(rf"(?:source|\.)\s+{_WORD}(?:\s+{_WORD})*\s*(?:;.*|\|\|\s*(?:\{{.*)?\bexit\b.*)?")
_MOVES = re.compile(r"\b(?:cd|pushd|popd)\b")
_CERTAIN_MOVE = re.compile(rf"cd\s+({_WORD})\s*(?:\|\|\s*exit\b.*)?")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?:\[0\])?(%/\*)?(?::[-=]([^{}]*)|:\?[^{}]*)?\}")
_FOLDER_OF = re.compile(r"\$\(dirname(?: --)? ([^$()]+)\)")
_SAME_PLACE = re.compile(
    r"\$\((?:realpath|readlink -f|cd(?: -P)?)(?: --)? ([^$()&>]+?)(?: *&?>[^&]*)?(?: *&& *pwd(?: -P)?)? *\)"
)


class Sourced(NamedTuple):
    """A line that sources a file. `file` and `target` are relative to the workspace.

    `target` is None if it cannot be worked out, or lies outside the workspace. A line that `is_certain`
    is neither indented nor joined to another command, so it is taken to run in every job.
    """

    file: str
    line: int
    written: str
    target: str | None
    is_missing: bool
    is_certain: bool


def sourced_by(name: str, workspace: str, top: str = TOP) -> list[Sourced]:
    """Return each `source` of a file of the workspace, and of the files that it sources, in their order."""
    values = {"0": f"{top}/{name}", "GITHUB_WORKSPACE": top, "PWD": top if top == TOP else _UNKNOWN}
    return list(_sourced(name, workspace, top, values, {name}))


def _sourced(
    name: str, workspace: str, top: str, values: dict[str, str], seen: set[str]
) -> Iterator[Sourced]:
    """`values` are the variables so far, which a sourced file shares with the one that sources it."""
    for number, code in code_of(os.path.join(workspace, name)):
        values["BASH_SOURCE"] = f"{top}/{name}"
        if assigned := _ASSIGNMENT.match(code):
            value = _expanded(assigned[2], values)
            # An indented assignment may be one of several branches.
            is_sure = not code[0].isspace() or values.get(assigned[1], value) == value
            values[assigned[1]] = value if is_sure else _UNKNOWN
        elif moved := _CERTAIN_MOVE.fullmatch(code):
            values["PWD"] = os.path.join(values["PWD"], _expanded(moved[1], values))
        elif _MOVES.search(code.partition("$(")[0]):
            values["PWD"] = _UNKNOWN
        for written in _SOURCE.findall(code) if "source" in code or ". " in code or ".\t" in code else ():
            if not re.search(r"[$/]|\w\.\w", written):  # It is prose, or another language.
                continue
            target = _in_workspace(_expanded(written, values), values["PWD"], top)
            is_missing = target is not None and not os.path.isfile(os.path.join(workspace, target))
            is_certain = bool(_CERTAIN.fullmatch(code))
            yield Sourced(name, number, written.replace('"', ""), target, is_missing, is_certain)
            if target and not is_missing and target not in seen:
                seen.add(target)
                yield from _sourced(target, workspace, top, values, seen)


def code_of(path: str) -> list[tuple[int, str]]:
    """Return the numbered lines without their comments. What cannot be read has none."""
    try:
        return _code(text_of(path))
    except InvalidFile:
        return []


@lru_cache(16)
def _code(text: str) -> list[tuple[int, str]]:
    """Most scripts source one long library, which is read once for all of them."""
    lines = (_COMMENT.sub(r"\1", line).rstrip() for line in text.split("\n"))
    return [(number, code) for number, code in enumerate(lines, 1) if code]


def _expanded(word: str, values: dict[str, str]) -> str:
    """Work out the usual ways to name a place. What is not known keeps its `$`."""

    def value_of(found: re.Match[str]) -> str:
        value = values.get(found[1] or found[2], _expanded(found[4], values) if found[4] else None)
        if value is None or "$" in value:
            return _UNKNOWN
        return os.path.dirname(value) if found[3] else value

    word = re.sub(r"`([^`]*)`", r"$(\1)", re.sub("[\"']", "", word))
    word = re.sub(r"(?<=\() +| +(?=\))", "", word).replace("$(pwd)", "$PWD")
    while True:
        before = word
        word = _FOLDER_OF.sub(lambda found: os.path.dirname(os.path.normpath(found[1])), word)
        word = _SAME_PLACE.sub(r"\1", word)
        word = _VARIABLE.sub(value_of, word)
        if word == before:
            return word


def _in_workspace(path: str, folder: str, top: str) -> str | None:
    path = os.path.join(folder, path)
    if re.search(r"[$`*?~]", path) or not (path := os.path.normpath(path)).startswith(f"{top}/"):
        return None
    return path.removeprefix(f"{top}/")
