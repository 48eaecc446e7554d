"""The checkout that a command is about: its master files, its launchers and its recipes."""

from __future__ import annotations

import os

from runner_resolver.base.errors import UsageError
from runner_resolver.cli.invocation import Invocation
from runner_resolver.config.data import Config
from runner_resolver.config.load import config_in
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.masters import MASTERS, Benchmark, masters_in, read_master
from runner_resolver.plan.launchers import has_library
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree, recipe_directory
from runner_resolver.srtctl.clone import Clone

_LAUNCHERS = "runners"


def workspace_of(call: Invocation) -> str:
    return call.workspace() or "."


def masters_of(call: Invocation) -> list[str]:
    """Return the master files that are named, or else the workspace's."""
    workspace = workspace_of(call)
    found = call.arguments.masters or masters_in(workspace)
    if not found:
        raise UsageError(f"there is no {MASTERS} in {workspace!r}; name MASTER files, or pass --workspace")
    return found


def checkout_of_masters(call: Invocation) -> Checkout:
    return checkout_at(call, workspace_of(call), call.config(), launchers_of_masters(call))


def benchmarks_of_masters(call: Invocation) -> list[Benchmark]:
    return [benchmark for path in masters_of(call) for benchmark in read_master(Document(path))]


def checkout_at(call: Invocation, workspace: str, config: Config, launchers: str) -> Checkout:
    recipes, clone = call.arguments.get("--recipes"), call.arguments.get("--srt-slurm")
    for flag, directory in (("--recipes", recipes), ("--workspace", workspace)):
        if directory is not None and not os.path.isdir(directory):
            raise UsageError(f"{flag} {directory!r} is not a directory")
    tree = RecipeTree(config, recipes or recipe_directory(config, workspace))
    reader = None if clone is None else Clone(clone)
    return Checkout(workspace, config, launchers, tree, call.installation.executable, reader, call.timeout())


def launchers_in(workspace: str) -> str:
    return os.path.normpath(os.path.join(workspace, _LAUNCHERS))


def launchers_of_masters(call: Invocation) -> str:
    """The launchers go with the config: those of a checkout that has not adopted it could give no plan."""
    workspace = workspace_of(call)
    own, beside = launchers_in(workspace), _beside_config(call)
    is_adopted = (has_library(own) or config_in(workspace)) and not call.chosen_config()[0]
    takes_own = os.path.isdir(own) and (is_adopted or not os.path.isdir(beside))
    return call.arguments.get("--launchers") or (own if takes_own else beside)


def launchers_of_job(call: Invocation, or_here: bool) -> str:
    """With `or_here`, a job without a workspace has the launchers of the working directory."""
    if call.arguments.selects_jobs:
        return launchers_of_masters(call)
    if named := call.arguments.get("--launchers"):
        return named
    workspace = call.workspace() or ("." if or_here else None)
    if workspace and os.path.isdir(launchers_in(workspace)):
        return launchers_in(workspace)
    return _beside_config(call)


def shortened(path: str) -> str:
    """GitHub annotates only a path that is relative to the checkout."""
    return path.removeprefix(os.getcwd().rstrip("/") + "/")


def _beside_config(call: Invocation) -> str:
    if named := call.chosen_config()[0]:
        return launchers_in(os.path.join(os.path.dirname(named), ".."))
    return launchers_in(os.path.dirname(call.installation.executable))
