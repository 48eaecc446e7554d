"""Every recorded launch, and every recorded revision, comes out the same."""

import re
import shutil

import pytest

from runner_resolver.srt.variants import load_recipes
from tests.support.artifacts import write_flat_artifact
from tests.support.fleet import NO_UPSTREAM, RECIPES, table
from tests.support.jobs import STAMPS
from tests.support.program import write
from tests.support.recipes import IN_WORKSPACE, placeholder
from tests.support.replay import Replay

LAUNCHES = table("fleet/launches.jsonl")
SPELLINGS = {"-v": "--volume", "-w": "--workdir", "-e": "--env", "-N": "--nodes", "-f": "--file"}
TAKES_VALUE = {*SPELLINGS.values(), "--ulimit", "--group-add", "--security-opt", "--tags", "--setup-script"}


def plain(text):
    """Drop what may differ: trailing slashes, and the name of the clone's folder."""
    text = re.sub(r"(?<=\w)/(?=[:,]|$)", "", text)
    return re.sub(r"srt-slurm[^/]*$", "srt-slurm", text)


def meaning(args):
    """Return a command's flags, in one spelling and any order, and its other words in order."""
    flags, words, pending = set(), [], list(args)
    while pending:
        word = pending.pop(0)
        flag, _, value = word.partition("=")
        flag = SPELLINGS.get(flag, flag)
        if not flag.startswith("-"):
            words.append(word)
        elif flag in ("--container-mounts", "--export"):
            # ALL already exports PORT; the test of the job's environment sees its value.
            flags |= {(flag, plain(item)) for item in value.split(",") if not item.startswith("PORT=")}
        else:
            flags.add((flag, plain(pending.pop(0) if flag in TAKES_VALUE and not value else value)))
    return flags, words


def flattened(data, prefix=""):
    if not isinstance(data, dict):
        return {prefix[:-1]: data}
    return {name: value for key in data for name, value in flattened(data[key], f"{prefix}{key}.").items()}


def recipe_of(seen):
    return dict(meaning(seen["job"]["args"])[0])["--file"]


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
    if seen["job"]["program"] == "srtctl":
        write_flat_artifact(replay.logs, producer=seen["clone"]["ref"], folder=f"sa-bench_{lengths}")
        if not set(STAMPS) <= set(seen["artifacts"]):
            shutil.rmtree(replay.logs / "power")
    else:
        write(replay.logs / f"logs/run/{env['FRAMEWORK']}_{lengths}/concurrency_8_gpus_16.json", "{}")


def check_multinode(replay, seen, source):
    assert replay.checkout() == seen["clone"]
    assert [call.args for call in replay.calls("make")] == [seen["make"]]
    assert [call.args for call in replay.calls("hook")] == seen.get("workspace_hooks", [])

    ours, theirs = replay.srtslurm(), dict(seen["srtslurm"])
    assert plain(ours.pop("srtctl_root")) == plain(theirs.pop("srtctl_root"))
    assert ours == theirs

    _, colon, selector = recipe_of(seen).partition(":")
    [before], [after] = (
        load_recipes(f"{path}{colon}{selector}") for path in (source, replay.state / "recipe.yaml")
    )
    before, after = flattened(before.data), flattened(after.data)
    edits = {key: after.get(key) for key in {*before, *after} if before.get(key) != after.get(key)}
    # One recording gave a selector to a plain placeholder, whose name it then changed.
    assert edits == {
        key: value for key, value in seen["recipe_edits"].items() if not (selector and key == "name")
    }


@pytest.mark.parametrize("row", LAUNCHES, ids=lambda row: f"{row['env']['RUNNER_NAME']}-{row['config']}")
def test_recorded_launch(sandbox, row):
    env, seen = row["env"], row["seen"]
    replay = Replay(sandbox, env)
    if seen.get("refused"):
        assert replay.run().status != 0
        assert not replay.calls("salloc", "srun", "srtctl", "docker", "enroot")
        return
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
    assert ["compute" if call.node else "login" for call in replay.calls("enroot")] == [
        i["on"] for i in imports
    ]
    assert bool(replay.calls("sbcast")) == seen.get("workspace_sent_by_sbcast", False)
    left = [*replay.workspace.glob("*"), *(replay.workspace / "LOGS/power" / name for name in STAMPS)]
    assert (
        sorted(str(path.relative_to(replay.workspace)) for path in left if path.is_file())
        == seen["artifacts"]
    )
    if is_srt:
        check_multinode(replay, seen, source)
        assert source.read_bytes() == original


def revision_jobs():
    runners = {
        row["cluster"].removeprefix("cluster:"): row["runner"] for row in table("fleet/multinode-56.tsv")
    }
    runners["b200-nscale"] = "b200-nscale-slurm_0"
    scenarios = {
        "any": [("0", "mtp"), ("1", "none")],
        "fixed": [("0", "none")],
        "agentic": [("1", "mtp")],
        "fixed, mtp": [("0", "mtp")],
        "fixed, not mtp": [("0", "none")],
    }
    for row in table("fleet/revisions.tsv"):
        for agentic, speculation in scenarios[row["scenario"]]:
            env = {
                "RUNNER_NAME": runners[row["cluster"]],
                "FRAMEWORK": row["framework"],
                "MODEL_PREFIX": row["model-prefix"],
                "PRECISION": row["precision"],
                "IS_AGENTIC": agentic,
                "SPEC_DECODING": speculation,
            }
            yield pytest.param(row, env, id="-".join(env.values()))


@pytest.mark.parametrize(("row", "env"), list(revision_jobs()))
def test_recorded_revision(sandbox, row, env):
    rest = {
        "MODEL": "org/toy",
        "IMAGE": "org/toy:1",
        "IS_MULTINODE": "true",
        "CONFIG_FILE": "recipes/toy.yaml",
    }
    replay = Replay(sandbox, {**env, **rest})
    replay.put_in_clone("recipes/toy.yaml", placeholder())

    outcome = replay.run()

    if row["github-repo"] == "refused":
        assert outcome.status != 0
        assert not replay.calls("git", "srtctl")
        return
    assert outcome.status == 0, outcome.err
    expected = {"url": f"https://github.com/{row['github-repo']}.git", "ref": row["ref"]}
    if row["patch"]:
        expected["patch"] = dict(zip(("commit", "file"), row["patch"].split(":")))
    assert replay.checkout() == expected
    flags = dict(meaning(replay.job()["args"])[0])
    assert ("--no-preflight" in flags) == bool(row["no-preflight"])
    assert flags.get("--setup-script", "") == row["setup-script"]
    assert (not replay.srtslurm()["srtctl_root"].startswith("/ws/")) == bool(row["clone-on-shared-fs"])
