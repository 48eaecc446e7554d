"""The plan of a job that goes through srt-slurm."""

from __future__ import annotations

import os
import re
import time
from typing import Any

from runner_resolver.base.findings import UNCHECKED
from runner_resolver.launch import images, recipe_checks, steps
from runner_resolver.launch.declared import Declared, Refusal
from runner_resolver.launch.plan import (
    IN_SHELL,
    SRT_SLURM,
    Origin,
    Placement,
    Plan,
    PlannedPower,
    Revision,
    SrtJob,
)
from runner_resolver.launch.wire import Call
from runner_resolver.lookup.srtslurm import srtslurm
from runner_resolver.lookup.submitted import Submission
from runner_resolver.power.logs import UNHASHED
from runner_resolver.recipe import changes
from runner_resolver.recipe.variants import Recipe, select

_SUBMIT = ("srt::submit",)
_ACCEPTANCE_SCRIPT = "runners/inject_synthetic_acceptance.py"
_POWER_ADAPTER = ("python", "-m", "utils.agentic.aggregation.power_adapter")


def run(plan: Plan, declared: Declared, index: int) -> None:
    """All that can be refused comes before the images, whose import may take a node."""
    call, site, submission = declared.calls[index], declared.site(index), declared.submission
    plan.kind = SRT_SLURM
    if submission is None:
        raise Refusal(f"{call.name} needs srt::prepare before it")
    steps.require_result_name(declared, call)
    if submission.uses_power:
        plan.power = PlannedPower(
            call.variables["POWER_SRT_SLURM_PIN"], call.variables["DCGM_EXPORTER_IMAGE"]
        )
    revision = _revision(plan, declared, index)
    clone = call.variables["SRT_CLONE"]
    settings = _settings(declared, index)
    plan.slurm = Placement(*(settings.get(f"default_{name}") for name in Placement._fields))
    edits = _edits(plan, declared, index, submission)
    recipe = _read_recipe(plan, declared, index, submission, revision)
    submitted = recipe and changes.in_memory(recipe, edits)
    patches = [] if plan.power else declared.named("srt::patch", index)
    srt = plan.srt_slurm = SrtJob(
        revision=revision,
        patches=[patch.arguments for patch in patches],
        clone=clone,
        options=declared.words("srt::option", index),
        submission=submission,
        edits=edits,
        changes=changes.values(edits, recipe),
        submitted=submitted,
        settings=settings,
    )
    if submitted:
        plan.findings += recipe_checks.check(submitted, submission, site)

    _add_clone(plan, declared, index, srt)
    _add_install(plan, declared, index, srt)
    if declared.named("srt::with_synthetic_acceptance", index):
        _add_acceptance(plan, declared, index, submission.file)
    if "SRTSLURM_CONFIG" in call.variables:  # srtctl would take that file in place of ours.
        plan.add(index, "recipe", "unset", "SRTSLURM_CONFIG", via=IN_SHELL)
    plan.add(index, "recipe", "srt::consult", submission.argument)
    _add_images(plan, declared, index)
    _add_job(plan, declared, index, srt)


def revision_of(declared: Declared, call: Call) -> Revision:
    """Read a call of srt::use."""
    repository, ref, *commit = call.arguments
    url = repository if ":" in repository else f"https://github.com/{repository}.git"
    return Revision(url, ref, next(filter(None, commit), None), Origin(declared.path(call), call.line))


def _revision(plan: Plan, declared: Declared, index: int) -> Revision:
    call, named = declared.calls[index], declared.named("srt::use", index)
    if plan.power:
        pin = plan.power.producer_commit
        return Revision(
            call.variables["POWER_SRT_SLURM_URL"], pin, pin, Origin(declared.path(call), call.line)
        )
    if not named:
        raise Refusal(f"the launcher names no srt-slurm revision (srt::use) for: {plan.workload}")
    return revision_of(declared, named[-1])


def _settings(declared: Declared, index: int) -> dict[str, Any]:
    """Return srtslurm.yaml. As for a single-node job, a launcher may replace what the lookups told it."""
    variables = declared.calls[index].variables
    own = {name: value for name, value in variables.items() if value != declared.told.get(name)}
    settings = srtslurm(declared.site(index), variables["SRT_CLONE"], own.get("MODEL_PATH"))
    return settings | {
        f"default_{key}": own[name] for key, name in steps.SLURM_FIELDS.items() if own.get(name)
    }


def _concurrencies(call: Call) -> list[str]:
    text = call.variables.get("CONC_LIST") or call.variables.get("CONC", "")
    if not re.fullmatch(" *[1-9][0-9]*( +[1-9][0-9]*)* *", text):
        raise Refusal(f"CONC_LIST is not a list of numbers: {text}")
    return text.split()


def _edits(plan: Plan, declared: Declared, index: int, submission: Submission) -> list[changes.Edit]:
    call, site = declared.calls[index], declared.site(index)
    words = [site.expand_values(word) for word in declared.words("srt::edit", index)]
    if plan.power and site.job.is_on("IS_AGENTIC"):
        # An agentic recipe does not list its concurrencies, but the producer needs them.
        words += ["--set", f"benchmark.concurrencies=[{','.join(_concurrencies(call))}]"]
    # The variants of an override file keep their names, if they have any.
    if submission.selector is None or any(recipe.get("name") is None for recipe in submission.recipes):
        words += ["--set-text", f"name={call.variables['RUNNER_NAME']}"]
    if excluded := call.variables.get("CLUSTER_EXCLUDE"):
        words += ["--set-text", f"sbatch_directives.exclude={excluded}"]
    return [*submission.edits, *changes.read_edits(words)]


def _read_recipe(
    plan: Plan, declared: Declared, index: int, submission: Submission, revision: Revision
) -> Recipe | None:
    """Return None for a recipe that lives in srt-slurm, unless a clone of that is at hand."""
    recipes = submission.recipes
    if read := declared.surroundings.clone:
        document, findings = read(revision, None if submission.source else submission.file)
        plan.findings += [
            one._replace(severity=UNCHECKED, rule="recipe-unread")
            if one.rule == "missing-recipe" and _may_supply(declared, index, submission.file)
            else one
            for one in findings
        ]
        recipes = select(document, submission.selector) if document else recipes
    return changes.only(recipes, submission.argument) if recipes else None


def _may_supply(declared: Declared, index: int, file: str) -> bool:
    """Say whether a step after the clone names the folder that the recipe is looked for in."""
    own = (steps.own_step(index, "", call) for call in declared.named("srt::after_clone", index))
    folder = re.compile(rf"(?<![\w/.-])(\./)?{re.escape(file.partition('/')[0])}(?![\w.-])")
    return any(folder.search(step.text) for step in own)


def _add_clone(plan: Plan, declared: Declared, index: int, srt: SrtJob) -> None:
    url, ref, commit, _ = srt.revision
    plan.add(index, "clone", "common::remove", srt.clone)
    plan.add(index, "clone", "git", "clone", url, srt.clone)
    plan.add(index, "clone", "cd", "--", srt.clone, via=IN_SHELL)
    plan.add(index, "clone", "git", "checkout", ref)
    if commit:
        plan.add(index, "clone", "srt::require_commit", ref, commit, via=IN_SHELL)
    for patch in srt.patches:
        plan.add(index, "clone", "srt::apply_patch", *patch)
    steps.add_own_steps(plan, declared, index, "srt::after_clone", "after-clone")
    plan.add(index, "recipe", "srt::write_files", via=IN_SHELL)


def _add_install(plan: Plan, declared: Declared, index: int, srt: SrtJob) -> None:
    variables = declared.calls[index].variables
    uv = {"UV_INSTALL_DIR": f"{declared.workspace}/.local/bin"}
    if folder := variables.get("UV_DIR"):
        places = {"UV_INSTALL_DIR": "bin", "UV_CACHE_DIR": "cache", "UV_PYTHON_INSTALL_DIR": "python"}
        uv = {name: f"{folder}/{place}" for name, place in places.items()}
    plan.export(index, **uv)
    plan.add(index, "install", "srt::find_uv", uv["UV_INSTALL_DIR"], via=IN_SHELL)
    venv = ".venv"
    if declared.named("srt::venv_outside_clone", index):
        venv = f"{declared.workspace}/.venv-srtctl"
        plan.add(index, "install", "common::remove", venv)
    plan.add(index, "install", "uv", "venv", *declared.words("srt::venv", index), venv)
    plan.add(index, "install", "srt::activate", os.path.join(srt.clone, venv), via=IN_SHELL)
    # Without --python, a UV_PYTHON in the environment would send it into that Python instead.
    plan.add(index, "install", "uv", "pip", "install", "-e", ".", "--python", f"{venv}/bin/python")
    plan.add(index, "install", "common::find_programs", "srtctl", via=IN_SHELL)
    targets = [make.arguments for make in declared.named("srt::make", index)] or [["setup"]]
    plan.add(index, "install", "make", *targets[-1], f"ARCH={variables['CLUSTER_ARCH']}")
    if venv != ".venv" or not srt.clone.startswith(f"{declared.workspace}/"):
        # The job would inherit it, and use the login node's Python on the compute nodes.
        plan.add(index, "install", "unset", "VIRTUAL_ENV", via=IN_SHELL)


def _add_acceptance(plan: Plan, declared: Declared, index: int, file: str) -> None:
    job = declared.site(index).job
    is_wanted = job.is_on("SYNTHETIC_ACCEPTANCE")
    script = (f"{declared.workspace}/{_ACCEPTANCE_SCRIPT}", file, job.get("FRAMEWORK"))
    plan.add(index, "recipe", "srt::inject_acceptance", "required" if is_wanted else "optional", *script)
    if is_wanted:
        plan.add(index, "recipe", "srt::check_recipe", via=IN_SHELL)


def _add_images(plan: Plan, declared: Declared, index: int) -> None:
    site, variables = declared.site(index), declared.calls[index].variables
    references = (
        variables["IMAGE"],
        variables.get("CLUSTER_NGINX_IMAGE"),
        plan.power and plan.power.exporter_image,
    )
    steps.add_caches(plan, declared, index)
    for reference in filter(None, references):
        images.add_image(plan, declared, index, images.find_image(site, reference))
    if plan.power:
        plan.add(index, "import", "common::at_exit", "power::copy_stamps", via=IN_SHELL)
        exporter = plan.images[-1].file
        unseen = [] if exporter and not site.is_node_local(exporter) else [UNHASHED]
        plan.add(index, "import", "power::write_stamps", variables["DCGM_EXPORTER_SQSH"], *unseen)


def _add_job(plan: Plan, declared: Declared, index: int, srt: SrtJob) -> None:
    call, job, submission = declared.calls[index], declared.site(index).job, srt.submission
    variables, outputs = call.variables, f"{srt.clone}/outputs"

    def add(stage: str, *words: str) -> None:
        plan.add(index, stage, *words, via=IN_SHELL)

    keep_logs = ("srt::keep_logs", outputs, *(["with-stamps"] if plan.power else []))
    model = (job.get("MODEL_PREFIX"), job.get("PRECISION"))
    tags = ",".join([call.arguments[0], *model, variables["SRT_WORKLOAD"], time.strftime("infmax-%Y%m%d")])
    add("submit", "results::ignore_existing", variables["INFMAX_WORKSPACE"], "-maxdepth", "1")
    add("submit", "common::at_exit", *keep_logs)
    plan.add(
        index,
        "submit",
        "srtctl",
        "apply",
        "-f",
        submission.argument,
        "--tags",
        tags,
        *srt.options,
        via=_SUBMIT,
    )
    if excluded := variables.get("CLUSTER_EXCLUDE"):
        add("submit", "srt::require_exclusion", outputs, excluded)
    add("run", "srt::follow", outputs)

    add("results", "cd", "--", declared.workspace)
    if variables["SRT_HAS_FIXED_RESULTS"]:
        add("results", "results::take_fixed_length")
    if not job.is_on("IS_MULTINODE"):
        add("results", "results::take_single")
    add("results", "results::take_evals")
    if job.is_on("IS_AGENTIC"):
        add("results", "results::take_agentic", variables["INFMAX_WORKSPACE"])
    add("results", "results::warn_if_none")
    add("results", *keep_logs)
    # An eval-only job measures nothing.
    power = None if job.is_on("EVAL_ONLY") else plan.power
    if power:
        is_required = recipe_checks.requires_power(submission, job)
        add("results", "power::judge", power.producer_commit, "required" if is_required else "optional")
    add("results", "slurm::require_success")
    for concurrency in _concurrencies(call) if power and job.is_on("IS_AGENTIC") else ():
        plan.add(index, "results", *_adapter(plan, declared, index, concurrency))
    steps.add_after_results(plan, declared, index)


def _adapter(plan: Plan, declared: Declared, index: int, concurrency: str) -> list[str]:
    """An agentic job's artifact goes to the workspace's own adapter."""
    assert plan.power
    job = declared.site(index).job
    options = {
        "--result-dir": f"LOGS/agentic/conc_{concurrency}",
        "--agg-result": f"{job.raw('RESULT_FILENAME') or 'RESULT'}_conc{concurrency}.json",
        "--power-dir": "LOGS/power",
        "--logs-root": "LOGS",
        "--expected-producer-sha": plan.power.producer_commit,
    }
    required = ["--require-power"] if job.is_on("REQUIRE_POWER") else []
    return [*_POWER_ADAPTER, *(word for pair in options.items() for word in pair), *required]
