"""What `--ask-engines` adds to the `check` of one config's new image, once the sources are in the cache."""

import json
import os
import subprocess

from tests.support.checkouts import commit_all, git, replace
from tests.support.engines import REAL, config_with_engines_in
from tests.support.fleet import REPO
from tests.support.program import execute, write

CONFIG = "dsr1-fp8-b200-sglang:\n  image: lmsysorg/sglang:"


def measure(bench):
    clone = os.environ.get("INFERENCEX_CLONE")
    if not (clone and REAL):
        bench.row("--ask-engines", f"skipped: {'ENGINE_CLONES' if clone else 'INFERENCEX_CLONE'} is not set")
        return
    folder = bench.folder / "bumped-checkout"
    git(bench.folder, "clone", "--shared", clone, folder)
    execute("cp", "-r", REPO / "runners", folder, env={"PATH": os.defpath})
    write(folder / "configs/runners.yaml", config_with_engines_in(REAL))
    commit_all(folder)
    replace(folder / "configs/nvidia-master.yaml", f"{CONFIG}v0.5.12-cu130", f"{CONFIG}v0.5.20-cu130")
    check = [bench.archive, "check", "--since=HEAD", "--workspace", folder, "--format=json"]
    asked = ["env", f"XDG_CACHE_HOME={bench.folder}/cache", *check, "--ask-engines"]
    findings = json.loads(subprocess.run(asked, env=bench.timer.env, capture_output=True).stdout)["findings"]
    if not any(one["rule"] == "engine-flag" for one in findings):
        raise SystemExit(f"--ask-engines does not object to the new image: {findings}")
    commands = {"check --ask-engines": asked, "check": check}
    bench.ratio(bench.timer.medians(commands, 3, failing=["check --ask-engines"]), *commands, 1.5)
