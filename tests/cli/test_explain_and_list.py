"""`explain` and `list`."""

import re

import pytest

from tests.support.fleet import job_of, table
from tests.support.program import answer, config_of, fleet_text, resolver, write

GLM = {"RUNNER_NAME": "b200-dgxc_00", "FRAMEWORK": "sglang", "MODEL_PREFIX": "glm5.2", "PRECISION": "fp4"}


def test_each_candidate_is_told_with_what_the_probe_found_and_its_line(sandbox):
    write(sandbox.at("/lustre/fsw/models/GLM-5.2-NVFP4/config.json"))
    sandbox.at("/scratch/fsw/models").mkdir(parents=True)
    sandbox.at("/scratch/fsw/models/GLM-5.2-NVFP4").symlink_to("GLM-5.2-NVFP4")

    outcome = resolver("explain", "model", env={**GLM, "MODEL_PATH": "/ops/absent"}, config=sandbox.text)

    lines = sandbox.text.splitlines()
    told = re.findall(r"runners\.yaml:(\d+) +candidate \S+: ([\w ]+)", outcome.out)
    assert [(lines[int(line) - 1].strip(), state) for line, state in told] == [
        ("- ${model-weights-dir}/GLM-5.2-NVFP4", "no weights"),
        ("- ${scratch-dir}/models/GLM-5.2-NVFP4", "ELOOP"),
        ("- ${model-staging-dir}/GLM-5.2-NVFP4", "absent"),
    ]
    assert "ignoring MODEL_PATH='/ops/absent': absent" in outcome.out


def test_a_rule_that_lost_says_why():
    outcome = resolver("explain", env={**GLM, "MODEL_PREFIX": "qwen3.5", "MODEL": "org/first"})
    assert "default.qwen3.5.fp4[0]: passed over: model 'org/first' is not *NVFP4-V2" in outcome.out
    assert "default.qwen3.5.fp4[1]: chosen" in outcome.out


def test_a_node_local_candidate_is_not_judged():
    outcome = resolver("explain", "model", "--cluster=gb300-nv", env=GLM)
    assert "/scratch/models/GLM-5.2-NVFP4: not visible from here" in outcome.out


def test_a_miss_exits_1_with_the_rules_that_were_tried():
    outcome = resolver("explain", env={**GLM, "MODEL_PREFIX": "llama9"})
    assert outcome.status == 1
    assert "default.llama9: no such entry" in outcome.out


def test_a_cluster_that_downloads_every_model_is_no_miss():
    assert resolver("explain", "--cluster=mi355x-amds", env=GLM).status == 0


@pytest.mark.parametrize("row", table("fleet/multinode-56.tsv")[::8], ids=lambda row: row["config"])
def test_explain_gives_the_answers_that_a_launcher_gets(row):
    env = {**job_of(row), "IMAGE": "a/b:1"}
    explained = {one["lookup"]: one["answer"] for one in answer("explain", env=env)["lookups"]}
    assert explained == {name: answer(name, env=env) for name in ("model", "paths", "image", "cluster")}


def test_the_inventory_in_each_format():
    tables = answer("list")
    labels = config_of(fleet_text()).labels
    assert [row["runner"] for row in tables["runners"]] == sorted(set().union(*labels.values()))
    assert {"runner": "b200-cw_00", "cluster": "b200-cw", "labels": ["b200"]} in tables["runners"]
    [row] = [
        row for row in tables["models"] if (row["cluster"], row["model-prefix"]) == ("h200-dgxc", "glm5.2")
    ]
    assert row["paths"] == ["/models/GLM-5.2-FP8", "hf:zai-org/GLM-5.2-FP8"]
    assert re.search(r"^gb200-nv +\d+ +4 +aarch64", resolver("list", "clusters").out, re.MULTILINE)
    markdown = resolver("list", "models", "--cluster=h100-dgxc", "--format=markdown").out.splitlines()
    assert "| h100-dgxc | dsr1 | fp8 | dynamo-sglang | /mnt/nfs/lustre/models/dsr1-fp8 | - |" in markdown[2:]
