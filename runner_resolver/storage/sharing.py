"""Which other clusters reach a cluster's squash files, under whatever name."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from runner_resolver.base.isolate import run_isolated
from runner_resolver.lookup.images import IMPORTED, image_directories
from runner_resolver.lookup.site import Site


class Sharing(NamedTuple):
    """`clusters` has the cluster itself too."""

    clusters: set[str]
    # Those of its folders in which some cluster expects pre-staged images.
    staged: set[str]
    # The real path of each file to which a link in any cluster's folder leads.
    linked: set[str]


def find_sharing(site: Site, timeout: float) -> Sharing:
    """A folder may be shared by its path, a link or a second mount. One that does not answer may be too."""
    others = (Site(site.config, name, site.job, site.probe) for name in site.config.clusters())
    sites = [site, *(other for other in others if other.cluster != site.cluster)]
    uses = [(one, folder, kinds) for one in sites for folder, kinds in image_directories(one).items()]
    visible = sorted({folder for one, folder, _ in uses if not one.is_node_local(folder)})
    seen = dict(zip(visible, run_isolated([partial(_look, folder) for folder in visible], timeout)))

    def names(folder: str) -> set[str]:
        return {folder, *(found[0] if (found := seen.get(folder)) else ())}

    ours = {folder: names(folder) for folder in image_directories(site)}
    sharing = Sharing({site.cluster}, set(), set())
    for one, folder, kinds in uses:
        found = seen.get(folder, ([], []))
        same = {own for own, own_names in ours.items() if found is None or own_names & names(folder)}
        if same:
            sharing.clusters.add(one.cluster)
        if not kinds <= IMPORTED:
            sharing.staged.update(same)
        sharing.linked.update(found[1] if found else ())
    return sharing


def _look(folder: str) -> tuple[list[str], list[str]]:
    """Return what tells this folder from all others, and where the links to images in it lead."""
    identity, targets = [], []
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        status = os.stat(folder)
        identity = [f"{status.st_dev}:{status.st_ino}"]
        paths = (os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".sqsh"))
        targets = [os.path.realpath(path) for path in paths if os.path.islink(path)]
    return identity, targets
