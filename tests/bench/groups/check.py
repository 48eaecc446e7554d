"""`check` of one edit of InferenceX's checkout, against the `diff` of that edit."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.checkouts import adopted, commit_all, git
from tests.support.fleet import CHECKOUT, NO_UPSTREAM
from tests.support.program import write

RECIPE = "benchmarks/multi_node/srt-slurm-recipes/sglang/deepseek-v4/agentic/agg-gb300-tp4-mtp-kvoffload.yaml"
SCRIPT = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200.sh"
EDITS = {"recipe": (RECIPE, "\nenvironment:\n  EDITED: x\n"), "script": (SCRIPT, "\necho edited\n")}


def measure(bench):
    if not CHECKOUT.is_dir():
        bench.row("check", f"skipped: {NO_UPSTREAM}")
        return
    folder = adopted(bench.folder / "checked")
    # The data files have no scripts, and ShellCheck must have real ones to read.
    if clone := os.environ.get("INFERENCEX_CLONE"):
        for name in (SCRIPT, "benchmarks/benchmark_lib.sh"):
            write(folder / name, git(clone, "show", f"843c6254f:{name}") + "\n")
    commit_all(folder)
    for kind, (name, added) in EDITS.items():
        git(folder, "checkout", "--", ".")
        write(folder / name, (folder / name).read_text() + added)
        flags = ["--since=HEAD", "--workspace", folder]
        commands = {
            f"check of a {kind}": [bench.archive, "check", *flags],
            "diff": [bench.archive, "diff", *flags],
        }
        bench.ratio(bench.timer.medians(commands, 1, failing=["diff"]), *commands, 1.2)
        if kind == "recipe":
            count_installs(bench, [bench.archive, "check", *flags])


def count_installs(bench, check):
    if not (clone := os.environ.get("SRT_SLURM_CLONE")):
        bench.row("check --ask-srtctl", "skipped: SRT_SLURM_CLONE is not set")
        return
    cache = bench.folder / "check-cache"
    # Installing needs the user's way to an index, and our uv.
    own = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(cache)}
    asked = [*check, "--srt-slurm", clone, "--ask-srtctl", "--format=json"]
    done = subprocess.run(asked, env={**os.environ, **own}, capture_output=True)
    changed, installed = (
        json.loads(done.stdout)["changed"],
        list(cache.glob("resolver/srtctl/source-*/.whole")),
    )
    if not installed:
        raise SystemExit(f"no revision of srtctl was installed: {done.stdout.decode()}")
    figure = f"{len(installed)} revision installed, for {len(changed)} changed config"
    bench.row("check --ask-srtctl, empty cache", figure, len(installed), len(changed))
