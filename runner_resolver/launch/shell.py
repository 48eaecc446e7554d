"""The shell code in which the planner answers. Every value is quoted, so text stays text."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from runner_resolver.base.errors import printable
from runner_resolver.launch.plan import Plan, Step


def command(*words: str) -> str:
    return shlex.join(words)


def assignment(name: str, value: str) -> str:
    return f"{name}={shlex.quote(value)}"


def exports(values: Mapping[str, str | None]) -> list[str]:
    """A variable without a value is cleared."""
    return [
        f"unset {name}" if value is None else f"export {assignment(name, value)}"
        for name, value in values.items()
    ]


def log(text: str) -> str:
    return command("common::log", printable(text))


def show(text: str) -> str:
    return command("printf", r"%s\n", text)


def step(plan: Plan, one: Step) -> list[str]:
    shown = printable(command(*map(plan.hide, one.words)))
    return [command("common::begin", one.stage, shown), command(*one.via, *one.words)]
