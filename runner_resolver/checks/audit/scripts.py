"""Checks each job's benchmark script, with what it sources and starts, and never runs one."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.checks.audit import shellcheck
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.checks.audit.shell_file import ShellFile, Use
from runner_resolver.checks.diff.files import Files
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.plan import DOCKER, Plan
from runner_resolver.plan.steps import SCRIPTS
from runner_resolver.record.secrets import is_secret
from runner_resolver.scripts.sourced import TOP, Sourced, sourced_by

_MESSAGE = re.compile(r'\becho "[^"\n]*"')
# Handing a variable on, as in X=$X, gives it no value.
_ASSIGNS = re.compile(r"""(?<![\w$-])(\w+)(?:\+?=(?!"?\$(?:\1|\{\1(?::?\?.*|:-)?\})"?\s)|:=|\[.*\]=)""")
_FILLS = re.compile(r"\b(?:read|mapfile|readarray|printf -v|for)\b([^;<\n]*)")
# What a shell, an image or Slurm gives a job, and what the runner does. Only a real launch knows these.
_OF_MACHINE = re.compile(
    r"(?:LD_LIBRARY_|PYTHON)?PATH|HOME|USER|PWD|HOSTNAME|SLURMD?_\w+|\w+_VISIBLE_DEVICES"
)
_OF_RUNNER = re.compile(r"(?:GITHUB|RUNNER)_\w+|RESULT_FILENAME|CI|LOGNAME|TMPDIR")
# What srtctl may add for a recipe's command. Which of these it does differs by revision.
_OF_SRTCTL = re.compile(r"(?:SRT|SRTCTL|PROFILE|AIPERF)_\w+")
_IN_COMMAND = re.compile(rf"(/[\w./-]+?)/({SCRIPTS}/[\w./-]+\.sh)\b")


def check(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
    jobs: dict[tuple[str, str], list[tuple[SweepJob, _Environment]]] = defaultdict(list)
    for job, plan in planned:
        for top, script in _scripts_of(plan):
            if os.path.isfile(os.path.join(checkout.workspace, script)):
                jobs[script, top].append((job, _Environment(job, plan)))
    sources = {(script, top): sourced_by(script, checkout.workspace, top) for script, top in jobs}
    names = [
        *(script for script, _ in jobs),
        *(one.target for each in sources.values() for one in each if one.target and not one.is_missing),
    ]
    started = sorted(_started(checkout, planned).difference(names))
    files = {name: ShellFile(checkout.workspace, name) for name in dict.fromkeys([*names, *started])}
    texts = {name: file.text for name, file in files.items() if not file.is_broken}
    yield from _inline_faults(checkout, planned)
    try:
        for name, remarks in shellcheck.remarks(texts).items():
            files[name].take(remarks)
    except (NoAnswer, OSError) as error:
        why = "it is not installed" if isinstance(error, FileNotFoundError) else error
        message = f"ShellCheck did not look for lost flags, or for unset variables: {why}"
        yield rules.SCRIPT_UNREAD.found(message, subject="ShellCheck")
    yield from (found for name in started for found in files[name].faults)

    configs: dict[Finding, dict[str, None]] = defaultdict(dict)
    for (name, top), its_jobs in jobs.items():
        for found, job in _Script(name, sources[name, top], files).faults(its_jobs):
            configs[found][job.benchmark.name] = None
    for finding, (first, *others) in configs.items():
        more = f" and {others[0] if len(others) == 1 else f'{len(others)} more configs'}" if others else ""
        yield finding._replace(message=f"{finding.message} (in {first}{more})")


def _scripts_of(plan: Plan) -> list[tuple[str, str]]:
    """Return where the job has the workspace, with its script or each one of its recipe's command."""
    recipe = plan.srt_slurm and plan.srt_slurm.submitted
    if recipe and recipe.get("benchmark", "type") == "custom":
        return _IN_COMMAND.findall(str(recipe.get("benchmark", "command")))
    return [(TOP, plan.script)] if plan.script else []


def _started(checkout: Checkout, planned: Planned) -> set[str]:
    """Return the shell files that the jobs' scripts and recipes name. Their variables are not checked."""
    files, names = Files(checkout), set[str]()
    for job, plan in planned:
        texts = [plan.script]
        if recipe := plan.srt_slurm and plan.srt_slurm.submitted:
            texts += [recipe.get("benchmark", "command"), recipe.get("setup_script")]
        names |= files.used_by(job, None, map(str, filter(None, texts)))
    shell = (name for name in names & files.watched if name.endswith((".sh", ".slurm", ".sbatch")))
    return {name for name in shell if name.startswith(SCRIPTS)}


def _inline_faults(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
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
        for fault in ShellFile("", "", command).faults:
            message = f"in benchmark.command, at its line {fault.line or 1}: {fault.message}"
            for path, line, name in its_places:
                yield fault._replace(message=message, path=path, line=line, subject=name, values="")


class _Script:
    """A script with all that it sources."""

    def __init__(self, name: str, sources: list[Sourced], files: dict[str, ShellFile]) -> None:
        self._own, self._sources = files[name], sources
        self._files = {name: self._own} | {
            one.target: files[one.target] for one in sources if one.target in files
        }
        sourced = [file for file in self._files.values() if file is not self._own]
        functions = {name: body for file in sourced for name, body in file.functions.items()}
        texts = [self._own.code, *(file.outside for file in sourced)]
        for text in texts:
            texts += [functions.pop(word) for word in _words(text) & functions.keys()]
        self._never_called = set(functions)
        self._set_by_sourced = set[str]().union(*map(_set_in, texts[1:]))

    def faults(self, jobs: list[tuple[SweepJob, _Environment]]) -> Iterator[tuple[Finding, SweepJob]]:
        of_files = [found for file in self._files.values() for found in file.faults]
        yield from ((found, job) for found in (*of_files, *self._unfollowed()) for job, _ in jobs)
        # A file that is broken or missing may be the one that sets a variable.
        if not any(file.is_broken for file in self._files.values()) and not any(
            one.is_missing and one.is_certain for one in self._sources
        ):
            yield from self._variables([(job, has) for job, has in jobs if has.is_known])

    def _unfollowed(self) -> Iterator[Finding]:
        for one in self._sources:
            file = self._files[one.file]
            if file.is_broken:
                continue
            if one.target is None:
                message = f"it sources {one.written}, which cannot be found without running it"
                yield file.found(rules.SCRIPT_UNREAD, message, one.line, one.written)
            elif one.is_missing and not self._names_before(file, one.line, one.target):
                severity = ERROR if one.is_certain and file.always_runs(one.line) else WARNING
                message = f"it sources {one.target}, which does not exist"
                yield file.found(rules.MISSING_SOURCE, message, one.line, one.target, severity)

    def _names_before(self, file: ShellFile, line: int, target: str) -> bool:
        """A script that has named a file before it sources it may have written it, or tested for it."""
        others = {one.line for one in self._sources if one.file == file.name} - {line}
        code = enumerate(file.code.split("\n")[:line], 1)
        return sum(text.count(os.path.basename(target)) for number, text in code if number not in others) > 1

    def _variables(self, jobs: list[tuple[SweepJob, _Environment]]) -> Iterator[tuple[Finding, SweepJob]]:
        for file in self._files.values():
            told = set()
            for use in (*file.requirements, *file.reads):
                if use.variable in told or use.variable in self._set_by_sourced:
                    continue
                lacking = [(job, has) for job, has in jobs if has.lacks(use)]
                if not (lacking and self._is_open(file, use)):
                    continue
                is_reached = (use.ends_at or use.only_if_reached) and self._is_reached(
                    file, use.ends_at or use.line
                )
                if use.only_if_reached and not is_reached:
                    continue
                if use.ends_at and is_reached:
                    rule, message = (
                        rules.REQUIRED_VARIABLE,
                        f"it requires {use.variable}, which is empty or unset",
                    )
                else:
                    # The line may be in a branch for just those jobs that have the variable.
                    served = {job.cluster for job, has in jobs if not has.lacks(Use(use.variable, use.line))}
                    lacking = [(job, has) for job, has in lacking if job.cluster not in served]
                    rule, message = rules.UNSET_VARIABLE, f"it reads {use.variable}, which nothing sets"
                    message += " before" if use.variable in _set_in(self._own.code) else ""
                if any(has.withholds(use.variable) for _, has in lacking):
                    message += "; Docker gets only the variables that the launcher passes by name"
                for job, _ in lacking:
                    told.add(use.variable)
                    yield file.found(rule, message, use.line, use.variable), job

    def _is_open(self, file: ShellFile, use: Use) -> bool:
        """Say whether the script may get to a use without having set the variable."""
        function = file.function_at(use.line)
        if file is not self._own and function in self._never_called:
            return False
        if any(one.file == file.name and one.line <= use.line and not one.target for one in self._sources):
            return False  # A file that we cannot read, such as /etc/os-release, may set it.
        first = _set_in(self._own.code).get(use.variable)
        if first is None:
            return True
        return file is self._own and not function and first > use.line and file.is_in_order(use.line)

    def _is_reached(self, file: ShellFile, line: int) -> bool:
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
        self.is_known = plan.ok
        self._unmodelled = job.unmodelled
        self._recipe = plan.srt_slurm and plan.srt_slurm.submitted
        if recipe := self._recipe:
            for block in (recipe.get("environment"), recipe.get("benchmark", "env")):
                self._values |= dict.fromkeys(block, "set") if isinstance(block, dict) else {}
            self._values |= dict.fromkeys(_set_in(str(recipe.get("benchmark", "command"))), "set")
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

    def lacks(self, use: Use) -> bool:
        name = use.variable
        if _OF_MACHINE.fullmatch(name) or (self._recipe and _OF_SRTCTL.fullmatch(name)):
            return False
        if self.withholds(name):
            return True
        if is_secret(name):
            return False
        if name in self._values:
            return not (self._values[name] or use.may_be_empty or name in self._unmodelled)
        return not _OF_RUNNER.fullmatch(name)


@lru_cache(1024)
def _set_in(code: str) -> dict[str, int]:
    """Return the first line on which each variable may get a value. Most scripts share one long library."""
    first: dict[str, int] = {}
    for number, line in enumerate(_MESSAGE.sub("", code).split("\n"), 1):
        for name in (*_ASSIGNS.findall(f"{line}\n"), *" ".join(_FILLS.findall(line)).split()):
            first.setdefault(name, number)
    return first


@lru_cache(1024)
def _words(code: str) -> set[str]:
    return set(re.findall(r"[\w:-]+", code))
