"""docs/adopting.md and the shipped workflows run as written.

The stages are followed twice: in a few of InferenceX's configs, and in a real clone if there is one.
"""

import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests.archive.tarball import make_dist
from tests.support.checkouts import adopted, commit_all, git, replace, their_checkout
from tests.support.fleet import CHECKOUT, NO_UPSTREAM, REPO, SRT_RECIPES, table
from tests.support.jobs import SINGLE
from tests.support.plans import Planner
from tests.support.program import config_of, execute, fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE
from tests.test_docs import as_pattern, blocks

pytestmark = pytest.mark.long
needs_checkout = pytest.mark.skipif(not CHECKOUT.is_dir(), reason=NO_UPSTREAM)

PAGE = (REPO / "docs/adopting.md").read_text()
MODEL, CHECKS, LAUNCHER, RETIRE, RECORDS, POWER, END_POWER, RESTORE = blocks(PAGE, "sh")
[UPGRADE] = blocks((REPO / "CHANGELOG.md").read_text(), "sh")
INFERENCEX, SRT_SLURM = os.environ.get("INFERENCEX_CLONE"), os.environ.get("SRT_SLURM_CLONE")
COMMIT = "843c6254f"
# The rules that jobs of that commit break.
BROKEN_JOBS = {"container", "gpu-count", "dp-with-tp", "unknown-key", "srtctl"}
BROKEN_JOBS |= {"missing-file", "missing-recipe", "missing-script", "missing-setup"}
# The empty line after each table of models in the old launchers.
AFTER_TABLES = {
    "b200-dgxc": [128],
    "b300-nv": [63, 418],
    "gb200-nv": [110, 267],
    "gb300-nv": [114],
    "h100-dgxc-slurm": [40],
    "h200-dgxc-slurm": [69],
}
FIRST_CLUSTER = "h200-cw"
MASTER = "configs/nvidia-master.yaml"
# These would ask public registries, GitHub and a package index.
HIDDEN = ("skopeo", "gh", "pip")
FEW_CONFIGS = (
    "dsr1-fp8-h200-sglang",
    "dsr1-fp8-h200-dynamo-sglang",
    "dsv4-fp4-b200-dynamo-vllm",
    "dsv4-fp4-b300-dynamo-vllm",
)
CLASSES = "class A(B):\n extra='forbid'\nclass RunnerConfig(B):\n extra='{}'\nclass C(B):\n extra='forbid'\n"
SINGLE_NODE_WORKFLOW = ".github/workflows/benchmark-tmpl.yml"
UPLOADS_LOGS = """\
env: {HF_HUB_CACHE: /mnt/hf_hub_cache/, RESULT_DIR: /workspace/results, RANDOM_RANGE_RATIO: 0.8}
jobs:
  benchmark:
    steps:
      - name: Process result
      - with:
          name: server_logs_a
          path: |
            server.log
"""
GENERATOR = "utils/matrix_logic/generate_sweep_configs.py"
REFUSES_A_KEY = """\
import sys
assert sys.argv[1:3] == ["full-sweep", "--config-files"] and sys.argv[3:]
sys.exit(any("novel-key:" in open(name).read() for name in sys.argv[3:]))
"""
# What the page's edits look for in InferenceX's own code, and what they must make of it.
THEIR_CODE = {
    "utils/matrix_logic/validation.py": (CLASSES.format("forbid"), CLASSES.format("ignore")),
    ".github/workflows/test-process-result.yml": (
        "- 'utils/test_gb200_power_official_contract.py'\n"
        "- a.py test_gb300_power_official_contract.py b.py\n",
        "- a.py b.py\n",
    ),
    "utils/test_gb200_power_official_contract.py": ("", None),
    "utils/test_gb300_power_official_contract.py": ("", None),
}


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return make_dist(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def offline_path(tmp_path_factory, bare_path):
    folder = tmp_path_factory.mktemp("bin")
    programs = {one.name: one for place in reversed(bare_path.split(":")) for one in Path(place).iterdir()}
    for name in programs.keys() - HIDDEN:
        (folder / name).symlink_to(programs[name])
    write(folder / "pip", "#!/bin/sh\n", 0o755)
    return folder


class Adopter:
    """A maintainer, in the checkout `top`. GitHub's srt-slurm is the repository `srt_slurm` for them."""

    def __init__(self, top, srt_slurm, **env):
        self.top, self.folder = top, top.parent
        settings = (
            "[user]\nname = test\nemail = test@example.com\n"
            f'[url "{srt_slurm}"]\ninsteadOf = https://github.com/NVIDIA/srt-slurm.git\n'
        )
        self.env = {
            "GIT_ALLOW_PROTOCOL": "file",  # So no engine's source is fetched from GitHub.
            "GIT_CONFIG_GLOBAL": write(self.folder / "gitconfig", settings),
            "HOME": self.folder,
            "TMPDIR": self.folder,
            "BEFORE": git(top, "rev-parse", "HEAD"),
            "GITHUB_STEP_SUMMARY": self.folder / "summary.md",
            "RUNNER_TEMP": self.folder / "runner-temp",
            **env,
        }

    def run(self, script, **env):
        return execute("bash", "-ec", script, env={**self.env, **env}, cwd=self.top, timeout=1800)

    def follow(self, *scripts, **env):
        for script in scripts:
            outcome = self.run(script, **env)
            assert outcome.status == 0, script + outcome.out[-3000:] + outcome.err
        return outcome.out

    def commit(self):
        """Return the names of the files that the commit changes."""
        commit_all(self.top)
        return git(self.top, "diff", "--name-only", "HEAD^").split()

    def workflows(self):
        """Return what the failed steps of our workflows for pull requests say, and the summary."""
        shutil.rmtree(self.env["RUNNER_TEMP"], ignore_errors=True)
        self.env["RUNNER_TEMP"].mkdir()
        summary, failed = write(self.env["GITHUB_STEP_SUMMARY"]), ""
        paths = [self.top / ".github/workflows" / name for name in ("runner-config.yml", "power-recipes.yml")]
        for path in filter(Path.exists, paths):
            for step in yaml.safe_load(path.read_text())["jobs"]["check"]["steps"]:
                outcome = self.run(step.get("run", ""), **step.get("env", {}))
                failed += f"{step['name']}:\n{outcome.out}{outcome.err}" if outcome.status else ""
        return failed, summary.read_text()

    def pull_request(self, check_theirs, errors=frozenset()):
        """Return its files and its summary. `errors` are the rules for which its check fails."""
        files = self.commit()
        check_theirs()
        failed, summary = self.workflows()
        assert set(re.findall(r"(?m)^::error .*title=([\w-]+)::", failed)) == errors, failed
        assert bool(failed) == bool(errors), failed
        return files, summary

    def powered(self):
        recipes = (self.top / IN_WORKSPACE).rglob("*.yaml")
        return {one for one in recipes if "provider: dcgm-power" in one.read_text()}


def follow_the_stages(adopter, check_theirs, broken=frozenset()):
    """Return the summary of the power stage.

    `check_theirs` checks InferenceX's own code. `broken` are the errors that our launchers bring to light.
    """
    top, at_first = adopter.top, adopter.powered()

    adopter.follow(MODEL)
    assert len(adopter.pull_request(check_theirs)[0]) <= 11

    adopter.follow(CHECKS)
    _, summary = adopter.pull_request(check_theirs)
    assert summary.startswith("### Passed")
    assert summary.partition("<details>")[0].count("\n") < 20

    adopter.follow(LAUNCHER, CLUSTER=FIRST_CLUSTER)
    files, _ = adopter.pull_request(check_theirs)
    assert [name for name in files if "/launch_" in name] == [f"runners/launch_{FIRST_CLUSTER}.sh"]

    for cluster in clusters_with_launchers():
        adopter.follow(LAUNCHER, CLUSTER=cluster)
        launchers = git(top, "diff", "--name-only", "runners").split()
        assert all(name.startswith(f"runners/launch_{cluster}") for name in launchers)
        git(top, "add", "--all")
    adopter.follow(RETIRE, RECORDS)
    steps = yaml.safe_load((top / SINGLE_NODE_WORKFLOW).read_text())["jobs"]["benchmark"]["steps"]
    [logs] = [step["with"] for step in steps if "server_logs_" in step.get("with", {}).get("name", "")]
    assert {"server.log", "LOGS/launch.json", "LOGS/failed-step.log"} <= set(logs["path"].split())
    finish = steps.index({"if": "always()", "run": "./resolver.pyz launch finish"})
    assert not any("path" in step.get("with", {}) for step in steps[:finish])
    files, summary = adopter.pull_request(check_theirs, broken)
    for ours in REPO.glob("runners/launch_*.sh"):
        assert (top / "runners" / ours.name).read_text() == ours.read_text()
    assert not [name for name in files if name.startswith("benchmarks/")]
    assert "planned for the first time" in summary

    adopter.follow(POWER)
    _, power_summary = adopter.pull_request(check_theirs)
    power, enabled = git(top, "rev-parse", "HEAD"), adopter.powered() - at_first

    adopter.follow(END_POWER, RESTORE, CLUSTER="b300-nv", POWER=power)
    adopter.pull_request(check_theirs)
    assert git(top, "diff", adopter.env["BEFORE"], "--", "runners/launch_b300-nv.sh") == ""
    assert adopter.powered() - at_first == {one for one in enabled if "b300" not in one.name} < enabled

    git(top, "checkout", "--detach", power)
    for stage in git(top, "rev-list", f"{adopter.env['BEFORE']}..{power}").split():
        git(top, "revert", "--no-edit", stage)
        assert git(top, "diff", f"{stage}^") == git(top, "status", "--porcelain") == ""
    git(top, "checkout", "--detach", power)
    return power_summary


def clusters_with_launchers():
    return [name for name in config_of(fleet_text()).clusters() if any(REPO.glob(f"runners/launch_{name}*"))]


def small_srt_slurm(folder):
    """Make a repository with every revision that a launcher names. A tag stands in for a commit id."""
    write(folder / "configs/vllm-container-deps.sh")
    empty = commit_all(folder)
    launchers = "".join(path.read_text() for path in REPO.glob("runners/launch_*.sh"))
    for ref in set(re.findall(r"srt::use NVIDIA/srt-slurm ([^\s;]+)", launchers)) - {"main"}:
        git(folder, "checkout", "--detach", empty)
        for path in filter(os.path.isfile, (SRT_RECIPES / ref).rglob("*")):
            write(folder / path.relative_to(SRT_RECIPES / ref), path.read_bytes())
        git(folder, "tag", ref, commit_all(folder))
    return folder


def small_inferencex(top):
    """Keep a few configs with their recipes, as they were before they got power."""
    their_checkout(top)
    configs = re.split(r"(?m)^(?=\w)", (top / MASTER).read_text())
    kept = "".join(text for text in configs if text.partition(":")[0] in FEW_CONFIGS)
    write(top / MASTER, kept)
    (top / "configs/amd-master.yaml").unlink()
    for path in list((top / IN_WORKSPACE).rglob("*.yaml")):
        if str(path.relative_to(top / IN_WORKSPACE)) in kept:
            write(path, re.sub(r"(?m)^( *)telemetry:\n(\1 .*\n)*", "", path.read_text()))
        else:
            path.unlink()
    for path in REPO.glob("runners/launch_*.sh"):
        write(top / "runners" / path.name, "salloc --partition=gpu\n")
    for name, (text, _) in THEIR_CODE.items():
        write(top / name, text)
    write(top / SINGLE_NODE_WORKFLOW, UPLOADS_LOGS)
    write(top / GENERATOR, REFUSES_A_KEY)
    commit_all(top)
    return top


@pytest.fixture
def adopter(tmp_path, tarball, offline_path):
    top, srt_slurm = small_inferencex(tmp_path / "theirs"), small_srt_slurm(tmp_path / "srt-slurm")
    return Adopter(top, srt_slurm, PATH=offline_path, TARBALL=tarball)


@needs_checkout
def test_the_stages_and_the_way_back(adopter):
    summary = follow_the_stages(adopter, lambda: None)

    assert re.search(r"NVIDIA.* .*edwingao28", summary)
    for name, (_, expected) in THEIR_CODE.items():
        path = adopter.top / name
        assert (path.read_text() if path.exists() else None) == expected

    replace(adopter.top / MASTER, "=recipes/h200/", "=recipes/h2OO/")
    adopter.commit()
    assert re.search(rf"(?m)^::error file={MASTER},line=\d+.*recipes/h2OO/", adopter.workflows()[0])


@needs_checkout
def test_the_first_stages_keep_their_runners_and_catch_mistakes(adopter):
    adopter.follow(MODEL, CHECKS)
    adopter.commit()
    theirs, ours = (
        yaml.safe_load((top / "configs/runners.yaml").read_text()) for top in (CHECKOUT, adopter.top)
    )
    assert theirs["hardware"].items() <= ours["hardware"].items()
    assert all(set(runners) <= set(ours["labels"][label]) for label, runners in theirs["labels"].items())

    replace(adopter.top / MASTER, "num-worker: 1\n", "num-worker: 3\n")
    replace(adopter.top / MASTER, "  precision: fp8\n", "  precision: fp8\n  novel-key: 1\n")
    adopter.commit()

    failed, summary = adopter.workflows()
    assert re.search(rf"(?m)^::error file={MASTER},.*gpu-count", failed)
    assert "Run the sweep generator:" in failed
    assert summary.startswith("### Failed") and "### The sweep generator fails" in summary


@needs_checkout
def test_a_launcher_of_theirs_can_ask_for_the_model(adopter):
    adopter.follow(MODEL, LAUNCHER, CLUSTER=FIRST_CLUSTER)
    lines = "source runners/runner_model_utils.sh; resolve_runner_model_config || exit; "
    job = {
        "RUNNER_NAME": "gb300-nv_0",
        "FRAMEWORK": "dynamo-sglang",
        "MODEL_PREFIX": "dsr1",
        "PRECISION": "fp8",
    }
    assert adopter.follow(lines + 'echo "$MODEL_PATH"', **job) == "/scratch/models/DeepSeek-R1-0528\n"


def test_a_launcher_of_the_last_release_runs_after_the_upgrade(releases, tarball, offline_path, tmp_path):
    top = shutil.copytree(releases["1.2"], tmp_path / "theirs")
    commit_all(top)
    adopter = Adopter(top, None, PATH=offline_path, TARBALL=tarball)
    adopter.follow(UPGRADE)
    assert "+ salloc --partition=h200" in adopter.follow("bash runners/launch_h200-cw.sh --dry-run", **SINGLE)


@pytest.mark.skipif(
    not (INFERENCEX and SRT_SLURM), reason="INFERENCEX_CLONE and SRT_SLURM_CLONE do not both name a git clone"
)
def test_the_stages_in_a_real_clone(tmp_path, tarball, offline_path):
    """It needs a package index, for InferenceX's libraries and for those of srtctl."""
    top, srt_slurm, venv = tmp_path / "theirs", tmp_path / "srt-slurm", tmp_path / "venv"
    git(tmp_path, "clone", "--shared", "--no-checkout", os.path.abspath(INFERENCEX), top)
    git(top, "checkout", "--detach", COMMIT)
    git(tmp_path, "clone", "--shared", "--bare", os.path.abspath(SRT_SLURM), srt_slurm)
    git(srt_slurm, "fetch", "origin", "+refs/remotes/origin/*:refs/heads/*")
    to_index = {name: value for name, value in os.environ.items() if re.match("HOME|PIP_|XDG_|SSL_", name)}
    adopter = Adopter(top, srt_slurm, PATH=f"{venv}/bin:{offline_path}", TARBALL=tarball, **to_index)
    adopter.follow(f"{sys.executable} -m venv {venv}", f"{venv}/bin/pip install pydantic pyyaml pytest")

    generate = f"python {GENERATOR} full-sweep --config-files {MASTER} configs/amd-master.yaml"
    sweep = adopter.follow(generate)
    assert len(json.loads(sweep)) == 1820

    def check_theirs():
        is_the_same = adopter.follow(generate) == sweep  # pytest would take minutes to show the difference.
        assert is_the_same
        workflow = yaml.safe_load((top / ".github/workflows/test-process-result.yml").read_text())
        # The tests of contracts read the launchers and this workflow. The others are about results.
        adopter.follow(workflow["jobs"]["test"]["steps"][-1]["run"], PYTEST_ADDOPTS="-k contract")
        adopter.follow("python -m pytest runners; cd utils/matrix_logic; python -m pytest")

    summary = follow_the_stages(adopter, check_theirs, BROKEN_JOBS)

    assert summary.startswith("### Passed") and "edwingao28" in summary


@needs_checkout
def test_the_readme_shows_a_real_check(tmp_path):
    key = "dsv4-fp4-gb200-dynamo-vllm-agentic-mtp-disagg"
    commit_all(adopted(tmp_path))
    before, _, after = (tmp_path / MASTER).read_text().partition(f"\n{key}:")
    write(tmp_path / MASTER, f"{before}\n{key}:{after.replace('num-worker: 1', 'num-worker: 2', 1)}")
    [shown] = blocks((REPO / "README.md").read_text(), "text")
    printed = resolver("check", "--since=HEAD", "--workspace", tmp_path, "--key", key).out
    assert re.fullmatch(as_pattern(shown), printed), printed


@needs_checkout
def test_the_named_lines_mend_every_false_label(tmp_path):
    def false_labels():
        keys = ("--key=kimik3-fp4-gb200-*", "--key=minimaxm3-fp4-gb300-*", "--key=*-gb200-dynamo-vllm-mtp2*")
        found = resolver("audit", "--workspace", tmp_path, "--format=json", *keys).json["findings"]
        return [one for one in found if one["rule"] in ("gpu-count", "container")]

    adopted(tmp_path)
    assert len(false_labels()) == 5
    [recipe] = tmp_path.rglob("disagg-gb200-mid-curve-megamoe-mtp2.yaml")
    mends = [(tmp_path / MASTER, line, "tp: .*", "tp: 16") for line in (8177, 8196)]
    mends += [(tmp_path / MASTER, 7472, "tp: .*", "tp: 4"), (recipe, 5, "v0.21.0", "v0.20.1")]
    for path, line, old, new in mends:
        assert re.search(rf"`{new}` in lines? .*\b{line}\b", PAGE)
        lines = path.read_text().split("\n")
        lines[line - 1] = re.sub(old, new, lines[line - 1])
        write(path, "\n".join(lines))
    assert false_labels() == []


@pytest.mark.skipif(not INFERENCEX, reason="INFERENCEX_CLONE does not name a git clone")
def test_after_the_first_stage_the_old_launchers_give_their_checkpoints(tmp_path, tarball, bare_path):
    """Each launcher runs up to the end of its tables, and makes no folder."""
    old, new = tmp_path / "old", tmp_path / "new"
    for top in (old, new):
        git(tmp_path, "clone", "--shared", "--no-checkout", os.path.abspath(INFERENCEX), top)
        git(top, "checkout", COMMIT, "--", "runners", "utils")
        for name, numbers in AFTER_TABLES.items():
            path = top / f"runners/launch_{name}.sh"
            lines = path.read_text().split("\n")
            for number in numbers:
                assert lines[number - 1] == ""
                lines[number - 1] = (
                    'echo "$MODEL_PATH|$SRT_SLURM_MODEL_PREFIX|$SERVED_MODEL_NAME|$MODEL_PATHS_EXTRA"; exit'
                )
            write(path, "\n".join(["mkdir() { :; }", *lines[1:]]))
    Adopter(new, None, PATH=bare_path, TARBALL=tarball).follow(MODEL)

    jobs = {}
    for env in (row["env"] for row in table("fleet/sweep.jsonl")):
        prefix = env["RUNNER_NAME"].partition("_")[0]
        name = prefix.replace("b200-dgxc-slurm", "b200-dgxc")
        if name in AFTER_TABLES and (env.get("IS_MULTINODE") == "true" or name.startswith("b")):
            facts = ("FRAMEWORK", "MODEL_PREFIX", "PRECISION", "MODEL", "IS_MULTINODE", "IS_AGENTIC")
            jobs[(prefix, *map(env.get, facts))] = env
    changed = set()
    for (prefix, *_), env in jobs.items():
        before, after = (
            execute(
                "bash",
                f"runners/launch_{prefix}.sh",
                env={**env, "PATH": bare_path, "GITHUB_WORKSPACE": top},
                cwd=top,
            )
            for top in (old, new)
        )
        assert (before.status, after.status) == (0, 0), after.err
        if before.out != after.out:
            changed.add((prefix, *after.out.split("|")[:2]))
    assert len(jobs) > 50
    assert changed == {
        ("gb300-nv", "/scratch/models/Qwen3.5-397B-A17B-NVFP4", "qwen3.5-fp4"),
        # The old launcher changes to this alias further down.
        ("gb300-nv", "/scratch/models/DeepSeek-V4-Pro", "deepseek-ai/DeepSeek-V4-Pro"),
    }


@needs_checkout
def test_every_launch_of_the_sweep_gets_a_plan(tmp_path):
    """Whether a recipe is in srt-slurm shows only in its clone, which this test lacks."""
    planner, rows = Planner(tmp_path), table("fleet/sweep.jsonl")
    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(lambda row: planner.plan(row["env"], CHECKOUT / IN_WORKSPACE), rows))
    assert len(plans) == 1301
    assert {plan["refusal"] for plan in plans if not plan["ok"]} == {
        "benchmark script does not exist: benchmarks/single_node/agentic/qwen3.5_fp8_h100.sh",
        "model.container is 'vllm/vllm-openai:v0.21.0-ubuntu2404', "
        "but the job's image is 'vllm/vllm-openai:v0.20.1-ubuntu2404'",
    }
