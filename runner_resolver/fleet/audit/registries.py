"""Whether the images of the jobs exist."""

from __future__ import annotations

from collections.abc import Iterator

from runner_resolver.base.findings import Progress
from runner_resolver.fleet.audit.baseline import Audited
from runner_resolver.fleet.checkout import Checkout, Planned


def check(checkout: Checkout, planned: Planned) -> Iterator[Audited]:
    yield from ()


def ask(checkout: Checkout, planned: Planned, progress: Progress) -> Iterator[Audited]:
    yield from ()
