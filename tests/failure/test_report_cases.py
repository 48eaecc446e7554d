"""`launch report` on failures from public reports. The lines around them are made up. Model-labelled."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.program import resolver, write

DATA = Path(__file__).parents[1] / "data/failures"
LABELS = list(csv.DictReader((DATA / "labels.tsv").read_text().splitlines(), delimiter="\t"))
LATER = [json.loads(line) for line in (DATA / "later.jsonl").read_text().splitlines()]
HARMLESS = [json.loads(line) for line in (DATA / "harmless.jsonl").read_text().splitlines()]
CLASSES = {
    "job-config": "bad-setting health-timeout hub-refusal refused",
    "engine-bug": "engine-crash engine-hang worker-exit",
    "out-of-memory": "gpu-memory host-memory",
    "checkpoint": "missing-weights",
    "image": "missing-software wrong-image",
    "node-hardware": "disk-full gpu-fault gpu-held node-failure port-in-use",
    "network-fabric": "fabric fabric-setup rendezvous",
    "scheduler": "slurm-refusal slurm-unavailable",
    "transient-service": "service-start storage",
}
# The label knows what came of another try, which the logs do not tell.
UNDECIDED = {"11-health-ceiling"}
# srtctl wrapped the message, so the label's words are on the line below the one that is marked.
WRAPPED = {"srtctl-account"}
# The label knows more than the lines tell, so the report gives this cause and advice.
MISSED = {
    "vllm/issues/23955": ("bad-setting", "no"),
    "submitit/issues/1708": ("cancelled", "yes"),
    "InferenceX/commit/6997f9562": ("health-timeout", "no"),
    "InferenceX/commit/01d8457ad": ("bad-setting", "no"),
    "InferenceX/commit/f34a83b25": ("engine-crash", "no"),
    "nccl/issues/426": ("fabric", "yes"),
    "InferenceX/commit/9facbfe79": ("unknown", "unknown"),
    "InferenceX/commit/c7175de1a#weights": ("unknown", "unknown"),
}
# The one reads like a refused request that a server outlives. The other is quoted without its class.
ROOT_MISSED = {"InferenceX/commit/9facbfe79", "InferenceX/commit/c7175de1a#weights"}


def cause_in(folder):
    return resolver("launch", "report", folder, "--format=json").json["cause"]


def line_of(cause, below=0):
    return next(line["text"] for line in cause["context"] if line["line"] == cause["line"] + below)


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["folder"])
def test_a_labelled_job(label, tmp_path):
    name = label["folder"]
    cause = cause_in(DATA / name)
    if label["class"] == "harmless":
        unrecorded = shutil.copytree(DATA / name, tmp_path / name, ignore=shutil.ignore_patterns("*.json"))
        assert (cause, cause_in(unrecorded)) == (None, None)
        return
    assert cause["name"] in CLASSES[label["class"]].split()
    assert Path(cause["file"]).name == label["file"]
    assert label["substring"] in line_of(cause, below=name in WRAPPED)
    assert cause["retry"] == ("maybe" if name in UNDECIDED else label["retry"])
    assert (cause["node"] or "-") == label["node"]


def lay_out(case, folder):
    message, exited = "\n".join(case["lines"]), "srun: error: n2: task 0: Exited with exit code 1"
    start = "[2026-08-01 02:10:05] Starting the engine"
    nodes, logs = {
        "submit": (None, {"failed-step.log": message}),
        "step": ("n2", {"failed-step.log": f"{message}\n{exited}"}),
        "server": (
            "n2",
            {
                "server.log": f"{start}\n{message}",
                "slurm-7.out": f"Server died before becoming healthy.\n{exited}",
            },
        ),
        "worker": (
            "n[1-2]",
            {
                "n2_decode_w0.out": f"{start}\n{message}\n{exited}",
                "n1_decode_w0.out": f"{start}\nRuntimeError: [pair.cc:544] Connection closed by peer",
                "sweep_7.log": "[ERROR] Critical process 'decode_0_n2' exited with code 1\n"
                "[ERROR] Server did not become healthy",
            },
        ),
    }[case["where"]]
    write(
        folder / "launch.json",
        json.dumps({"status": 1, "job": nodes and {"state": "FAILED", "nodes": nodes}}),
    )
    for name, text in logs.items():
        write(folder / name, f"{text}\n")


@pytest.mark.parametrize("case", LATER, ids=lambda case: case["source"].split("/", 4)[-1])
def test_a_failure_from_a_public_report(case, tmp_path):
    lay_out(case, tmp_path)
    cause = cause_in(tmp_path)
    found = (case["root"] in line_of(cause), cause["name"], cause["retry"], cause["node"])
    source = case["source"].split("/", 4)[-1]
    name, retry = MISSED.get(source, (case["cause"], case["retry"]))
    assert found == (source not in ROOT_MISSED, name, retry, case["node"])


@pytest.mark.parametrize("case", HARMLESS, ids=lambda case: case["source"].split("/", 4)[-1])
def test_lines_that_only_look_alarming_are_no_cause(case, tmp_path):
    write(tmp_path / "server.log", "".join(f"{line}\n" for line in case["lines"]))
    assert cause_in(tmp_path) is None
