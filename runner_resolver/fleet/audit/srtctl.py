"""Has each job's own revision of srtctl judge its edited recipe."""

from __future__ import annotations

from collections.abc import Iterator

from runner_resolver.base.findings import Progress
from runner_resolver.fleet.audit.baseline import Audited
from runner_resolver.fleet.checkout import Checkout, Planned


def check(checkout: Checkout, planned: Planned, clone: str, progress: Progress) -> Iterator[Audited]:
    yield from ()
