"""`stage model`, and the lookup that must find what it stages."""

import fcntl
import os
import signal
from types import SimpleNamespace

import pytest

from runner_resolver.base.errors import NoAnswer
from runner_resolver.node.identity import NOTE, identity
from runner_resolver.node.staging import put, survey
from runner_resolver.node.transfer import ModelSource, boot
from tests.support import checkpoints as made
from tests.support.checkpoints import SHARDS, checkpoint
from tests.support.machine import SYSTEM_PATH, require, wait_until
from tests.support.nodes import give_nodes_their_own_disks
from tests.support.program import execute, write
from tests.support.slurm import NODES, on_slurm

pytestmark = pytest.mark.sample(8)

# It logs each file, and while `hold` exists it stops in the middle of the second shard.
CP = """#!/bin/bash
echo "${{*: -2:1}}" >> {folder}/copied
if [[ -e {folder}/hold && $* == *00002-of* ]]; then
    head -c 3000 "${{@: -2:1}}" > "${{@: -1}}"
    touch {folder}/held
    exec sleep 60
fi
exec /bin/cp "$@"
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def source(cluster):
    write(cluster.folder / "bin/cp", CP.format(folder=cluster.folder), 0o755)
    return checkpoint(cluster.folder / "the source: it's $here", size=100_000)


def copied(cluster):
    log = cluster.folder / "copied"
    names = [os.path.basename(line) for line in log.read_text().splitlines()] if log.exists() else []
    log.unlink(missing_ok=True)
    return names


@pytest.mark.long
def test_a_checkpoint_is_copied_once_to_where_its_lookup_finds_it(cluster, source):
    write(source / "code/model.py", "pass")
    wanted = contents(source)
    write(source / ".git/lfs/objects/a", "the same again")
    assert "to stage: 195." in cluster.stage(source, "--dry-run").out
    assert not cluster.target.parent.exists()

    assert cluster.stage(source).out.endswith(f"staged: {cluster.target} is whole\n")

    assert (cluster.found(), contents(cluster.target)) == (str(cluster.target), wanted)
    assert os.listdir(cluster.target.parent) == ["Foo"]
    assert len(copied(cluster)) == len(wanted)
    assert cluster.stage(source, "--format=json").json["machines"][0]["state"] == "already there"
    assert not copied(cluster)


def test_a_hub_cache_gives_its_snapshot_as_plain_files(cluster):
    snapshot = made.hub_cache(cluster.folder / "models--org--Foo", made.transformers())
    cluster.stage(snapshot.parent.parent, "--revision=v2").refused("no snapshot 'v2'", snapshot.name)
    assert cluster.stage(snapshot.parent.parent).status == 0
    assert identity(str(cluster.target)) == identity(str(snapshot))
    assert {name: data for name, data in contents(cluster.target).items() if name != NOTE} == contents(
        snapshot
    )
    made.retrain(cluster.target / SHARDS[0])
    assert identity(str(cluster.target))["revision"] is None
    assert not any(path.is_symlink() for path in cluster.target.iterdir())


def test_a_whole_checkpoint_is_never_overwritten(cluster, source):
    before = contents(checkpoint(cluster.target))
    cluster.stage(source).refused(f"differs from the source in {SHARDS[0]}")
    assert contents(cluster.target) == before


def test_other_weights_of_the_same_size_are_refused_but_another_readme_is_not(cluster, source):
    checkpoint(cluster.target, size=100_000)
    write(source / "README.md", "words")
    outcome = cluster.stage(source)
    assert (outcome.status, "differs from the source in README.md" in outcome.out) == (0, True)
    made.retrain(cluster.target / SHARDS[1])
    cluster.stage(source).refused("is another checkpoint")


def change_one_byte(file):
    """It lies between a fingerprint's samples, and the file keeps its size and time."""
    before, content, fingerprint = file.stat(), bytearray(file.read_bytes()), identity(str(file.parent))
    content[1500] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert identity(str(file.parent)) == fingerprint


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize("size", [1, 1 << 30], ids=["small", "large"])
def test_one_changed_byte_makes_another_checkpoint(cluster, source, side, size):
    fields = ModelSource(str(source), False, None, size)
    assert put(str(cluster.target), fields._replace(size=1), 0).state == "staged"
    change_one_byte((source if side == "source" else cluster.target) / SHARDS[1])
    with pytest.raises(NoAnswer, match=f"another checkpoint: it differs from the source in {SHARDS[1]}"):
        put(str(cluster.target), fields, 0)


def test_a_large_checkpoint_is_said_to_be_there_only_after_its_bytes_are_compared(cluster, source):
    target, fields = (
        str(checkpoint(cluster.target, size=100_000)),
        ModelSource(str(source), False, None, 1 << 30),
    )
    assert survey(target, fields).state == "to compare"
    assert put(target, fields, 0).state == "already there"
    # Where the filesystem can note that, it is not compared again.
    assert survey(target, fields).state == ("already there" if os.listxattr(target) else "to compare")


def test_a_folder_is_a_commit_of_the_hub_only_while_its_record_holds(cluster):
    target, fields = checkpoint(cluster.target, size=100_000), ModelSource("org/Foo", True, None, 1, "a" * 40)
    with pytest.raises(NoAnswer, match="nothing shows that it is aaa"):
        survey(str(target), fields)
    note = write(target / NOTE, f"{fields.commit} {identity(str(target))['fingerprint']}")
    assert survey(str(target), fields).state == "already there"
    os.utime(target / SHARDS[0], (note.stat().st_mtime + 60,) * 2)
    with pytest.raises(NoAnswer, match="nothing shows that it is aaa"):
        survey(str(target), fields)


def test_all_is_flushed_before_the_rename_and_the_new_name_after_it(cluster, source, monkeypatch):
    flushed, fsync = {False: set(), True: set()}, os.fsync
    write(source / "code/model.py", "pass")

    def spy(descriptor):
        flushed[cluster.target.exists()].add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    put(str(cluster.target), ModelSource(str(source), False, None, 1), 0)

    assert {path.stat().st_ino for path in (cluster.target, *cluster.target.rglob("*"))} <= flushed[False]
    assert {path.stat().st_ino for path in (cluster.target.parent, cluster.folder)} <= flushed[True]


@pytest.mark.parametrize(("boot", "is_kept"), [(boot(), True), (f"{os.uname().nodename} earlier", False)])
def test_a_download_does_not_go_on_after_its_machine_went_down(cluster, monkeypatch, boot, is_kept):
    source = ModelSource("org/Foo", True, None, 3000)
    left = {"source": source.label, "boot": boot, "files/done": bytes(1000)}
    made.lay_out(cluster.target.with_name(".Foo.staging"), left)
    monkeypatch.setattr("shutil.which", str)
    assert ("of an earlier run" in survey(str(cluster.target), source).text) == is_kept


@pytest.mark.parametrize("name", ["chat_template.jinja", "code/kernels"])
@pytest.mark.long
def test_a_source_with_a_link_that_leads_nowhere_is_refused(cluster, source, name):
    (source / "code").mkdir()
    (source / name).symlink_to("gone")
    cluster.stage(source).refused(f"{name} is a link that leads nowhere")
    assert not cluster.target.parent.exists()


def test_a_broken_checkpoint_is_replaced_and_kept(cluster, source):
    before = contents(write(checkpoint(cluster.target) / SHARDS[0]).parent)
    assert cluster.stage(source).status == 0
    [kept] = cluster.target.parent.glob(".Foo.not-whole.*")
    assert (contents(kept), contents(cluster.target)) == (before, contents(source))


@pytest.mark.parametrize("name", ["rank0.engine", "team/a/notes.txt", "results.csv"])
def test_what_is_not_known_to_be_a_broken_checkpoint_is_left_alone(cluster, source, name):
    write(cluster.target / name, "precious")
    cluster.stage(source).refused("left alone")
    assert contents(cluster.target.parent) == {f"Foo/{name}": b"precious"}


@pytest.mark.long
def test_a_folder_that_holds_a_whole_checkpoint_below_it_is_left_alone(cluster, source):
    write(checkpoint(cluster.target / "v1").parent / "config.json", "{}")
    cluster.stage(source).refused("v1 is a whole checkpoint")


@pytest.mark.long
def test_a_download_that_was_killed_before_any_weights_counts_as_broken(cluster, source):
    made.lay_out(cluster.target, dict.fromkeys((".cache/huggingface/a.incomplete", "figures/a.png"), "x"))
    assert cluster.stage(source).status == 0


def test_a_source_inside_the_staging_folder_is_refused(cluster):
    before = contents(inside := checkpoint(cluster.target.with_name(".Foo.staging") / "files"))
    (cluster.folder / "link").symlink_to(inside)
    cluster.stage(cluster.folder / "link").refused("move it out first")
    assert contents(inside) == before


@pytest.mark.long
def test_another_candidate_is_filled_only_if_the_lookup_would_reach_it(cluster, source):
    shard = checkpoint(cluster.target) / SHARDS[0]
    cluster.stage(source, "--to", cluster.second).refused(f"takes {cluster.target} first")
    shard.unlink()
    assert cluster.stage(source, "--to", f"{cluster.second}/").status == 0
    assert cluster.found() == str(cluster.second)


@pytest.mark.parametrize(
    ("flags", "phrase", "status"),
    [
        (["--from=/absent"], "/absent is no folder", 1),
        (["--from="], "--from is empty", 2),
        (["--from=hf:--help"], "is not hf:ID", 2),
        (["--from=hf:org/Foo"], "hf is not on PATH", 1),
        (["--revision=v1"], "no Hub cache", 1),
        (["--to=/elsewhere"], "is not among the job's paths", 2),
        (["--nodes=n1"], "is shared", 2),
        (["--model-prefix=local"], "name the nodes with --nodes", 2),
        (["--model-prefix=shraed"], "did you mean 'shared'?", 1),
        (["--parallel=0"], "--parallel takes", 2),
        (["--wait=10"], "--wait takes", 2),
    ],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(cluster, source, flags, phrase, status):
    cluster.stage(source, *flags).refused(phrase, status=status)
    assert not cluster.target.parent.exists()


def test_a_source_that_is_not_whole_is_refused(cluster, source):
    os.truncate(source / SHARDS[1], 5000)
    cluster.stage(source).refused(f"{SHARDS[1]} has 5,000 bytes")
    assert not cluster.target.parent.exists()


@pytest.mark.long
def test_a_second_run_waits_for_the_first(cluster, source):
    with open(write(cluster.target.with_name(".Foo.staging") / "lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        cluster.stage(source, "--wait=0s").refused("another run is still filling")
    assert not copied(cluster)


def kill_halfway(cluster, source, target, number, *flags):
    write(cluster.folder / "hold")
    with cluster.staging(source, *flags) as process:
        wait_until((cluster.folder / "held").exists)
        wait_until(lambda: len(list(target.parent.glob(".Foo.staging/files/*"))) == 4)
        os.killpg(process.pid, number)
        process.wait(30)
    assert not target.exists()
    (cluster.folder / "hold").unlink()
    copied(cluster)


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_shows_no_half_and_the_next_goes_on_within_the_file(cluster, source, number):
    require("rsync")
    kill_halfway(cluster, source, cluster.target, number)
    assert "of an earlier run" in cluster.stage(source).out
    assert (contents(cluster.target), copied(cluster)) == (contents(source), [])


@pytest.mark.long
def test_what_has_changed_since_a_killed_run_is_copied_again(cluster, source):
    kill_halfway(cluster, source, cluster.target, signal.SIGKILL)
    for shard in SHARDS:  # One is finished, and the other has begun.
        change_one_byte(source / shard)
    assert cluster.stage(source).status == 0
    assert contents(cluster.target) == contents(source)


def test_an_empty_shard_makes_the_lookup_take_the_next_candidate_with_a_warning(cluster):
    cluster.env["MODEL_PREFIX"] = "checked"
    write(checkpoint(cluster.target) / SHARDS[1])
    checkpoint(cluster.second)
    outcome = cluster.run("model", "--format=json")
    assert outcome.json["MODEL_PATH"] == str(cluster.second)
    assert f"it is not whole: {SHARDS[1]} is empty, so it is passed over" in outcome.err


@pytest.mark.parametrize("link", ["models/Foo", "models"])
@pytest.mark.long
def test_a_candidate_behind_a_dangling_link_is_passed_over_with_a_warning(cluster, link):
    (cluster.folder / link).parent.mkdir(exist_ok=True)
    (cluster.folder / link).symlink_to("gone")
    checkpoint(cluster.second)
    outcome = cluster.run("model", "--format=json")
    assert outcome.json["MODEL_PATH"] == str(cluster.second)
    assert f"candidate {cluster.target}: a link that leads nowhere" in outcome.err


@pytest.fixture
def nodes(cluster, slurm):
    give_nodes_their_own_disks(cluster.folder)
    cluster.env |= {**slurm.env, "MODEL_PREFIX": "local"}
    yield {node: cluster.folder / node / "Foo" for node in NODES}
    slurm.drain_queue()


def states(outcome):
    return [row["state"] for row in outcome.json["machines"]]


@on_slurm
@pytest.mark.long
def test_a_model_reaches_three_nodes_of_which_one_is_down_at_first(cluster, source, nodes, slurm):
    cluster.stage(source, "--nodes=n[1-4]").refused("Slurm has no node n4")
    with slurm.down("n2"):
        outcome = cluster.stage(source, "--nodes=n[1-3]", "--format=json")
    outcome.refused("is not staged on n2")
    assert states(outcome) == ["staged", "failed", "staged"]

    outcome = cluster.stage(source, "--nodes=n[1-3]", "--format=json")

    assert (outcome.status, states(outcome)) == (0, ["already there", "staged", "already there"])
    assert [contents(folder) for folder in nodes.values()] == [contents(source)] * 3


@on_slurm
@pytest.mark.long
def test_a_copy_waits_for_a_busy_node_and_does_not_run_beside_its_job(cluster, source, nodes, slurm):
    slurm.ask("salloc", "--no-shell", "--partition=batch_1", "--nodelist=n1", "--exclusive")
    cluster.stage(source, "--nodes=n[1-2]", "--wait=1s").refused("is not staged on n1")
    assert (nodes["n1"].exists(), nodes["n2"].exists()) == (False, True)
    assert "resolver" not in slurm.ask("squeue", "-h", "-t", "pending", "-o", "%j")


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_on_a_node_is_resumed(cluster, source, nodes, slurm, number):
    require("rsync")
    kill_halfway(cluster, source, nodes["n1"], number, "--nodes=n1")
    if number == signal.SIGKILL:  # A killed srun tells nobody, and the node would go on by itself.
        slurm.drain_queue()
    assert cluster.stage(source, "--nodes=n1").status == 0
    assert (contents(nodes["n1"]), copied(cluster)) == (contents(source), [])


@on_slurm
@pytest.mark.long
def test_a_full_disk_loses_nothing(cluster, source, nodes):
    disk, env = nodes["n1"].parent, {"PATH": SYSTEM_PATH}
    if execute("mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", disk, env=env).status:
        pytest.skip("this user may not mount a small disk")
    try:
        before = contents(write(checkpoint(nodes["n1"]) / SHARDS[0]).parent)
        write(disk / "filler", bytes(900_000))
        assert "n1: failed: no room for 195." in cluster.stage(source, "--nodes=n1").out
        assert sorted(os.listdir(disk)) == ["Foo", "filler"]

        # Now there is room at first, but something else takes it during the copy.
        (disk / "filler").unlink()
        fill = f'[[ $* != *00002-of* ]] || cat /dev/zero > {disk}/filler\nexec /bin/cp "$@"'
        write(cluster.folder / "bin/cp", f"#!/bin/bash\n{fill}\n")
        outcome = cluster.stage(source, "--nodes=n1")
        outcome.refused("is not staged on n1")
        assert "No space left on device" in outcome.out
        assert contents(nodes["n1"]) == before

        (disk / "filler").unlink()
        (cluster.folder / "bin/cp").unlink()
        assert cluster.stage(source, "--nodes=n1").status == 0
        assert contents(nodes["n1"]) == contents(source)
    finally:
        execute("umount", "--lazy", disk, env=env)


def test_the_room_for_a_download_is_checked_whatever_its_earlier_runs_left(cluster, monkeypatch):
    workshop, source = cluster.target.with_name(".Foo.staging"), ModelSource("org/Foo", True, None, 3000)
    left = {f"files/.cache/huggingface/download/{run}.incomplete": bytes(2000) for run in "ab"}
    made.lay_out(workshop, {"source": source.label, "files/done": bytes(1000), **left})
    monkeypatch.setattr("shutil.which", str)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=10_000, free=500))
    assert "2.0 KiB to copy" in survey(str(cluster.target), source).text
    with pytest.raises(NoAnswer, match="no room"):  # Their removal has freed nothing here.
        put(str(cluster.target), source, 0)
