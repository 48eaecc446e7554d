"""Where the links in a checkpoint lead. lookup/link_mounts.py works out what a container needs of that.

A link's text is followed in the container's tree, which is not the host's. So each place has two names:
its `way`, which is absolute or starts at the checkpoint, as the links spell it, and its `folder` on the host.
"""

from __future__ import annotations

import json
import os
from collections import Counter

# A link to a large tree must not make us walk all of it.
_MAX_DEPTH = 3


def describe(checkpoint: str) -> str:
    """Return JSON with these fields.

    real    the checkpoint's path without links
    link    the text of the checkpoint itself, if it is a link
    direct  the way, the folder and the names of what links lead to
    onward  the way and the folder of what those lead to, if they are links too
    """
    checkpoint = os.path.normpath(checkpoint)
    real, found = os.path.realpath(checkpoint), _Links()
    found.search(real, ".", _MAX_DEPTH)
    return json.dumps(
        {
            "real": real,
            "link": os.readlink(checkpoint) if os.path.islink(checkpoint) else "",
            "direct": [[*place, sorted(names)] for place, names in sorted(found.direct.items())],
            "onward": _merged(found.onward),
        }
    )


class _Links:
    def __init__(self) -> None:
        self.direct: dict[tuple[str, str], set[str]] = {}
        self.onward: set[tuple[str, str]] = set()

    def search(self, folder: str, way: str, depth: int) -> None:
        if depth and os.access(folder, os.R_OK | os.X_OK):
            with os.scandir(folder) as entries:
                shown = [entry for entry in entries if not entry.name.startswith(".")]
            for entry in shown:
                if entry.is_symlink():
                    self._follow(entry.path, os.path.join(way, entry.name), depth - 1)
                elif entry.is_dir():
                    self.search(entry.path, os.path.join(way, entry.name), depth - 1)

    def _follow(self, path: str, way: str, depth: int) -> None:
        if not os.path.exists(path):  # It dangles on the host too, or leads in a circle.
            return
        is_first = True
        while os.path.islink(path):
            text = os.path.normpath(os.readlink(path))
            way = os.path.normpath(os.path.join(os.path.dirname(way), text))
            if not f"{way}/".startswith(("/", "../")):  # It stays within the checkpoint.
                return
            folder, name = os.path.split(os.path.join(os.path.dirname(path), text))
            if name in ("", ".", ".."):  # It leads to a folder above itself.
                return
            place = os.path.dirname(way), os.path.realpath(folder)
            if is_first:
                self.direct.setdefault(place, set()).add(name)
            else:
                self.onward.add(place)
            path, is_first = os.path.join(place[1], name), False
        if os.path.isdir(path):
            self.search(path, way, depth)


def _merged(places: set[tuple[str, str]]) -> list[tuple[str, str]]:
    """Give several folders side by side as the one above them. A Hub cache spreads its blobs over 256."""
    above = {
        (way, folder): (os.path.dirname(way), os.path.dirname(folder))
        for way, folder in places
        if os.path.basename(way) == os.path.basename(folder)
    }
    siblings = Counter(above.values())
    return sorted(
        {above[place] if place in above and siblings[above[place]] > 1 else place for place in places}
    )
