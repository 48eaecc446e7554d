"""What a record keeps for `launch again`, and what that takes from one."""

import json
import os
import shutil
import tarfile

import pytest

from runner_resolver.jobs import variables as job_variables
from runner_resolver.record.secrets import Secrets
from tests.support.checkouts import checkout, multi_node
from tests.support.checkpoints import checkpoint
from tests.support.fleet import REPO
from tests.support.jobs import MULTI, RESULT, TARBALL
from tests.support.program import answer, execute, resolver, write
from tests.support.replay import multi
from tests.support.site import FORK, Site
from tests.support.slurm import on_slurm
from tests.support.sweeps import pack

COMMIT = "ab" * 20


def recorded(folder, commit=COMMIT, **variables):
    data = {
        "status": 1,
        "variables": {**MULTI, "RESULT_FILENAME": "r_b300-nv_01", **variables},
        "config_sha256": "0" * 64,
        "srt_slurm": {"url": "https://example.com/other.git", "commit": commit},
        "steps": [{"command": ["touch", "ran"]}],
    }
    return write(folder / "LOGS/launch.json", json.dumps(data))


def again(tmp_path, path, *words):
    return resolver("launch", "again", path, "--workspace", checkout(tmp_path / "ws"), "--dry-run", *words)


@pytest.mark.parametrize("form", ["file", "folder", "tarball", "artifacts"])
def test_the_recorded_commit_is_checked_out_from_the_launchers_own_repository(tmp_path, form):
    file = recorded(tmp_path)
    (artifact := tmp_path / "artifacts/multinode_server_logs_r").mkdir(parents=True)
    tarball = pack(artifact / TARBALL, {"./launch.json": file.read_text()})
    write(artifact.parent / "server_logs_r/LOGS/launch.json", file.read_text())
    paths = {"file": file, "folder": file.parent, "tarball": tarball, "artifacts": artifact.parent}
    outcome = again(tmp_path, paths[form], "--format=json")
    commands = [step["command"] for step in outcome.json["steps"]]
    assert ["git", "checkout", COMMIT] in commands
    assert "example.com" not in outcome.out and "touch" not in outcome.out
    assert f"config      differs: it was {'0' * 64}" in outcome.err
    assert "workspace   not compared, since the record does not tell" in outcome.err


def test_a_folder_with_several_jobs_is_refused(tmp_path):
    for name in "12":
        recorded(tmp_path / "artifacts" / name, CONC=name)
    again(tmp_path, tmp_path / "artifacts").refused("records of 2 launches", "artifacts/1/LOGS/launch.json")


def test_a_job_is_refused_rather_than_run_without_a_variable(tmp_path):
    names = "BASH_ENV BENCH_SCRIPT_OVERRIDE DRAFT_MODEL_PATH LD_PRELOAD MODEL_PATH PATH SLURM_PARTITION"
    path = recorded(tmp_path, **dict.fromkeys(names.split(), "/elsewhere"))
    again(tmp_path, path).refused(*(f"{name}='/elsewhere'" for name in names.split()))


def test_a_record_does_not_move_the_launch(tmp_path):
    outcome = again(
        tmp_path, recorded(tmp_path, GITHUB_WORKSPACE="/elsewhere", GITHUB_STEP_SUMMARY="/elsewhere")
    )
    assert (outcome.status, "/elsewhere" in outcome.out) == (0, False), outcome.err


@pytest.mark.parametrize(
    "change",
    [
        {"CONC": "a[$(id)]"},
        {"IMAGE": "/tmp/own.sqsh"},
        {"MODEL": "a --flag"},
        {"CONFIG_FILE": "recipes/../../a.yaml"},
        {"RUNNER_NAME": "../a"},
        {"TP": 8},
        {"commit": "--orphan"},
    ],
)
def test_a_value_that_is_not_plain_is_refused(tmp_path, change):
    again(tmp_path, recorded(tmp_path, **change)).refused(*change)


def test_an_older_record_says_what_it_lacks(tmp_path):
    with tarfile.open(REPO / "tests/data/release-1.1.tar.gz") as bundle:
        old = write(tmp_path / "launch.json", bundle.extractfile("records/succeeded/launch.json").read())
    again(tmp_path, old).refused("lacks the job's variables, the workspace's commit, the checkpoint's")


MASTER = """
a:
  # COMMENTED=1
  additional-settings:
    - DRAFT_MODEL_PATH=/models/draft
    - "FLAGS='--a 1 --b' SECOND=2"
    - >-
      LD_PRELOAD=a.so
      API_KEY=of-the-row
"""
WORKFLOW = """
env: {CONSTANT: a b, NEW: "${{ inputs.new }}", TRACKER: "${{ secrets.A }}"}
jobs: {benchmark: {steps: [{run: bash runners/launch_any.sh}]}}
"""


def test_a_record_keeps_a_jobs_variables_and_gives_back_those_that_the_workspace_or_the_shell_has(tmp_path):
    write(tmp_path / "configs/a-master.yaml", MASTER)
    write(tmp_path / ".github/workflows/benchmark-tmpl.yml", WORKFLOW)
    job = {"DRAFT_MODEL_PATH": "/models/draft", "FLAGS": "--a 1 --b", "API_KEY": "of-the-row", "TP": "8"}
    job |= {"CONSTANT": "a b", "NEW": "1"}
    doubtful = {"LD_PRELOAD": "a.so", "SECOND": "3"}
    shell = {"HF_TOKEN": "t", "TRACKER": "t", "COMMENTED": "1", "HOME": "/h"}
    kept = job_variables.of_job(job | doubtful | shell, str(tmp_path))
    assert kept == job | doubtful

    record = Secrets(kept).hide_in(kept)
    assert job_variables.from_record(record, {}, str(tmp_path)) == (job, list(doubtful))
    assert job_variables.from_record(record, doubtful, str(tmp_path)) == (kept, [])


@pytest.mark.long
def test_the_failed_jobs_logs_are_kept(sandbox):
    checkout(sandbox.workspace, sandbox.text)
    replay = multi(sandbox)
    log = write(replay.logs / "n1.out", "of the first job")
    replay.run(EVAL_ONLY="true")
    first = (replay.workspace / "LOGS/launch.json").read_text()
    log.unlink()
    execute(sandbox.archive, "launch", "again", "LOGS/launch.json", env=replay.env, cwd=replay.workspace)

    assert len(replay.submissions()) == 2
    [kept] = replay.workspace.glob("LOGS.old-*")
    assert (kept / "LOGS/n1.out").read_text() == "of the first job"
    assert (kept / "LOGS/launch.json").read_text() == first and (kept / TARBALL).exists()
    assert not (replay.workspace / "LOGS/n1.out").exists()


@on_slurm
@pytest.mark.long
def test_a_checkpoint_is_fingerprinted_in_the_hubs_cache_and_one_that_hangs_is_not_awaited(sandbox, slurm):
    site = Site(sandbox, slurm)
    site.single('echo "{}" > "$RESULT_FILENAME.json"')
    cached = sandbox.at("/mnt/vast/gharunner/hf-hub-cache/models--deepseek-ai--DeepSeek-R1-0528")
    checkpoint(cached / "snapshots" / COMMIT)
    ref = write(cached / "refs/main", COMMIT)
    assert site.run().status == 0
    assert site.record()["checkpoint"]["revision"] == COMMIT

    ref.unlink()
    os.mkfifo(ref)
    site.env["RESOLVER_PROBE_TIMEOUT"] = "3600"
    assert site.run().status == 0
    assert site.record()["checkpoint"] is None


# The job's script, which fails on the node that a file names, and for a flag that its row sets.
JOB = """
[[ $DECODE_MTP_SIZE != 9 ]] || { echo "server.py: error: unrecognized arguments: --mtp-nine"; exit 2; }
if [[ $SLURM_JOB_NODELIST == *$(< "$STANDIN/broken")* ]]; then
    echo "[$(date '+%F %T') TP$((RANDOM % 8))] RuntimeError: lost the beat in process $$"; exit 1
fi
cp -R "$STANDIN/logs/." "$logs"
"""


@on_slurm
@pytest.mark.long
def test_a_sweep_names_its_broken_node_and_a_job_runs_again_after_its_branch_has_moved(sandbox, slurm):
    site = Site(sandbox, slurm)
    site.power_job(JOB)

    def git(folder, *words):
        done = execute("git", "-C", folder, *words, env=site.env)
        assert done.status == 0, done.err
        return done.out.strip()

    checkout(site.workspace, sandbox.text, many=multi_node("recipes/toy.yaml"))
    site.runners = site.workspace / "runners"
    lines = f"srt::prepare dynamo-sglang\nsrt::use {FORK} main\nsrt::option --no-preflight\nsrt::run b300\n"
    write(
        site.runners / "launch_b300-nv.sh",
        f'source "$(dirname -- "${{BASH_SOURCE[0]}}")/lib/launcher.sh"\n{lines}',
    )
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(site.workspace, *words)
    write(site.state / "broken", "3")
    site.shim(
        "sbatch", 'set -- --nodes="$(wc -w < "$STANDIN/nodes")" -w "$(tr " " , < "$STANDIN/nodes")" "$@"'
    )
    site.env["MODEL_PATH"] = sandbox.at("/data/models/own")
    checkpoint(site.env["MODEL_PATH"])
    artifacts = site.state / "artifacts"
    places = ["n1 n3", "n2 n3", "n1 n3", "n2 n3", *["n1 n2"] * 8]
    try:
        for number, nodes in enumerate(places):
            write(site.state / "nodes", nodes)
            site.env |= {"RESULT_FILENAME": f"job{number}", "DECODE_MTP_SIZE": "9" if number > 9 else "1"}
            outcome = site.run()
            assert (outcome.status == 0) == (4 <= number <= 9), outcome.err
            (folder := artifacts / f"multinode_server_logs_job{number}").mkdir(parents=True)
            shutil.copy(site.workspace / TARBALL, folder)
        last = site.record()
        assert last["workspace"] == {"commit": git(site.workspace, "rev-parse", "HEAD"), "has_changes": False}
        assert (last["cause"]["name"], last["variables"]["DECODE_MTP_SIZE"]) == ("bad-setting", "9")
        assert not {"HF_TOKEN", "PATH", "STANDIN"} & last["variables"].keys()

        report = answer("sweep", "report", artifacts)
        assert [(one["cause"], one["count"]) for one in report["groups"]] == [
            ("unknown", 4),
            ("bad-setting", 2),
        ]
        assert report["suspect_nodes"] == [{"cluster": "b300-nv", "node": "n3", "failed": 4, "passed": 0}]
        assert [one["job"] for one in report["rerun"]] == ["job0", "job1", "job2", "job3"]

        git(site.origin, "commit", "--allow-empty", "-m", "second")
        write(site.workspace / "benchmarks/new.sh")
        # The shell still has the variables of the last job, with its bad flag.
        outcome = execute(sandbox.archive, "launch", "again", report["rerun"][0]["source"], env=site.env)
    finally:
        slurm.drain_queue()
    assert outcome.status == 0, outcome.err
    for line in ("workspace   the same; it has uncommitted", "sglang:v1: the same", "checkpoint  the same"):
        assert line in outcome.out
    assert site.record()["srt_slurm"]["commit"] == site.commit != git(site.origin, "rev-parse", "main")
    assert (site.workspace / RESULT.replace("result", "job0", 1)).exists()
