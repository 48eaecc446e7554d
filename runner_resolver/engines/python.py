"""Works out the constants of a Python package from its text, across its imports."""

from __future__ import annotations

import ast
import posixpath
import warnings
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from runner_resolver.base.batches import grouped

# The value of whatever only a run could tell.
UNKNOWN: Any = object()
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CHANGING_METHODS = ("append", "extend", "insert", "add", "update", "setdefault", "remove", "discard", "pop")
_TO_LIST = ("list", "tuple", "set", "frozenset", "sorted")


class Unclear(Exception):
    """The source cannot be understood, which another try will not change."""


class Foreign(NamedTuple):
    """Something that is built in, or imported from another package."""

    name: str


class Definition(NamedTuple):
    """A class, a function or a module of the package. It also stands for what that holds or returns."""

    module: Namespace
    node: ast.AST


class TypeHint(NamedTuple):
    """A type, as in `Literal["a", "b"]`. A union is named `Union`."""

    name: str
    arguments: list[Any]


class ClassFields(NamedTuple):
    """What a function returns for a dataclass: by the name of each field, its arguments for argparse."""

    owner: Definition


class Package:
    """`names` are the files of a repository, in which `folder` is the package. `read` gives their bytes."""

    def __init__(self, folder: str, names: Collection[str], read: Callable[[str], bytes]) -> None:
        self._root, self._name = posixpath.split(folder)
        self.folder, self.names, self.read = folder, names, read
        self._modules: dict[str, Namespace] = {}

    def module(self, path: str) -> Namespace:
        if path not in self._modules:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # Such as of an invalid escape in the engine's strings.
                    tree = ast.parse(self.read(path))
            except (SyntaxError, ValueError, RecursionError) as error:
                raise Unclear(f"this Python cannot parse {path}: {error}") from None
            self._modules[path] = Namespace(self, path, tree)
        return self._modules[path]

    def imported(self, path: str, statement: ast.ImportFrom, name: str) -> Any:
        """Return what a statement in the file `path` imports under a name."""
        parts = (statement.module or "").split(".")
        if statement.level:
            place = posixpath.normpath(posixpath.join(path, *[".."] * statement.level, *parts))
        elif parts[0] == self._name:
            place = posixpath.join(self._root, *parts)
        else:
            return Foreign(name)
        if file := self._file(f"{place}/{name}"):
            module = self.module(file)
            return Definition(module, module.node)
        return self.module(file).named(name, UNKNOWN) if (file := self._file(place)) else UNKNOWN

    def _file(self, place: str) -> str | None:
        return next((name for name in (f"{place}.py", f"{place}/__init__.py") if name in self.names), None)


class Namespace:
    """A module or a function. A name has a value only if it is bound once, and never changed."""

    def __init__(self, package: Package, path: str, node: ast.AST, outer: Namespace | None = None) -> None:
        self.package, self.path, self.node, self._outer = package, path, node, outer
        self.module: Namespace = outer.module if outer else self
        self._bindings = grouped(pair for one in own_nodes(node) for pair in _bound_by(one))
        self._values: dict[str, Any] = {}
        # The variables of the loops that a reader is in, at their present turn.
        self.turn: ChainMap[str, Any] = ChainMap()

    def inner(self, function: ast.AST) -> Namespace:
        return Namespace(self.package, self.path, function, self)

    def named(self, name: str, otherwise: Any) -> Any:
        if name in self.turn:
            return self.turn[name]
        if name not in self._bindings:
            return self._outer.named(name, otherwise) if self._outer else otherwise
        if name not in self._values:
            self._values[name] = UNKNOWN  # That ends a circle of names.
            first, *others = self._bindings[name]
            # A class that is later wrapped, or given attributes, still has its code where it was written.
            if not others or isinstance(first, ast.ClassDef):
                self._values[name] = self._bound_to(name, first)
        return self._values[name]

    def _bound_to(self, name: str, node: ast.AST) -> Any:
        if isinstance(node, ast.ImportFrom):
            original = next(one.name for one in node.names if (one.asname or one.name) == name)
            return self.package.imported(self.path, node, original)
        if isinstance(node, ast.Import):
            return Foreign(name)
        if isinstance(node, (ast.ClassDef, *FUNCTIONS)):
            return Definition(self.module, node)
        return self.value(node.value) if isinstance(node, (ast.Assign, ast.AnnAssign)) else UNKNOWN

    def value(self, node: ast.AST | None) -> Any:
        """Every collection but a dict becomes a list, whose items may be UNKNOWN."""
        work_out = getattr(self, f"_{type(node).__name__.lower()}", None)
        return work_out(node) if work_out else UNKNOWN

    def items(self, nodes: list[ast.expr]) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            found += as_list(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
        return found

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        return self.named(node.id, Foreign(node.id))

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        return self.items(node.elts)

    _tuple = _set = _list

    def _dict(self, node: ast.Dict) -> Any:
        keys = [self.value(key) for key in node.keys]
        is_plain = all(isinstance(key, str) for key in keys)
        return dict(zip(keys, map(self.value, node.values))) if is_plain else UNKNOWN

    def _joinedstr(self, node: ast.JoinedStr) -> Any:
        parts = [self.value(one.value if isinstance(one, ast.FormattedValue) else one) for one in node.values]
        return "".join(parts) if all(isinstance(part, str) for part in parts) else UNKNOWN

    def _binop(self, node: ast.BinOp) -> Any:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(node.op, ast.BitOr):
            return TypeHint("Union", [left, right])
        is_sum = isinstance(node.op, ast.Add) and type(left) is type(right) and type(left) in (str, list)
        return left + right if is_sum else UNKNOWN

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, Definition):
            return owner.module.named(node.attr, UNKNOWN) if owner.node is owner.module.node else owner
        return Foreign(node.attr) if isinstance(owner, Foreign) else UNKNOWN

    def _subscript(self, node: ast.Subscript) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, Foreign):
            return TypeHint(owner.name, self.items(subscripts(node)))
        key = self.value(node.slice)
        if isinstance(owner, ClassFields):
            field = fields_of(owner.owner).get(key) if isinstance(key, str) else None
            return TypeHint("Union", [field[0].value(field[1].annotation)]) if field else UNKNOWN
        return owner.get(key, UNKNOWN) if isinstance(owner, dict) and isinstance(key, str) else UNKNOWN

    def _call(self, node: ast.Call) -> Any:
        name = last_name(node.func)
        if isinstance(node.func, ast.Attribute) and name in ("items", "keys", "values", "replace"):
            owner, arguments = self.value(node.func.value), self.items(node.args)
            if isinstance(owner, dict) and name != "replace":
                pairs = [list(pair) for pair in owner.items()]
                return {"items": pairs, "keys": list(owner), "values": list(owner.values())}[name]
            is_replace = [type(one) for one in (owner, *arguments)] == [str, str, str]
            return owner.replace(*arguments) if is_replace else UNKNOWN
        if len(node.args) == 1 and (name in (*_TO_LIST, "get_args") or name.endswith("kwargs")):
            given = self.value(node.args[0])
            if isinstance(given, TypeHint) and (name, given.name) == ("get_args", "Literal"):
                return given.arguments
            if isinstance(given, Definition) and name.endswith("kwargs"):
                return ClassFields(given)
            return as_list(given)
        called = self.value(node.func)
        return called if isinstance(called, Definition) else UNKNOWN


def as_list(value: Any) -> list[Any]:
    return list(value) if type(value) in (list, dict) else [UNKNOWN]


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def subscripts(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def lineage(definition: Definition) -> list[Definition]:
    """Return a class, and those of the package from which it derives."""
    found = [definition]
    for one in found:
        bases = map(one.module.value, getattr(one.node, "bases", ()))
        found += [base for base in bases if isinstance(base, Definition) and base not in found]
    return found


def fields_of(definition: Definition) -> dict[str, tuple[Namespace, ast.AnnAssign]]:
    return {
        last_name(node.target): (one.module, node)
        for one in reversed(lineage(definition))
        for node in ast.iter_child_nodes(one.node)
        if isinstance(node, ast.AnnAssign)
    }


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the statements and parameters of a scope, but not those of its functions and classes."""
    for node in ast.iter_child_nodes(scope):
        if not isinstance(node, ast.expr):
            yield node
            if not isinstance(node, (ast.ClassDef, *FUNCTIONS)):
                yield from own_nodes(node)


def _bound_by(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield each name that a statement binds or changes. Only one that is bound comes with the statement."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        yield from ((one.asname or one.name.partition(".")[0], node) for one in node.names)
    elif isinstance(node, (ast.ClassDef, *FUNCTIONS)):
        yield node.name, node
    elif isinstance(node, ast.arg):
        yield node.arg, node
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if last_name(call.func) in _CHANGING_METHODS:
            yield from ((name, call) for name in _roots(call.func))
    else:
        for target in filter(None, (*getattr(node, "targets", ()), getattr(node, "target", None))):
            yield from ((name, node if isinstance(target, ast.Name) else target) for name in _roots(target))


def _roots(target: ast.AST) -> Iterator[str]:
    """Yield `a` and `c` for `a.b, c[d]`."""
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, (ast.Attribute, ast.Subscript, ast.Starred)):
        yield from _roots(target.value)
    elif isinstance(target, (ast.Tuple, ast.List)):
        yield from (name for one in target.elts for name in _roots(one))
