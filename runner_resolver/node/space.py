"""Disks and sizes."""

from __future__ import annotations

import os
import re


def size_text(size: float) -> str:
    units = ["bytes", "KiB", "MiB", "GiB", "TiB"]
    while size >= 1024 and len(units) > 1:
        size /= 1024
        del units[0]
    return f"{size:.0f} bytes" if units[0] == "bytes" else f"{size:.1f} {units[0]}"


def exists(path: str) -> bool:
    """Unlike os.path.exists, this does not take ELOOP or ESTALE for absence."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def nearest_folder(path: str) -> str:
    """Return an absolute path itself if it exists, and else the folder in which it would be created."""
    while not exists(path):
        path = os.path.dirname(path.rstrip("/"))
    os.stat(path + "/.")
    return path


def filesystem(path: str) -> str:
    """Return the type of the filesystem that holds a path, or nothing where the system does not say."""
    real, found = os.path.realpath(path) + "/", ("", "")
    if os.path.exists("/proc/self/mounts"):
        with open("/proc/self/mounts", "rb") as mounts:
            for _, escaped, kind, *_ in (os.fsdecode(line).split(" ") for line in mounts):
                point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped).rstrip("/") + "/"
                if real.startswith(point) and len(point) >= len(found[0]):
                    found = point, kind
    return found[1]
