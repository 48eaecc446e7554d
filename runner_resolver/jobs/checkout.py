"""A checkout of the benchmarks' repository, and the plans of many of its jobs."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from runner_resolver.base import rules
from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import UNCHECKED, About, Finding, Progress
from runner_resolver.config.data import Config
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.old_launchers import with_its_own_table
from runner_resolver.jobs.placement import place_jobs
from runner_resolver.jobs.selection import EVERYTHING, Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.clusters import clusters_of_label
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.models import needs_checkpoint
from runner_resolver.lookup.probe import DEFAULT_TIMEOUT, empty_disk
from runner_resolver.lookup.site import Site
from runner_resolver.plan import checkpoint, srt_recipe
from runner_resolver.plan.context import CloneReader, Inputs, finding_of
from runner_resolver.plan.dry_run import plan_job
from runner_resolver.plan.launchers import Launcher, inspect, launcher_path
from runner_resolver.plan.plan import Plan
from runner_resolver.plan.steps import has_scripts
from runner_resolver.recipe.submitted import optional_submission, with_power
from runner_resolver.recipe.tree import RecipeTree
from runner_resolver.recipe.variants import Recipe

if TYPE_CHECKING:
    from runner_resolver.lookup.probe import Probe

# What every job has on a real runner. A check does not depend on who runs it, or where.
_RUNNER = {"USER": "runner", "HOME": "/runners-home", "GITHUB_WORKSPACE": "/workspace"}
_MAX_AT_ONCE = 8
_MAX_HANGS = 2

# Jobs with their plans. That of a launcher that is never run has no `kind`, and is from the config alone.
Planned = Sequence[tuple[SweepJob, Plan]]


def resolver_variables(resolver: str, config: Config) -> dict[str, str]:
    """Name this program and its config, for a launcher that runs a lookup by itself."""
    own = {"RESOLVER_CONFIG": os.path.abspath(config.origin)} if os.path.isfile(config.origin) else {}
    return {"RESOLVER": os.path.abspath(resolver), **own}


class Checkout:
    def __init__(
        self,
        workspace: str,
        config: Config,
        launchers: str,
        recipes: RecipeTree,
        resolver: str,
        clone: CloneReader | None = None,
        seconds: float = DEFAULT_TIMEOUT,
    ) -> None:
        self.workspace = workspace
        self.config = config
        self.launchers = launchers
        self.recipes = recipes
        self.clone = clone
        # The name under which the launchers of the last `plans` saw the workspace.
        self.seen_as = ""
        # By cluster, what plans see in place of empty disks.
        self.disks: dict[str, Probe] = {}
        self._launchers_at = os.path.abspath(launchers)
        self._resolver = resolver_variables(resolver, config)
        self._seconds = seconds
        self._inputs = Inputs(config, empty_disk, recipes, has_scripts(workspace), clone)
        self._inspected: dict[str, Launcher] = {}
        self._hangs: Counter[str] = Counter()

    def launcher(self, runner: str) -> Launcher:
        path = launcher_path(self.launchers, runner)
        if path not in self._inspected:
            self._inspected[path] = inspect(path)
        return self._inspected[path]

    def jobs(
        self,
        benchmarks: list[Benchmark],
        compared: Sequence[Checkout] = (),
        selection: Selection = EVERYTHING,
    ) -> tuple[list[SweepJob], list[Finding]]:
        """Return the selected jobs of master files, and the rows that give none."""

        @cache
        def branches_on(runner: str, variable: str) -> bool:
            launchers = (checkout.launcher(runner) for checkout in (self, *compared))
            return any(not one.obstacle and one.branches_on(variable) for one in launchers)

        configs = [other.config for other in compared]
        return place_jobs(self.config, benchmarks, configs, branches_on, self.workspace, selection)

    def plans(self, jobs: Sequence[SweepJob], progress: Progress) -> list[Plan | None]:
        """Plan each job as on its cluster with `disks`. One whose launcher must not be run gets None."""
        with tempfile.TemporaryDirectory(prefix="resolver-") as folder:
            # The checkout's own path may be one that pyxis could not mount, which is no fault of a job.
            self.seen_as = os.path.join(folder, "workspace")
            os.symlink(os.path.abspath(self.workspace), self.seen_as)
            # A launcher and the planner take turns, so more run at once than there are cores.
            at_once = min(2 * (os.cpu_count() or 1), _MAX_AT_ONCE)
            return in_threads(self._plan, jobs, at_once, progress)

    def plan_by_config(self, job: SweepJob) -> Plan:
        """For a launcher that is never run: only the checkpoint, and findings about that and the recipe."""
        plan, site = Plan(), self._site(job, job.cluster)
        recipes: Sequence[Recipe] = ()
        try:
            submission = optional_submission(site, self.recipes)
            site = plan.site = with_power(site, submission)
            recipes = submission.edited
            for recipe in recipes:
                plan.findings += srt_recipe.check(recipe, submission, site)
        except ResolverError as error:
            plan.findings.append(finding_of(error))
        try:
            if plan.site and self._must_be_mapped(job, site):
                plan.choice = checkpoint.choose(site)
                plan.model_path = plan.choice.path
        except ResolverError as error:
            plan.findings.append(finding_of(error))
        plan.findings = with_its_own_table(plan.findings, self.launcher(job.runner), site, recipes)
        plan.checkpoint = checkpoint.of_job(plan, site)
        return plan

    def portable(self, text: str) -> str:
        """Take out of a plan's text where this checkout happens to be."""
        text = text.replace(self._launchers_at, "$GITHUB_WORKSPACE/runners")
        return text.replace(self.seen_as, "$GITHUB_WORKSPACE") if self.seen_as else text

    def _plan(self, job: SweepJob) -> Plan | None:
        launcher = self.launcher(job.runner)
        if launcher.obstacle:
            return None
        if self._hangs[launcher.path] >= _MAX_HANGS:
            plan = Plan()
            message = "the launcher keeps hanging, so its other jobs were not planned"
            hangs = rules.LAUNCHER_HANGS.found(message, launcher.path, about=About.LAUNCHER)
            plan.report(hangs._replace(severity=UNCHECKED))
            return plan
        environment = {**_RUNNER, **job.variables, "GITHUB_WORKSPACE": self.seen_as, **self._resolver}
        inputs = self._inputs._replace(probe=self.disks.get(job.cluster, empty_disk))
        plan = plan_job(launcher, environment, inputs, self._seconds)
        self._hangs[launcher.path] += any(finding.rule == rules.LAUNCHER_HANGS for finding in plan.findings)
        plan.findings = [one._replace(message=self.portable(one.message)) for one in plan.findings]
        return plan

    def _site(self, job: SweepJob, cluster: str) -> Site:
        variables = Job({**_RUNNER, **job.variables})
        return Site(self.config, cluster, variables, self.disks.get(cluster, empty_disk))

    def _must_be_mapped(self, job: SweepJob, site: Site) -> bool:
        """What one cluster of a label maps, another must map too, unless it can download it."""
        downloads = not site.job.is_on("IS_MULTINODE") and site.find_directory("hf-cache-dir")
        reached = (self._site(job, name) for name in clusters_of_label(self.config, job.benchmark.label))
        return needs_checkpoint(site) or (not downloads and any(map(needs_checkpoint, reached)))
