"""An output option never replaces a file of another kind."""

import pytest

from runner_resolver.base.errors import UsageError
from runner_resolver.cli.command_table import COMMANDS
from runner_resolver.cli.output_files import KINDS, require_replaceable
from tests.support.fleet import ARCHIVE, REPO
from tests.support.program import execute, write

OWN = {
    "srtslurm": "default_partition: batch\nsrtctl_root: /clone\n",
    "recipe edit": "name: toy\nmodel:\n  path: toy\n",
    "embed": None,
    "power report": '<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>\n',
    "audit": "# Accepted.\nerror: gpu-count: toy [4]\n\nwarning: nginx: toy\n",
    "doctor": '{\n "version": 1,\n "cluster": "a",\n "written": "2026-01-01T00:00:00+00:00",\n "paths": [',
}
OTHERS = ("configs/runners.yaml", "docs/examples/master.yaml", "runners/runner_model_utils.sh", "README.md")


def file_of(command, folder, encoding="utf-8"):
    text = OWN[command]
    return write(folder / command, text.replace("\n", "\r\n").encode(encoding)) if text else ARCHIVE


@pytest.mark.parametrize(("command", "option"), KINDS)
def test_only_an_empty_file_or_one_of_its_own_kind_is_replaced(tmp_path, command, option):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        require_replaceable(command, option, str(file_of(command, tmp_path, encoding)))
    require_replaceable(command, option, str(write(tmp_path / "empty")))
    require_replaceable(command, option, str(tmp_path / "new"))
    outputs = [file_of(other, tmp_path) for other in OWN if other != command]
    for path in (*outputs, *(REPO / name for name in OTHERS), write(tmp_path / "a.json", '{"a": 1}')):
        with pytest.raises(UsageError, match=f"{option} would replace it, but it is no "):
            require_replaceable(command, option, str(path))


def test_every_output_option_has_its_kind():
    options = {(command.name, option) for command in COMMANDS.values() for option in command.options}
    assert {pair for pair in options if pair[1].startswith(("--output", "--svg", "--write"))} == set(KINDS)


def test_a_forgotten_value_does_not_cost_a_master_file(tmp_path, bare_path):
    text = (REPO / "docs/examples/master.yaml").read_text()
    masters = [write(tmp_path / f"{name}-master.yaml", text) for name in "ab"]
    outcome = execute(ARCHIVE, "audit", "--write-baseline", *masters, env={"PATH": bare_path})
    outcome.refused("a-master.yaml: --write-baseline would replace it, but it is no baseline", status=2)
    assert masters[0].read_text() == text
