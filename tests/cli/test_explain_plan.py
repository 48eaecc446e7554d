"""`explain` of a whole plan."""

import re

import pytest

from tests.support.checkouts import checkout
from tests.support.jobs import MULTI, SINGLE
from tests.support.program import resolver


@pytest.mark.parametrize(
    ("job", "told", "written"),
    [
        (MULTI, "srt::use NVIDIA/srt-slurm c180328b", "dsv4/*/dynamo-sglang/*) srt::use"),
        (MULTI, "/usr/local/ucx: /opt/ucx-no-ud", "/usr/local/ucx: ${ucx-dir}"),
        (MULTI, "use-exclusive-sbatch-directive: true", "use-exclusive-sbatch-directive: true"),
        (SINGLE, "single::mount /mnt/vast/gharunner/hf-hub-cache", "single::mount_hf_cache"),
    ],
)
def test_each_part_is_told_with_the_line_that_decided_it(tmp_path, job, told, written):
    outcome = resolver("explain", env={**job, "GITHUB_WORKSPACE": checkout(tmp_path)})
    assert outcome.status == 0, outcome
    [(name, line)] = re.findall(
        rf"(?m)^  (\S+):(\d+) +{re.escape(told)}", outcome.out.partition("\nplan\n")[2]
    )
    path = tmp_path / ("runners" if name.endswith(".sh") else "configs") / name
    assert written in path.read_text().splitlines()[int(line) - 1]


def test_a_refused_plan_fails_only_where_it_was_asked_for(tmp_path):
    env = {**SINGLE, "TP": "16", "GITHUB_WORKSPACE": checkout(tmp_path)}
    for words, status in (([], 0), (["plan"], 1)):
        outcome = resolver("explain", *words, env=env)
        assert outcome.status == status
        assert re.search(r"=> refused: launch_h200-cw.sh:\d+: a node of h200-cw has 8 GPUs", outcome.out)


def test_srtslurm_can_be_explained_without_a_launcher():
    assert "=> default_partition=batch_1" in resolver("explain", "srtslurm", env=MULTI).out
