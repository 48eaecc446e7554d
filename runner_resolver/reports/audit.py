"""Checks every benchmark config against every cluster that its label reaches."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from runner_resolver.config.data import CLUSTER, Config, dotted, lane_entries, listed, model_entries
from runner_resolver.config.patterns import matches
from runner_resolver.errors import InvalidFile, ResolverError, did_you_mean
from runner_resolver.findings import ERROR, UNCHECKED, WARNING, Finding, Progress
from runner_resolver.lookup.clusters import all_runners, clusters_of_label, clusters_of_runner, runner_prefix
from runner_resolver.lookup.lanes import select_lane
from runner_resolver.lookup.models import find_entry, needs_checkpoint, resolve_model
from runner_resolver.lookup.site import Site
from runner_resolver.srt.against_job import check_against_job
from runner_resolver.srt.masters import Benchmark
from runner_resolver.srt.preflight import Verdict, preflight
from runner_resolver.srt.telemetry import uses_power
from runner_resolver.srt.tree import RecipeTree

if TYPE_CHECKING:
    from runner_resolver.config.data import KeyPath


def audit(
    config: Config, benchmarks: list[Benchmark], tree: RecipeTree, launchers: str, progress: Progress
) -> list[Finding]:
    """Return the findings, errors first. A rule and a subject together name one of them."""
    run = _Audit(config, tree)
    for done, benchmark in enumerate(benchmarks):
        run.check(benchmark)
        progress(done, len(benchmarks))
    findings = [*run.findings, *_launchers(config, launchers), *_inventory(config), *run.unused()]
    order = (ERROR, WARNING, UNCHECKED)
    return sorted(dict.fromkeys(findings), key=lambda finding: (order.index(finding.severity), finding.rule))


def baseline_line(finding: Finding) -> str:
    """Return how a baseline file names a finding: without its line or its wording, which change."""
    return " ".join(f"{finding.severity}: {finding.rule}: {finding.subject}".split())


class _Audit:
    def __init__(self, config: Config, tree: RecipeTree) -> None:
        self.config = config
        self.tree = tree
        self.findings: list[Finding] = []
        self._plans: dict[str, list[Verdict] | None] = {}
        self._used: set[KeyPath] = set()

    def check(self, benchmark: Benchmark) -> None:
        label, labels = benchmark.label, self.config.section("labels")
        if label not in labels:
            named = clusters_of_label(self.config, label)
            hint = f"; it is checked against {named[0]}" if named else did_you_mean(label, labels)
            message = f"its runner label {label!r} is not under 'labels'{hint}"
            self._add(benchmark, ERROR, "undeclared-label", benchmark.name, message, "runner")
        plans = {config_file: self._preflight(config_file) for config_file in benchmark.recipes}
        if absent := [config_file for config_file, found in plans.items() if found is None]:
            message = f"{len(absent)} of its {len(plans)} recipes are not in the folder, such as {absent[0]}"
            self._add(
                benchmark,
                UNCHECKED,
                "recipe-not-here",
                benchmark.name,
                message,
                *benchmark.recipes[absent[0]][1:],
            )

        power = {uses_power(plan.recipe) for found in plans.values() for plan in found or ()}
        if absent or not power:
            power.add(False)
        sites = [benchmark.site(self.config, cluster) for cluster in clusters_of_label(self.config, label)]
        for site in sites:
            subject = f"{benchmark.name} on {site.cluster}"
            try:
                if lane := select_lane(site):
                    self._used.add(lane[1])
                for is_on in sorted(power) if _must_be_mapped(site, sites) else ():
                    self._check_model(benchmark, site.with_job(USES_DCGM_POWER=str(int(is_on))), subject)
                for config_file, found in plans.items():
                    for finding in (
                        finding for plan in found or () for finding in check_against_job(plan, site)
                    ):
                        # At submission a warning must do, but here there is time to mend it.
                        severity = ERROR if finding.rule == "container" else finding.severity
                        name = os.path.basename(config_file)
                        self.findings.append(
                            finding._replace(severity=severity, subject=f"{subject} ({name})")
                        )
            except ResolverError as error:
                self._add(benchmark, ERROR, "unmapped-model", subject, str(error), "model-prefix")

    def unused(self) -> Iterator[Finding]:
        for cluster in self.config.clusters():
            for _, where in (*model_entries(self.config, cluster), *lane_entries(self.config, cluster)):
                if where not in self._used:
                    subject = f"{cluster} {dotted(where[2:])}"
                    yield _in_config(
                        self.config, WARNING, "unused-entry", subject, "no config resolves to it", where
                    )

    def _add(
        self, benchmark: Benchmark, severity: str, rule: str, subject: str, message: str, *keys: object
    ) -> None:
        line = benchmark.document.line(benchmark.name, *keys)
        self.findings.append(Finding(severity, rule, message, benchmark.document.path, line, subject))

    def _preflight(self, config_file: str) -> list[Verdict] | None:
        """Only a power job's revision is known, so only that is held to the pinned producer's rules."""
        if config_file not in self._plans:
            try:
                recipes = self.tree.recipes(config_file)
            except InvalidFile as error:
                self.findings.append(
                    Finding(ERROR, "unreadable", error.problem, error.path, error.line, config_file)
                )
                recipes = []
            plans = [preflight(recipe, any_revision=not uses_power(recipe)) for recipe in recipes or ()]
            self.findings += [
                finding._replace(subject=config_file) for plan in plans for finding in plan.findings
            ]
            self._plans[config_file] = None if recipes is None else plans
        return self._plans[config_file]

    def _check_model(self, benchmark: Benchmark, site: Site, subject: str) -> None:
        path, model = str(resolve_model(site)["MODEL_PATH"]), site.job.get("MODEL")
        entry, where = find_entry(site) or ({}, ())
        self._used.add(where)
        if "hub-ids" in entry:
            holds = listed(entry["hub-ids"])
            agrees, reason = (
                any(matches(known, model) for known in holds),
                f"which holds {' or '.join(holds)}",
            )
        else:
            agrees = path.rstrip("/").rpartition("/")[2].lower() == model.rpartition("/")[2].lower()
            reason = "whose name differs; if it is that model, say so in the entry's hub-ids"
        if not agrees:
            entry_at = f"{os.path.basename(self.config.origin)}:{self.config.line(where)}"
            message = f"its model is {model}, but it gets {path} ({entry_at}), {reason}"
            self._add(benchmark, ERROR, "wrong-checkpoint", subject, message, "model")


def _must_be_mapped(site: Site, reached: list[Site]) -> bool:
    """What one cluster of a label maps, another must map too, unless it can download it."""
    downloads = not site.job.is_on("IS_MULTINODE") and "hf-cache-dir" in site.fields("paths")
    return needs_checkpoint(site) or (not downloads and any(map(needs_checkpoint, reached)))


def _in_config(
    config: Config, severity: str, rule: str, subject: str, message: str, where: KeyPath
) -> Finding:
    return Finding(severity, rule, message, config.origin, config.line(where), subject)


def _first_label(config: Config, runner: str) -> KeyPath:
    labels = config.section("labels").items()
    return next(("labels", label, members.index(runner)) for label, members in labels if runner in members)


def _by_prefix(runners: list[str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for runner in runners:
        grouped[runner_prefix(runner)].append(runner)
    return grouped


def _launchers(config: Config, directory: str) -> Iterator[Finding]:
    if not os.path.isdir(directory):
        yield Finding(
            UNCHECKED, "launchers-not-here", "not a directory; pass --launchers", directory, None, "launchers"
        )
        return
    names = (name for name in os.listdir(directory) if matches("launch_*.sh", name))
    present = {name.removeprefix("launch_").removesuffix(".sh"): name for name in sorted(names)}
    runners = _by_prefix(all_runners(config))
    for prefix, members in runners.items():
        if prefix not in present:
            message = f"there is no launch_{prefix}.sh for {', '.join(members)}"
            yield _in_config(config, ERROR, "no-launcher", prefix, message, _first_label(config, members[0]))
    for prefix, name in present.items():
        if prefix not in runners:
            path = os.path.join(directory, name)
            yield Finding(WARNING, "no-runner", "no label has a runner for this launcher", path, 1, prefix)


def _inventory(config: Config) -> Iterator[Finding]:
    labels = config.section("labels")
    labelled = {
        runner for label, members in labels.items() if label.startswith(CLUSTER) for runner in members
    }
    for prefix, members in _by_prefix([name for name in all_runners(config) if name not in labelled]).items():
        severity = WARNING if len(clusters_of_runner(config, members[0])) == 1 else ERROR
        message = f"no cluster: label has {', '.join(members)}" + (
            ", so they find no cluster" * (severity == ERROR)
        )
        yield _in_config(
            config, severity, "no-cluster-label", prefix, message, _first_label(config, members[0])
        )
    for label in labels:
        if label.startswith(CLUSTER) and label not in config.section("hardware"):
            yield _in_config(
                config, WARNING, "no-hardware", label, "it has no entry under 'hardware'", ("labels", label)
            )
