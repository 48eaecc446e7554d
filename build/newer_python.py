"""Runs on a Python that is too old, as RHEL 8's 3.6 is, and starts the archive again on a newer one."""

import os
import shutil
import sys

# Where the variable is set, this is the second try, or the operator's own choice.
for minor in () if os.environ.get("RESOLVER_PYTHON") else range(14, 8, -1):
    python = shutil.which(f"python3.{minor}")
    if python:
        os.execve("/bin/sh", ["sh", *sys.argv], {**os.environ, "RESOLVER_PYTHON": python})
name = os.environ.get("RESOLVER_PYTHON", "")
name = name if shutil.which(name) else "python3"
sys.exit(
    f"resolver: needs Python 3.9 or newer, but {name} is {sys.version.split()[0]}; "
    "put one of python3.9 to python3.14 on PATH, or name one in RESOLVER_PYTHON"
)
