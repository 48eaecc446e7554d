"""How much of a property is tried: a sample by `make test`, and all by `make test-long`."""

import os

from hypothesis import settings


def examples(count, quick=0):
    """`quick` is how many `make test` tries, if that is not a tenth."""
    is_whole = os.environ.get("TEST_ALL_EXAMPLES")
    return settings(max_examples=count if is_whole else quick or max(count // 10, 2))
