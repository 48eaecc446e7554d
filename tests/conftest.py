import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support.fleet import ARCHIVE, DATA, REPO  # noqa: E402
from tests.support.machine import python_folder, require  # noqa: E402
from tests.support.sandbox import Sandbox  # noqa: E402
from tests.support.slurm import Slurm  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def bare_path(tmp_path_factory):
    """A PATH without our virtual environment, as on a cluster."""
    assert ARCHIVE.exists(), "run `make` first"
    return f"{python_folder(tmp_path_factory.mktemp('python'))}:/usr/bin:/bin"


@pytest.fixture(scope="session")
def _sandbox(tmp_path_factory, bare_path):
    return Sandbox(tmp_path_factory.mktemp("fleet"), bare_path)


@pytest.fixture
def sandbox(_sandbox):
    """The whole fleet under an empty temporary root."""
    _sandbox.reset()
    return _sandbox


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """Release 1.0's runners/ and configs/, and in with-todays-library/ its launchers alone."""
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xf", DATA / "release-1.0.tar.gz", "--no-same-owner", "-C", folder], check=True)
    mixed = shutil.copytree(REPO / "runners", folder / "with-todays-library/runners")
    for path in folder.glob("runners/launch_*.sh"):
        shutil.copy(path, mixed)
    return folder


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    """Three real nodes on loopback. Tests that use them carry the `on_slurm` mark, to share one worker."""
    require(*Slurm.PROGRAMS)
    cluster = Slurm(tmp_path_factory.mktemp("slurm"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
