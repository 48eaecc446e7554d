"""Runs health checks here and on compute nodes, all at once, so that one that hangs hides no other."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

from runner_resolver import isolate
from runner_resolver.errors import NoAnswer
from runner_resolver.reports import health

Check = tuple[Any, ...]

# For srun to start, on top of the time that the node's own checks may take.
_GRACE_SECONDS = 2
_MARK = "doctor-results:"
# A node may not see the archive, so the code comes on stdin.
_BOOTSTRAP = f"""
import json, sys, types
sources, checks, timeout = json.load(sys.stdin)
isolate, health = modules = [types.ModuleType("sent") for _ in sources]
for module, source in zip(modules, sources):
    exec(source, module.__dict__)
results = isolate.run_isolated([lambda check=check: health.run(check) for check in checks], timeout)
print({_MARK!r} + json.dumps(results))
"""


def expand_nodes(node_list: str, timeout: float) -> list[str]:
    try:
        done = subprocess.run(
            ["scontrol", "show", "hostnames", node_list],
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoAnswer(f"--nodes needs Slurm's scontrol: {error}") from None
    if done.returncode or not done.stdout.split():
        raise NoAnswer(f"--nodes {node_list!r} is not a list of nodes: {done.stderr.strip()}")
    return list(dict.fromkeys(done.stdout.split()))


def run_here(checks: Sequence[Check], timeout: float) -> dict[Check, tuple[str, str]]:
    return _paired(
        checks, isolate.run_isolated([partial(health.run, check) for check in checks], timeout), timeout
    )


def _paired(checks: Sequence[Check], results: Sequence[Any], timeout: float) -> dict[Check, tuple[str, str]]:
    return {
        check: (result[0], result[1])
        if result
        else (health.ERROR, f"{check[1]} did not answer within {timeout:g} s")
        for check, result in zip(checks, results)
    }


def _source(module: ModuleType) -> str:
    loader: Any = module.__loader__
    return str(loader.get_source(module.__name__))


class NodeRun:
    """One srun, started at once. Its streams are files, which cannot fill up or be held open."""

    def __init__(self, node: str, options: list[str], checks: Sequence[Check], timeout: float) -> None:
        self.node = node
        self._checks = checks
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout + _GRACE_SECONDS
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        srun = [
            "srun",
            f"--nodelist={node}",
            "--nodes=1",
            "--ntasks=1",
            "--job-name=resolver-doctor",
            "--chdir=/",
        ]
        with tempfile.TemporaryFile("w+") as request:
            json.dump([[_source(isolate), _source(health)], checks, timeout], request)
            request.seek(0)
            command = [*srun, *options, "python3", "-I", "-S", "-c", _BOOTSTRAP]
            self._process = subprocess.Popen(
                command, stdin=request, stdout=self._output, stderr=subprocess.STDOUT
            )

    def outcome(self) -> dict[Check, tuple[str, str]] | str:
        """Return the state and the text of each check, or why the node gave none."""
        try:
            self._process.wait(max(self._deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            pass
        lines = os.pread(self._output.fileno(), 1 << 26, 0).decode("utf-8", "replace").splitlines()
        for line in lines:
            if line.startswith(_MARK) and line.endswith("]"):
                return _paired(self._checks, json.loads(line.removeprefix(_MARK)), self._timeout)
        if self._process.returncode is None:
            return f"no answer within {self._timeout:g} s: it is down or busy"
        return f"srun failed: {lines[-1] if lines else self._process.returncode}"

    def stop(self) -> None:
        """TERM makes srun give up its place in the queue."""
        self._process.terminate()
        try:
            self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._output.close()
