"""What `--ask-srtctl` adds to the `audit` of InferenceX's checkout, once srtctl is installed."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.checkouts import adopted
from tests.support.fleet import CHECKOUT, NO_UPSTREAM


def measure(bench):
    clone = os.environ.get("SRT_SLURM_CLONE")
    if not (clone and CHECKOUT.is_dir()):
        bench.row("--ask-srtctl", f"skipped: {NO_UPSTREAM if clone else 'SRT_SLURM_CLONE is not set'}")
        return
    folder = adopted(bench.folder / "asked-checkout")
    audit = [bench.archive, "audit", *sorted(folder.glob("configs/*-master.yaml")), "--srt-slurm", clone]
    asked = ["env", f"XDG_CACHE_HOME={bench.folder}/cache", *audit, "--ask-srtctl", "--format=json"]
    # Installing needs the user's way to an index, and our uv.
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    findings = json.loads(subprocess.run(asked, env=env, capture_output=True).stdout)["findings"]
    for one in findings:
        if one["rule"] == "srtctl-not-asked" and not one["message"].endswith("the clone lacks it"):
            raise SystemExit(f"{one['subject']}: {one['message']}")
    commands = {"audit --ask-srtctl": asked, "audit": audit}
    bench.ratio(bench.timer.medians(commands, 3, failing=commands), *commands, 2.5)
