"""Which revision of a source an image or a recipe's pin stands for."""

from __future__ import annotations

import re
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer
from runner_resolver.config.image_patterns import COMMIT, VERSION, image_expression
from runner_resolver.config.image_reference import ImageReference
from runner_resolver.config.sections import Engine

NEWEST = "the newest release"


class EngineRevision(NamedTuple):
    """`name` is a release's tag, a commit, or NEWEST. One that is not exact is only near to what runs."""

    name: str
    is_exact: bool


def of_image(engine: Engine, image: str) -> list[EngineRevision]:
    """Return the revisions to try, the exact one first."""
    try:
        reference = ImageReference(image)
    except NoAnswer:  # Such as the path of a squash file.
        return []
    name = "/".join(filter(None, (reference.registry, f"{reference.name}:{reference.tag}")))
    found = []
    for patterns, is_exact in ((engine.images, True), (engine.near_images, False)):
        for pattern in patterns:
            if match := image_expression(pattern).fullmatch(name):
                parts = match.groupdict()
                if parts.get("commit") or parts.get("version"):
                    found.append(EngineRevision(parts.get("commit") or f"v{parts['version']}", is_exact))
                    break
    return found


def of_pin(pin: str) -> list[EngineRevision]:
    """A pin is a commit, a release, or a build that leads up to a release. It may also be empty."""
    found = []
    if re.fullmatch(COMMIT, pin):
        found.append(EngineRevision(pin, True))
    elif match := re.fullmatch(rf"v?({VERSION})(\.dev[0-9]+)?", pin):
        found.append(EngineRevision(f"v{match[1]}", not match[2]))
    return [*found, EngineRevision(NEWEST, False)]
