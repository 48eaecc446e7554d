"""The other ways to get the program. Installing needs a package index, as the build does."""

import hashlib
import os
import shutil
import sys
import tarfile

import pytest

from tests.support.fleet import ARCHIVE, JOB, JOB_MODEL_PATH, REPO
from tests.support.jobs import SINGLE
from tests.support.machine import require
from tests.support.program import execute

WORKFLOWS = [".github/workflows/runner-config.yml", ".github/workflows/cluster-inventory.yml"]


def run(*command, **options):
    outcome = execute(*command, env=os.environ, timeout=900, **options)
    assert outcome.status == 0, outcome.out + outcome.err


@pytest.fixture
def checkout(tmp_path):
    ignored = shutil.ignore_patterns(".*", "tests", "dist", "*.pyz", "__pycache__")
    return shutil.copytree(REPO, tmp_path / "checkout", ignore=ignored)


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_gives_a_command_that_resolves_a_real_job(checkout, tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=checkout)
        [requirement] = (checkout / "dist").glob("*.whl")
    else:
        require("git")
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
            run("git", *identity, *words, cwd=checkout)
        requirement = f"git+file://{checkout}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "venv/bin/python",
        "install",
        "--no-cache-dir",
        requirement,
    )
    shutil.rmtree(checkout)

    outcome = execute(tmp_path / "venv/bin/resolver", "model", "--format=json", env=JOB, cwd="/")

    assert outcome.json["MODEL_PATH"] == JOB_MODEL_PATH


def test_dist_has_the_archive_its_checksum_and_launchers_that_run(checkout, bare_path):
    shutil.copy(ARCHIVE, checkout)
    run("make", "--assume-old=resolver.pyz", "dist", cwd=checkout)
    dist = checkout / "dist"
    digest = hashlib.sha256((dist / "resolver.pyz").read_bytes()).hexdigest()
    assert (dist / "resolver.pyz.sha256").read_text() == f"{digest}  resolver.pyz\n"

    [tarball] = dist.glob("*.tar.gz")
    with tarfile.open(tarball) as packed:
        others = [name for name in packed.getnames() if not name.startswith("runners/")]
        assert all(member.isfile() for member in packed)
    assert others == ["resolver.pyz", "configs/runners.yaml", "configs/runners.schema.json", *WORKFLOWS]
    run("tar", "-xf", tarball, cwd=dist)
    outcome = execute(
        "bash", "runners/launch_h200-cw.sh", env={**SINGLE, "DRY_RUN": "1", "PATH": bare_path}, cwd=dist
    )
    assert "+ salloc --partition=h200" in outcome.out
