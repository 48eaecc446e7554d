"""Runs the resolver in this process, or any command as a process of its own."""

import io
import json
import os
import pty
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from textwrap import dedent
from typing import NamedTuple

from runner_resolver.cli.main import run
from runner_resolver.config.load import Installation, compile_config
from runner_resolver.config.validate import validate
from tests.support.fleet import CONFIG


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def refused(self, *phrases, status=1):
        assert self.status == status, self
        for phrase in phrases:
            assert phrase in self.err, self.err
        assert "export " not in self.out
        assert "Traceback" not in self.err


@cache
def config_of(text):
    return validate(dedent(text).encode(), "runners.yaml")


@cache
def _installation(text):
    return Installation("/nowhere/resolver.pyz", None, compile_config(config_of(text)))


@cache
def fleet_text():
    return CONFIG.read_text(encoding="utf-8")


def resolver(*words, env=(), config=None):
    """`config` is the text of the built-in config. An internal error is raised, not reported."""
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    environment = {"RESOLVER_DEBUG": "1", "NO_COLOR": "1", **{k: str(v) for k, v in dict(env).items()}}
    with redirect_stdout(out), redirect_stderr(err):
        status = run(list(map(str, words)), environment, _installation(config or fleet_text()))
    return Outcome(status, out.buffer.getvalue().decode("utf-8", "surrogateescape"), err.getvalue())


def answer(*words, **options):
    outcome = resolver(*words, "--format=json", **options)
    assert outcome.status == 0, outcome.err
    return outcome.json


def execute(*command, env, timeout=120, **options):
    done = subprocess.run(
        list(map(str, command)),
        env={name: str(value) for name, value in env.items()},
        capture_output=True,
        timeout=timeout,
        **({"stdin": subprocess.DEVNULL} | options),
    )
    return Outcome(
        done.returncode, *(text.decode("utf-8", "surrogateescape") for text in (done.stdout, done.stderr))
    )


def on_terminal(*command, env):
    """Return what a command shows on a terminal."""
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(list(map(str, command)), env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # How Linux reports that the other side is closed.
            pass
    os.close(ours)
    return shown.decode()


def write(path, content="", mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if mode:
        path.chmod(mode)
    return path
