"""`power lane`."""

import pytest
import yaml

from tests.support.fleet import PIN
from tests.support.jobs import B300_PORT, MULTI
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe

ON = yaml.safe_dump(recipe(port=B300_PORT), sort_keys=False)
OFF = yaml.safe_dump(recipe())
OTHER_PIN = "6fc1bed01a0b82dae0088a105c03ce0cfb353443"


def lane(workspace, text, **env):
    write(workspace / IN_WORKSPACE / "toy.yaml", text)
    return resolver("power", "lane", "--format=json", env={**MULTI, "GITHUB_WORKSPACE": workspace, **env})


def test_a_power_job_gets_the_producer_and_the_exporter(tmp_path):
    assert lane(tmp_path, ON).json == {
        "USES_DCGM_POWER": "1",
        "POWER_SRT_SLURM_URL": "https://github.com/edwingao28/srt-slurm.git",
        "POWER_SRT_SLURM_PIN": PIN,
        "DCGM_EXPORTER_IMAGE": "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless",
        "DCGM_EXPORTER_SQSH": "/data/squash/nvcr.io_nvidia_k8s_dcgm-exporter_4.6.0-4.8.3-distroless.sqsh",
    }


@pytest.mark.parametrize(
    "text",
    [
        ON.replace("dcgm-power", '"dcgm-power"'),
        ON.replace("enabled: true", "enabled: true # note"),
        ON.replace("  provider", "# note\n  provider"),
        ON.replace("\n", "\r\n"),
        yaml.safe_dump(recipe(port=B300_PORT), default_flow_style=True),
    ],
)
def test_no_spelling_hides_power(tmp_path, text):
    assert lane(tmp_path, text).json["USES_DCGM_POWER"] == "1"


@pytest.mark.parametrize(
    "text",
    [
        OFF,
        ON.replace("enabled: true", "enabled: false"),
        OFF + "setup_script: |\n  enabled: true\n  provider: dcgm-power\n",
    ],
)
def test_a_job_without_power_gets_no_pin(tmp_path, text):
    assert lane(tmp_path, text).json == {"USES_DCGM_POWER": "0"}


def test_the_selected_variant_decides(tmp_path):
    variants = {"override_on": {"name": "on"}, "override_off": {"telemetry": {"enabled": False}}}
    text = yaml.safe_dump({"base": recipe(port=B300_PORT), **variants})
    for name, expected in (("on", "1"), ("off", "0")):
        assert (
            lane(tmp_path, text, CONFIG_FILE=f"recipes/toy.yaml:override_{name}").json["USES_DCGM_POWER"]
            == expected
        )
    lane(tmp_path, text).refused("select one")


@pytest.mark.parametrize(("eval_only", "expected"), [("true", "0"), ("false", "1")])
def test_an_eval_job_is_judged_by_its_own_recipe(tmp_path, eval_only, expected):
    write(tmp_path / IN_WORKSPACE / "eval.yaml", OFF)
    env = {
        "RUNNER_NAME": "b200-nscale-slurm_0",
        "EVAL_ONLY": eval_only,
        "EVAL_CONFIG_FILE": "recipes/eval.yaml",
    }
    assert lane(tmp_path, ON.replace("19401", "9401"), **env).json["USES_DCGM_POWER"] == expected


@pytest.mark.parametrize(
    ("cluster", "job", "port", "pin"),
    [
        ("b200-dgxc", "dsv4 fp4 dynamo-vllm 0", 9401, PIN),
        ("b200-dgxc", "dsv4 fp4 dynamo-sglang 0", 9401, None),
        ("b200-nscale-slurm", "kimik2.6 fp4 dynamo-vllm 0", 9401, PIN),
        ("b200-nscale-slurm", "kimik3 fp4 dynamo-vllm 0", 9401, None),
        ("b300-nv", "dsv4 fp4 dynamo-vllm 0", 19401, PIN),
        ("b300-nv", "dsv4 fp4 dynamo-vllm 1", 19401, None),
        ("b300-nv", "dsv4 fp4 dynamo-vllm 0", 9401, None),
        ("h200-dgxc-slurm", "glm5.2 fp8 dynamo-sglang 1", 9401, PIN),
        ("h200-dgxc-slurm", "glm5.2 fp8 dynamo-sglang 0", 9401, None),
        ("gb200-nv", "qwen3.5 fp8 dynamo-sglang 0", 9401, OTHER_PIN),
        ("gb300-nv", "dsv4 fp4 dynamo-sglang 0", 19401, OTHER_PIN),
        ("gb300-nv", "dsv4 fp4 dynamo-sglang 0", 9401, None),
        ("h100-dgxc-slurm", "dsr1 fp8 dynamo-sglang 0", 9401, None),
    ],
)
def test_power_is_given_in_a_lane_and_refused_with_the_lanes_outside(tmp_path, cluster, job, port, pin):
    env = dict(zip(("MODEL_PREFIX", "PRECISION", "FRAMEWORK", "IS_AGENTIC"), job.split()))
    outcome = lane(tmp_path, yaml.safe_dump(recipe(port=port)), RUNNER_NAME=f"{cluster}_0", **env)
    if pin:
        assert outcome.json["POWER_SRT_SLURM_PIN"] == pin
    else:
        outcome.refused("toy.yaml:", "lanes")
