"""Launchers on a real Slurm, with real git, uv, make and squashfs tools."""

import os
import shutil
import signal

import pytest

from tests.support.checkpoints import CONFIG, SHARDS
from tests.support.fleet import PIN
from tests.support.jobs import RESULT, STAMPS
from tests.support.program import execute, write
from tests.support.site import TOKEN
from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]


def test_a_single_node_job_runs_in_its_image_with_its_gpus_mounts_and_variables(site):
    site.single(
        'env > seen.env; cp /origin .; echo hub > "$HF_HUB_CACHE/a"; echo aiperf > /aiperf_mmap_cache/b\n'
        '[[ -e $STANDIN ]] && touch saw-the-host; echo "{}" > "$RESULT_FILENAME.json"'
    )

    outcome = site.run()

    assert outcome.status == 0, outcome.err
    seen = site.seen()
    assert (seen["CUDA_VISIBLE_DEVICES"], seen["SLURM_JOB_PARTITION"]) == ("0,1,2,3", "h200")
    assert (seen["PWD"], seen["PORT"], seen["HF_TOKEN"]) == ("/workspace", "8888", TOKEN)
    assert site.sandbox.at("/mnt/vast/gharunner/hf-hub-cache/a").read_text() == "hub\n"
    assert site.sandbox.at("/mnt/vast/gharunner/ai-perf-cache/b").read_text() == "aiperf\n"
    assert not (site.workspace / "saw-the-host").exists()
    assert (site.workspace / "origin").read_text().startswith("docker://nvcr.io#org/engine:1 ")
    assert (
        site.state / "imports"
    ).read_text() == f"{seen['SLURMD_NODENAME']} docker://nvcr.io#org/engine:1\n"
    assert site.queue_empties()


def test_the_pyxis_stand_in_prefers_the_images_variables_as_pyxis_does(site):
    write(site.state / "image.env", "PORT=80\n")
    site.single('echo "{}" > "$RESULT_FILENAME.json"')
    assert site.run().status == 0
    [image] = site.sandbox.root.rglob("*.sqsh")

    def port(*options):
        srun = ["srun", "--partition=h200", f"--container-image={image}", "--export=ALL,PORT=1", *options]
        return execute(*srun, "bash", "-c", "echo $PORT", env=site.env)

    assert port().out == "80\n"
    assert port("--container-env=OTHER,PORT").out == "1\n"
    assert "cannot mount /absent" in port("--container-mounts=/absent:/a").err
    with site.slurm.pyxis("old"):
        assert "unrecognized option" in port("--container-env=PORT").err


def test_a_failing_single_node_job_gives_its_status_and_frees_the_node(site):
    site.single("exit 3")
    assert site.run().status == 3
    assert site.queue_empties()


def test_a_workspace_sent_by_sbcast_brings_its_results_back_after_a_failure(site):
    site.single("mkdir results; cp input results/a; touch b.json scratch; exit 4", "mi300x-amds_00")
    write(site.workspace / "input", "sent")

    outcome = site.run()

    assert outcome.status == 4, outcome.err
    assert (site.workspace / "results/a").read_text() == "sent"
    assert sorted(path.name for path in site.workspace.iterdir()) == [
        "LOGS",
        "b.json",
        "benchmarks",
        "input",
        "results",
    ]
    assert not list(site.sandbox.at("/tmp").glob("inferencex-*"))


def test_the_end_of_a_workflow_step_cancels_the_allocation(site):
    site.single("touch started; sleep 300")
    site.env["GITHUB_ACTIONS"] = "true"
    site.interrupt((site.workspace / "started").exists, signal.SIGTERM, '"$0" "$1"; true')
    assert site.queue_empties()


def test_a_signal_brings_back_what_a_sent_workspace_holds(site):
    site.single("touch server.log /root/started; sleep 300", "mi300x-amds_00")
    assert site.interrupt(site.sandbox.at("/home/ci/started").exists, signal.SIGTERM) == 143
    assert (site.workspace / "server.log").exists()
    assert site.queue_empties()


# Ctrl-C also ends the reader of a pipeline.
@pytest.mark.parametrize("line", ['exec "$0" "$1"', 'exec "$0" "$1" &> >(grep -q "Pending job")'])
def test_a_signal_cancels_an_allocation_that_is_still_queued(site, line):
    site.single("true")
    site.occupy()

    def is_queued():
        return site.slurm.ask("squeue", "-h", "-t", "PENDING", "-n", "h200-cw_00")

    assert site.interrupt(is_queued, signal.SIGTERM, line) > 0
    assert site.queue_empties()
    assert site.slurm.ask("squeue", "-h", "-o", "%j") == "other"


def test_a_power_job_leaves_results_provenance_and_a_verdict(site):
    site.power_job('srun -N 2 printenv SLURMD_NODENAME; cp -R "$STANDIN/logs/." "$logs"')

    outcome = site.run()

    assert outcome.status == 0, outcome.err
    assert "job started" in outcome.out
    assert len({"n1", "n2", "n3"} & set(outcome.out.split())) == 2
    assert "power: valid" in outcome.out
    assert (site.workspace / RESULT).is_file()
    site.check_stamps()
    assert {"power/samples.csv", *(f"power/{name}" for name in STAMPS)} <= site.bundled()
    assert not (site.workspace / "srt-slurm/outputs").exists()


def test_a_failed_power_job_fails_the_launcher_and_keeps_logs_and_provenance(site):
    site.power_job("exit 3")

    outcome = site.run()

    assert outcome.status == 1
    assert "did not succeed: FAILED" in outcome.err
    assert any(name.startswith("sweep_") for name in site.bundled())
    site.check_stamps()


def test_a_job_that_someone_else_cancels_fails_the_launcher(site):
    site.power_job('scancel "$SLURM_JOB_ID"; sleep 300')
    outcome = site.run()
    assert outcome.status == 1
    assert "did not succeed: CANCELLED" in outcome.err


def test_a_signal_cancels_a_multi_node_job_and_keeps_its_logs(site):
    site.power_job('trap "sleep 0.3; touch $logs/last-words" TERM; touch "$STANDIN/started"; sleep 300')
    assert site.interrupt((site.state / "started").exists, signal.SIGTERM) == 143
    assert site.queue_empties()
    assert "last-words" in site.bundled()
    site.check_stamps()


@pytest.mark.parametrize(("branch", "phrase"), [("main", PIN), (PIN, f"must be {PIN}, but HEAD is")])
def test_a_wrong_producer_commit_stops_the_job_before_any_allocation(site, branch, phrase):
    site.power_job('touch "$STANDIN/started"', branch=branch, pin=PIN)

    outcome = site.run()

    assert outcome.status != 0
    assert phrase in outcome.err
    assert not (site.state / "imports").exists()
    assert "srtctl apply" not in outcome.out


def test_h200_nb_runs_what_its_tag_names_now_and_leaves_no_container(site):
    site.single('cp /origin "$RESULT_FILENAME.json"', "h200-nb_0")
    # The stand-in for pyxis cannot pull, so it gets the file that the registry would give.
    pulled = site.state / "pulled.sqsh"
    site.shim("srun", f'set -- "${{@/#--container-image=*/--container-image={pulled}}}"')

    for build in ("monday", "tuesday"):
        pulled.unlink(missing_ok=True)
        assert execute("enroot", "import", "-o", pulled, f"docker://{build}", env=site.env).status == 0
        outcome = site.run()
        assert outcome.status == 0, outcome.err
        assert build in (site.workspace / "result.json").read_text()

    assert not list(site.slurm.folder.glob("pyxis_*"))


@pytest.mark.parametrize("fault", [None, "missing", "cut", "another model's"])
def test_only_a_job_with_its_own_whole_checkpoint_enters_the_queue(site, fault):
    site.single('cp "$MODEL/config.json" "$RESULT_FILENAME.json"', runner="b200-dgxc_00")
    site.env["SLURM_PARTITION"] = "main"
    if fault == "missing":
        shutil.rmtree(site.checkpoint)
    elif fault == "cut":
        os.truncate(site.checkpoint / SHARDS[0], 100)
    elif fault:
        site.env["MODEL"] = "deepseek-ai/DeepSeek-V4-Flash"

    def all_jobs():
        return set(site.slurm.ask("squeue", "-h", "--states=all", "-o", "%A").split())

    before, outcome = all_jobs(), site.run()

    assert len(all_jobs() - before) == (0 if fault else 1)
    assert site.record()["outcome"] == ("refused" if fault else "succeeded"), outcome.err
    assert fault or (site.workspace / "result.json").read_text() == CONFIG
