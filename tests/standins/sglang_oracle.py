"""Runs SGLang's real parser with all else that it imports mocked, and prints what it declares and takes.

Usage: sglang_oracle.py FOLDER_OF_THE_PACKAGE, with a JSON list of flags to try on stdin.
"""

import argparse
import json
import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

REAL = ("sglang.srt.server_args", "sglang.srt.arg_groups.arg_utils", "sglang.srt.arg_groups.argparse_actions")


class Mocks:
    def find_spec(self, name, path, target=None):
        if name in REAL or name.partition(".")[0] in sys.stdlib_module_names:
            return None
        return ModuleSpec(name, self)

    def create_module(self, spec):
        return MagicMock(__path__=[f"{sys.argv[1]}/{spec.name.replace('.', '/')}"], __spec__=spec)

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Mocks())
parser = argparse.ArgumentParser(add_help=False)
__import__(REAL[0])
sys.modules[REAL[0]].ServerArgs.add_cli_args(parser)
actions = parser._option_string_actions
choices = {name: [str(one) for one in action.choices or ()] for name, action in actions.items()}
taken = [
    name for name in json.load(sys.stdin) if name in actions or len(parser._get_option_tuples(name)) == 1
]
print(json.dumps({"choices": choices, "taken": taken}))
