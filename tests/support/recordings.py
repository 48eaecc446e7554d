"""Compares what a launch does, or plans to do, with a recording of the old launchers."""

import json
import re

from runner_resolver.base.errors import ResolverError
from runner_resolver.lookup.clusters import find_cluster
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import find_entry
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from tests.support.fleet import table
from tests.support.program import config_of, fleet_text
from tests.support.recipes import placeholder

SPELLINGS = {"-v": "--volume", "-w": "--workdir", "-e": "--env", "-N": "--nodes", "-f": "--file"}
TAKES_VALUE = {*SPELLINGS.values(), "--ulimit", "--group-add", "--security-opt", "--tags", "--setup-script"}


FIRST_EXPORT = "Qwen3.5-397B-A17B-NVFP4"


def site_of(env):
    config, job = config_of(fleet_text()), Job(env)
    return Site(config, find_cluster(config, job, None), job, empty_disk)


def with_real_model(env):
    """A MODEL of `org/` stands for any, so where the entry says which it holds, the job gets that one."""
    try:
        entry = env.get("MODEL", "").startswith("org/") and find_entry(site_of(env))
    except ResolverError:
        return env
    return {**env, "MODEL": entry.hub_ids[0]} if entry and entry.hub_ids else env


def recorded(name):
    """Return a table's rows as our launchers must behave, which is without the old ones' mistakes."""
    return [_mended({**row, "env": with_real_model(row["env"])}) for row in table(f"fleet/{name}.jsonl")]


def _mended(row):
    env = row["env"]
    if env["RUNNER_NAME"].startswith("gb300") and env.get("MODEL") == f"nvidia/{FIRST_EXPORT}":
        row = json.loads(json.dumps(row).replace(f"{FIRST_EXPORT}-V2", FIRST_EXPORT))
    seen = row.get("seen", {})
    if "clone" not in seen:
        return row
    is_glm = env["RUNNER_NAME"].startswith("h200") and env["MODEL_PREFIX"] == "glm5.2"
    if is_glm and "power-producer-sha.txt" not in seen["artifacts"]:
        seen["clone"] = {"url": "https://github.com/NVIDIA/srt-slurm.git", "ref": "v1.0.44"}
    if any(map(site_of(env).is_node_local, seen["srtslurm"]["model_paths"].values())):
        seen["job"]["args"] = list(dict.fromkeys([*seen["job"]["args"], "--no-preflight"]))
    return row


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
        elif flag in ("--container-env", "--container-name"):
            # The old launchers let an image's variables win, and ran a stale container in place of the image.
            continue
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


def check_settings(ours, theirs):
    """An image may have more aliases than were recorded."""
    ours, theirs = dict(ours), dict(theirs)
    assert plain(ours.pop("srtctl_root")) == plain(theirs.pop("srtctl_root"))
    containers, recorded = ours.pop("containers"), theirs.pop("containers")
    assert recorded.items() <= containers.items()
    assert set(containers.values()) == set(recorded.values())
    assert ours == theirs


def recorded_edits(seen):
    """One recording gave a selector to a plain placeholder, whose name it then changed."""
    has_selector = ":" in recipe_of(seen)
    return {key: value for key, value in seen["recipe_edits"].items() if not (has_selector and key == "name")}


def commands(plan, *start):
    return [step["command"] for step in plan["steps"] if step["command"][: len(start)] == list(start)]


def job_of_plan(plan):
    """Return the command that runs the benchmark, as a recording has it."""
    program = {"pyxis": "srun", "docker": "docker", "srt-slurm": "srtctl", "script": "bash"}[plan["kind"]]
    [words] = [
        step["command"][1:]
        for step in plan["steps"]
        if step["command"][0] == program and step["stage"] in ("run", "submit") and not step["own"]
    ]
    return {"program": program.replace("bash", "script"), "args": words}


def _undated(args):
    return meaning(re.sub(r"infmax-\d{8}", "infmax-<date>", word) for word in args)


def check_plan(plan, row):
    """`plan` is the JSON, with the workspace and the job's id of the recordings."""
    seen, job = row["seen"], job_of_plan(plan)
    assert (job["program"], _undated(job["args"])) == (seen["job"]["program"], _undated(seen["job"]["args"]))
    assert [meaning(words[1:]) for words in commands(plan, "salloc")] == [
        meaning(args) for args in filter(None, [seen.get("salloc")])
    ]
    exported = {**row["env"], **plan["environment"]}
    assert {name: plain(exported.get(name, "")) for name in seen["exports"]} == {
        name: plain(value) for name, value in seen["exports"].items()
    }
    assert [
        (one["file"], one["import"]) for one in plan["images"] if one["import"] in ("login", "compute")
    ] == [(one["file"], one["on"]) for one in seen.get("imports", [])]
    assert bool(commands(plan, "node::send_workspace")) == seen.get("workspace_sent_by_sbcast", False)
    assert (plan["srt_slurm"] is not None) == ("clone" in seen)
    if srt := plan["srt_slurm"]:
        clone = dict(seen["clone"])
        assert srt["patches"] == ([clone.pop("patch")] if "patch" in clone else [])
        assert {"url": srt["url"], "ref": srt["ref"]} == clone
        assert [words[1:] for words in commands(plan, "make")] == [seen["make"]]
        assert [words[2:] for words in commands(plan, "srt::inject_acceptance")] == seen.get(
            "workspace_hooks", []
        )
        assert (srt["recipe_source"] is None) == (seen["recipe_from"] == "clone")
        assert (plan["power"] is not None) == ("power-producer-sha.txt" in seen["artifacts"])
        check_settings(srt["settings"], seen["srtslurm"])
        edits = srt["edits"]
        if srt["recipe_source"] is None:  # The plan cannot know what the recording's placeholder had already.
            had = flattened(placeholder())
            edits = {key: value for key, value in edits.items() if had.get(key) != value}
        assert edits == recorded_edits(seen)
