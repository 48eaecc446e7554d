"""How much of a property is tried: a sample by `make test`, and all by `make test-long`."""

import os

from hypothesis import settings


def examples(count):
    return settings(max_examples=count if os.environ.get("TEST_ALL_EXAMPLES") else max(count // 10, 2))
