"""The config and the job that a command settles on, which are the same for every command."""

import pytest

from runner_resolver.cli.command_table import COMMANDS
from tests.support.checkouts import checkout, multi_node, rows, single_node
from tests.support.program import answer, fleet_text, resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

TWO_CLUSTERS = """\
labels:
  cluster:a:
    - a_0
  cluster:b:
    - b_0
  any:
    - a_0
    - b_0
models:
  cluster:a:
    default:
      dsr1:
        fp8:
          - when:
              at-least:
                CONC: 64
            model-paths:
              - /models/busy
          - model-paths:
              - /models/usual
      dsv4:
        fp4:
          model-paths:
            - /models/dsv4
"""
B300_JOB = {
    "RUNNER_NAME": "b300-nv_0",
    "FRAMEWORK": "sglang",
    "MODEL_PREFIX": "dsr1",
    "PRECISION": "fp8",
    "MODEL": "deepseek-ai/DeepSeek-R1-0528",
    "IMAGE": "org/sglang:1",
    "TP": "8",
}


def newer_config():
    return fleet_text().replace("/scratch/models", "/newer")


def test_model_and_plan_both_take_the_workspaces_config(tmp_path):
    checkout(tmp_path, newer_config())
    write(tmp_path / "benchmarks/single_node/fixed_seq_len/dsr1_fp8_b300.sh")
    job = {**B300_JOB, "GITHUB_WORKSPACE": tmp_path, "HF_HUB_CACHE": "/hub", "HOME": "/home"}
    path = answer("model", env=job)["MODEL_PATH"]
    assert path.startswith("/newer/")
    assert answer("plan", env=job)["model_path"] == path
    named = write(tmp_path / "named.yaml", fleet_text())
    assert answer("model", env={**job, "RESOLVER_CONFIG": named})["MODEL_PATH"].startswith("/scratch/")


def test_the_working_directorys_config_counts_only_once_it_is_the_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(checkout(tmp_path, newer_config(), one=single_node(runner="cluster:b300-nv")))
    assert answer("model", env=B300_JOB)["MODEL_PATH"].startswith("/scratch/")
    assert "for configs/runners.yaml, pass --workspace ." in resolver("plan", env=B300_JOB).err
    assert answer("model", "--key=one")["MODEL_PATH"].startswith("/newer/")


def test_the_generators_own_file_counts_only_where_our_library_reads_it(tmp_path):
    write(tmp_path / "configs/runners.yaml", "# Ours.\r\n\r\nlabels:\r\n  cluster:other:\r\n  - other_0\r\n")
    job = {**B300_JOB, "GITHUB_WORKSPACE": tmp_path}
    assert answer("model", env=job)["MODEL_PATH"].startswith("/scratch/")
    write(tmp_path / "runners/runner_model_utils.sh")
    resolver("model", env=job).refused("is in no cluster of")


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.takes_job])
def test_every_command_that_takes_a_job_goes_by_its_key(name, tmp_path):
    words = {
        "preflight": [save(tmp_path / "a.yaml", recipe())],
        "power report": [tmp_path],
        "prune images": ["--unused-for=1d"],
        "stage model": ["--from", tmp_path],
    }
    checkout(tmp_path)
    outcome = resolver(*name.split(), *words.get(name, []), "--key=on", "--workspace", tmp_path)
    outcome.refused("--key 'on' matches no config of the master files; the nearest is 'one'")


def test_a_key_is_enough_while_its_jobs_agree_on_what_the_command_reads(tmp_path, monkeypatch):
    two = rows({"tp": 8, "conc-list": [4, 64]})
    configs = {
        "alike": single_node(runner="cluster:a", model_prefix="dsv4", precision="fp4", scenarios=two),
        "unlike": single_node(runner="cluster:a", scenarios=two),
        "anywhere": single_node(runner="any"),
    }
    monkeypatch.chdir(checkout(tmp_path, TWO_CLUSTERS, **configs))
    assert answer("model", "--key=alike")["MODEL_PATH"] == "/models/dsv4"
    resolver("model", "--key=unlike").refused("2 jobs are left, and differ in CONC;", "nth", status=2)
    assert answer("model", "--key=unlike", "--conc=64")["MODEL_PATH"] == "/models/busy"
    assert answer("model", "--key=unlike", "--nth=1")["MODEL_PATH"] == "/models/usual"
    resolver("model", "--key=anywhere").refused("differ in cluster", status=2)


def test_a_keys_recipe_is_that_of_its_row(tmp_path, monkeypatch):
    monkeypatch.chdir(checkout(tmp_path, many=multi_node("recipes/toy.yaml", "recipes/other.yaml")))
    save(tmp_path / IN_WORKSPACE / "other.yaml", recipe())
    resolver("recipe", "--key=many").refused("differ in CONFIG_FILE", status=2)
    assert answer("recipe", "--key=many", "--nth=2")["RECIPE"] == "recipes/other.yaml"


@pytest.mark.parametrize(
    ("name", "value", "meant"), [("IS_MULTINODE", "0", "false"), ("IS_AGENTIC", "false", "0")]
)
def test_a_switch_has_one_spelling_for_off(name, value, meant):
    resolver("plan", env={**B300_JOB, name: value}).refused(f"did you mean {meant!r}?")


@pytest.mark.parametrize("words", [["--no-multinode"], ["--multinode", "0"], ["--multinode=false"]])
def test_a_flag_turns_a_switch_off_in_any_spelling(words):
    usual = answer("cluster", "--cluster=gb200-nv")
    assert answer("cluster", "--cluster=gb200-nv", *words, env={"IS_MULTINODE": "true"}) == usual


def test_the_directories_to_create_are_one_object_in_json():
    lines = resolver("paths", "--to-create", "--cluster=gb300-nv").out.splitlines()
    assert lines
    assert answer("paths", "--to-create", "--cluster=gb300-nv") == {"to_create": lines}
