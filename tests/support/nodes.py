"""What sets the nodes of the tests' Slurm apart, which share one filesystem."""

import os

from tests.support.machine import BASH, PYTHON
from tests.support.program import write
from tests.support.slurm import NODES

NODE_DISK = "/proc/self/cwd"
# A node may have an older Python than the archive needs.
_NODES_PYTHON = os.environ.get("TEST_OLD_PYTHON") or PYTHON


def give_nodes_their_own_disks(folder):
    """With folder/bin on PATH, NODE_DISK is folder/NODE for the Python and the Bash that srun starts."""
    for name, here, there in (("python3", PYTHON, _NODES_PYTHON), ("bash", BASH, BASH)):
        enter = f'[ -z "$SLURMD_NODENAME" ] || {{ cd "{folder}/$SLURMD_NODENAME"; exec "{there}" "$@"; }}'
        write(folder / "bin" / name, f'#!/bin/sh\n{enter}\nexec "{here}" "$@"\n', 0o755)
    for node in NODES:
        (folder / node).mkdir()
