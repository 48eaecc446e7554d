"""Collects everything that is wrong with a config, to report it all at once."""

from __future__ import annotations

from runner_resolver.base.errors import InvalidConfig, printable
from runner_resolver.config.values import dotted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.config.values import KeyPath

_MAX_REPORTED = 200


class Problems:
    """The problems of one file, and where each of its values stands."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.positions: dict[KeyPath, tuple[int, int]] = {(): (1, 1)}
        self._found: set[tuple[tuple[int, int], str]] = set()
        self._tainted: set[KeyPath] = set()

    def add(self, where: KeyPath, problem: str, position: tuple[int, int] | None = None) -> None:
        known = where
        while known not in self.positions:
            known = known[:-1]
        self._found.add((position or self.positions[known], f"{dotted(where) or '(file)'}: {problem}"))
        self._tainted.update(where[:length] for length in range(len(where) + 1))
        if len(self._found) >= _MAX_REPORTED:
            self.raise_if_any()

    def any_under(self, where: KeyPath) -> bool:
        """Say whether a value already has a problem, so that its consequences need not be reported."""
        return where in self._tainted

    def raise_if_any(self) -> None:
        lines = [f"{self.path}:{line}:{column}: {text}" for (line, column), text in sorted(self._found)]
        if len(lines) >= _MAX_REPORTED:
            lines.append(f"{self.path}: stopped after {_MAX_REPORTED} problems")
        if lines:
            raise InvalidConfig("\n".join(map(printable, lines)))
