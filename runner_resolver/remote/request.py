"""A call of one of our functions, packed with its source for an interpreter that has nothing of ours."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

from runner_resolver.node import agent

# It must parse on Python 3.6, which is the `python3` of RHEL 8, to hand over to a newer one.
_BOOTSTRAP = """
import os, sys
if sys.version_info < (3, 8):
    import shutil
    for python in filter(None, (shutil.which("python3.%d" % minor) for minor in range(14, 7, -1))):
        os.execv(python, [python, "-IS", "-c", sys.argv[1], sys.argv[1]])
    sys.exit("needs Python 3.8 or newer, but python3 is " + sys.version.split()[0])
import json
from importlib.machinery import ModuleSpec
sources, name, arguments = json.load(sys.stdin)
class Sent:
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=True) if name.startswith("runner_resolver") else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(sources.get(module.__name__, ""), module.__dict__)
sys.meta_path.insert(0, Sent())
from runner_resolver.node.agent import serve
serve(name, arguments)
"""
_IMPORT = re.compile(r"^from (runner_resolver[\w.]+) import", re.MULTILINE)


def command(python: str) -> list[str]:
    """Return the command that reads a request from stdin."""
    return [python, "-IS", "-c", _BOOTSTRAP, _BOOTSTRAP]


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def pack(function: Callable[..., Any], arguments: Iterable[Any], also: Iterable[Callable[..., Any]]) -> bytes:
    """`also` are the functions that the arguments name."""
    sources, pending = {}, [agent.__name__, *{one.__module__ for one in (function, *also)}]
    while pending:
        if (module := pending.pop()) not in sources:
            sources[module] = _source(module)
            pending += _IMPORT.findall(sources[module])
    return json.dumps([sources, name_of(function), list(arguments)]).encode()


@cache
def _source(module: str) -> str:
    spec: Any = find_spec(module)
    return str(spec.loader.get_source(module))
