"""Makes the tarball of a release from the archive that is already built."""

import os

from tests.support.fleet import ARCHIVE, REPO
from tests.support.program import execute

_SOURCES = (
    "Makefile",
    "README.md",
    "CHANGELOG.md",
    "build",
    "configs",
    "docs",
    "runner_resolver",
    "runners",
    "tests/data",
)


def make_dist(folder, umask=0o022):
    """Copy the repository into a folder under this umask, and return the tarball that it makes."""
    script = f'umask {umask:o}; cp -R --parents "${{@:2}}" "$1"; make -C "$1" --assume-old=resolver.pyz dist'
    folder.mkdir(exist_ok=True)
    outcome = execute("bash", "-ec", script, "-", folder, ARCHIVE.name, *_SOURCES, env=os.environ, cwd=REPO)
    assert outcome.status == 0, outcome.out + outcome.err
    [tarball] = folder.glob("dist/*.tar.gz")
    return tarball
