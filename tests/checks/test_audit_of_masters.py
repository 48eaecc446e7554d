"""What `audit` says of a master file's own keys."""

import shutil

import pytest

from tests.support.checkouts import checkout, replace, rows, single_node
from tests.support.program import resolver

pytestmark = pytest.mark.sample(8)

MASTER = "configs/toy-master.yaml"


def findings(folder):
    found = resolver("audit", "--workspace", folder, "--key=one", "--format=json").json["findings"]
    return [(one["severity"], one["rule"], one["message"]) for one in found]


@pytest.mark.parametrize(
    ("fields", "key", "meant"),
    [
        ({"scenarios": rows({"tp": 8, "dp_attn": True})}, "dp_attn", "dp-attn"),
        ({"scenarios": rows({"tp": 8, "EP": 8})}, "EP", "ep"),
        ({"scenarios": rows({"tp": 8, "spec-decode": "mtp"})}, "spec-decode", "spec-decoding"),
        ({"scenarios": rows({"tp": 8, "decode": {"num-workers": 1}})}, "num-workers", "num-worker"),
        ({"scenarios": rows({"tp": 8}, scenario="fixed-seq-lens")}, "fixed-seq-lens", "fixed-seq-len"),
        ({"routers": {"name": "a"}}, "routers", "router"),
    ],
)
def test_a_near_miss_of_a_key_is_a_warning(tmp_path, fields, key, meant):
    checkout(tmp_path, one=single_node(**fields))
    assert findings(tmp_path) == [("warning", "misspelt-key", f"it has {key!r}; did you mean {meant!r}?")]


def test_a_new_key_is_no_finding(tmp_path):
    checkout(tmp_path, one=single_node(scenarios=rows({"tp": 8, "dp": 2, "num-nodes": 1, "conc-lists": []})))
    assert findings(tmp_path) == []


@pytest.mark.parametrize(
    ("row", "lacking"),
    [
        ({"conc-list": [4, 8]}, "TP, GPU_COUNT"),
        ({"tp": 8, "conc-list": []}, "CONC"),
        ({"tp": 8, "conc-list": ["4,8"]}, "CONC"),
        ({"tp": 8, "conc-list": None, "conc-start": 64, "conc-end": 4}, "CONC"),
    ],
)
def test_a_row_that_the_generator_would_refuse_does_not_count_as_passed(tmp_path, row, lacking):
    checkout(tmp_path, one=single_node(scenarios=rows(row)))
    told = [one for one in findings(tmp_path) if one[1] == "unread-row"]
    assert told == [("not checkable", "unread-row", f"a row of it gives no valid {lacking}")]


def test_a_key_or_a_config_that_is_there_twice(tmp_path):
    checkout(tmp_path, one=single_node())
    shutil.copy(tmp_path / MASTER, tmp_path / "configs/other-master.yaml")
    replace(tmp_path / MASTER, "  precision:", "  precision: fp4\n  precision:")
    assert [one[:2] for one in findings(tmp_path)] == [
        ("error", "duplicate-config"),
        ("warning", "repeated-key"),
    ]
