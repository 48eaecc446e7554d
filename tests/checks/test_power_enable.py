"""`power enable`."""

import re
import resource
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.support.fleet import ARCHIVE, MASTERS, RECIPES, needs_upstream, table
from tests.support.jobs import B300_PORT
from tests.support.program import answer, execute, resolver, write
from tests.support.recipes import benchmark, in_schema_2, load, recipe, save


@pytest.fixture
def enable(tmp_path):
    """Runs the command on a master file whose one config names recipes/toy.yaml."""

    def run(*flags, **fields):
        master = save(tmp_path / "master.yaml", {"toy": benchmark("recipes/toy.yaml", **fields)})
        return resolver("power", "enable", master, "--recipes", tmp_path / "recipes", *flags)

    return run


@pytest.fixture
def toy(tmp_path):
    return save(tmp_path / "recipes/toy.yaml", recipe())


@needs_upstream
@pytest.mark.long
def test_the_real_recipes_are_selected_restored_and_accepted(tmp_path):
    copy = shutil.copytree(RECIPES, tmp_path / "recipes", copy_function=shutil.copyfile)
    command = ("power", "enable", *MASTERS, "--recipes", copy)
    enrolled = [Path(name) for name in answer(*command, "--check")["enrolled"]]
    recorded = {row["recipe"] for row in table("recipes/topologies.jsonl") if row["power37"]}
    assert {str(path.relative_to(copy)) for path in enrolled} == recorded

    stripped = {}
    for path in enrolled:
        path.parent.chmod(0o755)
        stripped[path] = re.sub(rb"(?m)^telemetry:\n(?:  .*\n)+", b"", path.read_bytes())
        assert "telemetry" not in load(write(path, stripped[path]))
    assert sorted(answer(*command)["changed"]) == sorted(map(str, enrolled))
    for path in enrolled:
        assert load(path) == load(RECIPES / path.relative_to(copy))
        assert path.read_bytes().startswith(stripped[path])

    plans = [answer("preflight", path) for path in enrolled]
    assert Counter(plan["backend"] for plan in plans) == {"sglang": 18, "vllm": 19}
    assert sum(plan["dedicated_infra"] for plan in plans) == 15
    assert max(plan["process_count"] for plan in plans) == 32
    assert sum("idle_gpus_power" in plan.get("notes", ()) for plan in plans) == 9


def test_the_block_is_added_once_and_the_check_follows(enable, toy):
    toy.chmod(0o640)
    before = toy.read_bytes()
    assert "[power-missing]" in enable("--check").out
    assert enable("--check").status == 1
    assert "+    port: 19401\n" in enable("--dry-run").out
    assert toy.read_bytes() == before

    assert enable().status == 0
    assert load(toy) == recipe(port=B300_PORT)
    assert toy.read_bytes().startswith(before)
    written = toy.stat()
    assert written.st_mode & 0o777 == 0o640

    assert "0 files changed" in enable().out
    assert toy.stat().st_ino == written.st_ino
    assert enable("--check").status == 0


@pytest.mark.parametrize(
    "fields",
    [{"scenario": "agentic-coding"}, {"model_prefix": "kimik3"}, {"disagg": False}, {"runner": "gb300"}],
)
def test_what_no_lane_enrols_stays_off(enable, toy, fields):
    assert enable(**fields).status == 0
    assert load(toy) == recipe()


def test_the_check_fails_for_power_outside_every_lane(enable, toy):
    save(toy, recipe(port=B300_PORT))
    assert enable("--check", runner="gb300").status == 0
    assert "[outside-lane]" in enable("--check", model_prefix="kimik3").out
    shutil.copy(toy, toy.with_name("unnamed.yaml"))
    outcome = enable("--check")
    assert outcome.status == 1
    assert "unnamed.yaml" in outcome.out


def test_required_stays(enable, toy):
    save(toy, recipe({"telemetry.required": True}, 9401))
    enable()
    assert load(toy) == recipe({"telemetry.required": True}, B300_PORT)


def test_a_named_recipe_takes_its_clusters_port_or_is_refused(toy):
    resolver("power", "enable", toy, "--cluster=h200-dgxc", "--model-prefix=dsv4").refused("its lanes are")
    assert load(toy) == recipe()
    assert resolver("power", "enable", toy, "--cluster=b200-nscale").status == 0
    assert load(toy) == recipe(port=9401)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encoding_and_line_ends_are_kept(enable, toy, encoding, newline):
    before = ("# 功耗\n" + toy.read_text().rstrip()).replace("\n", newline).encode(encoding)
    write(toy, before)
    enable()
    text = toy.read_bytes().decode(encoding)
    assert toy.read_bytes().startswith(before)
    assert text.endswith(f"{newline}    port: 19401")
    assert text.count("\n") == text.count(newline)


def test_a_full_disk_leaves_the_recipe_whole(toy, bare_path):
    before = toy.read_bytes()

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    outcome = execute(
        ARCHIVE, "power", "enable", toy, "--cluster=b300-nv", env={"PATH": bare_path}, preexec_fn=no_room
    )
    outcome.refused(f"{toy}: cannot write it", "it is unchanged")
    assert toy.read_bytes() == before
    assert list(toy.parent.iterdir()) == [toy]


def test_a_block_that_is_off_keeps_its_settings_and_comments(enable, toy):
    block = """\
telemetry:
  enabled: "false"
  default_frequency: 0.5
  dcgm_exporter:
    # keep me
    port: 9401 # and me
    command: own
"""
    write(toy, toy.read_text() + block)
    assert enable().status == 0
    own = {"telemetry.default_frequency": 0.5, "telemetry.dcgm_exporter.command": "own"}
    assert load(toy) == recipe(own, B300_PORT)
    assert "    # keep me\n    port: 19401 # and me\n" in toy.read_text()


def test_half_a_block_fails_the_check_and_is_completed(enable, toy):
    half = {"enabled": True, "provider": "dcgm-power", "dcgm_exporter": {"port": B300_PORT}}
    save(toy, recipe({"telemetry": half}))
    assert enable("--check").status == 1
    enable()
    assert resolver("preflight", toy).status == 0


def test_a_recipe_that_cannot_be_measured_gets_a_warning(enable, toy):
    save(toy, recipe({"benchmark.type": "manual"}))
    assert "warning: preflight will refuse it: power needs benchmark.type" in enable().out


def test_a_recipe_that_a_job_outside_the_lane_shares_is_refused(toy, tmp_path):
    jobs = {"in": benchmark("recipes/toy.yaml"), "out": benchmark("recipes/toy.yaml", scenario="agentic")}
    outcome = resolver("power", "enable", save(tmp_path / "master.yaml", jobs), "--recipes", toy.parent)
    outcome.refused("out is in no lane of b300-nv")
    assert load(toy) == recipe()


def test_the_check_sees_power_in_a_variant_that_no_config_names(toy, tmp_path):
    save(toy, {"base": recipe(), "override_a": {"name": "a"}, "override_b": recipe(port=B300_PORT)})
    master = save(tmp_path / "master.yaml", {"a": benchmark("recipes/toy.yaml:override_a", runner="gb300")})
    assert "[outside-lane]" in resolver("power", "enable", master, "--recipes", toy.parent, "--check").out


def rules_broken(path):
    outcome = resolver("preflight", path, "--cluster=b300-nv", "--format=json")
    assert outcome.status == 0
    return [finding["rule"] for finding in outcome.json["findings"]]


def test_schema_2_gets_its_own_block(enable, toy):
    save(toy, in_schema_2(recipe()))
    assert enable("--check").status == 1
    outcome = enable()
    assert (outcome.status, "which reads schema 1" in outcome.out + outcome.err) == (0, True)
    assert load(toy) == in_schema_2(recipe(port=B300_PORT))
    assert rules_broken(toy) == ["producer-schema"]
    assert enable("--check").status == 0


@pytest.mark.parametrize(
    ("schema", "block"),
    [
        (1, {"enabled": True, "dcgm_exporter": {"container_image": "dcgm-exporter", "port": B300_PORT}}),
        (1, {"request_timeout_seconds": 30}),
        (2, {"request_timeout_seconds": 30, "collector_join_timeout_seconds": 12}),
        (2, {"enabled": True, "required": True}),
        (2, {"enabled": True, "cpu_power": {"enabled": True}}),
        (2, recipe(port=B300_PORT)["telemetry"]),
    ],
)
def test_a_block_that_cannot_record_power_is_mended(enable, toy, schema, block):
    save(toy, {**(recipe() if schema == 1 else in_schema_2(recipe())), "telemetry": block})
    assert enable("--check").status == 1
    enable()
    assert rules_broken(toy) == ["producer-schema"] * (schema == 2)
    assert enable("--check").status == 0
    assert load(toy)["telemetry"].get("required", False) == block.get("required", False)


@pytest.mark.parametrize("variant", [{"override_a": {"name": "a"}}, {"zip_override_a": {"name": ["a", "b"]}}])
def test_a_variant_that_inherits_the_old_block_is_mended_and_keeps_its_period(toy, variant):
    old = {"provider": "dcgm-power", "default_frequency": 0.5}
    save(toy, {"base": in_schema_2(recipe()) | {"telemetry": old}, **variant})
    assert resolver("power", "enable", toy, "--cluster=b300-nv").status == 0
    assert resolver("power", "enable", toy, "--cluster=b300-nv", "--check").status == 0
    assert resolver("preflight", toy).status == 0
    assert load(toy)[min(variant)]["telemetry"]["collect_interval_ms"] == 500


@pytest.mark.parametrize("shared", ["name: x", "environment: *shared", "health_check: {max_attempts: 1}"])
@pytest.mark.long
def test_many_variants_cost_a_few_readings_of_their_file(toy, monkeypatch, shared):
    base = yaml.safe_dump({"base": recipe()}) + "  environment: &shared {A: b}\n"
    variants = "".join(f"\n# Variant {n}\noverride_{n}:\n  {shared}  # why\n" for n in range(40))
    write(toy, base + variants)
    parsed, load_text = [], yaml.SafeLoader.__init__
    monkeypatch.setattr(
        yaml.SafeLoader, "__init__", lambda self, text: parsed.append(text) or load_text(self, text)
    )

    assert resolver("power", "enable", toy, "--cluster=b300-nv").status == 0

    assert sum("override_0" in text and "override_39" in text for text in parsed) == 2
    block = recipe(port=B300_PORT)["telemetry"]
    assert [one.get("telemetry") for one in load(toy).values()] == [None, *[block] * 40]
    assert re.sub(r"  telemetry:\n(    .*\n)+", "", toy.read_text()) == base + variants


def test_one_read_only_recipe_leaves_all_unchanged(toy):
    locked = save(toy.with_name("locked.yaml"), recipe())
    locked.chmod(0o444)
    resolver("power", "enable", toy, locked, "--cluster=b300-nv").refused(
        f"{locked}: cannot write it", "read-only"
    )
    assert load(toy) == load(locked) == recipe()
