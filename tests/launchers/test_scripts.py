"""The launchers as text, their dry run, and the shell entry."""

import os
import re
import shutil

import pytest

from runner_resolver.plan.calls import CALLS, Declaration
from tests.support.fleet import ARCHIVE, JOB, JOB_MODEL_PATH, REPO, table
from tests.support.machine import BASH
from tests.support.program import config_of, execute, fleet_text, write
from tests.support.replay import launcher

pytestmark = pytest.mark.sample(8)

SCRIPTS = sorted((REPO / "runners").rglob("*.sh"))
RECORDED = [row for row in table("fleet/launches.jsonl") if "job" in row["seen"]]
ONE_OF_EACH_KIND = {(launcher(row["env"]).name, row["seen"]["job"]["program"]): row for row in RECORDED}
# Paths that any Linux machine or container has.
GENERIC = re.compile(r"/(dev|proc|tmp|usr/bin|bin|workspace|ix|aiperf_mmap_cache)\b")


def cluster_facts(text):
    """Return what a script holds that only runners.yaml may hold."""
    code = re.sub(r'(?m)^\s*#.*$|(?<=})"|--exclude=/', "", text)
    found = [
        path for path in re.findall(r"(?:^|(?<=[\s=\"':-]))/\w[\w./-]+", code) if not GENERIC.match(path)
    ]
    found += re.findall(r"(?:--partition[= ]|SLURM_PARTITION=|SRT_SLURM_MODEL_PREFIX=)[\"']?\w+", code)
    config = config_of(fleet_text())
    pins = {power.producer_commit for name in config.clusters() if (power := config.cluster(name).power)}
    return found + [pin for pin in pins if pin and pin in code]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_script_parses_and_holds_no_fact_of_a_cluster(script):
    assert execute(BASH, "-n", script, env={}) == (0, "", "")
    assert cluster_facts(script.read_text()) == []


@pytest.mark.parametrize(
    "line",
    [
        "MODEL_PATH=/lustre/fsw/models/x",
        'single::mount "/raid/cache"',
        "dir=${DIR:-/data/squash}",
        "srun --partition=batch_1",
        "srt::use x 6fc1bed01a0b82dae0088a105c03ce0cfb353443",
    ],
)
def test_a_planted_fact_is_noticed(line):
    assert cluster_facts(line)


@pytest.mark.parametrize("row", ONE_OF_EACH_KIND.values(), ids=map("-".join, ONE_OF_EACH_KIND))
def test_a_dry_run_prints_the_plan_and_changes_nothing(sandbox, row):
    before = sorted(sandbox.root.rglob("*"))
    env = {**sandbox.launcher_env(), **sandbox.moved(row["env"]), "DRY_RUN": "1", "HF_TOKEN": "hf_secret"}

    outcome = execute(BASH, launcher(env), env=env)

    assert outcome.status == 0, outcome.err
    program = row["seen"]["job"]["program"].replace("script", "bash")
    assert re.search(rf"^\+ {program} ", outcome.out, re.MULTILINE)
    assert "hf_secret" not in outcome.out + outcome.err
    assert sorted(sandbox.root.rglob("*")) == before


@pytest.fixture
def entry(tmp_path, bare_path):
    """Calls the shell entry from a checkout that has nothing else."""
    utils = write(tmp_path / "runners/utils.sh", (REPO / "runners/runner_model_utils.sh").read_bytes())

    def call(*arguments, **env):
        script = 'set -euo pipefail; source "$0"; resolve_runner_model_config "$@"; echo "$MODEL_PATH"'
        return execute(BASH, "-c", script, utils, *arguments, env={**JOB, "PATH": bare_path, **env}, cwd="/")

    return call


def test_the_entry_finds_the_archive_by_variable_then_in_the_checkout_then_on_path(
    entry, tmp_path, bare_path
):
    def archive(name):
        return write(tmp_path / name, f"#!/bin/sh\necho export MODEL_PATH={name}\n", 0o755)

    path = f"{archive('bin/resolver.pyz').parent}:{bare_path}"
    assert entry(PATH=path).out == "bin/resolver.pyz\n"
    archive("resolver.pyz")
    assert entry(PATH=path).out == "resolver.pyz\n"
    assert entry(PATH=path, RESOLVER=archive("named")).out == "named\n"


def test_the_entry_takes_a_cluster_and_flags(entry):
    assert entry(RESOLVER=ARCHIVE).out == f"{JOB_MODEL_PATH}\n"
    assert entry("cluster:b300-nv", "--precision", "fp4", RESOLVER=ARCHIVE).out == "/data/models/dsr1-fp4\n"


def test_a_second_lookup_does_not_take_the_first_answer_for_an_override(bare_path):
    script = 'source "$0"; for MODEL_PREFIX; do resolve_runner_model_config; echo "$MODEL_PATH"; done'
    env = {
        "RUNNER_NAME": "b200-nscale-slurm_0",
        "FRAMEWORK": "dynamo-vllm",
        "PRECISION": "fp4",
        "PATH": bare_path,
    }
    command = (BASH, "-euc", script, REPO / "runners/runner_model_utils.sh", "kimik3", "dsv4")
    assert execute(*command, env=env).out == "/scratch/models/Kimi-K3\n/scratch/models/DeepSeek-V4-Pro\n"
    assert execute(*command, env={**env, "MODEL_PATH": "/ops"}).out == "/ops\n/ops\n"


def test_the_entry_hands_over_the_checkouts_config(entry, tmp_path):
    write(tmp_path / "configs/runners.yaml", fleet_text().replace("/scratch/models", "/moved"))
    assert entry(RESOLVER=ARCHIVE).out == "/moved/DeepSeek-R1-0528\n"


@pytest.mark.parametrize("fault", ["missing", "killed", "empty", "cut", "no answer"])
def test_the_entry_fails_rather_than_keep_an_old_path(entry, tmp_path, fault):
    archive = tmp_path / "resolver.pyz"
    if fault == "killed":
        write(archive, "#!/bin/sh\necho export MODEL_PATH=/half\nkill -9 $$\n", 0o755)
    elif fault != "missing":
        shutil.copy(ARCHIVE, archive)
        os.truncate(archive, {"empty": 0, "cut": 100_000}.get(fault, archive.stat().st_size))
    outcome = entry(MODEL_PATH="/old", MODEL_PREFIX="llama9" if fault == "no answer" else "dsr1")
    assert outcome.status != 0
    assert outcome.out == ""
    assert "Traceback" not in outcome.err


@pytest.mark.parametrize("path", ["runners/utils.sh", "./runners//utils.sh", "runners/lib/../utils.sh"])
def test_the_entry_finds_its_checkout_without_any_program(entry, tmp_path, path):
    (tmp_path / "runners/lib").mkdir()
    script = 'source "$0"; cd /; echo "$_RESOLVER_CHECKOUT"'
    assert execute(BASH, "-euc", script, path, env={"PATH": ""}, cwd=tmp_path) == (0, f"{tmp_path}\n", "")


def test_the_manual_describes_every_declaration():
    calls = re.findall(r"(?m)^(\w+::\w+)\(\)", (REPO / "runners/lib/declarations.sh").read_text())
    described = re.findall(r"`(\w+::\w+)", (REPO / "docs/launchers.md").read_text())
    calls += [name for name, entry in CALLS.items() if isinstance(entry, Declaration)]
    # script::submit sends it by itself.
    assert set(calls) - set(described) == {"script::take_results"}
