"""The images of the master files that `stage images` and `prune images` are given."""

from __future__ import annotations

from runner_resolver.base.errors import UsageError
from runner_resolver.commands.checkouts import checkout_of_masters
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.terminal import progress
from runner_resolver.fleet.masters import read_master
from runner_resolver.fleet.needs import Needs, needs_of
from runner_resolver.lookup.site import Site
from runner_resolver.recipe.document import Document

_SHOWN = 5


def planned(call: Invocation, with_neighbours: bool) -> tuple[Site, Needs]:
    """Return the cluster, and the images of the jobs in the master files among the operands."""
    if call.arguments.has("--dir"):
        raise UsageError("--dir would not reach the launchers; edit the config, or set the path's override")
    checkout, site = checkout_of_masters(call), call.site()
    benchmarks = [one for path in call.arguments.operands for one in read_master(Document(path))]
    with progress(call, "planning") as update:
        return site, needs_of(checkout, benchmarks, site, call.environment, update, with_neighbours)


def some(lines: list[str]) -> list[str]:
    return lines[:_SHOWN] + [f"and {len(lines) - _SHOWN} more, which `audit` lists"] * (len(lines) > _SHOWN)
