"""How many examples a property gets. `make test` tries a tenth, and `make test-long` all."""

import os

from hypothesis import settings


def examples(count):
    return settings(max_examples=count if os.environ.get("TEST_ALL_EXAMPLES") else max(count // 10, 2))
