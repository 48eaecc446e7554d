"""`audit` compares each row with its recipe."""

import pytest

from tests.support.checkouts import SOURCE_LINE, checkout, multi_node, replace, rows, single_node
from tests.support.program import fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE, in_schema_2, recipe, save

pytestmark = pytest.mark.sample(8)

RULES = {"gpu-count", "sequence-length", "context-length", "row-label", "unknown-engine"}
AGENTIC = "agentic-coding"
FLAGS = "backend.sglang_config"
AGGREGATED = {
    "resources": {"gpu_type": "b300", "gpus_per_node": 8, "agg_nodes": 1, "agg_workers": 1},
    FLAGS: {"aggregated": {"tp-size": 8}},
}
DP_DECODE = {f"{FLAGS}.decode": {"tp-size": 8, "dp-size": 8, "ep-size": 8, "enable-dp-attention": True}}
RANKS = {"tp": 1, "ep": 8, "dp-attn": True}
NO_DECODE = {"num-worker": 0}


def row(prefill=(), decode=(), settings=("CONFIG_FILE=recipes/toy.yaml",), **fields):
    worker = {"num-worker": 1, "tp": 8}
    first = {**worker, "additional-settings": list(settings), **dict(prefill)}
    return {"prefill": first, "decode": {**worker, **dict(decode)}, **fields}


def made(folder, data, *items, scenario="fixed-seq-len", config=None, **fields):
    checkout(folder, config, toy=multi_node(scenarios=rows(*items or [row()], scenario=scenario), **fields))
    save(folder / IN_WORKSPACE / "toy.yaml", data)
    return folder


def audit(folder, *flags):
    found = resolver("audit", folder / "configs/toy-master.yaml", "--format=json", *flags).json["findings"]
    return [one for one in found if one["rule"] in RULES]


def told(folder):
    """Return each finding's severity, rule and message, without the places in that."""
    return [f"{one['severity']} {one['rule']}: {one['message'].split(' at ')[0]}" for one in audit(folder)]


def line(path, number):
    return path.read_text().splitlines()[int(number) - 1].strip()


@pytest.mark.parametrize("spelt", [dict, in_schema_2])
@pytest.mark.parametrize(
    ("changes", "item", "fields", "expected"),
    [
        ({}, row(), {}, None),
        (
            {},
            row(decode={"tp": 2, "pp": 2}),
            {"scenario": AGENTIC},
            "error gpu-count: its throughput is divided by 12 GPUs (1 x 8 + 1 x 4), "
            "but the recipe runs on 16 (1 x 8 + 1 x 8)",
        ),
        ({}, row(decode={"num-worker": 2}), {}, "error gpu-count: its row describes 24 GPUs"),
        ({}, row(decode={"tp": 4, "pcp-size": 2, "dcp-size": 2}), {"scenario": AGENTIC}, None),
        (DP_DECODE, row(decode=RANKS), {}, None),
        (
            DP_DECODE,
            row(decode=RANKS),
            {"scenario": AGENTIC},
            "error gpu-count: its throughput is divided by 9",
        ),
        (DP_DECODE, row(decode={**RANKS, "num-worker": 8}), {"scenario": AGENTIC}, None),
        (DP_DECODE, row(decode={**RANKS, "num-worker": 8}), {}, None),
        (
            {},
            row(decode={"num-worker": 2, "tp": 4}),
            {},
            "warning row-label: its layout is 1 x 8 + 2 x 4, but",
        ),
        (
            {f"{FLAGS}.decode.tp-size": 4},
            row(decode={"tp": 4}),
            {},
            "warning gpu-count: its row describes 12",
        ),
        (AGGREGATED, row(decode=NO_DECODE), {"disagg": False}, None),
        (AGGREGATED, row(), {"disagg": False}, "error gpu-count: its row describes 16"),
        (
            AGGREGATED,
            row(decode=NO_DECODE),
            {},
            "warning row-label: its disagg is true, but the recipe has false",
        ),
        (
            {**AGGREGATED, "benchmark.env": {"IS_MULTINODE": "false", "TP": "8"}},
            row(decode=NO_DECODE),
            {"scenario": AGENTIC, "disagg": False},
            None,
        ),
        (
            {**AGGREGATED, "benchmark.env": {"IS_MULTINODE": "false", "TP": "4"}},
            row(decode=NO_DECODE),
            {"scenario": AGENTIC, "disagg": False},
            "error gpu-count: its throughput is divided by the 4 GPUs of benchmark.env",
        ),
        ({"benchmark.osl": 8}, row(), {}, "error sequence-length: its result is labelled osl 1024, but"),
        ({f"{FLAGS}.prefill.context-length": 8193, f"{FLAGS}.decode.context-length": 9216}, row(), {}, None),
        (
            {f"{FLAGS}.prefill.context-length": 8192},
            row(),
            {},
            "error context-length: context-length is 8192",
        ),
        (
            {f"{FLAGS}.decode.context_length": "9215"},
            row(),
            {},
            "error context-length: context_length is 9215, but each decode worker must hold 8192 + 1024",
        ),
        ({"benchmark.concurrencies": "16x8"}, row(**{"conc-list": [8, 16]}), {}, None),
        (
            {"benchmark.concurrencies": "4x8"},
            row(),
            {},
            "warning row-label: its conc-list is [8], but the recipe",
        ),
        ({}, row(decode={"ep": 8}), {}, "warning row-label: its ep is 8, but the recipe has 1"),
        (
            DP_DECODE,
            row(decode={"ep": 8}),
            {},
            "warning row-label: its dp-attn is false, but the recipe has true",
        ),
        (
            {f"{FLAGS}.decode.speculative-algorithm": "EAGLE"},
            row(),
            {},
            "warning row-label: its spec-decoding",
        ),
        ({f"{FLAGS}.decode.speculative-algorithm": "EAGLE"}, row(**{"spec-decoding": "mtp"}), {}, None),
    ],
)
def test_a_row_is_compared_with_its_recipe(tmp_path, spelt, changes, item, fields, expected):
    found = told(made(tmp_path, spelt(recipe(changes)), item, **fields))
    assert [text[: len(expected or "")] for text in found] == ([expected] if expected else []), found


@pytest.mark.parametrize(
    ("version", "dynamo", "differs"),
    [
        ("1.2.0", {"wheel": "1.3.0"}, True),
        ("v1.2.0", {"version": "1.2.0"}, False),
        ("1.2.0", {"version": "1.3.0", "install": False}, False),
        ("1.2.0", {"hash": "abcdef012345"}, False),
        ("abcdef0", {"hash": "abcdef012345"}, False),
        ("abcdef9", {"hash": "abcdef012345"}, True),
    ],
)
def test_the_routers_version_is_compared_where_the_recipe_knows_it(tmp_path, version, dynamo, differs):
    made(tmp_path, recipe({"dynamo": dynamo}), router={"name": "dynamo-router", "version": version})
    assert [one["subject"] for one in audit(tmp_path)] == ["toy (router version)"] * differs


def test_a_finding_gives_the_line_of_the_row_and_that_of_the_selected_variant(tmp_path):
    data = {"base": recipe(), "override_short": {"benchmark": {"isl": 1024}}}
    [found] = audit(made(tmp_path, data, row(settings=["CONFIG_FILE=recipes/toy.yaml:override_short"])))
    assert line(tmp_path / "configs/toy-master.yaml", found["line"]) == "- isl: 8192"
    assert line(tmp_path / IN_WORKSPACE / "toy.yaml", found["message"].split("toy.yaml:")[1]) == "isl: 1024"


def test_the_launchers_edits_count(tmp_path):
    launcher = made(tmp_path, recipe()) / "runners/launch_b300-nv.sh"
    replace(launcher, SOURCE_LINE, SOURCE_LINE + "srt::edit --set benchmark.isl=512\n")
    assert told(tmp_path) == [
        "error sequence-length: its result is labelled isl 8192, but the recipe runs 512"
    ]


def test_a_launcher_that_is_never_run_has_its_recipe_read_from_the_workspace(tmp_path):
    write(made(tmp_path, recipe({"benchmark.isl": 512})) / "runners/launch_b300-nv.sh", "salloc\n")
    assert told(tmp_path) == [
        "error sequence-length: its result is labelled isl 8192, but the recipe runs 512"
    ]


def test_an_evals_own_recipe_may_differ(tmp_path):
    settings = ["CONFIG_FILE=recipes/toy.yaml", "EVAL_CONFIG_FILE=recipes/eval.yaml"]
    made(tmp_path, recipe(), row(settings=settings))
    save(tmp_path / IN_WORKSPACE / "eval.yaml", recipe({"benchmark.isl": 512}))
    assert audit(tmp_path) == []


@pytest.mark.parametrize(("tp", "expected"), [(8, []), (4, ["gpu-count"])])
def test_a_single_node_row_is_compared_too(tmp_path, tp, expected):
    scenarios = rows({"tp": tp, "srt-recipe": "toy.yaml", "conc-list": [4, 8]})
    checkout(tmp_path, toy=single_node(runner="b300", scenarios=scenarios))
    write(tmp_path / "runners/launch_b300-nv.sh", "salloc\n")
    save(
        tmp_path / "benchmarks/single_node/srt-slurm-recipes/toy.yaml",
        recipe({**AGGREGATED, "benchmark.concurrencies": [4, 8]}),
    )
    assert [one["rule"] for one in audit(tmp_path)] == expected


def test_the_rows_of_a_config_share_one_warning(tmp_path):
    [found] = audit(made(tmp_path, recipe(), *(row(**{"conc-list": [number]}) for number in (1, 2))))
    other = found["message"].removesuffix(")").split("likewise on line ")[1]
    assert line(tmp_path / "configs/toy-master.yaml", other) == "- conc-list:"
    assert int(other) > found["line"]


def test_an_engine_that_the_config_lacks_is_not_passed(tmp_path):
    made(tmp_path, recipe(), config=fleet_text().replace("engines:\n  sglang:", "engines:\n  other:"))
    assert [(one["severity"], one["subject"]) for one in audit(tmp_path)] == [("not checkable", "sglang")]


def test_a_baseline_accepts_a_count_wherever_it_moves_but_no_other_count(tmp_path):
    master = made(tmp_path, recipe(), row(decode={"num-worker": 2})) / "configs/toy-master.yaml"
    audit(tmp_path, "--write-baseline", tmp_path / "baseline")
    assert "error: gpu-count: toy (toy.yaml) [24 for 16]\n" in (tmp_path / "baseline").read_text()
    write(master, "\n\n" + master.read_text())
    assert audit(tmp_path, "--baseline", tmp_path / "baseline") == []
    replace(master, "num-worker: 2", "num-worker: 3")
    assert [one["rule"] for one in audit(tmp_path, "--baseline", tmp_path / "baseline")] == ["gpu-count"]
