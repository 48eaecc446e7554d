"""The shell code in which the planner answers. Every value is quoted, so text stays text."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from runner_resolver.base.errors import printable
from runner_resolver.plan.plan import Step

WARN, DIE, RESOLVER = "common::warn", "common::die", "resolver::run"


def command(*words: str) -> str:
    return shlex.join(words)


def assignment(name: str, value: str) -> str:
    return f"{name}={shlex.quote(value)}"


def array(name: str, *words: str) -> str:
    return f"{name}=({shlex.join(words)})"


def exports(values: Mapping[str, str | None]) -> list[str]:
    """A variable without a value is cleared."""
    return [
        f"unset {name}" if value is None else f"export {assignment(name, value)}"
        for name, value in values.items()
    ]


def log(text: str) -> str:
    return command("common::log", printable(text))


def show(text: str) -> str:
    return command("common::print", text)


def step(one: Step, shown: str) -> list[str]:
    """Return the lines that announce a step, run it, and skip the later ones if it fails."""
    how = one.how
    if how.via is not None:
        via = command(*how.via)
    else:
        seconds = f'"${{{how.deadline}}}"' if how.deadline else "''"
        via = f"common::attempt {seconds} {how.tries} {shlex.quote(how.leaves)}"
    if how.shows_itself:
        begin = command("common::open_step", one.stage, one.words[0])
    else:
        begin = command("common::begin", one.stage, printable(shown))
    return [begin, f"{via} {command(*one.words)}".lstrip(), 'common::went_well || return "$?"']
