"""`prune images`."""

from __future__ import annotations

import time

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.commands.invocation import Invocation
from runner_resolver.commands.list_images import HEADER, as_json, row, total
from runner_resolver.commands.on_machines import machines_of, seconds_of
from runner_resolver.commands.planned_images import planned, some
from runner_resolver.commands.terminal import count, text_table
from runner_resolver.fleet.pruning import find_files, reasons_to_keep, remove_files
from runner_resolver.lookup.clusters import all_runners, runner_prefix
from runner_resolver.lookup.site import Site
from runner_resolver.remote.slurm import submissions

# How old a job is taken to be at most, if Slurm does not say.
_OLDEST_DAYS = 7


def prune(call: Invocation) -> int:
    arguments, unused_for = call.arguments, seconds_of(call, "--unused-for")
    if unused_for is None:
        raise UsageError("prune images needs --unused-for, as in --unused-for 30d")
    if arguments.has("--delete") and arguments.has("--dry-run"):
        raise UsageError("--delete and --dry-run contradict each other")
    site, needs = planned(call, with_neighbours=True)
    call.warnings += some([f"refused, but its image is kept: {why}" for why in needs.refused])
    if needs.unread_recipes:
        recipes = count(needs.unread_recipes, "recipe")
        call.warnings.append(
            f"{recipes} in srt-slurm could not be read, so a file named only there is not kept; "
            "--srt-slurm reads them from a clone"
        )
    if needs.unplanned:
        call.warnings += some(needs.unplanned)
        raise NoAnswer("nothing is pruned, as the images of the jobs above are not known")
    machines = machines_of(call, site)
    files, failures = find_files(site, machines, arguments.get("--nodes"))
    reasons = dict(zip(files, reasons_to_keep(files, needs.names, unused_for, _oldest_job(call, site))))
    if arguments.has("--delete"):
        stayed = remove_files(machines, [found for found in files if not reasons[found]])
        failures += [f"{found.machine}: {found.entry.path}: {why}" for found, why in stayed.items()]
        reasons |= stayed
    call.warnings += [f"not pruned: {why}" for why in failures]

    verb = "removed" if arguments.has("--delete") else "to remove"
    if arguments.format == "json":
        rows = [
            {**as_json(one), "state": "kept" if why else verb, "why": why} for one, why in reasons.items()
        ]
        call.print_json({"cluster": site.cluster, "images": rows, "failures": failures})
    else:
        table = [(*row(found), f"kept: {why}" if why else verb) for found, why in reasons.items()]
        if table:
            call.print(text_table((*HEADER, "state"), table))
        gone = [found for found in files if not reasons[found]]
        hint = "; --delete removes them" if gone and not arguments.has("--delete") else ""
        call.print(f"{site.cluster}: {verb}: {total(gone)}{hint}")
    return int(bool(failures))


def _oldest_job(call: Invocation, site: Site) -> float | None:
    """Return when the oldest of the runners' jobs was submitted. Each has its runner's name."""
    if not site.facts.has_slurm:
        return None
    try:
        jobs = submissions(call.timeout())
    except NoAnswer as error:
        call.warnings.append(f"{error}; so what was used in the last {_OLDEST_DAYS} days is kept")
        return time.time() - _OLDEST_DAYS * 86400
    prefixes = tuple({runner_prefix(runner) for runner in all_runners(site.config)})
    return min((when for name, when in jobs if any(prefix in name for prefix in prefixes)), default=None)
