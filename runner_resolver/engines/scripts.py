"""The engines that a benchmark script starts for a job."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from runner_resolver.config.sections import Engine, EngineProgram
from runner_resolver.engines.server import Server, uses_in, variables_of
from runner_resolver.scripts.commands import Argument, Run, run_of
from runner_resolver.scripts.reader import parse_cached
from runner_resolver.scripts.references import Reference
from runner_resolver.scripts.values import UNKNOWN

# To name a program to one of these does not start it.
_ONLY_NAME = ("echo", "printf", "pkill", "pgrep", "grep")
_SETTING = re.compile(r"(\w+)=.*", re.DOTALL)


def servers_of(
    script: str,
    workspace: str,
    variables: Mapping[str, str],
    references: list[Reference],
    engines: Collection[Engine],
) -> Iterator[Server]:
    run = run_of(script, workspace, variables, references, lambda arguments: bool(_start(arguments, engines)))
    for arguments in run.commands:
        if start := _start(arguments, engines):
            engine, program, at = start
            own = arguments[at:]
            yield Server(
                engine,
                program,
                variables["IMAGE"],
                tuple(uses_in(own)),
                variables_of(engine, [*run.exported, *_settings(arguments[:at])]),
                hidden=tuple(_hidden(own)),
                installer=_installer(run, engine),
            )


def _start(
    arguments: list[Argument], engines: Collection[Engine]
) -> tuple[Engine, EngineProgram, int] | None:
    """Return what a command starts, and the place of the first argument that this gets."""
    names = [one.text.rpartition("/")[2] for one in arguments]
    if not names or names[0] in _ONLY_NAME or any(name.startswith("--help") for name in names):
        return None
    for engine in engines:
        for program in engine.programs if engine.repository else ():
            words = program.command.split()
            for at in range(len(names)):
                if names[at : at + len(words)] == words:
                    return engine, program, at + len(words)
    return None


def _settings(arguments: Sequence[Argument]) -> Iterator[Argument]:
    """Yield the variables that a program such as `env` sets for the command after it."""
    for one in arguments:
        if match := _SETTING.fullmatch(one.text):
            yield one._replace(text=match[1])


def _hidden(arguments: Sequence[Argument]) -> list[Argument]:
    """Return the unknown words that are neither a flag's value nor the first word, which is the model."""
    return [
        one
        for before, one in zip(arguments, arguments[1:])
        if one.text.startswith((UNKNOWN, f"--{UNKNOWN}"))
        and (one.text.startswith("--") or "=" in before.text or not before.text.startswith("-"))
    ]


def installs(script: str, engine: Engine) -> bool:
    """Say whether the text of a script installs a build of the engine."""
    commands = parse_cached(script).commands if "install" in script else []
    return any(_is_install([word.text for word in command.words], engine) for command in commands)


def _installer(run: Run, engine: Engine) -> str:
    installing = (each for each in run.commands if _is_install([one.text for one in each], engine))
    return next((arguments[0].path for arguments in installing), "")


def _is_install(words: list[str], engine: Engine) -> bool:
    """pip takes a package by its name, its address or its folder."""
    if "install" not in words or not {"pip", "pip3"} & set(map(os.path.basename, words)):
        return False
    name = re.escape(os.path.basename(engine.package))
    requirement = rf"(.*/)?{name}(/python)?/?([=<>~@\[ ].*|\.git.*|-[0-9].*\.whl)?"
    return any(re.fullmatch(requirement, word) for word in words)
