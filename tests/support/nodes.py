"""What sets the nodes of the tests' Slurm apart, which share one filesystem."""

from contextlib import contextmanager

from tests.support.machine import BASH, PYTHON, wait_until
from tests.support.program import write
from tests.support.slurm import NODES

NODE_DISK = "/proc/self/cwd"


def give_nodes_their_own_disks(folder):
    """With folder/bin on PATH, NODE_DISK is folder/NODE for the Python and the Bash that srun starts."""
    for name, program in (("python3", PYTHON), ("bash", BASH)):
        enter = f'[ -z "$SLURMD_NODENAME" ] || cd "{folder}/$SLURMD_NODENAME"'
        write(folder / "bin" / name, f'#!/bin/sh\n{enter}\nexec "{program}" "$@"\n', 0o755)
    for node in NODES:
        (folder / node).mkdir()


@contextmanager
def down(slurm, node):
    slurm.ask("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    try:
        yield
    finally:
        slurm.ask("scontrol", "update", f"nodename={node}", "state=resume")
        wait_until(lambda: set(slurm.ask("sinfo", "-hN", "-n", node, "-o", "%T").split()) == {"idle"})
