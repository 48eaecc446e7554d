"""A call of one of our functions, packed with its source for an interpreter that has nothing of ours."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from runner_resolver.base.own_source import source_of
from runner_resolver.base.process import Program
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
_IMPORT = re.compile(r"^ *from (runner_resolver[\w.]+) import", re.MULTILINE)


def program(call: Sequence[Any], is_here: bool) -> Program:
    """`call` is a function and its arguments, among which may be further functions."""
    pending = [agent.__name__]

    def name_of(function: Callable[..., Any]) -> str:
        pending.append(function.__module__)
        return f"{function.__module__}.{function.__name__}"

    name, *arguments = json.loads(json.dumps(call, default=name_of))
    words = [sys.executable if is_here else "python3", "-IS", "-c", _BOOTSTRAP, _BOOTSTRAP]
    sources = {}
    while pending:
        if (module := pending.pop()) not in sources:
            sources[module] = source_of(module)
            pending += _IMPORT.findall(sources[module])
    return Program(words, json.dumps([sources, name, arguments]).encode())
