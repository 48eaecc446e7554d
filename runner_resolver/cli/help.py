"""--help and --version."""

from __future__ import annotations

import hashlib

from runner_resolver import __version__
from runner_resolver.cli.table import COMMANDS, JOB_OPTIONS, OPTIONS, SELECTING, Command
from runner_resolver.config.data import Config

_PROGRAM = "resolver.pyz"
_TASKS = {
    "Review a pull request": ("check", "diff", "audit", "validate", "preflight", "list rules"),
    "Run one job": ("list jobs", "plan", "explain", "launch run"),
    "Read a failed sweep": ("sweep report", "launch report", "launch again", "list causes"),
    "Add a model, and look after a cluster's disks": (
        *("list", "stage model", "stage images", "doctor", "list images", "prune images"),
    ),
    "Record power": ("power enable", "power report"),
    "Ask from a script": (
        *("model", "paths", "image", "cluster", "recipe", "srtslurm", "power lane", "power producer"),
    ),
}
_EXIT_CODES = "Exit status: 0 an answer; 1 no answer, or a check failed; 2 bad usage or an invalid config."


def version_text(config: Config) -> str:
    digest = hashlib.sha256(config.source).hexdigest()
    return f"resolver {__version__}\nconfig: {config.origin}\nsha256: {digest}"


def _overview() -> str:
    others = [name for name in COMMANDS if not any(name in names for names in _TASKS.values())]
    commands = "\n\n".join(
        "\n".join([f"{task}:", *(f"  {name:<16}{COMMANDS[name].summary}" for name in names)])
        for task, names in {**_TASKS, "Other commands": others}.items()
    )
    return f"""\
usage: {_PROGRAM} COMMAND [OPTION...]

Plans, checks and explains benchmark jobs, from runners.yaml and the launchers.

{commands}

A job is named by --key, or read from RUNNER_NAME, FRAMEWORK, MODEL_PREFIX, PRECISION, MODEL and so on.
`{_PROGRAM} COMMAND --help` has the options and an example. In a launcher:

  eval "$(./{_PROGRAM} model || echo false)" || exit

{_EXIT_CODES}"""


def help_text(command: Command | None) -> str:
    if command is None:
        return _overview()
    usage = " ".join([_PROGRAM, command.name, *command.operands, "[OPTION...]"])
    lines = [f"usage: {usage}", "", f"{command.summary[0].upper()}{command.summary[1:]}.", "", "options:"]
    lines += map(_option, (*command.options, "--config"))
    if len(command.formats) > 1:
        lines.append(_option("--format", f"{', '.join(command.formats)}; the first is the default"))
    if command.takes_job:
        lines += ["", "the job, by its key:", *map(_option, SELECTING)]
        lines += ["", "or by its variables, each of which also beats a key's:", *map(_option, JOB_OPTIONS)]
    example = f"  ./{_PROGRAM} {command.name} {command.example}".rstrip()
    return "\n".join([*lines, "", "example:", example, "", _EXIT_CODES])


def _option(flag: str, description: str = "") -> str:
    value, standard = OPTIONS[flag]
    if value is None and flag in JOB_OPTIONS:
        flag = f"--[no-]{flag[2:]}"
    return f"  {flag + ' ' + (value or ''):<30}{description or standard}"
