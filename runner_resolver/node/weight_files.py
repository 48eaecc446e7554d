"""Whether one file of weights is all there. Only headers and samples are read; nothing is unpickled."""

from __future__ import annotations

import errno
import json
import math
import os
import struct

from runner_resolver.node.zeros import has_hole, unfilled_share

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import BinaryIO

LFS_POINTER = b"version https://git-lfs"
# git-annex's own stub, and its link as git writes it where links are turned off.
ANNEX_POINTERS = (b"/annex/objects/", b".git/annex/", b"../.git/annex/")
_MAX_SAFETENSORS_HEADER = 100_000_000
_SMALLEST = 10
# So many of a zip archive's members are compared with its directory. Each costs a seek.
_MEMBERS_OPENED = 16
_ZIP, _PICKLE = b"PK\x03\x04", b"\x80\x02\x8a\x0a"

# GGUF's kinds of metadata, with the bytes that a value takes.
_GGUF_UINT32, _GGUF_STRING, _GGUF_ARRAY = 4, 8, 9
_GGUF_WIDTHS = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_GGUF_ALIGNMENT = 32
# ggml's kinds of tensor, by the number of elements in a block, with the bytes that a block takes.
_GGML_BLOCKS = {
    1: {0: 4, 1: 2, 24: 1, 25: 2, 26: 4, 27: 8, 28: 8, 30: 2},
    32: {2: 18, 3: 20, 6: 22, 7: 24, 8: 34, 20: 18, 39: 17},
    64: {40: 36},
    128: {41: 18},
    256: {
        10: 84,
        11: 110,
        12: 144,
        13: 176,
        14: 210,
        15: 292,
        34: 54,
        35: 66,
        16: 66,
        17: 74,
        18: 98,
        19: 50,
        21: 110,
        22: 82,
        23: 136,
        29: 56,
    },
}


class Damaged(Exception):
    """The file is not whole. The message continues a sentence that starts with its name."""


class Opaque(Exception):
    """The file does not say how long it should be. The message continues like that of Damaged."""


class UnknownFormat(Opaque):
    """Nothing says that the file holds weights at all."""


def check(path: str) -> Collection[str] | None:
    """Return the names of a whole file's tensors, where its format lists them. Raise Damaged or Opaque."""
    with open(path, "rb") as file:
        size, start = os.fstat(file.fileno()).st_size, file.read(len(LFS_POINTER))
        if start == LFS_POINTER:
            raise Damaged("is a Git LFS pointer")
        if start.startswith(ANNEX_POINTERS):
            raise Damaged("is a git-annex pointer")
        if size < _SMALLEST:
            raise Damaged(f"has only {size} bytes" if size else "is empty")
        if not any(start):
            raise Damaged("starts with zeros, as a download does that has only reserved its space")
        file.seek(0)
        if path.endswith(".safetensors"):
            return _safetensors(file, size)
        if path.endswith(".gguf"):
            _gguf(file, size)
        else:
            _pytorch(file, start)
    return None


def _safetensors(file: BinaryIO, size: int) -> Collection[str]:
    length = int.from_bytes(file.read(8), "little")
    if length > _MAX_SAFETENSORS_HEADER:
        raise Damaged("has no safetensors header")
    if 8 + length > size:
        raise Damaged("ends within its header")
    try:
        header: dict[str, dict[str, list[int]]] = json.loads(file.read(length))
        header.pop("__metadata__", None)
        wanted = 8 + length + max([tensor["data_offsets"][1] for tensor in header.values()], default=0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Damaged("has a header that cannot be read") from None
    if size != wanted:  # The library refuses a longer file too.
        raise Damaged(f"has {size:,} bytes where its header says {wanted:,}")
    _require_filled(file, (8 + length + tensor["data_offsets"][0] for tensor in header.values()))
    return header.keys()


def _require_filled(file: BinaryIO, tensor_starts: Iterable[int]) -> None:
    if share := unfilled_share(file.fileno(), tensor_starts):
        raise Damaged(f"is about {share:.0%} zeros, as a download is that set its size first and broke off")


def _pytorch(file: BinaryIO, start: bytes) -> None:
    """torch.save writes a zip archive, whose table of contents comes last."""
    import zipfile

    if start.lstrip().startswith((b"<", b'{"')):
        raise Damaged("holds text, such as a server's error, in place of weights")
    if start.startswith(_PICKLE):
        raise Opaque("is in PyTorch's old format")
    if not start.startswith(_ZIP):
        raise UnknownFormat("is in an unknown format")
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            for member in members[:: 1 if has_hole(file.fileno()) else len(members) // _MEMBERS_OPENED + 1]:
                archive.open(member).close()
    except Exception as error:  # For a wrong byte, zipfile raises nearly anything.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # That one is a seek before the start.
            raise
        raise Damaged(f"is a zip archive that is cut short or damaged: {error}") from None


def _gguf(file: BinaryIO, size: int) -> None:
    if file.read(4) != b"GGUF":
        raise Damaged("has no GGUF header")
    header = _GgufHeader(file, size)
    if header.number("<I") not in (2, 3):
        raise Opaque("is in an unknown version of GGUF")
    tensors, entries, alignment = header.number("<Q"), header.number("<Q"), _GGUF_ALIGNMENT
    for _ in range(entries):
        key, kind = header.text(), header.number("<I")
        if (key, kind) == (b"general.alignment", _GGUF_UINT32):
            alignment = header.number("<I") or alignment
        else:
            header.skip(kind)
    if not tensors:  # The first part of a split model may hold only metadata.
        return
    listed = [header.tensor() for _ in range(tensors)]
    offset, elements, kind = max(listed)
    data = file.tell() + -file.tell() % alignment
    start = data + offset
    lengths = [elements // block * sizes[kind] for block, sizes in _GGML_BLOCKS.items() if kind in sizes]
    if size < start + sum(lengths):
        raise Damaged(f"has {size:,} bytes where its header says {start + sum(lengths):,}")
    _require_filled(file, (data + tensor[0] for tensor in listed))
    if not lengths:
        raise Opaque(f"ends in a tensor of the unknown type {kind}")


class _GgufHeader:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._left = size - file.tell()

    def number(self, form: str) -> int:
        return int(struct.unpack(form, self._take(struct.calcsize(form)))[0])

    def text(self) -> bytes:
        return self._take(self.number("<Q"))

    def skip(self, kind: int) -> None:
        count = 1
        if kind == _GGUF_ARRAY:
            kind, count = self.number("<I"), self.number("<Q")
        if kind in _GGUF_WIDTHS:
            self._take(count * _GGUF_WIDTHS[kind])
        elif kind == _GGUF_STRING:
            for _ in range(count):
                self.text()
        else:
            raise Opaque(f"has metadata of the unknown type {kind}")

    def tensor(self) -> tuple[int, int, int]:
        """Return where the next tensor starts, how many elements it has, and their kind."""
        self.text()
        elements = math.prod(self.number("<Q") for _ in range(self.number("<I")))
        kind = self.number("<I")
        return self.number("<Q"), elements, kind

    def _take(self, count: int) -> bytes:
        self._left -= count
        if self._left < 0:
            raise Damaged("ends within its header")
        return self._file.read(count)
