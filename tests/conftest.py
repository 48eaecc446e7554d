import shutil
import subprocess
from collections import Counter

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

RELEASES = ("1.0", "1.1", "1.2")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Leave the rows of a table that its mark `sample` passes over to `make test-long`."""
    rows = Counter()
    for item in items:
        if mark := item.get_closest_marker("sample"):
            test = item.path, item.originalname
            if rows[test] % mark.args[0]:
                item.add_marker("long")
            rows[test] += 1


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
def releases(tmp_path_factory):
    """By version, a release's runners/ and configs/, and in with-todays-library/ its launchers alone."""
    folders = {version: tmp_path_factory.mktemp("release") for version in RELEASES}
    for version, folder in folders.items():
        tarball = DATA / f"release-{version}.tar.gz"
        subprocess.run(["tar", "-xf", tarball, "--no-same-owner", "-C", folder], check=True)
        mixed = shutil.copytree(REPO / "runners", folder / "with-todays-library/runners")
        for path in folder.glob("runners/launch_*.sh"):
            shutil.copy(path, mixed)
    return folders


@pytest.fixture(scope="session")
def release(releases):
    """The first release, whose library has no planner."""
    return releases["1.0"]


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
