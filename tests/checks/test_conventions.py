"""`audit` holds scripts and recipes to the config's `conventions`."""

from textwrap import indent

import pytest

from tests.support.checkouts import SINGLE_SCRIPT, checkout, multi_node, single_node
from tests.support.program import fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE, in_schema_2, recipe, save

pytestmark = pytest.mark.sample(8)

FLAGS = "backend.sglang_config"


def config_with(*lines, name="habit"):
    entry = indent("\n".join(["severity: error", "why: It matters.", *lines]), "    ")
    return fleet_text().replace("\nconventions:\n", f"\nconventions:\n  {name}:\n{entry}\n")


def audit(folder):
    found = resolver("audit", folder / "configs/toy-master.yaml", "--format=json").json["findings"]
    return [one for one in found if one["rule"] == "habit"]


@pytest.mark.parametrize(
    ("text", "is_code"),
    [
        ("serve --flag", True),
        ("serve \\\r\n  --flag\r\n", True),
        ("# serve --flag", False),
        ("serve # it's without --flag", False),
        ("serve;# --flag", False),
        ("serve `# --flag` --other", False),
        ("serve `# other` --flag", True),
        ("serve 'a # b' \"c # d\" --flag", True),
        ("serve $# ${#a} \\# --flag", True),
    ],
)
@pytest.mark.parametrize("demand", ["script-has", "script-lacks"])
@pytest.mark.long
def test_comments_do_not_count(tmp_path, demand, text, is_code):
    write(checkout(tmp_path, config_with(f"{demand}: --flag"), one=single_node()) / SINGLE_SCRIPT, text)
    assert len(audit(tmp_path)) == (is_code == (demand == "script-lacks"))


def test_a_script_is_told_once_with_its_line_and_the_reason(tmp_path):
    checkout(tmp_path, config_with("script-lacks: --flag"), one=single_node(), two=single_node(tp=4))
    script = write(tmp_path / SINGLE_SCRIPT, "true\nserve --flag\n")
    finding = {"severity": "error", "rule": "habit", "message": "it has --flag. It matters."}
    assert audit(tmp_path) == [{**finding, "path": str(script), "line": 2, "subject": SINGLE_SCRIPT}]


@pytest.mark.parametrize(("sourced", "findings"), [("shared.sh", 0), ("../../benchmark_lib.sh", 1)])
def test_what_a_script_sources_counts_only_from_its_own_folder(tmp_path, sourced, findings):
    checkout(tmp_path, config_with("script-has:", "  - --one", "  - --other"), one=single_node())
    script = write(tmp_path / SINGLE_SCRIPT, f'source "$(dirname "$0")/{sourced}"\n')
    write(script.parent / sourced, "serve --other\n")
    assert len(audit(tmp_path)) == findings


@pytest.mark.parametrize(
    ("when", "findings"), [("framework: sglang", 1), ("framework: vllm", 0), ("eval-only: true", 1)]
)
def test_a_convention_is_for_the_jobs_that_fit(tmp_path, when, findings):
    checkout(tmp_path, config_with("when:", f"  {when}", "script-has: --flag"), one=single_node())
    assert len(audit(tmp_path)) == findings


def test_a_condition_that_cannot_be_decided_is_not_passed(tmp_path):
    checkout(tmp_path, config_with("when:", "  precision: FP8", "script-has: --flag"), one=single_node())
    [found] = audit(tmp_path)
    assert (found["severity"], "wrong case" in found["message"]) == ("not checkable", True)


@pytest.mark.parametrize("spelt", [dict, in_schema_2])
@pytest.mark.parametrize(
    ("lines", "changes", "written"),
    [
        (["recipe-lacks: roles.*.args.a-flag"], {f"{FLAGS}.decode.a_flag": 0}, "a_flag: 0"),
        (["recipe-lacks: roles.*.args.a-flag"], {f"{FLAGS}.decode.a-flag": False}, None),
        (["recipe-lacks: roles.prefill.args.a-flag"], {f"{FLAGS}.decode.a-flag": True}, None),
        ([f"recipe-lacks: {FLAGS}.decode.a-flag"], {f"{FLAGS}.decode.a-flag": True}, "a-flag: true"),
        (["recipe-lacks: dynamo.install"], {"dynamo.install": False}, "install: false"),
        (["recipe-lacks: name", "frontend: dynamo", "engine: sglang"], {}, "name: toy"),
        (["recipe-lacks: name", "frontend: dynamo"], {"frontend.type": "sglang"}, None),
        (["recipe-lacks: name", "engine: vllm"], {}, None),
    ],
)
def test_a_recipe_must_lack_a_key(tmp_path, spelt, lines, changes, written):
    checkout(tmp_path, config_with(*lines), many=multi_node("recipes/toy.yaml", "recipes/toy.yaml"))
    text = save(tmp_path / IN_WORKSPACE / "toy.yaml", spelt(recipe(changes))).read_text().splitlines()
    assert [text[one["line"] - 1].strip() for one in audit(tmp_path)] == ([written] if written else [])


def test_without_a_plan_only_recipes_are_held_to_conventions(tmp_path):
    checkout(tmp_path, config_with("recipe-lacks: name", "script-has: --flag"))
    for launcher in (tmp_path / "runners").glob("launch_*.sh"):
        write(launcher, "salloc\n")
    assert [one["subject"] for one in audit(tmp_path)] == ["recipes/toy.yaml"]


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        (config_with("script-has: x", name="gpu-count"), "a built-in rule has this name"),
        (config_with(), "demands nothing"),
        (config_with("script-has: x", "engine: vllm"), "it needs 'recipe-lacks'"),
        (config_with("recipe-lacks: backend.*.x"), "with * only as in roles.*.KEY"),
        (config_with("script-has: x", "when:", "  framework: sglnag"), "did you mean 'sglang'?"),
    ],
    ids=["name", "idle", "engine", "star", "when"],
)
def test_a_convention_that_cannot_work_is_refused(tmp_path, config, problem):
    outcome = resolver("validate", write(tmp_path / "runners.yaml", config))
    assert outcome.status != 0
    assert problem in outcome.out + outcome.err


@pytest.mark.long
def test_diff_sees_no_other_answer_in_another_convention(tmp_path):
    old = write(tmp_path / "old.yaml", fleet_text())
    new = write(tmp_path / "new.yaml", config_with("script-has: --flag"))
    assert resolver("diff", old, new) == resolver("diff", old, write(new, fleet_text() + "\n"))
