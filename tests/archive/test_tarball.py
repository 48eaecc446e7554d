"""What `make dist` gives an adopter."""

import hashlib
import re
import tarfile

import pytest

from tests.archive.tarball import make_dist
from tests.support.fleet import ARCHIVE, REPO
from tests.support.jobs import SINGLE
from tests.support.program import execute

MANUAL = "docs/resolver"
WORKFLOWS = ("cluster-inventory.yml", "power-recipes.yml", "runner-config.yml")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return make_dist(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def top(tarball, tmp_path_factory, bare_path):
    folder = tmp_path_factory.mktemp("theirs")
    assert execute("tar", "-xf", tarball, env={"PATH": bare_path}, cwd=folder).status == 0
    return folder


def test_beside_it_are_the_archive_and_its_checksum(tarball):
    digest = hashlib.sha256(ARCHIVE.read_bytes()).hexdigest()
    assert (tarball.parent / "resolver.pyz").read_bytes() == ARCHIVE.read_bytes()
    assert (tarball.parent / "resolver.pyz.sha256").read_text() == f"{digest}  resolver.pyz\n"


def test_it_has_only_files_and_the_manual_keeps_to_its_folder(tarball):
    with tarfile.open(tarball) as packed:
        others = [name for name in packed.getnames() if not name.startswith(("runners/", f"{MANUAL}/"))]
        assert all(member.isfile() for member in packed)
    workflows = [f".github/workflows/{name}" for name in WORKFLOWS]
    assert others == ["resolver.pyz", "configs/runners.yaml", "configs/runners.schema.json", *workflows]


def test_it_is_the_same_from_another_folder_under_another_umask(tarball, tmp_path):
    assert make_dist(tmp_path, 0o077).read_bytes() == tarball.read_bytes()


def test_its_launchers_run(top, bare_path):
    outcome = execute(
        "bash", "runners/launch_h200-cw.sh", env={**SINGLE, "DRY_RUN": "1", "PATH": bare_path}, cwd=top
    )
    assert "+ salloc --partition=h200" in outcome.out


@pytest.mark.parametrize("name", WORKFLOWS)
def test_actions_are_pinned_by_commit(top, name):
    actions = re.findall(r"uses: *(\S+)", (top / ".github/workflows" / name).read_text())
    assert actions
    assert [one for one in actions if not re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", one)] == []


@pytest.mark.parametrize(
    "source", sorted([*REPO.glob("*.md"), *REPO.glob("docs/*.md")]), ids=lambda one: one.name
)
def test_a_page_has_what_it_links_to_and_what_its_examples_read(top, source):
    page = top / MANUAL / source.name
    text, original = page.read_text(), source.read_text()
    links = re.findall(r"\]\(([^):#]+)[#)]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert len(links) >= len(re.findall(r"\]\((?:docs/)?\w+\.md", original))

    commands = ["".join(re.findall(r"(?m)^[$>] .*\n", one)) for one in (original, text)]
    for here, there in zip(*(re.findall(r"[\w.-]+/[\w./-]+", one) for one in commands)):
        assert (top / there).exists() or not (REPO / here).exists(), there
