"""Runs `srtctl dry-run` on many recipes in one process.

This file's text is run by the Python in which srtctl is installed, so it imports nothing of ours.
Its argument is the revision's src/. It reads install.py's questions as JSON, and prints an answer a line.
"""

from __future__ import annotations

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any


def main() -> None:
    sys.path[0] = sys.argv[1]  # In place of the working directory, where the recipes go.
    sys.addaudithook(_stay_offline)
    with redirect_stdout(sys.stderr):
        srtctl = _Srtctl()
    for argument, files in json.load(sys.stdin):
        for name, text in files:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())
        sys.stdout.write(json.dumps(srtctl.judge(argument)) + "\n")


def _stay_offline(event: str, _: object) -> None:
    """A dry run asks the Hub about the recipe's model. It only prints the answer, so none is waited for."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        raise OSError("an audit gives srtctl no network")


class _Srtctl:
    """The real command. It is only watched, to learn which configs it makes of a recipe with variants."""

    def __init__(self) -> None:
        command: Any = import_module("srtctl.cli.submit")
        self._main = command.main
        self._benchmarks = import_module("srtctl.benchmarks")
        self._configs: list[Any] = []
        self._make_script = command.generate_minimal_sbatch_script
        command.generate_minimal_sbatch_script = self._note_config

    def judge(self, argument: str) -> dict[str, Any]:
        sys.argv = ["srtctl", "dry-run", "-f", argument]
        self._configs.clear()
        is_refused = False
        with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
            try:
                self._main()
            except SystemExit as end:
                is_refused = bool(end.code)
            except Exception as error:  # The real command would end with a traceback.
                is_refused = True
                said.write(f"\nError: {error!r}")
            faults = [fault for config in self._configs for fault in self._benchmark_faults(config)]
        return {"is_refused": is_refused, "said": said.getvalue(), "benchmark_faults": faults}

    def _note_config(self, config: Any, *others: Any, **named: Any) -> Any:
        self._configs.append(config)
        return self._make_script(config, *others, **named)

    def _benchmark_faults(self, config: Any) -> list[str]:
        """Ask now what srtctl asks only inside the job, once the servers are up."""
        try:
            return list(self._benchmarks.get_runner(config.benchmark.type).validate_config(config))
        except ValueError as error:
            return [str(error)]


if __name__ == "__main__":
    main()
