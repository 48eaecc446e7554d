"""Work that is being stopped: the moments that a test of a whole command meets only by chance."""

import os
import signal
import sys

import pytest

from tests.support.fleet import REPO
from tests.support.machine import SYSTEM_PATH
from tests.support.program import execute, write

WORK = """
import signal, sys
def work(*_):
    try:
        signal.raise_signal(int(sys.argv[1]))
    finally:
        signal.raise_signal(int(sys.argv[2]))
        print("cleaned up")
"""
AS_AGENT = """
from runner_resolver.node.agent import serve
serve("__main__.work", [])
"""
AS_CALLER = """
from unittest.mock import Mock
from runner_resolver.storage.remote.machines import Machines
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
try:
    Machines(Mock(), 1).each(work, ["n1"])
except KeyboardInterrupt:
    print(signal.getsignal(signal.SIGINT).__name__, signal.getsignal(signal.SIGHUP).name)
"""
# Popen gives status 0 for a child whose status is lost. A signal can cause that, and so does this setting.
COPY = """
import signal, sys
from runner_resolver.node.transfer import copy
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
copy(*sys.argv[1:], lock=0)
"""
# It stops in the middle of `slow`, and then `failing` ends the copy.
CP = """#!/bin/bash
cd {folder}
printf half > "${{@: -1}}"
[[ $* != */slow\\ * ]] || {{ : > held; exec sleep 60; }}
until [[ -e held ]]; do sleep 0.01; done
"""


def python(code, *arguments, path=SYSTEM_PATH):
    return execute(sys.executable, "-c", code, *arguments, env={"PYTHONPATH": str(REPO), "PATH": path})


@pytest.mark.parametrize("second", [signal.SIGUSR1, signal.SIGTERM])
def test_a_second_signal_does_not_cut_an_agents_clean_up_short(second):
    outcome = python(WORK + AS_AGENT, f"{signal.SIGTERM:d}", f"{second:d}")
    assert (outcome.status, outcome.out.splitlines()[-1]) == (143, "cleaned up")


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGTERM])
def test_a_second_signal_does_not_cut_the_callers_clean_up_short(first, second):
    outcome = python(WORK + AS_CALLER, f"{first:d}", f"{second:d}")
    assert outcome.out.splitlines() == ["cleaned up", "default_int_handler SIG_DFL"]


def test_a_copy_that_was_stopped_keeps_its_bytes_whatever_status_it_seems_to_have(tmp_path):
    source, files, parts = (tmp_path / name for name in ("source", "files", "parts"))
    for name in ("slow", "failing"):
        write(source / name, "the whole file")
    files.mkdir()
    parts.mkdir()
    write(tmp_path / "bin/cp", CP.format(folder=tmp_path), 0o755)

    outcome = python(COPY, source, files, parts, path=f"{tmp_path}/bin:{SYSTEM_PATH}")

    assert "failing changed while it was copied" in outcome.err
    assert ([part.read_text() for part in parts.iterdir()], os.listdir(files)) == (["half"], [])
