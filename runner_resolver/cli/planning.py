"""The plan of the one job that a command is about."""

from __future__ import annotations

import os

from runner_resolver.base.errors import printable
from runner_resolver.base.files import read_bytes
from runner_resolver.cli.checkouts import shortened
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import show_findings
from runner_resolver.config.load import config_in
from runner_resolver.jobs.checkout import resolver_variables
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.lookup.clusters import runner_prefix
from runner_resolver.lookup.site import Site
from runner_resolver.plan import plan_text
from runner_resolver.plan.context import Inputs
from runner_resolver.plan.dry_run import plan_job
from runner_resolver.plan.launchers import Launcher, inspect, launcher_path
from runner_resolver.plan.plan import Plan
from runner_resolver.recipe.tree import RecipeTree


def launcher_of_job(call: Invocation, site: Site, launchers: str) -> tuple[str, Launcher]:
    """Return the runner and its launcher. Where only the cluster is named, that is its first runner."""
    arguments, runner = call.arguments, site.job.get("RUNNER_NAME")
    label = arguments.get("--runner-label") or (arguments.get("--cluster") and site.facts.label)
    if label and not (arguments.get("--runner") or arguments.selects_jobs):
        reached = runners_of_label(site.config, label)
        prefixes = set(map(runner_prefix, reached))
        runner = runner if runner_prefix(runner) in prefixes else next(iter(reached), runner)
    return runner, inspect(launcher_path(launchers, runner))


def plan_of_job(call: Invocation, runner: str, launcher: Launcher) -> Plan:
    """Return the plan of the command's job, on this machine's disk."""
    site = call.site()
    _warn_of_another_config(call, launcher)
    resolver = resolver_variables(call.installation.executable, site.config)
    environment = {**call.job().variables(), "RUNNER_NAME": runner, **resolver}
    recipes = RecipeTree(site.config, folder) if (folder := call.arguments.get("--recipes")) else None
    inputs = Inputs(site.config, site.probe, recipes, cluster=site.cluster, moved=site.moved)
    return plan_job(launcher, environment, inputs, call.timeout())


def _warn_of_another_config(call: Invocation, launcher: Launcher) -> None:
    """The working directory's launchers may be planned, though its config counts only in a workspace."""
    own = config_in(os.path.join(os.path.dirname(launcher.path), ".."))
    if own and not call.chosen_config()[0] and read_bytes(own) != call.config().source:
        call.warnings.append(f"the config is {call.config().origin}; for {own}, pass --workspace .")


def show_plan(call: Invocation, found: Plan) -> int:
    if call.arguments.format == "json":
        call.print_json(found.as_json())
    elif found.ok:
        call.print(plan_text.whole(found))
    shown = (
        one._replace(path=shortened(one.path), message=found.hide(one.message)) for one in found.findings
    )
    show_findings(call, shown, stream=2)
    if call.row and not found.ok:
        call.tell(printable(f"{call.row}: note: the job is that of this row"))
    return int(not found.ok)
