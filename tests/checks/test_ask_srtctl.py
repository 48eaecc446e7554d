"""`audit --ask-srtctl`, and the mistakes in a recipe that srtctl's dry run lets through."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.checkouts import checkout, commit_all, git, multi_node, replace
from tests.support.fleet import STANDINS
from tests.support.jobs import B300_REF
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save

pytestmark = pytest.mark.sample(8)

# As much of srtctl as the audit touches. It refuses a text with its word, and notes each call.
SUBMIT = """\
import os, sys
from types import SimpleNamespace
from srtctl.core import config

def generate_minimal_sbatch_script(config): pass

def main():
    text = open(sys.argv[3]).read()
    with open({calls!r}, "a") as calls:
        print(os.getpid(), text.splitlines()[0], *os.environ, file=calls)
    config.load_cluster_config()
    if "instal:" in text:
        print(f"Error: Invalid config in {{sys.argv[3]}}:", {{"dynamo": {{"instal": ["Unknown field."]}}}})
        sys.exit(1)
    kind = "gpqa" if "gpqa" in text else "sa-bench"
    generate_minimal_sbatch_script(config=SimpleNamespace(benchmark=SimpleNamespace(type=kind)))
"""
CONFIG = """\
def load_cluster_config():
    if "default_odd" in open("srtslurm.yaml").read():
        print("[WARNING] Failed to load or validate srtslurm.yaml: {'default_odd': ['Unknown field.']}")
"""
BENCHMARKS = """\
from types import SimpleNamespace

def get_runner(kind):
    if kind != "sa-bench":
        raise ValueError(f"Unknown benchmark: {kind}")
    return SimpleNamespace(validate_config=lambda config: [])
"""
COMMAND = "src/srtctl/cli/submit.py"
MISSPELT = {"dynamo.instal": False}
RULES = {"srtctl", "srtctl-not-asked", "benchmark-type", "extra-mount", "nginx", "refused"}
RULES |= {"missing-setup", "setup-replaced"}


class Fleet:
    """A checkout whose B300 jobs run v1 of a small srt-slurm. Its v2 knows the key `instal`."""

    def __init__(self, folder):
        self.clone, self.calls, self.cache = folder / "clone", folder / "calls", folder / "cache"
        shutil.copytree(STANDINS / "srt-slurm", self.clone)
        write(self.clone / COMMAND, SUBMIT.format(calls=str(self.calls)))
        write(self.clone / "src/srtctl/core/config.py", CONFIG)
        write(self.clone / "src/srtctl/benchmarks.py", BENCHMARKS)
        for script in ("configs/here.sh", "configs/patches/patch.sh"):
            write(self.clone / script, "echo: {\n")
        git(self.clone, "tag", "v1", commit_all(self.clone))
        replace(self.clone / COMMAND, '"instal:"', '"nothing:"')
        git(self.clone, "tag", "v2", commit_all(self.clone))
        self.top = checkout(folder / "ws", toy=multi_node("recipes/toy.yaml"))
        self.launcher = self.top / "runners/launch_b300-nv.sh"
        replace(self.launcher, B300_REF, "v1")

    def declare(self, line):
        replace(self.launcher, "srt::run", f"{line}\nsrt::run")

    def set(self, key, value):
        old = "srtslurm:\n  default:\n"
        replace(self.top / "configs/runners.yaml", old, f"{old}    settings:\n      {key}: {value}\n")

    def audit(self, changes=(), *flags):
        save(self.top / IN_WORKSPACE / "toy.yaml", recipe(changes))
        master = self.top / "configs/toy-master.yaml"
        found = resolver("audit", master, "--srt-slurm", self.clone, "--format=json", *flags).json
        return [one for one in found["findings"] if one["rule"] in RULES]

    def ask(self, changes=(), *flags):
        return self.audit(changes, "--ask-srtctl", *flags)


def kinds(findings):
    return [(one["severity"], one["rule"]) for one in findings]


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    own = {"XDG_CACHE_HOME": tmp_path / "cache", "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    for name, value in {**own, "UV_OFFLINE": 1, "PIP_NO_INDEX": 1, "HF_TOKEN": "secret"}.items():
        monkeypatch.setenv(name, str(value))
    return Fleet(tmp_path)


@pytest.mark.long
def test_the_jobs_own_revision_judges_and_only_when_asked(fleet):
    assert (fleet.audit(MISSPELT), fleet.calls.exists(), fleet.cache.exists()) == ([], False, False)
    assert fleet.ask() == []
    [found] = fleet.ask(MISSPELT)
    assert found["message"] == "srtctl at v1 refuses it: {'dynamo': {'instal': ['Unknown field.']}}"
    assert "instal" in Path(found["path"]).read_text().splitlines()[found["line"] - 1]
    assert kinds([found]) == [("error", "srtctl")]
    replace(fleet.launcher, "srt-slurm v1 ", "srt-slurm v2 ")
    assert fleet.ask(MISSPELT) == []
    assert len(list(fleet.cache.glob("resolver/srtctl/venv-*/bin"))) == 1


def test_one_process_sees_each_edited_recipe_once_and_no_secret(fleet):
    save(fleet.top / IN_WORKSPACE / "other.yaml", recipe())
    configs = {"a": multi_node("recipes/toy.yaml", "recipes/other.yaml"), "b": multi_node("recipes/toy.yaml")}
    save(fleet.top / "configs/toy-master.yaml", configs)
    fleet.declare("srt::edit --set dynamo.instal=false")
    before = {path: path.stat().st_mtime_ns for path in fleet.clone.rglob("*")}
    assert sorted(one["subject"] for one in fleet.ask()) == ["recipes/other.yaml", "recipes/toy.yaml"]
    first, second = fleet.calls.read_text().splitlines()
    assert (first == second, "HF_TOKEN" in first) == (True, False)
    assert {path: path.stat().st_mtime_ns for path in fleet.clone.rglob("*")} == before


@pytest.mark.long
def test_settings_that_srtctl_would_ignore_are_an_error(fleet):
    fleet.set("default_odd", "x")
    [found] = fleet.ask()
    assert (found["severity"], "without the srtslurm.yaml" in found["message"]) == ("error", True)


def test_a_benchmark_that_the_revision_lacks_is_an_error(fleet):
    assert kinds(fleet.ask({"benchmark.type": "gpqa"})) == [("error", "benchmark-type")]


def test_a_patch_is_applied_also_where_the_cache_is_in_a_repository(fleet):
    git(fleet.cache.parent, "init")
    fleet.declare(f"srt::patch v2 {COMMAND}")
    assert fleet.ask(MISSPELT) == []


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("srt::use NVIDIA/srt-slurm v1; srt::after_clone git cherry-pick v2", "srtctl"),
        (f"srt::use NVIDIA/srt-slurm v1; srt::patch {'a' * 40} {COMMAND}", "srtctl-not-asked"),
        ("srt::use someone/fork v1", "srtctl-not-asked"),
    ],
)
def test_what_cannot_be_known_is_no_error(fleet, line, rule):
    replace(fleet.launcher, "srt::use NVIDIA/srt-slurm v1 ;;", f"{line} ;;")
    assert kinds(fleet.ask(MISSPELT)) == [("not checkable", rule)]


@pytest.mark.parametrize("file", ["backend.py", COMMAND])
@pytest.mark.long
def test_a_revision_that_cannot_be_installed_or_run_is_not_checkable(fleet, file):
    write(fleet.clone / file, "raise SystemExit('out of order')")
    git(fleet.clone, "tag", "--force", "v1", commit_all(fleet.clone))
    for _ in range(2):  # What the first run left in the cache does not count as installed.
        [found] = fleet.ask()
        assert (found["severity"], found["rule"]) == ("not checkable", "srtctl-not-asked")
        assert ("installing" in found["message"]) == (file == "backend.py")


@pytest.mark.long
def test_pip_serves_where_there_is_no_uv(fleet, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    assert kinds(fleet.ask(MISSPELT)) == [("error", "srtctl")]
    assert list(fleet.cache.glob("resolver/srtctl/venv-*/bin/pip"))


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"benchmark": None}, "benchmark-type"),
        ({"benchmark.type": None}, "benchmark-type"),
        ({"benchmark.type": "manual"}, "benchmark-type"),
        ({"benchmark.type": "sa_bench"}, "benchmark-type"),
        ({"benchmark.type": "trace_replay"}, "benchmark-type"),
        ({"benchmark.type": "custom"}, "benchmark-type"),
        ({"benchmark.type": "custom", "benchmark.command": "true"}, None),
        ({"benchmark.type": "of-a-fork"}, None),
        ({"extra_mount": ["/a:/a", "/data"]}, "extra-mount"),
        ({"extra_mount": ["/data:/data"]}, None),
        ({"setup_script": "gone.sh"}, "missing-setup"),
        ({"setup_script": "gone.sh", "extra_mount": ["/x/gone.sh:/configs/gone.sh"]}, None),
        ({"setup_script": "../infmax-workspace/own.sh"}, None),
        ({"setup_script": "here.sh"}, None),
        ({"setup_script": "patch.sh"}, None),
        ({"frontend.nginx_container": "nginx:1.27.4"}, "nginx"),
        ({"frontend.nginx_container": "nginx:1.27.4", "frontend.enable_multiple_frontends": False}, None),
        ({"frontend": None}, "nginx"),
        ({"frontend.nginx_container": "nginx-sqsh"}, None),
        ({"frontend.nginx_container": "/images/nginx.sqsh"}, None),
    ],
)
def test_what_a_dry_run_lets_through_is_found_and_refuses_no_launch(fleet, changes, rule):
    severity = "warning" if rule == "nginx" else "error"
    assert kinds(fleet.audit(changes)) == ([(severity, rule)] if rule else [])
    jobs = resolver(
        "audit", fleet.top / "configs/toy-master.yaml", "--srt-slurm", fleet.clone, "--format=json"
    )
    assert jobs.json["jobs"]["refused"] == 0


@pytest.mark.parametrize(
    ("line", "script", "expected"),
    [
        ("srt::after_clone bash supply.sh", "gone.sh", []),
        ("srt::patch v2 configs/gone.sh", "gone.sh", []),
        ("srt::option --setup-script here.sh", "here.sh", []),
        ("srt::option --setup-script here.sh", "gone.sh", ["setup-replaced"]),
        ("srt::option --setup-script=gone.sh", None, ["missing-setup"]),
    ],
)
def test_the_launcher_has_a_say_in_the_setup_script(fleet, line, script, expected):
    fleet.declare(line)
    assert [one["rule"] for one in fleet.audit({"setup_script": script})] == expected


@pytest.mark.long
def test_outputs_may_not_be_moved(fleet):
    fleet.set("output_dir", "/shared/outputs")
    [found] = fleet.audit()
    assert (found["severity"], "output_dir" in found["message"]) == ("error", True)
    replace(fleet.top / "configs/runners.yaml", "/shared/outputs", "./outputs")
    assert fleet.audit() == []
    fleet.declare("srt::option -o /shared/outputs")
    assert kinds(fleet.audit()) == [("error", "refused")]


@pytest.mark.long
def test_check_installs_only_the_revisions_of_the_changed_jobs(fleet):
    fleet.declare("[[ ${CONFIG_FILE} != *other* ]] || srt::use NVIDIA/srt-slurm v2")
    save(fleet.top / IN_WORKSPACE / "other.yaml", recipe())
    configs = {name: multi_node(f"recipes/{name}.yaml") for name in ("toy", "other")}
    save(fleet.top / "configs/toy-master.yaml", configs)
    commit_all(fleet.top)
    words = ("check", "--since=HEAD", "--workspace", fleet.top, "--srt-slurm", fleet.clone, "--ask-srtctl")
    assert (resolver(*words).status, fleet.cache.exists()) == (0, False)

    save(fleet.top / IN_WORKSPACE / "toy.yaml", recipe(MISSPELT))
    assert ("error", "srtctl") in kinds(resolver(*words, "--format=json").json["findings"])
    assert len(list(fleet.cache.glob("resolver/srtctl/source-*/.whole"))) == 1
