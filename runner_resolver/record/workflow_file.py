"""A GitHub workflow that starts a launcher: its variables, its secrets, and what it uploads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from runner_resolver.base.errors import InvalidFile
from runner_resolver.recipe.document import Document
from runner_resolver.record.names import STARTS_LAUNCHER

# GitHub reads YAML 1.2, in which `on`, `no` and `1:30` are text.
_TYPED = re.compile(r"(?i)true|false|null|~|-?(?:0|[1-9]\d*)(?:\.\d+)?|")
# An expression, up to where it reads a secret.
SECRET = re.compile(r"\$\{\{(?s:(?!\}\}).)*?(?<![\w.-])(?i:secrets|github\.token)(?![\w-])")
_ASSIGNED_SECRET = re.compile(rf"""\b(\w+)=(?:"[^"\n]*?|'[^'\n]*?|\S*?){SECRET.pattern}""")

Keys = tuple[Any, ...]


class WorkflowFile:
    def __init__(self, path: str) -> None:
        self.document = Document(path, typed=_TYPED)

    def at(self, *keys: Any) -> Any:
        node: Any = self.document.data
        try:
            for key in keys:
                node = node[key]
        except (LookupError, TypeError):
            return None
        return node

    def scopes(self) -> list[Keys]:
        """Return the keys of the workflow, and of the job and the step that start the launcher."""
        starting = [step for step in self._steps() if STARTS_LAUNCHER in str(self.at(*step, "run"))]
        return [(), *(scope for step in starting for scope in (step[:2], step))]

    def environment(self) -> dict[str, str]:
        """Return the launcher's variables. The step's `env` beats its job's, which beats the workflow's."""
        found, path = {}, self.document.path
        for scope in self.scopes():
            block = self.at(*scope, "env") or {}
            if not isinstance(block, dict):
                raise InvalidFile(path, "env must be a mapping", self.document.line(*scope, "env"))
            for name, value in block.items():
                if isinstance(value, (dict, list)) or "=" in str(name) or "\0" in f"{name}{value}":
                    line = self.document.line(*scope, "env", name)
                    raise InvalidFile(path, f"{name} under env is not a variable with a text", line)
                found[str(name)] = as_text(value)
        return found

    def secret_names(self) -> set[str]:
        """Return the variables that an `env` or a step's script fills from a secret.

        Any step counts, since it can hand a variable on to the launcher's through $GITHUB_ENV.
        """
        steps = list(self._steps())
        names: set[str] = set()
        for scope in {(), *(step[:2] for step in steps), *steps}:
            if isinstance(block := self.at(*scope, "env"), dict):
                names.update(str(name) for name, value in block.items() if SECRET.search(str(value)))
            names.update(_ASSIGNED_SECRET.findall(str(self.at(*scope, "run"))))
        return names

    def uploads(self) -> list[str]:
        """Return the patterns of the files that the launcher's job uploads, with their expressions."""
        launching, patterns = self.scopes(), []
        for step in self._steps():
            if step[:2] in launching and "upload-artifact" in str(self.at(*step, "uses")):
                lines = as_text(self.at(*step, "with", "path")).splitlines()
                patterns += [line for line in map(str.strip, lines) if line and line[0] not in "!#"]
        return patterns

    def _steps(self) -> Iterator[Keys]:
        jobs = self.at("jobs")
        for job in jobs if isinstance(jobs, dict) else ():
            if isinstance(steps := self.at("jobs", job, "steps"), list):
                yield from (("jobs", job, "steps", number) for number in range(len(steps)))


def as_text(value: Any) -> str:
    """Return what GitHub makes of a value in a variable."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)
