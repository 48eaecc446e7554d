"""The programs that tests need from this machine."""

import os
import shutil
import subprocess
import sys
import time

import pytest

from tests.support.fleet import STANDINS

SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
# CI names other Pythons and an old Bash here.
PYTHON = os.environ.get("TEST_PYTHON") or os.path.realpath(sys.executable)
BASH = os.environ.get("TEST_BASH") or shutil.which("bash")


def missing(reason):
    """Skip the test, unless this machine is meant to have everything."""
    (pytest.fail if os.environ.get("TEST_EVERYTHING") else pytest.skip)(reason)


def require(*programs):
    if absent := [name for name in programs if not shutil.which(name, path=SYSTEM_PATH)]:
        missing(f"not installed: {', '.join(absent)}; see docs/development.md")


def python_folder(folder):
    (folder / "python3").symlink_to(PYTHON)
    (folder / "bash").symlink_to(BASH)
    return folder


def compile_library(name, folder):
    require("gcc")
    library = folder / f"{name}.so"
    command = ["gcc", "-shared", "-fPIC", "-o", library, STANDINS / f"{name}.c", "-ldl"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        missing(f"cannot compile {name}.c: {done.stderr}")
    return library


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(0.05)
