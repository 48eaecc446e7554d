"""`preflight`: the cases, the real recipes, and its properties."""

import json
import re
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from runner_resolver.base.findings import has_errors
from runner_resolver.recipe.edit import changed
from tests.recipe.generated import plan_of, recipes
from tests.support.examples import examples
from tests.support.fleet import CASES, RECIPES, needs_upstream, table
from tests.support.jobs import B300_PORT, MULTI
from tests.support.program import resolver
from tests.support.recipes import REVISION_CASES, REVISIONS, recipe, save

pytestmark = pytest.mark.sample(8)

TOPOLOGIES = table("recipes/topologies.jsonl")
NOT_LAYOUT = ("recipe", "power37", "ok", "refusal", "stage")


@pytest.mark.parametrize("case", table("recipes/cases/cases.tsv"), ids=lambda case: case["file"])
def test_a_case_gets_its_right_verdict(case):
    selector = "" if case["selector"] == "-" else f":{case['selector']}"
    outcome = resolver("preflight", f"{CASES / case['file']}{selector}")
    if case["right_verdict"] == "accept":
        assert (outcome.status, outcome.err) == (0, "")
    else:
        outcome.refused(f"{case['file']}:")
        assert outcome.out == ""


@pytest.mark.parametrize("case", table("recipes/revision-cases/cases.tsv"), ids=lambda case: case["file"])
def test_only_what_no_revision_can_run_is_refused(case):
    flags = case["flags_beside_any_revision"].split()
    outcome = resolver("preflight", REVISION_CASES / case["file"], "--any-revision", "--format=json", *flags)
    assert outcome.status == int(case["right_verdict"] == "refuse")
    assert "did you mean" not in outcome.err
    if outcome.status == 0:
        assert ("warning:" in outcome.err) == ("; warn" in case["why"] or case["why"].startswith("warn"))
    if "two nodes" in case["why"]:
        assert outcome.json["total_nodes"] == 2


def real_keys(revision):
    """Yield each key that a revision has, with the engine that it is for."""
    for section, names in revision["recipe_keys"].items():
        for engine, keys in names.items() if isinstance(names, dict) else [("sglang", names or [None])]:
            yield from ((engine, section, key) for key in keys if not str(key).startswith("_"))


def test_no_key_of_a_real_revision_is_called_unknown():
    for engine, section, key in {found for revision in REVISIONS.values() for found in real_keys(revision)}:
        data = changed({"backend": {"type": engine}}, [section, key] if key else [section], {})
        assert "unknown-key" not in {finding.rule for finding in plan_of(data).findings}, (section, key)


@pytest.mark.parametrize("form", ["text", "json"])
def test_for_any_revision_no_port_is_shown(form):
    path = CASES / "good_sglang_power_dedicated.yaml"
    ports = r"\b(7500|6100|7200|28000|30000)\b"
    assert re.search(ports, resolver("preflight", path, f"--format={form}").out)
    assert not re.search(ports, resolver("preflight", path, f"--format={form}", "--any-revision").out)


@pytest.mark.parametrize(
    ("case", "status"),
    [("bad_exporter_on_system_port", 0), ("bad_kv_port_overflow", 0), ("bad_fixed_bootstrap_port_shared", 1)],
)
def test_for_any_revision_only_a_port_that_the_recipe_fixes_is_refused(case, status):
    outcome = resolver("preflight", CASES / f"{case}.yaml", "--any-revision")
    assert (outcome.status, "with the pinned producer" in outcome.err) == (status, not status)


@needs_upstream
@pytest.mark.parametrize("row", TOPOLOGIES, ids=lambda row: f"{row['recipe']}:{row['selector']}")
@pytest.mark.long
def test_a_real_recipes_layout_is_reproduced(row):
    argument = f"{RECIPES / row['recipe']}" + (f":{row['selector']}" if row["selector"] else "")
    outcome = resolver("preflight", argument, "--format=json")
    layout = {key: value for key, value in row.items() if key not in NOT_LAYOUT}
    assert {key: outcome.json.get(key) for key in layout} == layout
    # An unknown key only warns here, so such a row is refused only for a fault besides.
    if "unknown key" not in row.get("refusal", ""):
        assert (outcome.json["ok"], outcome.status) == (row["ok"], int(not row["ok"]))
    assert resolver("preflight", argument, "--any-revision").status == int("roles" not in row)


def check(tmp_path, data, *flags, **env):
    return resolver("preflight", save(tmp_path / "a.yaml", data), *flags, env=env)


def test_the_map_shows_each_node():
    lines = resolver("preflight", CASES / "good_sglang_power_dedicated.yaml").out.splitlines()
    assert "sglang, 4 nodes, 4 processes" in lines[0]
    assert [line for line in lines if line.startswith(("node", "infra"))][1:] == [
        "node 0",
        "node 1",
        "node 2",
    ]
    assert lines[4].split()[:7] == ["GPU", "4-7", "prefill", "worker", "1", "rank", "0"]


def test_a_refusal_names_the_worker_the_line_and_what_would_fit():
    path = CASES / "bad_too_few_nodes.yaml"
    line = 1 + next(n for n, text in enumerate(path.read_text().splitlines()) if "decode_workers" in text)
    resolver("preflight", path).refused(
        f"{path}:{line}: error: decode worker 1", "decode_workers: 1 would fit"
    )


def test_each_variant_of_an_override_file_is_checked():
    lines = resolver("preflight", CASES / "good_overrides.yaml", "--format=json").out.splitlines()
    assert [(plan["selector"], plan["total_nodes"]) for plan in map(json.loads, lines)] == [
        ("override_half", 2),
        ("zip_override_scale[0]", 2),
        ("zip_override_scale[1]", 3),
    ]


def test_an_unknown_key_only_warns_with_a_suggestion(tmp_path):
    outcome = check(tmp_path, recipe({"benchmark.concurencies": [1]}))
    assert outcome.status == 0
    assert (
        "warning: benchmark.concurencies is not a key that we know; did you mean 'concurrencies'?"
        in outcome.err
    )


@pytest.mark.parametrize(
    ("key", "value", "phrase"),
    [
        ("resources.gpus_per_node", None, "may not be empty"),
        ("environment.A", None, "may not be empty"),
        ("environment.A", 1, "quote it"),
        ("backend.type", "", "is unknown"),
        ("benchmark.concurrencies", "4,8", "as [4, 8] or 4x8"),
        ("benchmark.concurrencies", 4, "must be a list or text"),
        ("backend.sglang_config.decode.tp-size", 16, "has 8 GPUs, but its engine uses TP 16"),
        ("srun_options.mem", 0, "quote it"),
        ("roles", {}, "the recipe lacks `schema: 2`"),
        ("benchmark.isl", -5, "cannot be negative"),
        ("backend.sglang_config.prefill.disaggregation-bootstrap-port", 99999, "not 1 to 65535"),
        ("resources.prefill_workers", 0, "must be 1 or more"),
    ],
)
def test_a_value_that_cannot_work_is_refused(tmp_path, key, value, phrase):
    check(tmp_path, changed(recipe(), key.split("."), value)).refused(phrase)


def test_a_rule_of_the_pinned_revision_only_warns_for_any_revision():
    outcome = resolver("preflight", CASES / "bad_vllm_tp_with_per_gpu_dp.yaml", "--any-revision")
    assert outcome.status == 0
    assert "some revisions of srt-slurm allow it" in outcome.err


@pytest.mark.parametrize(("required", "status", "severity"), [(False, 0, "warning"), (True, 1, "error")])
def test_idle_gpus_warn_and_are_refused_when_power_is_required(tmp_path, required, status, severity):
    half = {"resources.gpus_per_prefill": 4, "backend.sglang_config.prefill.tp-size": 4}
    outcome = check(tmp_path, recipe({**half, "telemetry.required": required}, B300_PORT))
    assert outcome.status == status
    assert f"{severity}: GPUs 4-7 of node 0 have no worker" in outcome.err


@pytest.mark.parametrize(
    ("changes", "env", "status", "phrase"),
    [
        ({}, {}, 0, ""),
        ({"model.path": "/any/where"}, {}, 0, "[alias-unused]"),
        ({"model.path": "deepseek-v4"}, {}, 1, "did you mean 'deepseek-v4-pro'?"),
        (
            {"model.container": "lmsysorg/sglang:v2"},
            {},
            1,
            "error: model.container is 'lmsysorg/sglang:v2'",
        ),
        ({}, {"RUNNER_NAME": "gb300-nv_0"}, 1, "the nodes of gb300-nv have 4"),
    ],
)
def test_a_recipe_is_checked_against_its_job(tmp_path, changes, env, status, phrase):
    outcome = check(tmp_path, recipe(changes), **{**MULTI, **env})
    assert outcome.status == status
    assert phrase in outcome.err if phrase else not outcome.err


@examples(100)
@given(recipes())
def test_an_accepted_recipe_gives_no_gpu_and_no_port_two_owners(data):
    plan = plan_of(data)
    assume(not has_errors(plan.findings))
    gpus = Counter((process.node, gpu) for process in plan.processes for gpu in process.gpus)
    ports = Counter((item.node, port) for item in plan.opened for port in item.ports)
    assert set(gpus.values()) == set(ports.values()) == {1}
    given = data["resources"]
    assert len(gpus) == sum(
        given[key] * given[f"gpus_per_{key[:-8]}"]
        for key in given
        if key[-8:] == "_workers" and key != "spread_workers"
    )
    assert all(node < plan.resources.worker_nodes and gpu < given["gpus_per_node"] for node, gpu in gpus)


@examples(20)
@given(recipes(), st.integers(10**9, 10**18))
def test_a_billion_workers_are_refused_without_being_laid_out(data, workers):
    role = "agg" if "agg_nodes" in data["resources"] else "decode"
    data["resources"] |= {f"{role}_workers": workers, f"{role}_nodes": 4 * workers}
    plan = plan_of(data)
    assert has_errors(plan.findings)
    assert not plan.processes


@pytest.mark.long
def test_a_billion_workers_are_refused_for_any_revision():
    counts = {"resources.decode_workers": 10**9, "resources.decode_nodes": 10**9}
    [refusal] = [finding for finding in plan_of(recipe(counts), True).findings if finding.severity == "error"]
    assert "needs sys port 65536" in refusal.message
