"""The repository's files, and the recorded tables."""

import csv
import json
import os
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
ARCHIVE = REPO / "resolver.pyz"
CONFIG = REPO / "configs/runners.yaml"
DATA = REPO / "tests/data"
LATER = DATA / "later/runners.yaml"
CASES = DATA / "recipes/cases"
STANDINS = REPO / "tests/standins"
UPSTREAM = Path(os.environ.get("RESOLVER_UPSTREAM", REPO.parent / "shared/upstream"))
MASTERS = [UPSTREAM / "nvidia-master.yaml", UPSTREAM / "amd-master.yaml"]
RECIPES = UPSTREAM / "recipes"
CHECKOUT = UPSTREAM.parent / "checkout"
SRT_RECIPES = UPSTREAM.parent / "srt-slurm/recipes-at"

NO_UPSTREAM = "InferenceX's own files are absent; see tests/data/README.md"
needs_upstream = pytest.mark.skipif(not UPSTREAM.is_dir(), reason=NO_UPSTREAM)

MODEL_NAMES = ("MODEL_PATH", "SRT_SLURM_MODEL_PREFIX", "SERVED_MODEL_NAME", "MODEL_NAME")
PIN = "e5c837f06a362dc888dfea2ee588e9f19c298270"
JOB = {
    "RUNNER_NAME": "gb300-nv_0",
    "FRAMEWORK": "dynamo-sglang",
    "MODEL_PREFIX": "dsr1",
    "PRECISION": "fp8",
    "IS_MULTINODE": "true",
}
JOB_MODEL_PATH = "/scratch/models/DeepSeek-R1-0528"


def table(name):
    with open(DATA / name, encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t") if name.endswith(".tsv") else map(json.loads, file))


def job_of(row):
    """Return the environment of a row of multinode-56.tsv."""
    return {
        "RUNNER_NAME": row["runner"],
        "FRAMEWORK": row["framework"],
        "MODEL_PREFIX": row["model-prefix"],
        "PRECISION": row["precision"],
        "MODEL": row["model"],
        "IS_MULTINODE": "true",
    }


def exports_of(row):
    return {name: row[name] for name in MODEL_NAMES if row[name]}
