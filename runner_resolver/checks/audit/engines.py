"""`--ask-engines`: holds each job's flags and variables to the source of its engine's release."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, partial

from runner_resolver.base.errors import InvalidFile, NoAnswer, first_few
from runner_resolver.base.files import text_of
from runner_resolver.base.findings import Finding, Progress
from runner_resolver.checks.audit.occurrences import merged
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.checks.diff.files import Files
from runner_resolver.checks.diff.plans import RECIPE
from runner_resolver.engines import recipes, revisions, scripts
from runner_resolver.engines.cache import Wanted, releases
from runner_resolver.engines.judge import judge, not_checked, wanted_by
from runner_resolver.engines.server import Server, is_read_in, variables_of
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.plan.plan import Plan
from runner_resolver.plan.srt_recipe import setup_script_places
from runner_resolver.recipe.variants import Recipe
from runner_resolver.scripts.commands import Argument
from runner_resolver.scripts.references import referred_to_by
from runner_resolver.scripts.starts import SHELL_ENDINGS
from runner_resolver.scripts.values import UNKNOWN
from runner_resolver.srtctl.clone import Clone


def check(checkout: Checkout, planned: Planned, clone: str | None, progress: Progress) -> Iterator[Finding]:
    """A finding is told once, with all the configs that have it."""
    jobs, found = _Jobs(checkout, clone), []
    servers: dict[tuple[Server, str], tuple[SweepJob, Plan]] = {}
    wanted: dict[Wanted, None] = {}
    for job, plan in planned:
        try:
            for server in jobs.servers_of(job, plan):
                if (server, job.benchmark.name) not in servers:
                    wanted |= dict.fromkeys(wanted_by(server))
                    servers[server, job.benchmark.name] = job, plan
        except NoAnswer as error:
            found.append(_of_job(checkout, job, not_checked(str(error))))
    known = releases(wanted, progress)
    for (server, _), (job, plan) in servers.items():
        found += [_of_job(checkout, job, one) for one in judge(server, known, partial(jobs.reads, job, plan))]
    for finding, configs in merged(found):
        yield finding._replace(message=f"{finding.message} (in {first_few(configs, 2)})")


def concerns(plan: Plan, changed: set[str]) -> bool:
    """Say whether a change of these facts of a job may change its engine, or what that is given."""
    parts = list(filter(None, ("image", RECIPE, plan.script)))
    return any(part in name for name in changed for part in parts)


def _of_job(checkout: Checkout, job: SweepJob, finding: Finding) -> tuple[Finding, str]:
    """Give a finding its subject, which is its file or else the job's image, and add its config."""
    subject = finding.path or job.variables["IMAGE"]
    if os.path.exists(finding.path):
        subject = os.path.relpath(finding.path, checkout.workspace)
    return finding._replace(subject=subject), job.benchmark.name


class _Jobs:
    """What jobs start, and what their own files say. Many jobs share those files."""

    def __init__(self, checkout: Checkout, clone: str | None) -> None:
        self._checkout, self._engines = checkout, checkout.config.engines()
        self._clone = Clone(clone) if clone else None
        self._references = cache(partial(referred_to_by, workspace=checkout.workspace))
        self._text_of = cache(self._read)
        self._perhaps_started = cache(self._perhaps_started_by)

    @cached_property
    def _files(self) -> Files:
        return Files(self._checkout)

    def servers_of(self, job: SweepJob, plan: Plan) -> list[Server]:
        """Raise NoAnswer if there is none, unless the job is refused, which is a finding of its own."""
        if not plan.script:
            servers = list(self._of_recipe(job, plan))
        elif not os.path.isfile(os.path.join(self._checkout.workspace, plan.script)):
            servers = []
        elif not (servers := self._of_script(job, plan, plan.script) or self._of_other_files(job, plan)):
            raise NoAnswer("the job's script starts no engine whose repository the config names")
        if not servers and (plan.ok or plan.kind is None):
            raise NoAnswer("neither the job's script nor its recipe could be read")
        at = job.benchmark.document.path, job.line
        settings = [Argument(name, *at) for name in job.row.settings]
        return [
            one._replace(variables=(*one.variables, *variables_of(one.engine, settings))) for one in servers
        ]

    def _of_script(self, job: SweepJob, plan: Plan, script: str) -> list[Server]:
        variables = job.variables | plan.environment
        variables = {name: value for name, value in variables.items() if name not in plan.unset}
        workspace, references = self._checkout.workspace, self._references(script)

        def at(concurrency: str) -> list[Server]:
            given = variables | {"CONC": concurrency, "IMAGE": job.variables["IMAGE"]}
            return list(scripts.servers_of(script, workspace, given, references, self._engines.values()))

        if not (variables["CONC"] and job.stands_for[1:]):
            return at(variables["CONC"])
        # The job stands for several concurrencies. Each is tried only if that may settle something.
        servers = at(UNKNOWN)
        if all(use.flag.is_certain and not one.hidden for one in servers for use in one.uses):
            return servers
        return [server for concurrency in job.stands_for for server in at(concurrency)]

    def _of_other_files(self, job: SweepJob, plan: Plan) -> list[Server]:
        """A script may reach its engine in a way that cannot be followed, as through sbatch and docker."""
        names = (
            name
            for name in self._files.used_by(job, None, [str(plan.script)])
            if name.endswith(SHELL_ENDINGS)
        )
        return [one for name in sorted(names) for one in self._perhaps_started(name, job.variables["IMAGE"])]

    def _perhaps_started_by(self, script: str, image: str) -> list[Server]:
        engines = [one for one in self._engines.values() if revisions.of_image(one, image)]
        if not any(one.command in self._text_of(script) for engine in engines for one in engine.programs):
            return []
        found = scripts.servers_of(
            script, self._checkout.workspace, {"IMAGE": image}, self._references(script), engines
        )
        return [server.as_uncertain() for server in found]

    def _of_recipe(self, job: SweepJob, plan: Plan) -> Iterator[Server]:
        for verdict in submitted(self._checkout, plan)[1]:
            for role in verdict.resources.roles if verdict.resources else ():
                assert verdict.resources
                frontend, image = verdict.resources.frontend, job.variables["IMAGE"]
                server = recipes.server_of(verdict.recipe, role, frontend, image, self._engines)
                setup = self._setup_scripts(plan, verdict.recipe).items()
                installers = (name for name, text in setup if scripts.installs(text, server.engine))
                yield server._replace(installer=next(installers, ""))

    def _setup_scripts(self, plan: Plan, recipe: Recipe) -> dict[str, str]:
        """Return the texts that the job's setup script may have, in srt-slurm's clone or in the workspace."""
        srt, texts = plan.srt_slurm, {}
        for place in setup_script_places(recipe, srt) if srt else ():
            if srt and self._clone:
                texts[place] = self._clone.text(srt.revision, place)
            texts |= {name: self._text_of(name) for name in self._files.meant_by(os.path.basename(place))}
        return texts

    def reads(self, job: SweepJob, plan: Plan, variable: str) -> bool:
        """Say whether one of the job's own files reads a variable."""
        texts, values = [], []
        for verdict in submitted(self._checkout, plan)[1]:
            recipe = verdict.recipe
            values += [
                str(one) for one in (recipe.get("benchmark", "command"), recipe.get("setup_script")) if one
            ]
            texts += [recipe.document.text, *self._setup_scripts(plan, recipe).values()]
        texts += map(self._text_of, self._files.used_by(job, plan, values))
        return any(is_read_in(text, variable) for text in texts)

    def _read(self, name: str) -> str:
        with suppress(InvalidFile):
            return text_of(self._files.path_of(name))
        return ""
