"""The image importer, with the real squashfs tools."""

import fcntl
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.fleet import REPO, STANDINS
from tests.support.machine import BASH, require, wait_until
from tests.support.program import execute, write

URI = "docker://nvcr.io#org/engine:1"


class Importer:
    def __init__(self, folder, path):
        self.folder = folder
        self.image = folder / "squash/engine.sqsh"
        self.hold = folder / "hold"
        (folder / "tmp").mkdir()
        write(folder / "imports")
        write(folder / "bin/enroot", (STANDINS / "enroot.sh").read_bytes(), 0o755)
        self.env = {"PATH": f"{folder}/bin:{path}", "STANDIN": str(folder), "NODE_TMPDIR": f"{folder}/tmp"}

    def command(self, seconds=60, uri=URI):
        return [BASH, REPO / "runners/lib/import_image.sh", uri, self.image, str(seconds)]

    def run(self, **options):
        return execute(*self.command(**options), env=self.env)

    def start(self):
        return subprocess.Popen(
            self.command(), env=self.env, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def imports(self):
        return len((self.folder / "imports").read_text().splitlines())

    def is_whole_and_tidy(self):
        assert sorted(os.listdir(self.image.parent)) == ["engine.sqsh", "engine.sqsh.lock"]
        assert not os.listdir(self.folder / "tmp")
        return execute("unsquashfs", "-l", self.image, env=self.env).status == 0


@pytest.fixture
def importer(tmp_path, bare_path):
    require("mksquashfs", "unsquashfs", "flock")
    return Importer(tmp_path, bare_path)


@pytest.mark.parametrize(("flock_works", "imports"), [(True, 1), (False, 16)])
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
def test_a_truncated_image_is_replaced(importer, length):
    importer.run()
    os.truncate(importer.image, length)
    assert importer.run().status == 0
    assert importer.imports() == 2
    assert importer.is_whole_and_tidy()


def test_a_lock_that_stays_held_is_named(importer):
    with open(write(importer.image.with_suffix(".sqsh.lock")), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        importer.run(seconds=1).refused("still holds the lock after 1 s", lock.name)
    assert importer.imports() == 0


def test_a_failed_import_publishes_nothing(importer):
    importer.run(uri="docker://nvcr.io/org/engine:1").refused("enroot could not import")
    assert os.listdir(importer.image.parent) == ["engine.sqsh.lock"]


def test_enroot_gets_private_local_folders(importer):
    look = 'for path in $(env | sed -n "s/^ENROOT_.*_PATH=//p"); do stat -c "%a %n" "$path"; done'
    write(importer.folder / "bin/enroot", f"#!/bin/sh\n{look}\n")
    importer.env |= {"TMPDIR": "/on/nfs", "ENROOT_CACHE_PATH": "/on/nfs"}
    lines = importer.run().out.splitlines()
    assert [line.startswith(f"700 {importer.folder}/tmp/") for line in lines] == [True] * 4


def test_another_nodes_partial_file_is_left_alone(importer):
    theirs = write(importer.image.with_name(f".import.{os.getuid()}.login.999999999"))
    importer.env["HOSTNAME"] = "login"
    assert importer.run().status == 0
    assert theirs.exists()
