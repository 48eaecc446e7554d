"""Finds the workspace, the launchers and the config that a check is about."""

from __future__ import annotations

import os
import re

from runner_resolver.base.errors import UsageError
from runner_resolver.base.files import may_exist
from runner_resolver.checks.srt_clone import Clone
from runner_resolver.cli.commands.invocation import Invocation
from runner_resolver.config.data import Config
from runner_resolver.config.sections import CLUSTER
from runner_resolver.jobs.checkout import Checkout, resolver_variables
from runner_resolver.jobs.masters import MASTERS, Benchmark, masters_in, read_master
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.jobs.selection import Selection
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.lookup.job import FLAGS
from runner_resolver.lookup.site import Site
from runner_resolver.plan.dry_run import plan_job
from runner_resolver.plan.launchers import Launcher, has_library, inspect, launcher_path
from runner_resolver.plan.moment import Surroundings
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.tree import RecipeTree, recipe_directory

LAUNCHERS = "runners"
CONFIG = "configs/runners.yaml"


def masters_of(call: Invocation) -> list[str]:
    """Return the operands, or else the workspace's master files."""
    workspace = call.job().raw("GITHUB_WORKSPACE") or "."
    found = call.arguments.operands or masters_in(workspace)
    if not found:
        raise UsageError(f"there is no {MASTERS} in {workspace!r}; name MASTER files, or pass --workspace")
    return found


def checkout_of_masters(call: Invocation) -> Checkout:
    """Return the checkout that holds the master files."""
    arguments, first = call.arguments, masters_of(call)[0]
    workspace = arguments.get("--workspace") or _workspace_of(first, arguments.get("--recipes"))
    own, beside = launchers_in(workspace), _beside_config(call)
    # Launchers that are not on our library are taken only if there are no others.
    prefers_own = not os.path.isdir(beside) or (has_library(own) and not call.config_path()[0])
    launchers = arguments.get("--launchers") or (own if prefers_own and os.path.isdir(own) else beside)
    _use_config_of(call, launchers)
    return checkout_at(call, workspace, call.config(), launchers)


def benchmarks_of_masters(call: Invocation) -> list[Benchmark]:
    return [benchmark for path in masters_of(call) for benchmark in read_master(Document(path))]


def selection_of(call: Invocation) -> Selection:
    """Each flag may be repeated. Whether its value names anything is for the caller to check."""
    arguments = call.arguments
    for text in arguments.all("--conc"):
        if not re.fullmatch("[1-9][0-9]*", text):
            raise UsageError(f"--conc must be a whole number above 0, not {text!r}")
    clusters = tuple(name.removeprefix(CLUSTER) for name in arguments.all("--cluster"))
    return Selection(tuple(arguments.all("--key")), tuple(arguments.all("--conc")), clusters)


def checkout_at(call: Invocation, workspace: str, config: Config, launchers: str) -> Checkout:
    recipes, clone = call.arguments.get("--recipes"), call.arguments.get("--srt-slurm")
    for flag, directory in (("--recipes", recipes), ("--workspace", workspace)):
        if directory is not None and not os.path.isdir(directory):
            raise UsageError(f"{flag} {directory!r} is not a directory")
    tree = RecipeTree(config, recipes or recipe_directory(config, workspace))
    reader = None if clone is None else Clone(clone).read
    return Checkout(workspace, config, launchers, tree, call.installation.executable, reader, call.timeout())


def launchers_in(workspace: str) -> str:
    return os.path.normpath(os.path.join(workspace, LAUNCHERS))


def launchers_of_job(call: Invocation, or_here: bool) -> str:
    """With `or_here`, a job without a workspace has the working directory for one."""
    workspace = call.job().raw("GITHUB_WORKSPACE") or ("." if or_here else None)
    own = launchers_in(workspace or "")
    launchers = call.arguments.get("--launchers") or (own if workspace and os.path.isdir(own) else None)
    if launchers:
        _use_config_of(call, launchers)
    return launchers or _beside_config(call)


def _use_config_of(call: Invocation, launchers: str) -> None:
    """Launchers hand the resolver their own checkout's config, unless another is named."""
    path = os.path.normpath(os.path.join(launchers, "..", CONFIG))
    if has_library(launchers) and may_exist(path) and not call.config_path()[0]:
        call.environment = {**call.environment, "RESOLVER_CONFIG": path}


def launcher_of_job(call: Invocation, site: Site, launchers: str) -> tuple[str, Launcher]:
    """Return the runner and its launcher. Where only the cluster is named, that is its first runner."""
    runner = site.job.get("RUNNER_NAME")
    label = call.arguments.get("--runner-label") or (call.arguments.get("--cluster") and site.facts.label)
    if label and not call.arguments.get("--runner"):
        reached = runners_of_label(site.config, label)
        prefixes = set(map(runner_prefix, reached))
        runner = runner if runner_prefix(runner) in prefixes else next(iter(reached), runner)
    return runner, inspect(launcher_path(launchers, runner))


def plan_of_job(call: Invocation, site: Site, runner: str, launcher: Launcher) -> Plan:
    """Return the plan of the job that the environment and the flags describe, on this machine's disk."""
    given = {name: value for name in FLAGS if (value := site.job.raw(name)) is not None}
    resolver = resolver_variables(call.installation.executable, site.config)
    environment = {**call.environment, **given, "RUNNER_NAME": runner, **resolver}
    recipes = RecipeTree(site.config, folder) if (folder := call.arguments.get("--recipes")) else None
    surroundings = Surroundings(site.config, site.probe, recipes, cluster=site.cluster, moved=site.moved)
    return plan_job(launcher, environment, surroundings, call.timeout())


def shortened(path: str) -> str:
    """GitHub annotates only a path that is relative to the checkout."""
    return path.removeprefix(os.getcwd().rstrip("/") + "/")


def _beside_config(call: Invocation) -> str:
    if named := call.config_path()[0]:
        return launchers_in(os.path.join(os.path.dirname(named), ".."))
    return launchers_in(os.path.dirname(call.installation.executable))


def _workspace_of(master: str, recipes: str | None) -> str:
    """Master files are in configs/ of their checkout, and recipes below its benchmarks/."""
    folder = os.path.dirname(master)
    if os.path.basename(os.path.abspath(folder)) == "configs":
        return os.path.normpath(os.path.join(folder, ".."))
    above, found, _ = os.path.abspath(recipes or "/").rpartition("/benchmarks/")
    return above or "/" if found else folder or "."
