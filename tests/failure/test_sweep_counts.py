"""`sweep report` counts every job that left anything, once, and calls it passed only on proof."""

import json
import os
import re
import shutil
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import yaml

from runner_resolver.failure.sweep.artifacts import ArtifactKind
from tests.support.program import answer, execute, resolver, write
from tests.support.workflow_runs import DIED, EARLY, GOOD, POOR, SILENT, THRESHOLDS, Run

KINDS = list(product(("fixed", "agentic", "eval", "agentic eval"), (False, True)))
ENDINGS = (GOOD, POOR, DIED, SILENT, EARLY)
INFERENCEX = os.environ.get("INFERENCEX_CLONE")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The download, in a checkout."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "utils/evals/thresholds.yaml", THRESHOLDS)
    return tmp_path / "artifacts"


def counts(*folders):
    return {name: number for name, number in answer("sweep", "report", *folders)["jobs"].items() if number}


def expected(run):
    """Return the outcome and the cause, or None if the job uploads nothing."""
    if run.ending == EARLY and not run.has_record:
        return None
    if run.ending in (GOOD, DIED):
        return ("passed", None) if run.ending == GOOD else ("failed", "gpu-memory")
    if run.has_record:
        return "failed", "workflow-check" if run.ending == POOR else "unknown"
    # Without a record, only a check that can be repeated shows a failure that the logs do not.
    has_scores = run.is_eval and run.ending == POOR
    has_requests = run.kind == "agentic" and not run.is_multinode
    return ("failed", "workflow-check") if has_scores or has_requests else ("untold", None)


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize(("kind", "is_multinode"), KINDS)
def test_each_kind_of_job_with_each_ending(folder, kind, is_multinode, has_record):
    for ending in ENDINGS:
        run = Run(kind, is_multinode, ending, has_record).download(folder / ending)
        if not expected(run):
            resolver("sweep", "report", folder / ending).refused("no record or log")
            continue
        report, (outcome, cause) = answer("sweep", "report", folder / ending), expected(run)
        assert report["jobs"] == {"passed": 0, "failed": 0, "untold": 0, outcome: 1}, ending
        assert [(one["cause"], one["jobs"]) for one in report["groups"]] == [(cause, [run.name])] * bool(
            cause
        )
        assert report["damaged"] == []


def test_all_of_them_in_one_sweep_that_was_downloaded_twice(folder):
    cases = enumerate(product(KINDS, ENDINGS, (True, False)))
    runs = [Run(*kind, *case, concurrency=number).download(folder) for number, (kind, *case) in cases]
    shutil.copytree(folder, folder.with_name("eval_again"))
    assert counts(folder, folder.with_name("eval_again")) == Counter(
        expected(one)[0] for one in runs if expected(one)
    )


def test_kinds_of_artifact_may_be_downloaded_apart(folder):
    for number, (kind, ending) in enumerate(product(KINDS, (GOOD, POOR))):
        Run(*kind, ending, concurrency=number).download(folder)
    for number, artifact in enumerate(sorted(folder.iterdir())):
        shutil.move(artifact, write(folder / str(number % 3) / "empty").parent)
    assert counts(folder) == {"passed": 8, "failed": 8}


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize("fingerprint", ["", "_recipe-0123456789abcdef"])
@pytest.mark.parametrize(("kind", "is_multinode"), [("fixed", False), ("fixed", True), ("eval", False)])
def test_a_job_that_ran_again_on_another_runner_has_its_last_outcome(
    folder, kind, is_multinode, fingerprint, has_record
):
    first = Run(kind, is_multinode, DIED, has_record, fingerprint=fingerprint).download(folder)
    replace(first, ending=GOOD, runner="b300-nv_2", hour=3).download(folder)
    assert counts(folder) == {"passed": 1}


@pytest.mark.parametrize("runner", ["b300-nv_1", "b300-nv_2"])
def test_records_tell_which_attempt_was_the_last(folder, runner):
    Run("fixed", False, GOOD).download(folder / "b")
    Run("fixed", False, DIED, runner=runner, hour=3).download(folder / "a")
    assert counts(folder) == {"failed": 1}


def test_a_job_that_has_passed_since_is_not_worth_another_try_but_tells_of_its_node(folder):
    first = Run("fixed", False, SILENT).download(folder)
    write(folder / f"server_logs_{first.name}/server.log", "OSError: [Errno 98] Address already in use\n")
    assert len(answer("sweep", "report", folder)["rerun"]) == 1
    Run("fixed", False, runner="b300-nv_2", hour=3).download(folder)
    report = answer("sweep", "report", folder)
    assert (report["rerun"], report["groups"]) == ([], [])
    assert [(one["node"], one["failed"]) for one in report["nodes"]] == [("n1", 1), ("n2", 0)]


@pytest.mark.parametrize(
    "other",
    [
        {"runner": "h200-nb_1", "hour": 3, "has_record": False},
        {"runner": "b300-nv_2", "hour": 3, "image": "engine:2"},
        {"runner": "b300-nv_2"},
        {"runner": "b300-nv_2", "hour": 3, "fingerprint": "_recipe-ff"},
        {"kind": "eval", "hour": 3},
        {"kind": "eval", "has_record": False},
    ],
    ids=["other hardware", "other image", "at the same time", "other row", "its eval", "its eval, no record"],
)
def test_another_job_of_a_like_name_hides_no_failure(folder, other):
    failed = Run("fixed", False, DIED, fingerprint="").download(folder)
    replace(failed, ending=GOOD, **other).download(folder)
    assert counts(folder) == {"passed": 1, "failed": 1}


def test_a_benchmark_that_ends_with_an_eval_is_one_job(folder):
    run = Run("fixed", False, has_record=False).download(folder)
    write(folder / f"eval_{run.experiment}_{run.name}/results_1.json", "{}")
    assert counts(folder) == {"passed": 1}


@pytest.mark.parametrize(
    ("kind", "kept", "outcome"),
    [
        ("fixed", "bmk_", "passed"),
        ("fixed", "server_logs_", "passed"),
        ("fixed", "gpu_metrics_", "untold"),
        ("agentic", "bmk_", "passed"),
        ("agentic", "server_logs_", "untold"),
        ("agentic", "agentic_", "untold"),
        ("eval", "eval_toy", "passed"),
        ("eval", "eval_server_logs_", "untold"),
    ],
)
def test_a_good_job_of_which_one_artifact_was_downloaded(folder, kind, kept, outcome):
    Run(kind, False).download(folder)
    for artifact in folder.iterdir():
        if not artifact.name.startswith(kept):
            shutil.rmtree(artifact)
    assert counts(folder) == {outcome: 1}


def test_an_agentic_result_alone_is_held_to_its_failed_requests(folder):
    run = Run("agentic", False, POOR).download(folder)
    [group] = answer("sweep", "report", folder / f"bmk_agentic_{run.name}")["groups"]
    assert group["evidence"]["text"] == "11.0% of the requests failed, and 10% may"


def test_scores_that_cannot_be_judged_prove_nothing(folder):
    run = Run("eval", True).download(folder)
    elsewhere = resolver("sweep", "report", folder, env={"GITHUB_WORKSPACE": folder}).out
    assert elsewhere.startswith("sweep: 0 passed, 0 failed, 1 with no proof either way\n")
    assert f"utils/evals/thresholds.yaml; run this in the checkout: {run.name}" in elsewhere
    write(folder.parent / "utils/evals/thresholds.yaml", "default:\n  gsm8k: '0.99'\n")
    assert "thresholds.yaml:2: a threshold must be a number" in resolver("sweep", "report", folder).out
    write(folder / f"eval_{run.name}/results_1.json", '{"results": ')
    assert "results_1.json: not valid JSON" in answer("sweep", "report", folder)["untold"][0]["reason"]


@pytest.mark.parametrize(
    ("file", "data"),
    [
        ("meta_env.json", {"eval_concs": [8], "failed_eval_concs": [8]}),
        ("meta_env.json", {"eval_concs": [8, 16], "failed_eval_concs": []}),
        ("results_1.json", {"results": {"gsm8k": {"alias": "gsm8k"}}}),
        ("results_1.json", {"results": {"gsm8k": {"exact_match,strict": float("nan")}}}),
        ("results_1.json", {"results": {"other": {"exact_match,strict": 0}}}),
    ],
)
def test_an_eval_that_is_not_whole_has_failed(folder, file, data):
    run = Run("eval", True).download(folder)
    write(folder / f"eval_{run.name}" / file, json.dumps(data))
    assert counts(folder) == {"failed": 1}


@pytest.mark.parametrize("place", ["{}", "{}/logs"])
def test_an_artifact_that_is_still_a_zip_is_named_as_unread(folder, place):
    run = Run("fixed", False, DIED, has_record=False).download(folder)
    logs = folder / f"server_logs_{run.name}"
    packed = shutil.make_archive(folder.with_name("packed"), "zip", logs)
    shutil.rmtree(logs)
    path = write(Path(place.format(logs) + ".zip"), Path(packed).read_bytes())
    report = answer("sweep", "report", folder)
    assert [one["reason"] for one in report["untold"]] == ["an artifact is still a zip"]
    assert [line.partition(": not read")[0] for line in report["damaged"]] == [str(path)]


def test_the_report_says_which_jobs_it_cannot_see(folder):
    Run("fixed", True).download(folder)
    assert "unless its workflow uploads LOGS/launch.json" in resolver("sweep", "report", folder).out
    Run("fixed", False).download(folder)
    assert answer("sweep", "report", folder)["notes"] == ["A job that uploaded nothing is not counted."]


@pytest.mark.skipif(not INFERENCEX, reason="INFERENCEX_CLONE does not name a git clone")
class TestAgainstInferenceX:
    def file(self, path):
        return execute("git", "-C", INFERENCEX, "show", f"843c6254f:{path}", env=os.environ).out

    def test_the_workflows_upload_the_known_kinds_and_only_some_on_success(self):
        known, on_success = {kind.value for kind in ArtifactKind} - {""}, []
        for name in ("benchmark-tmpl", "benchmark-multinode-tmpl"):
            for step in yaml.safe_load(self.file(f".github/workflows/{name}.yml"))["jobs"]["benchmark"][
                "steps"
            ]:
                if "upload-artifact" in step.get("uses", ""):
                    starts = re.findall(r"(?:^|')([a-z_]+_)(?=['$])", step["with"]["name"])
                    assert starts and set(starts) <= {kind.value for kind in ArtifactKind}
                    known -= set(starts)
                    on_success += [] if "always()" in step["if"] else [(name, *starts)]
        assert known == set()
        assert on_success == [
            ("benchmark-tmpl", "bmk_"),
            ("benchmark-multinode-tmpl", "bmk_"),
            ("benchmark-multinode-tmpl", "bmk_agentic_"),
        ]

    @pytest.mark.skipif(sys.version_info < (3, 10), reason="their scripts need Python 3.10")
    @pytest.mark.parametrize(
        ("kind", "ending"), [*product(("eval", "agentic"), (GOOD, POOR)), ("agentic", SILENT)]
    )
    def test_their_own_checks_agree(self, folder, kind, ending):
        run = Run(kind, False, ending, has_record=False).download(folder)
        if run.is_eval:
            script, artifact, words = (
                "utils/evals/validate_scores.py",
                f"eval_{run.experiment}_{run.name}",
                [],
            )
        else:
            script, artifact = "utils/agentic/validation/validate_agentic_result.py", f"agentic_{run.name}"
            words = ["aiperf_artifacts", "--failed-request-threshold=0.10"]
        program = write(folder.parent / script, self.file(script))
        theirs = execute(sys.executable, program, *words, env={}, cwd=folder / artifact)
        assert "Traceback" not in theirs.err
        assert counts(folder) == {"failed" if theirs.status else "passed": 1}
