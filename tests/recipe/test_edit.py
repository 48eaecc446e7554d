"""`recipe edit`."""

import os

import pytest
import yaml

from runner_resolver.recipe.variants import load_recipes
from tests.support.fleet import CASES
from tests.support.program import resolver, write


@pytest.mark.parametrize(
    ("before", "flag", "after"),
    [
        ("a: 1  # note\nb: 2\n", "--set=a=720", "a: 720  # note\nb: 2\n"),
        ("a:\n    b: 1\n\n# end\n", "--set=a.c=[1, 2]", "a:\n    b: 1\n    c:\n    - 1\n    - 2\n\n# end\n"),
        ("a: {b: 1}\n", "--set=a.c=2", "a: {c: 2, b: 1}\n"),
        ("a: 1\r\n", "--set-text=b=4:00:00", "a: 1\r\nb: '4:00:00'\r\n"),
        ("a: 1", "--set-text=a=x: y # z", "a: 'x: y # z'"),
        ("a:\n  b: 1\n  c: 2\n", "--remove=a.b", "a:\n  c: 2\n"),
        ("a:\n  b: 1\n", "--remove=a.b", "a: {}\n"),
        ("a:  # to do\nb: 1\n", "--set=a.c=2", "a:  # to do\n  c: 2\nb: 1\n"),
        ("a: null  # later\n", "--set=a.c=2", "a:  # later\n  c: 2\n"),
        ("a:  # later\n", "--set=a=2", "a: 2  # later\n"),
        ("a:\n  b: 'x#y'\n", "--set=a={c: d}", "a:\n  c: d\n"),
        ("a: 1\n", "--remove=b.c", "a: 1\n"),
        ("a: 1\n", "--replace=b=2", "a: 1\n"),
    ],
)
def test_an_edit_changes_only_its_value(tmp_path, before, flag, after):
    file = write(tmp_path / "a.yaml", before)
    assert resolver("recipe", "edit", file, flag).status == 0
    assert file.read_bytes() == after.encode()


RETYPED = (
    "4:00:00",
    "1:30.5",
    "010",
    "0x1F",
    "1_000",
    "+5",
    "1.10",
    "2026-01-31",
    "2026-13-45",
    "no",
    "On",
    "=",
)
PLAIN = {"720": 720, "0": 0, "-1": -1, "0.85": 0.85, "2.0": 2.0, "True": True, "false": False, "null": None}


@pytest.mark.parametrize("option", ["--set", "--replace"])
@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        *(("slurm.a", text, text) for text in RETYPED),
        *(("slurm.a", text, value) for text, value in PLAIN.items()),
        ("slurm.a", "[4:00:00, 4, {on: 1.10}]", ["4:00:00", 4, {"on": "1.10"}]),
        ("slurm.a", "'720'", "720"),
        ("slurm.a", "!!float 1.10", 1.1),
        ("roles.agg.args.a", "0.80", 0.8),
        ("roles.agg.args.a", "1.0e-5", 0.00001),
        ("roles.agg.args.a", "4:00:00", "4:00:00"),
        ("roles.agg.args.a", "off", "off"),
        ("backend.sglang_config.aggregated.a", "0.80", 0.8),
    ],
)
def test_srtctl_reads_the_value_that_was_typed(tmp_path, option, key, text, value):
    before = "schema: 2\nslurm:\n  a: x\nroles:\n  agg:\n    args:\n      a: x\n"
    file = write(tmp_path / "a.yaml", before)
    assert resolver("recipe", "edit", file, f"{option}={key}={text}").status == 0
    data = yaml.safe_load(file.read_text())
    section = data["slurm"] if key == "slurm.a" else data["roles"]["agg"]["args"]
    assert repr(section["a"]) == repr(value)


def test_a_shared_value_is_changed_in_a_copy_but_not_in_place(tmp_path):
    text = "a: &shared\n  x: 1\nb: *shared\n"
    file = write(tmp_path / "a.yaml", text)
    resolver("recipe", "edit", file, "--set=a.x=2").refused("edit it by hand")
    assert resolver("recipe", "edit", file, "--set=a.x=2", "--output", tmp_path / "b.yaml").status == 0
    assert file.read_text() == text
    assert yaml.safe_load((tmp_path / "b.yaml").read_text()) == {"a": {"x": 2}, "b": {"x": 1}}


def test_an_edit_of_one_variant_leaves_the_others_or_goes_to_a_copy(tmp_path):
    file = write(tmp_path / "a.yaml", (CASES / "good_overrides.yaml").read_bytes())
    second = f"{file}:zip_override_scale[1]"
    assert resolver("recipe", "edit", second, "--set=resources.decode_nodes=5").status == 0
    assert yaml.safe_load(file.read_text())["zip_override_scale"]["resources"]["decode_nodes"] == [1, 5]

    change = "--set=benchmark.concurrencies=[1, 2, 3]"
    resolver("recipe", "edit", second, change).refused("would change other variants")
    resolver("recipe", "edit", second, change, "--output", tmp_path / "b.yaml")
    [copy] = load_recipes(f"{tmp_path}/b.yaml:zip_override_scale[1]")
    assert copy.get("benchmark", "concurrencies") == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "flag", "phrase"),
    [
        ("a: [1, 2]\n", "--set=a.0=5", "a is no mapping"),
        ("env:\n  A: x  # note\n  A: y\n  B: z\n", "--remove=env.A", "edit it by hand"),
    ],
)
def test_an_edit_that_would_lose_something_is_refused(tmp_path, text, flag, phrase):
    file = write(tmp_path / "a.yaml", text)
    resolver("recipe", "edit", file, flag).refused(phrase)
    assert file.read_text() == text


def test_a_copy_does_not_hide_a_duplicate_key_from_preflight(tmp_path):
    file = write(tmp_path / "a.yaml", "name: x\nname: y\na: &shared\n  x: 1\nb: *shared\n")
    resolver("recipe", "edit", file, "--set=a.x=2", "--output", tmp_path / "b.yaml").refused("by hand")


def test_several_jobs_are_refused():
    resolver("recipe", "edit", CASES / "good_overrides.yaml", "--remove=x").refused("selects 3 jobs")


def test_a_key_of_the_other_schema_goes_where_this_recipe_has_it(tmp_path):
    file = write(tmp_path / "a.yaml", "schema: 2\nroles:\n  decode:\n    env:\n      A: x\n      B: y\n")
    flags = ("--remove=backend.decode_environment.A", "--set=resources.decode_workers=2")
    assert resolver("recipe", "edit", file, *flags).status == 0
    assert file.read_text() == "schema: 2\nroles:\n  decode:\n    env:\n      B: y\n    workers: 2\n"


def test_a_read_only_file_is_refused(tmp_path):
    file = write(tmp_path / "a.yaml", "a: 1\n", 0o444)
    resolver("recipe", "edit", file, "--set=a=2").refused("it is read-only")
    assert file.read_text() == "a: 1\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_leaves_a_file_with_its_owner(tmp_path):
    file = write(tmp_path / "a.yaml", "a: 1\n")
    os.chown(file, 4321, 8765)
    assert resolver("recipe", "edit", file, "--set=a=2").status == 0
    assert (file.read_text(), file.stat().st_uid, file.stat().st_gid) == ("a: 2\n", 4321, 8765)
