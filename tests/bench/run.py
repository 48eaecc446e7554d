"""`make bench`. It exits 1 if a figure misses its target; docs/performance.md has the method."""

import argparse
import platform
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

from runner_resolver import archive
from runner_resolver.recipes.document import Document
from runner_resolver.recipes.masters import read_master
from runner_resolver.recipes.tree import RecipeTree
from tests.bench import baselines
from tests.bench.timing import Timer
from tests.support.artifacts import write_artifact
from tests.support.fleet import ARCHIVE, CASES, CONFIG, MASTERS, NO_UPSTREAM, PIN, RECIPES, REPO, table
from tests.support.program import config_of, fleet_text, on_terminal, write

# Its entry has three candidates, and none exists here, so all three are probed.
JOB = {"RUNNER_NAME": "b200-dgxc_00", "FRAMEWORK": "sglang", "MODEL_PREFIX": "dsv4", "PRECISION": "fp4"}
PYYAML_LOOKUP = ["python3", "-c", baselines.LOOKUP, CONFIG, "cluster:b200-dgxc", "default", "dsv4", "fp4"]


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

    def lookups(self):
        edited = write(self.folder / "edited.yaml", fleet_text() + "# edited\n")
        largest = max(
            (row for row in table("recipes/topologies.jsonl") if row["power37"]),
            key=lambda row: row["process_count"],
        )
        recipe = RECIPES / largest["recipe"] if RECIPES.is_dir() else CASES / "good_vllm_per_node.yaml"
        fast = {
            "model": [self.archive, "model"],
            "model, the checkout's config": [self.archive, "model", "--config", CONFIG],
            "paths": [self.archive, "paths"],
            "image": [self.archive, "image", "lmsysorg/sglang:v0.5.16-cu130"],
        }
        slow = {
            "model, an edited config": [self.archive, "model", "--config", edited],
            f"preflight, {'a real' if RECIPES.is_dir() else 'a small'} recipe": [
                self.archive,
                "preflight",
                recipe,
                "--framework=dynamo-vllm",
            ],
        }
        plain = {"bare python3": ["python3", "-c", "pass"], "PyYAML lookup": PYYAML_LOOKUP}
        other = {"model, on another Python": [self.without_bytecode(), "model"]}
        times = self.timer.medians({**plain, **fast, **slow, **other}, 40)
        for name in ("model", *other):
            self.ratio(times, name, "bare python3")
        self.ratio(times, *other, "PyYAML lookup")
        for name in (*fast, *slow):
            self.ratio(times, name, "PyYAML lookup", 1 / 3 if name in fast else 2)
        self.memory("bare python3", plain["bare python3"])
        for name in ("model", "paths", "image"):
            self.memory(name, fast[name], 15)

    def without_bytecode(self):
        header, members = archive.read(self.archive)
        members = {name: content for name, content in members.items() if not name.startswith("bytecode/")}
        return write(
            self.folder / "source.pyz", archive.pack(header, members, config_of(fleet_text())), 0o755
        )

    def scale(self):
        small = write(self.folder / "small.yaml", fleet_text() + "# edited\n")
        large = write(self.folder / "large.yaml", tenfold(fleet_text()))
        built = self.folder / "large.pyz"
        self.timer.run([self.archive, "embed", large, "--output", built])
        times = self.timer.medians(
            {
                "the fleet": [self.archive, "validate", small],
                "validate, 10 fleets": [self.archive, "validate", large],
            },
            7,
        )
        self.ratio(times, "validate, 10 fleets", "the fleet", 12)
        times = self.timer.medians(
            {"the fleet": [self.archive, "model"], "model, 10 fleets": [built, "model"]}, 40
        )
        self.ratio(times, "model, 10 fleets", "the fleet", 1.5)

    def audit(self):
        if not RECIPES.is_dir():
            self.row("audit", f"skipped: {NO_UPSTREAM}")
            return
        tree = RecipeTree(config_of(fleet_text()), str(RECIPES))
        named = {name for path in MASTERS for one in read_master(Document(str(path))) for name in one.recipes}
        files = sorted({recipe.document.path for name in named for recipe in tree.recipes(name) or ()})
        commands = {
            f"audit, {len(files)} recipes": [
                self.archive,
                "audit",
                *MASTERS,
                "--recipes",
                RECIPES,
                "--launchers",
                REPO / "runners",
            ],
            "PyYAML load": ["python3", "-c", baselines.LOAD_YAML, CONFIG, *MASTERS, *files],
        }
        name = next(iter(commands))
        self.ratio(self.timer.medians(commands, 5, failing=[name]), name, "PyYAML load", 1.5)

    def power(self):
        logs, noise = self.folder / "LOGS", random.Random(0)
        hosts = {f"gb200-node-{n:02}": ("prefill" if n < 6 else "decode", 4) for n in range(18)}
        times = [second + noise.random() / 20 for second in range(8 * 3600)]
        write_artifact(logs, hosts, times, lambda *_: round(noise.uniform(300, 900), 3), (5.5, times[-5]))
        name, command = (
            f"power report, {72 * len(times):,} rows",
            [self.archive, "power", "report", logs, "--producer-sha", PIN],
        )
        commands = {
            name: command,
            "csv module": ["python3", "-c", baselines.READ_CSV, logs / "power/samples.csv"],
        }
        self.ratio(self.timer.medians(commands, 5), name, "csv module", 4)
        self.memory("power report", command, 150)
        updates = len(set(re.findall(r"\d+%", on_terminal(*command, env=self.timer.env))))
        self.row("power report: on a terminal", f"{updates:7} progress updates")


def tenfold(text):
    """Repeat each cluster and each label, with its runners, under nine new names."""
    blocks = re.split(r"(?m)^(?=[a-z#]|  [a-z])", text)
    section, grown = "", []
    for block in blocks:
        section = block.partition(":")[0] if block[:1].isalpha() else section
        grown.append(block)
        if block.startswith("  cluster:") or (section in ("labels", "hardware") and block.startswith("  ")):
            for copy in range(1, 10):
                renamed = re.sub(r"^  (cluster:)?", rf"\g<0>copy{copy}-", block)
                has_runners = section in ("labels", "runner-prefixes")
                grown.append(renamed.replace("- ", f"- copy{copy}-") if has_runners else renamed)
    return "".join(grown)


def main():
    groups = ["lookups", "scale", "audit", "power"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=groups)
    chosen = parser.parse_args().only or groups
    print(f"Python {platform.python_version()} on {platform.machine()}; medians of whole processes")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for group in chosen:
            print(group)
            getattr(bench, group)()
    sys.exit(f"missed: {', '.join(bench.missed)}" if bench.missed else 0)


if __name__ == "__main__":
    main()
