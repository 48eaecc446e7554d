"""Which recipes must have the power block, and the edit that gives it to them."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding, Rule
from runner_resolver.config.data import Config
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.rows import Row, additional_settings, read_rows
from runner_resolver.lookup.clusters import clusters_of_label
from runner_resolver.lookup.lanes import existing_lanes, find_lane, require_lane, require_power
from runner_resolver.lookup.models import find_entry
from runner_resolver.lookup.site import Site
from runner_resolver.lookup.srtslurm import model_aliases
from runner_resolver.recipe.against_job import check_producer_schema, inherited_exporter
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.edit import REMOVE, edit_all
from runner_resolver.recipe.preflight import preflight
from runner_resolver.recipe.spelling import engines
from runner_resolver.recipe.submitted import RECIPE_VARIABLES
from runner_resolver.recipe.telemetry import block_changes, exporter_port, uses_power
from runner_resolver.recipe.tree import RecipeTree
from runner_resolver.recipe.variants import BASE, Recipe, select

_FRAMEWORKS = {"sglang": "dynamo-sglang", "vllm": "dynamo-vllm", "trtllm": "dynamo-trt"}


class _Wanted(NamedTuple):
    """`inherits` says that the recipe leaves its exporter to the cluster's srtslurm.yaml, which names one."""

    recipe: Recipe
    port: int
    inherits: bool
    is_enrolled: bool

    def changes(self, recipe: Recipe) -> list[tuple[list[str], Any]]:
        return block_changes(recipe, None if self.inherits else self.port)


class Enrolment:
    """The recipes that must have power or may have it, each with its exporter's port.

    `unread` has what should have been read and could not be.
    """

    def __init__(self) -> None:
        self._wanted: dict[tuple[str, str | None], _Wanted] = {}
        self.findings: list[Finding] = []
        self.unread: list[Finding] = []
        self._judged: set[str] = set()
        self._outside: list[tuple[Recipe, str]] = []

    def enrolled(self) -> list[Recipe]:
        return [wanted.recipe for wanted in self._wanted.values() if wanted.is_enrolled]

    def add_benchmark(self, config: Config, benchmark: Benchmark, tree: RecipeTree) -> None:
        rows, unread = read_rows(config, benchmark)
        self.unread += unread
        named = _named_recipes(benchmark, rows)
        clusters = clusters_of_label(config, benchmark.label) if named else []
        if named and not clusters:
            message = f"its label {benchmark.label!r} reaches no cluster, so its recipes were not read"
            self.unread.append(_at(benchmark, (benchmark.key, "runner"), rules.UNDECLARED_LABEL, message))
        for cluster in clusters:
            site = benchmark.site(config, cluster)
            lane = find_lane(site)
            enrolled = bool(lane and lane.is_enrolled and benchmark.disaggregated)
            for (name, asks), keys in named.items():
                recipes = tree.recipes(name)
                if recipes is None and (asks or tree.is_workspaces(name)):
                    message = f"recipe is not in the workspace: {name}"
                    self.unread.append(_at(benchmark, keys, rules.MISSING_RECIPE, message))
                elif recipes is None and enrolled:
                    message = f"{name} is not in {tree.directory}, so it cannot have power"
                    self.findings.append(_at(benchmark, keys, rules.RECIPE_NOT_HERE, message))
                if asks and lane is None:
                    message = f"a row has power: true, but is in no lane of {cluster}; {existing_lanes(site)}"
                    self.findings.append(_at(benchmark, keys, rules.OUTSIDE_LANE, message, ERROR))
                for recipe in recipes or ():
                    if lane is None:
                        self._add_outside(recipe, f"{benchmark.name} is in no lane of {cluster}", site)
                    elif uses_power(recipe) or (enrolled and not asks):  # For `asks`, the launcher adds it.
                        self._want(recipe, site, enrolled)
                    if uses_power(recipe):
                        self._judged.add(os.path.realpath(recipe.document.path))

    def _add_outside(self, recipe: Recipe, reason: str, site: Site) -> None:
        self._outside.append((recipe, reason))
        if uses_power(recipe):
            self.findings.append(_outside_lane(recipe, f"{reason}; {existing_lanes(site)}"))

    def add_unnamed(self, tree: RecipeTree) -> None:
        """Find power in the recipes that no config names."""
        for path in tree.files():
            if os.path.realpath(path) in self._judged:
                continue
            document = tree.document(path)
            variants = [key for key in document.data if "override_" in str(key)]
            for selector in (variants or [BASE]) if BASE in document.data else [None]:
                for recipe in filter(uses_power, select(document, selector)):
                    self.findings.append(_outside_lane(recipe, "no config of these master files names it"))

    def add_recipe(self, recipe: Recipe, site: Site) -> None:
        """Enrol a recipe that the user named. What the job leaves unsaid is read from the recipe."""
        site = site.with_job(IS_MULTINODE="true", USES_DCGM_POWER="1", **_job_of(recipe, site))
        try:
            require_lane(site)
        except NoAnswer as error:
            raise NoAnswer(f"{recipe.name}: {error}") from None
        self._want(recipe, site, enrolled=True)

    def missing(self) -> list[Finding]:
        """Return a finding for each recipe that `edits` would change."""
        findings = []
        for wanted in self._wanted.values():
            recipe, port, inherits, _ = wanted
            if not uses_power(recipe):
                message = "it is enrolled in a power lane but lacks the block; `power enable` adds it"
                findings.append(_finding(recipe, rules.POWER_MISSING, message))
            elif exporter_port(recipe) != port and not inherits:
                message = f"the exporter's port is {exporter_port(recipe) or 'missing'}, but must be {port}"
                findings.append(_finding(recipe, rules.EXPORTER_PORT, message))
            elif keys := [".".join(keys) for keys, _ in wanted.changes(recipe)]:
                message = f"its block has no usable {', '.join(keys)}; `power enable` mends that"
                findings.append(_finding(recipe, rules.POWER_MISSING, message))
        return findings

    def edits(self) -> list[tuple[Document, Document]]:
        """Return each file that changes, before and after."""
        by_file = grouped((path, wanted) for (path, _), wanted in self._wanted.items())
        files: dict[str, tuple[Document, Document]] = {}
        for path, group in by_file.items():
            before = group[0].recipe.document
            _, after = files[path] = before, _with_blocks(before, group)
            for wanted in group if after is not before else ():
                self._warn_if_refused(*select(after, wanted.recipe.selector))
        for recipe, reason in self._outside:
            _, after = files.get(os.path.realpath(recipe.document.path), (None, recipe.document))
            if uses_power(*select(after, recipe.selector)):
                raise NoAnswer(f"{recipe.name} would get power too, but {reason}; give that its own recipe")
        return [(before, after) for before, after in files.values() if after is not before]

    def _warn_if_refused(self, recipe: Recipe) -> None:
        self.findings += [
            finding._replace(severity=WARNING, message=f"preflight will refuse it: {finding.message}")
            for finding in preflight(recipe).findings
            # The launcher gives an agentic job its concurrencies.
            if (finding.severity, finding.rule) == (ERROR, rules.TELEMETRY)
            and not (_is_agentic(recipe) and "concurrencies" in finding.message)
        ]

    def _want(self, recipe: Recipe, site: Site, enrolled: bool) -> None:
        port = require_power(site).exporter_port
        key = os.path.realpath(recipe.document.path), recipe.selector
        if key not in self._wanted:
            self.findings += check_producer_schema(recipe, site)
        inherits = bool(inherited_exporter(recipe, site.with_job(USES_DCGM_POWER="1")))
        first = self._wanted.get(key) or _Wanted(recipe, port, inherits, enrolled)
        inherits = inherits and first.inherits
        self._wanted[key] = first._replace(inherits=inherits, is_enrolled=enrolled or first.is_enrolled)
        if first.port != port and not inherits:
            message = f"it runs on clusters with the exporter ports {first.port} and {port}"
            self.findings.append(_finding(recipe, rules.EXPORTER_PORT, message))


def _named_recipes(benchmark: Benchmark, rows: list[Row]) -> dict[tuple[str, bool], tuple[Any, ...]]:
    """Map each recipe, and whether its row asks for power by itself, to the keys of its first place."""
    named: dict[tuple[str, bool], tuple[Any, ...]] = {}
    for row in rows:
        if name := row.settings.get("SRT_RECIPE"):
            named.setdefault((name, row.settings.get("USES_DCGM_POWER") == "1"), row.keys)
    top = (benchmark.key, "scenarios", benchmark.scenario)
    for variable, name, keys in additional_settings(benchmark.points, top):
        if name and variable in RECIPE_VARIABLES and (name, True) not in named:
            named.setdefault((name, False), keys)
    return named


def _at(
    benchmark: Benchmark, keys: tuple[Any, ...], rule: Rule, message: str, severity: str = UNCHECKED
) -> Finding:
    return benchmark.finding(rule, message, *keys, severity=severity)


def _finding(recipe: Recipe, rule: Rule, message: str) -> Finding:
    return rule.found(message, recipe.document.path, recipe.line("telemetry"), recipe.selector or "")


def _outside_lane(recipe: Recipe, reason: str) -> Finding:
    return _finding(recipe, rules.OUTSIDE_LANE, f"it has power, but {reason}")


def _with_blocks(document: Document, wanted: list[_Wanted]) -> Document:
    """The base comes first, since the variants inherit its block. Those of a zip group share one.

    A key that is removed is one that the schema lacks, so it goes from the base too.
    """
    for is_base in (True, False):
        changes = {
            (*block, "telemetry", *keys): value
            for one in wanted
            if (one.recipe.selector == BASE) == is_base
            for keys, value in one.changes(*select(document, one.recipe.selector))
            for block in {one.recipe.block, *([(BASE,)] if one.recipe.selector and value is REMOVE else ())}
        }
        document = edit_all(document, list(changes.items()))
    return document


def _is_agentic(recipe: Recipe) -> bool:
    return bool(recipe.get("benchmark", "type") == "custom")


def _job_of(recipe: Recipe, site: Site) -> dict[str, str]:
    read = {
        "FRAMEWORK": _FRAMEWORKS.get(engines(recipe)[0], ""),
        "PRECISION": str(recipe.get("model", "precision") or ""),
        "IS_AGENTIC": str(int(_is_agentic(recipe))),
    }
    values = {name: site.job.get(name) or value for name, value in read.items()}
    if not site.facts.power or site.job.get("MODEL_PREFIX"):
        return values
    path = recipe.get("model", "path")
    found = []
    for prefix in sorted({entry.prefix for entry in site.facts.model_entries()}):
        trial = site.with_job(
            **values, MODEL_PREFIX=prefix, MODEL=site.job.get("MODEL") or "?", IS_MULTINODE="true"
        )
        if all(values.values()) and path in model_aliases(trial, find_entry(trial)):
            found.append(prefix)
    if len(found) != 1:
        raise UsageError(
            f"{recipe.name}: its model.path does not tell which model of {site.cluster} it is for; "
            f"pass --model-prefix, and --precision and --framework if need be; {existing_lanes(site)}"
        )
    return {**values, "MODEL_PREFIX": found[0]}
