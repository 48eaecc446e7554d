"""The shipped workflows' steps that deal with GitHub. test_adoption.py runs those that check a change."""

import json
import shutil
import sys

import pytest
import yaml

from tests.support.fleet import ARCHIVE, REPO
from tests.support.machine import require
from tests.support.program import config_of, execute, fleet_text, write

CLUSTERS = [f"c{number}" for number in range(16)]
PULL_REQUEST, NIGHTLY = "runner-config.yml", "cluster-inventory.yml"


def workflow(name):
    return yaml.safe_load((REPO / "build" / name).read_text())


class GitHub:
    """A repository's runs of cluster-inventory.yml, and a hosted runner."""

    def __init__(self, folder, path):
        self.folder, self.runs, self.workspace = folder, [], folder / "workspace"
        write(folder / "bin/gh", f"#!{sys.executable}\n{(REPO / 'tests/standins/gh.py').read_text()}", 0o755)
        write(folder / "bin/sleep", f'#!/bin/sh\necho "$1" >> {folder}/slept\n', 0o755)
        self.path = f"{folder}/bin:{path}"
        self.workspace.mkdir()

    def add_run(self, artifacts=(), event="schedule", jobs=()):
        """Each file of the `artifacts` holds the run's number."""
        number = len(self.runs) + 1
        listed = [{"name": name, "status": status} for name, status in dict(jobs).items()]
        self.runs.insert(0, {"databaseId": number, "event": event, "headBranch": "main", "jobs": listed})
        write(self.folder / "runs.json", json.dumps(self.runs))
        for name in artifacts:
            write(self.folder / str(number) / name, str(number))

    def run(self, file, job_name, step_name):
        job = workflow(file)["jobs"][job_name]
        [step] = (one for one in job["steps"] if one.get("name", "").startswith(step_name))
        if job["steps"][0].get("uses", "").startswith("actions/checkout@"):
            (self.workspace / ".git").mkdir(exist_ok=True)
        context = {"token": "secret", "repository": "a/b", "event.repository.default_branch": "main"}
        values = {f"${{{{ github.{name} }}}}": value for name, value in context.items()}
        env = {name: values[value] for name, value in (job.get("env", {}) | step.get("env", {})).items()}
        env |= {"GITHUB_RUN_ID": len(self.runs), "GITHUB_REF_NAME": "main", "GITHUB_OUTPUT": "output"}
        env |= {"PATH": self.path, "GITHUB_STANDIN": self.folder, "RUNNER_TEMP": self.workspace}
        outcome = execute("bash", "-ec", step["run"], env=env, cwd=self.workspace)
        assert outcome.status == 0, outcome.err

    def lines(self, name):
        return (self.folder / name).read_text().splitlines()

    def inventories(self):
        """Return the run that each cluster's inventory on the runner is from."""
        files = (self.workspace / "inventories").rglob("*.json")
        return {one.parent.name.removeprefix("inventory-"): int(one.read_text()) for one in files}


@pytest.fixture
def github(tmp_path, bare_path):
    require("jq")
    return GitHub(tmp_path, bare_path)


def of_clusters(*clusters):
    return [f"inventory-{cluster}/inventory.json" for cluster in clusters]


def whole_night():
    return [*of_clusters(*CLUSTERS), *(f"inventories/{name}" for name in of_clusters(*CLUSTERS))]


def test_a_pull_request_gets_the_newest_inventories_in_a_few_requests(github):
    for _ in range(7):
        github.add_run(whole_night())
    github.add_run(whole_night(), event="pull_request")
    github.add_run(of_clusters("c0"))  # It is still running.
    github.run(PULL_REQUEST, "check", "Fetch the clusters' inventories")
    assert github.inventories() == dict.fromkeys(CLUSTERS, 7)
    assert len(github.lines("requests")) == 5


@pytest.mark.parametrize("failed_runs", [0, 9])
def test_a_pull_request_goes_on_without_inventories(github, failed_runs):
    for _ in range(failed_runs):
        github.add_run()
    github.run(PULL_REQUEST, "check", "Fetch the clusters' inventories")
    assert list((github.workspace / "inventories").iterdir()) == []
    assert len(github.lines("requests")) <= 5


def test_a_cluster_that_missed_a_night_keeps_its_last_inventory(github):
    github.add_run(of_clusters("a", "b"))
    github.add_run(of_clusters("a", "b"), event="workflow_dispatch")
    github.add_run()
    github.add_run(of_clusters("a", "b", "c"), event="pull_request")
    github.add_run(of_clusters("a"))
    github.run(NIGHTLY, "collect", "Take each cluster's newest")
    assert github.inventories() == {"a": 5, "b": 2}


@pytest.mark.parametrize(
    ("status", "minutes"), [("completed", 2), pytest.param("queued", 40, marks=pytest.mark.long)]
)
def test_a_cluster_that_is_offline_does_not_hold_the_others_up(github, status, minutes):
    github.add_run(jobs={"write (a)": "completed", "write (b)": status, "collect": "in_progress"})
    github.run(NIGHTLY, "collect", "Wait for the clusters")
    assert sum(map(int, github.lines("slept"))) == minutes * 60
    assert minutes < workflow(NIGHTLY)["jobs"]["collect"]["timeout-minutes"]


def test_only_clusters_with_a_label_get_a_nightly_job(github):
    shutil.copy(ARCHIVE, github.workspace)
    write(github.workspace / "configs/runners.yaml", fleet_text())
    github.run(NIGHTLY, "clusters", "List the clusters")
    names = json.loads(github.lines("workspace/output")[0].removeprefix("names="))
    labels = [label for label in yaml.safe_load(fleet_text())["labels"] if label.startswith("cluster:")]
    assert sorted(f"cluster:{name}" for name in names) == sorted(labels)
    assert "b200-cw" in set(config_of(fleet_text()).clusters()) - set(names)


def test_every_pull_request_is_checked_and_every_checkout_is_whole():
    """A job may depend on any file, and git before 2.37 leaves resolver.pyz out of a sparse checkout."""
    assert workflow(PULL_REQUEST)[True] == "pull_request"  # YAML reads the key `on` so.
    steps = [
        step
        for name in (PULL_REQUEST, NIGHTLY)
        for job in workflow(name)["jobs"].values()
        for step in job["steps"]
    ]
    assert not [step for step in steps if "sparse-checkout" in step.get("with", {})]
