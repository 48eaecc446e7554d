"""The script checks of `audit` on a clone of InferenceX, against one plain ShellCheck call on the same files.

They are timed by themselves and by CPU, since planning takes longer and they use every core.
"""

import os
import shutil
import statistics
import subprocess
from pathlib import Path

from runner_resolver.checks.audit import scripts
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.masters import read_master
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree, recipe_directory
from runner_resolver.scripts.reader import parse_cached
from runner_resolver.scripts.references import sourced_by
from tests.support.fleet import REPO
from tests.support.program import config_of, fleet_text


def cpu_seconds(function):
    parse_cached.cache_clear()
    start = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - start


def measure(bench):
    clone = os.environ.get("INFERENCEX_CLONE")
    if not (clone and shutil.which("shellcheck")):
        bench.row("script checks", "skipped: it needs ShellCheck, and a clone in INFERENCEX_CLONE")
        return
    config = config_of(fleet_text())
    recipes = RecipeTree(config, recipe_directory(config, clone))
    checkout = Checkout(clone, config, str(REPO / "runners"), recipes, str(bench.archive))
    masters = sorted(Path(clone).glob("configs/*-master.yaml"))
    jobs, _ = checkout.jobs([one for path in masters for one in read_master(Document(str(path)))])
    planned = [(job, plan) for job, plan in zip(jobs, checkout.plans(jobs, lambda *_: None)) if plan]
    files = {plan.script for _, plan in planned if plan.script}
    files |= {one.target for name in files for one in sourced_by(name, clone) if one.target}
    plain = ["shellcheck", "--norc", *sorted(files)]
    runs = {
        "script checks, CPU": lambda: list(scripts.check(checkout, planned)),
        f"ShellCheck on {len(files)} files": lambda: subprocess.run(plain, cwd=clone, capture_output=True),
    }
    rounds = [[cpu_seconds(run) for run in runs.values()] for _ in range(3)]
    bench.ratio(dict(zip(runs, map(statistics.median, zip(*rounds)))), *runs, 2)
