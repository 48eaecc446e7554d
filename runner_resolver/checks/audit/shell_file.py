"""One shell file: its faults, and where it needs variables.

Bash and ShellCheck do the parsing. The patterns here find places to ask about, or reasons for doubt.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import text_of
from runner_resolver.base.findings import ERROR, WARNING, Finding, Rule
from runner_resolver.checks.audit import shellcheck
from runner_resolver.checks.audit.shellcheck import Remark, bash_complaint

# The workspace's function that ends a script unless each variable that it is given has a value.
_REQUIRES = re.compile(
    r"(?m)(?:^|[;&|{)!]|\b(?:if|then|else|do))[ \t]*(check_env_vars)((?:[ \t](?:[^\n;&|<>\\]|\\\n)*)?)"
)
_NAME = re.compile(r"""(?<![^\s"'(])[A-Za-z_]\w*(?![^\s"')\\])""")
# A test of whether variables are empty, after which the script fails at once, or after some messages.
_FAILS = r"\s*(?:(?:echo|printf)\b.*?[;\n]\s*)*exit +[1-9]"
_IS_EMPTY, _IS_SET = (rf'{test} +"?\$\{{?\w+(?::?-)?\}}?"?' for test in ("-z", "-n"))
_GUARDS = re.compile(
    rf"(?m)^[ \t]*(?:if )?\[\[? +{_IS_EMPTY}(?: +(?:\|\||\]\]? *\|\| *\[\[?) +{_IS_EMPTY})* +\]\]?"
    rf"(?:\s*;?\s*then| *&& *\{{?){_FAILS}"
    rf"|^[ \t]*\[\[? +{_IS_SET} +\]\]? *\|\| *\{{?{_FAILS}"
)
_DEMANDS = re.compile(r"(?<![\\'])\$\{([A-Za-z_]\w*)(:?)\?")
_NOUNSET = re.compile(r"(?m)^set (?:.* )?(?:-[a-z]*u|-o nounset)")
_ENDS_NOUNSET = re.compile(r"\bset (?:.* )?(?:\+[a-z]*u|\+o nounset)")
_TESTED = re.compile(r'\$\{([A-Za-z_]\w*):?[-+]|-[nz] "?\$\{?([A-Za-z_]\w*)')
_BARE = re.compile(r"(?<!\\)\$(?:(\w+)|\{(\w+)\})")
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#.*")
_FUNCTION = re.compile(r"(?:function +)?([\w:-]+) *(?:\(\) *[{(]?| \{) *(?:#.*)?")
_ARGUMENT = re.compile(r"""\s*(?:["'$<>-]|\d>)""")
_CLOSES = re.compile(r"\s*(?:$|[});]|(?:then|do|fi|done|else|elif|esac)\b)")
_SETTING = re.compile(r"""\s*\w+=(?:"[^"]*"|'[^']*'|[^\s"'])* +\\""")
# After one of these, a line may not be reached, or any variable may be set.
_DOUBT = re.compile(r"(?m)(?:^|[;&|{)]|\bthen)\s*(?:(?:exit|return)\b(?! +[1-9])|eval |exec +[^\s\d<>&])")
_CUTS = {
    shellcheck.STRAY_SPACE: "a space follows the backslash, so the command ends here; remove the space",
    shellcheck.FLAG_AS_COMMAND: "this flag runs as a command: the line above is a comment, or lacks its \\",
}
_BY_COMMENT = "this comment ends the command, and the lines after it are lost; move it above"
_BY_LINE_END = "the command ends here for want of a \\, and the lines after it are lost"


class Use(NamedTuple):
    """A place where a file needs a variable. A job without it ends if it gets to the line `ends_at`.

    A use that counts `only_if_reached` by every job is no fault in a branch, which may be for other jobs.
    """

    variable: str
    line: int
    ends_at: int | None = None
    may_be_empty: bool = True
    only_if_reached: bool = False


class ShellFile:
    """A script or a sourced file, with the faults that it has whatever the job is."""

    def __init__(self, workspace: str, name: str, text: str | None = None) -> None:
        self.name, self.path = name, os.path.normpath(os.path.join(workspace, name))
        try:
            self.text, self._faults = text_of(self.path) if text is None else text, []
        except InvalidFile as error:
            self.text, self._faults = "", [self.found(rules.UNREADABLE, error.problem, 0)]
        self.lines = self.text.split("\n")
        self._faults += self._syntax()
        self.is_broken = any(one.severity == ERROR for one in self._faults)
        self.code = _COMMENT.sub("", self.text)
        self._spans = {} if self.is_broken else dict(self._find_functions())
        code = self.code.split("\n")
        self.functions = {name: "\n".join(code[span.start : span.stop]) for span, name in self._spans.items()}
        self.outside = _without(code, self._spans)
        self._cuts = {} if self.is_broken else dict(self._find_cuts(code))
        self.reads = list(self._strict_reads())

    def found(self, rule: Rule, message: str, line: int, what: str = "", severity: str = "") -> Finding:
        """A baseline knows a fault by `what` it is about, or else by the text of its line."""
        finding = rule.found(message, self.path, line or None, f"{self.name} {what}".strip(), severity)
        return finding._replace(values="".join(self.lines[line - 1 : line]) if line and not what else "")

    def _syntax(self) -> Iterator[Finding]:
        if "\0" in self.text:
            yield self.found(
                rules.SCRIPT_SYNTAX, "Bash cannot read UTF-16 or NUL bytes; save the file as UTF-8", 0
            )
            return
        if re.search(r"(?m)^[^#\n]*\r$|\A.*\r.", self.text):
            yield self.found(
                rules.SCRIPT_SYNTAX, "Bash takes CRLF or CR for part of a word; save it with LF", 0
            )
            return
        if self.text.startswith("\ufeff"):
            message = "a byte order mark (BOM) makes the first line fail; save the file as UTF-8 without one"
            is_harmless = self.text.startswith("\ufeff#")
            yield self.found(rules.SCRIPT_SYNTAX, message, 1, "BOM", WARNING if is_harmless else ERROR)
        if said := bash_complaint(self.text):
            line = re.match(r"line (\d+): ", said)
            message = f"Bash says: {said[line.end() if line else 0 :]}"
            severity = WARNING if message.startswith("Bash says: warning: ") else ERROR
            yield self.found(rules.SCRIPT_SYNTAX, message, int(line[1]) if line else 0, severity=severity)

    def _find_functions(self) -> Iterator[tuple[range, str]]:
        """A function ends at an unindented bracket. Bash knows whether that is in a here-document."""
        start, name = 0, ""
        for index, line in enumerate(self.lines):
            if not name and (header := _FUNCTION.fullmatch(line)):
                start, name = index, header[1]
            elif name and line.rstrip() in ("}", ")"):
                body = "\n".join(self.lines[start : index + 1])
                if ("<<" not in body and line.startswith("}")) or not bash_complaint(body):
                    yield range(start, index + 1), name
                    name = ""

    def _find_cuts(self, code: list[str]) -> Iterator[tuple[int, Finding]]:
        """Find commands of several lines that end above a line which is laid out as more of them."""
        ends = [index for index, line in enumerate(code) if not line.endswith("\\")]
        for before, last in zip([-1, *ends], ends):
            first, text = before + 1, self.lines[last]
            by_comment = text != code[last] and (text.endswith("\\") or not code[last].strip())
            if not code[first].strip() or (first == last and not by_comment):
                continue
            rest = self._next_code(last + 1)
            after = [*self.lines, ""][rest - 1]
            is_argument = bool(_ARGUMENT.match(after))
            if _indent(after) > _indent(code[first]):
                goes_on = by_comment or is_argument
            else:
                sets_for_it = first < last and all(map(_SETTING.fullmatch, code[first:last]))
                goes_on = by_comment and _indent(after) >= _indent(text) and (is_argument or sets_for_it)
            if goes_on and not _CLOSES.match(after) and self._ends_command(last, code[last]):
                yield (
                    rest,
                    self.found(rules.CUT_COMMAND, _BY_COMMENT if by_comment else _BY_LINE_END, last + 1),
                )

    def _ends_command(self, index: int, code: str) -> bool:
        """Bash takes just one `;` there. It takes none in an array, and any number in a here-document."""
        above, below = self.lines[:index], self.lines[index + 1 :]
        one, two = ("\n".join([*above, code + end, *below]) for end in (" ;", " ; ;"))
        return not bash_complaint(one) and bool(bash_complaint(two))

    def _next_code(self, line: int) -> int:
        """Return the next line that is no comment. Only after a backslash are empty lines passed over."""
        is_gap = not self.lines[line - 1].strip()
        for number, text in enumerate(self.lines[line:], line + 1):
            if not text.lstrip().startswith("#") and (text.strip() or not is_gap):
                return number
        return len(self.lines) + 1

    def _strict_reads(self) -> Iterator[Use]:
        """ShellCheck passes over a variable that is tested anywhere, but `set -u` does not."""
        if (strict := _NOUNSET.search(self.code)) and not _ENDS_NOUNSET.search(self.code):
            tested = {"".join(names) for names in _TESTED.findall(self.code)}
            for read in _BARE.finditer(self.code, strict.end()):
                if (name := read[1] or read[2]) in tested and (line := self._command_at(read.start())):
                    yield Use(name, line, only_if_reached=True)

    def take(self, remarks: list[Remark]) -> None:
        for code, line, message in sorted(remarks, key=lambda remark: remark.line):
            if code == shellcheck.UNASSIGNED:
                self.reads.append(Use(message.split()[0], line))
            elif code == shellcheck.GAVE_UP:
                message = f"ShellCheck cannot parse it: {message}"
                self._faults.append(self.found(rules.SCRIPT_UNREAD, message, line))
            elif code in shellcheck.LATE_SYNTAX and re.search(
                shellcheck.LATE_SYNTAX[code], self.lines[line - 1]
            ):
                self._faults.append(self.found(rules.SCRIPT_SYNTAX, f"ShellCheck says: {message}", line))
            elif code == shellcheck.STRAY_SPACE:
                self._cuts[self._next_code(line)] = self.found(rules.CUT_COMMAND, _CUTS[code], line)
            elif code == shellcheck.FLAG_AS_COMMAND:
                self._cuts.setdefault(line, self.found(rules.CUT_COMMAND, _CUTS[code], line))

    @property
    def faults(self) -> list[Finding]:
        return [*self._faults, *self._cuts.values()]

    def function_at(self, line: int) -> str | None:
        return next((name for span, name in self._spans.items() if line - 1 in span), None)

    @cached_property
    def requirements(self) -> list[Use]:
        uses = []
        for call in _REQUIRES.finditer(self.code):
            spans = [call.span(2)]
            for array in re.findall(r"\$\{(\w+)\[@\]\}", call[2]):
                lists = re.compile(rf"\b{array}=\(([^()]*)\)").finditer(self.code, 0, call.start())
                spans += [one.span(1) for one in lists][-1:]
            for name in (name for span in spans for name in _NAME.finditer(self.code, *span)):
                uses.append(Use(name[0], self._line_at(name), self._command_at(call.start(1)), False))
        for found in _DEMANDS.finditer(self.code):
            uses.append(Use(found[1], self._line_at(found), self._command_at(found.start()), not found[2]))
        for found in _GUARDS.finditer(self.code):
            line = self._line_at(found)
            tested = re.findall(r"\$\{?([A-Za-z_]\w*)", re.split(r"then|&&|\{\s|echo|printf", found[0])[0])
            uses += [Use(name, line, line, may_be_empty=False, only_if_reached=True) for name in tested]
        return uses

    def is_in_order(self, line: int) -> bool:
        """Say whether a line runs before those below it, which that of a loop or a trap need not."""
        above = _above(self.text, line)
        return not (re.search(r"\btrap\b|\(\)", self.lines[line - 1]) or bash_complaint(above))

    def _line_at(self, found: re.Match[str]) -> int:
        return self.code.count("\n", 0, found.start()) + 1

    def _command_at(self, offset: int) -> int | None:
        """Return the line on which a command starts, unless something before the offset may skip it."""
        lead = re.split(r"(?<!\\)\n", self.code[:offset])[-1]
        if re.search(r"[;&|'{(]", re.sub(r"\$\{[^{}]*\}", "", lead)):
            return None
        return self.code.count("\n", 0, offset - len(lead)) + 1

    def always_runs(self, line: int) -> bool:
        """What is above a line parses by itself only if that is in no branch, loop, function or string."""
        return not (_DOUBT.search(_above(self.outside, line)) or bash_complaint(_above(self.text, line)))


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _above(text: str, line: int) -> str:
    return "\n".join(text.split("\n")[: line - 1])


def _without(lines: list[str], spans: Iterable[range]) -> str:
    """Every line keeps its number."""
    left_out = set().union(*spans)
    return "\n".join("" if index in left_out else line for index, line in enumerate(lines))
