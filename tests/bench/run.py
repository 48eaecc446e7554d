"""`make bench`. It exits 1 if a figure misses its target; docs/performance.md has the method."""

import argparse
import importlib
import pkgutil
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench import groups
from tests.bench.timing import Timer
from tests.support.fleet import ARCHIVE

# Its entry has three candidates, and none exists here, so all three are probed.
JOB = {"RUNNER_NAME": "b200-dgxc_00", "FRAMEWORK": "sglang", "MODEL_PREFIX": "dsv4", "PRECISION": "fp4"}


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.archive = shutil.copy(ARCHIVE, folder)
        self.timer = Timer(folder, JOB)
        self.missed = []

    def row(self, name, figure, value=None, limit=None):
        verdict = "" if limit is None else f"at most {limit:.3g}: {'ok' if value <= limit else 'MISSED'}"
        print(f"  {name:<34}{figure:<58}{verdict}".rstrip(), flush=True)
        if limit is not None and value > limit:
            self.missed.append(name)

    def ratio(self, times, name, baseline, limit=None):
        ratio = times[name] / times[baseline]
        figure = f"{times[name] * 1000:7.1f} ms = {ratio:.2f} x {baseline} ({times[baseline] * 1000:.1f} ms)"
        self.row(name, figure, ratio, limit)

    def memory(self, name, command, limit=None):
        peak = self.timer.peak_mib(command)
        self.row(f"{name}: peak memory", f"{peak:7.1f} MiB", peak, limit)


def main():
    names = [module.name for module in pkgutil.iter_modules(groups.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names)
    chosen = parser.parse_args().only or names
    print(f"Python {platform.python_version()} on {platform.machine()}; medians of whole processes")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for group in chosen:
            print(group)
            importlib.import_module(f"{groups.__name__}.{group}").measure(bench)
    sys.exit(f"missed: {', '.join(bench.missed)}" if bench.missed else 0)


if __name__ == "__main__":
    main()
