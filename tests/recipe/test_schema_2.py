"""Recipes of schema 2, and fragments."""

import pytest
from hypothesis import given

from runner_resolver.recipe.edit import REMOVE, changed
from tests.recipe.generated import plan_of, recipes
from tests.support.examples import examples
from tests.support.fleet import UPSTREAM
from tests.support.jobs import B300_PORT, MULTI
from tests.support.program import resolver
from tests.support.recipes import in_schema_2, load, recipe, save

LATER = UPSTREAM.parent / "later/recipes"


def later(changes=(), port=None):
    data = in_schema_2(recipe(port=port))
    for key, value in dict(changes).items():
        data = changed(data, key.split("."), REMOVE if value is None else value)
    return data


def check(tmp_path, data, *flags, **env):
    return resolver("preflight", save(tmp_path / "a.yaml", data), *flags, env=env)


def outline(verdict):
    """Return the layout and the rules that refuse, which no spelling is part of."""
    layout = {
        key: value for key, value in verdict.as_json().items() if key not in ("schema", "findings", "refusal")
    }
    return layout, sorted(finding.rule for finding in verdict.findings if finding.severity == "error")


@examples(200)
@given(recipes())
def test_a_recipe_gets_the_same_layout_and_verdict_in_both_schemas(old):
    assert outline(plan_of(in_schema_2(old), any_revision=True)) == outline(plan_of(old, any_revision=True))


@examples(30)
@given(recipes())
def test_schema_2_shows_only_the_ports_that_it_shares_with_the_producer(old):
    for ours, theirs in zip(plan_of(in_schema_2(old)).processes, plan_of(old).processes):
        assert ours.ports == {kind: port for kind, port in theirs.ports.items() if port < 20000}


@pytest.mark.parametrize(
    ("changes", "key", "phrase"),
    [
        (
            {"roles.decode.workers": 2, "roles.decode.gpus": 8},
            "workers: 2",
            "roles.decode.workers: 1 would fit",
        ),
        ({"roles.decode.args.tp-size": 16}, "args", "its engine uses TP 16"),
        ({"roles.decode.workers": None}, "decode", "roles.decode.workers must be 1 or more"),
        ({"roles.decode.nodes": 0}, "nodes: 0", "or colocate to share"),
        ({"roles.decode.nodes": "colocate"}, "prefill", "colocate needs roles.prefill.gpus"),
        ({"roles.prefill.nodes": "colocate"}, "colocate", "only decode can colocate"),
        ({"roles.prefill.env.A": 1}, "A: 1", "roles.prefill.env.A is 1, but must be text"),
        ({"roles.agg.nodes": 3}, "nodes: 3", "roles.agg.nodes stands beside roles.prefill.nodes"),
        ({"roles.encode": {}}, "encode", "'encode' is no role"),
        ({"roles.decode.engine": "vllm"}, "vllm", "give the engine once, or on every role"),
        ({"roles.decode.gpu_indices": [0, 0]}, "gpu_indices", "8 GPUs of its own"),
        ({"engine": "sglnag"}, "sglnag", "engine 'sglnag' is unknown"),
        ({"backend.type": "sglang"}, "backend", "schema 2 has no backend; write engine"),
        ({"resources.decode_nodes": 1}, "decode_nodes", "write roles.decode.nodes"),
        ({"model.path": None}, "model", "model.path is missing"),
        ({"telemetry.provider": "dcgm-power"}, "provider", "schema 2 has no telemetry.provider"),
        ({"telemetry.collect_interval_ms": 3001}, "3001", "at most 3000 milliseconds"),
        ({"telemetry.collector_join_timeout_seconds": 10}, "collector_join", "must be above 10"),
        ({"telemetry.dcgm_exporter.port": 7501}, "7501", "is both the sys port of decode worker 0"),
    ],
)
def test_a_refusal_has_the_files_own_spelling_and_line(tmp_path, changes, key, phrase):
    outcome = check(tmp_path, later(changes, B300_PORT))
    outcome.refused(phrase)
    line = int(outcome.err.split(":")[1])
    assert key in (tmp_path / "a.yaml").read_text().splitlines()[line - 1]


def places(data):
    verdict = plan_of(data)
    assert verdict.findings == []
    return verdict.as_json()["total_nodes"], [(one.node, list(one.gpus)) for one in verdict.processes]


def halves(**decode):
    role = {"nodes": 1, "workers": 1, "gpus": 2, "args": {"tp-size": 2}}
    return {"roles.prefill": role, "roles.decode": role | decode}


def test_what_only_schema_2_can_say_is_laid_out():
    assert places(later(halves(nodes="colocate"))) == (1, [(0, [0, 1]), (0, [2, 3])])
    assert places(later(halves(nodes=2, workers=3, gpu_indices=[[0, 2], [1, 3]]))) == (
        3,
        [(0, [0, 1]), (1, [0, 2]), (1, [1, 3]), (2, [0, 2])],
    )
    assert places(later({"services": [{"name": "ray", "nodes": 2}, {"nodes": 5, "enabled": False}]}))[0] == 4
    mixed = {"engine": None, "roles.prefill.engine": "vllm", "roles.decode.engine": {"type": "tilert"}}
    assert plan_of(later(mixed)).as_json()["backend"] == "vllm+tilert"


@pytest.mark.parametrize(("share", "nodes"), [(None, 3), (False, 4)])
def test_dedicated_parts_share_one_node_unless_told_not_to(share, nodes):
    apart = {f"{section}.placement.node": "dedicated" for section in ("frontend", "benchmark")}
    assert places(later({**apart, "benchmark.colocate_with_frontend": share}))[0] == nodes


def test_the_producers_limits_do_not_hold_for_schema_2():
    ranks = {"engine": "vllm", "roles.prefill.args": {"tensor-parallel-size": 4, "data-parallel-size": 2}}
    assert places(later({**ranks, "roles.decode.nodes": 200, "roles.decode.workers": 200}))[0] == 201


def test_the_size_of_a_node_may_be_the_clusters(tmp_path):
    data = later({"resources.gpus_per_node": None})
    guessed = check(tmp_path, data)
    assert (guessed.status, "is left to the cluster" in guessed.err) == (0, True)
    assert check(tmp_path, data, "--cluster=b300-nv")[::2] == (0, "")
    check(tmp_path, data, "--cluster=gb300-nv").refused("has 4 GPUs, but its engine uses TP 8")


@pytest.mark.parametrize("role", [{"workers": 8}, {"workers": 1, "gpus": 2, "gpu_indices": [0, 4]}])
def test_a_guessed_size_refuses_nothing(tmp_path, role):
    assert (
        check(
            tmp_path, later({"resources.gpus_per_node": None, "roles.prefill": {"nodes": 1, **role}})
        ).status
        == 0
    )


def test_a_fragment_is_laid_out_but_no_job_may_submit_it(tmp_path):
    fragment = later({"model": None, "roles.decode.workers": None, "benchmark": None}, B300_PORT)
    outcome = check(tmp_path, fragment, "--format=json")
    assert (outcome.status, outcome.json["total_nodes"]) == (0, 2)
    assert outcome.json["lacking"] == [
        *("model.path", "model.container", "model.precision"),
        *("benchmark.type", "benchmark.concurrencies", "roles.decode.workers"),
    ]
    check(tmp_path, fragment, **MULTI).refused("error: a fragment cannot be launched", "model.path")
    check(tmp_path, later({"model": None, "roles.decode.args.tp-size": 16})).refused("TP 16")


@pytest.mark.skipif(not LATER.is_dir(), reason="InferenceX's later recipes are absent")
@pytest.mark.parametrize(
    ("name", "nodes", "processes"),
    [
        ("dsr1-h200-fp8-8k1k.yaml:zip_override_concurrency[4]", 1, 1),
        ("qwen3.5-b200-fp8-disagg-variants.yaml", 1, None),
        ("qwen3.5-gb200-fp4-v2-2p2d-tp2-tp2-c512.yaml", 4, 4),
    ],
)
def test_the_real_fragments_are_laid_out(name, nodes, processes):
    plan = resolver("preflight", LATER / name, "--format=json").json
    assert (plan["total_nodes"], plan.get("process_count")) == (nodes, processes)
    assert [finding["rule"] for finding in plan["findings"]] == ["fragment"]


@pytest.mark.parametrize("marker", [3, "two", True, 2.5, [2]])
@pytest.mark.parametrize("in_base", [False, True])
def test_an_unknown_schema_is_refused_as_such(tmp_path, marker, in_base):
    base = later({"schema": marker if in_base else None}, B300_PORT)
    path = save(
        tmp_path / "a.yaml", {"base": base, "override_a": {}} | ({} if in_base else {"schema": marker})
    )
    for words in (("preflight", path), ("power", "lane"), ("power", "enable", path)):
        resolver(*words, env={**MULTI, "CONFIG_FILE": path}).refused("is not one that this resolver knows")


@pytest.mark.parametrize(
    ("data", "has_power"),
    [
        (later(port=B300_PORT), "1"),
        (recipe({"telemetry.provider": None}, B300_PORT), "1"),
        (recipe({"telemetry.provider": None, "telemetry.container_image": "scraper"}, B300_PORT), "0"),
        (later({"telemetry": {"enabled": True, "cpu_power": {"enabled": True}}}), "0"),
        (later({"telemetry.enabled": False}, B300_PORT), "0"),
    ],
)
def test_power_needs_no_provider(tmp_path, data, has_power):
    env = {**MULTI, "CONFIG_FILE": save(tmp_path / "a.yaml", data)}
    assert resolver("power", "lane", "--format=json", env=env).json["USES_DCGM_POWER"] == has_power


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("backend.aggregated_environment.A=b", "roles.agg.env.A=b"),
        ("backend.sglang_config.decode.tp-size=4", "roles.decode.args.tp-size=4"),
        ("resources.gpus_per_prefill=4", "roles.prefill.gpus=4"),
        ("resources.decode_nodes=0", "roles.decode.nodes=colocate"),
        ("resources.decode_nodes=3", "roles.decode.nodes=3"),
        ("backend.gpu_type=b300", "engine.gpu_type=b300"),
        ("frontend.orchestrator_placement=head", "frontend.placement.node=head"),
        ("frontend.dedicated_node=true", "frontend.placement.node=dedicated"),
        ("health_check.max_attempts=1", "health_check.max_attempts=1"),
    ],
)
def test_an_edit_in_either_spelling_has_the_same_effect_in_both_schemas(tmp_path, old, new):
    def edited(data, edit):
        path = save(tmp_path / "a.yaml", data)
        assert resolver("recipe", "edit", path, "--set", edit).status == 0
        return load(path)

    first, second = edited(recipe(), old), edited(later(), new)
    assert (edited(recipe(), new), edited(later(), old)) == (first, second)
    assert first != recipe()
    if "aggregated" not in old:
        assert in_schema_2(first) == second


@pytest.mark.parametrize(
    ("edits", "engine"),
    [
        (["--replace=engine.type=vllm"], "vllm"),
        (["--set=backend.type=vllm", "--set=engine.connector=nixl"], {"type": "vllm", "connector": "nixl"}),
        (["--replace=engine.connector=nixl", "--remove=backend.connector"], "sglang"),
    ],
)
def test_an_engine_that_is_only_a_name_can_be_edited(tmp_path, edits, engine):
    path = save(tmp_path / "a.yaml", later())
    assert resolver("recipe", "edit", path, *edits).status == 0
    assert load(path) == later({"engine": engine})


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"roles.agg.args": {"tp-size": 8}}, "roles.agg starts no worker"),
        ({"frontend.placement.node": "dedicatd"}, "did you mean 'dedicated'"),
        ({"frontend.type": "vllm-router"}, "is for the vllm engine"),
    ],
)
def test_what_srtctl_will_probably_refuse_is_a_warning(tmp_path, changes, phrase):
    outcome = check(tmp_path, later(changes))
    assert (outcome.status, phrase in outcome.err) == (0, True), outcome.err


@pytest.mark.parametrize("respell", [dict, in_schema_2])
@pytest.mark.parametrize(("workers", "status"), [(2, 0), (3, 1)])
def test_workers_that_leave_part_of_a_node_still_need_their_gpus(tmp_path, respell, workers, status):
    sizes = {"decode_nodes": 3, "decode_workers": workers, "gpus_per_decode": 12}
    data = recipe({"backend": {"type": "trtllm"}, **{f"resources.{key}": n for key, n in sizes.items()}})
    outcome = check(tmp_path, respell(data), "--any-revision")
    assert (outcome.status, "[out-of-nodes]" in outcome.err) == (status, bool(status))


@pytest.mark.parametrize(("sizes", "status"), [([8, 4], 0), ([16], 1)])
def test_a_sweep_is_checked_as_its_first_job(tmp_path, sizes, status):
    open_ = {"benchmark.concurrencies": "{c}", "benchmark.isl": "{c}", "roles.decode.args.tp-size": "{tp}"}
    assert check(tmp_path, later({**open_, "sweep": {"c": [4, 8], "tp": sizes}})).status == status
