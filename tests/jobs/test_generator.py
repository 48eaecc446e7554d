"""Our jobs against those of InferenceX's own generator, taken through its workflows."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml

from runner_resolver.jobs.generator import generate
from runner_resolver.jobs.masters import read_master
from runner_resolver.recipe.document import Document
from tests.support.program import answer, config_of, fleet_text

CLONE = Path(os.environ.get("INFERENCEX_CLONE", "/absent"))
MASTERS = [CLONE / "configs/nvidia-master.yaml", CLONE / "configs/amd-master.yaml"]
RUNNER = "some-runner_3"
OF_RUNNER = ("RUNNER_NAME", "RESULT_FILENAME", "RESULT_FILENAME_BASE")
# By whether a job is an eval, on several nodes and agentic: the job of run-sweep.yml that starts it.
CALLERS = {
    (False, False, False): "sweep-single-node-8k1k",
    (False, False, True): "sweep-agentic",
    (False, True, False): "sweep-multi-node-8k1k",
    (False, True, True): "sweep-multi-node-agentic",
    (True, False, False): "sweep-evals",
    (True, False, True): "sweep-agentic-evals",
    (True, True, False): "sweep-multi-node-evals",
    (True, True, True): "sweep-multi-node-agentic-evals",
}

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not CLONE.is_dir(), reason="INFERENCEX_CLONE names no clone of InferenceX"),
]


def generated(*words):
    uv = [Path(sys.executable).with_name("uv"), "run", "--no-project", "--with=pydantic", "--with=pyyaml"]
    script = ["python", "-B", "utils/matrix_logic/generate_sweep_configs.py", *words]
    done = subprocess.run([*uv, *script, "--config-files", *MASTERS], cwd=CLONE, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@cache
def workflow(path):
    return yaml.safe_load((CLONE / path).read_bytes())


def text(value):
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


@cache
def compiled(expression):
    """Turn as much of GitHub's expressions as these workflows use into Python."""
    path = r"\b(?:matrix|inputs|env|runner|github|secrets)(?:\.[\w*-]+|\['[\w-]+'\]|\[\d\])+"
    code = re.sub(
        path, lambda found: f"at({re.findall(r'[^].[]+', found[0].replace(chr(39), ''))})", expression
    )
    return compile(code.replace("&&", "and").replace("||", "or").strip(), expression, "eval")


def expanded(template, contexts):
    def at(keys):
        node = contexts
        for key in keys:
            node = node[int(key)] if isinstance(node, list) else (node or {}).get(key)
        return node

    functions = {
        "at": at,
        "toJson": lambda value: json.dumps(value, indent=2),
        "fromJson": json.loads,
        "join": lambda values, between: between.join(map(text, values or ())),
        "contains": lambda values, one: one in (values or ()),
    }
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: text(eval(compiled(found[1]), functions)), text(template))


def launched(entry, is_eval, folder):
    """Return the environment in which the workflow's own shell code starts the launcher."""
    kind = is_eval, "prefill" in entry, "scenario-type" in entry
    caller = workflow(".github/workflows/run-sweep.yml")["jobs"][CALLERS[kind]]
    called, inputs = workflow(caller["uses"]), {}
    for name, declared in called[True]["workflow_call"]["inputs"].items():
        value = expanded(caller["with"].get(name, declared.get("default")), {"matrix": {"config": entry}})
        inputs[name] = value == "true" if declared["type"] == "boolean" else value
    contexts = {"inputs": inputs, "runner": {"name": RUNNER}}
    env = contexts["env"] = {
        name: expanded(value, contexts)
        for name, value in called["env"].items()
        if "secrets." not in str(value)
    }
    [step] = [
        step for step in called["jobs"]["benchmark"]["steps"] if step.get("name", "").startswith("Launch")
    ]
    env |= {name: expanded(value, contexts) for name, value in step["env"].items()}
    script = expanded(step["run"], contexts).partition("bash ./runners/")[0] + "exec /usr/bin/env -0 > seen"
    given = {**env, "GITHUB_ENV": "/dev/null"}
    subprocess.run(["/bin/bash", "-ec", script], env=given, cwd=folder, check=True, capture_output=True)
    seen = dict(item.split("=", 1) for item in (folder / "seen").read_text().split("\0")[:-1])
    return {name: seen[name] for name in seen.keys() - {"GITHUB_ENV", "PWD", "SHLVL", "_"}}


def ours(is_eval):
    benchmarks = [one for path in MASTERS for one in read_master(Document(str(path)))]
    jobs, unread = generate(config_of(fleet_text()), benchmarks, str(CLONE))
    assert not unread
    return [job.on(RUNNER, is_eval=is_eval).variables for job in jobs]


def test_the_jobs_are_the_generators_with_every_variable_of_their_workflow(tmp_path):
    entries = generated("full-sweep", "--no-evals")
    expected = [launched(entry, False, tmp_path) for entry in entries]
    listed = answer("list", "jobs", *MASTERS)

    assert len(listed) == len(entries) == 1820
    for entry, theirs, job, on_runner in zip(entries, expected, listed, ours(False)):
        assert on_runner == theirs
        assert job["label"] == entry["runner"]
        assert job["env"] == {name: value for name, value in theirs.items() if name not in OF_RUNNER}


def test_each_eval_of_the_generator_is_one_of_ours(tmp_path):
    entries, evals = generated("full-sweep", "--evals-only"), ours(True)
    by_name = {}
    for one in evals:
        by_name.setdefault(one["RESULT_FILENAME"], []).append(one)
    assert entries
    for entry in entries:
        theirs = launched(entry, True, tmp_path)
        assert theirs in by_name[theirs["RESULT_FILENAME"]]


def test_a_key_has_the_jobs_that_the_generator_gives_it():
    entries = generated("test-config", "--config-keys", "dsr1-*-h200-*", "--no-evals")
    listed = answer("list", "jobs", *MASTERS, "--key", "dsr1-*-h200-*")
    assert entries
    assert [(job["env"]["IMAGE"], job["env"]["EXP_NAME"]) for job in listed] == [
        (entry["image"], entry["exp-name"]) for entry in entries
    ]
