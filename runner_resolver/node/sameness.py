"""Whether a folder is certainly a copy of another. A fingerprint takes samples, so it cannot say that."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress

from runner_resolver.base.errors import NoAnswer
from runner_resolver.node.transfer import listing

# An extended attribute of the copy's folder. Where the filesystem has none, the bytes are compared each time.
_PROOF = "user.resolver.copy"
_BLOCK_BYTES = 1 << 20


def differing_sizes(copy: str, source: str) -> list[str]:
    """Return the source's files that the copy lacks, or has with another size."""
    return [name for name, status in listing(source).items() if _size(f"{copy}/{name}") != status.st_size]


def differing_bytes(copy: str, source: str, on_block: Callable[[int], None]) -> str | None:
    """Return the first file that has the same size in both, but other bytes. `on_block` is told the total."""
    done = 0
    for name, status in listing(source).items():
        if _size(f"{copy}/{name}") != status.st_size or os.path.samestat(status, os.stat(f"{copy}/{name}")):
            continue
        with open(f"{source}/{name}", "rb") as theirs, open(f"{copy}/{name}", "rb") as ours:
            while block := theirs.read(_BLOCK_BYTES):
                if block != ours.read(_BLOCK_BYTES):
                    return name
                done += len(block)
                on_block(done)
    return None


def version(folder: str) -> str:
    """Return a text that changes whenever a file does. No program can put the time of a change back."""
    files = [(name, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for name, one in listing(folder).items()]
    return hashlib.sha256(ascii(files).encode()).hexdigest()


def note_as_same(copy: str, source_version: str) -> None:
    with suppress(OSError, NoAnswer):
        os.setxattr(copy, _PROOF, f"{source_version} {version(copy)}".encode())


def is_noted_as_same(copy: str, source: str) -> bool:
    """Say whether neither has changed since the copy was made or compared."""
    with suppress(OSError, NoAnswer):
        return os.getxattr(copy, _PROOF) == f"{version(source)} {version(copy)}".encode()
    return False


def _size(path: str) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None
