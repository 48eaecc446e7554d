"""Tables of cases that are too slow to run whole in `make test`."""

import pytest


def sampled(*rows):
    """Return the rows for `parametrize`, with all but each fourth left to `make test-long`."""
    return [
        pytest.param(
            *(row if isinstance(row, tuple) else [row]), marks=pytest.mark.long if number % 4 else ()
        )
        for number, row in enumerate(rows)
    ]
