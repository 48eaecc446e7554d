"""What a launch does, and records, when the real Slurm has a bad day."""

import signal
import time

import pytest

from tests.support.jobs import RESULT
from tests.support.machine import wait_until
from tests.support.program import write
from tests.support.recipes import IN_WORKSPACE, placeholder, save
from tests.support.records import cause_of, packed, stages_of
from tests.support.site import FORK
from tests.support.slurm import on_slurm

pytestmark = [on_slurm, pytest.mark.long]
KINDS = ("allocation", "direct", "multi")
LEAVES = {
    "allocation": 'echo "{}" > "$RESULT_FILENAME.json"',
    "direct": 'echo "{}" > "$RESULT_FILENAME.json"',
    "multi": 'cp -R "$STANDIN/logs/." "$logs"',
}
SUBMITS = "srt::option --no-preflight\nsrt::run b300"
WAITS = 'touch "${INFMAX_WORKSPACE:-.}/started"; sleep 300 & wait'


def prepare(site, kind, before="", after="", has_result=True):
    body = f"{before}\n{LEAVES[kind] if has_result else ''}\n{after}"
    if kind == "multi":
        site.power_job(body)
        return
    site.single(body)
    if kind == "direct":
        site.without_allocation()


def succeeds(site):
    outcome = site.run()
    assert outcome.status == 0, outcome.err
    assert (site.record()["outcome"], site.record()["job"]["state"]) == ("succeeded", "COMPLETED")
    assert site.queue_empties()
    return outcome


def jobs_named(site):
    return set(site.slurm.ask("squeue", "-h", "-t", "all", "-n", site.env["RUNNER_NAME"], "-o", "%A").split())


@pytest.mark.parametrize("kind", KINDS)
def test_the_record_of_a_good_day(site, kind):
    prepare(site, kind)
    digest = "sha256:" + "d1" * 32
    write(site.state / "digest", f"{digest}\n")

    outcome = succeeds(site)

    record = site.record()
    assert (record["job"]["exit_code"], record["job"]["attempts"], record["failure"]) == (0, 1, None)
    assert record["job"]["id"] in jobs_named(site)
    assert record["job"]["nodes"].startswith("n")
    assert {"plan", "queue", "import", "run", "results"} <= set(stages_of(record))
    for image in record["images"]:
        assert image["identity"]["bytes"] == site.workspace.joinpath(image["file"]).stat().st_size
        assert image["identity"]["digest"] == digest
    assert record["results"] == [RESULT if kind == "multi" else "result.json"]
    assert "launch: succeeded" in outcome.out
    if kind == "multi":
        assert (record["srt_slurm"]["commit"], record["power"]["verdict"]) == (site.commit, "valid")


@pytest.mark.parametrize("kind", KINDS)
def test_a_failed_job_has_its_exit_code_and_its_cause(site, kind):
    prepare(site, kind, 'echo "torch.OutOfMemoryError: CUDA out of memory. $HF_TOKEN" >&2; exit 3')
    if kind == "multi":  # srt-slurm's own logs are kept as they are.
        site.env["HF_TOKEN"] = ""

    with site.launched() as launcher:
        assert launcher.wait(60) == (1 if kind == "multi" else 3)

    record = site.record()
    assert (record["job"]["state"], record["job"]["exit_code"]) == ("FAILED", 3)
    assert (record["outcome"], record["failure"]["stage"]) == ("failed", "run")
    assert "a GPU ran out of memory" in site.said()
    assert not any(b"hf_not" in path.read_bytes() for path in site.workspace.glob("LOGS/*.*"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_call_to_slurm_that_hangs_is_given_up_and_made_again(site, kind):
    prepare(site, kind)
    site.env["LAUNCHER_SLURM_SECONDS"] = "2"
    for program in ("squeue", "scancel"):
        site.shim(program, "! first || exec sleep 300")
    succeeds(site)


def test_by_default_a_hanging_squeue_is_given_up_within_30_seconds(site):
    prepare(site, "multi")
    site.shim("squeue", "! first || hold")
    with site.launched() as launcher:
        wait_until(site.is_held)
        wait_until(lambda: "squeue timed out" in site.said(), 30)
        assert launcher.wait(60) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_inherited_variables_of_slurm_do_not_matter(site, kind):
    prepare(site, kind)
    site.env |= {"SQUEUE_PARTITION": "main", "SCANCEL_PARTITION": "main", "SQUEUE_USERS": "nobody"}
    site.env |= {"SLURM_JOB_ID": "999999", "SLURM_NTASKS": "7", "SLURM_JOB_NUM_NODES": "7"}
    succeeds(site)


@pytest.mark.parametrize("kind", ["allocation", "multi"])
def test_a_site_that_exports_no_environment_to_its_jobs(site, kind):
    prepare(site, kind)
    site.env |= {"SLURM_EXPORT_ENV": "NONE", "SBATCH_EXPORT": "NONE"}
    succeeds(site)


def test_a_job_that_only_sacct_calls_running_still_runs(site):
    prepare(site, "multi", "until [[ -e $STANDIN/asked ]]; do sleep 0.1; done")
    site.shim("squeue", "! first || exit 0")
    site.shim("sacct", 'touch "$STANDIN/asked"; echo "RUNNING|0:0|n1"; exit')
    succeeds(site)


def test_a_job_that_the_controller_has_forgotten_is_found_in_the_completion_log(site):
    prepare(site, "multi", after="exit 3")
    site.shim(
        "squeue", '[[ $("$real" "$@") != FAILED* ]] || exit 0\n"$real" "$@" | sed s/^FAILED/RUNNING/; exit'
    )
    site.run().refused("did not succeed: FAILED")
    assert site.record()["job"]["exit_code"] == 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_waiting_job_tells_its_reason_whenever_that_changes(site, kind):
    prepare(site, kind)
    if kind != "allocation":  # Its images are then there, so that no import queues first.
        succeeds(site)
    other = site.occupy()

    with site.launched() as launcher:
        wait_until(lambda: "is waiting: Resources" in site.said())
        site.slurm.ask("scontrol", "uhold", site.job_id())
        wait_until(lambda: "is waiting: JobHeldUser" in site.said())
        time.sleep(1)
        site.slurm.ask("scancel", other)
        site.slurm.ask("scontrol", "release", site.job_id())
        assert launcher.wait(60) == 0

    assert site.said().count("is waiting: JobHeldUser") == 1
    assert f"JobHeldUser; it is held, and needs: scontrol release {site.record()['job']['id']}" in site.said()
    assert sum(stage["seconds"] for stage in site.record()["stages"] if stage["name"] == "queue") >= 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_meets_its_time_limit_fails_even_if_it_exits_with_0(site, kind):
    prepare(site, kind, "trap 'exit 0' TERM", WAITS)

    with site.launched() as launcher:
        wait_until(site.has_started)
        # Slurm's shortest limit is a minute, and it looks twice a minute.
        site.slurm.ask("scontrol", "update", f"JobId={site.job_id()}", "EndTime=now+2")
        assert launcher.wait(150) != 0

    assert (site.record()["job"]["state"], site.record()["failure"]["stage"]) == ("TIMEOUT", "run")
    assert cause_of(site.workspace) == "time-limit"


@pytest.mark.parametrize("kind", KINDS)
def test_a_node_that_goes_down(site, kind):
    prepare(site, kind, after=WAITS)

    with site.launched() as launcher:
        wait_until(site.has_started)
        job = site.job_id()
        site.slurm.ask("scontrol", "update", f"JobId={job}", "Requeue=0")
        nodes = site.slurm.ask("squeue", "-h", "-j", job, "-o", "%N")
        with site.slurm.down(site.slurm.ask("scontrol", "show", "hostnames", nodes).split()[-1]):
            assert launcher.wait(120) != 0

    record = site.record()
    assert (record["job"]["id"], record["job"]["state"], record["failure"]["stage"]) == (
        job,
        "NODE_FAIL",
        "run",
    )
    assert cause_of(site.workspace) == "node-failure"


@pytest.mark.parametrize("kind", ["allocation", "multi"])
def test_a_node_that_goes_down_during_an_import(site, kind):
    prepare(site, kind)
    imports, hold = write(site.state / "imports"), write(site.state / "hold")

    with site.launched() as launcher:
        wait_until(imports.read_text)
        with site.slurm.down(imports.read_text().split()[0]):
            status = launcher.wait(60)
        hold.unlink()

    assert (status, site.record()["failure"]["stage"]) == (1, "import")
    assert cause_of(site.workspace) == "node-failure"


def test_a_failed_import_is_told_in_the_importers_words(site):
    prepare(site, "allocation")
    site.shim("enroot", "echo 'curl: (22) The requested URL returned error: 429' >&2; exit 1")
    assert "pop_var_context" not in site.run().err
    assert site.record()["failure"]["message"].startswith("the import failed: enroot could not import")
    assert cause_of(site.workspace) == "registry-unavailable"


@pytest.mark.parametrize("kind", ["allocation", "direct"])
def test_a_single_node_job_that_someone_else_cancels_fails(site, kind):
    prepare(site, kind, "trap 'exit 0' TERM", WAITS)
    with site.launched() as launcher:
        wait_until(site.has_started)
        site.slurm.ask("scancel", site.job_id())
        assert launcher.wait(60) != 0
    assert (site.record()["outcome"], cause_of(site.workspace)) == ("failed", "cancelled")


@pytest.mark.parametrize("is_seen_waiting", [True, False])
@pytest.mark.parametrize("has_result", [True, False])
def test_a_requeued_job_keeps_both_logs_and_only_the_last_results(site, is_seen_waiting, has_result):
    first = f"""if [[ -z $SLURM_RESTART_COUNT ]]; then
        echo "first attempt, with a longer log"; {LEAVES["multi"]}
        echo "srun: error: Node failure on n3" > "$logs/n3_decode.out"
        mv "$logs"/sa-bench* "$logs/first_isl_1_osl_1"
        echo {{}} > "$INFMAX_WORKSPACE/result_conc1.json"; {WAITS}
    fi; echo second attempt"""
    prepare(site, "multi", first, has_result=has_result)
    site.shim("squeue", "[[ ! -e $STANDIN/blind ]] || hold")

    with site.launched() as launcher:
        wait_until(lambda: site.has_started() and "first attempt" in site.said())
        job = site.job_id()
        if not is_seen_waiting:
            write(site.state / "blind")
            wait_until(site.is_held)
        time.sleep(1)
        site.slurm.ask("scontrol", "requeue", job)
        wait_until(lambda: site.slurm.ask("squeue", "-h", "-j", job, "-o", "%T") == "PENDING")
        wait_until(lambda: not is_seen_waiting or "was requeued" in site.said())
        time.sleep(1)
        site.slurm.ask("scontrol", "update", f"JobId={job}", "StartTime=now")
        wait_until(lambda: not site.job_id())
        site.release()
        assert launcher.wait(60) == (0 if has_result else 1)

    # The report quotes the log once more, but not at the start of a line.
    told = ("\nfirst attempt", "was requeued", "\nsecond attempt")
    assert [site.said().count(text) for text in told] == [1, 1, 1]
    assert [path.name for path in site.workspace.glob("*.json")] == [RESULT] * has_result
    assert site.record()["job"]["attempts"] == 2
    files = packed(site.workspace)
    assert b"first attempt" in files[f"attempt-1/sweep_{job}.log"]
    assert files[f"sweep_{job}.log"] == b"job started\nsecond attempt\n"
    assert [name for name in files if "n3_decode" in name] == ["attempt-1/n3_decode.out"]
    assert site.record()["power"]["verdict"] == ("valid" if has_result else "invalid")


@pytest.mark.parametrize("kind", KINDS)
def test_a_completed_job_without_a_result_fails_and_no_old_file_passes_for_one(site, kind):
    prepare(site, kind, has_result=False)
    old = write(site.workspace / (RESULT if kind == "multi" else "result.json"), "{}")

    site.run().refused("left no result")

    assert not old.exists()
    assert (site.record()["job"]["state"], site.record()["failure"]["stage"]) == ("COMPLETED", "results")


@pytest.mark.parametrize("kind", ["allocation", "multi"])
def test_a_second_launcher_in_a_workspace_is_refused(site, kind):
    folder = '"${INFMAX_WORKSPACE:-.}"'
    prepare(site, kind, after=f"touch {folder}/started; until [[ -e {folder}/go ]]; do sleep 0.1; done")

    with site.launched() as launcher:
        wait_until(site.has_started)
        site.run().refused("another launcher is using")
        write(site.workspace / "go")
        assert launcher.wait(60) == 0

    assert len(site.record()["results"]) == 1


def test_a_killed_launcher_frees_its_workspace(site):
    prepare(site, "allocation", f"[[ -e started ]] || {{ {WAITS}; }}")
    site.interrupt(site.has_started, signal.SIGKILL)
    assert site.run().status == 0


def test_downloads_that_fail_or_hang_once_are_tried_again_and_one_job_is_submitted(site):
    prepare(site, "multi")
    site.env["LAUNCHER_STEP_SECONDS"] = "8"
    site.shim("git", '[[ $1 != clone ]] || ! first || { mkdir -p "$3/.git"; exec sleep 300; }')
    site.shim("make", "! first || exit 2")
    site.shim("sbatch", 'echo >> "$STANDIN/submitted"')

    assert succeeds(site).err.count("trying again") == 2
    assert (site.state / "submitted").read_text() == "\n"


def test_salloc_is_tried_again_only_if_it_cannot_have_submitted(site):
    prepare(site, "allocation")
    site.shim("salloc", "! first || { echo 'Unable to contact slurm controller (connect failure)'; exit 1; }")
    succeeds(site)
    before = jobs_named(site)

    site.shim("salloc", '"$real" "$@" 2> /dev/null; echo Socket timed out on send/recv operation; exit 1')
    site.run().refused("salloc failed")

    assert len(jobs_named(site) - before) == 1
    assert site.queue_empties()


def test_an_srun_that_did_not_reach_slurm_is_tried_again(site):
    prepare(site, "direct")
    refusal = (
        "srun: error: Unable to allocate resources: Unable to contact slurm controller (connect failure)"
    )
    site.shim("srun", f"[[ $* != *--container-image* ]] || ! first || {{ echo '{refusal}' >&2; exit 1; }}")
    assert succeeds(site).err.count("trying again") == 1


def test_a_salloc_that_never_names_its_job_is_given_up(site):
    prepare(site, "allocation")
    site.env["LAUNCHER_SLURM_SECONDS"] = "1"
    site.shim("salloc", "hold")
    site.run().refused("gave up after 4 s on: salloc")


@pytest.mark.parametrize("kind", ["allocation", "direct"])
def test_slurms_refusal_is_the_cause(site, kind):
    prepare(site, kind)
    succeeds(site)
    for program in ("salloc", "srun"):
        site.shim(program, 'set -- "${@/#--partition=*/--partition=none}"')
    assert site.run().status == 1
    assert (site.record()["failure"]["stage"], cause_of(site.workspace)) == ("queue", "slurm-refusal")


@pytest.mark.parametrize(("pyxis", "has_help"), [("", True), ("old", True), ("", False)])
def test_the_jobs_variables_win_over_the_images(site, pyxis, has_help):
    site.shim("srun", "" if has_help else "[[ $1 != --help ]] || exit 1")
    write(site.state / "image.env", "PORT=80\nHF_HUB_CACHE=/image\nMODEL=image\nITS_OWN=image\n")
    prepare(site, "allocation", "env > seen.env")
    site.env["ITS_OWN"] = "login node"
    with site.slurm.pyxis(pyxis):
        succeeds(site)
    assert [site.seen()[name] for name in ("PORT", "HF_HUB_CACHE", "MODEL", "ITS_OWN", "PATH")] == [
        "8888",
        site.env["HF_HUB_CACHE"],
        site.env["MODEL"],
        "image",
        "/bin",
    ]


@pytest.mark.parametrize("target", ["", "/model"])
def test_the_links_of_a_hub_snapshot_resolve_in_the_container(site, target):
    repository = site.sandbox.at("/hub/models--org--toy")
    write(repository / "blobs/b1", "weights")
    snapshot = repository / "snapshots/r1"
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to("../../blobs/b1")
    site.single(f'cat {target or snapshot}/model.safetensors > "$RESULT_FILENAME.json"')
    site.own_launcher(
        f"single::prepare h200\nsingle::mount {snapshot} {target}\nsingle::allocate\nsingle::run"
    )

    succeeds(site)

    assert (site.workspace / "result.json").read_text() == "weights"


# The kind of job, the stage, and the program that waits in it for the signal, with the code that makes it.
STOPS = [
    ("allocation", "plan", "python3", "! first || hold"),
    ("allocation", "prepare", "mkdir", "[[ $* != *ai-perf-cache ]] || hold"),
    ("allocation", "queue", "salloc", '"$real" "$@" 2> /dev/null; hold'),
    ("allocation", "import", "enroot", "hold"),
    ("allocation", "clean-up", "scancel", "hold"),
    ("multi", "clone", "git", "hold"),
    ("multi", "recipe", "git", "[[ $1 != rev-parse ]] || first || hold"),
    ("multi", "install", "make", "hold"),
    ("multi", "import", "enroot", "hold"),
    ("multi", "submit", "scontrol", "hold"),
    ("multi", "queue", "scontrol", ': > "$STANDIN/held"; exit'),
    ("multi", "run", None, None),
    ("multi", "results", "tar", "! first || hold"),
    ("multi", "clean-up", "gzip", "hold"),
]


@pytest.mark.parametrize(
    ("kind", "stage", "program", "code"), STOPS, ids=["-".join(row[:2]) for row in STOPS]
)
def test_a_signal_at_any_stage_leaves_no_job_and_a_valid_record(site, kind, stage, program, code):
    prepare(site, kind, after="" if program else WAITS)
    if stage == "prepare":  # This cluster has a cache to create.
        site.env["RUNNER_NAME"] = "h200-dgxc-slurm_0"
    if program:
        site.shim(program, code)

    with site.launched() as launcher:
        wait_until(site.is_held if program else site.has_started)
        wait_until(lambda: stage == "plan" or site.stage() == stage)
        launcher.terminate()
        time.sleep(0.3)
        site.release()
        status = launcher.wait(60)

    assert site.queue_empties()
    record = site.record()
    if stage == "clean-up":  # The job's work is done, so the launcher finishes its own.
        assert (status, record["outcome"]) == (0, "succeeded")
        return
    assert (status, record["status"], record["outcome"], record["signal"]) == (143, 143, "cancelled", "TERM")
    assert (record["failure"]["stage"], cause_of(site.workspace)) == (stage, "cancelled")
    if stage == "results":
        assert f"sweep_{record['job']['id']}.log" in site.bundled()
        assert "copying the job's logs from: " in site.said()


@pytest.mark.parametrize(
    ("call", "stage"),
    [("common::run", "own"), ("srt::after_clone", "after-clone"), ("job::after_results", "after-results")],
)
def test_a_signal_during_a_step_of_the_launchers_own(site, call, stage):
    prepare(site, "multi")
    site.shim("true", "hold")
    site.own_launcher(f"srt::prepare dynamo-sglang\n{call} $STANDIN/bin/true\n{SUBMITS}")
    assert site.interrupt(site.is_held, signal.SIGINT) == 130
    assert site.queue_empties()
    assert (site.record()["signal"], site.record()["failure"]["stage"]) == ("INT", stage)


def test_every_stage_of_a_launch_is_among_those_signalled(site):
    prepare(site, "multi")
    succeeds(site)
    assert set(stages_of(site.record())) == {row[1] for row in STOPS}


@pytest.mark.parametrize(("revision", "has_json"), [("v1.0.50", True), ("sa-submission-q2-2026", False)])
def test_each_revision_of_srtctl_gets_only_its_own_options_and_tells_its_job(site, revision, has_json):
    site.power_job(LEAVES["multi"], revision=revision)
    save(site.workspace / IN_WORKSPACE / "toy.yaml", placeholder())
    site.own_launcher(f"srt::prepare dynamo-sglang\nsrt::use {FORK} main\n{SUBMITS}")

    outcome = succeeds(site)

    assert ('"slurm_job_id"' in outcome.out) == has_json
    assert ("does not have --no-preflight" in outcome.err) != has_json


def test_a_recipe_that_srtctl_refuses_costs_no_import(site):
    prepare(site, "multi")
    site.own_launcher("srt::prepare dynamo-sglang\nsrt::after_clone cp $STANDIN/old REVISION\nsrt::run b300")
    write(site.state / "old", "v2.51.1")
    site.run().refused("this revision of srtctl")
    assert not (site.state / "imports").exists()
