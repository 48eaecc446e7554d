"""Checks a recipe against the cluster, the checkpoint and the image of the job that submits it."""

from __future__ import annotations

from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.errors import NoAnswer, alternatives, nearest
from runner_resolver.base.findings import Finding
from runner_resolver.config.sections import EXPORTER_ALIAS
from runner_resolver.lookup.lanes import require_lane, require_power
from runner_resolver.lookup.models import find_entry
from runner_resolver.lookup.scheduler import gpus_per_node
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import NGINX_ALIAS, container_aliases, model_aliases, setting
from runner_resolver.recipe.labels import check_labels
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.report import Report
from runner_resolver.recipe.telemetry import exporter_port, inherits_exporter, uses_power
from runner_resolver.recipe.variants import Recipe

# A fork may have other types, so only a slip in one of these is known to be wrong.
_BENCHMARKS = (
    "sa-bench custom agentic agentx aime gpqa gsm8k lm-eval longbenchv2 mmlu mooncake-router prefix-replay "
    "router sglang-bench trace-replay"
)


def check_against_job(verdict: Verdict, site: Site) -> list[Finding]:
    """What the job leaves unsaid is not checked: a cluster alone is enough for GPUs and the port."""
    recipe, report = verdict.recipe, Report(verdict.recipe)
    site = site.with_job(USES_DCGM_POWER=str(int(uses_power(recipe))))
    resources, has = verdict.resources, gpus_per_node(site)
    if has and resources and resources.gpus_per_node > has:
        message = f"gpus_per_node is {resources.gpus_per_node}, but the nodes of {site.cluster} have {has}"
        report.found(rules.GPUS_PER_NODE, "resources.gpus_per_node", message)
    nodes = resources.worker_nodes if resources else 0
    if nodes > 1 and not site.job.is_on("IS_MULTINODE"):
        message = f"its workers take {nodes} nodes, but the job is single-node: IS_MULTINODE is not true"
        report.found(rules.SINGLE_NODE, "resources" if recipe.schema == 1 else "roles", message)
    if site.job.get("MODEL_PREFIX"):
        _check_model(recipe, site, report)
    report.findings += check_labels(verdict, site)
    if site.job.get("IMAGE") and verdict.lacking:
        message = f"a fragment cannot be launched unless its launcher gives {', '.join(verdict.lacking)}"
        report.found(rules.FRAGMENT, "model", f"{message}; the launcher's edits must set them")
    _check_mounts(recipe, report)
    if not (verdict.lacking or site.job.is_on("EVAL_ONLY")):  # An eval alone runs no benchmark.
        _check_benchmark(recipe, report)
    if nodes > 1 and recipe.get("frontend", "enable_multiple_frontends") is not False:
        _check_nginx(recipe, site, report)
    if uses_power(recipe) and (port := inherited_exporter(recipe, site).get("port")):
        for item in [item for item in verdict.opened if port in item.ports][:1]:
            message = (
                f"port {port} of node {item.node} is both {item.owner} and the exporter of {site.cluster}"
            )
            report.found(rules.PORT_CLASH, item.key or "telemetry", message)
    return report.findings + check_power(recipe, site)


def inherited_exporter(recipe: Recipe, site: Site) -> dict[str, Any]:
    """Return the exporter that the recipe gets from the cluster's srtslurm.yaml, if it gets one."""
    exporter = setting(site, "default_gpu_exporter") if inherits_exporter(recipe) else None
    return exporter if isinstance(exporter, dict) else {}


def check_power(recipe: Recipe, site: Site) -> list[Finding]:
    """Refuse power outside a lane, or with another exporter than the cluster's."""
    if not uses_power(recipe):
        return []
    report = Report(recipe)
    try:
        if site.job.get("MODEL_PREFIX") or not site.facts.power:
            require_lane(site)
    except NoAnswer as error:
        report.found(rules.OUTSIDE_LANE, "telemetry", str(error))
        return report.findings
    report.findings += check_producer_schema(recipe, site)
    if inherited_exporter(recipe, site):
        return report.findings
    port = require_power(site).exporter_port
    if exporter_port(recipe) != port:
        message = f"the exporter's port is {exporter_port(recipe) or 'missing'}; {site.cluster} needs {port}"
        message += ", which `power enable` sets"
        report.found(rules.EXPORTER_PORT, "telemetry.dcgm_exporter.port", message)
    image = recipe.get("telemetry", "dcgm_exporter", "container_image")
    if isinstance(image, str) and image != EXPORTER_ALIAS:
        message = (
            f"the exporter {image!r} is not the alias {EXPORTER_ALIAS!r}, whose image the stamp describes"
        )
        report.found(rules.EXPORTER_IMAGE, "telemetry.dcgm_exporter.container_image", message)
    return report.findings


def check_producer_schema(recipe: Recipe, site: Site) -> list[Finding]:
    """It only warns, since the config's word may be stale and srtctl has the last one."""
    report, schema = Report(recipe), require_power(site).producer_schema
    if schema not in (None, recipe.schema):
        message = f"a power job runs on the producer of {site.cluster}, which reads schema {schema}"
        report.found(rules.PRODUCER_SCHEMA, "schema", f"{message}, so srtctl will refuse this recipe")
    return report.findings


def _check_model(recipe: Recipe, site: Site, report: Report) -> None:
    path = recipe.get("model", "path")
    entry = find_entry(site)
    names = model_aliases(site, entry)
    if not path or path in names or "$" in path or path.startswith("~"):  # srtctl expands those two.
        return
    if not path.startswith(("/", "hf:")):
        message = f"model.path {path!r} is no absolute path, hf: id or alias of {site.cluster}"
        report.found(rules.MODEL_ALIAS, "model.path", message + alternatives(path, names))
    elif names and entry and entry.candidates and path not in map(site.expand, entry.candidates):
        message = f"model.path is {path!r}, so the checkpoint behind the alias {names[0]!r} will not be used"
        report.found(rules.ALIAS_UNUSED, "model.path", message)


def _check_benchmark(recipe: Recipe, report: Report) -> None:
    """srtctl looks at the benchmark only once the servers are up."""
    kind, known = recipe.get("benchmark", "type"), _BENCHMARKS.split()
    if kind in (None, "manual"):
        message = f"benchmark.type is {kind or 'missing'}, so the job holds its nodes until the time limit"
    elif kind == "custom" and not recipe.get("benchmark", "command"):
        message = "a custom benchmark needs benchmark.command, so the job dies in its allocation"
    elif kind not in known and (meant := nearest(kind, known, cutoff=0.8)):
        message = f"benchmark.type {kind!r} should be {meant!r}, or the job dies in its allocation"
    else:
        return
    report.found(rules.BENCHMARK_TYPE, "benchmark.type", message)


def _check_mounts(recipe: Recipe, report: Report) -> None:
    for mount in recipe.get("extra_mount") or ():
        if isinstance(mount, str) and ":" not in mount:
            message = f"extra_mount has {mount!r}, and the job dies in its allocation without SOURCE:TARGET"
            report.found(rules.EXTRA_MOUNT, "extra_mount", message)


def _check_nginx(recipe: Recipe, site: Site, report: Report) -> None:
    image, own = recipe.get("frontend", "nginx_container"), site.text(site.facts.srtslurm.nginx_image)
    if (image or "").startswith(("/", ".")) or (own and image == NGINX_ALIAS):
        return
    if site.job.get("IMAGE") and image not in container_aliases(site):
        advice = f"write {NGINX_ALIAS}" + ("" if own else f", and give {site.cluster} an nginx-image")
        fault = f"{image!r} is no alias" if image else "is not set"
        message = f"frontend.nginx_container {fault}, so the job pulls nginx in its allocation"
        report.found(rules.NGINX, "frontend.nginx_container", f"{message}; {advice}")
