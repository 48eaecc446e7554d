"""Finds the part of a file that a download never filled, after it had set the file's size.

The bytes decide, since the count of blocks cannot: a filesystem that compresses uses few for a whole file,
NFS and Lustre count them late, and a copy of a broken download has them all. Real weights have zeros too,
but those fill whole tensors or pad a small part of one, whereas a download breaks off anywhere.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_SAMPLES, _SAMPLE_BYTES = 32, 512
# The share of a file from which zeros in the middle of a tensor are no padding.
_TOO_MUCH = 1 / 8
# The last value of a tensor may be zero by chance.
_VALUE_BYTES = 8


def has_hole(file: int) -> bool:
    """A filesystem that cannot tell says no."""
    position = os.lseek(file, 0, os.SEEK_CUR)
    try:
        return os.lseek(file, 0, os.SEEK_HOLE) < os.fstat(file).st_size
    except OSError:
        return False
    finally:
        os.lseek(file, position, os.SEEK_SET)


def unfilled_share(file: int, tensor_starts: Iterable[int]) -> float:
    """Return the share of a file that was never filled, or 0. A whole file usually costs one read."""
    status = os.fstat(file)
    last = status.st_size - _SAMPLE_BYTES
    if last < _SAMPLES * _SAMPLE_BYTES or not (_is_zero(file, last) or has_hole(file)):
        return 0
    starts = list(tensor_starts)
    zeros = unexplained = 0
    last_data, is_explained = 0, None
    for offset in (last * number // _SAMPLES for number in range(1, _SAMPLES + 1)):
        if not _is_zero(file, offset):
            last_data, is_explained = offset, None
            continue
        if is_explained is None:
            first_zero = _first_zero(file, last_data, offset)
            is_explained = any(abs(start - first_zero) <= _VALUE_BYTES for start in starts)
        zeros += 1
        unexplained += not is_explained
    # No model's file is mostly one hole up to its end, even if that starts between two tensors.
    if last - last_data > last * 2 / 3 and status.st_blocks * 512 < status.st_size / 2:
        unexplained = zeros
    return unexplained / _SAMPLES if unexplained >= _SAMPLES * _TOO_MUCH else 0


def _is_zero(file: int, offset: int) -> bool:
    return not any(os.pread(file, _SAMPLE_BYTES, offset))


def _first_zero(file: int, data: int, zero: int) -> int:
    """Return where the zeros begin, between an offset that has data and one that has none."""
    while zero - data > 1:
        middle = (data + zero) // 2
        data, zero = (data, middle) if _is_zero(file, middle) else (middle, zero)
    return zero
