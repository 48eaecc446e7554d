"""docs/adopting.md and the shipped workflow run as written, in a copy of InferenceX's checkout."""

import os
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.checkouts import adopted, commit_all, git, replace, their_checkout
from tests.support.fleet import ARCHIVE, CHECKOUT, NO_UPSTREAM, REPO, SRT_RECIPES, table
from tests.support.plans import Planner
from tests.support.program import execute, resolver, write
from tests.support.recipes import IN_WORKSPACE
from tests.test_docs import blocks

pytestmark = [pytest.mark.long, pytest.mark.skipif(not CHECKOUT.is_dir(), reason=NO_UPSTREAM)]

PAGE = (REPO / "docs/adopting.md").read_text()
UNPACK, OPT_IN, STAY_OUT, ACCEPT, ALONE, ONE_MORE, GO_BACK = blocks(PAGE, "sh")
OLD_LAUNCHER = "salloc --partition=gpu\n"
THEIR_OWN = "runners/inject_synthetic_acceptance.py"
MISSING_RECIPES = 2


def srt_slurm(folder):
    """Make a repository with every revision that a launcher names. A tag stands in for a commit id."""
    write(folder / "README")
    empty = commit_all(folder)
    launchers = "".join(path.read_text() for path in REPO.glob("runners/launch_*.sh"))
    for ref in set(re.findall(r"srt::use NVIDIA/srt-slurm ([^\s;]+)", launchers)) - {"main"}:
        git(folder, "checkout", "--detach", empty)
        for path in filter(os.path.isfile, (SRT_RECIPES / ref).rglob("*")):
            write(folder / path.relative_to(SRT_RECIPES / ref), path.read_bytes())
        git(folder, "tag", ref, commit_all(folder))
    return folder


class Adopter:
    def __init__(self, folder, bare_path):
        ours = shutil.copytree(REPO, folder / "ours", ignore=shutil.ignore_patterns(".*", "tests", "dist"))
        shutil.copy(ARCHIVE, ours)
        assert execute("make", "--assume-old=resolver.pyz", "dist", env=os.environ, cwd=ours).status == 0
        self.top = their_checkout(folder / "theirs")
        for path in REPO.glob("runners/launch_*.sh"):
            write(self.top / "runners" / path.name, OLD_LAUNCHER)
        write(self.top / THEIR_OWN, "theirs")
        settings = (
            "[user]\nname = test\nemail = test@example.com\n"
            f'[url "{srt_slurm(folder / "srt-slurm")}"]\ninsteadOf = https://github.com/NVIDIA/srt-slurm.git\n'
        )
        self.summary = folder / "summary.md"
        self.env = {
            "PATH": f"{bare_path}:/usr/bin:/bin",
            "HOME": write(folder / "home/.gitconfig", settings).parent,
            "TMPDIR": folder,
            "TARBALL": next(ours.glob("dist/*.tar.gz")),
            "BEFORE": commit_all(self.top),
            "GITHUB_STEP_SUMMARY": self.summary,
            "RUNNER_TEMP": folder / "runner-temp",
        }

    def run(self, script, **env):
        return execute("bash", "-ec", script, env={**self.env, **env}, cwd=self.top, timeout=1200)

    def follow(self, *scripts):
        for script in scripts:
            outcome = self.run(script)
            assert outcome.status == 0, script + outcome.out[-3000:] + outcome.err

    def workflow(self, *leaving_out):
        """Return the outcome of each step of the workflow that the tarball brought."""
        shutil.rmtree(self.env["RUNNER_TEMP"], ignore_errors=True)
        self.env["RUNNER_TEMP"].mkdir()
        workflow = yaml.safe_load((self.top / ".github/workflows/runner-config.yml").read_text())
        steps = [step for step in workflow["jobs"]["check"]["steps"] if "run" in step]
        return {
            step["name"]: self.run(step["run"], **workflow["env"])
            for step in steps
            if not step["name"].startswith(leaving_out)
        }

    def failed_steps(self, *leaving_out):
        return {
            name: one.out[-3000:] + one.err for name, one in self.workflow(*leaving_out).items() if one.status
        }


@pytest.fixture
def adopter(tmp_path, bare_path):
    return Adopter(tmp_path, bare_path)


def test_one_pull_request_is_green_and_a_misspelt_recipe_is_not(adopter):
    adopter.follow(UNPACK)
    changed = git(adopter.top, "diff", "--name-only").split()
    assert [name for name in changed if not name.startswith("runners/launch_")] == ["configs/runners.yaml"]
    before, after = (yaml.safe_load((top / changed[0]).read_text()) for top in (CHECKOUT, adopter.top))
    assert before["hardware"].items() <= after["hardware"].items()
    assert all(set(runners) <= set(after["labels"][label]) for label, runners in before["labels"].items())

    adopter.follow(OPT_IN, ACCEPT)

    assert adopter.failed_steps() == {}
    assert "jobs launch differently" in adopter.summary.read_text()
    baseline = (adopter.top / "configs/audit-baseline.txt").read_text()
    rules = Counter(re.findall(r"(?m)^error: ([a-z-]+)", baseline))
    assert (rules["missing-script"], rules["missing-recipe"]) == (1, MISSING_RECIPES)

    (adopter.top / "configs/amd-master.yaml").unlink()
    replace(adopter.top / "configs/nvidia-master.yaml", "=recipes/h200/", "=recipes/h2OO/")
    said = adopter.workflow("Show", "Validate", "Check")["Plan every job"]
    assert said.status == 1
    assert re.search(r"(?m)^::error file=configs/nvidia-master.yaml,line=\d+.*recipes/h2OO/", said.out)


def test_the_resolver_alone_without_power_then_one_cluster_and_back(adopter):
    for path in (adopter.top / IN_WORKSPACE).rglob("*b[23]00*.yaml"):
        write(path, re.sub(r"(?m)^( *)telemetry:\n(\1 .*\n)*", "", path.read_text()))
    adopter.follow(ALONE)
    assert list(adopter.failed_steps("Show", "Fetch", "Plan")) == [
        "Check that the enrolled recipes record power"
    ]

    adopter.follow(STAY_OUT, ONE_MORE, ACCEPT)

    assert adopter.failed_steps() == {}
    assert (
        git(adopter.top, "diff", "--name-only", "--diff-filter=M", "HEAD^", "runners")
        == "runners/launch_h200-cw.sh"
    )
    [lines] = blocks(PAGE, "bash")
    job = {
        "RUNNER_NAME": "gb300-nv_0",
        "FRAMEWORK": "dynamo-sglang",
        "MODEL_PREFIX": "dsr1",
        "PRECISION": "fp8",
    }
    assert adopter.run(lines + 'echo "$MODEL_PATH"', **job).out == "/scratch/models/DeepSeek-R1-0528\n"
    adopter.follow(GO_BACK)
    assert (adopter.top / "runners/launch_h200-cw.sh").read_text() == OLD_LAUNCHER


def test_the_readme_shows_a_real_diff(tmp_path):
    commit_all(adopted(tmp_path))
    replace(
        tmp_path / "runners/launch_h100-dgxc-slurm.sh", "srt-slurm sa-submission-q2-2026", "srt-slurm v1.0.53"
    )
    shown = resolver("diff", "--since=HEAD", "--workspace", tmp_path).out
    assert [shown] == blocks((REPO / "README.md").read_text(), "text")


def test_every_launch_of_the_sweep_gets_a_plan(tmp_path):
    """Whether a recipe is in srt-slurm shows only in its clone, which the first test has."""
    planner, rows = Planner(tmp_path), table("fleet/sweep.jsonl")
    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(lambda row: planner.plan(row["env"], CHECKOUT / IN_WORKSPACE), rows))
    assert len(plans) == 1301
    assert {plan["refusal"] for plan in plans if not plan["ok"]} == {
        "benchmark script does not exist: benchmarks/single_node/agentic/qwen3.5_fp8_h100.sh"
    }
