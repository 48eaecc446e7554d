"""`audit`."""

import pytest

from tests.support.fleet import MASTERS, RECIPES, REPO, needs_upstream, table
from tests.support.jobs import B300_PORT
from tests.support.program import resolver, write
from tests.support.recipes import benchmark, recipe, save

pytestmark = pytest.mark.sample(8)

LAUNCHERS = ("--launchers", REPO / "runners")


@pytest.fixture(scope="module")
def real():
    """The subjects of each rule, on InferenceX's own files."""
    outcome = resolver("audit", *MASTERS, "--recipes", RECIPES, *LAUNCHERS, "--format=json")
    assert outcome.status == 1
    found = {}
    for finding in outcome.json["findings"]:
        found.setdefault(finding["rule"], set()).add(finding["subject"].split()[0])
    return found


@needs_upstream
@pytest.mark.long
@pytest.mark.xdist_group("real audit")
class TestTheRealFleet:
    def test_a_recipe_that_bypasses_the_alias(self, real):
        assert real["alias-unused"] == {"glm5.2-fp8-h200-dynamo-sglang-agentic-mtp-2p2d"}

    def test_a_recipe_with_another_container(self, real):
        assert real["container"] == {f"dsv4-fp4-gb200-dynamo-vllm-mtp2{end}" for end in ("", "-nosynthetic")}

    def test_deleted_recipes(self, real):
        assert "dsv4-fp4-gb300-dynamo-vllm-agentic" in real["recipe-not-here"]

    def test_the_inventorys_drift(self, real):
        assert len(real["undeclared-label"]) == 8
        assert real["no-launcher"] == {"b300-cw", "mi300x-tw"}
        assert real["no-runner"] == {"h100-cr", "mi325x-tw"}
        assert real["no-hardware"] == {"cluster:b300-cw"}
        assert real["no-cluster-label"] == {"b200-cw", "b200-nb", "b200-dgxc-slurm", "h200-nb", "mi355x-amds"}

    def test_every_job_has_its_model_and_its_lane(self, real):
        wrong = {"unmapped-model", "wrong-checkpoint", "model-alias", "outside-lane", "unreadable"}
        assert not real.keys() & wrong

    def test_idle_gpus(self, real):
        rows = table("recipes/topologies.jsonl")
        assert real["idle-gpus"] == {
            f"recipes/{r['recipe']}" for r in rows if "idle_gpus_power" in r.get("notes", ())
        }


@pytest.fixture
def audit(tmp_path):
    """Audits one config, with the baseline of a good one."""

    def run(*flags, data=None, **fields):
        save(tmp_path / "recipes/toy.yaml", data or recipe())
        master = save(
            tmp_path / "master.yaml", {"toy": benchmark(fields.pop("file", "recipes/toy.yaml"), **fields)}
        )
        return resolver("audit", master, "--recipes", tmp_path / "recipes", *LAUNCHERS, *flags)

    baseline = tmp_path / "baseline"
    assert run("--write-baseline", baseline).status == 0
    return lambda *flags, **options: run("--baseline", baseline, *flags, **options)


@pytest.mark.parametrize(
    ("options", "severity", "rule"),
    [
        ({"runner": "b3000"}, "error", "undeclared-label"),
        ({"model_prefix": "llama9"}, "error", "unmapped-model"),
        ({"model": "deepseek-ai/DeepSeek-V4-Flash"}, "error", "wrong-checkpoint"),
        ({"data": recipe({"model.path": "other"})}, "error", "model-alias"),
        ({"data": recipe({"model.container": "a/b:2"})}, "error", "container"),
        ({"data": recipe(port=B300_PORT), "scenario": "agentic-coding"}, "error", "outside-lane"),
        ({"data": recipe({"benchmark.isl": None})}, "error", "benchmark"),
        ({"file": "recipes/gone.yaml"}, "not checkable", "recipe-not-here"),
    ],
)
def test_a_mistake_is_found_beside_a_baseline(audit, options, severity, rule):
    outcome = audit("--format=json", **options)
    assert (severity, rule) in [
        (finding["severity"], finding["rule"]) for finding in outcome.json["findings"]
    ]
    assert outcome.status == int(severity == "error")


def test_a_config_is_checked_on_every_cluster_that_its_label_reaches(tmp_path):
    config = """
    labels:
      both:
        - a_0
        - b_0
      cluster:a:
        - a_0
      cluster:b:
        - b_0
    power:
      cluster:a:
        producer-url: https://example.com/srt-slurm.git
        producer-commit: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
        exporter-image: a/exporter:1
        exporter-port: 9401
        lanes:
          - when:
              model-prefix: dvs4
    models:
      cluster:a:
        default:
          dsv4:
            fp4:
              model-paths:
                - /models/DeepSeek-V4-Pro
              model-name: x
          old:
            fp4:
              fallback: /old
    """
    master = save(tmp_path / "master.yaml", {"toy": benchmark(runner="both")})
    outcome = resolver("audit", master, "--recipes", tmp_path, "--format=json", config=config)
    found = {(finding["rule"], finding["subject"]) for finding in outcome.json["findings"]}
    assert {item for item in found if item[0].startswith(("unmapped", "unused"))} == {
        ("unmapped-model", "toy on b"),
        ("unused-entry", "a default.old.fp4"),
        ("unused-entry", "a lanes[0]"),
    }


def test_github_gets_an_annotation_on_the_line(audit, tmp_path):
    outcome = audit("--format=github", runner="x\n::error::y")
    [line] = [line for line in outcome.out.splitlines() if line.startswith("::error")]
    number = 1 + next(
        n for n, text in enumerate((tmp_path / "master.yaml").read_text().split("\n")) if "runner:" in text
    )
    assert line.startswith(f"::error file={tmp_path}/master.yaml,line={number},title=undeclared-label::")


def test_a_baseline_line_that_is_no_longer_found_is_told(audit, tmp_path):
    write(tmp_path / "baseline", (tmp_path / "baseline").read_text() + "error: container: gone\n")
    assert "'error: container: gone' is no longer found" in audit().err
