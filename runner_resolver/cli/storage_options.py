"""The options that the commands for storage share."""

from __future__ import annotations

import re
import time

from runner_resolver.base.errors import UsageError
from runner_resolver.cli.invocation import Invocation
from runner_resolver.lookup.site import Site
from runner_resolver.storage.inventory.records import Inventory, read_all
from runner_resolver.storage.remote.machines import DEFAULT_WAIT_SECONDS, Machines

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DEFAULT_AT_ONCE = 4
_MAX_AGE_SECONDS, _CLOCKS_DIFFER_SECONDS = 7 * 86400, 3600


def seconds_of(call: Invocation, flag: str) -> float | None:
    if (text := call.arguments.get(flag)) is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)([smhdw])", text)):
        raise UsageError(f"{flag} takes a number and one of s, m, h, d and w, as in 30d, not {text!r}")
    return float(found[1]) * _UNITS[found[2]]


def at_once(call: Invocation) -> int:
    text = call.arguments.get("--parallel")
    if text is not None and not re.fullmatch("[1-9][0-9]{0,2}", text):
        raise UsageError(f"--parallel takes a number from 1 to 999, not {text!r}")
    return int(text or _DEFAULT_AT_ONCE)


def machines_of(call: Invocation, site: Site) -> Machines:
    wait = seconds_of(call, "--wait")
    return Machines(site, call.timeout(), DEFAULT_WAIT_SECONDS if wait is None else wait)


def recent_inventories(call: Invocation) -> dict[str, Inventory]:
    """Return each cluster's newest inventory among those of --inventory, and warn if that does not count."""
    sources, limit = call.arguments.all("--inventory"), seconds_of(call, "--max-age")
    if limit is not None and not sources:
        raise UsageError("--max-age goes with --inventory")
    if "" in sources:
        raise UsageError("--inventory is empty; is a variable unset?")
    recent, too_old = {}, {}
    for one in read_all(sources):
        age = time.time() - one.written.timestamp()
        if age < -_CLOCKS_DIFFER_SECONDS:
            call.warnings.append(f"an inventory of {one.cluster} does not count, as it is from the future")
        elif age > (_MAX_AGE_SECONDS if limit is None else limit):
            too_old[one.cluster] = age_text(age)
        else:
            recent[one.cluster] = one
    call.warnings += [
        f"the inventory of {cluster} does not count, as it is {age} old; --max-age sets the limit"
        for cluster, age in too_old.items()
        if cluster not in recent
    ]
    return recent


def age_text(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds >= _UNITS[unit]), "s")
    return f"{int(max(seconds, 0) // _UNITS[unit])}{unit}"
