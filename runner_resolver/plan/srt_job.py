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
from runner_resolver.plan.moment import Moment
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


def prepare(moment: Moment) -> None:
    launch, site, frameworks = moment.launch, moment.site, moment.arguments
    job = site.job
    requirements.require_srt_job(job)
    if job.get("FRAMEWORK") not in frameworks:
        raise NoAnswer(f"multi-node jobs here use one of {' '.join(frameworks)}, not: {job.get('FRAMEWORK')}")
    submission = launch.submission = find_submission(site, launch.surroundings.recipes)
    if os.path.isabs(submission.file):
        raise NoAnswer(f"{recipe_variable(site)} must be relative to the srt-slurm clone: {submission.file}")
    power = resolve_lane(site, submission)
    # Power comes first, since a power job may have another checkpoint.
    moment.consulted = with_power(site, submission)
    moment.export(resolve_recipe(submission) | power)
    questions.model(moment)
    moment.export({"CONFIG_FILE": submission.argument, "INFMAX_WORKSPACE": launch.workspace})


def use(moment: Moment) -> Revision:
    repository, ref, *commit = moment.arguments
    url = repository if ":" in repository else f"https://github.com/{repository}.git"
    revision = Revision(url, ref, "".join(commit) or None, moment.origin)
    moment.plan.revisions.append(revision)
    return revision


def run(moment: Moment) -> None:
    """All that can be refused comes before the images, whose import may take a node."""
    plan, declared, variables, submission = (
        moment.plan,
        moment.declared,
        moment.variables,
        moment.launch.submission,
    )
    if submission is None:
        raise NoAnswer(f"{moment.call.name} has no recipe")
    if submission.uses_power:
        plan.power = PlannedPower(variables["POWER_SRT_SLURM_PIN"], variables["DCGM_EXPORTER_IMAGE"])
    revision = _revision(moment)
    clone = os.path.normpath(os.path.join(moment.launch.workspace, declared.clone or "srt-slurm"))
    settings = _settings(moment, clone)
    edits = _edits(moment, submission)
    recipe = _read_recipe(moment, submission, revision)
    submitted = recipe and changes.in_memory(recipe, edits)
    plan.slurm = srt_recipe.placement(settings, submitted)
    srt = plan.srt_slurm = SrtJob(
        revision=revision,
        patches=() if plan.power else declared.patches,
        clone=clone,
        options=_apply_options(moment, submitted),
        submission=submission,
        edits=edits,
        changes=changes.values(edits, recipe),
        submitted=submitted,
        settings=settings,
        site=moment.site,
    )
    if submitted:
        plan.report(*srt_recipe.check(submitted, submission, moment.site, _own_revision(moment, srt)))
        plan.report(*srt_recipe.check_setup_script(submitted, srt, partial(_may_exist, moment, srt)))
    _require_own_outputs(srt)

    _add_clone(moment, srt)
    checkpoint.add_step(moment)
    _add_install(moment, srt)
    if declared.has_synthetic_acceptance:
        _add_acceptance(moment, submission.file)
    if "SRTSLURM_CONFIG" in variables:  # srtctl would take that file in place of ours.
        moment.step("recipe", IN_SHELL, "unset", "SRTSLURM_CONFIG")
    moment.step("recipe", ONCE, "srt::consult", submission.argument)
    _add_images(moment)
    _add_job(moment, srt)


def _revision(moment: Moment) -> Revision:
    recorded = moment.variables.get(PINNED_COMMIT)
    if recorded and not re.fullmatch(COMMIT, recorded):
        raise NoAnswer(f"{PINNED_COMMIT} is not a whole commit: {recorded}")
    if power := moment.plan.power:
        for patch in moment.declared.patches:
            message = f"a power job runs its pinned producer unchanged, so this is not patched: {patch.file}"
            moment.blame_launcher(rules.IDLE_CALL, message)
        pin = power.producer_commit
        if recorded and recorded != pin:
            raise NoAnswer(f"a power job runs its pinned producer, which is now {pin}, not: {recorded}")
        return Revision(moment.variables["POWER_SRT_SLURM_URL"], pin, pin, moment.origin)
    if moment.declared.revision is None:
        raise NoAnswer(f"the launcher names no srt-slurm revision for: {moment.plan.workload}")
    # The commit is not fetched by its name, since GitHub would also serve that of anybody's fork.
    revision = moment.declared.revision
    return revision._replace(ref=recorded, commit=recorded) if recorded else revision


def _settings(moment: Moment, clone: str) -> dict[str, Any]:
    """Return srtslurm.yaml. As for a single-node job, a launcher may replace what the lookups told it."""
    own = {name: value for name, value in moment.variables.items() if value != moment.launch.told.get(name)}
    settings = srtslurm(moment.site, clone, own.get("MODEL_PATH"))
    return settings | {f"default_{key}": own[name] for key, name in steps.PLACEMENT.items() if own.get(name)}


def _concurrencies(moment: Moment) -> list[str]:
    text = moment.variables.get("CONC_LIST") or moment.variables.get("CONC", "")
    if not re.fullmatch(" *[1-9][0-9]*( +[1-9][0-9]*)* *", text):
        raise NoAnswer(f"CONC_LIST is not a list of numbers: {text}")
    return text.split()


def _edits(moment: Moment, submission: Submission) -> list[changes.Edit]:
    site, variables = moment.site, moment.variables
    words = [site.expand_values(word) for word in moment.declared.edits]
    if moment.plan.power and site.job.is_on("IS_AGENTIC"):
        # An agentic recipe does not list its concurrencies, but the producer needs them.
        words += ["--set", f"benchmark.concurrencies=[{','.join(_concurrencies(moment))}]"]
    # The variants of an override file keep their names, if they have any.
    if submission.selector is None or any(recipe.get("name") is None for recipe in submission.recipes):
        words += ["--set-text", f"name={variables['RUNNER_NAME']}"]
    edits = [*submission.edits, *changes.read_edits(words)]
    if excluded := variables.get("CLUSTER_EXCLUDE"):
        edits.append(changes.Edit("sbatch_directives.exclude", excluded, if_present=False, joins=True))
    return edits


def _apply_options(moment: Moment, recipe: Recipe | None) -> tuple[str, ...]:
    """srtctl's own preflight looks for the checkpoint on the login node, where a node-local one is not."""
    given, plan = moment.declared.apply_options, moment.plan
    paths = filter(None, (plan.model_path, checkpoint.path_of(plan, recipe)))
    is_unseen = any(map(moment.site.is_node_local, paths))
    return (_NO_PREFLIGHT, *given) if is_unseen and _NO_PREFLIGHT not in given else given


def _read_recipe(moment: Moment, submission: Submission, revision: Revision) -> Recipe | None:
    """Return None for a recipe that lives in srt-slurm, unless a clone of that is at hand."""
    recipes = submission.recipes
    if clone := moment.launch.surroundings.clone:
        document, findings = clone.read(revision, None if submission.source else submission.file)
        for one in findings:
            if one.rule != rules.MISSING_RECIPE:
                moment.plan.report(one)
            elif _may_supply(moment, submission.file):
                moment.plan.report(rules.RECIPE_UNREAD.found(one.message))
            else:
                moment.plan.report(one._replace(values=submission.argument))
        recipes = select(document, submission.selector) if document else recipes
    return changes.only(recipes, submission.argument) if recipes else None


def _own_revision(moment: Moment, srt: SrtJob) -> OwnRevision | None:
    clone = moment.launch.surroundings.clone
    source = clone and clone.source(srt.revision)
    is_edited = bool(srt.patches or moment.declared.after_clone)
    return OwnRevision(srt.revision.ref, source, is_edited) if source else None


def _may_supply(moment: Moment, file: str) -> bool:
    """Say whether a step after the clone names the folder that the recipe is looked for in."""
    folder = re.compile(rf"(?<![\w/.-])(\./)?{re.escape(file.partition('/')[0])}(?![\w.-])")
    return any(folder.search(step.text) for step in moment.declared.after_clone)


def _may_exist(moment: Moment, srt: SrtJob, file: str) -> bool:
    """Say no only where a clone is at hand, its revision lacks the file, and the launcher cannot bring it."""
    clone = moment.launch.surroundings.clone
    if clone is None or moment.declared.after_clone or any(file.startswith(path) for _, path in srt.patches):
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


def _add_clone(moment: Moment, srt: SrtJob) -> None:
    url, ref, commit, _ = srt.revision
    moment.step("clone", ONCE, _REMOVE, srt.clone)
    moment.step("clone", RETRIED._replace(leaves=srt.clone), "git", "clone", url, srt.clone)
    moment.step("clone", IN_SHELL, "cd", "--", srt.clone)
    moment.step("clone", ONCE, "git", "checkout", ref)
    if commit:
        moment.step("clone", IN_SHELL, "srt::require_commit", ref, commit)
    for patch in srt.patches:
        moment.step("clone", ONCE, "srt::apply_patch", *patch)
    moment.plan.steps += moment.declared.after_clone
    moment.step("recipe", IN_SHELL, srt_recipe.WRITE_FILES)


def _add_install(moment: Moment, srt: SrtJob) -> None:
    declared, variables, workspace = moment.declared, moment.variables, moment.launch.workspace
    uv = {"UV_INSTALL_DIR": f"{workspace}/.local/bin"}
    if folder := variables.get("UV_DIR"):
        places = {"UV_INSTALL_DIR": "bin", "UV_CACHE_DIR": "cache", "UV_PYTHON_INSTALL_DIR": "python"}
        uv = {name: f"{folder}/{place}" for name, place in places.items()}
    moment.export_for_job(**uv)
    moment.step("install", IN_SHELL, "srt::find_uv", uv["UV_INSTALL_DIR"])
    venv = ".venv"
    if declared.has_venv_outside_clone:
        venv = f"{workspace}/.venv-srtctl"
        moment.step("install", ONCE, _REMOVE, venv)
    moment.step("install", RETRIED, "uv", "venv", *declared.venv_options, venv)
    moment.step("install", IN_SHELL, "srt::activate", os.path.join(srt.clone, venv))
    # Without --python, a UV_PYTHON in the environment would send it into that Python instead.
    moment.step("install", RETRIED, "uv", "pip", "install", "-e", ".", "--python", f"{venv}/bin/python")
    moment.step("install", IN_SHELL, steps.FIND_PROGRAMS, "srtctl")
    make = ("make", *(declared.make_targets or [("setup",)])[-1], f"ARCH={variables['CLUSTER_ARCH']}")
    moment.step("install", RETRIED, *make)
    moment.step("install", RETRIED, "srt::require_nodes_uv", *make)
    if venv != ".venv" or not srt.clone.startswith(f"{workspace}/"):
        # The job would inherit it, and use the login node's Python on the compute nodes.
        moment.step("install", IN_SHELL, "unset", "VIRTUAL_ENV")


def _add_acceptance(moment: Moment, file: str) -> None:
    job = moment.site.job
    is_wanted = job.is_on("SYNTHETIC_ACCEPTANCE")
    script = (f"{moment.launch.workspace}/{_ACCEPTANCE_SCRIPT}", file, job.get("FRAMEWORK"))
    moment.step(
        "recipe", OPEN_ENDED, "srt::inject_acceptance", "required" if is_wanted else "optional", *script
    )
    if is_wanted:
        moment.step("recipe", IN_SHELL, srt_recipe.CHECK_AGAIN)


def _add_images(moment: Moment) -> None:
    plan, site, variables = moment.plan, moment.site, moment.variables
    exporter = plan.power and plan.power.exporter_image
    steps.add_caches(moment)
    for reference in filter(None, (variables["IMAGE"], variables.get("CLUSTER_NGINX_IMAGE"), exporter)):
        steps.add_image(moment, steps.find_image(site, reference))
    if plan.power:
        moment.step("import", IN_SHELL, steps.AT_EXIT, "power::copy_stamps")
        file = plan.images[-1].file
        unseen = [] if file and not site.is_node_local(file) else [UNHASHED]
        moment.step("import", ONCE, "power::write_stamps", variables["DCGM_EXPORTER_SQSH"], *unseen)


def _add_job(moment: Moment, srt: SrtJob) -> None:
    plan, declared, variables, job = moment.plan, moment.declared, moment.variables, moment.site.job
    outputs = f"{srt.clone}/outputs"

    def add(stage: str, *words: str) -> None:
        moment.step(stage, IN_SHELL, *words)

    keep_logs = ("srt::keep_logs", outputs, *(["with-stamps"] if plan.power else []))
    tags = [moment.arguments[0], job.get("MODEL_PREFIX"), job.get("PRECISION")]
    lengths = "x".join(variables.get(name, "") for name in ("ISL", "OSL"))
    tags += [declared.workload_tag or lengths, time.strftime("infmax-%Y%m%d")]
    apply = ("srtctl", "apply", "-f", srt.submission.argument, "--tags", ",".join(tags), *srt.options)
    add("submit", "results::ignore_existing", variables["INFMAX_WORKSPACE"], "-maxdepth", "1")
    add("submit", steps.AT_EXIT, *keep_logs)
    moment.step("submit", _SUBMIT, *apply)
    if excluded := variables.get("CLUSTER_EXCLUDE"):
        add("submit", "srt::require_exclusion", outputs, excluded)
    add("run", "srt::follow", outputs)

    add("results", "cd", "--", moment.launch.workspace)
    if not declared.skips_fixed_results:
        moment.step("results", steps.GATHERS, "results::take_fixed_length")
    if not job.is_on("IS_MULTINODE"):
        moment.step("results", steps.GATHERS, "results::take_single")
    moment.step("results", steps.GATHERS, TAKE_EVALS)
    if job.is_on("IS_AGENTIC"):
        moment.step("results", steps.GATHERS, "results::take_agentic", variables["INFMAX_WORKSPACE"])
    add("results", WARN_IF_NONE)
    add("results", *keep_logs)
    # An eval-only job measures nothing.
    power = None if job.is_on("EVAL_ONLY") else plan.power
    if power:
        is_required = srt_recipe.requires_power(srt.submission, job)
        add("results", "power::judge", power.producer_commit, "required" if is_required else "optional")
    add("results", steps.REQUIRE_SUCCESS)
    if power and job.is_on("IS_AGENTIC"):
        for concurrency in _concurrencies(moment):
            moment.step("results", OPEN_ENDED, *_adapter(job, power, concurrency))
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
