"""`recipe edit`."""

import pytest
import yaml

from runner_resolver.recipes.variants import load_recipes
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
        ("a: 1\n", "--remove=b.c", "a: 1\n"),
        ("a: 1\n", "--replace=b=2", "a: 1\n"),
    ],
)
def test_an_edit_changes_only_its_value(tmp_path, before, flag, after):
    file = write(tmp_path / "a.yaml", before)
    assert resolver("recipe", "edit", file, flag).status == 0
    assert file.read_bytes() == after.encode()


def test_a_shared_value_is_changed_in_a_copy_but_not_in_place(tmp_path):
    text = "a: &shared\n  x: 1\nb: *shared\n"
    file = write(tmp_path / "a.yaml", text)
    resolver("recipe", "edit", file, "--set=a.x=2").refused("edit it by hand")
    assert resolver("recipe", "edit", file, "--set=a.x=2", "--output", tmp_path / "b.yaml").status == 0
    assert file.read_text() == text
    assert yaml.safe_load((tmp_path / "b.yaml").read_text()) == {"a": {"x": 2}, "b": {"x": 1}}


def test_a_list_set_in_a_zip_variant_stays_one_value(tmp_path):
    file = write(tmp_path / "a.yaml", (CASES / "good_overrides.yaml").read_bytes())
    resolver("recipe", "edit", f"{file}:zip_override_scale[1]", "--set=benchmark.concurrencies=[1, 2, 3]")
    found = {recipe.selector: recipe.get("benchmark", "concurrencies") for recipe in load_recipes(str(file))}
    assert (found["zip_override_scale[1]"], found["override_half"]) == ([1, 2, 3], [2, 8])


def test_several_jobs_are_refused():
    resolver("recipe", "edit", CASES / "good_overrides.yaml", "--remove=x").refused("selects 3 jobs")
