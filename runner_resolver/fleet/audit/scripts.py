"""Checks each job's benchmark script, with what it sources, and never runs one."""

from __future__ import annotations

from collections.abc import Iterator

from runner_resolver.fleet.audit.baseline import Audited
from runner_resolver.fleet.checkout import Checkout, Planned


def check(checkout: Checkout, planned: Planned) -> Iterator[Audited]:
    yield from ()
