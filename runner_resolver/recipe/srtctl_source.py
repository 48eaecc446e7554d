"""What one revision of srtctl allows in a recipe, as far as its source tells. The source is never run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

# The dataclass that srtctl loads a recipe into. It refuses a key that is no field.
_RECIPE = "SrtConfig"


class SrtctlSource:
    """`read` returns the text of each of its Python files."""

    def __init__(self, read: Callable[[], list[str]]) -> None:
        self._read = read

    def has_limit(self, sign: str, unless: str) -> bool | None:
        """Say whether it has the text `sign`, and lacks `unless`. None says that the source does not tell."""
        if not self._has(f"class {_RECIPE}"):
            return None
        return self._has(sign) and not (unless and self._has(unless))

    def lacks_key(self, sections: Sequence[str], name: str, engine: str) -> bool | None:
        """None says that the source does not tell. `engine` picks the class of a section that has several."""
        fields = self._fields.get(_RECIPE)
        for section in sections:
            fields = self._fields_of(fields.get(section, set()), engine) if fields else None
        if fields is None:
            return None
        if name in fields:
            return False
        is_taken_otherwise = self._has(f'.pop("{name}"') or self._has(f'data_key="{name}"')
        return None if is_taken_otherwise else True

    def _has(self, text: str) -> bool:
        return any(text in file for file in self._files)

    def _fields_of(self, annotation: set[str], engine: str) -> dict[str, set[str]] | None:
        names = annotation.union(*(self._unions.get(name, ()) for name in annotation))
        classes = [self._fields[name] for name in names if name in self._fields]
        if len(classes) > 1:
            classes = [fields for fields in classes if engine in fields.get("type", ())]
        return classes[0] if len(classes) == 1 else None

    @cached_property
    def _files(self) -> list[str]:
        return self._read()

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        statements = []
        for file in self._files:
            with suppress(SyntaxError, ValueError):  # It may be for a newer Python than this one.
                statements += ast.parse(file).body
        return statements

    @cached_property
    def _fields(self) -> dict[str, dict[str, set[str]]]:
        """Return the words in each field's annotation, for the classes that inherit no fields."""
        return {
            one.name: {
                ast.unparse(field.target): _words(field.annotation)
                for field in one.body
                if isinstance(field, ast.AnnAssign)
            }
            for one in self._statements
            if isinstance(one, ast.ClassDef) and not one.bases
        }

    @cached_property
    def _unions(self) -> dict[str, set[str]]:
        return {
            ast.unparse(one.targets[0]): _words(one.value)
            for one in self._statements
            if isinstance(one, ast.Assign) and isinstance(one.value, ast.BinOp)
        }


def _words(expression: ast.expr) -> set[str]:
    """Return its names and its constants."""
    nodes = list(ast.walk(expression))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    return names | {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
