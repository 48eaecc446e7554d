"""The further mounts without which the links in a checkpoint would dangle in a container."""

from __future__ import annotations

import json
import os

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.values import mount_problem
from runner_resolver.lookup.site import Site
from runner_resolver.node.presence import LINKS, REAL_PATH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# A source on the host, and its target in the container.
Mount = tuple[str, str]

# A mount at one of these would hide what the image needs.
_THE_IMAGES_OWN = "/bin /dev /etc /lib /lib64 /opt /proc /root /run /sbin /sys /tmp /usr /usr/local /var"


def link_mounts(site: Site, checkpoint: str, mounts: Sequence[Mount]) -> list[Mount]:
    """Return what to mount besides `mounts`, one of which holds the checkpoint or else nothing is needed."""
    holders = [(source, target) for source, target in mounts if _is_within(checkpoint, source)]
    if not (holders and checkpoint.startswith("/")):
        return []
    links, added = _links(site, checkpoint), list[Mount]()
    source, target = max(holders, key=lambda mount: len(mount[0]))
    inside = _at(target, os.path.relpath(checkpoint, source))
    if links["link"] and inside != _at(target):  # Only the folder above is mounted, so it stays a link.
        inside = _at(os.path.dirname(inside), links["link"])
        added += _lacking(site, [(links["real"], inside)], mounts)
    added += _for_links(site, links, inside, [*mounts, *added])
    for source, target in added:
        clashes = (
            f"{other} is mounted at {at}"
            for other, at in (*mounts, *added)
            if at == target and other != source
        )
        if problem := mount_problem(source) or mount_problem(target) or next(clashes, None):
            raise NoAnswer(f"the checkpoint {checkpoint} has links that cannot be mounted: {problem}")
    return added


def _links(site: Site, checkpoint: str) -> dict[str, Any]:
    """Where none can be seen, as on another machine's disk, the path may show that it is a Hub snapshot."""
    answer = site.look(checkpoint, LINKS)
    links: dict[str, Any] = {"real": checkpoint, "link": "", "direct": [], "onward": []}
    links.update(json.loads(answer) if answer.startswith("{") else {})
    repository, _, revision = os.path.normpath(links["real"]).rpartition("/snapshots/")
    if not links["direct"] and revision and os.path.basename(repository).startswith("models--"):
        blobs = f"{repository}/blobs"
        links["direct"] = [[os.path.relpath(blobs, links["real"]), blobs, []]]
    return links


def _for_links(site: Site, links: dict[str, Any], inside: str, mounts: list[Mount]) -> list[Mount]:
    """Mount whole folders if they fit into the container. Else mount each file where its link points."""
    places = [*links["direct"], *links["onward"]]
    folders = [(folder, _at(inside, way)) for way, folder, *_ in places]
    files = [
        (_at(folder, name), _at(inside, way, name))
        for way, folder, names in links["direct"]
        for name in names
    ]
    folders = _lacking(site, folders, mounts)
    if _fit(folders, mounts):
        return folders
    return _lacking(site, files, mounts)


def _fit(folders: list[Mount], mounts: list[Mount]) -> bool:
    """Say whether some new mounts hide nothing, and are in no other's way. srtctl mounts a source once."""
    for source, target in folders:
        others = [other for other in (*mounts, *folders) if other != (source, target)]
        if target in _THE_IMAGES_OWN.split():
            return False
        if any(source == theirs or _is_within(at, target) for theirs, at in others):
            return False
    return True


def _lacking(site: Site, wanted: list[Mount], mounts: Sequence[Mount]) -> list[Mount]:
    return [mount for mount in dict.fromkeys(wanted) if not _is_served(site, mount, mounts)]


def _is_served(site: Site, wanted: Mount, mounts: Sequence[Mount]) -> bool:
    """Say whether the innermost mount around a target already shows the source there."""
    around = [(source, target) for source, target in mounts if _is_within(wanted[1], target)]
    if not around:
        return False
    source, target = max(around, key=lambda mount: len(mount[1]))
    below = os.path.relpath(wanted[1], target)
    return wanted[0] == _at(source, below) or wanted[0] == _at(site.look(source, REAL_PATH), below)


def _at(*parts: str) -> str:
    return os.path.normpath(os.path.join(*parts))


def _is_within(path: str, folder: str) -> bool:
    return f"{_at(path)}/".startswith(_at(folder).rstrip("/") + "/")
