"""What imports and containers leave on a machine, outside the directories of squash files."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from glob import escape, glob

from runner_resolver.base.process import run
from runner_resolver.node.health import sites_folder
from runner_resolver.node.image_files import SquashFile

CACHE, CONTAINER, PRIVATE = "layer cache", "container", "folder of an import"


def find(_subject: str, settings: list[dict[str, str]]) -> list[SquashFile]:
    """`settings` are enroot's folders as the config has them for each kind of job."""

    def folders(name: str) -> set[str]:
        return {one.get(name) or sites_folder(name) for one in settings} - {"private"}

    paths = {folder: CACHE for folder in folders("ENROOT_CACHE_PATH") if glob(f"{escape(folder)}/*")}
    for folder in folders("ENROOT_DATA_PATH"):
        paths.update(dict.fromkeys(glob(f"{escape(folder)}/*"), CONTAINER))
    # import_image.sh names these. A host's name may be the start of another's.
    start = f"{os.environ.get('NODE_TMPDIR') or '/tmp'}/enroot-import.{os.getuid()}.{os.uname().nodename}."
    ours = [path for path in glob(f"{escape(start)}*") if re.fullmatch("[0-9]+", path[len(start) :])]
    paths.update(dict.fromkeys(ours, PRIVATE))
    entries = []
    for path, kind in sorted(paths.items()):
        with suppress(FileNotFoundError):
            changed, is_busy = os.lstat(path).st_mtime, kind == PRIVATE and _is_running(path)
            entries.append(SquashFile(path, path, kind, _size(path), changed, changed, is_busy, False, None))
    return entries


def remove(path: str) -> None:
    """Remove the folder of an import that was killed outright."""
    if not _is_running(path):
        with suppress(FileNotFoundError):
            shutil.rmtree(path)


def _is_running(path: str) -> bool:
    return os.path.isdir(f"/proc/{path.rpartition('.')[2]}")


def _size(path: str) -> int:
    """du fails on a part that it may not read, but still gives the sum of the rest."""
    return 1024 * int(run(["du", "-skxH", "--", path], seconds=None).stdout.partition(b"\t")[0] or 0)
