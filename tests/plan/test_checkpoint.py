"""With no option set, a job gets its own whole checkpoint and a true label, or nothing is allocated."""

import shutil

import pytest

from runner_resolver.recipe.variants import load_recipes
from tests.support.checkpoints import SHARDS, checkpoint
from tests.support.fleet import JOB, REPO
from tests.support.jobs import MULTI, SINGLE
from tests.support.program import answer, config_of, fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE, placeholder, recipe, save
from tests.support.replay import Replay, multi

pytestmark = pytest.mark.sample(8)

TAKES_A_NODE = ("salloc", "srun", "docker", "script")
B200 = {**SINGLE, "RUNNER_NAME": "b200-dgxc_00"}
GLM = {
    **B200,
    "MODEL_PREFIX": "glm5.2",
    "PRECISION": "fp4",
    "MODEL": "nvidia/GLM-5.2-NVFP4",
    "IS_AGENTIC": "1",
    "SPEC_DECODING": "mtp",
}
STAGED = {**SINGLE, "RUNNER_NAME": "b300-nv_01", "MODEL": "org/Day-Zero"}
TILERT = {
    **MULTI,
    "RUNNER_NAME": "b200-dgxc-slurm_7",
    "FRAMEWORK": "tilert",
    "MODEL_PREFIX": "glm5.1",
    "PRECISION": "fp8",
    "MODEL": "zai-org/GLM-5.1-FP8",
}
SIZES = {"PREFILL_NUM_WORKERS": "1", "PREFILL_TP": "8", "DECODE_NUM_WORKERS": "1", "DECODE_TP": "8"}


def cut(folder):
    shard = folder / SHARDS[1]
    shard.write_bytes(shard.read_bytes()[:-1])


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


def job_of_kind(sandbox, kind):
    if kind == "srt-slurm":
        return multi(sandbox, recipe(), FRAMEWORK="dynamo-vllm")
    return Replay(sandbox, {"pyxis": B200, "script": TILERT}[kind])


def is_allocated(replay):
    return bool(replay.calls(*TAKES_A_NODE) or replay.submissions())


def plan(folder, data=None, **env):
    save(folder / IN_WORKSPACE / "toy.yaml", data or recipe())
    env = {**MULTI, "GITHUB_WORKSPACE": folder, **env}
    return resolver("plan", "--launchers", REPO / "runners", "--format=json", env=env).json


def errors(found):
    return [(one["rule"], one["message"]) for one in found["findings"] if one["severity"] == "error"]


def test_every_fixed_path_of_the_fleet_says_which_model_it_holds():
    config = config_of(fleet_text())
    entries = [entry for name in config.clusters() for entry in config.cluster(name).model_entries()]
    fixed = [entry for entry in entries if any("${MODEL" not in path for path in entry.candidates)]
    assert fixed
    assert [str(entry.place) for entry in fixed if not entry.hub_ids] == []


@pytest.mark.parametrize("export", ["Qwen3.5-397B-A17B-NVFP4", "Qwen3.5-397B-A17B-NVFP4-V2"])
def test_each_export_of_a_model_gets_its_own_weights(export):
    job = {**JOB, "MODEL_PREFIX": "qwen3.5", "PRECISION": "fp4", "MODEL": f"nvidia/{export}"}
    assert answer("model", env=job)["MODEL_PATH"] == f"/scratch/models/{export}"


@pytest.mark.parametrize("command", [["model"], ["srtslurm"], ["plan", "--launchers", REPO / "runners"]])
def test_another_models_checkpoint_is_refused_with_the_line_to_change(tmp_path, command):
    job = {**MULTI, "MODEL": "deepseek-ai/DeepSeek-V4-Flash", "GITHUB_WORKSPACE": tmp_path}
    outcome = resolver(*command, env=job)
    said = outcome.out + outcome.err
    assert outcome.status == 1
    line = int(said.partition("hub-ids at ")[2].split(":")[1].split()[0])
    assert fleet_text().splitlines()[line - 1].strip() == "hub-ids: deepseek-ai/DeepSeek-V4-Pro"


@pytest.mark.parametrize("kind", ["pyxis", "srt-slurm", "script"])
@pytest.mark.parametrize(
    ("harm", "phrase"), [(shutil.rmtree, "does not exist"), (empty, "no weights"), (cut, "not whole")]
)
def test_a_checkpoint_that_is_not_whole_stops_the_launch(sandbox, kind, harm, phrase):
    replay = job_of_kind(sandbox, kind)
    harm(replay.checkpoint)
    replay.run().refused(f"the checkpoint {replay.checkpoint}", phrase, "runners.yaml:")
    assert not is_allocated(replay)


def test_a_plan_lists_the_step_and_does_not_take_it(tmp_path):
    found = plan(tmp_path, FRAMEWORK="dynamo-vllm")
    assert found["ok"]
    assert ["job::require_checkpoint", "/data/models/dsv4-pro"] in [
        step["command"] for step in found["steps"]
    ]


@pytest.mark.parametrize(
    ("job", "harm", "runs"),
    [(GLM, shutil.rmtree, True), (GLM, cut, True), (STAGED, shutil.rmtree, True), (STAGED, cut, False)],
)
def test_a_job_that_downloads_its_checkpoint_is_let_through(sandbox, job, harm, runs):
    replay = Replay(sandbox, job)
    harm(replay.checkpoint)
    outcome = replay.run()
    assert (outcome.status == 0, is_allocated(replay)) == (runs, runs), outcome.err
    if job is GLM:  # Its launcher mounts the folder, which must exist for that.
        assert replay.checkpoint.is_dir()


@pytest.mark.parametrize("is_in_clone", [False, True])
@pytest.mark.long
def test_the_checkpoint_that_a_recipe_names_by_itself_is_the_one_that_is_judged(sandbox, is_in_clone):
    own = checkpoint(sandbox.at("/own"))
    data = placeholder()
    data["model"]["path"] = str(own)
    replay = multi(sandbox, data, FRAMEWORK="dynamo-vllm")
    if is_in_clone:
        (replay.workspace / IN_WORKSPACE / "toy.yaml").unlink()
        replay.put_in_clone(MULTI["CONFIG_FILE"], data)
    shutil.rmtree(replay.checkpoint)
    assert replay.run().status == 0
    cut(own)
    replay.run().refused(f"the checkpoint {own}")


@pytest.mark.parametrize(
    ("framework", "options"), [("dynamo-sglang", ["--no-preflight"]), ("dynamo-vllm", [])]
)
def test_srtctl_is_not_asked_to_see_weights_that_are_on_the_nodes(tmp_path, framework, options):
    assert plan(tmp_path, FRAMEWORK=framework)["srt_slurm"]["options"] == options


@pytest.mark.parametrize(
    ("env", "rule", "phrase"),
    [
        ({"ISL": "1024"}, "sequence-length", "labelled isl 1024, but the recipe runs 8192"),
        ({"OSL": "8"}, "sequence-length", "labelled osl 8"),
        ({"IMAGE": "lmsysorg/sglang:v2"}, "container", "the job's image is 'lmsysorg/sglang:v2'"),
        ({"DECODE_TP": "4"}, "gpu-count", "describes 12 GPUs (1 x 8 + 1 x 4), but the recipe runs on 16"),
        ({"IS_AGENTIC": "1", "DECODE_NUM_WORKERS": "0"}, "gpu-count", "divided by 8 GPUs"),
        ({"IS_AGENTIC": "1", "PREFILL_PP_SIZE": "2"}, "gpu-count", "divided by 24 GPUs"),
    ],
)
def test_a_false_label_is_refused(tmp_path, env, rule, phrase):
    data = recipe({"model.container": MULTI["IMAGE"]})
    assert plan(tmp_path, data, **SIZES)["ok"]
    [(found, message)] = errors(plan(tmp_path, data, **{**SIZES, **env}))
    assert (found, phrase in message) == (rule, True), message
    assert plan(tmp_path, data, **{**SIZES, **env}, EVAL_ONLY="true")["ok"] == (rule != "container")


def test_the_jobs_own_squash_file_is_no_other_image(tmp_path):
    assert plan(tmp_path, recipe({"model.container": "/data/squash/lmsysorg_sglang_v1.sqsh"}))["ok"]


@pytest.mark.parametrize("is_in_clone", [False, True])
@pytest.mark.long
def test_a_recipes_exclusions_and_the_clusters_both_count(sandbox, is_in_clone):
    data = {**placeholder(), "sbatch_directives": {"exclude": "a[1-2]"}}
    job = {"FRAMEWORK": "dynamo-vllm", "MODEL_PREFIX": "minimaxm3", "MODEL": "nvidia/MiniMax-M3-NVFP4"}
    replay = multi(sandbox, data, **job)
    if is_in_clone:
        (replay.workspace / IN_WORKSPACE / "toy.yaml").unlink()
        replay.put_in_clone(MULTI["CONFIG_FILE"], data)
    replay.run()
    [submitted] = load_recipes(str(replay.state / "recipe.yaml"))
    assert submitted.get("sbatch_directives", "exclude") == "b300-018,a[1-2]"


@pytest.mark.parametrize(
    ("changes", "limit"),
    [
        ({}, "4:00:00"),
        ({"slurm.time_limit": "8:00:00"}, "8:00:00"),
        ({"slurm.time_limit": "8:00:00", "sbatch_directives.time": "9:00:00"}, "9:00:00"),
    ],
)
def test_the_plan_has_the_time_limit_that_counts(tmp_path, changes, limit):
    assert plan(tmp_path, recipe(changes))["slurm"]["time_limit"] == limit


@pytest.mark.parametrize(
    ("target", "is_missed"),
    [
        ("/configs/dynamo-wheels", True),
        ("/configs/own.sh", False),
        ("/configs/patches", False),
        ("/configs/", False),
    ],
)
@pytest.mark.long
def test_only_a_mount_that_could_hold_the_setup_script_excuses_its_absence(sandbox, target, is_missed):
    replay = multi(sandbox, {**placeholder(), "setup_script": "own.sh", "extra_mount": [f"/a:{target}"]})
    write(replay.clone / "configs/other.sh")
    assert ("'own.sh' is not in configs/" in replay.run().err) == is_missed
