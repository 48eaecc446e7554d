"""An inventory is written on a cluster, and then answers for disks that are gone."""

import json
import os
import shutil
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.base.errors import InvalidFile
from runner_resolver.lookup.images import resolve_image
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import resolve_model
from runner_resolver.lookup.probe import disk_probe
from runner_resolver.lookup.site import Site
from runner_resolver.node import looks
from runner_resolver.node.looks import examine
from runner_resolver.node.presence import DIRECTORY, FILE, LINKS, REAL_PATH, WEIGHTS
from runner_resolver.storage.inventory import records
from runner_resolver.storage.inventory.taking import take
from runner_resolver.storage.remote.machines import HERE, Machines
from tests.support.checkouts import SOURCE_LINE, checkout, single_node
from tests.support.checkpoints import SHARDS, checkpoint, hub_cache, transformers
from tests.support.examples import examples
from tests.support.fleet import ARCHIVE
from tests.support.machine import compile_library
from tests.support.nodes import NODE_DISK, give_nodes_their_own_disks
from tests.support.program import config_of, execute, resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save
from tests.support.slurm import on_slurm

CONFIG = """\
labels:
  cluster:a:
    - a_0
  cluster:b:
    - b_0
slurm:
  cluster:a:
    partition: batch_1
  cluster:b:
    partition: batch_1
paths:
  cluster:a:
    hf-cache-dir: {root}/cache
    squash-dir: {root}/squash
    model-weights-dir: {root}/models
    model-staging-dir: {root}/staging
    scratch-dir:
      path: {local}
      node-local: true
  cluster:b:
    hf-cache-dir: {root}/cache
    squash-dir: {root}/squash
images:
  cluster:a:
    import: {how}
models:
  cluster:b:
    default:
      dsr1:
        fp8:
          model-paths:
            - {root}/of-b/Foo
  cluster:a:
    default:
      dsr1:
        fp8:
          hub-ids: org/*
          model-paths:
{entry}
"""
LAUNCHER = f"{SOURCE_LINE}single::prepare h200\njob::resolve model\nsingle::run\n"
FOO = "${model-weights-dir}/Foo"
OURS = ("missing-checkpoint", "not-pre-staged", "copies-differ", "not-in-inventory")


def config(root, *paths, more=(), how="direct"):
    lines = [f"            - {path}" for path in paths or [FOO]] + [f"          {line}" for line in more]
    return CONFIG.format(root=root, local=NODE_DISK, entry="\n".join(lines), how=how)


class Fleet:
    def __init__(self, folder, path):
        self.folder, self.root, self.inventories = folder, folder / "disks", folder / "inventories"
        self.file = self.inventories / "a.json"
        self.env = {"PATH": f"{folder}/bin:{path}", "HOME": self.root / "home", "USER": "ci"}
        self.inventories.mkdir()
        checkpoint(self.root / "models/Foo")

    def write(self, *paths, cluster="a", flags=(), env=(), **options):
        file = write(self.folder / "runners.yaml", config(self.root, *paths, **options))
        words = ("--cluster", cluster, "--write-inventory", self.inventories / f"{cluster}.json", *flags)
        outcome = execute(ARCHIVE, "doctor", "--config", file, *words, env={**self.env, **dict(env)})
        assert outcome.out, outcome.err
        return outcome

    def run_audit(self, *paths, model="org/Foo", clusters="a", flags=(), launcher=LAUNCHER, **options):
        top = Path(tempfile.mkdtemp(dir=self.folder))
        jobs = {name: single_node(model=model, runner=f"cluster:{name}", image="x/y:1") for name in clusters}
        checkout(top, config(self.root, *paths, **options), **jobs)
        for name in clusters:
            write(top / f"runners/launch_{name}.sh", launcher)
        words = (*(f"--key={name}" for name in clusters), "--inventory", self.inventories, *flags)
        return resolver("audit", "--workspace", top, "--format=json", *words)

    def audit(self, *paths, **options):
        """Return the findings about disks, with paths from the root."""
        outcome = self.run_audit(*paths, **options)
        assert outcome.json["jobs"]["refused"] == 0, outcome.out
        found = [one for one in outcome.json["findings"] if one["rule"] in OURS]
        assert outcome.status == any(one["severity"] == "error" for one in found), outcome.out
        return [f"{one['severity']}: {one['message']}".replace(str(self.root), "") for one in found]


@pytest.fixture
def fleet(tmp_path, bare_path):
    return Fleet(tmp_path, bare_path)


def cut(folder):
    os.truncate(checkpoint(folder) / SHARDS[0], 100)


@pytest.mark.long
def test_without_the_disks_right_paths_pass_and_wrong_ones_do_not(fleet):
    checkpoint(fleet.root / "models/Sibling")
    cut(fleet.root / "models/Cut")
    assert fleet.write(env={"HF_TOKEN": "hf_secret"}).status == 1  # There is no cache.
    shutil.rmtree(fleet.root)

    assert "hf_secret" not in fleet.file.read_text()
    assert fleet.audit() == fleet.audit("${model-weights-dir}//Sibling/") == []
    assert fleet.audit("${model-weights-dir}/Sibbling") == [
        "error: /models/Sibbling does not exist (did you mean 'Sibling'?)"
    ]
    [found] = fleet.audit("${model-weights-dir}/Cut")
    assert found.startswith(f"error: /models/Cut is not whole: {SHARDS[0]} ")
    assert fleet.audit("/elsewhere/Foo") == ["not checkable: /elsewhere/Foo: the inventory does not cover it"]


@pytest.mark.long
def test_the_neighbour_may_be_in_another_folder_or_further_up(fleet):
    checkpoint(fleet.root / "staging/Bar")
    checkpoint(fleet.root / "models/DeepSeek-V4-Pro")
    fleet.write(FOO, "${model-staging-dir}/Bar")
    assert "did you mean" not in fleet.audit("${model-weights-dir}/DeepSeek-R1-0528")[0]
    assert fleet.audit("${model-weights-dir}/Bar") == [
        "error: /models/Bar does not exist (did you mean '/staging/Bar'?)"
    ]
    assert fleet.audit(FOO + "o/v2") == ["error: /models/Fooo/v2 does not exist (did you mean 'Foo'?)"]


@pytest.mark.long
def test_what_cannot_be_judged_is_told_with_its_reason(fleet):
    checkpoint(fleet.root / "models/org/Foo")
    fleet.write()
    [found] = fleet.audit("${model-weights-dir}/org")
    assert found.startswith("not checkable: /models/org cannot be judged: its weights are in folders below")


@pytest.mark.long
def test_a_checkpoint_that_the_launcher_sets_without_a_lookup_is_not_checkable(fleet):
    fleet.write()
    launcher = LAUNCHER.replace("job::resolve model", "export MODEL_PATH=/own/Foo")
    assert fleet.audit(launcher=launcher) == ["not checkable: /own/Foo: the launcher chooses it by itself"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/data/models/Own", []),
        ("hf:org/Foo", []),
        ("/data/models/Ownn", ["error: /data/models/Ownn does not exist (did you mean 'Own'?)"]),
        ("$ROOT/Own", ["not checkable: $ROOT/Own: srtctl expands it on the runner"]),
    ],
)
def test_a_recipes_own_checkpoint_counts_in_place_of_the_configs(tmp_path, path, expected):
    top = checkout(tmp_path / "repo")
    save(top / IN_WORKSPACE / "toy.yaml", recipe({"model.path": path}))
    whole = records.PathState(directory="present", weights="present", file="absent", state="whole")
    paths = {
        "/data/models": records.PathState(directory="present", names=("Own",)),
        "/data/models/Own": whole,
    }
    now = datetime.now(timezone.utc).replace(microsecond=0)
    records.write(file := f"{tmp_path}/a.json", records.Inventory("b300-nv", now, {HERE: paths}))
    found = resolver("audit", "--workspace", top, "--key=many", "--inventory", file, "--format=json").json
    told = [f"{one['severity']}: {one['message']}" for one in found["findings"] if one["rule"] in OURS]
    assert told == expected


@pytest.mark.long
def test_doctor_says_the_same_with_and_without_writing(fleet):
    cut(fleet.root / "models/Cut")
    options = ("--format=json", "--config", fleet.folder / "runners.yaml", "--cluster=a")
    written = fleet.write("${model-weights-dir}/Cut", FOO, flags=options)
    plain = execute(ARCHIVE, "doctor", *options, env=fleet.env)
    [first], [second] = (
        [one for one in outcome.json["findings"] if one["rule"] == "checkpoint"]
        for outcome in (written, plain)
    )
    assert first == second
    assert first["severity"] == "warning"


def test_candidates_count_in_their_order(fleet):
    cut(fleet.root / "models/Cut")
    fleet.write()
    paths = ("${model-weights-dir}/Absent", "${model-weights-dir}/Cut", FOO)
    assert fleet.audit(paths[0], FOO) == []
    assert fleet.audit(*paths[:2])[0].startswith("error: /models/Cut is not whole")
    [found] = fleet.audit(*paths)
    assert found.startswith("warning: /models/Cut: it is not whole")
    assert found.endswith("so the job gets /models/Foo")
    assert fleet.audit("/elsewhere/Foo", paths[0])[0].startswith("not checkable: /elsewhere/Foo")


@pytest.mark.parametrize("is_mounted", [False, True])
def test_links_that_only_a_node_can_see_must_be_mounted_by_hand(fleet, is_mounted):
    path, store = f"{NODE_DISK}/Foo", checkpoint(fleet.root / "store")
    (fleet.root / "Foo").mkdir()
    for file in store.iterdir():
        (fleet.root / "Foo" / file.name).symlink_to(file)
    state = records.PathState.of(examine(str(fleet.root / "Foo"), False) | {"real": path})
    now = datetime.now(timezone.utc).replace(microsecond=0)
    records.write(str(fleet.file), records.Inventory("a", now, {"n1": {path: state}}))
    mounts = 'single::mount "$MODEL_PATH"\n' + f"single::mount {store}\n" * is_mounted

    found = fleet.audit(
        "${scratch-dir}/Foo", launcher=LAUNCHER.replace("single::run", f"{mounts}single::run")
    )

    expected = [] if is_mounted else [f"warning: {path} has links to /store, which the job does not mount"]
    assert [line.partition(";")[0] for line in found] == expected


@pytest.mark.long
def test_a_whole_candidate_that_is_also_the_fallback_gives_no_warning(fleet):
    fleet.write()
    assert fleet.audit("${model-weights-dir}/Absent", FOO, more=[f"fallback: {FOO}"]) == []


def test_the_launcher_sees_the_candidate_that_the_cluster_has(fleet):
    fleet.write()
    launcher = LAUNCHER.replace("single::run", 'common::warn "got ${MODEL_PATH##*/}"\nsingle::run')
    assert "got Foo" in fleet.run_audit("${model-weights-dir}/Absent", FOO, launcher=launcher).out


@pytest.mark.long
def test_a_path_that_holds_the_models_name(fleet):
    path = "${model-weights-dir}/${MODEL_BASENAME}"
    fleet.write(path)
    assert fleet.audit(path) == []
    assert fleet.audit(path, model="org/Fooo") == ["error: /models/Fooo does not exist (did you mean 'Foo'?)"]


@pytest.mark.parametrize(
    "path", ["${HOME}/Foo", "${model-weights-dir}/${USER}/Foo", "${GITHUB_WORKSPACE}/Foo"]
)
@pytest.mark.long
def test_a_path_that_differs_between_runners_is_not_checkable(fleet, path):
    checkpoint(fleet.root / "home/Foo")
    checkpoint(fleet.root / "models/ci/Foo")
    fleet.write(path, FOO)
    [found] = fleet.audit(path, "${model-weights-dir}/Absent")
    assert found.startswith("not checkable: ")
    assert found.endswith("it depends on the runner's account or workspace")


@pytest.mark.long
def test_a_job_that_downloads_its_model_is_no_error(fleet):
    new, broken = "${model-staging-dir}/New", "${model-staging-dir}/Cut"
    cut(fleet.root / "staging/Cut")
    fleet.write(FOO, new)
    assert fleet.audit(FOO + "o", more=["fallback: hf:org/Foo"]) == [
        "warning: /models/Fooo does not exist (did you mean 'Foo'?), so the job gets hf:org/Foo"
    ]
    assert fleet.audit(new) == ["warning: /staging/New does not exist, so the job has to download it"]
    assert fleet.audit(broken)[0].startswith("error: /staging/Cut is not whole")
    by_path = LAUNCHER.replace("single::run", "MODEL=${MODEL_PATH} single::run")
    assert fleet.audit(new, launcher=by_path) == ["error: /staging/New does not exist"]


@pytest.mark.parametrize(
    ("name", "size", "expected"),
    [
        ("x_y_1.sqsh", 48, None),
        ("x_y_1.sqsh", 99, ": cut short"),
        ("x_y_2.sqsh", 48, " does not exist (did you mean 'x_y_2.sqsh'?)"),
    ],
)
@pytest.mark.long
def test_a_pre_staged_image_must_be_there(fleet, name, size, expected):
    write(fleet.root / "squash" / name, b"hsqs" + bytes(36) + size.to_bytes(8, "little"))
    fleet.write(how="pre-staged")
    wanted = [f"error: the pre-staged image /squash/x_y_1.sqsh{expected}"] if expected else []
    assert fleet.audit(how="pre-staged") == wanted
    assert fleet.audit(how="login") == []


@pytest.mark.long
def test_a_cut_image_is_noticed_behind_a_link_and_when_it_is_another_accounts(fleet, monkeypatch):
    file = write(fleet.root / "built", b"hsqs" + bytes(36) + (99).to_bytes(8, "little"))
    (fleet.root / "squash").mkdir()
    (fleet.root / "squash/x_y_1.sqsh").symlink_to(file)
    fleet.write(how="pre-staged")
    assert fleet.audit(how="pre-staged") == ["error: the pre-staged image /squash/x_y_1.sqsh: cut short"]

    monkeypatch.setattr(os, "geteuid", lambda: file.stat().st_uid + 1)
    states = [looks.examine(f"{fleet.root}/squash/x_y_1.sqsh", staged)["state"] for staged in (True, False)]
    assert states == ["cut short", ""]


@pytest.mark.long
def test_a_model_that_no_cluster_has_is_listed(fleet):
    fleet.write()
    text = config(fleet.root, "${model-weights-dir}/New")
    rows = resolver("list", "models", "--inventory", fleet.file, "--format=json", config=text).json["models"]
    assert rows[-1] == {"model": "New", "a": None, "b": ["?"]}


@pytest.mark.long
def test_one_model_with_other_weights_on_another_cluster(fleet):
    shard = checkpoint(fleet.root / "of-b/Foo") / SHARDS[0]
    fleet.write()
    fleet.write(cluster="b")
    assert fleet.audit(clusters="ab") == []
    write(shard, shard.read_bytes()[:-64] + bytes(64))
    cut(fleet.root / "of-b/Cut")
    fleet.write(cluster="b")

    [found] = fleet.audit(clusters="ab")
    listed = resolver("list", "models", "--inventory", fleet.inventories, config=config(fleet.root)).out
    header, broken, foo = (line.split("  ") for line in listed.splitlines())
    _, of_a, of_b = (cell.strip() for cell in foo if cell)
    assert found.startswith("warning: its copies differ: ")
    assert f"{of_a} at a:/models/Foo" in found
    assert f"{of_b} at b:/of-b/Foo" in found
    assert [cell.strip() for cell in header + broken if cell] == ["model", "a", "b", "Cut", "-", "not whole"]


@pytest.mark.long
def test_the_newest_counts_unless_it_is_too_old(fleet):
    assert fleet.audit() == [
        "not checkable: no recent inventory, so checkpoints and images were not looked for on a"
    ]
    fleet.write()
    old = json.loads(fleet.file.read_text())
    old["written"] = (datetime.now(timezone.utc) - timedelta(days=8)).isoformat(timespec="seconds")
    write(fleet.inventories / "z/a.json", json.dumps(old))
    shutil.rmtree(fleet.root)
    fleet.write()
    assert fleet.audit() == ["error: /models/Foo does not exist"]
    fleet.file.unlink()
    assert fleet.audit()[0].startswith("not checkable: no recent inventory")
    assert "the inventory of a does not count, as it is 8d old" in fleet.run_audit().err
    assert fleet.audit(flags=["--max-age=9d"]) == []


@pytest.mark.parametrize("days", [2, 400])
@pytest.mark.long
def test_an_inventory_from_the_future_does_not_hide_the_present_one(fleet, days):
    fleet.write()
    written = (datetime.now(timezone.utc) + timedelta(days=days)).isoformat(timespec="seconds")
    write(fleet.inventories / "z.json", json.dumps(json.loads(fleet.file.read_text()) | {"written": written}))
    shutil.rmtree(fleet.root)
    fleet.write()
    outcome = fleet.run_audit()
    assert "/models/Foo does not exist" in outcome.out
    assert "from the future" in outcome.err


def test_an_inventory_that_could_not_be_read_again_is_not_written(tmp_path):
    paths = {"/models": records.PathState(directory="present", names=("n" * 250,) * 20_000)}
    with pytest.raises(InvalidFile, match="too large"):
        records.write(f"{tmp_path}/a.json", records.Inventory("a", datetime.now(timezone.utc), {HERE: paths}))
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ('"version": 1', '"version": 2', "of version 2, but this resolver.pyz reads version 1"),
        ('"version": 1', '"version": "1"', "no whole number"),
        ('"paths": [', '"paths": ', "a damaged inventory"),
        ('"cluster"', '"clutser"', "it lacks 'cluster'"),
        ('"weights"', '"wieghts"', "lacks a state"),
        ('"state": "whole"', '"state": ["whole"]', "of the wrong type"),
        ('/squash"', '/models/Foo"', "contradict each other"),
        ("+00:00", "", "does not match format"),
    ],
)
@pytest.mark.long
def test_a_damaged_or_newer_file_is_refused_by_name(fleet, old, new, phrase):
    fleet.write(how="login")
    write(fleet.file, fleet.file.read_text().replace(old, new))
    resolver("list", "models", "--inventory", fleet.inventories).refused(f"{fleet.file}: ", phrase)


@pytest.mark.parametrize("mount", ["dead-mount", "stale-mount", "broken-mount"])
@pytest.mark.long
def test_a_bad_mount_is_unknown_and_hides_nothing_else(fleet, mount):
    preload = {"LD_PRELOAD": compile_library("mount", fleet.folder)}
    fleet.write(f"/{mount}/Foo", FOO, flags=["--timeout=3"], env=preload)
    for name in ("Foo", "Other"):
        assert fleet.audit(f"/{mount}/{name}")[0].startswith(f"not checkable: /{mount}/{name}: ")
    assert fleet.audit() == []


def test_node_local_paths_need_the_nodes(fleet):
    fleet.write("${scratch-dir}/Foo")
    assert fleet.audit("${scratch-dir}/Foo") == [
        f"not checkable: {NODE_DISK}/Foo: the inventory was written without --nodes"
    ]


@pytest.mark.long
def test_the_shared_disks_are_written_down_while_slurm_is_down(fleet):
    said = "slurm_load_partitions: Unable to contact slurm controller (connect failure)"
    write(fleet.folder / "bin/sinfo", f"#!/bin/sh\necho '{said}' >&2\nexit 1\n", 0o755)
    file = write(fleet.folder / "runners.yaml", config(fleet.root, FOO, "${scratch-dir}/Foo"))
    words = ("--config", file, "--cluster=a", "--nodes=ALL", "--write-inventory", fleet.file)
    outcome = execute(ARCHIVE, "doctor", *words, env=fleet.env)

    assert outcome.status == 1
    assert said in outcome.err
    assert fleet.audit() == []
    assert fleet.audit("${scratch-dir}/Foo") == [
        f"not checkable: {NODE_DISK}/Foo: Slurm's sinfo failed: {said}"
    ]


@on_slurm
@pytest.mark.long
def test_three_nodes_of_which_one_is_down(fleet, slurm):
    give_nodes_their_own_disks(fleet.folder)
    for copy in ("n1/Foo", "n2/Foo", "n3/Foo", "n1/Rare"):
        checkpoint(fleet.folder / copy)
    with slurm.down("n3"):
        fleet.write("${scratch-dir}/Foo", flags=["--nodes=ALL", "--timeout=30"], env=slurm.env)

    down = f"not checkable: {NODE_DISK}/%s: on n3, it is out of service: Slurm says down"
    assert fleet.audit("${scratch-dir}/Foo") == [down % "Foo"]
    assert fleet.audit("${scratch-dir}/Rare") == [
        f"warning: {NODE_DISK}/Rare does not exist, on n2, though it is on n1",
        down % "Rare",
    ]
    assert fleet.audit("${scratch-dir}/Baz")[0] == f"error: {NODE_DISK}/Baz does not exist, on n1, n2"


@on_slurm
@pytest.mark.long
def test_the_nodes_that_were_left_out_do_not_count_as_passed(fleet, slurm):
    give_nodes_their_own_disks(fleet.folder)
    checkpoint(fleet.folder / "n1/Foo")
    fleet.write("${scratch-dir}/Foo", flags=["--nodes=n1", "--timeout=30"], env=slurm.env)
    assert fleet.audit("${scratch-dir}/Foo") == [
        f"not checkable: {NODE_DISK}/Foo: the inventory was written for only some nodes"
    ]
    listed = resolver("list", "models", "--inventory", fleet.file, config=config(fleet.root)).out
    assert " on 1 of 1 nodes that answered" in listed


KINDS = {
    "absent": lambda path: None,
    "whole": checkpoint,
    "cut": cut,
    "empty": lambda path: path.mkdir(),
    "unjudged": lambda path: write(path / "model.onnx", "weights"),
    "file": lambda path: write(path, "text"),
    "empty file": write,
    "dangling": lambda path: path.symlink_to("nowhere"),
    "loop": lambda path: path.symlink_to(path.name),
    "snapshot": lambda path: path.symlink_to(hub_cache(Path(f"{path}.hub"), transformers())),
}
PATHS = [f"{folder}/{name}" for folder in ("models", "staging") for name in ("A", "B", "C")]


@examples(40)
@given(
    folder=st.sampled_from(["empty", "empty", "absent", "dangling", "loop", "file"]),
    kinds=st.lists(st.sampled_from(list(KINDS)), min_size=7, max_size=7),
    candidates=st.lists(st.sampled_from(PATHS), min_size=1, max_size=4, unique=True),
    more=st.sets(st.sampled_from(["require-weights: true", "fallback: hf:org/Foo"])),
)
def test_a_lookup_against_an_inventory_equals_the_one_against_its_disk(folder, kinds, candidates, more):
    with tempfile.TemporaryDirectory() as root:
        top, disk = Path(root), disk_probe(60)
        (top / "models").mkdir()
        (top / "squash").mkdir()
        KINDS[folder](top / "staging")
        for path, kind in zip([*PATHS, "squash/x_y_1.sqsh"], kinds):
            if (top / path).parent.is_dir():
                KINDS[kind](top / path)
        job = Job({"FRAMEWORK": "vllm", "MODEL_PREFIX": "dsr1", "PRECISION": "fp8"})
        site = Site(
            config_of(config(root, f"{root}/models/A", f"{root}/staging/A", how="login")), "a", job, disk
        )
        records.write(f"{root}/a.json", take(site, Machines(site, 60), [], [])[0])
        stored = records.read_all([f"{root}/a.json"])[0].probe

        later = config(root, *(f"{root}/{path}" for path in candidates), more=sorted(more), how="if-present")
        sites = [Site(config_of(later), "a", job, probe) for probe in (disk, stored)]
        first, second = ((resolve_model(one), resolve_image(one, "x/y:1"), one.trail) for one in sites)
        assert first == second
        for wanted in (DIRECTORY, WEIGHTS, FILE, LINKS, REAL_PATH):
            assert stored(f"{root}/{candidates[0]}", wanted) == disk(f"{root}/{candidates[0]}", wanted)
