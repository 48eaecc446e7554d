"""Checks each job's benchmark script, with what it sources and starts, and never runs one.

Bash and ShellCheck do the parsing. The patterns here find places to ask about, or reasons for doubt.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.base.findings import ERROR, WARNING, Rule
from runner_resolver.fleet.audit import shellcheck
from runner_resolver.fleet.audit.baseline import Audited
from runner_resolver.fleet.audit.recipes import submitted
from runner_resolver.fleet.audit.shellcheck import Remark, bash_complaint
from runner_resolver.fleet.checkout import Checkout, Planned
from runner_resolver.fleet.diff.files import Files
from runner_resolver.fleet.sourced import Sourced, sourced_by
from runner_resolver.fleet.sweep import SweepJob
from runner_resolver.launch.launchers import text_of
from runner_resolver.launch.plan import DOCKER, Plan
from runner_resolver.launch.secrets import is_secret
from runner_resolver.launch.steps import SCRIPTS

# The workspace's function that ends a script unless each variable that it is given has a value.
_REQUIRES = re.compile(
    r"""(?m)(?:^|[;&|{)]|\bthen)[ \t]*(check_env_vars)((?:(?:[ \t]|\\\n)+["']?\w+["']?)+)"""
)
_DEMANDS = re.compile(r"(?<![\\'])\$\{([A-Za-z_]\w*)(:?)\?")
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#.*")
_FUNCTION = re.compile(r"(?:function +)?([\w:-]+) *(?:\(\) *[{(]?| \{) *(?:#.*)?")
_MAY_BE_CUT = re.compile(r"(?m)\\[ \t]+(?:#|$)|\\\n[ \t]*(?:#|$)| #.*\\$")
_MESSAGE = re.compile(r'\becho "[^"\n]*"')
# Handing a variable on, as in X=$X, gives it no value.
_ASSIGNS = re.compile(r"""(?<![\w$-])(\w+)(?:\+?=(?!"?\$(?:\1|\{\1(?::?\?.*|:-)?\})"?\s)|:=|\[.*\]=)""")
_FILLS = re.compile(r"\b(?:read|mapfile|readarray|printf -v|for)\b([^;<\n]*)")
# After one of these, a line may not be reached, or any variable may be set.
_DOUBT = re.compile(r"(?m)(?:^|[;&|{)]|\bthen)\s*(?:(?:exit|return)\b(?! +[1-9])|eval |exec +[^\s\d<>&])")
# What a shell, an image or Slurm gives a job, and what the runner does. Only a real launch knows these.
_OF_MACHINE = re.compile(
    r"(?:LD_LIBRARY_|PYTHON)?PATH|HOME|USER|PWD|HOSTNAME|SLURMD?_\w+|\w+_VISIBLE_DEVICES"
)
_OF_RUNNER = re.compile(r"(?:GITHUB|RUNNER)_\w+|RESULT_FILENAME|CI|LOGNAME|TMPDIR")
_CUTS = {
    shellcheck.STRAY_SPACE: "a space follows the backslash, so the command ends here; remove the space",
    shellcheck.IN_COMMENT: "this comment ends the command, and the lines after it are lost; move it above",
    shellcheck.FLAG_AS_COMMAND: "this flag runs as a command: the line above is a comment, or lacks its \\",
}


class _Use(NamedTuple):
    """A place where a file needs a variable. A job without it ends if it gets to the line `ends_at`."""

    variable: str
    line: int
    ends_at: int | None = None
    may_be_empty: bool = True


def check(checkout: Checkout, planned: Planned) -> Iterator[Audited]:
    jobs: dict[str, list[tuple[SweepJob, Plan]]] = defaultdict(list)
    for job, plan in planned:
        if plan.script and os.path.isfile(os.path.join(checkout.workspace, plan.script)):
            jobs[plan.script].append((job, plan))
    sources = {script: sourced_by(script, checkout.workspace) for script in jobs}
    names = [
        *jobs,
        *(one.target for each in sources.values() for one in each if one.target and not one.is_missing),
    ]
    files = {name: _File(checkout.workspace, name) for name in dict.fromkeys(names)}
    sound = {name: file for name, file in files.items() if not file.is_broken}
    texts = {name: file.text if name in jobs else file.abridged() for name, file in sound.items()}
    for name in sorted(_started(checkout, planned) - files.keys()):
        yield from _File(checkout.workspace, name).faults
    yield from _inline_faults(checkout, planned)
    try:
        for name, remarks in shellcheck.remarks(texts).items():
            files[name].take(remarks)
    except (NoAnswer, OSError) as error:
        why = "it is not installed" if isinstance(error, FileNotFoundError) else error
        message = f"ShellCheck did not look for commands that are cut short, or for unset variables: {why}"
        yield Audited(rules.SCRIPT_UNREAD.found(message, subject="ShellCheck"))

    configs: dict[Audited, dict[str, None]] = defaultdict(dict)
    for name, its_jobs in jobs.items():
        for found, job in _Script(name, sources[name], files).faults(its_jobs):
            configs[found][job.benchmark.name] = None
    for (finding, values), (first, *others) in configs.items():
        more = f" and {others[0] if len(others) == 1 else f'{len(others)} more configs'}" if others else ""
        yield Audited(finding._replace(message=f"{finding.message} (in {first}{more})"), values)


def _started(checkout: Checkout, planned: Planned) -> set[str]:
    """Return the shell files that the jobs' scripts and recipes name. Only their syntax is checked."""
    files, names = Files(checkout), set[str]()
    for job, plan in planned:
        texts = [plan.script]
        if recipe := plan.srt_slurm and plan.srt_slurm.submitted:
            texts += [recipe.get("benchmark", "command"), recipe.get("setup_script")]
        names |= files.used_by(job, None, map(str, filter(None, texts)))
    shell = (name for name in names & files.watched if name.endswith((".sh", ".slurm", ".sbatch")))
    return {name for name in shell if name.startswith(SCRIPTS)}


def _inline_faults(checkout: Checkout, planned: Planned) -> Iterator[Audited]:
    """srtctl fills in a sweep's values, and gives a custom benchmark's command to `bash -lc` as it is.

    Its variables are not checked: srtctl's code adds some, and which ones differs by revision.
    """
    once = {(job.benchmark.document, job.row.keys, job.cluster, job.is_eval): plan for job, plan in planned}
    places: dict[str, dict[tuple[str, int | None, str], None]] = defaultdict(dict)
    for plan in once.values():
        name, verdicts = submitted(checkout, plan)
        for recipe in (verdict.recipe for verdict in verdicts):
            command = recipe.get("benchmark", "command")
            if recipe.get("benchmark", "type") == "custom" and isinstance(command, str):
                places[command][recipe.document.path, recipe.line("benchmark", "command"), name] = None
    for command, its_places in places.items():
        if said := bash_complaint(command):
            message = f"Bash says of benchmark.command, counting from its first line: {said}"
            for place in its_places:
                yield Audited(rules.SCRIPT_SYNTAX.found(message, *place, _severity(said)))


def _severity(complaint: str) -> str:
    return WARNING if re.match(r"(?:line \d+: )?warning: ", complaint) else ERROR


class _File:
    """A script or a sourced file, with the faults that it has whatever the job is."""

    def __init__(self, workspace: str, name: str) -> None:
        self.name, self.path = name, os.path.normpath(os.path.join(workspace, name))
        try:
            self.text, self.faults = text_of(self.path), []
        except InvalidFile as error:
            self.text, self.faults = "", [self.found(rules.UNREADABLE, error.problem, 0)]
        self.lines = self.text.split("\n")
        self.faults += self._syntax()
        self.is_broken = any(one.finding.severity == ERROR for one in self.faults)
        self.code = _COMMENT.sub("", self.text)
        self._spans = {} if self.is_broken else dict(self._find_functions())
        code = self.code.split("\n")
        self.functions = {name: "\n".join(code[span.start : span.stop]) for span, name in self._spans.items()}
        self.outside = _without(code, self._spans)
        self.reads: list[_Use] = []

    def found(self, rule: Rule, message: str, line: int, what: str = "", severity: str = "") -> Audited:
        """A baseline knows a fault by `what` it is about, or else by the text of its line."""
        finding = rule.found(message, self.path, line or None, f"{self.name} {what}".strip(), severity)
        return Audited(finding, "".join(self.lines[line - 1 : line]) if line and not what else "")

    def _syntax(self) -> Iterator[Audited]:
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
            yield self.found(
                rules.SCRIPT_SYNTAX, message, int(line[1]) if line else 0, severity=_severity(said)
            )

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

    def abridged(self) -> str:
        """Leave out the functions in which no command can be cut short. They cost ShellCheck seconds."""
        bodies = {span: "\n".join(self.lines[span.start : span.stop]) for span in self._spans}
        text = _without(self.lines, (span for span, body in bodies.items() if not _MAY_BE_CUT.search(body)))
        return self.text if bash_complaint(text) else text

    def take(self, remarks: list[Remark]) -> None:
        cuts: dict[int, Audited] = {}
        for code, line, message in sorted(remarks, key=lambda remark: remark.line):
            if code == shellcheck.UNASSIGNED:
                self.reads.append(_Use(message.split()[0], line))
            elif code == shellcheck.GAVE_UP:
                self.faults.append(
                    self.found(rules.SCRIPT_UNREAD, f"ShellCheck cannot parse it: {message}", line)
                )
            elif code == shellcheck.FALSE_SPACE:
                self.faults.append(
                    self.found(rules.SCRIPT_SYNTAX, "a no-break space is no space to Bash", line)
                )
            elif code in _CUTS:
                rest = line if code == shellcheck.FLAG_AS_COMMAND else self._next_code(line)
                if code != shellcheck.IN_COMMENT or self._loses(line, rest):
                    cuts.setdefault(rest, self.found(rules.CUT_COMMAND, _CUTS[code], line))
        self.faults += cuts.values()

    def _next_code(self, line: int) -> int:
        later = enumerate([*self.lines[line:], ""], line + 1)
        return next(number for number, text in later if not text.lstrip().startswith("#"))

    def _loses(self, comment: int, rest: int) -> bool:
        """A comment does no harm after a command's last word, or in an array, where Bash refuses a `;`."""
        above, (text, *below) = self.lines[: comment - 1], self.lines[comment - 1 :]
        indent, after = text.partition("#")[0], [*self.lines, ""][rest - 1]
        goes_on = after.startswith(indent) and not re.match(r"\s*(?:$|[});]|(?:fi|done|else|esac)\b)", after)
        return goes_on and not bash_complaint("\n".join([*above, ";", *below]))

    def requirements(self) -> Iterator[_Use]:
        for call in _REQUIRES.finditer(self.code):
            for name in re.compile(r"\b[A-Za-z_]\w*").finditer(self.code, *call.span(2)):
                yield _Use(name[0], self._line_at(name), self._command_at(call.start(1)), may_be_empty=False)
        for found in _DEMANDS.finditer(self.code):
            yield _Use(found[1], self._line_at(found), self._command_at(found.start()), not found[2])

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


class _Script:
    """A script with all that it sources."""

    def __init__(self, name: str, sources: list[Sourced], files: dict[str, _File]) -> None:
        self._own, self._sources = files[name], sources
        self._files = {name: self._own} | {
            one.target: files[one.target] for one in sources if one.target in files
        }

    def faults(self, jobs: list[tuple[SweepJob, Plan]]) -> Iterator[tuple[Audited, SweepJob]]:
        of_files = [found for file in self._files.values() for found in file.faults]
        yield from ((found, job) for found in (*of_files, *self._unfollowed()) for job, _ in jobs)
        # A file that is broken or missing may be the one that sets a variable.
        if not any(file.is_broken for file in self._files.values()) and not any(
            one.is_missing and one.is_certain for one in self._sources
        ):
            yield from self._variables([(job, _Environment(job, plan)) for job, plan in jobs if plan.ok])

    def _unfollowed(self) -> Iterator[Audited]:
        for one in self._sources:
            file = self._files[one.file]
            if file.is_broken:
                continue
            if one.target is None:
                message = f"it sources {one.written}, which cannot be found without running it"
                yield file.found(rules.SCRIPT_UNREAD, message, one.line, one.written)
            # A script that has named the file before may have written it, or tested for it.
            elif one.is_missing and _above(file.code, one.line + 1).count(os.path.basename(one.target)) < 2:
                severity = ERROR if one.is_certain and file.always_runs(one.line) else WARNING
                message = f"it sources {one.target}, which does not exist"
                yield file.found(rules.MISSING_SOURCE, message, one.line, one.target, severity)

    def _variables(self, jobs: list[tuple[SweepJob, _Environment]]) -> Iterator[tuple[Audited, SweepJob]]:
        for file in self._files.values():
            told = set()
            for use in (*file.requirements(), *file.reads):
                lacking = [(job, has) for job, has in jobs if has.lacks(use)]
                if not lacking or use.variable in told or not self._is_open(file, use):
                    continue
                if use.ends_at and self._is_reached(file, use.ends_at):
                    rule, message = (
                        rules.REQUIRED_VARIABLE,
                        f"it requires {use.variable}, which is empty or unset",
                    )
                else:
                    # The line may be in a branch for just those jobs that have the variable.
                    served = {job.cluster for job, has in jobs if not has.lacks(_Use(use.variable, use.line))}
                    lacking = [(job, has) for job, has in lacking if job.cluster not in served]
                    rule, message = rules.UNSET_VARIABLE, f"it reads {use.variable}, which nothing sets"
                if any(has.withholds(use.variable) for _, has in lacking):
                    message += "; Docker gets only the variables that the launcher passes by name"
                for job, _ in lacking:
                    told.add(use.variable)
                    yield file.found(rule, message, use.line, use.variable), job

    def _is_open(self, file: _File, use: _Use) -> bool:
        """Say whether nothing sets the variable first. A sourced function counts if it may be called."""
        is_outside = bool(file.outside.split("\n")[use.line - 1].strip())
        if file is not self._own and not is_outside:  # This script may never call that function.
            return False
        if any(one.file == file.name and one.line <= use.line and not one.target for one in self._sources):
            return False  # A file that we cannot read, such as /etc/os-release, may set it.
        own = _above(file.code, use.line + 1) if file is self._own and is_outside else self._own.code
        sourced = [one for one in self._files.values() if one is not self._own]
        functions = {name: body for one in sourced for name, body in one.functions.items()}
        texts = [own, *(one.outside for one in sourced)]
        for text in texts:
            texts += [functions.pop(word) for word in re.findall(r"[\w:-]+", text) if word in functions]
        code = _MESSAGE.sub("", "\n".join([*texts, ""]))
        return use.variable not in (*_ASSIGNS.findall(code), *" ".join(_FILLS.findall(code)).split())

    def _is_reached(self, file: _File, line: int) -> bool:
        """Say whether every job gets to a line, with no variables from a file that we do not know."""
        if any(one.target not in self._files for one in self._sources) or not file.always_runs(line):
            return False
        return file is self._own or any(
            one.target == file.name
            and one.is_certain
            and one.file == self._own.name
            and self._own.always_runs(one.line)
            for one in self._sources
        )


class _Environment:
    """The variables that reach a job's script. Those of its image are unknown."""

    def __init__(self, job: SweepJob, plan: Plan) -> None:
        self._values = {
            name: value
            for name, value in (job.variables | plan.environment).items()
            if name not in plan.unset
        }
        self._passed: set[str] | None = None
        if plan.kind == DOCKER:
            words = [
                word for step in plan.steps if step.words[:2] == ("docker", "run") for word in step.words
            ]
            passed = re.findall(r"\0(?:-e\0?|--env[\0=])(\w+)(=[^\0]*)?", "\0".join(words))
            self._passed = (
                None if any(word.startswith("--env-file") for word in words) else {name for name, _ in passed}
            )
            self._values |= {name: value[1:] for name, value in passed if value}

    def withholds(self, name: str) -> bool:
        return self._passed is not None and name not in self._passed

    def lacks(self, use: _Use) -> bool:
        name = use.variable
        if _OF_MACHINE.fullmatch(name):
            return False
        if self.withholds(name):
            return True
        if is_secret(name):
            return False
        if name in self._values:
            return not (self._values[name] or use.may_be_empty)
        return not _OF_RUNNER.fullmatch(name)


def _above(text: str, line: int) -> str:
    return "\n".join(text.split("\n")[: line - 1])


def _without(lines: list[str], spans: Iterable[range]) -> str:
    """Every line keeps its number."""
    left_out = set().union(*spans)
    return "\n".join("" if index in left_out else line for index, line in enumerate(lines))
