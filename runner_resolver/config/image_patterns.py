"""The patterns by which `engines` finds a release or a commit in the name of an image."""

from __future__ import annotations

import re

VERSION = r"[0-9]+(?:\.[0-9]+)+(?:rc[0-9]+)?(?:\.post[0-9]+)?"
COMMIT = r"[0-9a-f]{7,40}"


def image_expression(pattern: str) -> re.Pattern[str]:
    """Its groups are `version` and `commit`."""
    with_version = pattern.replace("{version}", f"(?P<version>{VERSION})")
    return re.compile(with_version.replace("{commit}", f"(?P<commit>{COMMIT})"))
