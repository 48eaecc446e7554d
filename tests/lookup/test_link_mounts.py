"""The mounts that a checkpoint's links need. The tests follow each link as a container's kernel would."""

import os
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from runner_resolver.base.errors import NoAnswer
from runner_resolver.lookup.link_mounts import link_mounts
from runner_resolver.node.presence import NOT_VISIBLE, look
from tests.support.program import write

SITE = SimpleNamespace(look=look)
SHARDS = ("a", "b", "c")


def on_host(mounts, path):
    around = [(source, target) for source, target in mounts if path.is_relative_to(target)]
    source, target = max(around, key=lambda mount: len(mount[1]), default=("/absent", "/"))
    return os.path.normpath(os.path.join(os.path.realpath(source), path.relative_to(target)))


def read_in_container(mounts, path):
    reached, left = PurePosixPath("/"), list(PurePosixPath(path).parts)
    while left:
        step = PurePosixPath(os.path.normpath(reached / left.pop(0)))
        if os.path.islink(host := on_host(mounts, step)):
            left[:0] = PurePosixPath(os.readlink(host)).parts
        else:
            reached = step
    with open(on_host(mounts, reached)) as file:
        return file.read()


def link(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(text)


def linked(folder, way):
    def lay_out(top):
        for name in SHARDS:
            write(top / folder / name, name)
            link(top / "models/toy" / name, f"{way.format(top=top)}/{name}")
        return top / "models/toy"

    return lay_out


def hub(top, has_shared_blobs=True):
    """Since huggingface_hub 1.32, the blobs of large files are links into a folder of the whole cache."""
    repository = top / "models/models--org--toy"
    for name in SHARDS:
        link(repository / "snapshots/r1" / name, f"../../blobs/etag-{name}")
        if has_shared_blobs and name != "a":
            write(top / f"models/blobs/{name * 2}/hash", name)
            link(repository / f"blobs/etag-{name}", f"../../blobs/{name * 2}/hash")
        else:
            write(repository / f"blobs/etag-{name}", name)
    return repository / "snapshots/r1"


def named_by_a_link(top):
    link(top / "models/toy", hub(top / "elsewhere"))
    return top / "models/toy"


def through_a_linked_folder(top):
    for name in SHARDS:
        write(top / "last" / name, name)
        link(top / "next" / name, top / "last" / name)
        link(top / "models/toy" / name, f"shards/{name}")
    link(top / "models/toy/shards", top / "next")
    link(top / "models/toy/circle", "circle")
    link(top / "models/toy/README.md", "/nowhere/README.md")
    return top / "models/toy"


LAYOUTS = {
    "absolute": linked("store", "{top}/store"),
    "relative": linked("store", "../../store"),
    "just above": linked("models", ".."),
    "named as a folder of the image": linked("models/lib", "../lib"),
    "old Hub cache": lambda top: hub(top, has_shared_blobs=False),
    "Hub cache": hub,
    "named by a link": named_by_a_link,
    "through a linked folder": through_a_linked_folder,
}


@pytest.mark.parametrize("place", ["itself", "/model", "/deep/in/side/it", "the folder above"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_link_resolves_in_the_container(tmp_path, layout, place):
    checkpoint = str(LAYOUTS[layout](tmp_path))
    inside = place if place.startswith("/") else checkpoint
    mounts = [(str(tmp_path / "models"),) * 2 if place == "the folder above" else (checkpoint, inside)]

    added = link_mounts(SITE, checkpoint, mounts)

    assert [read_in_container(mounts + added, f"{inside}/{name}") for name in SHARDS] == list(SHARDS)
    targets = [PurePosixPath(target) for _, target in added]
    assert not {"/", "/lib"} & set(map(str, targets))
    # A mount point within another mount would be created in the user's folder.
    assert not [one for one in targets for other in targets if other in one.parents]


def test_a_hub_cache_takes_two_mounts_and_none_if_all_of_it_is_mounted(tmp_path):
    snapshot, cache = str(hub(tmp_path)), str(tmp_path / "models")
    blobs = [(folder, folder) for folder in (f"{cache}/models--org--toy/blobs", f"{cache}/blobs")]
    assert link_mounts(SITE, snapshot, [(snapshot, snapshot)]) == blobs
    assert link_mounts(SITE, snapshot, [(cache, "/cache")]) == []


def test_a_snapshot_that_cannot_be_seen_is_known_by_its_path():
    site, snapshot = SimpleNamespace(look=lambda *_: NOT_VISIBLE), "/raid/models--org--toy/snapshots/r1"
    assert link_mounts(site, snapshot, [(snapshot, "/model")]) == [("/raid/models--org--toy/blobs", "/blobs")]


def test_a_link_that_cannot_be_mounted_is_refused(tmp_path):
    checkpoint = str(linked("a,b", "{top}/a,b")(tmp_path))
    with pytest.raises(NoAnswer, match=r"links that cannot be mounted: .*cannot escape the ','"):
        link_mounts(SITE, checkpoint, [(checkpoint, "/model")])
