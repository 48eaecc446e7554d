"""With `--srt-slurm`, the job's own revision decides what only some revisions refuse."""

import os

import pytest

from runner_resolver.plan.plan import Origin, Revision
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.report import OwnRevision
from runner_resolver.recipe.variants import select
from runner_resolver.srtctl.clone import Clone
from tests.support.checkouts import checkout, commit_all, git, multi_node, replace
from tests.support.jobs import B300_REF
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

pytestmark = pytest.mark.sample(8)

SRT_SLURM = os.environ.get("SRT_SLURM_CLONE")
SCHEMA = """\
Engine = Sglang | Vllm
class Sglang:
    type: Literal["sglang"]
    novel: int = 0
class Vllm:
    type: Literal["vllm"]
    of_vllm: int = 0
class Benchmark:
    novel: int = 0
class Slurm(Base):
    pass
class SrtConfig:
    backend: Annotated[Engine, Field()]
    benchmark: Benchmark | None = None
    model: Model
    slurm: Slurm
class Model:
    path: str
lock = data.pop("lock", None)
"""


def vllm(nodes, workers=1, **flags):
    resources = {"gpu_type": "b300", "gpus_per_node": 8, "agg_nodes": nodes, "agg_workers": workers}
    flags = {"tensor-parallel-size": nodes * 8 // workers} | flags
    return {"resources": resources, "backend": {"type": "vllm", "vllm_config": {"aggregated": flags}}}


DIRECT = {"frontend": {"type": "vllm", "enable_multiple_frontends": False}}
TWO_NODES = vllm(2) | DIRECT
ONE_NODE_ONLY = 'raise ValueError("it supports single-node aggregate jobs only")\n'


def audit(folder, changes, source=SCHEMA, *flags, edit=""):
    write(folder / "srt-slurm/src/srtctl/core/schema.py", source)
    commit_all(folder / "srt-slurm")
    git(folder / "srt-slurm", "tag", "--force", "v1.0.1")
    top = checkout(folder / "top", toy=multi_node("recipes/toy.yaml"))
    save(top / IN_WORKSPACE / "toy.yaml", recipe(changes))
    replace(top / "runners/launch_b300-nv.sh", B300_REF, "v1.0.1")
    replace(top / "runners/launch_b300-nv.sh", "srt::run", f"{edit}\nsrt::run")
    flags = ("--workspace", top, "--key=toy", "--srt-slurm", folder / "srt-slurm", *flags)
    found = resolver("audit", "--format=json", *flags).json["findings"]
    assert not [one for one in found if "some revisions" in one["message"]]
    return [(one["severity"], one["rule"]) for one in found if one["rule"] != "row-label"]


@pytest.mark.parametrize(
    ("key", "severity"),
    [
        ("benchmark.novel", None),
        ("backend.novel", None),
        ("model.novel", "error"),
        ("backend.of_vllm", "error"),
        ("slurm.novel", "not checkable"),
        ("lock", "not checkable"),
    ],
)
def test_a_key_that_we_do_not_know_is_looked_for_in_its_section(tmp_path, key, severity):
    assert audit(tmp_path, {key: 1}) == ([(severity, "unknown-key")] if severity else [])


@pytest.mark.parametrize(
    ("source", "edit", "expected"),
    [
        (SCHEMA, "", []),
        (SCHEMA + ONE_NODE_ONLY, "", [("error", "frontend")]),
        (SCHEMA + ONE_NODE_ONLY, "srt::after_clone true", [("not checkable", "frontend")]),
        ("import elsewhere\n", "", [("not checkable", "frontend")]),
    ],
    ids=["allowed", "refused", "edited", "moved"],
)
def test_a_limit_holds_where_the_revision_has_it(tmp_path, source, edit, expected):
    assert audit(tmp_path, TWO_NODES, source, edit=edit) == expected


def test_a_baseline_that_has_the_warning_accepts_the_error(tmp_path):
    baseline = write(tmp_path / "baseline", "warning: unknown-key: recipes/toy.yaml\n")
    assert audit(tmp_path, {"model.novel": 1}, SCHEMA, "--baseline", baseline) == []


SPLIT_RANKS = vllm(1, **{"tensor-parallel-size": 4, "data-parallel-size": 2})


@pytest.mark.skipif(not SRT_SLURM, reason="SRT_SLURM_CLONE does not name a git clone")
@pytest.mark.parametrize(
    ("changes", "rule", "refuses", "allows"),
    [
        (TWO_NODES, "frontend", "v1.0.38", "v1.0.53"),
        (vllm(1, workers=2) | DIRECT, "frontend", "v1.0.53", "v1.0.38"),
        (SPLIT_RANKS, "dp-with-tp", "v1.0.67", "v1.0.68"),
        (SPLIT_RANKS | {"backend.dp_launch_mode": "per_node"}, "dp-with-tp", "v1.0.53", "v1.0.66"),
        (SPLIT_RANKS | {"backend.dp_launch_mode": "per_gpu"}, "dp-with-tp", "v1.0.68", None),
        ({"benchmark.aiperf_server_metrics": True}, "unknown-key", "v1.0.53", None),
        ({"backend.dp_launch_mode": "per_gpu"}, "unknown-key", "v1.0.53", None),
    ],
)
def test_the_real_revisions(tmp_path, changes, rule, refuses, allows):
    [read] = select(Document(str(save(tmp_path / "toy.yaml", recipe(changes)))), None)

    def found(ref):
        revision = Revision("https://github.com/NVIDIA/srt-slurm.git", ref, None, Origin("", None))
        own = OwnRevision(ref, Clone(SRT_SLURM).source(revision), is_edited=False)
        return [(one.severity, one.rule) for one in preflight(read, True, 8, own).findings]

    assert found(refuses) == [("error", rule)]
    assert allows is None or found(allows) == []
