"""What a launch leaves for upload holds no secret, and is otherwise as the job wrote it."""

import errno
import gzip
import json
import os
import shutil
import tarfile

import pytest

from runner_resolver.record import redact, uploads
from runner_resolver.record.names import TARBALL, WITHHELD
from runner_resolver.record.secrets import HIDDEN, Secrets
from tests.support.program import write
from tests.support.sweeps import pack

TOKEN = "hf_0123456789abcdefghij"
AUTH = "bWU6bXktcGFzc3dvcmQ="
WORKFLOW = """
env:
  TRACKER: ${{ secrets.A }}
  DOCKER_AUTH_CONFIG: >-
    ${{ inputs.own ||
        secrets['B'] }}
  PLAIN: ${{ inputs.no-secrets }} secrets.A
jobs:
  benchmark:
    steps:
      - run: echo "HANDED_ON=${{ secrets.C }}" >> "$GITHUB_ENV"
      - env: {OF_STEP: "Bearer ${{ secrets.D }}"}
        run: |
          export A=1 OF_SCRIPT="a ${{ secrets.E }}"
          bash ./runners/launch_${RUNNER_NAME%%_*}.sh
      - uses: actions/upload-artifact@v7
        with:
          path: |
            extra/**
            trace_${{ env.RESULT_FILENAME }}.json.gz
            ${{ steps.run.outputs.file }}
            !extra/big
"""


@pytest.fixture
def workspace(tmp_path):
    write(tmp_path / "ws/.github/workflows/any.yaml", WORKFLOW)
    return tmp_path / "ws"


def finish(workspace, is_packed=False, **variables):
    job = {"GITHUB_WORKSPACE": str(workspace), "RESULT_FILENAME": "dsr1_sglang", "HF_TOKEN": TOKEN}
    return uploads.finish(job | variables, is_packed)


def packed(path):
    with tarfile.open(path) as bundle:
        return {one.name: bundle.extractfile(one).read().decode() for one in bundle if one.isfile()}


def test_a_secret_is_whatever_a_workflow_takes_from_secrets(workspace):
    names = {"TRACKER", "DOCKER_AUTH_CONFIG", "HANDED_ON", "OF_STEP", "OF_SCRIPT"}
    variables = {name: f"value-of-{name.lower()}" for name in (*names, "PLAIN", "A")}
    secrets = Secrets({**variables, "GITHUB_WORKSPACE": str(workspace)})
    assert secrets.hide_in(variables) == variables | dict.fromkeys(names, HIDDEN)
    assert secrets.hide("with value-of-tracker") == f"with {HIDDEN}"


def test_a_workflow_that_cannot_be_parsed_is_named_and_its_secrets_still_count(workspace):
    write(workspace / ".github/workflows/any.yaml", WORKFLOW.replace("  TRACKER", "\tTRACKER"))
    log = write(workspace / "server.log", "value-of-tracker")
    [warning] = finish(workspace, TRACKER="value-of-tracker")
    assert "any.yaml:3" in warning and log.read_text() == HIDDEN


def test_every_uploaded_file_is_cleaned_and_keeps_its_time_and_no_other_is_touched(workspace):
    uploaded = ["server.log", "results/a/b.txt", "LOGS/n1.out", "dsr1_sglang_1.json", "extra/a/b"]
    for name in (*uploaded, "notes.json"):
        os.utime(write(workspace / name, f'"a {TOKEN} b"\n'), (1000, 1000))
    write(workspace / "trace_dsr1_sglang.json.gz", gzip.compress(TOKEN.encode()))
    assert finish(workspace, is_packed=True) == []
    for name in uploaded:
        assert (workspace / name).read_text() == f'"a {HIDDEN} b"\n'
        assert (workspace / name).stat().st_mtime == 1000
    assert gzip.decompress((workspace / "trace_dsr1_sglang.json.gz").read_bytes()).decode() == HIDDEN
    assert packed(workspace / TARBALL) == {"./n1.out": f'"a {HIDDEN} b"\n'}
    assert TOKEN in (workspace / "notes.json").read_text()
    assert not list(workspace.glob(".[!g]*"))


@pytest.mark.parametrize(
    ("value", "line", "clean"),
    [
        ("it's mine", r"+ run 'it'\''s mine'", "+ run '{}'"),
        ("a/b&c=d", "GET /?k=a%2Fb%26c%3Dd", "GET /?k={}"),
        ('pa"ss\\word', json.dumps('pa"ss\\word'), '"{}"'),
        (json.dumps({"auths": {"nvcr.io": {"auth": AUTH}}}), f"auths nvcr.io {AUTH}", "auths nvcr.io {}"),
        (f"BEGIN\n{AUTH}\nEND\n", f"[n1] {AUTH}\r", "[n1] {}\r"),
        ("42", "+ TRACKER=42 TP=42", "+ TRACKER={} TP=42"),
        ("", "+ export OF_THE_NODE_TOKEN=abc TP=8", "+ export OF_THE_NODE_TOKEN={} TP=8"),
        (
            "",
            "Args(api_key='abc', eos_token=2, admin_api_key=None)",
            "Args(api_key='{}', eos_token=2, admin_api_key=None)",
        ),
    ],
)
def test_a_secret_is_found_as_programs_print_it(workspace, value, line, clean):
    log = write(workspace / "server.log", f"first\n{line}\n".encode() + b"\xff last")
    finish(workspace, TRACKER=value)
    assert log.read_bytes() == f"first\n{clean.format(HIDDEN)}\n".encode() + b"\xff last"


@pytest.mark.parametrize("filling", ["x", "x\n", "\0"])
def test_a_secret_is_found_across_the_end_of_a_block(workspace, monkeypatch, filling):
    monkeypatch.setattr(redact, "_BLOCK", 64)
    value = f"one\n{TOKEN[:9]}\nthree"
    logs = [
        write(workspace / f"LOGS/{size}", (filling * 200)[:size] + f"{value}." * 3) for size in range(1, 140)
    ]
    finish(workspace, TRACKER=value)
    for log in logs:
        assert log.read_text().replace("*", "").lstrip(filling) == f"{HIDDEN}." * 3


@pytest.mark.parametrize("value", ["123456", "0.1234", "sglang", "true", '{"a": 1}', '", "'])
def test_a_result_keeps_its_figures_and_labels_whatever_a_secret_is(workspace, value):
    result = {"ttft": 0.123456, "tokens": 123456, "framework": "sglang", "ok": True, "b": {"a": 1}}
    result["answer"] = "set API_KEY=abc"
    file = write(workspace / "dsr1_sglang.json", json.dumps({**result, "env": {"HF_TOKEN": TOKEN}}))
    finish(workspace, TRACKER=value)
    assert json.loads(file.read_text()) == {**result, "env": {"HF_TOKEN": HIDDEN}}


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_tarball_that_a_script_made_keeps_its_files_without_their_secrets(workspace, is_packed):
    pack(workspace / TARBALL, {"./a.log": f"{TOKEN}.", "./launch.json": "old"})
    write(workspace / "LOGS/launch.json", "new")
    assert finish(workspace, is_packed) == []
    files = packed(workspace / TARBALL)
    assert files["./a.log"].replace("*", "") == f"{HIDDEN}."
    assert files["./launch.json"] == ("new" if is_packed else "old")


def test_a_file_behind_a_link_is_uploaded_as_a_clean_copy(workspace, tmp_path):
    outside = write(tmp_path / "shared/a.log", TOKEN)
    (workspace / "results").symlink_to(outside.parent)
    write(workspace / "LOGS/n1.out", TOKEN)
    (workspace / "LOGS/latest").symlink_to("n1.out")
    assert finish(workspace) == []
    assert ((workspace / "results/a.log").read_text(), outside.read_text()) == (HIDDEN, TOKEN)
    assert (workspace / "LOGS/latest").is_symlink() and (workspace / "LOGS/latest").read_text() == HIDDEN


def test_a_folder_that_a_container_left_as_root_is_uploaded_as_a_clean_copy(workspace, monkeypatch):
    write(workspace / "results/server.log", TOKEN)
    write(workspace / "results/a/b.json", "1")
    owned, rename = {one.stat().st_ino for one in workspace.glob("results/**/*.*")}, os.rename

    def as_another_user(source, target):
        if os.stat(source).st_ino in owned:
            raise PermissionError(errno.EACCES, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "rename", as_another_user)
    assert finish(workspace) == []
    assert [(workspace / "results" / name).read_text() for name in ("server.log", "a/b.json")] == [
        HIDDEN,
        "1",
    ]


def test_what_cannot_be_cleaned_is_kept_but_not_uploaded(workspace):
    write(workspace / "LOGS/cut.gz", gzip.compress(os.urandom(999))[:500])
    write(workspace / "LOGS/a.log", "fine")
    [warning] = finish(workspace, is_packed=True)
    assert "not uploaded" in warning and (workspace / WITHHELD / "LOGS/cut.gz").exists()
    assert packed(workspace / TARBALL) == {"./a.log": "fine"}


def test_a_kill_leaves_only_clean_files_and_the_next_call_brings_the_rest_back(workspace, monkeypatch):
    small, big = write(workspace / "LOGS/a", TOKEN), write(workspace / "server.log", TOKEN * 2)
    clean = redact.Redactor.clean

    def killed_at_the_log(self, path):
        if path.endswith("server.log"):
            raise SystemExit
        clean(self, path)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(redact.Redactor, "clean", killed_at_the_log)
        finish(workspace)
    assert (small.read_text(), big.exists()) == (HIDDEN, False)
    finish(workspace)
    assert big.read_text() == HIDDEN * 2


@pytest.mark.parametrize("kind", ["zip", "xztar", "bztar"])
def test_an_archive_that_cannot_be_searched_is_not_uploaded(workspace, tmp_path, kind):
    write(tmp_path / "logs/a.log", TOKEN)
    archive = shutil.make_archive(workspace / "LOGS/more", kind, tmp_path / "logs")
    [warning] = uploads.finish({"GITHUB_WORKSPACE": str(workspace), "HF_TOKEN": TOKEN}, False)
    assert "not uploaded" in warning and not os.path.exists(archive)
    assert len(list((workspace / WITHHELD).rglob("more.*"))) == 1
