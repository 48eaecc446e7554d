"""The Python files that a checkpoint brings for its model or its tokenizer. They are read, and never run."""

from __future__ import annotations

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_RELATIVE_IMPORT = re.compile(r"^\s*from\s+\.(\w+)\s+import", re.MULTILINE)


def named_files(auto_map: object) -> list[str]:
    """Return the files that `auto_map` names as MODULE.CLASS, and not as another repository's."""
    return [f"{module}.py" for module in re.findall(r"'(\w+)\.\w+'", str(auto_map))]


def missing_imports(folder: str, files: Iterable[str], only_certain: bool) -> Iterator[str]:
    """Say which files beside them these import in vain, also through each other.

    An import is certain at the top of a file. One in a `try`, an `if` or a function may be optional.
    """
    pending = sorted(files)
    for file in pending:  # It grows.
        with open(os.path.join(folder, file), encoding="utf-8-sig", errors="replace") as source:
            text = source.read()
        for module in _certain_imports(text) if only_certain else _RELATIVE_IMPORT.findall(text):
            needed = f"{module}.py"
            if os.path.isfile(os.path.join(folder, needed)):
                pending += [] if needed in pending else [needed]
            elif not os.path.isdir(os.path.join(folder, module)):
                yield f"{file} imports {needed}, which is not there"


def _certain_imports(text: str) -> list[str]:
    if not re.search(r"from\s*\.", text):  # Most have none, and parsing is slow.
        return []
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError):  # It may be written for a newer Python.
        return []
    modules = []
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and statement.level == 1:
            names = [statement.module] if statement.module else [one.name for one in statement.names]
            modules += [name.partition(".")[0] for name in names if name != "*"]
    return modules
