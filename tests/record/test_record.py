"""The record of a launch, as it is written and read."""

import json
import os
from fnmatch import fnmatch

import pytest

from runner_resolver.base.errors import InvalidFile
from runner_resolver.record import record as records
from runner_resolver.record.record import Record, SlurmJob
from runner_resolver.record.secrets import Secrets

PLAN = {
    "ok": True,
    "kind": "srt-slurm",
    "images": [{"reference": "org/a:1", "file": "/a.sqsh"}, {"reference": "nginx", "file": None}],
    "srt_slurm": {"url": "https://example.com/srt.git", "ref": "main"},
    "power": None,
}


def written(record, folder, env=()):
    record.write(str(folder), Secrets(dict(env)))
    return json.loads((folder / "launch.json").read_text())


def test_the_record_is_the_plan_with_what_happened(tmp_path, monkeypatch):
    now = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    record = Record(PLAN, "c" * 64, "d" * 40, {"org/a:1": {"bytes": 7}}, SlurmJob("42", "FAILED", 3))
    for stage, seconds in (("import", 5), ("queue", 60), ("queue", 1), ("run", 2)):
        record.begin(stage)
        now[0] += seconds
    record.fail("job 42 did not succeed")
    record.fail("and its logs are gone")
    record.status = 1

    data = written(record, tmp_path / "LOGS")

    assert data["srt_slurm"] == {**PLAN["srt_slurm"], "commit": "d" * 40}
    assert [image["identity"] for image in data["images"]] == [{"bytes": 7}, None]
    assert [(one["name"], one["seconds"]) for one in data["stages"]] == [
        ("import", 5),
        ("queue", 61),
        ("run", 2),
    ]
    assert data["failure"] == {"stage": "run", "message": "job 42 did not succeed"}
    assert (data["record_version"], data["status"], data["outcome"]) == (1, 1, "failed")
    assert [data["job"][key] for key in ("id", "state", "exit_code", "attempts")] == ["42", "FAILED", 3, 1]
    assert "commit" not in PLAN["srt_slurm"]


def test_no_secret_is_written(tmp_path):
    env = {
        "HF_TOKEN": "hf_0123456789",
        "MODAL_TOKEN_ID": "ak-01234567",
        "TOKENIZER_PATH": "/models/tokenizer",
    }
    edits = {"environment.WANDB_API_KEY": "typed-in", "max-num-tokens": "8192", "a": ["-x=ak-01234567"]}
    record = Record({"srt_slurm": {"url": "https://me:pw@example.com/a.git", "edits": edits}})
    record.fail("hf_0123456789 cannot read /models/tokenizer or docker://org@sha256:00")

    data = written(record, tmp_path, env)

    assert data["srt_slurm"]["url"] == "https://(secret)@example.com/a.git"
    assert list(data["srt_slurm"]["edits"].values()) == ["(secret)", "8192", ["-x=(secret)"]]
    assert data["failure"]["message"] == "(secret) cannot read /models/tokenizer or docker://org@sha256:00"


@pytest.mark.parametrize(
    "line", ["serve --api-key {} --port 1", "curl -H 'Authorization: Bearer {}'", "+ GH_PAT={}", "NGC_KEY={}"]
)
def test_a_secret_that_the_launch_was_never_given_is_known_by_its_place(line):
    assert Secrets({}).hide(line.format("s3cr3t-value")) == line.format("(secret)")


def test_a_write_that_fails_leaves_the_earlier_record(tmp_path, monkeypatch):
    before = written(Record(PLAN), tmp_path)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InvalidFile, match="No space left"):
        written(Record(PLAN, status=0), tmp_path)
    assert records.read(str(tmp_path)).data == before
    assert os.listdir(tmp_path) == ["launch.json"]


def test_the_workflows_do_not_take_it_for_a_result():
    assert not any(fnmatch(records.NAME, pattern) for pattern in ("*_*.json", "results*.json"))
