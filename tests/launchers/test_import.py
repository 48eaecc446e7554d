"""The image importer, with the real squashfs tools."""

import fcntl
import os
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from runner_resolver.node import image_files
from runner_resolver.node.image_files import read_note
from tests.support.fleet import REPO, STANDINS
from tests.support.machine import BASH, require, wait_until
from tests.support.program import execute, write
from tests.support.site import Site
from tests.support.slurm import on_slurm

pytestmark = pytest.mark.sample(8)

URI = "docker://nvcr.io#org/engine:1"
DIGEST = "sha256:" + "0" * 64


class Importer:
    def __init__(self, folder, path):
        self.folder = folder
        self.image = folder / "squash/engine.sqsh"
        self.hold = folder / "hold"
        (folder / "tmp").mkdir()
        write(folder / "imports")
        write(folder / "bin/enroot", (STANDINS / "enroot.sh").read_bytes(), 0o755)
        self.env = {"PATH": f"{folder}/bin:{path}", "STANDIN": str(folder), "NODE_TMPDIR": f"{folder}/tmp"}
        self.env["LAUNCHER_POLL_SECONDS"] = "0"

    def command(self, seconds=60, uri=URI):
        return [BASH, REPO / "runners/lib/import_image.sh", uri, self.image, str(seconds)]

    def run(self, *settings, **options):
        return execute(*self.command(**options), *settings, env=self.env)

    def through_library(self, function, *srun):
        line = f'source "$0/library.sh"; LAUNCHER_SCRATCH=$NODE_TMPDIR; {function} "$@"'
        return [BASH, "-euc", line, REPO / "runners/lib", *self.command()[2:], *srun]

    def start(self):
        return subprocess.Popen(
            self.command(), env=self.env, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def imports(self):
        return len((self.folder / "imports").read_text().splitlines())

    def is_whole_and_tidy(self):
        assert sorted(os.listdir(self.image.parent)) == [
            "engine.sqsh",
            "engine.sqsh.lock",
            "engine.sqsh.note",
        ]
        assert not os.listdir(self.folder / "tmp")
        return execute("unsquashfs", "-l", self.image, env=self.env).status == 0


@pytest.fixture
def importer(tmp_path, bare_path):
    require("mksquashfs", "unsquashfs", "flock")
    return Importer(tmp_path, bare_path)


@pytest.mark.parametrize(("flock_works", "imports"), [(True, 1), (False, 16)])
@pytest.mark.long
def test_sixteen_simultaneous_imports_publish_one_image_once(importer, flock_works, imports):
    if not flock_works:
        write(importer.folder / "bin/flock", "#!/bin/sh\n", 0o755)
    write(importer.folder / "bin/mv", '#!/bin/sh\necho >> "$STANDIN/renames"\nexec /bin/mv "$@"\n', 0o755)
    write(importer.hold)
    with ExitStack() as stack:
        processes = [stack.enter_context(importer.start()) for _ in range(16)]
        stack.callback(importer.hold.unlink, missing_ok=True)
        wait_until(lambda: importer.imports() == imports)
        assert not importer.image.exists()
        importer.hold.unlink()
        assert [process.wait(60) for process in processes] == [0] * 16
    assert importer.imports() == imports
    assert (importer.folder / "renames").read_text() == "\n"
    assert importer.is_whole_and_tidy()


def test_an_import_killed_halfway_leaves_no_image_and_does_not_block_the_next(importer):
    write(importer.hold)
    with importer.start() as process:
        try:
            wait_until(importer.imports)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    importer.hold.unlink()
    assert not importer.image.exists()
    assert list(importer.image.parent.glob(".import.*"))

    assert importer.run().status == 0
    assert importer.is_whole_and_tidy()


def test_a_valid_image_is_never_rewritten(importer):
    importer.run()
    before = importer.image.stat()
    assert importer.run().status == 0
    assert importer.imports() == 1
    assert (importer.image.stat().st_ino, importer.image.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


@pytest.mark.parametrize("length", [0, 96, 30000])
@pytest.mark.long
def test_a_truncated_image_is_replaced(importer, length):
    importer.run()
    os.truncate(importer.image, length)
    assert importer.run().status == 0
    assert importer.imports() == 2
    assert importer.is_whole_and_tidy()


@pytest.mark.long
def test_a_lock_that_stays_held_is_named(importer):
    with open(write(importer.image.with_suffix(".sqsh.lock")), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        importer.run(seconds=1).refused("still holds the lock after 1 s", lock.name)
    assert importer.imports() == 0


def test_a_failed_import_publishes_nothing(importer):
    importer.run(uri="docker://nvcr.io/org/engine:1").refused("enroot could not import")
    assert os.listdir(importer.image.parent) == ["engine.sqsh.lock"]


def test_enroot_gets_private_local_folders(importer):
    """Only where the cluster asks for them: the others stay as the site has them."""
    look = 'for path in $ENROOT_CACHE_PATH $ENROOT_DATA_PATH; do stat -c "%a %n" "$path"; done'
    write(importer.folder / "bin/enroot", f"#!/bin/sh\n{look}\necho $ENROOT_TEMP_PATH\n")
    importer.env |= {"TMPDIR": "/on/nfs", "ENROOT_CACHE_PATH": "/on/nfs", "ENROOT_TEMP_PATH": "/the/sites"}
    outcome = importer.run("ENROOT_CACHE_PATH=private", f"ENROOT_DATA_PATH={importer.folder}/a/b")
    cache, data, temp = outcome.err.splitlines()[1:4]
    assert cache.startswith(f"700 {importer.folder}/tmp/")
    assert (data, temp) == (f"700 {importer.folder}/a/b", "/the/sites")
    assert not os.listdir(importer.folder / "tmp")


@pytest.mark.long
@pytest.mark.parametrize("settings", [(), ("ENROOT_CACHE_PATH=private",)])
def test_tries_share_a_cache_and_go_on_while_layers_arrive(importer, settings):
    write(importer.folder / "layers", "6")
    assert importer.run(*settings).err.count("is tried again") == 5
    assert importer.is_whole_and_tidy()


@pytest.mark.long
def test_a_pull_that_gets_nowhere_is_tried_three_times(importer):
    assert importer.run(uri="docker://nvcr.io/org/engine:1").err.count("\n[ERROR] 401") == 3


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("", ""),
        ("[INFO] Querying\n\nmkdir: cannot create /run/enroot\n", "; mkdir: cannot create /run/enroot"),
        (
            "a\nb\ntar: No space left\ntar: No space left\ntar: Exiting",
            "; b; tar: No space left; tar: Exiting",
        ),
    ],
)
@pytest.mark.long
def test_the_last_line_of_a_failed_import_has_enroots_reason(importer, said, reason):
    write(importer.folder / "says", said)
    assert importer.run().err.splitlines()[-1] == f"import: error: enroot could not import: {URI}{reason}"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.long
def test_a_signal_stops_the_downloads_too(importer, number):
    write(importer.hold)
    download = write(importer.folder / "download")
    try:
        with importer.start() as process:
            try:
                wait_until(download.read_text)
            finally:
                os.killpg(process.pid, number)
        wait_until(lambda: has_ended(download.read_text().strip()))
    finally:
        importer.hold.unlink()


def has_ended(pid):
    try:
        return not Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return True


NIGHTLY = "docker://example.test:5000#org/dev:nightly"


def make_old(image, days):
    """Age an image, and keep its note valid."""
    note, then = image.with_suffix(".sqsh.note"), int(time.time() - days * 86400)
    note.write_text(note.read_text().replace(f" {int(image.stat().st_mtime)}\n", f" {then}\n"))
    os.utime(image, (then, then))


@pytest.mark.parametrize(
    ("tag", "moves"),
    [
        *((tag, True) for tag in (":nightly", ":nightly-cu130", ":latest", "")),
        *((tag, False) for tag in (":v0.5.16", ":nightly-20260517", ":dev-0a1b2c3", f":{DIGEST}")),
    ],
)
def test_only_a_tag_that_names_a_line_of_builds_is_meant_to_move(importer, tag, moves):
    asked = execute(*importer.command()[:2], f"docker://example.test:5000#org/dev{tag}", env=importer.env)
    assert asked.status == (0 if moves else 1)


@pytest.mark.parametrize(
    ("uri", "digests", "days", "imports"),
    [
        (NIGHTLY, "01", 0, 2),
        (NIGHTLY, "00", 30, 1),
        (NIGHTLY, "", 0.9, 1),
        (NIGHTLY, "", 1.1, 2),
        (URI, "01", 30, 1),
    ],
)
def test_a_moving_tag_is_renewed_by_its_digest_or_else_by_its_age(importer, uri, digests, days, imports):
    for digit in digests[:1]:
        write(importer.folder / "digest", DIGEST.replace("0", digit))
    importer.run(uri=uri)
    make_old(importer.image, days)
    for digit in digests[1:]:
        write(importer.folder / "digest", DIGEST.replace("0", digit))

    assert importer.run("mode=look", uri=uri).status == (4 if imports == 2 else 0)
    assert [importer.run(uri=uri).status for _ in "12"] == [0, 0]

    assert importer.imports() == imports
    assert not os.listdir(importer.folder / "tmp")


@pytest.mark.parametrize(
    "fault",
    [
        "registry",
        "no node",
        *(
            pytest.param(fault, marks=pytest.mark.long)
            for fault in ("hang", "lock", "architecture", "full disk", "killed", "no enroot")
        ),
    ],
)
def test_however_a_renewal_fails_the_old_build_runs_with_a_warning(importer, fault):
    importer.run(uri=NIGHTLY)
    make_old(importer.image, 2)
    before, enroot = importer.image.read_bytes(), importer.folder / "bin/enroot"
    {
        "registry": lambda: write(importer.folder / "says", "[ERROR] 404"),
        "hang": lambda: write(importer.hold),
        "lock": lambda: write(importer.folder / "bin/flock", "#!/bin/sh\nexit 75\n", 0o755),
        "architecture": lambda: write(importer.folder / "architecture", "s390x"),
        "full disk": lambda: write(importer.folder / "bin/sync", "#!/bin/sh\nexit 1\n", 0o755),
        "killed": lambda: write(importer.folder / "bin/flock", "#!/bin/sh\nkill -KILL $PPID\n", 0o755),
        "no enroot": enroot.unlink,
        "no node": lambda: None,
    }[fault]()
    function, *srun = ("image::import_unless_whole", "false") if fault == "no node" else ("image::import",)
    start = importer.through_library(f"LAUNCHER_IMPORT_SECONDS={3 if fault == 'hang' else 600}; {function}")[
        :4
    ]

    outcome = execute(
        *start, NIGHTLY, importer.image, "60", *srun, env=importer.env | {"GITHUB_ACTIONS": "true"}
    )

    assert outcome.status == 0, outcome
    assert outcome.out.startswith("::warning title=old image::an old build of example.test")
    assert importer.image.read_bytes() == before
    assert importer.is_whole_and_tidy()


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("is_busy", [False, True])
def test_a_renewal_on_a_compute_node_waits_only_so_long_for_it(importer, slurm, is_busy):
    importer.run(uri=NIGHTLY)
    make_old(importer.image, 2)
    if is_busy:
        slurm.ask("salloc", "--no-shell", "--partition=batch_1", "--nodelist=n1", "--exclusive")
    start = importer.through_library(
        f"LAUNCHER_IMPORT_SECONDS={6 if is_busy else 600}; image::import_unless_whole"
    )
    srun = ("srun", "--partition=batch_1", "--nodelist=n1")

    outcome = execute(*start[:4], NIGHTLY, importer.image, "60", *srun, env=slurm.env | importer.env)

    slurm.drain_queue()
    assert (outcome.status, "could not be renewed" in outcome.err) == (0, is_busy), outcome
    assert importer.imports() == (1 if is_busy else 2)


def test_renewals_remove_only_the_old_builds_that_renewals_have_left(importer):
    now = int(time.time())
    kept = [f".replaced.{now - 86400}.renewed.n1.7", f".replaced.{now - 9 * 86400}.n1.7"]
    for name in (*kept, f".replaced.{now - 4 * 86400}.renewed.n1.7"):
        write(importer.image.with_name(name))
    importer.run()
    assert {path.name for path in importer.image.parent.glob(".replaced.*")} == set(kept)


@pytest.mark.parametrize(
    ("uri", "days", "warns"), [(NIGHTLY, 30, True), (NIGHTLY, 2, False), (URI, 30, False)]
)
def test_an_old_pre_staged_build_of_a_moving_tag_is_warned_of(importer, uri, days, warns):
    os.utime(write(importer.image), (time.time() - (days + 0.5) * 86400,) * 2)
    outcome = execute(*importer.through_library("image::expect")[:4], importer.image, uri, env=importer.env)
    assert (outcome.status, "is 30 days old" in outcome.err) == (0, warns)


def test_an_image_is_flushed_before_it_gets_its_name(importer):
    for program in ("sync", "mv"):
        log = f'#!/bin/bash\necho {program} "${{@: -1}}" >> "$STANDIN/calls"\nexec /bin/{program} "$@"\n'
        write(importer.folder / "bin" / program, log, 0o755)
    importer.run()
    partial, *rest = (importer.folder / "calls").read_text().splitlines()
    assert partial.startswith(f"sync {importer.image.parent}/.import.")
    assert rest == [f"sync {importer.image}.note", f"mv {importer.image}", f"sync {importer.image.parent}"]


@pytest.mark.parametrize("digest", [None, DIGEST])
def test_a_note_says_what_the_image_is(importer, digest):
    if digest:
        write(importer.folder / "digest", f"{digest}\n")
    importer.run()
    note = read_note(str(importer.image))
    assert note[:3] == (URI, digest, os.uname().machine)
    assert note.imported.startswith(time.strftime("%Y-", time.gmtime()))


def test_a_reference_that_has_a_digest_gives_the_note_its_own(importer):
    importer.run(uri=f"docker://nvcr.io#org/engine:{DIGEST}")
    assert read_note(str(importer.image)).digest == DIGEST


def test_one_file_does_not_serve_two_references(importer):
    importer.run(uri="docker://rocm/vllm:dev_1")
    for settings in ((), ("mode=look",), ("mode=renew",)):
        importer.run(*settings, uri="docker://rocm/vllm_dev:1").refused("holds docker://rocm/vllm:dev_1")
    assert importer.run(uri="docker://registry-1.docker.io#rocm/vllm:dev_1").status == 0
    assert importer.imports() == 1


def test_a_file_without_a_note_of_its_own_serves_and_its_age_is_told(importer):
    importer.run(uri="docker://org/earlier:1")
    month_ago = time.time() - 30.5 * 86400
    for path in importer.image.parent.iterdir():
        os.utime(path, (month_ago, month_ago))
    assert read_note(str(importer.image)) is None

    outcome = execute(*importer.through_library("image::import_unless_whole", "false"), env=importer.env)

    assert outcome.status == 0
    assert "imported 30 days ago" in outcome.err
    assert "--renew" in outcome.err
    assert importer.image.with_suffix(".sqsh.lock").stat().st_mtime > time.time() - 600


@pytest.mark.parametrize(("tag", "kept"), [("1", 1), ("nightly", 2)])
def test_using_or_renewing_a_build_of_ones_own_does_not_make_it_an_import(importer, tag, kept):
    uri = f"docker://org/a:{tag}"
    assert importer.run(uri=uri).status == 0
    for suffix in (".note", ".lock"):
        os.remove(f"{importer.image}{suffix}")
    os.utime(importer.image, (0, 0))
    assert importer.run(uri=uri).status == 0
    files = [one for one in importer.image.parent.iterdir() if one.suffix not in (".note", ".lock")]
    imported = sorted(image_files._entry(str(one), set()).was_imported for one in files)
    assert imported == [False, True][:kept]


def test_an_image_of_which_enroot_warns_is_refused(importer):
    write(importer.folder / "architecture", "s390x")
    importer.run().refused(f"is for s390x, but must run on {os.uname().machine}")
    assert os.listdir(importer.image.parent) == ["engine.sqsh.lock"]


def test_enroot_is_asked_for_the_architecture_of_the_compute_nodes(importer):
    write(importer.folder / "digest", DIGEST)
    assert importer.run("arch=ppc64le").status == 0
    calls = (importer.folder / "architectures").read_text().splitlines()
    assert calls == ["digest ppc64le", "import ppc64le", "digest ppc64le"]
    assert read_note(str(importer.image)).architecture == "ppc64le"


def test_an_image_for_the_login_node_but_not_for_the_compute_nodes_is_refused(importer):
    require("bash-static", "busybox")
    # The registry has only this machine's build, whatever is asked for.
    write(
        importer.folder / "bin/enroot", f'#!/bin/bash\nexec {STANDINS}/enroot.sh "${{@:1:3}}" "${{@: -1}}"\n'
    )
    importer.run("arch=ppc64le").refused(f"is for {os.uname().machine}, but must run on ppc64le")
    assert not importer.image.exists()


def test_a_renewed_image_leaves_the_old_one_a_name_for_its_readers(importer):
    write(importer.folder / "digest", DIGEST)
    importer.run()
    assert "its tag has not moved" in importer.run("mode=renew").err
    old, content = importer.image.stat(), importer.image.read_bytes()
    write(importer.folder / "digest", DIGEST.replace("0", "1"))

    assert importer.run("mode=renew").status == 0

    [kept] = importer.image.parent.glob(".replaced.*")
    assert (kept.stat().st_ino, kept.read_bytes()) == (old.st_ino, content)
    assert importer.image.read_bytes() != content
    assert read_note(str(importer.image)).digest == DIGEST.replace("0", "1")


def test_a_renewal_that_fails_keeps_the_image_and_its_note(importer):
    importer.run()
    before = read_note(str(importer.image))
    write(importer.folder / "bin/enroot", "#!/bin/sh\nexit 1\n")
    importer.run("mode=renew").refused("could not import")
    assert importer.is_whole_and_tidy()
    assert read_note(str(importer.image)) == before


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("job", ["single", "power_job"])
def test_term_during_an_import_on_a_compute_node_leaves_no_partial_image(sandbox, slurm, job):
    """A single-node job imports within its allocation, and a multi-node job in one of its own."""
    site = Site(sandbox, slurm)
    getattr(site, job)("true")
    write(site.state / "hold")
    assert site.interrupt((site.state / "imports").exists, signal.SIGTERM) == 143
    assert site.queue_empties()
    assert not list(sandbox.root.rglob(".import.*"))


def test_another_nodes_partial_file_is_left_alone(importer):
    theirs = write(importer.image.with_name(f".import.{os.getuid()}.login.999999999"))
    importer.env["HOSTNAME"] = "login"
    assert importer.run().status == 0
    assert theirs.exists()
