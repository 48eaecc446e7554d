"""The stand-in for srtctl does what the real one was seen to do."""

import json
import sys

import pytest

from tests.support.fleet import STANDINS
from tests.support.program import execute, write
from tests.support.recipes import REVISION_CASES, REVISIONS, load, save

# One of each behaviour: neither flag, only --json, and both.
SAMPLE = ("sa-submission-q2-2026", "aflowers/vllm-gb200-v0.20.0", "main")


def clone(folder, revision, **settings):
    write(folder / "REVISION", revision)
    write(folder / "bin/sbatch", "#!/bin/sh\necho 4242\n", 0o755)
    write(folder / "bin/scontrol", "#!/bin/sh\n", 0o755)
    for name in REVISIONS["main"]["files_needed_under_srtctl_root"]:
        write(folder / name)
    save(folder / "srtslurm.yaml", {"default_account": "a", "model_paths": {"/models/toy": "/"}, **settings})

    def srtctl(command, case, *flags):
        save(folder / "a.yaml", load(REVISION_CASES / f"{case}.yaml"))
        words = (sys.executable, STANDINS / "srtctl.py", command, "-f", "a.yaml", *flags)
        return execute(*words, env={"PATH": folder / "bin", "PYTHONUTF8": 1}, cwd=folder)

    return srtctl


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.long
def test_it_answers_as_its_revision_did(tmp_path, name):
    seen, srtctl = REVISIONS[name], clone(tmp_path, name)
    assert srtctl("apply", "control")[:2] == (0, seen["submit"]["stdout"].replace("<root>", str(tmp_path)))
    assert (
        sorted(path.name for path in tmp_path.glob("outputs/4242/*.*"))
        == seen["files_in_outputs_id_after_submit"]
    )
    outcome = srtctl("apply", "control", "--no-preflight")
    last_line = "".join(outcome.err.splitlines()[-1:])
    assert {"status": outcome.status, "last_stderr_line": last_line} == seen["no_preflight"]
    assert ("--json" in srtctl("apply", "control", "--help").out) == ("--json" in seen["apply_flags"])
    outcome = srtctl("dry-run", "key-no-revision-has")
    assert (outcome.status, outcome.out.split()) == (1, seen["unknown_recipe_key"]["stdout"].split())


def test_a_stray_key_drops_srtslurm_yaml_with_only_a_warning(tmp_path):
    outcome = clone(tmp_path, "main", stray=1)("dry-run", "control")
    assert (outcome.status, "--account=default" in outcome.out, "'stray'" in outcome.err) == (0, True, True)


def test_version_2_reads_only_its_own_schema(tmp_path):
    srtctl = clone(tmp_path, "v2.51.1")
    assert srtctl("dry-run", "control").status == 1
    assert json.loads(srtctl("apply", "schema-2", "--json").out)["slurm_job_id"] == "4242"
