"""docs/own-cluster.md is followed as written, from the tarball alone, on the real Slurm."""

import pytest

from tests.archive.tarball import make_dist
from tests.support.checkpoints import CONFIG, checkpoint
from tests.support.fleet import REPO
from tests.support.machine import BASH
from tests.support.program import execute
from tests.support.site import Site
from tests.support.slurm import on_slurm, require_containers
from tests.test_docs import blocks

pytestmark = [on_slurm, pytest.mark.long]

PATH, JOBS, ONE_NODE, TWO_NODES, CHECK = blocks((REPO / "docs/own-cluster.md").read_text(), "sh")
# What the page's reader would not have in their shell.
OURS = ("RESOLVER", "RESOLVER_CONFIG", "GITHUB_WORKSPACE", "RESULT_FILENAME")
BENCHMARK = (
    "mkdir $logs/sa-bench_isl_1024_osl_1024\n"
    "echo {} > $logs/sa-bench_isl_1024_osl_1024/results_concurrency_8_gpus_8_ctx_4_gen_4.json"
)


def test_the_page_leads_to_two_results_and_a_check(sandbox, slurm, tmp_path):
    require_containers()
    site, folder = Site(sandbox, slurm), sandbox.workspace
    site.serve_srt_slurm("https://github.com/NVIDIA/srt-slurm.git", "v1.0.53", "v1.0.53", BENCHMARK)
    env = {name: value for name, value in site.env.items() if name not in OURS}
    env |= {"TARBALL": make_dist(tmp_path / "release"), "SOURCE": checkpoint(tmp_path / "weights")}

    def follow(script, status=0):
        outcome = execute(BASH, "-ec", script, env=env, cwd=folder, timeout=600)
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    assert follow(PATH).out == f"{env['HOME']}/models/Qwen3-8B\n"
    assert "warning" not in follow(JOBS).err
    assert "warning" not in follow(ONE_NODE).err
    assert [path.read_text() for path in folder.glob("qwen_*.json")] == [CONFIG]
    assert "warning" not in follow(TWO_NODES).err
    assert list(folder.glob("qwen_*_gpus_8_ctx_4_gen_4.json"))
    assert "labelled isl 1024, but the recipe runs 8192" in follow(CHECK, status=1).out
