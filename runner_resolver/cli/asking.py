"""The checks of `audit` and `check` that a flag asks for, since they need more than the checkout."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from runner_resolver.base.errors import UsageError
from runner_resolver.base.findings import Progress
from runner_resolver.checks.audit import disks, engines, registries, srtctl
from runner_resolver.checks.sweep import Ask
from runner_resolver.cli.invocation import Invocation
from runner_resolver.storage.inventory.records import Inventory


def asks_of(call: Invocation, inventories: Mapping[str, Inventory], progress: Progress) -> list[Ask]:
    """Return all of them, whether or not their flags are given."""
    clone = call.arguments.get("--srt-slurm")
    if call.arguments.has("--ask-srtctl") and clone is None:
        raise UsageError("--ask-srtctl needs --srt-slurm CLONE")
    return [
        Ask(
            "--ask-srtctl",
            "srtctl's verdict",
            partial(srtctl.check, clone=clone or "", progress=progress),
            concerns=lambda plan, _: bool(plan.srt_slurm),
        ),
        Ask(
            "--ask-registries",
            "whether new images exist",
            partial(registries.ask, progress=progress),
            concerns=lambda _, changed: any("image" in name.lower() for name in changed),
            of_change=partial(registries.ask_of_change, progress=progress),
        ),
        Ask(
            "--ask-engines",
            "the engines' flags",
            partial(engines.check, clone=clone, progress=progress),
            concerns=engines.concerns,
        ),
        Ask(
            "--inventory",
            "the clusters' disks",
            partial(disks.check, inventories=inventories),
            concerns=lambda plan, _: bool(plan.model_path),
        ),
    ]
