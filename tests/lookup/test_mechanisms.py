"""Conditions, references and the sections that rest on them."""

import pytest
import yaml

from tests.support.fleet import ARCHIVE
from tests.support.machine import BASH
from tests.support.program import answer, execute, resolver, write

JOB = {
    "RUNNER_NAME": "a_0",
    "FRAMEWORK": "vllm",
    "MODEL_PREFIX": "m",
    "PRECISION": "fp4",
    "MODEL": "org/M",
    "IMAGE": "org/x:1",
}
LABELS = {"cluster:a": ["a_0", "a_1"], "partition:big": ["a_1"]}


def config(**sections):
    own = {"paths": {"squash-dir": "/sq"}, "checkpoints": {"M": "/m"}, **sections}
    return yaml.safe_dump({"labels": LABELS, **{name: {"cluster:a": one} for name, one in own.items()}})


def fits(when, **env):
    text = config(environment={"FITS": {"when": when, "value": "yes"}})
    return "FITS" in answer("cluster", env={**JOB, **env}, config=text)


@pytest.mark.parametrize(
    ("when", "fitting", "other"),
    [
        ({"runner": "*_1"}, {"RUNNER_NAME": "a_1"}, {}),
        ({"label": "partition:big"}, {"RUNNER_NAME": "a_1"}, {}),
        ({"spec-decoding": "mtp"}, {"SPEC_DECODING": "mtp"}, {"SPEC_DECODING": "none"}),
        ({"spec-decoding": "none"}, {}, {"SPEC_DECODING": "mtp"}),
        ({"eval-only": True}, {"EVAL_ONLY": "true"}, {"EVAL_ONLY": "false"}),
        ({"variables": {"KV": ["dram", "ssd"]}}, {"KV": "ssd"}, {}),
        ({"at-least": {"CONC": 64}}, {"CONC": "64"}, {"CONC": "9"}),
        ({"not": {"model-prefix": "m"}}, {"MODEL_PREFIX": "n"}, {}),
        ({"not": {"model-prefix": "m", "precision": "fp4"}}, {"PRECISION": "fp8"}, {}),
        ({"not": [{"model-prefix": "n"}, {"agentic": True}]}, {}, {"IS_AGENTIC": "1"}),
        ({"framework": "trt", "not": {"agentic": True}}, {"FRAMEWORK": "trt"}, {}),
        ({"model": "org/V2/"}, {"MODEL": "org/V2/"}, {}),
        ({"model-basename": "V2"}, {"MODEL": "org/V2/"}, {"MODEL": "V2/org"}),
    ],
)
def test_a_condition_tells_two_jobs_apart(when, fitting, other):
    assert (fits(when, **fitting), fits(when, **other)) == (True, False)


@pytest.mark.parametrize(
    ("when", "env", "phrase"),
    [
        ({"not": {"model-prefix": "m"}}, {"MODEL_PREFIX": "M"}, "did you mean 'm'?"),
        ({"at-least": {"CONC": 64}}, {"CONC": "4 8"}, "CONC='4 8' is not a whole number"),
    ],
)
def test_a_value_that_a_condition_cannot_judge_is_refused(when, env, phrase):
    text = config(environment={"FITS": {"when": when, "value": "yes"}})
    resolver("cluster", env={**JOB, **env}, config=text).refused(phrase)


def test_a_variable_of_any_name_is_not_shown_in_the_trail():
    text = config(environment={"FITS": {"when": {"variables": {"HF_TOKEN": "x"}}, "value": "yes"}})
    shown = resolver("explain", "cluster", env={**JOB, "HF_TOKEN": "hf_secret"}, config=text).out
    assert "HF_TOKEN is not x" in shown
    assert "hf_secret" not in shown


def test_a_trailing_slash_does_not_change_the_checkpoint():
    job = {
        "RUNNER_NAME": "b200-dgxc_00",
        "FRAMEWORK": "sglang",
        "MODEL_PREFIX": "qwen3.5",
        "PRECISION": "fp4",
    }
    found = answer("model", env={**job, "MODEL": "nvidia/Qwen3.5-397B-A17B-NVFP4-V2/"})
    assert found["MODEL_PATH"].endswith("-V2")


def test_the_home_and_the_workspace_start_paths():
    text = config(paths={"hf-cache-dir": "${HOME}/hf", "scratch-dir": "${GITHUB_WORKSPACE}/s"})
    env = {**JOB, "HOME": "/home/ci/", "GITHUB_WORKSPACE": "/ws"}
    assert answer("paths", env=env, config=text) == {"HF_CACHE_DIR": "/home/ci/hf", "SCRATCH_DIR": "/ws/s"}
    resolver("paths", env={**env, "HOME": "home"}, config=text).refused(
        "HOME='home' must be an absolute path"
    )
    resolver("paths", env={**env, "HOME": ""}, config=text).refused("depends on HOME", status=2)


SETTINGS = """\
srtslurm:
  default:
    settings:
      cluster: ${CLUSTER}
      vendor: nvidia
  cluster:a:
    settings:
      vendor: amd
      check:
        attempts: 720
        share: 0.5
        strict: false
        cpus: "16"
        limit: 4:00:00
        nothing:
          for-agents:
            when:
              agentic: true
            value: 1
      commands:
        - IB=${devices} bash ${GITHUB_WORKSPACE}/setup.sh $SLURM_JOB_ID
      memory:
        - when:
            model-prefix: other
          value: 1
        - value:
            - 2
"""


def test_further_keys_of_srtslurm_are_nested_and_typed():
    text = config(values={"devices": "rdma0,rdma1"}) + SETTINGS
    printed = resolver("srtslurm", "--srtctl-root=/s", env={**JOB, "GITHUB_WORKSPACE": "/ws"}, config=text)
    assert yaml.safe_load(printed.out) == {
        "cluster": "a",
        "vendor": "amd",
        "check": {"attempts": 720, "share": 0.5, "strict": False, "cpus": "16", "limit": "4:00:00"},
        "commands": ["IB=rdma0,rdma1 bash /ws/setup.sh $SLURM_JOB_ID"],
        "memory": [2],
        "network_interface": "",
        "srtctl_root": "/s",
        "model_paths": {},
        "containers": {},
    }


@pytest.mark.parametrize("image", ["nvcr.io#nvidia/x:1", "nvcr.io/nvidia/x:1"])
def test_both_spellings_of_the_image_are_aliases(image):
    text = config(srtslurm={"container-aliases": ["${IMAGE}"]})
    printed = resolver("srtslurm", "--srtctl-root=/s", env={**JOB, "IMAGE": image}, config=text)
    aliases = ("nvcr.io#nvidia/x:1", "nvcr.io/nvidia/x:1")
    assert yaml.safe_load(printed.out)["containers"] == dict.fromkeys(aliases, "/sq/nvcr.io_nvidia_x_1.sqsh")


def test_an_image_is_used_if_it_is_present_and_else_pulled(tmp_path):
    text = config(paths={"squash-dir": str(tmp_path)}, images={"import": "if-present"})
    file = write(tmp_path / "org_x_1.sqsh")
    assert answer("image", env=JOB, config=text) == {
        "ENROOT_URI": "docker://org/x:1",
        "IMAGE_IMPORT": "direct",
    }
    write(file, "image")
    assert answer("image", env=JOB, config=text)["SQUASH_FILE"] == str(file)


def test_a_checkpoint_is_known_by_its_hub_name_alone():
    env = {"RUNNER_NAME": "a_0", "MODEL": "org/M"}
    text = config(checkpoints={"M": "/m", "Llama-9": "/l"})
    assert answer("model", env=env, config=text) == {"MODEL_PATH": "/m"}
    resolver("model", env={**env, "MODEL": "org/Lama-9"}, config=text).refused(
        "no checkpoint for MODEL='org/Lama-9'", "did you mean 'Llama-9'?"
    )
    resolver("model", env={**env, "MODEL": "org/m"}, config=text).refused(
        "MODEL='org/m' is in the wrong case"
    )


def test_an_entry_with_only_an_override_refuses_a_job_that_does_not_set_it():
    text = config(checkpoints={"M": {"override": "OWN_PATH"}})
    assert answer("model", env={**JOB, "OWN_PATH": "/own"}, config=text) == {"MODEL_PATH": "/own"}
    resolver("model", env=JOB, config=text).refused("from OWN_PATH alone")


def in_one_shell(bare_path, script, **env):
    line = 'ask() { eval "$("$0" "$@" || echo false)" || exit; }; '
    return execute(BASH, "-c", line + script, ARCHIVE, env={"PATH": bare_path, **env})


def test_an_earlier_answer_is_no_override_but_the_operators_path_is(bare_path):
    job = {"RUNNER_NAME": "b200-nscale-slurm_0", "FRAMEWORK": "dynamo-vllm", "PRECISION": "fp4"}
    script = 'ask model --model-prefix dsv4; ask model --model-prefix kimik3; echo "$MODEL_PATH"'
    kimi = answer("model", env={**job, "MODEL_PREFIX": "kimik3"})
    assert in_one_shell(bare_path, script, **job) == (0, kimi["MODEL_PATH"] + "\n", "")
    assert in_one_shell(bare_path, script, **job, MODEL_PATH="/ops").out == "/ops\n"
    assert in_one_shell(bare_path, script.replace("; ask", "; MODEL_PATH=/ops; ask"), **job).out == "/ops\n"
    assert not any(name.startswith("RESOLVER") for name in kimi)


def test_another_clusters_answer_is_no_override(bare_path):
    script = 'ask cluster --cluster h200-dgxc; ask cluster --cluster gb300-nv; echo "$SLURM_PARTITION"'
    assert in_one_shell(bare_path, script).out == "batch_1\n"
    script = "ask cluster --cluster b200-nb; ask cluster --cluster b200-dgxc --framework tilert"
    assert in_one_shell(bare_path, f'{script}; echo "$UCX_NET_DEVICES"').out.startswith("mlx5")


def test_no_setting_of_an_earlier_job_survives(bare_path):
    script = (
        "for engine in tilert vllm; do ask cluster --cluster b200-dgxc --framework $engine; done; "
        'ask cluster --cluster gb300-nv; echo "$SLURM_PARTITION ${UCX_NET_DEVICES-unset}"'
    )
    assert in_one_shell(bare_path, script).out == "batch_1 unset\n"
