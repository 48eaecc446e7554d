"""`audit` and `check` tell each mistake of tests/data/mistakes from its mended twin."""

import csv
import shutil

import pytest

from tests.support.checkouts import commit_all
from tests.support.fleet import DATA, REPO
from tests.support.program import fleet_text, resolver, write

pytestmark = pytest.mark.sample(8)

MISTAKES = DATA / "mistakes"
# The rule that must find each case. Only a registry, or the engine's own parser, could find the others.
RULES = {
    "engine-flag/parser-on-dynamo-worker": "serve-flag-on-dynamo",
    "engine-flag/usage-on-dynamo-worker": "serve-flag-on-dynamo",
    "master-vs-recipe/agg-counted-twice": "gpu-count",
    "master-vs-recipe/dp-ranks-not-counted": "gpu-count",
    "master-vs-recipe/other-isl": "sequence-length",
    "master-vs-recipe/other-concurrency": "row-label",
    "script-variables/never-set": "unset-variable",
    "script-variables/required-old-name": "required-variable",
    "script-syntax/comment-in-command": "cut-command",
    "script-syntax/space-after-backslash": "cut-command",
    "script-syntax/unclosed-if": "script-syntax",
    "script-syntax/wrong-library-path": "missing-source",
    "script-contract/no-eval-branch": "agentic-eval-branch",
    "script-contract/mtp-without-chat-template": "mtp-chat-template",
    "context-length/decode-too-short": "context-length",
    "context-length/both-too-short": "context-length",
}
OUT_OF_REACH = ("image-exists/", "engine-flag/field-name-as-flag", "engine-flag/vllm-flag-to-sglang")


def lay_out(case, side, folder):
    for old in ("configs", "benchmarks"):
        shutil.rmtree(folder / old, ignore_errors=True)
    # With its old time, git would take a twin of the same size for the file that it has already.
    shutil.copytree(MISTAKES / case / side, folder, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.copytree(REPO / "runners", folder / "runners", dirs_exist_ok=True)
    write(folder / "configs/runners.yaml", fleet_text())


def found_by(command, folder, *flags):
    return resolver(command, "--workspace", folder, "--format=json", *flags).json


def told(findings):
    return {(one["rule"], one["subject"]) for one in findings if one["severity"] != "not checkable"}


@pytest.mark.parametrize(("case", "rule"), RULES.items())
def test_a_mistake_is_found_by_audit_and_is_new_or_mended_for_check(tmp_path, case, rule):
    lay_out(case, "fixed", tmp_path)
    fixed = told(found_by("audit", tmp_path)["findings"])
    assert {name for name, _ in fixed}.isdisjoint(RULES.values())
    commit_all(tmp_path)

    lay_out(case, "broken", tmp_path)
    broken = told(found_by("audit", tmp_path)["findings"])
    assert {name for name, _ in broken - fixed} == {rule}
    breaking = found_by("check", tmp_path, "--since=HEAD")
    assert told(breaking["findings"]) == broken - fixed
    commit_all(tmp_path)

    lay_out(case, "fixed", tmp_path)
    mending = found_by("check", tmp_path, "--since=HEAD")
    assert (mending["ok"], mending["findings"], mending["mended"]) == (True, [], len(breaking["findings"]))


def test_every_case_within_reach_is_tried():
    with (MISTAKES / "cases.tsv").open() as file:
        cases = [row["case"] for row in csv.DictReader(file, delimiter="\t")]
    assert {case for case in cases if not case.startswith(OUT_OF_REACH)} == set(RULES)
