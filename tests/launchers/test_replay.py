"""One recorded launch of each kind comes out the same when it is carried out among stand-ins."""

import shutil

import pytest

from runner_resolver.recipe.variants import load_recipes
from tests.support.artifacts import write_flat_artifact
from tests.support.fleet import NO_UPSTREAM, RECIPES
from tests.support.jobs import STAMPS, TARBALL
from tests.support.program import write
from tests.support.recipes import IN_WORKSPACE
from tests.support.recordings import (
    check_settings,
    flattened,
    meaning,
    plain,
    recipe_of,
    recorded,
    recorded_edits,
)
from tests.support.records import record_of
from tests.support.replay import Replay

LAUNCHES = recorded("launches")
# The recorded jobs left no such files, without which a launch now fails.
EVAL, SCRIPTS_RESULT = "results_gsm8k.json", "result_c8.json"


def kind_of(row):
    env, seen = row["env"], row["seen"]
    has_power = set(STAMPS) <= set(seen["artifacts"])
    is_special = "patch" in seen.get("clone", ()) or (
        seen["job"]["program"] == "srtctl" and ":" in recipe_of(seen)
    )
    is_agentic = env.get("IS_MULTINODE") == "true" and env.get("IS_AGENTIC") == "1"
    return env["RUNNER_NAME"].partition("_")[0], seen["job"]["program"], has_power, is_special, is_agentic


ONE_OF_EACH_KIND = list({kind_of(row): row for row in LAUNCHES if "job" in row["seen"]}.values())


def provide_recipe(replay, seen):
    config_file = recipe_of(seen)
    if seen["recipe_from"] == "clone":
        return replay.put_in_clone(config_file)
    if not RECIPES.is_dir():
        pytest.skip(NO_UPSTREAM)
    relative = config_file.partition(":")[0].removeprefix("recipes/")
    relative = relative.replace("kimi-k25-nvfp4/", "kimi-k2.5/disagg/trtllm_dynamo/")
    return write(replay.workspace / IN_WORKSPACE / relative, (RECIPES / relative).read_bytes())


def provide_results(replay, env, seen):
    lengths = f"isl_{env['ISL']}_osl_{env['OSL']}"
    if env.get("EVAL_ONLY") == "true":
        write(replay.logs / f"eval_results/{EVAL}", "{}")
    if seen["job"]["program"] == "srtctl":
        write_flat_artifact(replay.logs, producer=seen["clone"]["ref"], folder=f"sa-bench_{lengths}")
        if not set(STAMPS) <= set(seen["artifacts"]):
            shutil.rmtree(replay.logs / "power")
    elif env["FRAMEWORK"] == "llmd-vllm":
        write(replay.logs / SCRIPTS_RESULT, "{}")
    elif env.get("IS_AGENTIC") == "1":
        write(replay.logs / "logs/slurm_job-4242/agentic/conc_8/profile.json", "{}")
    else:
        write(replay.logs / f"logs/run/{env['FRAMEWORK']}_{lengths}/concurrency_8_gpus_16.json", "{}")


def check_multinode(replay, seen, source):
    assert replay.checkout() == seen["clone"]
    assert [call.args for call in replay.calls("make")] == [seen["make"]]
    assert [call.args for call in replay.calls("hook")] == seen.get("workspace_hooks", [])

    check_settings(replay.srtslurm(), seen["srtslurm"])

    _, colon, selector = recipe_of(seen).partition(":")
    [before], [after] = (
        load_recipes(f"{path}{colon}{selector}") for path in (source, replay.state / "recipe.yaml")
    )
    before, after = flattened(before.data), flattened(after.data)
    edits = {key: after.get(key) for key in {*before, *after} if before.get(key) != after.get(key)}
    assert edits == recorded_edits(seen)


@pytest.mark.sample(25)
@pytest.mark.parametrize(
    "row", ONE_OF_EACH_KIND, ids=lambda row: f"{row['env']['RUNNER_NAME']}-{row['config']}"
)
def test_a_whole_recorded_launch(sandbox, row):
    check_launch(Replay(sandbox, row["env"]), row)


def check_launch(replay, row):
    env, seen = row["env"], row["seen"]
    is_srt = seen["job"]["program"] == "srtctl"
    source = provide_recipe(replay, seen) if is_srt else None
    original = source and source.read_bytes()
    provide_results(replay, env, seen)
    if not is_srt:
        replay.add_script(seen["job"]["args"][-1].removeprefix("/ws/"))

    outcome = replay.run()

    assert outcome.status == 0, outcome.err
    job = replay.job()
    assert (job["program"], meaning(job["args"])) == (seen["job"]["program"], meaning(seen["job"]["args"]))
    assert [meaning(call.args) for call in replay.calls("salloc")] == [
        meaning(args) for args in filter(None, [seen.get("salloc")])
    ]
    exported = replay.job_env()
    assert {name: plain(exported.get(name, "")) for name in seen["exports"]} == {
        name: plain(value) for name, value in seen["exports"].items()
    }
    imports = seen.get("imports", [])
    assert replay.images() == {item["file"] for item in imports}
    assert [
        "compute" if call.node else "login" for call in replay.calls("enroot") if call.args[0] == "import"
    ] == [i["on"] for i in imports]
    assert bool(replay.calls("sbcast")) == seen.get("workspace_sent_by_sbcast", False)
    left = [*replay.workspace.glob("*"), *(replay.workspace / "LOGS/power" / name for name in STAMPS)]
    names = {str(path.relative_to(replay.workspace)) for path in left if path.is_file()}
    # Every multi-node job has a tarball now, for its record.
    packed = {TARBALL} if env.get("IS_MULTINODE") == "true" else set()
    assert names - {EVAL, SCRIPTS_RESULT} - packed == set(seen["artifacts"]) - packed
    assert record_of(replay.workspace, is_packed=bool(packed))["outcome"] == "succeeded"
    if is_srt:
        check_multinode(replay, seen, source)
        assert source.read_bytes() == original
