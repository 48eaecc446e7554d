"""Launches on a real Slurm that is set up otherwise than usual."""

import os
import shlex

import pytest

from tests.support.jobs import MULTI
from tests.support.machine import wait_until
from tests.support.program import execute, write
from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]
LEAVES_RESULT = 'echo "{}" > "$RESULT_FILENAME.json"'


def script_job(site, line, body="echo {} > $GITHUB_WORKSPACE/result_1.json"):
    """Have a script run `line`, in which `submit` is sbatch with `body` as its job."""
    site.env |= {**MULTI, "EXP_NAME": "dsv4_8k1k", "CONFIG_FILE": ""}
    write(site.state / "job.sh", f"#!/bin/bash\n{body}\n")
    submit = 'sbatch --parsable -p h200 -J "$RUNNER_NAME" -o /dev/null "$@" "$STANDIN/job.sh"'
    write(site.workspace / "benchmarks/multi_node/dsv4_fp4_toy.sh", f"submit() {{ {submit}; }}\n{line}\n")
    site.own_launcher("take() { :; }\nscript::find toy\nscript::submit take")


def only_on_cluster(site, name):
    """Slurm needs a database to reach a cluster by name, so the local one plays it."""
    for program in ("squeue", "sacct", "scancel"):
        header = f"echo 'CLUSTER: {name}'" if program == "squeue" else ""
        site.shim(program, f'[[ ${{!#}} == --clusters={name} ]] || exit 0\n{header}\nset -- "${{@:1:$#-1}}"')


def test_a_job_that_slurm_holds_after_a_failed_launch_is_given_up(site):
    script_job(site, "submit")

    with site.slurm.configured("Prolog=/bin/false"):
        site.run().refused("which Slurm will not start by itself: launch failed requeued held")
        assert site.queue_empties()

    record = site.record()
    assert (record["outcome"], record["job"]["cancelled_by_launcher"]) == ("failed", True)
    assert "launch failed requeued held" in record["failure"]["message"]


def test_a_job_that_slurm_holds_for_its_exit_code_is_given_up(site):
    script_job(site, "submit", "exit 7")
    with site.slurm.configured("RequeueExitHold=7"):
        site.run().refused("which Slurm will not start by itself")
        assert site.queue_empties()


@pytest.mark.parametrize("is_direct", [False, True])
def test_a_single_node_job_that_can_never_start_is_given_up(site, is_direct):
    site.single(LEAVES_RESULT)
    if is_direct:
        site.without_allocation()
    other = site.occupy()
    depend = f'set -- --dependency=afterok:{other} "$@"'
    site.shim("salloc", depend)
    # The import must not wait for a node.
    on_login_node = 'while [[ $1 == -* ]]; do shift; done; exec "$@"'
    site.shim("srun", f"[[ $* == *--container-image* ]] || {{ {on_login_node}; }}\n{depend}")

    with site.launched() as launcher:
        wait_until(lambda: "is waiting: Dependency" in site.said())
        site.slurm.ask("scancel", other)
        assert launcher.wait(60) == 1

    assert site.queue_empties()
    assert site.record()["outcome"] == "failed"


@pytest.mark.parametrize("command", ["hold", "requeuehold"])
def test_a_job_that_a_person_holds_waits_for_its_release(site, command):
    script_job(site, "submit --begin=now+300" if command == "hold" else "submit", "sleep 300")

    with site.launched() as launcher:
        wait_until(lambda: ("is waiting" if command == "hold" else "is RUNNING") in site.said())
        job = site.job_id()
        site.slurm.ask("scontrol", command, job)
        wait_until(lambda: f"it is held, and needs: scontrol release {job}" in site.said())
        site.slurm.ask("scontrol", "release", job)
        wait_until(lambda: "is waiting: BeginTime" in site.said().partition("it is held")[2])
        assert launcher.poll() is None


@pytest.mark.parametrize(
    ("line", "cluster"),
    [
        ("echo 'sbatch: this costs 12'; submit", None),
        ("submit; echo 'sbatch: this costs 12'", None),
        ("echo $(echo 'sbatch: this costs 12'; submit)", None),
        ('echo "$(submit);east2"', "east2"),
        ('echo sbatch: this costs 12 "$(submit);east2"', "east2"),
    ],
)
def test_a_scripts_job_is_followed_however_its_id_is_printed(site, line, cluster):
    script_job(site, line)
    if cluster:
        only_on_cluster(site, cluster)

    outcome = site.run()

    assert outcome.status == 0, outcome.err
    job = site.record()["job"]
    assert job["state"] == "COMPLETED"
    assert site.slurm.ask("squeue", "-h", "-t", "all", "-j", job["id"], "-o", "%j") == MULTI["RUNNER_NAME"]


def test_a_number_that_is_another_jobs_id_is_not_taken(site):
    other = site.occupy()
    script_job(site, f"echo the nodes are with job {other}")
    site.run().refused("no job id in the output")
    assert site.slurm.ask("squeue", "-h", "-o", "%A") == other


def test_a_job_on_another_cluster_is_cancelled_there(site):
    script_job(site, 'echo "$(submit);east2"', "sleep 300")
    only_on_cluster(site, "east2")
    with site.launched():
        wait_until(lambda: "is RUNNING" in site.said())
    assert site.queue_empties()


@pytest.mark.skipif(
    os.geteuid(), reason="Slurm hides nothing from its own user, and only root can be another"
)
def test_the_job_of_a_direct_srun_is_found_in_a_hidden_partition(site):
    site.single("trap 'exit 0' TERM; " + LEAVES_RESULT + "; touch started; sleep 300 & wait")
    site.without_allocation()
    site.shim("squeue", 'exec setpriv --reuid=65534 --regid=65534 --clear-groups "$real" "$@"')
    site.slurm.ask("scontrol", "update", "PartitionName=h200", "Hidden=YES")

    try:
        with site.launched() as launcher:
            wait_until(site.has_started)
            job = site.job_id()
            assert execute("squeue", "-h", env=site.env) == (0, "", "")
            site.slurm.ask("scancel", job)
            assert launcher.wait(60) != 0
    finally:
        site.slurm.ask("scontrol", "update", "PartitionName=h200", "Hidden=NO")

    assert (site.record()["job"]["id"], site.record()["job"]["state"]) == (job, "CANCELLED")


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_LABELIO": "1"},
        {"SLURM_UNBUFFEREDIO": "1"},
        {"SLURM_STDOUTMODE": "none", "SLURM_STDERRMODE": "none"},
        {"SLURM_TASK_PROLOG": "prolog"},
    ],
    ids="-".join,
)
def test_what_a_site_makes_srun_print_does_not_matter(site, variables):
    site.single(LEAVES_RESULT, "mi300x-amds_00")
    prolog = write(site.state / "prolog", "#!/bin/sh\necho print Welcome to the cluster\n", 0o755)
    site.env |= {name: prolog if value == "prolog" else value for name, value in variables.items()}
    site.shim("srun", "[[ $* != *--container-image* ]] || unset SLURM_TASK_PROLOG")  # The image lacks it.
    site.shim("enroot", "exit 1")
    assert site.run().status == 1
    assert site.record()["failure"]["message"].startswith("the import failed: enroot could not import")

    site.shim("enroot", "")
    outcome = site.run()

    assert outcome.status == 0, outcome.err
    assert (site.workspace / "result.json").read_text() == "{}\n"


@pytest.mark.parametrize(("pyxis", "protection"), [("", "--container-env="), ("old", "env")])
def test_the_srun_that_is_printed_is_the_one_that_runs(site, pyxis, protection):
    site.single(LEAVES_RESULT)
    site.shim("srun", '[[ $* != *--container-image* ]] || printf "%s\\n" srun "$@" > "$STANDIN/ran"')

    with site.slurm.pyxis(pyxis):
        outcome = site.run()

    assert outcome.status == 0, outcome.err
    ran = (site.state / "ran").read_text().splitlines()
    assert (
        shlex.split([line for line in outcome.out.splitlines() if line.startswith("+ srun")][-1])[1:] == ran
    )
    assert any(word.startswith(protection) for word in ran)
