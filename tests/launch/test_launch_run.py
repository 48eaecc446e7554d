"""`launch run`, which must leave the runners' own jobs alone."""

import json
import re

import pytest

from tests.support.checkouts import SINGLE_SCRIPT, checkout, multi_node, replace, single_node
from tests.support.program import answer, execute, resolver, write
from tests.support.recipes import recipe
from tests.support.replay import multi
from tests.support.site import Site
from tests.support.slurm import on_slurm


def job_name(folder):
    plan = answer("launch", "run", "--workspace", folder, "--key=one", "--dry-run")
    return re.search(r"--job-name=([\w-]+)", json.dumps(plan["steps"]))[1]


def test_each_workspace_has_a_name_of_its_own_with_the_runners_prefix_and_last_digit(tmp_path):
    first, second = (checkout(tmp_path / name) for name in "ab")
    assert re.fullmatch(r"h200-cw_00_hand-\w{6}-0", job_name(first))
    assert job_name(first) == job_name(first) != job_name(second)
    assert not (first / "LOGS").exists()


def test_a_job_that_its_name_would_change_is_refused(tmp_path):
    test = "[[ ${RUNNER_NAME} != h200-cw_00 ]] || export FAST=1\n"
    replace(checkout(tmp_path) / "runners/launch_h200-cw.sh", 'launcher.sh"\n', f'launcher.sh"\n{test}')
    resolver("launch", "run", "--workspace", tmp_path, "--key=one", "--dry-run").refused("launch differently")


def with_settings(*settings):
    config = multi_node("recipes/toy.yaml")
    config["scenarios"]["fixed-seq-len"][0]["search-space"][0]["decode"]["additional-settings"] = list(
        settings
    )
    return config


@pytest.mark.long
def test_another_rows_settings_do_not_reach_the_job_but_an_override_does(sandbox):
    other = with_settings("DRAFT=1", "SALLOC_TIME_LIMIT=1")
    checkout(sandbox.workspace, sandbox.text, many=with_settings(), other=other)
    replay = multi(sandbox, recipe())
    shell = {"SYNTHETIC_ACCEPTANCE": "true", "DRAFT": "1", "SALLOC_TIME_LIMIT": "9", "UNRELATED": "1"}
    outcome = execute(sandbox.archive, "launch", "run", "--key=many", env=replay.env | shell)
    assert shell.keys() & replay.job_env().keys() == {"SALLOC_TIME_LIMIT", "UNRELATED"}
    assert re.search("so they are unset: .*DRAFT.*SYNTHETIC_ACCEPTANCE", outcome.err)


def test_a_setting_that_the_workflows_shell_expands_must_be_exported(tmp_path):
    checkout(tmp_path, many=with_settings("DRAFT=$HOME/draft"))
    words = ("launch", "run", "--workspace", tmp_path, "--key=many", "--dry-run")
    resolver(*words).refused("only the workflow can work out DRAFT")
    assert resolver(*words, env={"DRAFT": "/draft", "USER": "ci"}).status == 0


def test_a_runners_workspace_is_left_alone(tmp_path, sandbox):
    write(tmp_path / ".runner", "{}")
    folder = checkout(tmp_path / "_work/InferenceX/InferenceX", sandbox.text)
    log = write(folder / "LOGS/server.log", "of the runner's job")
    words = ("launch", "run", "--workspace", folder, "--key=one")
    outcome = execute(sandbox.archive, *words, env={"PATH": sandbox.path, "USER": "ci"})
    assert (outcome.status, "is a runner's workspace" in outcome.err, log.exists()) == (1, True, True)


def test_a_docker_host_with_a_running_container_is_left_alone(tmp_path, sandbox):
    folder = checkout(tmp_path / "clone", sandbox.text, one=single_node(runner="cluster:h100-cr"))
    write(folder / SINGLE_SCRIPT.replace("h200", "h100"))
    write(tmp_path / "bin/docker", f'#!/bin/sh\necho "$1" >> {tmp_path}/calls; echo bmk-server\n', 0o755)
    env = {"PATH": f"{tmp_path}/bin:{sandbox.path}", "USER": "ci"}
    outcome = execute(sandbox.archive, "launch", "run", "--workspace", folder, "--key=one", env=env)
    assert (outcome.status, "wait for: bmk-server" in outcome.err) == (1, True), outcome.err
    assert (tmp_path / "calls").read_text() == "ps\n"


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize(("ending", "status"), [('echo "{}" > "$RESULT_FILENAME.json"', 0), ("exit 3", 3)])
def test_a_job_runs_to_its_end_beside_its_runners_job(sandbox, slurm, ending, status):
    site = Site(sandbox, slurm)
    checkout(site.workspace, sandbox.text, one=single_node(tp=4, image="nvcr.io/org/engine:1"))
    site.single(f"env > seen.env; {ending}")
    words = (
        "--parsable",
        "--partition=h200",
        "--job-name=h200-cw_00",
        "--output=/dev/null",
        "--wrap=sleep 300",
    )
    theirs = execute("sbatch", *words, env=site.env).out.strip()
    try:
        outcome = execute(sandbox.archive, "launch", "run", "--key=one", env=site.env)
        assert execute("squeue", "-h", "-j", theirs, "-o%T", env=site.env).out == "RUNNING\n"
    finally:
        execute("scancel", theirs, env=site.env)
        slurm.drain_queue()

    assert outcome.status == status, outcome.err
    assert outcome.out.startswith("job: dsr1/fp8/sglang/fixed on h200-cw")
    seen = site.seen()
    assert (seen["CONC"], seen["MAX_MODEL_LEN"], seen["CUDA_VISIBLE_DEVICES"]) == ("8", "9472", "0,1,2,3")
    assert seen["RUNNER_NAME"].startswith("h200-cw_00_hand-")
    assert (site.workspace / f"{seen['RESULT_FILENAME']}.json").exists() == (status == 0)
    assert (site.workspace / "LOGS/launch.json").exists()
