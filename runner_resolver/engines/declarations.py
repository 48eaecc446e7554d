"""Reads the flags that a package declares to argparse: by calls, or as the fields of a class.

It follows a parser into the files that are handed it. A declaration that it sees and cannot work out ends
the reading, since a parser that is half understood would refuse good flags.
"""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from runner_resolver.engines.flags import Flag, Parser
from runner_resolver.engines.python import (
    FUNCTIONS,
    UNKNOWN,
    Definition,
    Foreign,
    Namespace,
    Package,
    TypeHint,
    Unclear,
    as_list,
    fields_of,
    last_name,
    lineage,
    own_nodes,
    subscripts,
)

# argparse's own method, or a wrapper of it.
_DECLARES = re.compile(r"_?add_(\w+_)?argument")
_MAKES_PARSER = re.compile(r"\w*ArgumentParser|add_parser|add_\w+_group")
_FILLS_PARSER = re.compile(r"_?(add|make|register)_\w+")
_NAME_OF_FLAG = re.compile(r"--\w[\w.-]*")
_PLAIN_TYPES = (Foreign("str"), Foreign("int"))
_BOOLEAN_ACTION = "BooleanOptionalAction"
# So many fields of a class, or this share of them, may be for the program's own use.
_FEW_FIELDS = 10
_SHARE_WITHOUT_FLAG = 0.05


def read_parser(package: Package, patterns: Sequence[str]) -> Parser:
    """`patterns` name the first files to read, from the package's folder. It may raise Unclear."""
    paths = [
        name
        for name in sorted(package.names)
        if any(fnmatchcase(name, posixpath.join(package.folder, pattern)) for pattern in patterns)
    ]
    if not paths:
        raise Unclear(f"it has no {' or '.join(patterns)} in {package.folder}")
    reader = _Reader()
    try:
        for path in paths:
            reader.read(package.module(path))
    except RecursionError:
        raise Unclear("its parser's code is nested too deeply") from None
    return reader.parser()


class _Reader:
    def __init__(self) -> None:
        self._flags: dict[str, Flag] = {}
        self._read: set[Namespace] = set()
        self._classes: list[Definition] = []
        # The classes that declare each of their fields in a loop.
        self._declaring: list[Definition] = []
        # The classes that declare any flag, and the fields that flags of another name fill.
        self._owners: dict[Definition, None] = {}
        self._targets: set[str] = set()
        # Each flag that has a --no- form, and whether that is a guess.
        self._negated: dict[str, bool] = {}
        self._opposites: dict[str, str] = {}
        self._added_choices: list[str] = []
        # A call that has a class's annotated fields declared, and whether any such field was found.
        self._asks_for_fields = ""
        self._has_fields = False

    def read(self, module: Namespace) -> None:
        if module not in self._read:
            self._read.add(module)
            self._body(module, module.node, set(), None)

    def parser(self) -> Parser:
        if self._asks_for_fields and not self._has_fields:
            raise Unclear(f"{self._asks_for_fields} declares the fields of a class, and none was found")
        for one in self._classes:
            if any(base in self._declaring for base in lineage(one)):
                for name, (module, field) in fields_of(one).items():
                    kind = TypeHint("Union", [module.value(field.annotation)])
                    self._add([_flag_of(name)], Flag(), _is_boolean(kind))
        for owner in self._owners:
            self._require_most_fields(owner)
        flags = dict(self._flags)
        for name, is_guess in self._negated.items():
            forms = [
                new + name.removeprefix(old) for old, new in self._opposites.items() if name.startswith(old)
            ]
            for form in (f"--no-{name[2:]}", *forms):
                flags.setdefault(form, Flag(is_guess=is_guess))
        return Parser(flags, self._added_choices)

    def _require_most_fields(self, owner: Definition) -> None:
        """A class has a field for each flag that it declares. If many lack one, some were missed."""
        for one in lineage(owner):
            for base in getattr(one.node, "bases", ()):
                if one.module.value(base) is UNKNOWN:
                    raise Unclear(f"the class at {_place(one.module, base)} cannot be found")
        fields = [name for name in fields_of(owner) if not name.startswith("_")]
        lacking = [name for name in fields if _flag_of(name) not in self._flags and name not in self._targets]
        if len(lacking) > max(_FEW_FIELDS, len(fields) * _SHARE_WITHOUT_FLAG):
            counts = f"{len(lacking)} of the {len(fields)} fields"
            raise Unclear(f"no flag was found for {counts} of a class in {owner.module.path}")

    def _body(self, scope: Namespace, node: ast.AST, parsers: set[str], owner: Definition | None) -> None:
        """`parsers` are the variables that hold a parser, and `owner` is the class that the code is in."""
        for child in ast.iter_child_nodes(node):
            self._visit(scope, child, parsers, owner)

    def _visit(self, scope: Namespace, node: ast.AST, parsers: set[str], owner: Definition | None) -> None:
        if isinstance(node, FUNCTIONS):
            if not _DECLARES.fullmatch(node.name):  # A wrapper's flags are those of its callers.
                self._body(scope.inner(node), node, parsers | set(_parsers_in(node)), owner)
        elif isinstance(node, ast.ClassDef):
            self._class(scope, node, parsers)
        elif isinstance(node, ast.For) and any(_declares(one) for one in ast.walk(node)):
            for item in as_list(scope.value(node.iter)):
                scope.turn = scope.turn.new_child(dict(_unpacked(node.target, item)))
                self._body(scope, node, parsers, owner)
                scope.turn = scope.turn.parents
        else:
            if isinstance(node, ast.Call) and _declares(node):
                self._declaration(scope, node, owner)
            elif isinstance(node, ast.Call):
                self._follow(scope, node, parsers)
            elif isinstance(node, ast.Assign):
                self._assignment(scope, node)
            self._body(scope, node, parsers, owner)

    def _class(self, scope: Namespace, node: ast.ClassDef, parsers: set[str]) -> None:
        definition = Definition(scope.module, node)
        self._classes.append(definition)
        for name, (module, field) in fields_of(definition).items():
            if isinstance(field.annotation, ast.Subscript) and self._annotated(
                module, name, field.annotation
            ):
                self._owners[definition] = None
                self._targets.add(name)
        self._body(scope, node, parsers, definition)
        for base in lineage(definition):
            self.read(base.module)

    def _annotated(self, module: Namespace, name: str, annotation: ast.Subscript) -> bool:
        """Take a field that is `Annotated[type, "help"]` or `Annotated[type, Arg(...)]`, and say if it is."""
        kind, *notes = subscripts(annotation)
        notes = [one for one in notes if not isinstance(one, ast.Call) or last_name(one.func) == "Arg"]
        if not notes or module.value(annotation.value) != Foreign("Annotated"):
            return False
        self._has_fields = True
        options = _Options(module, notes[0].keywords if isinstance(notes[0], ast.Call) else [])
        if options.get("no_cli") is True:
            return True
        names = [options.get("cli_name") or _flag_of(name), *as_list(options.get("aliases") or [])]
        if options.unnamed or not all(isinstance(one, str) for one in names):
            raise Unclear(f"the flag of {_place(module, annotation)} is computed")
        choices = []
        if not ("action" in options or "type_parser" in options):
            choices = _texts(options.get("choices") or _literals(module.value(kind)))
        self._add(names, Flag(choices), options.is_boolean())
        return True

    def _declaration(self, scope: Namespace, call: ast.Call, owner: Definition | None) -> None:
        options = _Options(scope, call.keywords)
        # A wrapper that is no method takes the parser first.
        names = scope.items(call.args if isinstance(call.func, ast.Attribute) else call.args[1:])
        names += filter(None, (options.get(name) for name in options.names if "flag" in name.split("_")))
        if "new_flag" in options:  # That is what a deprecated flag points at.
            names.remove(options.get("new_flag"))
        if not names or not all(isinstance(name, str) for name in names):
            if owner and fields_of(owner) and any(isinstance(one, ast.JoinedStr) for one in call.args):
                self._declaring.append(owner)
                return
            raise Unclear(f"the flag of {_place(scope, call)} is computed")
        if owner:
            self._owners[owner] = None
        self._targets.add(str(options.get("dest")))
        choices = []
        if all(options.get(name) in _PLAIN_TYPES for name in ("type", "arg_type") if name in options):
            choices = _texts(options.get("choices"))
        is_boolean = "negatable" in last_name(call.func) or options.is_boolean()
        if options.unnamed:
            field = options.unnamed[0]
            is_boolean = _is_boolean(field) if "action" not in options else is_boolean
            choices = _texts(_literals(field)) if not options.names else []
        refusal = options.get("error_message")
        self._add(names, Flag(choices, refusal if isinstance(refusal, str) else ""), is_boolean)

    def _add(self, names: Iterable[str], flag: Flag, is_boolean: bool | None) -> None:
        for name in filter(_NAME_OF_FLAG.fullmatch, names):
            # One that is declared in two ways, as in two branches, takes anything.
            self._flags[name] = flag if self._flags.get(name, flag) == flag else Flag()
            if is_boolean is not False:
                self._negated[name] = is_boolean is None

    def _follow(self, scope: Namespace, call: ast.Call, parsers: set[str]) -> None:
        """Read the file of a function that is handed a parser."""
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        others = [one for one in given if not (isinstance(one, ast.Name) and one.id in parsers)]
        if len(others) == len(given):
            return
        name = last_name(call.func)
        if "dataclass" in name:
            self._asks_for_fields = _place(scope, call)
            self._follow_listed_classes(scope.module)
        elif _FILLS_PARSER.fullmatch(name):
            called = scope.value(call.func)
            if isinstance(called, Definition):
                self.read(called.module)
            elif called is UNKNOWN and not _is_own_method(call.func):
                raise Unclear(f"{_place(scope, call)} hands the parser to code that cannot be found")

    def _follow_listed_classes(self, module: Namespace) -> None:
        """A class may be put together from those in a list at the top of its file."""
        for node in own_nodes(module.node):
            listed = getattr(getattr(node, "value", None), "elts", [])
            classes = [module.value(one) for one in listed if isinstance(one, ast.Name)]
            if any(isinstance(one, Definition) for one in classes):
                for name, one in zip(listed, classes):
                    if not isinstance(one, Definition):
                        raise Unclear(f"the class at {_place(module, name)} cannot be found")
                    self.read(one.module)

    def _assignment(self, scope: Namespace, node: ast.Assign) -> None:
        """Note what changes flags after their declaration: more choices, or a table of opposite prefixes."""
        target = node.targets[0]
        if isinstance(target, ast.Attribute) and target.attr == "choices":
            constants = [one.value for one in ast.walk(node.value) if isinstance(one, ast.Constant)]
            self._added_choices += map(str, constants)
        elif isinstance(node.value, ast.Dict) and node.value.keys:
            texts = [getattr(one, "value", None) for one in (*node.value.keys, *node.value.values)]
            if all(isinstance(text, str) and re.fullmatch(r"--\w+-", text) for text in texts):
                self._opposites |= scope.value(node.value)


class _Options:
    """The keyword arguments of a call. Each is worked out only when asked for, as that may read a file."""

    def __init__(self, scope: Namespace, keywords: list[ast.keyword]) -> None:
        self._scope = scope
        self.names = {one.arg: one.value for one in keywords if one.arg}
        self.unnamed = [scope.value(one.value) for one in keywords if not one.arg]

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def get(self, name: str) -> Any:
        return self._scope.value(self.names[name]) if name in self.names else None

    def is_boolean(self) -> bool | None:
        """Say whether the action adds a --no- form. One of the package's own may."""
        action = self.names.get("action")
        if action is None or isinstance(action, ast.Constant):
            return False
        return True if last_name(action) == _BOOLEAN_ACTION else None


def _declares(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(_DECLARES.fullmatch(last_name(node.func)))


def _parsers_in(function: ast.AST) -> Iterator[str]:
    for node in own_nodes(function):
        if isinstance(node, ast.arg) and node.arg == "parser":
            yield node.arg
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            is_parser = _MAKES_PARSER.fullmatch(last_name(node.value.func))
            yield from map(last_name, node.targets if is_parser else ())


def _is_own_method(called: ast.AST) -> bool:
    owner = getattr(called, "value", None)
    return last_name(getattr(owner, "func", owner or called)) in ("self", "cls", "super")


def _unpacked(target: ast.AST, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple) and type(value) is list:
        for one, item in zip(target.elts, value):
            yield from _unpacked(one, item)


def _alternatives(kind: Any) -> list[Any]:
    """Return the types of a union, less None."""
    if isinstance(kind, TypeHint) and kind.name in ("Union", "Optional"):
        return [each for one in kind.arguments for each in _alternatives(one)]
    return [] if kind is None else [kind]


def _literals(kind: Any) -> Any:
    """Return the values of a type that is one `Literal`."""
    only, *others = _alternatives(kind) or [None]
    is_literal = isinstance(only, TypeHint) and only.name == "Literal" and not others
    return only.arguments if is_literal else None


def _is_boolean(kind: Any) -> bool | None:
    """None is for a type that cannot be told."""
    kinds = _alternatives(kind)
    if kinds == [Foreign("bool")]:
        return True
    is_plain = all(one in (*_PLAIN_TYPES, Foreign("float")) for one in kinds) or _literals(kind)
    return False if is_plain else None


def _texts(choices: Any) -> list[str]:
    """Return choices as a command line has them, or none unless all are spelt out."""
    listed = as_list(choices)
    return list(map(str, listed)) if all(one is None or type(one) in (str, int) for one in listed) else []


def _flag_of(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _place(scope: Namespace, node: ast.expr) -> str:
    return f"{scope.path}:{node.lineno}"
