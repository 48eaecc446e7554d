"""What the recordings do not show: failures, power, results and clean-up."""

import shutil
import time

import pytest

from tests.support.fleet import PIN
from tests.support.jobs import B300_PORT, GB200, MI355X, MULTI, RESULT, SINGLE, STAMPS
from tests.support.program import write
from tests.support.recipes import placeholder
from tests.support.records import record_of
from tests.support.replay import HOOK, Replay, multi

pytestmark = pytest.mark.sample(8)

TAKES_A_NODE = ("salloc", "srun", "srtctl", "docker")


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"IMAGE": "../../etc:1"}, "malformed image reference"),
        ({"TP": "a[$(touch injected)]"}, "GPU_COUNT is not a positive whole number"),
        ({"TP": "16"}, "has 8 GPUs"),
        ({"TP": None}, "needs TP or GPU_COUNT"),
        ({"MODEL_PREFIX": "llama9"}, "benchmark script does not exist"),
        ({"HF_HUB_CACHE": "/a,/etc:/b"}, "can be mounted"),
        ({"HF_HUB_CACHE": None}, "variable is not set: HF_HUB_CACHE"),
        ({"FRAMEWORK": "sglnag", "RUNNER_NAME": "h200-cw_00"}, "sglnag"),
        ({"IS_MULTINODE": "true"}, "runs no multi-node jobs"),
        ({"RESOLVER": "/bin/true"}, "is the archive whole?"),
        ({"DRY_RUN": "yes"}, "DRY_RUN='yes' is neither '1' nor '0'"),
        ({"IS_AGENTIC": "true"}, "did you mean '1'?"),
        ({"REQUIRE_POWER": "true"}, "did you mean '1'?"),
        ({"EVAL_ONLY": "True"}, "did you mean 'true'?"),
        ({"SPEC_DECODING": "MTP"}, "did you mean 'mtp'?"),
    ],
)
@pytest.mark.long
def test_a_bad_single_node_job_is_refused_before_a_node_is_allocated(sandbox, changes, phrase):
    replay = Replay(sandbox, SINGLE)
    replay.run(**changes).refused(phrase)
    assert not replay.calls(*TAKES_A_NODE)
    assert not (replay.workspace / "injected").exists()


@pytest.mark.parametrize(
    ("data", "env", "phrase"),
    [
        (placeholder({"resources.decode_workers": 9, "resources.gpus_per_decode": 4}), {}, "would fit"),
        (placeholder({"model.path": "no-such-alias"}), {}, "no-such-alias"),
        (placeholder(port=9401), {}, "needs 19401"),
        (placeholder(port=B300_PORT), {"IS_AGENTIC": "1"}, "power is not available"),
        (placeholder(), {"MODEL_PREFIX": "llama9"}, "has no checkpoint"),
        (
            placeholder(),
            {"CONFIG_FILE": "recipes/gone.yaml"},
            "neither in the workspace nor in srt-slurm",
        ),
        (placeholder(), {"CONFIG_FILE": "../toy.yaml"}, "leads out of"),
    ],
)
def test_a_bad_multi_node_job_is_refused_before_a_node_is_allocated(sandbox, data, env, phrase):
    replay = multi(sandbox, data, **env)
    replay.run().refused(phrase)
    assert not replay.calls(*TAKES_A_NODE)


@pytest.mark.long
def test_a_broken_recipe_of_the_clone_is_not_submitted(sandbox):
    replay = Replay(sandbox, MULTI)
    replay.put_in_clone("recipes/toy.yaml", placeholder({"benchmark.isl": None}))
    replay.run().refused("sa-bench needs benchmark.isl")
    assert not replay.calls(*TAKES_A_NODE)


def test_values_are_never_run_as_shell_text(sandbox):
    text = "$(touch injected);`touch injected`'\"\\"
    replay = multi(sandbox, RUNNER_NAME="b200-dgxc-slurm_7", FRAMEWORK="dynamo-vllm")
    outcome = replay.run(
        MODEL_PATH=replay.checkpoint,
        MODEL=text,
        SLURM_ACCOUNT=text,
        ISL=text,
        RESULT_FILENAME=text,
        SPEC_DECODING=text.lower(),
    )
    assert outcome.status == 0, outcome.err
    assert replay.srtslurm()["default_account"] == replay.job_env()["SERVED_MODEL_NAME"] == text
    assert (replay.workspace / RESULT.replace("result", text, 1)).exists()
    assert not list(sandbox.root.rglob("injected"))


@pytest.mark.parametrize(
    ("states", "accounting", "status"),
    [
        (["RUNNING", "!Unable to contact slurm controller", "RUNNING", "COMPLETING", "FAILED"], None, 1),
        (["!Unable to contact slurm controller", "COMPLETED"], None, 0),
        (["!slurm_load_jobs error: Invalid job id specified"], "TIMEOUT", 1),
        (["!slurm_load_jobs error: Invalid job id specified", "", "COMPLETED"], "RUNNING", 0),
        (["!slurm_load_jobs error: Invalid job id specified"], "COMPLETED", 0),
    ],
)
@pytest.mark.long
def test_only_slurms_word_ends_a_job(sandbox, states, accounting, status):
    replay = multi(sandbox)
    write(replay.state / "states", "".join(f"{state}\n" for state in states))
    if accounting:
        write(replay.state / "accounting", accounting)
    outcome = replay.run()
    assert outcome.status == status, outcome.err
    assert len(replay.calls("squeue")) == len(states)
    assert outcome.out.splitlines().count("the job's log") == 1
    assert (replay.workspace / "multinode_server_logs.tar.gz").exists()


@pytest.mark.parametrize(
    ("accounts", "state"),
    [
        (["FAILED|3:0|theirs|4242|stranger|NOW"], "UNKNOWN"),
        (["FAILED|3:0|theirs|4242|ci|1500000000"], "UNKNOWN"),
        (["TIMEOUT|0:0|n1|4242|ci(7)|NOW", "COMPLETED|0:0|theirs|4242|stranger(8)|NOW"], "TIMEOUT"),
        (["FAILED|3:0|n1|4242_1|ci|NOW", "COMPLETED|0:0|n1|4242_2|ci|NOW"], "FAILED"),
        (["NODE_FAIL|0:0|n1|4242|ci|NOW", "COMPLETED|0:0|n1|4242|ci|NOW"], "COMPLETED"),
    ],
)
@pytest.mark.long
def test_only_our_own_job_counts_in_the_accounts(sandbox, accounts, state):
    replay = multi(sandbox)
    write(replay.state / "states", "!Invalid job id specified\n")
    write(replay.state / "accounting", "\n".join(accounts).replace("NOW", str(int(time.time()))) + "\n")

    outcome = replay.run()

    job = record_of(replay.workspace, is_packed=True)["job"]
    assert (job["state"], outcome.status == 0) == (state, state in ("COMPLETED", "UNKNOWN"))
    assert job["nodes"] != "theirs"


@pytest.mark.long
def test_a_forgotten_job_without_a_result_has_failed(sandbox):
    replay = multi(sandbox)
    shutil.rmtree(next(replay.logs.glob("sa-bench*")))
    write(replay.state / "states", "!Invalid job id specified\n")
    replay.run().refused("no record of job 4242")


@pytest.mark.parametrize(
    ("required", "env", "status"),
    [(False, {}, 0), (True, {}, 1), (False, {"REQUIRE_POWER": "1"}, 1)],
)
@pytest.mark.long
def test_void_power_data_fails_the_job_only_where_it_is_required(sandbox, required, env, status):
    replay = multi(sandbox, placeholder({"telemetry.required": required}, B300_PORT), **env)
    (replay.logs / "power/samples.csv").unlink()
    outcome = replay.run(GITHUB_STEP_SUMMARY=sandbox.at("/tmp/summary"))
    assert outcome.status == status, outcome.err
    assert "power: INVALID" in outcome.out
    assert sandbox.at("/tmp/summary").read_text().startswith("### power: INVALID")
    assert (replay.workspace / RESULT).exists()


@pytest.mark.long
def test_stamps_are_left_when_the_submission_fails(sandbox):
    replay = multi(sandbox, placeholder(port=B300_PORT))
    write(replay.state / "fail.srtctl.apply.-f")
    replay.run().refused("srtctl failed with status: 3")
    assert all((replay.workspace / "LOGS/power" / name).is_file() for name in STAMPS)


@pytest.mark.long
def test_an_agentic_power_job_gets_its_concurrencies_and_the_workspaces_adapter(sandbox):
    data = placeholder({"benchmark": {"type": "custom", "command": "true"}}, 9401)
    job = {
        "RUNNER_NAME": "h200-dgxc-slurm_0",
        "MODEL_PREFIX": "glm5.2",
        "MODEL": "zai-org/GLM-5.2-FP8",
        "PRECISION": "fp8",
        "IS_AGENTIC": "1",
    }
    replay = multi(sandbox, data, **job, CONC_LIST="8 16", REQUIRE_POWER="1")
    shutil.rmtree(replay.logs / "power")
    write(replay.logs / "agentic/conc_8/profile.json")

    outcome = replay.run()

    assert outcome.status == 0, outcome.err
    assert replay.submitted()["benchmark"]["concurrencies"] == [8, 16]
    assert "power: not checked" in outcome.out
    assert [" ".join(call.args) for call in replay.calls("python")] == [
        f"-m utils.agentic.aggregation.power_adapter --result-dir LOGS/agentic/conc_{count} "
        f"--agg-result result_conc{count}.json --power-dir LOGS/power --logs-root LOGS "
        f"--expected-producer-sha {PIN} --require-power"
        for count in (8, 16)
    ]


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, {RESULT}),
        ({"RUN_EVAL": "true"}, {RESULT, "results_a.json"}),
        ({"EVAL_ONLY": "true"}, {"results_a.json"}),
    ],
)
@pytest.mark.long
def test_results_and_evals_are_collected_as_the_job_asks(sandbox, env, expected):
    replay = multi(sandbox, **env)
    write(replay.logs / "eval_results/results_a.json", "{}")
    assert replay.run().status == 0
    assert {path.name for path in replay.workspace.glob("*.json")} == expected


@pytest.mark.parametrize(("wanted", "status"), [("true", 1), ("false", 0)])
@pytest.mark.long
def test_a_missing_hook_stops_only_a_job_that_needs_it(sandbox, wanted, status):
    replay = multi(sandbox, **GB200, SYNTHETIC_ACCEPTANCE=wanted)
    (replay.workspace / HOOK).unlink()
    assert replay.run().status == status
    assert len(replay.submissions()) == 1 - status


@pytest.mark.long
def test_a_clone_on_shared_storage_uses_what_compute_nodes_have(sandbox):
    replay = multi(sandbox, **GB200, IS_AGENTIC="1", WORKSPACE_FILESYSTEM="ext4")
    assert replay.run().status == 0
    assert (replay.workspace / "result_conc8.json").exists()
    assert replay.calls("scancel")[0].args == ["--user=ci", "--name=inferencex-gb200-nv_0"]
    assert replay.calls("uv")[0].args == ["venv", "--python", "/usr/bin/python3", "--seed", ".venv"]
    assert "VIRTUAL_ENV" not in replay.job_env()
    assert "/gha-runs/" in replay.job_env()["INFMAX_WORKSPACE"]


@pytest.mark.long
def test_an_unusable_squash_directory_falls_back_to_the_workspace(sandbox):
    replay = multi(sandbox, RUNNER_NAME="b200-nscale-slurm_0", SPEC_DECODING="mtp")
    write(sandbox.at("/data/home/sa-shared/containers"), "a file in its place")
    outcome = replay.run()
    assert outcome.status == 0, outcome.err
    assert "warning: cannot write" in outcome.err
    assert all(path.startswith("/ws/.container-squash/") for path in replay.srtslurm()["containers"].values())


@pytest.mark.long
def test_a_new_shared_cache_is_open_to_all_accounts(sandbox):
    assert multi(sandbox, **GB200).run().status == 0
    assert sandbox.at("/mnt/lustre01/users-public/sa-shared/hf-hub-cache").stat().st_mode & 0o777 == 0o777


@pytest.mark.long
def test_a_job_whose_batch_script_lacks_the_exclusion_is_cancelled(sandbox):
    replay = multi(
        sandbox, FRAMEWORK="dynamo-vllm", MODEL_PREFIX="minimaxm3", MODEL="nvidia/MiniMax-M3-NVFP4"
    )
    write(sandbox.at("/bin/sed"), '#!/bin/sh\ncase $2 in *SBATCH*) exit ;; esac\nexec /bin/sed "$@"\n', 0o755)
    replay.run(PATH=f"{sandbox.at('/bin')}:{replay.env['PATH']}").refused("does not exclude: b300-018")
    assert [call.args for call in replay.calls("scancel")] == [["4242"]]


@pytest.mark.parametrize("keep", ["0", "1"])
def test_root_owned_logs_are_read_and_removed_through_sudo(sandbox, keep):
    replay = Replay(sandbox, {**MULTI, **MI355X, "IS_AGENTIC": "1", "KEEP_LOGS": keep})
    write(replay.logs / "logs/slurm_job-4242/agentic/conc_8/profile.json", "{}")
    assert replay.run().status == 0
    assert (replay.workspace / "LOGS/agentic/conc_8/profile.json").read_text() == "{}"
    assert (replay.workspace / "benchmark_logs/logs").exists() == (keep == "1")
    assert {"find", "tar"} <= {call.args[0] for call in replay.calls("sudo")}


@pytest.mark.long
def test_an_agentic_folder_without_a_file_is_no_result(sandbox):
    replay = Replay(sandbox, {**MULTI, **MI355X, "IS_AGENTIC": "1"})
    write(replay.logs / "logs/slurm_job-4242/agentic/conc_8/profile.json", "")
    replay.run().refused("left no result")


@pytest.mark.long
def test_llmd_results_come_from_below_its_log_folder(sandbox):
    replay = Replay(sandbox, {**MULTI, **GB200, "FRAMEWORK": "llmd-vllm"})
    for name in ("deep/result_c8.json", "deep/other.json"):
        write(replay.logs / name, "{}")
    assert replay.run().status == 0
    assert [path.name for path in replay.workspace.glob("*.json")] == ["result_c8.json"]


@pytest.mark.long
def test_gpu_core_dumps_are_reported_and_removed(sandbox):
    replay = Replay(sandbox, {**SINGLE, "RUNNER_NAME": "mi355x-amds_00"})
    dump = write(replay.workspace / "gpucore.77")
    write(replay.state / "fail.job")
    replay.run().refused("gpucore.77", status=3)
    assert not dump.exists()
    assert replay.calls("docker")[0].args[0] == "ps"
