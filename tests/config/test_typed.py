"""The typed values, and what `validate` says for the sweep generator."""

import ast
import inspect
import subprocess
import sys

import pytest

from runner_resolver.config import sections, values
from runner_resolver.config.load import Installation, compile_config, load_config
from runner_resolver.config.schema import json_schema
from tests.support.fleet import REPO
from tests.support.program import config_of, fleet_text, resolver, write
from tests.test_docs import keys_of


def test_the_typed_values_read_exactly_the_keys_of_the_schema():
    """mypy cannot see a misspelt key, so this does."""
    source = "\n".join(map(inspect.getsource, (values, sections)))
    nodes = list(ast.walk(ast.parse(source)))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    read = {
        one.slice.value
        for one in nodes
        if isinstance(one, ast.Subscript)
        and isinstance(one.slice, ast.Constant)
        and str(one.slice.value).islower()
    }
    keys = set(keys_of(json_schema()))
    assert read - keys == set()
    # The keys of `paths` and `enroot` are read as tables, and Config itself reads six sections.
    unread = {key for key in keys - texts if not key.endswith(("-dir", "-mount"))}
    sections_of_config = {"labels", "runner-prefixes", "frameworks", "recipes", "engines", "conventions"}
    assert unread == {"cache", "runtime", "temp", *sections_of_config}


def test_a_built_in_value_knows_its_line_without_validation(monkeypatch):
    installation = Installation("/nowhere/resolver.pyz", None, compile_config(config_of(fleet_text())))
    monkeypatch.setitem(sys.modules, "runner_resolver.config.validate", None)
    [variant] = load_config(None, installation).cluster("gb300-nv").slurm.partition
    lines = fleet_text().splitlines()
    assert lines[variant.value.place.line - 1].strip() == f"value: {variant.value}"
    assert lines[variant.override.place.line - 1].strip() == "override: SLURM_PARTITION"


def test_only_one_module_uses_what_is_private_in_strictyaml():
    found = subprocess.run(
        ["grep", "-rlE", "--include=*.py", r"strictyaml\.ruamel|validate_scalar", "runner_resolver"],
        cwd=REPO,
        capture_output=True,
        text=True,
    )
    assert found.stdout == "runner_resolver/config/reader.py\n"


LABELS = "labels:\n  cluster:a:\n    - a_0\n"
HARDWARE = "hardware:\n  cluster:a:\n    gpus-per-node: 8\n    available-cpu-dram-mib: 2_000\n"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (LABELS + HARDWARE, None),
        (
            LABELS + HARDWARE.partition("    avail")[0],
            "5: hardware.cluster:a: the sweep generator also needs 'avail",
        ),
        (
            LABELS + HARDWARE.replace(": 8", ": 010"),
            "6: hardware.cluster:a.gpus-per-node: the sweep generator reads 8",
        ),
        (LABELS + "    - 1_0\n", "4: labels.cluster:a[1]: the sweep generator reads this name as"),
        (LABELS + "  on:\n    - a_0\n", "4: labels.on: the sweep generator reads this name as"),
        ((LABELS + HARDWARE).encode("utf-16"), "1: (file): the sweep generator cannot read this file"),
    ],
)
def test_validate_warns_of_what_the_sweep_generator_would_not_load(tmp_path, text, warning):
    outcome = resolver("validate", write(tmp_path / "runners.yaml", text))
    assert outcome.status == 0
    assert f"runners.yaml:{warning}" in outcome.err if warning else outcome.err == ""
