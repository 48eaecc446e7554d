"""`paths`, `image`, `cluster` and `srtslurm`, beyond what the tables show."""

import pytest
import yaml

from tests.support.jobs import MULTI
from tests.support.program import answer, resolver

DIGEST = "ab" * 32
SITE = """
labels:
  cluster:a:
    - a_0
paths:
  cluster:a:
    hf-cache-dir: /cache
    traces-dir: ${hf-cache-dir}/traces
"""


def test_plain_lines_and_a_directory_of_the_sites_own():
    assert answer("paths", "--cluster=a", config=SITE) == {
        "HF_CACHE_DIR": "/cache",
        "TRACES_DIR": "/cache/traces",
    }


def test_a_missing_directory_lists_those_that_exist_and_prints_nothing():
    outcome = resolver("paths", "squash-dir", "--cluster=a", config=SITE)
    outcome.refused("no directory 'squash-dir'", "hf-cache-dir, traces-dir")
    assert outcome.out == ""


@pytest.mark.parametrize(
    "path", ["/a,b", "/a:b", "/a b", "/a'b", '/a"b', "/a\\b", "/a`b", "/a$b", "/a\nb", "a"]
)
def test_an_override_that_cannot_be_mounted_is_refused(path):
    resolver("paths", "--cluster=h200-dgxc", env={"HF_HUB_CACHE_MOUNT": path}).refused("HF_HUB_CACHE_MOUNT")
    if path.startswith("/"):
        env = {**MULTI, "MODEL_PATH": path}
        resolver("srtslurm", "--srtctl-root=/s", env=env).refused("MODEL_PATH", "pyxis cannot escape")


@pytest.mark.parametrize(
    ("spellings", "uri"),
    [
        (["nvcr.io/a/b:1", "nvcr.io#a/b:1", "docker://nvcr.io#a/b:1"], "nvcr.io#a/b:1"),
        (["docker.io/a/b:1", "a/b:1"], "a/b:1"),
        (["localhost:5000/b"], "localhost:5000#b"),
        ([f"quay.io/a/b:v1@sha256:{DIGEST}", f"quay.io#a/b:sha256:{DIGEST}"], f"quay.io#a/b:sha256:{DIGEST}"),
    ],
)
def test_each_spelling_of_an_image_gives_one_uri(spellings, uri):
    assert {answer("image", text, "--cluster=gb300-nv")["ENROOT_URI"] for text in spellings} == {
        f"docker://{uri}"
    }


@pytest.mark.parametrize(
    "text", ["../x", "/x", "a//b", "a/B:1", "a:", "a b", "#a", "a@sha256:12", "a:1:2", "a" * 300]
)
def test_a_malformed_image_is_refused_by_name(text):
    resolver("image", text, "--cluster=gb300-nv").refused(repr(text))


def test_a_clusters_settings():
    env = {
        "RUNNER_NAME": "b200-dgxc_00",
        "SLURM_PARTITION": "other",
        "SALLOC_TIME_LIMIT": "30",
        "GPU_COUNT": "2",
    }
    wanted = {"SLURM_PARTITION": "other", "SLURM_ACCOUNT": "benchmark", "CLUSTER_TIME_LIMIT": "30"}
    assert answer("cluster", env=env).items() >= {**wanted, "CLUSTER_GRES": "gpu:2"}.items()
    gb200 = answer("cluster", "--cluster=gb200-nv", env=env)
    assert (gb200["SLURM_PARTITION"], gb200["CLUSTER_ARCH"], gb200["CLUSTER_GPUS_PER_NODE"]) == (
        "batch",
        "aarch64",
        "4",
    )


@pytest.mark.parametrize("text", ["4:00:00", "no", "0123", "1e3", "null", "a: b # c", "2026-12-25"])
def test_srtslurm_quotes_what_yaml_would_retype(text):
    env = {**MULTI, "RUNNER_NAME": "b200-dgxc-slurm_7", "FRAMEWORK": "dynamo-vllm", "SLURM_ACCOUNT": text}
    data = yaml.safe_load(resolver("srtslurm", "--srtctl-root=/s", env=env).out)
    assert (data["default_account"], data["default_time_limit"]) == (text, "4:00:00")
