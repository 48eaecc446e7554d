"""How much of a property or a table is tried: a sample by `make test`, and all by `make test-long`."""

import os

import pytest
from hypothesis import settings


def examples(count):
    return settings(max_examples=count if os.environ.get("TEST_ALL_EXAMPLES") else max(count // 10, 2))


def first_quick(rows, count=1):
    """Return the rows for `parametrize`, with all but the first few marked as long."""
    values = [row if isinstance(row, tuple) else (row,) for row in rows]
    return [
        pytest.param(*row, marks=() if index < count else pytest.mark.long)
        for index, row in enumerate(values)
    ]
