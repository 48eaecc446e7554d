"""`audit` tells each mistake of tests/data/mistakes from its mended twin."""

import csv
import shutil

import pytest

from tests.support.fleet import DATA, REPO
from tests.support.program import fleet_text, resolver, write

MISTAKES = DATA / "mistakes"
# The rule that must find each case. Only a registry, or the engine's own parser, could find the others.
RULES = {
    "engine-flag/parser-on-dynamo-worker": "serve-flag-on-dynamo",
    "engine-flag/usage-on-dynamo-worker": "serve-flag-on-dynamo",
    "engine-flag/vllm-flag-to-sglang": "vllm-flag-on-sglang",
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
OUT_OF_REACH = ("image-exists/", "engine-flag/field-name-as-flag")


def rules_found(source, folder):
    shutil.copytree(source, folder)
    shutil.copytree(REPO / "runners", folder / "runners")
    write(folder / "configs/runners.yaml", fleet_text())
    found = resolver("audit", folder / "configs/case-master.yaml", "--format=json").json["findings"]
    return {one["rule"] for one in found if one["severity"] != "not checkable"}


@pytest.mark.parametrize(("case", "rule"), RULES.items())
def test_a_mistake_gets_a_finding_that_its_mended_twin_does_not(tmp_path, case, rule):
    broken, fixed = (rules_found(MISTAKES / case / side, tmp_path / side) for side in ("broken", "fixed"))
    assert broken - fixed == {rule}
    assert fixed.isdisjoint(RULES.values())


def test_every_case_within_reach_is_tried():
    with (MISTAKES / "cases.tsv").open() as file:
        cases = [row["case"] for row in csv.DictReader(file, delimiter="\t")]
    assert {case for case in cases if not case.startswith(OUT_OF_REACH)} == set(RULES)
