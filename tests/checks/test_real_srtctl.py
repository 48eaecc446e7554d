"""`audit --ask-srtctl` against the real `srtctl dry-run`, installed as a launch installs it."""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from runner_resolver.recipe.edit import REMOVE, changed
from tests.support.checkouts import checkout, git, multi_node, replace
from tests.support.jobs import B300_REF, MULTI
from tests.support.program import execute, resolver, write
from tests.support.recipes import IN_WORKSPACE, save

CLONE = os.environ.get("SRT_SLURM_CLONE")
pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not CLONE, reason="SRT_SLURM_CLONE does not name a clone of NVIDIA/srt-slurm"),
]

REVISIONS = ("deb1dfd9", "v1.0.25", "v1.0.38", "v1.0.53", "c88ef731")
EACH = 48
UV = Path(sys.executable).with_name("uv")
# Some of the revisions have these keys, and others do not.
LATER = {
    "frontend.dedicated_node": False,
    "frontend.orchestrator_placement": "head",
    "frontend.nginx_raise_ulimit": True,
    "benchmark.client_dedicated_node": False,
    "benchmark.client_placement": "head",
    "resources.het_jobs": False,
    "resources.spread_workers": False,
    "model.stage_dir": "/tmp/stage",
    "observability.enabled": False,
}
# The command is the real one, unchanged. Each run is a fork after its slow imports and set-up.
REAL = """
import gc, json, os, sys
from srtctl.cli.submit import main
from pygments.lexers import get_lexer_by_name
from srtctl.core.schema import ClusterConfig, SrtConfig
get_lexer_by_name("bash"), ClusterConfig.Schema(), SrtConfig.Schema()
gc.freeze()
statuses = []
for argument in sys.argv[1:]:
    if os.fork() == 0:
        os.dup2(2, 1)
        sys.argv = ["srtctl", "dry-run", "-f", argument]
        sys.exit(main())
    statuses.append(os.wait()[1])
print(json.dumps(statuses))
"""


def originals():
    """Return srt-slurm's own recipes. Without `identity`, a dry run asks no server about them."""
    names = git(CLONE, "ls-tree", "-r", "--name-only", REVISIONS[0], "recipes").splitlines()
    chosen = random.Random(0).sample([name for name in names if name.endswith(".yaml")], EACH)
    loaded = [yaml.safe_load(git(CLONE, "show", f"{REVISIONS[0]}:{name}")) for name in chosen]
    return [
        {key: value for key, value in data.get("base", data).items() if key != "identity"} for data in loaded
    ]


def edited(data, number, chance):
    """Leave a recipe alone, misspell a key, give one a wrong type, or add one of a later revision."""
    sections = [key for key, value in data.items() if isinstance(value, dict)]
    paths = [[key] for key in sections] + [[key, inner] for key in sections for inner in data[key]]
    path = chance.choice(paths)
    value = data[path[0]] if len(path) == 1 else data[path[0]][path[1]]
    later = chance.choice(list(LATER))
    return [
        data,
        changed(changed(data, path, REMOVE), [*path[:-1], path[-1][:-1]], value),
        changed(data, path, chance.choice([["x"], "eight", 7, {"a": 1}])),
        changed(data, later.split("."), LATER[later]),
    ][number % 4]


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_audit_refuses_what_the_real_command_refuses(tmp_path, monkeypatch, revision):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{UV.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    real = tmp_path / "real"
    git(tmp_path, "clone", "--shared", "--no-checkout", Path(CLONE).resolve(), real)
    git(real, "checkout", git(CLONE, "rev-parse", revision))
    for words in (["venv"], ["pip", "install", "-e", ".", "--python", ".venv/bin/python"]):
        installed = execute(UV, *words, env=os.environ, cwd=real, timeout=900)
        assert installed.status == 0, installed.err

    chance, names = random.Random(revision), []
    top = tmp_path / "ws"
    for number, data in enumerate(originals()):
        data, name = edited(data, number, chance), f"recipes/case-{number}.yaml"
        if number % 5 == 0:  # srtctl loads a file of variants in another way.
            data = {"base": data, "override_a": {"name": "a"}}
        for path in (real / name, top / IN_WORKSPACE / Path(name).name):
            save(path, data)
        names.append(f"{name}:override_a" if "base" in data else name)
    checkout(top, toy=multi_node(*names))
    replace(top / "runners/launch_b300-nv.sh", B300_REF, revision)
    job = {**MULTI, "GITHUB_WORKSPACE": top, "PATH": os.defpath, "USER": "runner", "HOME": tmp_path}
    plan = resolver("plan", "--format=json", env=job).json
    assert plan["ok"], plan["refusal"]
    write(real / "srtslurm.yaml", json.dumps(plan["srt_slurm"]["settings"]))

    ran = execute(
        real / ".venv/bin/python", "-c", REAL, *names, env={"HOME": tmp_path}, cwd=real, timeout=900
    )
    refused = {name for name, status in zip(names, ran.json, strict=True) if status}
    master = top / "configs/toy-master.yaml"
    findings = resolver("audit", master, "--srt-slurm", CLONE, "--ask-srtctl", "--format=json").json[
        "findings"
    ]

    assert not [one for one in findings if one["rule"] == "srtctl-not-asked"]
    assert {one["subject"] for one in findings if one["rule"] == "srtctl"} == refused
    assert EACH / 4 <= len(refused) <= EACH * 3 / 4
    print(revision, Counter(name in refused for name in names))
