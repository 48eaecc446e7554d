"""Small checkouts of the benchmarks' repository: the real config and launchers, and a few jobs."""

import shutil
from pathlib import Path

from tests.support.fleet import CHECKOUT, REPO
from tests.support.program import execute, fleet_text, write
from tests.support.recipes import IN_WORKSPACE, benchmark, recipe, save

SINGLE_SCRIPT = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200.sh"
SOURCE_LINE = 'source "$(dirname -- "${BASH_SOURCE[0]}")/lib/launcher.sh"\n'
GIT_IDENTITY = ("-c", "user.name=test", "-c", "user.email=test@example.com")


def rows(*items, scenario="fixed-seq-len"):
    return {
        scenario: [{"isl": 8192, "osl": 1024, "search-space": [{"conc-list": [8], **one} for one in items]}]
    }


def single_node(tp=8, **fields):
    """Return a config of one row on h200-cw, unless `fields` say otherwise."""
    job = {
        "model": "deepseek-ai/DeepSeek-R1-0528",
        "model_prefix": "dsr1",
        "precision": "fp8",
        "framework": "sglang",
    }
    place = {"runner": "cluster:h200-cw", "multinode": False, "scenarios": rows({"tp": tp})}
    return benchmark(**{**job, **place, **fields})


def multi_node(*config_files, **fields):
    """Return a config with a row for each recipe in B300's dsv4 lane, unless `fields` say otherwise."""
    role = {"num-worker": 1, "tp": 8}
    prefills = [{**role, "additional-settings": [f"CONFIG_FILE={name}"]} for name in config_files] or [role]
    each = [{"prefill": dict(prefill), "decode": dict(role)} for prefill in prefills]
    return benchmark(**{"scenarios": rows(*each), **fields})


def checkout(folder, config=None, **configs):
    shutil.copytree(REPO / "runners", folder / "runners")
    write(folder / "configs/runners.yaml", config or fleet_text())
    save(folder / IN_WORKSPACE / "toy.yaml", recipe())
    write(folder / SINGLE_SCRIPT)
    save(
        folder / "configs/toy-master.yaml",
        configs or {"one": single_node(), "many": multi_node("recipes/toy.yaml")},
    )
    return folder


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    write(path, text.replace(old, new))


def git(folder, *words):
    done = execute("git", "-C", folder, *GIT_IDENTITY, *words, env={"PATH": "/usr/bin:/bin"})
    assert done.status == 0, done.err
    return done.out.strip()


def commit_all(folder, message="first"):
    if not (folder / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", message)
    return git(folder, "rev-parse", "HEAD")


def their_checkout(folder):
    """Copy InferenceX's data files, with an empty file for each of its scripts."""
    for path in filter(Path.is_file, CHECKOUT.rglob("*")):
        write(folder / path.relative_to(CHECKOUT), path.read_bytes())
    for name in (folder / "benchmark-scripts.txt").read_text().split():
        write(folder / name)
    return folder


def adopted(folder):
    shutil.copytree(REPO / "runners", their_checkout(folder) / "runners", dirs_exist_ok=True)
    write(folder / "configs/runners.yaml", fleet_text())
    return folder
