"""Holds the variables that a script needs to those that reach it in each job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from runner_resolver.base import rules
from runner_resolver.base.findings import Finding
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.plan import DOCKER, Plan
from runner_resolver.record.secrets import is_secret
from runner_resolver.scripts.references import Reference
from runner_resolver.scripts.shell_file import ShellFile
from runner_resolver.scripts.variables import Use, assigned_in

# What a shell, an image or Slurm gives a job, and what the runner does. Only a real launch knows these.
_OF_MACHINE = re.compile(
    r"(?:LD_LIBRARY_|PYTHON)?PATH|HOME|USER|PWD|HOSTNAME|SLURMD?_\w+|\w+_VISIBLE_DEVICES"
)
_OF_RUNNER = re.compile(r"(?:GITHUB|RUNNER)_\w+|RESULT_FILENAME|CI|LOGNAME|TMPDIR")
# What srtctl may add for a recipe's command. Which of these it does differs by revision.
_OF_SRTCTL = re.compile(r"(?:SRT|SRTCTL|PROFILE|AIPERF)_\w+")


class Environment:
    """The variables that reach a job's script. Those of its image are unknown."""

    def __init__(self, job: SweepJob, plan: Plan) -> None:
        self._values = {
            name: value
            for name, value in (job.variables | plan.environment).items()
            if name not in plan.unset
        }
        self.job, self.is_known = job, plan.ok
        self._unmodelled = job.unmodelled
        self._recipe = plan.srt_slurm and plan.srt_slurm.submitted
        if recipe := self._recipe:
            for block in (recipe.get("environment"), recipe.get("benchmark", "env")):
                self._values |= dict.fromkeys(block, "set") if isinstance(block, dict) else {}
            self._values |= dict.fromkeys(assigned_in(str(recipe.get("benchmark", "command"))), "set")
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


class ScriptNeeds:
    """What a script needs, with all that it sources."""

    def __init__(self, name: str, sources: list[Reference], files: Mapping[str, ShellFile]) -> None:
        self._own, self._sources = files[name], sources
        present = [one.target for one in sources if one.target and not one.is_missing]
        self._files = {one: files[one] for one in (name, *present)}
        sourced = [file.variables.scopes for file in self._files.values() if file is not self._own]
        functions = {name: scope for scopes in sourced for name, scope in scopes.items() if name}
        own = list(self._own.variables.scopes.values())
        reached = [*own, *(scopes[None] for scopes in sourced)]
        for scope in reached:
            reached += [functions.pop(name) for name in scope.names & functions.keys()]
        self._never_called = set(functions)
        self._set_by_sourced = {name for scope in reached[len(own) :] for name in scope.sets}

    def unmet(self, jobs: list[Environment]) -> Iterator[tuple[Finding, str]]:
        """Yield each finding with a config that has it. A variable is told once for each file."""
        # A file that is broken or missing may be the one that sets a variable.
        if any(file.is_broken for file in self._files.values()):
            return
        if any(one.is_missing and one.is_needed for one in self._sources):
            return
        for file in self._files.values():
            uses = (*file.variables.uses, *file.reads)
            open_uses = [one for one in uses if self._is_open(file, one)]
            told = set()
            for use in sorted(open_uses, key=lambda one: not self._ends_job(file, one)):
                for found in [] if use.variable in told else list(self._judge(file, use, jobs)):
                    told.add(use.variable)
                    yield found

    def _judge(self, file: ShellFile, use: Use, jobs: list[Environment]) -> Iterator[tuple[Finding, str]]:
        lacking = [one for one in jobs if one.lacks(use)]
        if self._ends_job(file, use):
            rule, message = rules.REQUIRED_VARIABLE, f"it requires {use.variable}, which is empty or unset"
        else:
            # The line may be in a branch for just those jobs that have the variable.
            served = {one.job.cluster for one in jobs if not one.lacks(Use(use.variable, use.line))}
            lacking = [one for one in lacking if one.job.cluster not in served]
            rule, message = rules.UNSET_VARIABLE, f"it reads {use.variable}, which nothing sets"
            message += " before" if use.variable in self._own.variables.first_set else ""
        if any(one.withholds(use.variable) for one in lacking):
            message += "; Docker gets only the variables that the launcher passes by name"
        for one in lacking:
            yield file.found(rule, message, use.line, use.variable), one.job.benchmark.name

    def _is_open(self, file: ShellFile, use: Use) -> bool:
        """Say whether the script may get to a use without having set the variable."""
        if use.variable in self._set_by_sourced or (use.only_if_reached and not self._is_reached(file, use)):
            return False
        if file is not self._own and file.variables.function_at(use.line) in self._never_called:
            return False
        if any(one.file == file.name and one.line <= use.line and not one.target for one in self._sources):
            return False  # A file that we cannot read, such as /etc/os-release, may set it.
        first = self._own.variables.first_set.get(use.variable)
        if first is None:
            return True
        return file is self._own and first > use.line and file.variables.is_in_order(use.line)

    def _ends_job(self, file: ShellFile, use: Use) -> bool:
        return use.is_required and self._is_reached(file, use)

    def _is_reached(self, file: ShellFile, use: Use) -> bool:
        """Say whether every job gets to a use, with no variables from a file that we do not know."""
        if not (use.command and file.variables.always_runs(use.command)):
            return False
        if any(one.target not in self._files for one in self._sources):
            return False
        return file is self._own or any(
            (one.file, one.target) == (self._own.name, file.name)
            and one.is_needed
            and self._own.variables.always_runs(one.command)
            for one in self._sources
        )
