"""Checks benchmark scripts, with what they source and start, and never runs one."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import ERROR, WARNING, Finding
from runner_resolver.checks.audit.occurrences import merged
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.checks.audit.script_variables import Environment, ScriptNeeds
from runner_resolver.checks.diff.files import Files
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.plan.plan import Plan
from runner_resolver.plan.steps import SCRIPTS, has_scripts
from runner_resolver.scripts import shellcheck
from runner_resolver.scripts.references import TOP, Reference, referred_to_by
from runner_resolver.scripts.shell_file import ShellFile
from runner_resolver.scripts.starts import SHELL_ENDINGS

_IN_COMMAND = re.compile(rf"(/[\w./-]+?)/({SCRIPTS}/[\w./-]+\.sh)\b")


def check(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
    """Check the scripts of these jobs, and no others."""
    workspace = checkout.workspace
    jobs = grouped(
        ((script, top), Environment(job, plan))
        for job, plan in planned
        for top, script in _scripts_of(plan)
        if _exists(workspace, script)
    )
    references = {(script, top): referred_to_by(script, workspace, top) for script, top in jobs}
    used = {(script, top): _shell_files(script, each) for (script, top), each in references.items()}
    named = _named(checkout, planned)
    files = {name: ShellFile(workspace, name) for name in sorted(set(named).union(*used.values()))}
    yield from (finding for finding, _ in merged(_in_recipes(checkout, planned)))
    yield from _ask_shellcheck(files)

    found = []
    for (script, top), its_jobs in jobs.items():
        configs = dict.fromkeys(one.job.benchmark.name for one in its_jobs)
        faults = _faults(used[script, top], references[script, top], files)
        found += [(fault, config) for fault in faults for config in configs]
        sources = [one for one in references[script, top] if one.is_in_own_shell]
        found += ScriptNeeds(script, sources, files).unmet([one for one in its_jobs if one.is_known])
    found += [(fault, config) for name in named for fault in files[name].faults for config in named[name]]
    for finding, (first, *others) in merged(found):
        more = f" and {others[0] if len(others) == 1 else f'{len(others)} more configs'}" if others else ""
        yield finding._replace(message=f"{finding.message} (in {first}{more})")


def check_alone(workspace: str, names: Iterable[str]) -> Iterator[Finding]:
    """Check those of the named files that are scripts, with no job, and so without their variables."""
    scripts = [name for name in names if name.endswith(SHELL_ENDINGS)]
    files = {name: ShellFile(workspace, name) for name in scripts if _exists(workspace, name)}
    yield from _ask_shellcheck(files)
    found = []
    for name in files:
        own = [one for one in _without_job(workspace, name) if one.file == name]
        found += [(fault, "") for fault in _faults([name], own, files)]
    yield from (finding for finding, _ in merged(found))


def check_deleted(workspace: str, names: Collection[str]) -> Iterator[Finding]:
    """Find the scripts that still use one of these deleted files. Whether a launcher does is not known."""
    found = []
    for script in _scripts_in(workspace) if names else ():
        for one in _without_job(workspace, script):
            if one.is_missing and one.target in names:
                found += [(fault, "") for fault in _unfollowed(one, ShellFile(workspace, one.file))]
    yield from (finding for finding, _ in merged(found))
    for name in names:
        if name.startswith(f"{SCRIPTS}/") and name.endswith(SHELL_ENDINGS):
            message = "it is deleted, and a launcher that gives no plan may still start it"
            yield rules.SCRIPT_UNREAD.found(message, os.path.join(workspace, name), subject=name)


def _exists(workspace: str, name: str) -> bool:
    return os.path.isfile(os.path.join(workspace, name))


def _scripts_in(workspace: str) -> list[str]:
    folders = os.walk(os.path.join(workspace, SCRIPTS))
    paths = (os.path.join(folder, name) for folder, _, names in folders for name in names)
    return sorted(os.path.relpath(path, workspace) for path in paths if path.endswith(SHELL_ENDINGS))


def _without_job(workspace: str, name: str) -> list[Reference]:
    """A job starts its script at the top of the workspace, but another script may start it in its folder."""
    return [
        one
        for one in referred_to_by(name, workspace)
        if not (one.is_missing and _exists(workspace, f"{os.path.dirname(name)}/{one.target}"))
    ]


def _scripts_of(plan: Plan) -> list[tuple[str, str]]:
    """Return where the job has the workspace, with its script or each one of its recipe's command."""
    recipe = plan.srt_slurm and plan.srt_slurm.submitted
    if recipe and recipe.get("benchmark", "type") == "custom":
        return _IN_COMMAND.findall(str(recipe.get("benchmark", "command")))
    return [(TOP, plan.script)] if plan.script else []


def _shell_files(script: str, references: list[Reference]) -> list[str]:
    """Return a script with the shell files that it sources and starts."""
    names = [
        one.target
        for one in references
        if one.target and not one.is_missing and (one.target.endswith(SHELL_ENDINGS) or not one.is_started)
    ]
    return list(dict.fromkeys([script, *names]))


def _named(checkout: Checkout, planned: Planned) -> dict[str, list[str]]:
    """Return each shell file that a job's script or recipe names in any way, with the configs."""
    files, found = Files(checkout), []
    for job, plan in planned:
        texts = [plan.script]
        if recipe := plan.srt_slurm and plan.srt_slurm.submitted:
            texts += [recipe.get("benchmark", "command"), recipe.get("setup_script")]
        for name in sorted(files.used_by(job, None, map(str, filter(None, texts))) & files.watched):
            if name.startswith(SCRIPTS) and name.endswith(SHELL_ENDINGS):
                found.append((name, job.benchmark.name))
    return grouped(dict.fromkeys(found))


def _ask_shellcheck(files: dict[str, ShellFile]) -> list[Finding]:
    """Give each file its remarks. Return a finding only if there are none to be had."""
    try:
        scripts = {name: file.script for name, file in files.items() if not file.is_broken}
        for name, remarks in shellcheck.remarks(scripts).items():
            files[name].take(remarks)
    except (NoAnswer, OSError) as error:
        why = "it is not installed" if isinstance(error, FileNotFoundError) else error
        message = f"ShellCheck did not look for lost flags, or for unset variables: {why}"
        return [rules.SCRIPT_UNREAD.found(message, subject="ShellCheck")]
    return []


def _faults(names: list[str], references: list[Reference], files: dict[str, ShellFile]) -> list[Finding]:
    of_files = [fault for name in names for fault in files[name].faults]
    return of_files + [fault for one in references for fault in _unfollowed(one, files[one.file])]


def _unfollowed(one: Reference, file: ShellFile) -> Iterator[Finding]:
    if file.is_broken or one.may_appear:
        return
    if one.target is None:
        if one.is_in_own_shell:  # It may set variables, which are checked in no other shell.
            message = f"it sources {one.written}, which cannot be found without running it"
            yield file.found(rules.SCRIPT_UNREAD, message, one.line, one.written)
    elif one.is_missing and one.is_started:
        message = f"it starts {one.target}, which does not exist"
        yield file.found(
            rules.MISSING_FILE, message, one.line, one.target, WARNING if one.may_fail else ERROR
        )
    elif one.is_missing:
        severity = ERROR if one.is_needed and file.variables.always_runs(one.command) else WARNING
        message = f"it sources {one.target}, which does not exist"
        yield file.found(rules.MISSING_SOURCE, message, one.line, one.target, severity)


def _in_recipes(checkout: Checkout, planned: Planned) -> Iterator[tuple[Finding, str]]:
    """srtctl fills in a sweep's values, and gives a custom benchmark's command to `bash -lc` as it is.

    Its variables are not checked: srtctl's code adds some, and which ones differs by revision.
    """
    alike = grouped(
        ((job.benchmark.document, job.row.keys, job.cluster, job.is_eval), (job, plan))
        for job, plan in planned
    )
    files: dict[str, ShellFile] = {}
    for (job, plan), *_ in alike.values():
        name, verdicts = submitted(checkout, plan)
        for recipe in (verdict.recipe for verdict in verdicts):
            command = recipe.get("benchmark", "command")
            if recipe.get("benchmark", "type") != "custom" or not isinstance(command, str):
                continue
            if command not in files:
                files[command] = ShellFile("", "", command)
            path, line = recipe.document.path, recipe.line("benchmark", "command")
            for fault in files[command].faults:
                message = f"in benchmark.command, at its line {fault.line or 1}: {fault.message}"
                yield fault.rule.found(message, path, line, name, fault.severity), job.benchmark.name
            for _, script in _IN_COMMAND.findall(command):
                if _is_lost(checkout.workspace, script):
                    message = f"benchmark.command starts {script}, which does not exist"
                    yield (
                        rules.MISSING_FILE.found(message, path, line, f"{name} {script}"),
                        job.benchmark.name,
                    )


def _is_lost(workspace: str, script: str) -> bool:
    """An image may have a benchmarks/ too, so a missing script is ours only if the folder below that is."""
    folder = os.path.dirname(script)
    is_ours = folder != SCRIPTS and os.path.isdir(os.path.join(workspace, folder))
    return is_ours and not _exists(workspace, script) and has_scripts(workspace)
