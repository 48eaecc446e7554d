"""The lookups against the recorded tables."""

import pytest

from tests.support.checkpoints import safetensors
from tests.support.fleet import ARCHIVE, MODEL_NAMES, UPSTREAM, exports_of, job_of, needs_upstream, table
from tests.support.program import answer, config_of, execute, fleet_text, resolver, write
from tests.support.recordings import recorded

pytestmark = pytest.mark.sample(8)

MODELS = recorded("models")
DIRECTORIES = table("fleet/directories.tsv")
MULTINODE = table("fleet/multinode-56.tsv")
LAUNCHES = table("fleet/launches.jsonl")


@pytest.mark.parametrize("row", MULTINODE, ids=lambda row: row["config"])
def test_the_launchers_line_gives_each_multi_node_config_its_checkpoint(row, bare_path):
    stale = dict.fromkeys(MODEL_NAMES[1:], "left from an earlier lookup")
    script = 'eval "$("$0" model || echo false)" || exit; env'
    outcome = execute("bash", "-c", script, ARCHIVE, env={**job_of(row), **stale, "PATH": bare_path})
    exported = dict(line.split("=", 1) for line in outcome.out.splitlines())
    assert {name: exported[name] for name in MODEL_NAMES if name in exported} == exports_of(row)


@needs_upstream
@pytest.mark.parametrize("row", table("fleet/multinode-56-july.tsv"), ids=lambda row: row["config"])
def test_the_july_file_loads_unchanged(row):
    downloads = (row["cluster"], row["framework"]) == ("cluster:gb200-nv", "dynamo-sglang")
    flags = [
        "--runner-label",
        row["cluster"],
        *(["--fallback-model-path", row["model"]] if downloads else []),
    ]
    text = (UPSTREAM / "runners-july.yaml").read_text(encoding="utf-8")
    assert answer(*flags, env=job_of(row), config=text) == exports_of(row)
    assert answer("model", *flags[2:], env=job_of(row), config=text) == exports_of(row)


@pytest.mark.parametrize("row", MODELS, ids=lambda row: "-".join(row["env"].values()))
def test_recorded_model(sandbox, row):
    for path in row.get("dirs", ()):
        sandbox.at(path).mkdir(parents=True, exist_ok=True)
    for path in row.get("files", ()):
        write(sandbox.at(path), safetensors())
    outcome = resolver("model", "--format=json", env=sandbox.moved(row["env"]), config=sandbox.text)
    if row["exports"] is None:
        assert (outcome.status, outcome.out) == (1, "")
    else:
        assert sandbox.restored(outcome.json) == row["exports"]


@pytest.mark.parametrize("row", DIRECTORIES, ids=lambda row: f"{row['cluster']}-{row['key']}")
def test_recorded_directory(row):
    env = dict(item.split("=") for item in row["environment"].split())
    cluster = f"--cluster={row['cluster']}"
    assert resolver("paths", row["key"], cluster, env=env).out == row["directory"] + "\n"
    assert answer("paths", cluster, env=env)[row["key"].upper().replace("-", "_")] == row["directory"]
    if not env and "node-local" not in row["note"]:
        created = resolver("paths", "--to-create", cluster).out.splitlines()
        assert (row["directory"] in created) == ("created on first use" in row["note"])


@pytest.mark.parametrize("row", table("fleet/images.jsonl"), ids=lambda row: row["env"]["RUNNER_NAME"])
def test_recorded_image(row):
    found = answer("image", row["image"], env=row["env"])
    assert {name: found.get(name) for name in row["exports"]} == row["exports"]
    assert (found["IMAGE_IMPORT"] == "pre-staged") == row.get("pre_staged", False)


@pytest.mark.parametrize(
    ("env", "image", "seconds"),
    [
        ({"RUNNER_NAME": "h100-cw_00"}, "a/b:1", "600"),
        ({"RUNNER_NAME": "gb200-nv_0"}, "a/b:1", "1800"),
        ({"RUNNER_NAME": "b200-nscale-slurm_0"}, "a/b:1", "3600"),
        ({"RUNNER_NAME": "b300-nv_01"}, "nvcr.io/nvidia/k8s/dcgm-exporter:4", "1800"),
        (
            {"RUNNER_NAME": "h200-dgxc-slurm_0", "IS_MULTINODE": "true", "MODEL_PREFIX": "glm5.2"},
            "a/b:1",
            "1800",
        ),
        ({"RUNNER_NAME": "b200-dgxc_00", "B200_SQUASH_LOCK_TIMEOUT": "42"}, "a/b:1", "42"),
    ],
)
def test_lock_times(env, image, seconds):
    assert answer("image", image, env=env)["IMAGE_LOCK_TIMEOUT"] == seconds


def test_labels_and_hardware_hold_the_inventory():
    data = config_of(fleet_text()).data
    for row in table("fleet/labels.tsv"):
        assert set(row["runners"].split()) <= set(data["labels"][row["label"]])
    for row in table("fleet/hardware.tsv"):
        assert data["hardware"][row.pop("label")] == {key: int(value) for key, value in row.items()}


def test_every_runner_finds_its_cluster_and_so_does_a_new_number():
    runners = {name for row in table("fleet/labels.tsv") for name in row["runners"].split()}
    for runner in runners | {row["env"]["RUNNER_NAME"] for row in LAUNCHES}:
        prefix = runner.partition("_")[0]
        for name in (runner, f"{prefix}_999"):
            found = answer("cluster", env={"RUNNER_NAME": name, "USER": "ci"})
            assert found["CLUSTER_NAME"] == prefix.removesuffix("-slurm")
