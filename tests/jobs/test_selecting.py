"""`list jobs`, and --key, --conc and --cluster."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.checkouts import checkout, multi_node, replace, rows, single_node
from tests.support.examples import examples
from tests.support.program import answer, config_of, fleet_text, resolver, write

ROLE = {"num-worker": 1, "tp": 4, "ep": 1, "dp-attn": False}
REACHED = {
    "cluster:h200-cw": {"h200-cw"},
    "h200": {"h200-cw", "h200-dgxc", "h200-nb"},
    "cluster:b300-nv": {"b300-nv"},
}
WORKFLOW = ".github/workflows/benchmark-tmpl.yml"


def on_nodes(scenario):
    settings = {"additional-settings": ["CONFIG_FILE=recipes/toy.yaml"]}
    row = {"prefill": ROLE | settings, "decode": ROLE, "conc-list": [64, 8]}
    return multi_node(runner="cluster:b300-nv", scenarios=rows(row, scenario=scenario))


def fleet(folder):
    configs = {
        "one-cw": single_node(scenarios=rows({"tp": 8, "conc-list": [4, 8]}, {"tp": 4})),
        "one-any": single_node(
            runner="h200", scenarios=rows({"tp": 8, "conc-list": None, "conc-start": 4, "conc-end": 20})
        ),
        "many-fixed": on_nodes("fixed-seq-len"),
        "many-agentic": on_nodes("agentic-coding"),
    }
    return checkout(folder, **configs)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return fleet(tmp_path_factory.mktemp("checkout"))


def concurrencies(job):
    return job["env"].get("CONC_LIST", job["env"]["CONC"])


def test_a_row_has_a_job_for_each_concurrency_unless_it_has_fixed_lengths_on_several_nodes(
    shared, monkeypatch
):
    monkeypatch.chdir(shared)
    assert [(job["key"], concurrencies(job)) for job in answer("list", "jobs")] == [
        *(("one-cw", one) for one in ("4", "8", "8")),
        *(("one-any", one) for one in ("4", "8", "16", "20")),
        ("many-fixed", "64 8"),
        *(("many-agentic", one) for one in ("64", "8")),
    ]


@examples(300)
@given(
    keys=st.lists(st.sampled_from(["one-cw", "one-*", "*-a*", "many-?ixed", "[mo]*"]), max_size=2),
    values=st.lists(st.sampled_from(["4", "6", "8", "20", "64"]), max_size=2),
    clusters=st.lists(st.sampled_from(["h200-cw", "h200-nb", "b300-nv", "gb300-nv"]), max_size=2),
)
def test_selecting_is_plain_filtering(shared, keys, values, clusters):
    expected = [
        job
        for job in answer("list", "jobs", "--workspace", shared)
        if any(fnmatchcase(job["key"], key) for key in keys or ["*"])
        and (not values or set(values) & set(concurrencies(job).split()))
        and (not clusters or set(clusters) & REACHED[job["label"]])
    ]
    flags = {"--key": keys, "--conc": values, "--cluster": clusters}
    words = [f"{flag}={value}" for flag, given in flags.items() for value in given]
    outcome = resolver("list", "jobs", "--workspace", shared, "--format=json", *words)
    if expected:
        assert outcome.json == expected
    else:
        outcome.refused("no job fits")


@pytest.mark.parametrize("command", ["list jobs", "plan", "explain", "audit", "launch run"])
@pytest.mark.parametrize(
    ("words", "phrase", "status"),
    [
        ("--key one-wc", "the nearest is 'one-cw'", 1),
        ("--key one-cw --conc 5", "at 4 8", 1),
        ("--key one-cw --cluster h200-wc", "did you mean 'h200-cw'", 1),
        ("--key one-cw --conc four", "whole number", 2),
    ],
)
def test_a_selection_of_nothing_is_an_error(shared, command, words, phrase, status):
    resolver(*command.split(), *words.split(), "--workspace", shared).refused(phrase, status=status)


def test_a_workspace_without_master_files_is_named(tmp_path):
    resolver("audit", "--workspace", tmp_path).refused("no configs/*-master.yaml", status=2)


def test_plan_lists_the_jobs_that_are_left_and_takes_the_one_that_is_chosen(shared):
    words = ("plan", "--workspace", shared, "--key=one-*", "--conc=8")
    several = resolver(*words)
    several.refused("5 jobs are left", status=2)
    assert several.err.splitlines()[2].split()[:3] == ["2", "h200-cw", "one-cw"]
    assert answer(*words, "--nth=2")["environment"]["CLUSTER_GRES"] == "gpu:h200:4"
    assert answer(*words, "--cluster=h200-nb")["cluster"] == "h200-nb"
    assert answer(*words, "--runner=h200-nb_1")["cluster"] == "h200-nb"
    resolver(*words, "--runner-label=cluster:b300-nv").refused("with --cluster", status=2)
    resolver(*words, "--nth=6").refused("from 1 to 5", status=2)


def test_the_shells_job_does_not_show_through_but_a_flag_does(shared):
    shell = {"IS_MULTINODE": "true", "EVAL_ONLY": "true", "SRT_RECIPE": "a.yaml", "RUNNER_NAME": "b300-nv_0"}
    words = ("plan", "--workspace", shared, "--key=one-cw", "--conc=4")
    assert answer(*words, env=shell) == answer(*words)
    assert answer(*words, "--image=org/other:1")["images"][0]["reference"] == "org/other:1"


def test_the_eval_is_taken_only_when_asked_for(tmp_path):
    replace(
        fleet(tmp_path) / "runners/launch_b300-nv.sh",
        'lib/launcher.sh"\n',
        'lib/launcher.sh"\ncommon::die "${RUN_EVAL} ${EVAL_ONLY} at ${EVAL_CONC}."\n',
    )
    words = ("plan", "--workspace", tmp_path, "--key=many-fixed")
    resolver(*words).refused("false false at .")
    resolver(*words, "--eval-only").refused("true true at 64.")


def test_a_selected_audit_is_about_those_jobs_alone_and_keeps_the_rest_of_a_baseline(tmp_path):
    checkout(
        tmp_path, good=single_node(), bad=single_node(precision="fp4"), worse=single_node(precision="bf16")
    )
    baseline, words = tmp_path / "baseline.txt", ("audit", "--workspace", tmp_path)
    assert answer(*words, "--key=good")["findings"] == []
    found = resolver(*words, "--key=bad", "--format=json").json["findings"]
    assert [(one["rule"], one["subject"]) for one in found] == [("missing-script", "bad on h200-cw")]

    resolver(*words, "--write-baseline", baseline)
    whole = baseline.read_text()
    accepted = resolver(*words, "--key=bad", "--baseline", baseline)
    assert (accepted.status, accepted.err) == (0, "")
    resolver(*words, "--key=bad", "--write-baseline", baseline)
    assert baseline.read_text() == whole


def test_a_selected_audit_still_says_that_its_jobs_were_not_planned(tmp_path):
    write(checkout(tmp_path) / "runners/launch_h200-cw.sh", "salloc\n")
    found = answer("audit", "--workspace", tmp_path, "--key=one")["findings"]
    assert [one["rule"] for one in found] == ["not-planned"]


@pytest.mark.parametrize(
    ("row", "lacking"),
    [
        ({}, "TP"),
        ({"tp": [8]}, "GPU_COUNT"),
        ({"tp": 8, "conc-list": []}, "CONC"),
        ({"tp": 8, "conc-list": [4, None]}, "CONC"),
        ({"tp": 8, "conc-list": None, "conc-start": 8, "conc-end": 4}, "CONC"),
    ],
)
def test_a_row_that_the_generator_would_refuse_is_listed_and_named_but_not_run(tmp_path, row, lacking):
    checkout(tmp_path, one=single_node(scenarios=rows(row)))
    listed = resolver("list", "jobs", "--workspace", tmp_path, "--format=json")
    assert (listed.status, listed.json[0]["key"]) == (1, "one")
    assert f"gives no valid {lacking}" in listed.err
    words = ("launch", "run", "--workspace", tmp_path, "--key=one", f"--nth={len(listed.json)}", "--dry-run")
    resolver(*words).refused(f"gives no valid {lacking}")


def test_constants_and_new_inputs_come_from_the_workflow(tmp_path):
    text = """
on:
  workflow_call:
    inputs:
      warmups: {default: 2}
env:
  RANDOM_RANGE_RATIO: 0.50
  FAST: on
  WARMUPS: ${{ inputs.warmups }}
  TP: ${{ inputs.tp }}
  TOKEN: ${{ secrets.TOKEN }}
jobs:
  benchmark:
    steps:
      - {run: bash ./runners/launch_x.sh, env: {OF_LAUNCH: true}}
      - {run: upload, env: {OF_UPLOAD: 1}}
"""
    write(checkout(tmp_path) / WORKFLOW, text)
    [job] = answer("list", "jobs", "--workspace", tmp_path, "--key=one")
    expected = {"RANDOM_RANGE_RATIO": "0.5", "FAST": "on", "WARMUPS": "2", "TP": "8", "OF_LAUNCH": "true"}
    assert job["env"].items() >= expected.items()
    assert job["env"].keys().isdisjoint({"TOKEN", "OF_UPLOAD", "RESULT_DIR"})


@pytest.mark.parametrize("text", ["env: [A]\n", "env:\n  A: {b: c}\n", "env: {\n"])
def test_a_broken_workflow_is_named(tmp_path, text):
    write(checkout(tmp_path) / WORKFLOW, text)
    resolver("list", "jobs", "--workspace", tmp_path).refused("benchmark-tmpl.yml:")


@pytest.mark.parametrize("usable", [0.5, "0.5"])
def test_a_server_gets_the_share_of_memory_that_it_has_of_the_gpus(tmp_path, usable):
    row = {"tp": 4, "kv-offloading": "dram", "kv-offload-backend": {"name": "native"}}
    scenarios = rows(row, scenario="agentic-coding")
    scenarios["agentic-coding"][0]["dram-utilization"] = usable
    checkout(tmp_path, one=single_node(runner="cluster:h200-dgxc", scenarios=scenarios))
    mib = config_of(fleet_text()).hardware()["cluster:h200-dgxc"].memory_mib
    [job] = answer("list", "jobs", "--workspace", tmp_path)
    assert job["env"]["TOTAL_CPU_DRAM_GB"] == str(mib * 2**20 // 4 // 10**9)
    assert job["env"]["EXP_NAME"] == "dsr1_tp4_conc8_kvdram-native"


def test_a_variable_that_only_github_can_work_out_is_named_and_taken_from_the_shell(tmp_path):
    text = "env:\n  MODE: ${{ vars.MODE }}\n  KEY: ${{ secrets.A || secrets.B }}\n  OF: ${{ inputs.model }}\n"
    write(checkout(tmp_path) / WORKFLOW, text)
    words = ("--workspace", tmp_path, "--key=one", "--format=json")
    listed = resolver("list", "jobs", *words)
    env = listed.json[0]["env"]
    assert (env["MODE"], env["OF"], "KEY" in env) == ("", env["MODEL"], False)
    assert "the workflow's MODE, so it is empty" in listed.err
    replace(tmp_path / "runners/launch_h200-cw.sh", "single::prepare", 'common::die "$MODE $KEY"\n:')
    assert resolver("plan", *words, env={"MODE": "a", "KEY": "b"}).json["refusal"].startswith("a ")


def with_settings(folder, prefill, decode=()):
    row = {"decode": ROLE | {"additional-settings": list(decode)}}
    row["prefill"] = ROLE | {"additional-settings": prefill}
    checkout(folder, many=multi_node(scenarios=rows(row)))
    return resolver("list", "jobs", "--workspace", folder, "--format=json")


def test_settings_are_read_as_bash_reads_them_after_export(tmp_path):
    [job] = with_settings(tmp_path, ["A=1 B='x y'", "C=prefill", "D=a.yaml:b[0] "], ["C=decode"]).json
    assert [job["env"][name] for name in "ABCD"] == ["1", "x y", "decode", "a.yaml:b[0]"]


@pytest.mark.parametrize("item", ["A = 1", "A=x y", "A='x", {"A": 1}, None])
def test_a_setting_that_is_no_assignment_is_named(tmp_path, item):
    outcome = with_settings(tmp_path, [item])
    assert (outcome.status, "must be NAME=VALUE" in outcome.err) == (1, True)


def test_a_refused_plan_names_the_jobs_row(tmp_path):
    checkout(tmp_path, one=single_node(tp=16))
    outcome = resolver("plan", "--key=one", "--workspace", tmp_path)
    outcome.refused("has 8 GPUs", "note: the job is that of this row")
    assert "toy-master.yaml:" in outcome.err
