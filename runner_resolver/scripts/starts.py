"""Which script a command line starts, if any."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from runner_resolver.scripts.values import UNKNOWN

SHELL_ENDINGS = (".sh", ".bash", ".slurm", ".sbatch")
_ENDINGS = (*SHELL_ENDINGS, ".py")
_INTERPRETER = re.compile(r"bash|sh|sbatch|python[\d.]*")
# These run the command that follows their options. The first kind may do so in another folder.
_MOVERS = ("srun", "mpirun", "docker", "podman")
_WRAPPERS = (*_MOVERS, "exec", "command", "env", "nohup", "setsid", "timeout", "sudo", "nice", "numactl")
_WRAPPERS_OWN = re.compile(r"-|\d|\w+=")
_TAKES_VALUE = re.compile(r"[-+][a-z]*o|[-+]O|-[WX]")
# After one of these, such as Python's -m or Bash's -s, no file is run.
_RUNS_NO_FILE = re.compile(r"-|-[a-zA-Z]*[cmns]")


class Start(NamedTuple):
    """`what` is the path of a script, or if it `is_text` the script itself, as after `bash -c`."""

    what: str
    is_shell: bool
    runs_elsewhere: bool
    is_text: bool = False


def may_start(name: str) -> bool:
    """Say from a command's first word, as it is written, whether its arguments are worth working out."""
    return name in _WRAPPERS or "/" in name or "$" in name or bool(_INTERPRETER.fullmatch(name))


def start_of(arguments: list[str]) -> Start | None:
    """Only a name with the ending of a script counts, since any other word may be an option's value."""
    runs_elsewhere, is_program = False, True
    for number, argument in enumerate(arguments):
        program = os.path.basename(argument)
        runs_elsewhere |= program in _MOVERS or argument == UNKNOWN
        if _INTERPRETER.fullmatch(program):
            return _given_to(program, arguments[number + 1 :], runs_elsewhere)
        if program in _WRAPPERS or (number and _WRAPPERS_OWN.match(argument)):
            continue
        if is_program and "/" in argument and argument.endswith(_ENDINGS):
            return Start(argument, argument.endswith(SHELL_ENDINGS), runs_elsewhere)
        if number == 0 and argument != UNKNOWN:
            break
        is_program = False
    return None


def _given_to(interpreter: str, arguments: list[str], runs_elsewhere: bool) -> Start | None:
    is_shell = not interpreter.startswith("python")
    if interpreter == "sbatch":
        files = [one for one in arguments if one.endswith(SHELL_ENDINGS) and not one.startswith("-")]
        runs_elsewhere |= any(one.startswith(("--chdir", "-D")) for one in arguments)
        return Start(files[0], is_shell, runs_elsewhere) if files else None
    rest = iter(arguments)
    for argument in rest:
        if _RUNS_NO_FILE.fullmatch(argument):
            is_text = is_shell and argument.endswith("c")
            return Start(next(rest, ""), is_shell, runs_elsewhere, is_text) if is_text else None
        if _TAKES_VALUE.fullmatch(argument):
            next(rest, None)
        elif not argument.startswith(("-", "+")):
            is_shell = is_shell and argument.endswith(SHELL_ENDINGS)
            return Start(argument, is_shell, runs_elsewhere) if argument.endswith(_ENDINGS) else None
    return None
