"""Times whole processes side by side, on an interpreter with nothing installed."""

import shutil
import statistics
import subprocess
import time
import venv
from pathlib import Path

import yaml

# A child's peak memory starts from its parent's, so a small process starts the one that is measured.
_PEAK = """
import os, sys
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
print(os.wait4(pid, 0)[2].ru_maxrss)
"""


class Timer:
    def __init__(self, folder, env):
        venv.create(folder / "venv", symlinks=True)
        shutil.copytree(Path(yaml.__file__).parent, folder / "lib/yaml")
        self.env = {**env, "PATH": f"{folder}/venv/bin:/usr/bin:/bin", "PYTHONPATH": str(folder / "lib")}

    def run(self, command, status=0):
        start = time.perf_counter()
        done = subprocess.run(command, env=self.env, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode != status or b"internal error" in done.stderr:
            raise SystemExit(f"{command[:3]} ended with {done.returncode}: {done.stderr.decode()}")
        return seconds

    def medians(self, commands, rounds, failing=()):
        """Run each command in turn, `rounds` times after a warm-up. Those in `failing` must exit 1."""
        times = {name: [] for name in commands}
        for _ in range(rounds + 1):
            for name, command in commands.items():
                times[name].append(self.run(command, int(name in failing)))
        return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}

    def peak_mib(self, command):
        done = subprocess.run(
            ["python3", "-ISc", _PEAK, *command], env=self.env, capture_output=True, check=True
        )
        return int(done.stdout) / 1024
