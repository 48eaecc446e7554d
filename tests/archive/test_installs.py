"""The other ways to get the program. Installing needs a package index, as the build does."""

import os
import shutil
import sys

import pytest

from tests.support.fleet import JOB, JOB_MODEL_PATH, REPO
from tests.support.machine import require
from tests.support.program import execute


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
