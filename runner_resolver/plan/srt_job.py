"""The plan of a job that goes through srt-slurm."""

from __future__ import annotations

import os
import re
import time
from functools import partial
from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import InvalidFile, NoAnswer
from runner_resolver.lookup.job import Job
from runner_resolver.lookup.srtslurm import srtslurm
from runner_resolver.plan import checkpoint, questions, requirements, srt_recipe, steps
from runner_resolver.plan.context import Context
from runner_resolver.plan.plan import (
    IN_SHELL,
    ONCE,
    OPEN_ENDED,
    RETRIED,
    How,
    PlannedPower,
    Revision,
    SrtJob,
)
from runner_resolver.plan.script_job import TAKE_EVALS, WARN_IF_NONE
from runner_resolver.power.logs import UNHASHED
from runner_resolver.recipe import changes
from runner_resolver.recipe.report import OwnRevision
from runner_resolver.recipe.submitted import (
    Submission,
    find_submission,
    recipe_variable,
    resolve_lane,
    resolve_recipe,
    with_power,
)
from runner_resolver.recipe.variants import Recipe, select

# The commit of srt-slurm that a job gets in place of its launcher's branch.
PINNED_COMMIT = "RESOLVER_SRT_SLURM_COMMIT"
COMMIT = "[0-9a-f]{40}"
_SUBMIT = How(via=("srt::submit",), shows_itself=True)
_NO_PREFLIGHT = "--no-preflight"
_REMOVE = "common::remove"
_ACCEPTANCE_SCRIPT = "runners/inject_synthetic_acceptance.py"
_POWER_ADAPTER = ("python", "-m", "utils.agentic.aggregation.power_adapter")


def prepare(context: Context) -> None:
    launch, site, frameworks = context.launch, context.site, context.arguments
    job = site.job
    requirements.require_srt_job(job)
    if job.get("FRAMEWORK") not in frameworks:
        raise NoAnswer(f"multi-node jobs here use one of {' '.join(frameworks)}, not: {job.get('FRAMEWORK')}")
    submission = launch.submission = find_submission(site, launch.inputs.recipes)
    if os.path.isabs(submission.file):
        raise NoAnswer(f"{recipe_variable(site)} must be relative to the srt-slurm clone: {submission.file}")
    power = resolve_lane(site, submission)
    # Power comes first, since a power job may have another checkpoint.
    context.consulted = with_power(site, submission)
    context.export(resolve_recipe(submission) | power)
    questions.model(context)
    context.export({"CONFIG_FILE": submission.argument, "INFMAX_WORKSPACE": launch.workspace})


def use(context: Context) -> Revision:
    repository, ref, *commit = context.arguments
    url = repository if ":" in repository else f"https://github.com/{repository}.git"
    revision = Revision(url, ref, "".join(commit) or None, context.origin)
    context.plan.revisions.append(revision)
    return revision


def run(context: Context) -> None:
    """All that can be refused comes before the images, whose import may take a node."""
    plan, declared, variables, submission = (
        context.plan,
        context.declared,
        context.variables,
        context.launch.submission,
    )
    if submission is None:
        raise NoAnswer(f"{context.call.name} has no recipe")
    if submission.uses_power:
        plan.power = PlannedPower(variables["POWER_SRT_SLURM_PIN"], variables["DCGM_EXPORTER_IMAGE"])
    revision = _revision(context)
    clone = os.path.normpath(os.path.join(context.launch.workspace, declared.clone or "srt-slurm"))
    settings = _settings(context, clone)
    edits = _edits(context, submission)
    recipe = _read_recipe(context, submission, revision)
    submitted = recipe and changes.in_memory(recipe, edits)
    plan.slurm = srt_recipe.placement(settings, submitted)
    srt = plan.srt_slurm = SrtJob(
        revision=revision,
        patches=() if plan.power else declared.patches,
        clone=clone,
        options=_apply_options(context, submitted),
        submission=submission,
        edits=edits,
        changes=changes.values(edits, recipe),
        submitted=submitted,
        settings=settings,
        site=context.site,
    )
    if submitted:
        plan.report(*srt_recipe.check(submitted, submission, context.site, _own_revision(context, srt)))
        plan.report(*srt_recipe.check_setup_script(submitted, srt, partial(_may_exist, context, srt)))
    _require_own_outputs(srt)

    _add_clone(context, srt)
    checkpoint.add_step(context)
    _add_install(context, srt)
    if declared.has_synthetic_acceptance:
        _add_acceptance(context, submission.file)
    if "SRTSLURM_CONFIG" in variables:  # srtctl would take that file in place of ours.
        context.step("recipe", IN_SHELL, "unset", "SRTSLURM_CONFIG")
    context.step("recipe", ONCE, "srt::consult", submission.argument)
    _add_images(context)
    _add_job(context, srt)


def _revision(context: Context) -> Revision:
    recorded = context.variables.get(PINNED_COMMIT)
    if recorded and not re.fullmatch(COMMIT, recorded):
        raise NoAnswer(f"{PINNED_COMMIT} is not a whole commit: {recorded}")
    if power := context.plan.power:
        for patch in context.declared.patches:
            message = f"a power job runs its pinned producer unchanged, so this is not patched: {patch.file}"
            context.blame_launcher(rules.IDLE_CALL, message)
        pin = power.producer_commit
        if recorded and recorded != pin:
            raise NoAnswer(f"a power job runs its pinned producer, which is now {pin}, not: {recorded}")
        return Revision(context.variables["POWER_SRT_SLURM_URL"], pin, pin, context.origin)
    if context.declared.revision is None:
        raise NoAnswer(f"the launcher names no srt-slurm revision for: {context.plan.workload}")
    # The commit is not fetched by its name, since GitHub would also serve that of anybody's fork.
    revision = context.declared.revision
    return revision._replace(ref=recorded, commit=recorded) if recorded else revision


def _settings(context: Context, clone: str) -> dict[str, Any]:
    """Return srtslurm.yaml. As for a single-node job, a launcher may replace what the lookups told it."""
    own = {name: value for name, value in context.variables.items() if value != context.launch.told.get(name)}
    settings = srtslurm(context.site, clone, own.get("MODEL_PATH"))
    return settings | {f"default_{key}": own[name] for key, name in steps.PLACEMENT.items() if own.get(name)}


def _concurrencies(context: Context) -> list[str]:
    text = context.variables.get("CONC_LIST") or context.variables.get("CONC", "")
    if not re.fullmatch(" *[1-9][0-9]*( +[1-9][0-9]*)* *", text):
        raise NoAnswer(f"CONC_LIST is not a list of numbers: {text}")
    return text.split()


def _edits(context: Context, submission: Submission) -> list[changes.Edit]:
    site, variables = context.site, context.variables
    words = [site.expand_values(word) for word in context.declared.edits]
    if context.plan.power and site.job.is_on("IS_AGENTIC"):
        # An agentic recipe does not list its concurrencies, but the producer needs them.
        words += ["--set", f"benchmark.concurrencies=[{','.join(_concurrencies(context))}]"]
    # The variants of an override file keep their names, if they have any.
    if submission.selector is None or any(recipe.get("name") is None for recipe in submission.recipes):
        words += ["--set-text", f"name={variables['RUNNER_NAME']}"]
    edits = [*submission.edits, *changes.read_edits(words)]
    if excluded := variables.get("CLUSTER_EXCLUDE"):
        edits.append(changes.Edit("sbatch_directives.exclude", excluded, if_present=False, joins=True))
    return edits


def _apply_options(context: Context, recipe: Recipe | None) -> tuple[str, ...]:
    """srtctl's own preflight looks for the checkpoint on the login node, where a node-local one is not."""
    given, plan = context.declared.apply_options, context.plan
    paths = filter(None, (plan.model_path, checkpoint.path_of(plan, recipe)))
    is_unseen = any(map(context.site.is_node_local, paths))
    return (_NO_PREFLIGHT, *given) if is_unseen and _NO_PREFLIGHT not in given else given


def _read_recipe(context: Context, submission: Submission, revision: Revision) -> Recipe | None:
    """Return None for a recipe that lives in srt-slurm, unless a clone of that is at hand."""
    recipes = submission.recipes
    if clone := context.launch.inputs.clone:
        document, findings = clone.read(revision, None if submission.source else submission.file)
        for one in findings:
            if one.rule != rules.MISSING_RECIPE:
                context.plan.report(one)
            elif _may_supply(context, submission.file):
                context.plan.report(rules.RECIPE_UNREAD.found(one.message))
            else:
                context.plan.report(one._replace(values=submission.argument))
        recipes = select(document, submission.selector) if document else recipes
    return changes.only(recipes, submission.argument) if recipes else None


def _own_revision(context: Context, srt: SrtJob) -> OwnRevision | None:
    clone = context.launch.inputs.clone
    source = clone and clone.source(srt.revision)
    is_edited = bool(srt.patches or context.declared.after_clone)
    return OwnRevision(srt.revision.ref, source, is_edited) if source else None


def _may_supply(context: Context, file: str) -> bool:
    """Say whether a step after the clone names the folder that the recipe is looked for in."""
    folder = re.compile(rf"(?<![\w/.-])(\./)?{re.escape(file.partition('/')[0])}(?![\w.-])")
    return any(folder.search(step.text) for step in context.declared.after_clone)


def _may_exist(context: Context, srt: SrtJob, file: str) -> bool:
    """Say no only where a clone is at hand, its revision lacks the file, and the launcher cannot bring it."""
    clone = context.launch.inputs.clone
    if clone is None or context.declared.after_clone or any(file.startswith(path) for _, path in srt.patches):
        return True
    try:
        return all(finding.rule != rules.MISSING_RECIPE for finding in clone.read(srt.revision, file)[1])
    except InvalidFile:  # It is there, and is no YAML.
        return True


def _require_own_outputs(srt: SrtJob) -> None:
    """A launch removes the folder of outputs at its end, so it cannot follow the job into another one."""
    folder = srt_recipe.option(srt, "-o", "--output") or srt.settings.get("output_dir")
    if folder and os.path.normpath(os.path.join(srt.clone, str(folder))) != f"{srt.clone}/outputs":
        raise NoAnswer(
            "a launch takes its logs and results from the clone's outputs/, "
            f"so neither output_dir of srtslurm.yaml nor --output may move them to: {folder}"
        )


def _add_clone(context: Context, srt: SrtJob) -> None:
    url, ref, commit, _ = srt.revision
    context.step("clone", ONCE, _REMOVE, srt.clone)
    context.step("clone", RETRIED._replace(leaves=srt.clone), "git", "clone", url, srt.clone)
    context.step("clone", IN_SHELL, "cd", "--", srt.clone)
    context.step("clone", ONCE, "git", "checkout", ref)
    if commit:
        context.step("clone", IN_SHELL, "srt::require_commit", ref, commit)
    for patch in srt.patches:
        context.step("clone", ONCE, "srt::apply_patch", *patch)
    context.plan.steps += context.declared.after_clone
    context.step("recipe", IN_SHELL, srt_recipe.WRITE_FILES)


def _add_install(context: Context, srt: SrtJob) -> None:
    declared, variables, workspace = context.declared, context.variables, context.launch.workspace
    uv = {"UV_INSTALL_DIR": f"{workspace}/.local/bin"}
    if folder := variables.get("UV_DIR"):
        places = {"UV_INSTALL_DIR": "bin", "UV_CACHE_DIR": "cache", "UV_PYTHON_INSTALL_DIR": "python"}
        uv = {name: f"{folder}/{place}" for name, place in places.items()}
    context.export_for_job(**uv)
    context.step("install", IN_SHELL, "srt::find_uv", uv["UV_INSTALL_DIR"])
    venv = ".venv"
    if declared.has_venv_outside_clone:
        venv = f"{workspace}/.venv-srtctl"
        context.step("install", ONCE, _REMOVE, venv)
    context.step("install", RETRIED, "uv", "venv", *declared.venv_options, venv)
    context.step("install", IN_SHELL, "srt::activate", os.path.join(srt.clone, venv))
    # Without --python, a UV_PYTHON in the environment would send it into that Python instead.
    context.step("install", RETRIED, "uv", "pip", "install", "-e", ".", "--python", f"{venv}/bin/python")
    context.step("install", IN_SHELL, steps.FIND_PROGRAMS, "srtctl")
    make = ("make", *(declared.make_targets or [("setup",)])[-1], f"ARCH={variables['CLUSTER_ARCH']}")
    context.step("install", RETRIED, *make)
    context.step("install", RETRIED, "srt::require_nodes_uv", *make)
    if venv != ".venv" or not srt.clone.startswith(f"{workspace}/"):
        # The job would inherit it, and use the login node's Python on the compute nodes.
        context.step("install", IN_SHELL, "unset", "VIRTUAL_ENV")


def _add_acceptance(context: Context, file: str) -> None:
    job = context.site.job
    is_wanted = job.is_on("SYNTHETIC_ACCEPTANCE")
    script = (f"{context.launch.workspace}/{_ACCEPTANCE_SCRIPT}", file, job.get("FRAMEWORK"))
    context.step(
        "recipe", OPEN_ENDED, "srt::inject_acceptance", "required" if is_wanted else "optional", *script
    )
    if is_wanted:
        context.step("recipe", IN_SHELL, srt_recipe.CHECK_AGAIN)


def _add_images(context: Context) -> None:
    plan, site, variables = context.plan, context.site, context.variables
    exporter = plan.power and plan.power.exporter_image
    steps.add_caches(context)
    for reference in filter(None, (variables["IMAGE"], variables.get("CLUSTER_NGINX_IMAGE"), exporter)):
        steps.add_image(context, steps.find_image(site, reference))
    if plan.power:
        context.step("import", IN_SHELL, steps.AT_EXIT, "power::copy_stamps")
        file = plan.images[-1].file
        unseen = [] if file and not site.is_node_local(file) else [UNHASHED]
        context.step("import", ONCE, "power::write_stamps", variables["DCGM_EXPORTER_SQSH"], *unseen)


def _add_job(context: Context, srt: SrtJob) -> None:
    plan, declared, variables, job = context.plan, context.declared, context.variables, context.site.job
    outputs = f"{srt.clone}/outputs"

    def add(stage: str, *words: str) -> None:
        context.step(stage, IN_SHELL, *words)

    keep_logs = ("srt::keep_logs", outputs, *(["with-stamps"] if plan.power else []))
    tags = [context.arguments[0], job.get("MODEL_PREFIX"), job.get("PRECISION")]
    lengths = "x".join(variables.get(name, "") for name in ("ISL", "OSL"))
    tags += [declared.workload_tag or lengths, time.strftime("infmax-%Y%m%d")]
    apply = ("srtctl", "apply", "-f", srt.submission.argument, "--tags", ",".join(tags), *srt.options)
    add("submit", "results::ignore_existing", variables["INFMAX_WORKSPACE"], "-maxdepth", "1")
    add("submit", steps.AT_EXIT, *keep_logs)
    context.step("submit", _SUBMIT, *apply)
    if excluded := variables.get("CLUSTER_EXCLUDE"):
        add("submit", "srt::require_exclusion", outputs, excluded)
    add("run", "srt::follow", outputs)

    add("results", "cd", "--", context.launch.workspace)
    if not declared.skips_fixed_results:
        context.step("results", steps.GATHERS, "results::take_fixed_length")
    if not job.is_on("IS_MULTINODE"):
        context.step("results", steps.GATHERS, "results::take_single")
    context.step("results", steps.GATHERS, TAKE_EVALS)
    if job.is_on("IS_AGENTIC"):
        context.step("results", steps.GATHERS, "results::take_agentic", variables["INFMAX_WORKSPACE"])
    add("results", WARN_IF_NONE)
    add("results", *keep_logs)
    # An eval-only job measures nothing.
    power = None if job.is_on("EVAL_ONLY") else plan.power
    if power:
        is_required = srt_recipe.requires_power(srt.submission, job)
        add("results", "power::judge", power.producer_commit, "required" if is_required else "optional")
    add("results", steps.REQUIRE_SUCCESS)
    if power and job.is_on("IS_AGENTIC"):
        for concurrency in _concurrencies(context):
            context.step("results", OPEN_ENDED, *_adapter(job, power, concurrency))
    plan.steps += declared.after_results


def _adapter(job: Job, power: PlannedPower, concurrency: str) -> list[str]:
    """An agentic job's artifact goes to the workspace's own adapter."""
    options = {
        "--result-dir": f"LOGS/agentic/conc_{concurrency}",
        "--agg-result": f"{job.raw('RESULT_FILENAME') or 'RESULT'}_conc{concurrency}.json",
        "--power-dir": "LOGS/power",
        "--logs-root": "LOGS",
        "--expected-producer-sha": power.producer_commit,
    }
    required = ["--require-power"] if job.is_on("REQUIRE_POWER") else []
    return [*_POWER_ADAPTER, *(word for pair in options.items() for word in pair), *required]
