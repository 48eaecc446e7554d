"""The lookups that read the job's recipe: `recipe`, `srtslurm`, `power lane` and `power producer`."""

from __future__ import annotations

import os

from runner_resolver.base.files import write_atomically
from runner_resolver.commands.exports import print_exports
from runner_resolver.commands.invocation import Invocation
from runner_resolver.lookup import srtslurm as srtslurm_data
from runner_resolver.lookup.lanes import resolve_producer
from runner_resolver.lookup.submitted import (
    as_srt_job,
    find_submission,
    optional_submission,
    resolve_lane,
    resolve_recipe,
    with_power_settled,
)
from runner_resolver.recipe import edit as editing


def srtslurm(call: Invocation) -> int:
    site = with_power_settled(as_srt_job(call.site()))
    root = call.arguments.get("--srtctl-root")
    root = root or os.path.join(
        site.job.require("GITHUB_WORKSPACE", "without --srtctl-root, the clone"), "srt-slurm"
    )
    data = srtslurm_data.srtslurm(site, os.path.abspath(root))
    if output := call.arguments.get("--output"):
        write_atomically(output, editing.dump(data).encode())
    elif call.arguments.format == "json":
        call.print_json(data)
    else:
        call.print(editing.dump(data), end="")
    return 0


def recipe(call: Invocation) -> int:
    site = as_srt_job(call.site())
    return print_exports(call, site, resolve_recipe(find_submission(site)))


def lane(call: Invocation) -> int:
    site = as_srt_job(call.site())
    return print_exports(call, site, resolve_lane(site, optional_submission(site)))


def producer(call: Invocation) -> int:
    site = call.site()
    return print_exports(call, site, resolve_producer(site))
