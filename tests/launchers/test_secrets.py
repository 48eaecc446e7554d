"""However a launch ends, no file that its workflow uploads holds a secret."""

import gzip
import os
import signal

import pytest

from tests.launchers.test_bad_days import prepare
from tests.launchers.test_guardians import planner_of
from tests.support.jobs import SINGLE, TARBALL
from tests.support.machine import wait_until
from tests.support.program import write
from tests.support.replay import Replay, multi
from tests.support.slurm import on_slurm

SECRETS = {"HF_TOKEN": "hf_0123456789abcdef", "TRACKER": "a-key-without-a-name"}
WORKFLOW = """
env: {TRACKER: "${{ secrets.TRACKER }}"}
jobs: {benchmark: {steps: [{run: bash runners/launch_any.sh}]}}
"""
SAID = "saw {} and {}"
LEAKS = f'echo "{SAID.format("$HF_TOKEN", "$TRACKER")}"'
CLEAN = SAID.format("(secret)", "(secret)")


def with_secrets(site):
    write(site.workspace / ".github/workflows/any.yml", WORKFLOW)
    site.env |= SECRETS
    return site


def uploaded(workspace):
    """Return the content of all that the workflows would upload."""
    files = [*workspace.glob("LOGS/**/*"), *workspace.glob("*.log"), *workspace.glob("*.md")]
    contents = [file.read_bytes() for file in files if file.is_file()]
    contents += [gzip.decompress(file.read_bytes()) for file in workspace.glob(TARBALL)]
    return b"\n".join(contents).decode(errors="replace")


def test_the_record_the_summary_and_the_tarball_of_a_failed_job(sandbox):
    replay = with_secrets(multi(sandbox, DECODE_MTP_SIZE=SECRETS["TRACKER"]))
    write(replay.logs / "n1_prefill.out", f"RuntimeError: {SAID.format(*SECRETS.values())}\n")
    summary = replay.workspace / "summary.md"
    assert replay.run(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=summary, EVAL_ONLY="true").status
    assert CLEAN in summary.read_text()
    assert CLEAN.encode() in gzip.decompress((replay.workspace / TARBALL).read_bytes())
    assert not any(value in uploaded(replay.workspace) for value in SECRETS.values())


def test_logs_are_withheld_if_the_resolver_is_gone_when_the_job_ends(sandbox):
    replay = with_secrets(Replay(sandbox, SINGLE))
    gone = f'[ "$2" != finish ] || {{ {LEAKS} > server.log; exit 126; }}'
    script = f'#!/bin/sh\n{gone}\nexec {sandbox.archive} "$@"\n'
    outcome = replay.run(RESOLVER=write(replay.state / "resolver", script, 0o755))
    assert "could not be searched for secrets" in outcome.err
    assert not (replay.workspace / "server.log").exists()
    assert len(list(replay.workspace.glob(".withheld-*-server.log"))) == 1


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("ending", ["term", "term without a planner", "kill"])
@pytest.mark.parametrize(("kind", "log"), [("allocation", "server.log"), ("multi", '"$logs/n1.out"')])
def test_after_a_signal(site, kind, log, ending):
    waits = 'touch "${INFMAX_WORKSPACE:-.}/started"; sleep 300'
    prepare(with_secrets(site), kind, f"{LEAKS} > {log}; {waits}")
    with site.launched() as launcher:
        wait_until(site.has_started)
        planner = planner_of(launcher)
        if ending == "term without a planner":
            os.kill(planner, signal.SIGKILL)
        launcher.send_signal(signal.SIGKILL if ending == "kill" else signal.SIGTERM)
        launcher.wait(60)
        wait_until(lambda: not os.path.exists(f"/proc/{planner}/cwd"))
    text = uploaded(site.workspace)
    assert not any(value in text for value in SECRETS.values())
    # Only the launcher copies a multi-node job's logs into the workspace.
    assert CLEAN in text or (kind, ending) == ("multi", "kill")
