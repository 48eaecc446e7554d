"""`list jobs`, and the choice of jobs for the commands that take --key."""

from __future__ import annotations

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import Finding
from runner_resolver.cli.commands.checkouts import (
    benchmarks_of_masters,
    checkout_of_masters,
    selection_of,
    shortened,
)
from runner_resolver.cli.commands.invocation import Invocation
from runner_resolver.cli.commands.output import count, show_findings, table
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.generator import GeneratedJob, generate
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.runner_kinds import runners_of_label
from runner_resolver.jobs.selection import Selection
from runner_resolver.lookup.clusters import find_cluster, runner_prefix
from runner_resolver.lookup.job import FLAGS

_HEADER = ("key", "label", "scenario", "sizes", "conc", "row")
_MAX_LISTED = 40
# Another job's values must not show through from the shell. MODEL_PATH is the operator's own.
_OF_A_JOB = {*FLAGS, "CONC_LIST", "EVAL_CONC"} - {"MODEL_PATH"}


def inventory(call: Invocation) -> int:
    jobs, unread = selected_jobs(call, checkout_of_masters(call), benchmarks_of_masters(call))
    call.warnings += dict.fromkeys(_lacks(job) for job in jobs if job.gaps)
    call.warnings += map(_left_empty, dict.fromkeys(name for job in jobs for name in job.guesses))
    if call.arguments.format == "json":
        is_eval = _is_eval(call)
        call.print_json(
            [{"key": j.benchmark.name, "label": j.benchmark.label, "env": j.variables(is_eval)} for j in jobs]
        )
    else:
        call.print(table(call.arguments.format, _HEADER, list(map(_cells, jobs))))
    show_findings(call, unread, stream=2)
    return int(bool(unread) or any(job.gaps for job in jobs))


def selected_jobs(
    call: Invocation, checkout: Checkout, benchmarks: list[Benchmark]
) -> tuple[list[GeneratedJob], list[Finding]]:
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


def names_a_job(call: Invocation) -> bool:
    """--cluster alone only says where the job of the variables and flags runs."""
    return any(map(call.arguments.has, ("--key", "--conc", "--nth")))


def enter_selected_job(call: Invocation, is_for_real: bool = False) -> str:
    """Put the one selected job in place of the shell's, so that flags still beat it. Return its launchers."""
    if call.arguments.has("--runner-label"):
        raise UsageError("a selected job has its config's label; choose among its clusters with --cluster")
    checkout = checkout_of_masters(call)
    jobs, unread = selected_jobs(call, checkout, benchmarks_of_masters(call))
    show_findings(call, unread, stream=2)
    places = {label: _runners(call, checkout, label) for label in {job.benchmark.label for job in jobs}}
    left = [(job, *place) for job in jobs for place in places[job.benchmark.label].items()]
    if not left:
        labels = " or ".join(sorted(places))
        raise NoAnswer(
            f"no runner that you selected has the label {labels}" if jobs else "its rows give no job"
        )
    job, cluster, runner = _only(call, left)
    if job.gaps and is_for_real:
        raise NoAnswer(_lacks(job))
    call.warnings += [_lacks(job)] if job.gaps else []
    shell = {name: value for name, value in call.environment.items() if name not in _OF_A_JOB}
    own = job.variables(_is_eval(call), runner)
    own |= {name: shell[name] for name in job.guesses if name in shell}
    call.warnings += [
        f"{_left_empty(name)} unless you export it" for name in job.guesses if name not in shell
    ]
    call.environment = {**shell, **own, "GITHUB_WORKSPACE": checkout.workspace}
    call.arguments.options["--cluster"] = [cluster]
    call.arguments.options["--runner"] = [runner]
    return checkout.launchers


def _runners(call: Invocation, checkout: Checkout, label: str) -> dict[str, str]:
    """Return the runner that stands for each selected cluster of a label."""
    selection, named = selection_of(call), call.arguments.get("--runner")
    found: dict[str, str] = {}
    for runner, cluster in runners_of_label(checkout.config, label).items():
        is_named = named and runner_prefix(named) == runner_prefix(runner)
        if is_named and cluster == find_cluster(checkout.config, call.job(), call.arguments.get("--cluster")):
            found[cluster] = str(named)
        elif not named and selection.has_cluster([cluster]):
            found.setdefault(cluster, runner)
    return found


def _only(call: Invocation, left: list[tuple[GeneratedJob, str, str]]) -> tuple[GeneratedJob, str, str]:
    numbered = {str(number): one for number, one in enumerate(left, 1)}
    nth = call.arguments.get("--nth")
    if nth in numbered or (nth is None and len(left) == 1):
        return numbered[nth or "1"]
    rows = [(number, cluster, *_cells(job)) for number, (job, cluster, _) in numbered.items()]
    call.tell(table("text", ("nth", "cluster", *_HEADER), rows[:_MAX_LISTED]))
    if nth is not None:
        raise UsageError(f"--nth must be from 1 to {len(left)}, not {nth!r}")
    shown = f", of which the first {_MAX_LISTED} are above" if len(left) > _MAX_LISTED else ""
    raise UsageError(
        f"{count(len(left), 'job')} are left{shown}; narrow them with --key, --conc or --cluster, "
        "or add --nth N"
    )


def _is_eval(call: Invocation) -> bool:
    """Only the flag tells, since the shell's EVAL_ONLY is another job's."""
    return call.arguments.has("--eval-only") and call.job().is_on("EVAL_ONLY")


def _cells(job: GeneratedJob) -> tuple[str, ...]:
    benchmark, concurrencies = job.benchmark, " ".join(job.concurrencies)
    scenario = str(benchmark.scenario) if benchmark.is_agentic else f"{job.of_row['ISL']}/{job.of_row['OSL']}"
    return benchmark.name, benchmark.label, scenario, _sizes(job), concurrencies, _place(job)


def _sizes(job: GeneratedJob) -> str:
    said = job.of_row
    if not job.benchmark.is_multinode:
        return f"tp{said['TP']} ep{said['EP_SIZE']}"
    return " + ".join(
        f"{said[f'{role}_NUM_WORKERS']} x tp{said[f'{role}_TP']}" for role in ("PREFILL", "DECODE")
    )


def _place(job: GeneratedJob) -> str:
    document = job.benchmark.document
    return f"{shortened(document.path)}:{document.line(*job.row.keys)}"


def _lacks(job: GeneratedJob) -> str:
    return f"{_place(job)}: this row of {job.benchmark.name} gives no valid {', '.join(job.gaps)}"


def _left_empty(name: str) -> str:
    return f"only GitHub can work out the workflow's {name}, so it is empty"
