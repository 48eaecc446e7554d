"""--help and --version."""

from __future__ import annotations

import hashlib

from runner_resolver import __version__
from runner_resolver.cli.command_table import COMMANDS, JOB_OPTIONS, OPTIONS, SELECTING, Command
from runner_resolver.config.data import Config

_PROGRAM = "resolver.pyz"
_TASKS = {
    "Ask from a script": ("model", "paths", "image", "cluster"),
    "Review a pull request": ("check", "diff", "audit", "validate"),
    "Run one job": ("list jobs", "plan", "explain", "launch run"),
    "Read a failed sweep": ("sweep report", "launch report", "launch again"),
    "Look after a cluster's disks": ("list", "stage model", "stage images", "doctor", "prune images"),
    "Record power": ("power enable", "power report"),
}
_EXIT_CODES = "Exit status: 0 an answer; 1 no answer, or a check failed; 2 bad usage or an invalid config."


def version_text(config: Config) -> str:
    digest = hashlib.sha256(config.source).hexdigest()
    return f"resolver {__version__}\nconfig: {config.origin}\nsha256: {digest}"


def _overview(is_complete: bool) -> str:
    others = [name for name in COMMANDS if not any(name in names for names in _TASKS.values())]
    tasks = {**_TASKS, "Other commands": others} if is_complete else _TASKS
    commands = "\n\n".join(
        "\n".join([f"{task}:", *(f"  {name:<16}{COMMANDS[name].summary}" for name in names)])
        for task, names in tasks.items()
    )
    more = "" if is_complete else f" `--help --all` lists {len(others)} more commands."
    return f"""\
usage: {_PROGRAM} COMMAND [OPTION...]

Says where a benchmark job's checkpoint, directories and image are, from runners.yaml. In a launcher:

  eval "$(./{_PROGRAM} model || echo false)" || exit

{commands}

A job is named by --key, or read from RUNNER_NAME, FRAMEWORK, MODEL_PREFIX, PRECISION, MODEL and so on.
`COMMAND --help` has the options and an example.{more}

{_EXIT_CODES}"""


def help_text(command: Command | None, is_complete: bool = False) -> str:
    if command is None:
        return _overview(is_complete)
    usage = " ".join([_PROGRAM, command.name, *command.operands, "[OPTION...]"])
    lines = [f"usage: {usage}", "", f"{command.summary[0].upper()}{command.summary[1:]}.", ""]
    lines += ["example:", f"  ./{_PROGRAM} {command.name} {command.example}".rstrip(), "", "options:"]
    own = [*command.options, *(["--cluster"] if command.takes_job else []), "--config"]
    lines += map(_option, own)
    if len(command.formats) > 1:
        lines.append(_option("--format", f"{', '.join(command.formats)}; the first is the default"))
    if command.takes_job:
        variables = (flag for flag in JOB_OPTIONS if flag not in own)
        lines += ["", "the job, by its key:", *map(_option, SELECTING)]
        lines += ["", "or by its variables, each of which also beats a key's:", *map(_option, variables)]
    return "\n".join([*lines, "", _EXIT_CODES])


def _option(flag: str, description: str = "") -> str:
    value, standard = OPTIONS[flag]
    if value is None and flag in JOB_OPTIONS:
        flag = f"--[no-]{flag[2:]}"
    return f"  {flag + ' ' + (value or ''):<30}{description or standard}"
