"""The failures that reach a user, and the wording of suggestions."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Sequence

_OLD_WORKFLOW_COMMAND = ("##[", "##\\x5b")


class ResolverError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 1


class NoAnswer(ResolverError):
    """The config has no answer for this job, or none that can be trusted."""


class UsageError(ResolverError):
    """The command line or the job is incomplete or contradictory."""

    exit_code = 2


class InvalidConfig(ResolverError):
    """runners.yaml cannot be used. The message holds one line for each problem."""

    exit_code = 2


class InvalidFile(ResolverError):
    """A file cannot be read, parsed or written."""

    def __init__(self, path: str, problem: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")
        self.path = path
        self.problem = problem
        self.line = line


def nearest(value: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the choice that `value` most probably misspells, if any is close enough."""
    from difflib import get_close_matches

    folded = {choice.lower(): choice for choice in sorted(choices)}
    found = get_close_matches(value.strip().lower()[:200], folded, n=1, cutoff=cutoff)
    return folded[found[0]] if found else None


def did_you_mean(value: str, choices: Iterable[str]) -> str:
    """Return the end of a message that names the nearest choice, or nothing."""
    found = nearest(value, choices)
    return f"; did you mean {found!r}?" if found else ""


def alternatives(value: str, choices: Iterable[str]) -> str:
    """Return the end of a message that lists the choices and names the nearest."""
    known = sorted(set(choices))
    return f" (known: {', '.join(known) or 'none'}){did_you_mean(value, known)}"


def known_names(names: list[str], choices: Collection[str], what: str) -> list[str]:
    """Return the names that a user typed, unless one is not among the choices."""
    for name in names:
        if name not in choices:
            raise UsageError(f"unknown {what} {name!r}{alternatives(name, choices)}")
    return names


def first_few(names: Sequence[str], most: int) -> str:
    left = len(names) - most
    return ", ".join(names[:most]) + (f" and {left} more" if left > 0 else "")


def printable(text: str) -> str:
    """Escape control characters, so that other people's text can drive neither a terminal nor a workflow."""
    escaped = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return escaped.replace(*_OLD_WORKFLOW_COMMAND)


def without_workflow_commands(text: str) -> str:
    """GitHub's runner obeys "::NAME::" where a line of a step's output begins, and "##[NAME]" anywhere."""
    lines = text.replace(*_OLD_WORKFLOW_COMMAND).splitlines(keepends=True)
    return "".join(line.replace("::", "\\x3a:", 1) if line.lstrip()[:2] == "::" else line for line in lines)
