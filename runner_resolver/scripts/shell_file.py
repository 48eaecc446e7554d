"""The faults that one shell file has, whatever the job is."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.base.findings import ERROR, WARNING, Finding, Rule
from runner_resolver.scripts import shellcheck
from runner_resolver.scripts.ask_bash import complaint
from runner_resolver.scripts.reader import parse, read
from runner_resolver.scripts.shellcheck import Remark
from runner_resolver.scripts.variables import Use, Variables

# How a line starts that is laid out as more of a command.
_ARGUMENT = re.compile(r"""\s*(?:["'$<>-]|\d>)""")
_CLOSES = re.compile(r"\s*(?:$|[});]|(?:then|do|fi|done|else|elif|esac)\b)")
_CUTS = {
    shellcheck.STRAY_SPACE: "a space follows the backslash, so the command ends here; remove the space",
    shellcheck.FLAG_AS_COMMAND: "this flag runs as a command: the line above is a comment, or lacks its \\",
}
_BY_COMMENT = "this comment ends the command, and the lines after it are lost; move it above"
_BY_LINE_END = "the command ends here for want of a \\, and the lines after it are lost"


class ShellFile:
    """A file of the workspace, or else a `text`. One that `is_broken` is not looked into any further."""

    def __init__(self, workspace: str, name: str, text: str | None = None) -> None:
        self.name, self.path = name, os.path.normpath(os.path.join(workspace, name))
        self.script = read(self.path) if text is None else parse(text)
        self.variables = Variables(self.script)
        # The variables that ShellCheck sees no value for.
        self.reads: list[Use] = []
        self._lines = self.script.text.split("\n")
        try:
            self._faults = list(self._syntax(text_of(self.path) if text is None else text))
        except InvalidFile as error:
            self._faults = [self.found(rules.UNREADABLE, error.problem, 0)]
        self.is_broken = any(one.severity == ERROR for one in self._faults)
        if not self.is_broken and (problem := self.script.problem):
            self.is_broken = True
            message = f"Bash takes it, but we cannot read it: {problem.message}"
            self._faults.append(self.found(rules.SCRIPT_UNREAD, message, problem.line))
        # Each is under the first line that it loses, so that it is told once, however it was found.
        self._cuts: dict[int, Finding] = {}
        if not self.is_broken:
            self._find_cuts()

    @property
    def faults(self) -> list[Finding]:
        return [*self._faults, *(self._cuts[line] for line in sorted(self._cuts))]

    def found(self, rule: Rule, message: str, line: int, what: str = "", severity: str = "") -> Finding:
        """A fault is known by `what` it is about, or else by the code on its line."""
        finding = rule.found(message, self.path, line or None, f"{self.name} {what}".strip(), severity)
        if what:
            return finding
        return finding._replace(
            values=_at(self.script.code, line).strip(), former_values=_at(self._lines, line)
        )

    def take(self, remarks: list[Remark]) -> None:
        for code, line, message in sorted(remarks, key=lambda remark: remark.line):
            if code == shellcheck.UNASSIGNED:
                self.reads.append(Use(message.split()[0], line))
            elif code == shellcheck.GAVE_UP:
                message = f"ShellCheck cannot parse it: {message}"
                self._faults.append(self.found(rules.SCRIPT_UNREAD, message, line))
            elif code in shellcheck.LATE_SYNTAX:
                if re.search(shellcheck.LATE_SYNTAX[code], _at(self.script.code, line)):
                    self._faults.append(self.found(rules.SCRIPT_SYNTAX, f"ShellCheck says: {message}", line))
            elif code == shellcheck.STRAY_SPACE:
                self._add_cut(_CUTS[code], line, self._next_code(line, past_empty=True))
            elif code == shellcheck.FLAG_AS_COMMAND and line not in self._cuts:
                self._add_cut(_CUTS[code], line, line)

    def _syntax(self, text: str) -> Iterator[Finding]:
        if "\0" in text:
            message = "Bash cannot read UTF-16 or NUL bytes; save the file as UTF-8"
            yield self.found(rules.SCRIPT_SYNTAX, message, 0)
            return
        if re.search(r"(?m)^[^#\n]*\r$|\A.*\r.", text):
            yield self.found(
                rules.SCRIPT_SYNTAX, "Bash takes CRLF or CR for part of a word; save it with LF", 0
            )
            return
        if text.startswith("\ufeff"):
            message = "a byte order mark (BOM) makes the first line fail; save the file as UTF-8 without one"
            is_harmless = text.startswith("\ufeff#")
            yield self.found(rules.SCRIPT_SYNTAX, message, 1, "BOM", WARNING if is_harmless else ERROR)
        if said := complaint(text):
            severity = WARNING if said.message.startswith("warning: ") else ERROR
            finding = self.found(
                rules.SCRIPT_SYNTAX, f"Bash says: {said.message}", said.line, severity=severity
            )
            # At the end of the file, the line is whatever happens to be last.
            yield finding._replace(values="") if re.search("end.of.file", said.message) else finding

    def _find_cuts(self) -> None:
        """Find commands of several lines that end above a line which is laid out as more of them."""
        for command in self.script.commands:
            if command.keyword or command.ended_by != "\n":
                continue
            last, first = command.last_line, command.last_line
            while _at(self.script.code, first - 1).endswith("\\"):
                first -= 1
            text, code, start = _at(self._lines, last), _at(self.script.code, last), _at(self._lines, first)
            by_comment = text != code and (text.endswith("\\") or not code.strip())
            if first == last and not by_comment:
                continue
            lost = self._next_code(last, past_empty=not text.strip())
            after = _at(self._lines, lost)
            is_argument = bool(_ARGUMENT.match(after))
            if _indent(after) > _indent(start):
                goes_on = by_comment or is_argument
            else:
                sets_for_it = first < last and not command.words
                goes_on = by_comment and _indent(after) >= _indent(text) and (is_argument or sets_for_it)
            if goes_on and not _CLOSES.match(after):
                self._add_cut(_BY_COMMENT if by_comment else _BY_LINE_END, last, lost)

    def _add_cut(self, message: str, line: int, lost: int) -> None:
        finding = self.found(rules.CUT_COMMAND, message, line)
        self._cuts[lost] = finding._replace(values=_at(self.script.code, lost).strip())

    def _next_code(self, line: int, past_empty: bool) -> int:
        """Return the next line that is no comment."""
        for number in range(line + 1, len(self._lines) + 1):
            is_empty = not _at(self._lines, number).strip()
            if _at(self.script.code, number).strip() or (is_empty and not past_empty):
                return number
        return len(self._lines) + 1


def _at(lines: list[str], number: int) -> str:
    return lines[number - 1] if 0 < number <= len(lines) else ""


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())
