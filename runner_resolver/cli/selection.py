"""The jobs that --key, --conc and --cluster select among those of the master files."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import Finding
from runner_resolver.cli.checkouts import benchmarks_of_masters, checkout_of_masters, shortened, workspace_of
from runner_resolver.cli.invocation import Invocation, SeveralJobs
from runner_resolver.cli.output import show_findings, table
from runner_resolver.config.sections import CLUSTER
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.generator import generate
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.jobs.selection import Selection
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.jobs.variables import without_other_jobs
from runner_resolver.lookup.clusters import find_cluster, runner_prefix
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.probe import empty_disk
from runner_resolver.lookup.site import Site
from runner_resolver.recipe.submitted import with_power_settled

HEADER = ("key", "label", "scenario", "sizes", "conc", "row")
_MAX_LISTED = 40


class _Placed(NamedTuple):
    job: SweepJob
    cluster: str
    runner: str


def selection_of(call: Invocation) -> Selection:
    """Each flag may be repeated. Whether its value names anything is for the caller to check."""
    arguments = call.arguments
    for text in arguments.all("--conc"):
        if not re.fullmatch("[1-9][0-9]*", text):
            raise UsageError(f"--conc must be a whole number above 0, not {text!r}")
    clusters = tuple(name.removeprefix(CLUSTER) for name in arguments.all("--cluster"))
    return Selection(tuple(arguments.all("--key")), tuple(arguments.all("--conc")), clusters)


def selected_benchmarks(call: Invocation, checkout: Checkout, benchmarks: list[Benchmark]) -> list[Benchmark]:
    """Return the configs that have a selected job, or a row that gives none."""
    if not selection_of(call):
        return benchmarks
    jobs, unread = selected_jobs(call, checkout, benchmarks)
    keys = {job.benchmark.name for job in jobs} | {finding.subject for finding in unread}
    return [one for one in benchmarks if one.name in keys]


def selected_jobs(
    call: Invocation, checkout: Checkout, benchmarks: list[Benchmark]
) -> tuple[list[SweepJob], list[Finding]]:
    """Return the jobs, and the rows that give none. A selection of nothing is an error."""
    config, selection = checkout.config, selection_of(call)
    selection.check({one.name for one in benchmarks}, config.clusters())
    jobs, unread = generate(config, benchmarks, checkout.workspace, selection)
    if selection and not jobs and not unread:
        near, _ = generate(config, benchmarks, checkout.workspace, Selection(selection.keys))
        labels = ", ".join(sorted({job.benchmark.label for job in near}))
        values = sorted({one for job in near for one in job.concurrencies}, key=lambda one: (len(one), one))
        hint = f"; that key's jobs run on {labels}, at {' '.join(values)}" if selection.keys and near else ""
        raise NoAnswer(f"no job fits {selection}{hint}")
    return jobs, unread


def select_job(call: Invocation) -> tuple[Job, str]:
    """Return the selected job and its cluster. It takes the place of the shell's, and flags still beat it."""
    if call.arguments.has("--runner-label"):
        raise UsageError("a selected job has its config's label; choose among its clusters with --cluster")
    left = _placed_jobs(call)
    if (nth := call.arguments.get("--nth")) is not None:
        if nth not in map(str, range(1, len(left) + 1)):
            raise SeveralJobs(f"--nth must be from 1 to {len(left)}, not {nth!r}", _listed(left))
        left = [left[int(nth) - 1]]
    if len({one.cluster for one in left}) > 1:
        raise _too_many(left, "cluster")
    if len(left) == 1:
        call.row = _place(left[0].job)
        _tell_what_is_unknown(call, left[0].job)
    shell = without_other_jobs(call.environment, workspace_of(call), call.config())
    sites = [Site(call.config(), one.cluster, _as_job(call, one, shell), empty_disk) for one in left]
    return _Selected(sites, partial(_too_many, left)), left[0].cluster


class _Selected(Job):
    """The selected jobs, which pass for one as long as they agree on each variable that is read.

    So `model --key KEY` needs no --conc, unless the concurrency decides the checkpoint.
    """

    def __init__(self, sites: list[Site], too_many: Callable[[str], SeveralJobs]) -> None:
        super().__init__(sites[0].job._environment, sites[0].job._flags)
        self._sites, self._too_many = sites, too_many

    def replace(self, **values: str) -> Job:
        return _Selected([site.with_job(**values) for site in self._sites], self._too_many)

    def variables(self) -> dict[str, str]:
        if len(self._sites) > 1:
            raise self._too_many("")
        return super().variables()

    def raw(self, name: str) -> str | None:
        # A launch learns from the recipe whether it records power, which can change its checkpoint.
        sites = map(with_power_settled, self._sites) if name == "USES_DCGM_POWER" else self._sites
        value, *others = {site.job.raw(name) for site in sites}
        if others:
            raise self._too_many(name)
        return value


def _tell_what_is_unknown(call: Invocation, job: SweepJob) -> None:
    if job.gaps and call.arguments.command and call.arguments.command.acts:
        raise NoAnswer(lacks(job))
    call.warnings += [lacks(job)] if job.gaps else []
    unset = [name for name in (*job.guesses, *job.unexpanded) if name not in call.environment]
    if unset and call.arguments.command and call.arguments.command.name == "launch run":
        raise NoAnswer(f"only the workflow can work out {', '.join(unset)}; export each as the job needs it")
    call.warnings += [f"{left_empty(name)} unless you export it" for name in unset if name in job.guesses]


def _placed_jobs(call: Invocation) -> list[_Placed]:
    checkout = checkout_of_masters(call)
    jobs, unread = selected_jobs(call, checkout, benchmarks_of_masters(call))
    show_findings(call, unread, stream=2)
    places = {label: _runners(call, checkout, label) for label in {job.benchmark.label for job in jobs}}
    placed = [_Placed(job, *place) for job in jobs for place in places[job.benchmark.label].items()]
    if not placed:
        labels = " or ".join(sorted(places))
        raise NoAnswer(
            f"no runner that you selected has the label {labels}" if jobs else "its rows give no job"
        )
    return placed


def _as_job(call: Invocation, placed: _Placed, shell: dict[str, str]) -> Job:
    own = placed.job.on(placed.runner, placed.cluster, is_eval(call)).variables
    unknown = (*placed.job.guesses, *placed.job.unexpanded)
    own |= {name: call.environment[name] for name in unknown if name in call.environment}
    environment = {**shell, **own, "GITHUB_WORKSPACE": workspace_of(call)}
    return Job(environment, {**call.job_flags(), "RUNNER_NAME": placed.runner})


def _runners(call: Invocation, checkout: Checkout, label: str) -> dict[str, str]:
    """Return the runner that stands for each selected cluster of a label."""
    config, named = checkout.config, call.arguments.get("--runner")
    reached = runners_of_label(config, label)
    if named:
        clusters = {reached[runner] for runner in reached if runner_prefix(runner) == runner_prefix(named)}
        cluster = find_cluster(config, call.given_job(), call.arguments.get("--cluster")) if clusters else ""
        return {cluster: named} if cluster in clusters else {}
    found: dict[str, str] = {}
    for runner, cluster in reached.items():
        if selection_of(call).has_cluster([cluster]):
            found.setdefault(cluster, runner)
    return found


def _too_many(left: list[_Placed], difference: str) -> SeveralJobs:
    differing = f", and differ in {difference}" if difference else ""
    shown = f"; the first {_MAX_LISTED} are above" if len(left) > _MAX_LISTED else ""
    advice = "narrow them with --key, --conc or --cluster, or add --nth N"
    return SeveralJobs(f"{len(left)} jobs are left{differing}{shown}; {advice}", _listed(left))


def _listed(left: list[_Placed]) -> str:
    rows = [(nth, one.cluster, *cells(one.job)) for nth, one in enumerate(left[:_MAX_LISTED], 1)]
    return table("text", ("nth", "cluster", *HEADER), rows)


def is_eval(call: Invocation) -> bool:
    """Only the flag tells, since the shell's EVAL_ONLY is another job's."""
    return call.arguments.has("--eval-only") and call.given_job().is_on("EVAL_ONLY")


def cells(job: SweepJob) -> tuple[str, ...]:
    benchmark, concurrencies = job.benchmark, " ".join(job.concurrencies)
    scenario = str(benchmark.scenario) if benchmark.is_agentic else f"{job.of_row['ISL']}/{job.of_row['OSL']}"
    return benchmark.name, benchmark.label, scenario, job.sizes, concurrencies, _place(job)


def _place(job: SweepJob) -> str:
    document = job.benchmark.document
    return f"{shortened(document.path)}:{document.line(*job.row.keys)}"


def lacks(job: SweepJob) -> str:
    return f"{_place(job)}: this row of {job.benchmark.name} gives no valid {', '.join(job.gaps)}"


def left_empty(name: str) -> str:
    return f"only GitHub can work out the workflow's {name}, so it is empty"
