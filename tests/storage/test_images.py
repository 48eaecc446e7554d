"""`stage images`, `list images` and `prune images`, with the real launchers and squashfs tools."""

import fcntl
import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.support.checkouts import (
    SINGLE_SCRIPT,
    SOURCE_LINE,
    checkout,
    commit_all,
    multi_node,
    replace,
    rows,
    single_node,
)
from tests.support.fleet import ARCHIVE, STANDINS
from tests.support.jobs import B300_REF, SINGLE
from tests.support.machine import require, wait_until
from tests.support.nodes import NODE_DISK, give_nodes_their_own_disks
from tests.support.program import answer, execute, write
from tests.support.recipes import IN_WORKSPACE, recipe, save
from tests.support.site import Site
from tests.support.slurm import NODES, on_slurm

CONFIG = """\
labels:
  cluster:h200-cw:
    - h200-cw_00
paths:
  cluster:h200-cw:
    hf-cache-dir: /hf
    aiperf-cache-dir: /aiperf
    squash-dir:
      path: {squash}
      node-local: {is_local}
slurm:
  cluster:h200-cw:
    partition: h200
images:
  cluster:h200-cw:
    - when:
        image: "*by-hand*"
      import: pre-staged
      directory: {staged}
    - import: {how}
"""
DAY = 86400


class Cluster:
    def __init__(self, folder, path):
        self.folder, self.squash, self.staged = folder, folder / "squash", folder / "staged"
        self.master = checkout(folder / "repo") / "configs/toy-master.yaml"
        self.env = {"PATH": f"{folder}/bin:{path}", "STANDIN": str(folder), "LAUNCHER_POLL_SECONDS": "0.01"}
        self.env |= {"HOME": str(folder / "home"), "NODE_TMPDIR": str(folder / "tmp")}
        write(folder / "bin/enroot", (STANDINS / "enroot.sh").read_bytes(), 0o755)
        write(folder / "bin/squeue", f"#!/bin/sh\ncat {write(folder / 'queue')}\n", 0o755)
        write(folder / "imports")
        self.configure()

    def configure(self, how="login", is_local=False):
        squash = f"{NODE_DISK}/squash" if is_local else self.squash
        text = CONFIG.format(squash=squash, is_local=str(is_local).lower(), how=how, staged=self.staged)
        self.config = write(self.master.with_name("runners.yaml"), text)

    def needs(self, *images):
        save(self.master, {f"job{at}": single_node(image=image) for at, image in enumerate(images)})

    def run(self, verb, *flags):
        operands = [f"--config={self.config}"] if verb == "list" else [self.master]
        return execute(ARCHIVE, verb, "images", *operands, "--cluster=h200-cw", *flags, env=self.env)

    def has(self, *images):
        """Import images that were last used 60 days ago."""
        self.needs(*images)
        assert self.run("stage").status == 0
        age(*self.squash.iterdir())

    def pruned(self, *flags):
        outcome = self.run("prune", "--unused-for=30d", "--format=json", *flags)
        return {os.path.basename(row["file"]): row["why"] or row["state"] for row in outcome.json["images"]}

    def imports(self):
        return sorted((self.folder / "imports").read_text().splitlines())


def age(*paths, days=60):
    for path in paths:
        os.utime(path, (time.time() - days * DAY,) * 2, follow_symlinks=False)


def states(outcome):
    return [row["state"] for row in outcome.json["images"]]


@pytest.fixture
def cluster(tmp_path, bare_path):
    require("mksquashfs", "unsquashfs", "flock")
    return Cluster(tmp_path, bare_path)


@pytest.mark.long
def test_each_planned_image_is_imported_once_and_listed(cluster):
    cluster.needs("org/a:1", "nvcr.io/org/b:2", "org/a:1")
    assert cluster.run("stage", "--dry-run").out.endswith("6 jobs on h200-cw: 2 to import\n")
    assert not cluster.squash.exists()
    assert states(cluster.run("stage", "--format=json")) == ["imported"] * 2
    assert states(cluster.run("stage", "--format=json")) == ["already there"] * 2
    assert cluster.imports() == ["login docker://nvcr.io#org/b:2", "login docker://org/a:1"]

    age(*cluster.squash.iterdir())
    (cluster.squash / "org_a_1.sqsh.lock").touch()
    write(cluster.squash / "notes.sqsh", "no image")
    rows = cluster.run("list", "--format=json").json["images"]
    assert [row["bytes"] for row in rows] == [os.path.getsize(row["file"]) for row in rows]
    _, first, second, total = cluster.run("list").out.splitlines()
    assert (first.split()[-3:], second.split()[-3]) == (["60d", "60d", "ago"], "60d")
    assert second.endswith("s ago")
    assert total.startswith("h200-cw: 2 files, ")


@pytest.mark.long
def test_an_image_of_the_right_length_that_cannot_be_read_is_imported_again(cluster):
    cluster.has("org/a:1")
    [image] = cluster.squash.glob("*.sqsh")
    content = image.read_bytes()
    write(image, content[:100].ljust(len(content), b"\0"))
    assert states(cluster.run("stage", "--format=json")) == ["imported"]


@pytest.mark.long
def test_one_image_is_renewed_and_listed_with_its_note(cluster):
    cluster.has("org/a:nightly", "org/b:1")
    write(cluster.folder / "digest", digest := "sha256:" + "1" * 64)
    assert states(cluster.run("stage", "--renew", "--image=org/a:nightly", "--format=json")) == ["imported"]
    rows = [
        (row["kind"], row["reference"], row["digest"])
        for row in cluster.run("list", "--format=json").json["images"]
    ]
    assert rows[:2] == [("replaced image", None, None), ("image", "docker://org/a:nightly", digest)]
    assert set(cluster.pruned().values()) == {"needed", "used lately"}
    [replaced] = cluster.squash.glob(".replaced.*")
    older = replaced.rename(cluster.squash / f".replaced.{time.time() - 2 * DAY:.0f}.n1.7")
    assert cluster.pruned("--delete")[older.name] == "removed"


@pytest.mark.long
def test_what_cannot_be_staged_is_named_and_the_rest_is_done(cluster):
    cluster.needs("rocm/vllm:dev_1", "rocm/vllm_dev:1", "org/by-hand:1", "org/a:1")
    outcome = cluster.run("stage", "--format=json")
    assert (outcome.status, states(outcome)) == (1, ["imported", "failed", "failed", "not pre-staged"])
    cluster.needs("org/b:1")
    write(
        cluster.folder / "bin/enroot", "#!/bin/sh\necho '[ERROR] URL returned error code: 404' >&2; exit 1\n"
    )
    assert "could not import: docker://org/b:1; [ERROR] URL" in cluster.run("stage").out


def test_a_registry_that_is_spelt_out_keeps_its_credentials():
    uri = answer("image", "registry-1.docker.io#org/x:1", "--cluster=gb300-nv")["ENROOT_URI"]
    assert uri == "docker://registry-1.docker.io#org/x:1"


@pytest.mark.long
def test_prune_frees_only_what_nothing_needs_or_uses(cluster):
    names = ("needed", "old", "asked", "read", "open", "locked", "linked")
    cluster.has(*(f"{name}:1" for name in names))
    cluster.needs("needed:1")
    file = {name: cluster.squash / f"{name}_1.sqsh" for name in names}
    (cluster.squash / "latest.sqsh").symlink_to(file["linked"])
    (cluster.squash / "folder.sqsh").mkdir()
    others = [write(cluster.squash / name, "precious") for name in ("text.sqsh", "a.txt", "below/b.sqsh")]
    cluster.staged.mkdir()
    for copy in (cluster.staged / "by-hand.sqsh", cluster.squash / "no-note.sqsh"):
        shutil.copy(file["old"], copy)
    age(*cluster.squash.iterdir(), *cluster.staged.iterdir(), write(cluster.squash / ".import.0.n1.7"))
    write(cluster.squash / ".import.0.n2.7")
    (cluster.squash / "asked_1.sqsh.lock").touch()
    os.utime(file["read"], (time.time(), time.time() - 60 * DAY))
    kept = {
        "needed_1.sqsh": "needed",
        "by-hand.sqsh": "may be pre-staged",
        "no-note.sqsh": "not imported by a launcher",
        "linked_1.sqsh": "a link leads to it",
        **dict.fromkeys(("asked_1.sqsh", "read_1.sqsh"), "used lately"),
        **dict.fromkeys(("open_1.sqsh", "locked_1.sqsh", ".import.0.n2.7"), "in use"),
        **dict.fromkeys(("latest.sqsh", "folder.sqsh", "text.sqsh"), "no image"),
    }
    gone, before = ["old_1.sqsh", ".import.0.n1.7"], set(os.listdir(cluster.squash))

    with open(file["open"]), open(f"{file['locked']}.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert cluster.pruned() == kept | dict.fromkeys(gone, "to remove")
        assert set(os.listdir(cluster.squash)) == before
        assert cluster.pruned("--delete") == kept | dict.fromkeys(gone, "removed")

    assert set(os.listdir(cluster.squash)) == before - {*gone, "old_1.sqsh.lock", "old_1.sqsh.note"}
    assert [path.read_text() for path in others] == ["precious"] * 3


@pytest.mark.long
def test_an_image_stays_while_a_job_of_its_time_is_in_the_queue(cluster):
    cluster.has("org/a:1")
    cluster.needs("org/b:1")
    write(cluster.folder / "queue", f"{time.time() - 61 * DAY:.0f} someone else's\n")
    assert cluster.pruned() == {"org_a_1.sqsh": "to remove"}
    write(cluster.folder / "queue", f"{time.time() - 60 * DAY + 600:.0f} h200-cw_00\n")
    assert cluster.pruned("--delete") == {"org_a_1.sqsh": "a job may still use it"}


@pytest.mark.long
def test_an_image_that_a_job_takes_if_it_is_present_is_needed(cluster):
    cluster.needs("org/a:1", "org/b:1")
    cluster.run("stage")
    cluster.configure(how="if-present")
    cluster.needs("org/a:1")
    assert cluster.pruned("--unused-for=0s") == {"org_a_1.sqsh": "needed", "org_b_1.sqsh": "to remove"}


@pytest.mark.long
def test_a_refused_job_keeps_its_image_and_does_not_stop_the_pruning(cluster):
    cluster.has("org/a:1", "org/b:1")
    save(cluster.master, {"no-script": single_node(image="org/a:1", precision="fp4")})
    assert "refused, but its image is kept" in cluster.run("prune", "--unused-for=1d").err
    assert cluster.pruned("--delete") == {"org_a_1.sqsh": "needed", "org_b_1.sqsh": "removed"}


@pytest.mark.long
@pytest.mark.parametrize(
    "way",
    [
        "stray space",
        "recipe",
        "script",
        "batch file",
        "setting",
        "after a refusal",
        "other master",
        "runner",
        "concurrency",
    ],
)
def test_an_image_is_kept_however_a_job_comes_to_need_it(cluster, way):
    cluster.has("org/a:1", "a:1")
    cluster.needs("org/b:1")
    repo, file = cluster.folder / "repo", cluster.squash / "org_a_1.sqsh"
    if way == "stray space":
        cluster.needs("org/a:1 ")
    elif way == "recipe":  # This cluster refuses a job on several nodes.
        replace(cluster.config, "labels:", f"recipes:\n  directory: {IN_WORKSPACE}\nlabels:")
        save(repo / IN_WORKSPACE / "toy.yaml", recipe({"model.container": str(file)}))
        save(cluster.master, {"many": multi_node("recipes/toy.yaml", runner="cluster:h200-cw")})
    elif way == "script":
        write(repo / SINGLE_SCRIPT, f"srun --container-image=${{CLIENT:-{file.name}}} true\n")
    elif way == "batch file":
        write(repo / "benchmarks/job.slurm", "import_image ${CLIENT:-org/a:1}\n")
    elif way == "setting":
        scenarios = rows({"prefill": {"additional-settings": [f"CLIENT={file}"]}})
        save(cluster.master, {"many": multi_node(runner="cluster:h200-cw", scenarios=scenarios)})
    elif way == "after a refusal":
        line = 'common::die "not yet"; image::prepare org/a:1; single::allocate'
        replace(repo / "runners/launch_h200-cw.sh", "single::allocate", line)
    elif way == "other master":
        save(cluster.master.with_name("other-master.yaml"), {"other": single_node(image="org/a:1")})
    else:
        replace(cluster.config, "- h200-cw_00\n", "- h200-cw_00\n    - h200-cw_01\n")
        save(cluster.master, {"one": single_node(scenarios=rows({"tp": 8, "conc-list": [10, 11]}))})
        variable = "RUNNER_NAME" if way == "runner" else "CONC"
        line = f'image::prepare "org/a:${{{variable}: -1}}"; single::allocate'
        replace(repo / "runners/launch_h200-cw.sh", "single::allocate", line)
    assert cluster.pruned("--delete") == {"org_a_1.sqsh": "needed", "a_1.sqsh": "removed"}


@pytest.mark.long
def test_the_images_that_a_script_imports_by_itself_are_needed(cluster):
    cluster.has("org/decode:1", "org/prefill:1", "org/old:1")
    repo = cluster.folder / "repo"
    write(repo / "benchmarks/multi_node/dsv4_fp4_own.sh")
    write(repo / "runners/launch_h200-cw.sh", f"{SOURCE_LINE}script::find own\nscript::run\n")
    scenarios = rows({"prefill": {"additional-settings": ["PREFILL_IMAGE=org/prefill:1"]}})
    job = multi_node(runner="cluster:h200-cw", image="org/decode:1", scenarios=scenarios)
    save(cluster.master, {"many": job})
    assert "refused" not in cluster.run("prune", "--unused-for=1d").err
    assert cluster.pruned("--delete") == {
        "org_decode_1.sqsh": "needed",
        "org_prefill_1.sqsh": "needed",
        "org_old_1.sqsh": "removed",
    }


def test_what_enroot_keeps_is_listed_and_the_folder_of_a_killed_import_is_removed(cluster):
    cluster.needs("org/a:1")
    start = f"tmp/enroot-import.{os.getuid()}.{os.uname().nodename}"
    expected = {
        "home/.cache/enroot": "enroot's own",
        "home/.local/share/enroot/pyxis_7.0": "enroot's own",
        f"{start}.{os.getpid()}": "in use",
        f"{start}.999999999": None,
    }
    for name in (*expected, f"{start}.other.999999999"):
        write(cluster.folder / name / "layer", os.urandom(100_000))

    listed = cluster.run("prune", "--unused-for=1d", "--delete", "--format=json").json["leftovers"]

    assert {os.path.relpath(row["file"], cluster.folder): row["why"] for row in listed} == expected
    assert all(row["bytes"] >= 100_000 for row in listed)
    assert [os.path.exists(row["file"]) for row in listed] == [bool(row["why"]) for row in listed]
    assert len(os.listdir(cluster.folder / "tmp")) == 2


@pytest.mark.parametrize("how", ["login", "compute"])
@pytest.mark.long
def test_the_importer_is_told_the_clusters_architecture(cluster, how):
    cluster.configure(how=how)
    replace(cluster.config, "partition: h200\n", "partition: h200\n    arch: aarch64\n")
    cluster.needs("org/a:1")
    plan = execute(ARCHIVE, "plan", "--key=job0", f"--workspace={cluster.folder}/repo", env=cluster.env)
    assert "arch=aarch64" in plan.out, plan


@pytest.mark.parametrize("through", ["its folder", pytest.param("the file", marks=pytest.mark.long)])
def test_an_image_that_another_cluster_reaches_through_a_link_stays(cluster, through):
    cluster.has("org/a:1", "org/old:1")
    theirs = cluster.folder / "theirs"
    if through == "its folder":
        theirs.symlink_to(cluster.squash)
    else:
        theirs.mkdir()
        (theirs / "org_a_1.sqsh").symlink_to(cluster.squash / "org_a_1.sqsh")
    paths = f"hf-cache-dir: /hf\n    squash-dir: {theirs}"
    for section, line in {"labels": "- h100-cw_00", "paths": paths, "slurm": "partition: h100"}.items():
        replace(cluster.config, f"{section}:\n", f"{section}:\n  cluster:h100-cw:\n    {line}\n")
    jobs = {
        "ours": single_node(image="org/b:1"),
        "theirs": single_node(image="org/a:1", runner="cluster:h100-cw"),
    }
    save(cluster.master, jobs)
    why = "needed" if through == "its folder" else "a link leads to it"
    assert cluster.pruned("--delete") == {"org_a_1.sqsh": why, "org_old_1.sqsh": "removed"}


@pytest.mark.long
def test_staging_renews_a_tag_that_is_meant_to_move_and_fails_if_it_cannot(cluster):
    cluster.has("org/a:nightly", "org/b:1")
    says = write(cluster.folder / "says", "[ERROR] 404")
    outcome = cluster.run("stage", "--format=json")
    assert (outcome.status, states(outcome)) == (1, ["failed", "already there"])
    says.unlink()
    assert states(cluster.run("stage", "--format=json")) == ["imported", "already there"]
    assert states(cluster.run("stage", "--format=json")) == ["already there"] * 2


@pytest.mark.long
@pytest.mark.parametrize("through", ["a link", "a neighbour"])
def test_a_pre_staged_image_is_known_under_any_name_of_its_directory(cluster, through):
    cluster.has("org/a:1")
    age(shutil.copy(cluster.squash / "org_a_1.sqsh", cluster.squash / "built.sqsh"))
    if through == "a link":
        cluster.staged.symlink_to(cluster.squash)
    else:
        facts = {"labels": "- b_0", "paths": f"squash-dir: {cluster.squash}", "images": "import: pre-staged"}
        for section, line in facts.items():
            replace(cluster.config, f"{section}:\n", f"{section}:\n  cluster:b:\n    {line}\n")
    assert cluster.pruned("--delete") == {"org_a_1.sqsh": "needed", "built.sqsh": "may be pre-staged"}


@pytest.mark.long
def test_prune_reads_the_recipes_of_srt_slurm_from_a_clone_or_keeps_every_image(cluster, sandbox):
    write(cluster.config, sandbox.text)
    save(cluster.master, {"many": multi_node("recipes/only-in-srt-slurm.yaml")})
    squash = sandbox.at("/data/squash")
    for name in ("only-there", "unnamed"):
        write(cluster.folder / "root/bin/sh")
        squash.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mksquashfs", cluster.folder / "root", squash / f"{name}.sqsh", "-quiet"], check=True)
        age(squash / f"{name}.sqsh", write(squash / f"{name}.sqsh.lock"))
    clone = cluster.folder / "clone"
    save(clone / "recipes/only-in-srt-slurm.yaml", recipe({"model.container": f"{squash}/only-there.sqsh"}))
    replace(cluster.folder / "repo/runners/launch_b300-nv.sh", B300_REF, commit_all(clone))

    warned = cluster.run("prune", "--unused-for=1d", "--cluster=b300-nv", "--delete").err
    states = cluster.pruned("--cluster=b300-nv", f"--srt-slurm={clone}")

    assert "1 recipe in srt-slurm could not" in warned
    assert states == {"only-there.sqsh": "needed", "unnamed.sqsh": "to remove"}


@pytest.mark.long
@pytest.mark.parametrize(
    "fault",
    [
        "failing launcher",
        "foreign launcher",
        "unread row",
        "other cluster",
        "no cluster",
        "lost runner",
        "no reference",
    ],
)
def test_prune_does_not_act_on_what_it_could_not_plan(cluster, fault):
    cluster.has("org/a:1")
    cluster.needs("org/b:1")
    if fault == "failing launcher":
        replace(
            cluster.folder / "repo/runners/launch_h200-cw.sh", "single::allocate", "exit 7; single::allocate"
        )
    elif fault == "foreign launcher":
        write(cluster.folder / "repo/runners/launch_h200-cw.sh", "salloc\n")
    elif fault == "unread row":
        replace(cluster.master, "search-space", "space")
    elif fault == "other cluster":
        replace(cluster.master, "h200-cw", "h100-cw")
    elif fault in ("no cluster", "lost runner"):
        replace(cluster.config, "labels:\n", "labels:\n  some:\n    - lost_0\n    - h200-cw_00\n")
        label = "cluster:Lab" if fault == "no cluster" else "some"
        save(
            cluster.master,
            {"b": single_node(image="org/b:1"), "a": single_node(image="org/a:1", runner=label)},
        )
    elif fault == "no reference":
        cluster.needs("org/b:1", "Org/a:1")
    phrase = "no job of these master files" if fault == "other cluster" else "nothing is pruned"
    cluster.run("prune", "--unused-for=1d", "--delete").refused(phrase)
    assert (cluster.squash / "org_a_1.sqsh").exists()


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ([], "needs --unused-for"),
        (["--unused-for=30"], "not '30'"),
        (["--unused-for=-1d"], "not '-1d'"),
        (["--unused-for=1d", "--dry-run"], "contradict"),
        (["--unused-for=1d", "--dir=squash-dir=/a"], "--dir"),
    ],
)
@pytest.mark.long
def test_prune_refuses_bad_input(cluster, flags, phrase):
    cluster.run("prune", "--delete", *flags).refused(phrase, status=2)


@pytest.fixture
def on_nodes(cluster, slurm):
    (cluster.folder / "bin/squeue").unlink()
    give_nodes_their_own_disks(cluster.folder)
    cluster.env |= slurm.env
    yield cluster
    slurm.drain_queue()


@on_slurm
@pytest.mark.long
def test_a_node_local_directory_is_staged_listed_and_pruned_on_each_node(on_nodes, slurm):
    on_nodes.configure(how="compute", is_local=True)
    for node in NODES:  # `mkdir -p` leaves its working directory, which is the node's disk here.
        (on_nodes.folder / node / "squash").mkdir()
    on_nodes.needs("org/a:1")
    with slurm.down("n2"):
        outcome = on_nodes.run("stage", "--format=json")
        assert states(outcome) == ["imported", "failed", "imported"], outcome.out
        on_nodes.run("list").refused("not listed: n2: it is out of service")
    assert on_nodes.run("stage").status == 0
    assert on_nodes.imports() == [f"{node} docker://org/a:1" for node in NODES]
    assert [row["machine"] for row in on_nodes.run("list", "--format=json").json["images"]] == list(NODES)

    on_nodes.needs("org/b:1")
    slurm.ask("salloc", "--no-shell", "--partition=h200", "--job-name=h200-cw_00")
    assert on_nodes.pruned("--unused-for=0s") == {"org_a_1.sqsh": "a job may still use it"}
    slurm.drain_queue()
    assert on_nodes.pruned("--unused-for=0s", "--nodes=n[1-2]", "--delete") == {"org_a_1.sqsh": "removed"}
    assert [len(os.listdir(on_nodes.folder / node / "squash")) for node in NODES] == [0, 0, 3]


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("how", ["login", "compute"])
def test_an_interrupted_run_leaves_no_partial_image_and_no_job(on_nodes, slurm, how):
    on_nodes.configure(how=how)
    on_nodes.needs("org/a:1")
    write(on_nodes.folder / "hold")
    command = [ARCHIVE, "stage", "images", on_nodes.master, "--cluster=h200-cw"]
    with subprocess.Popen(command, env=on_nodes.env, start_new_session=True) as process:
        try:
            wait_until(on_nodes.imports)
        finally:
            os.killpg(process.pid, signal.SIGTERM)
    wait_until(lambda: not slurm.ask("squeue", "-h"))
    assert os.listdir(on_nodes.squash) == ["org_a_1.sqsh.lock"]


@on_slurm
@pytest.mark.long
def test_a_node_that_goes_down_has_imported_nothing(on_nodes, slurm):
    on_nodes.configure(how="compute")
    on_nodes.needs("org/a:1")
    hold = write(on_nodes.folder / "hold")
    command = [ARCHIVE, "stage", "images", on_nodes.master, "--cluster=h200-cw"]
    with subprocess.Popen(command, env=on_nodes.env, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(on_nodes.imports)
            with slurm.down(on_nodes.imports()[0].split()[0]):
                said = process.communicate(timeout=60)[0]
        finally:
            hold.unlink()
    assert (process.returncode, "1 failed" in said) == (1, True), said


@on_slurm
@pytest.mark.long
def test_the_size_of_a_job_that_is_over_does_not_matter(on_nodes):
    on_nodes.configure(how="compute")
    on_nodes.needs("org/a:1")
    on_nodes.env |= {"SLURM_JOB_ID": "999999", "SLURM_CPUS_PER_TASK": "999", "SLURM_MEM_PER_NODE": "99999999"}
    assert states(on_nodes.run("stage", "--format=json")) == ["imported"]


@on_slurm
@pytest.mark.long
def test_a_gpu_is_asked_for_only_if_the_partition_demands_one(on_nodes):
    on_nodes.configure(how="compute")
    on_nodes.needs("org/a:1")
    refusal = "srun: error: Unable to allocate resources: Job violates accounting/QOS policy (QOSMinGRES)"
    lines = (
        f'echo "$*" >> "$STANDIN/sruns"\n[[ $* == *--gres=gpu:1* ]] || {{ echo "{refusal}" >&2; exit 1; }}'
    )
    write(on_nodes.folder / "bin/srun", f'#!/bin/bash\n{lines}\nexec {shutil.which("srun")} "$@"\n', 0o755)
    assert on_nodes.run("stage").status == 0
    calls = [line for line in (on_nodes.folder / "sruns").read_text().splitlines() if "--job-name" in line]
    assert ["--gres" in call for call in calls] == [False, True]


@on_slurm
@pytest.mark.long
def test_after_staging_a_job_imports_nothing(sandbox, slurm):
    site = Site(sandbox, slurm)
    site.single('echo "{}" > "$RESULT_FILENAME.json"')
    master = save(site.workspace / "configs/toy-master.yaml", {"one": single_node(image=SINGLE["IMAGE"])})
    write(site.state / "digest", digest := "sha256:" + "2" * 64)
    staged = execute(ARCHIVE, "stage", "images", master, "--launchers", site.runners, env=site.env)
    assert staged.out.endswith("1 imported\n"), staged
    imports = (site.state / "imports").read_text()
    assert imports.split()[0] in NODES

    outcome = site.run()

    assert outcome.status == 0, outcome.err
    assert (site.state / "imports").read_text() == imports
    assert site.record()["images"][0]["identity"]["digest"] == digest
    assert site.queue_empties()
