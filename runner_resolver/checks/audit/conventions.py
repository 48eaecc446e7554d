"""Holds each job to the config's `conventions`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import UNCHECKED, Finding, Rule
from runner_resolver.checks.audit.occurrences import merged
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.config.sections import Convention
from runner_resolver.config.values import matches
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.spelling import respelt
from runner_resolver.scripts.reader import read
from runner_resolver.scripts.references import sourced_by


def check(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
    """A finding is about a script or a recipe, and is told once however many jobs have that."""
    conventions = checkout.config.conventions()
    seen: set[object] = set()
    of_scripts = []
    for job, plan in planned:
        for convention in conventions:
            rule = Rule(convention.name, convention.severity, convention.why)
            row = job.benchmark.document, job.row.keys, job.cluster, job.is_eval
            target = rule, job.benchmark.name, plan.script or row
            if plan.site is None or target in seen:
                continue
            try:
                if not plan.site.select([convention]):
                    continue
                seen.add(target)
                if plan.script:
                    found = _in_script(convention, rule, checkout.workspace, plan.script)
                    of_scripts += [(one, job.benchmark.name) for one in found]
                elif convention.recipe_lacks:
                    name, verdicts = submitted(checkout, plan)
                    for verdict in verdicts:
                        yield from _in_recipe(convention, rule, name, verdict)
            except ResolverError as error:
                yield job.benchmark.finding(rule, str(error), job.benchmark.key, severity=UNCHECKED)
    yield from (finding for finding, _ in merged(of_scripts))


def _in_script(convention: Convention, rule: Rule, workspace: str, script: str) -> Iterator[Finding]:
    """A library in another folder knows every option, so its text says nothing about this script."""
    path = os.path.normpath(os.path.join(workspace, script))
    if not (convention.script_has or convention.script_lacks):
        return
    if not os.path.isfile(path):  # The plan has a finding for that.
        return
    sourced = [one.target for one in sourced_by(script, workspace) if one.target and not one.is_missing]
    beside = [name for name in sourced if os.path.dirname(name) == os.path.dirname(script)]
    code = [
        (file, number, line)
        for file in (path, *(os.path.normpath(os.path.join(workspace, name)) for name in beside))
        for number, line in enumerate(read(file).code, 1)
    ]
    if convention.script_has and not any(text in line for text in convention.script_has for *_, line in code):
        message = f"it lacks {' or '.join(convention.script_has)}. {convention.why}"
        yield rule.found(message, path, 1, script)
    for text in convention.script_lacks:
        for file, number, line in code:
            if text in line:
                finding = rule.found(f"it has {text}. {convention.why}", file, number, script, values=text)
                yield finding._replace(former_values=text)


def _in_recipe(convention: Convention, rule: Rule, name: str, verdict: Verdict) -> Iterator[Finding]:
    recipe, resources = verdict.recipe, verdict.resources
    if not (resources and any(matches(one, resources.frontend) for one in convention.frontends)):
        return
    roles = [
        role for role in resources.roles if any(matches(one, role.backend) for one in convention.engines)
    ]
    for key in dict.fromkeys(
        key.replace("*", role.name) for key in convention.recipe_lacks for role in roles
    ):
        *above, last = respelt(recipe, key, None)[0].split(".")
        section = recipe.get(*above)
        for written, value in section.items() if isinstance(section, dict) else ():
            # srtctl takes a flag with hyphens or underscores, and does not pass one that is false.
            is_set = value is not None and not (value is False and ".args." in key)
            if is_set and str(written).replace("_", "-") == last.replace("_", "-"):
                message = f"it sets {'.'.join([*above, written])}. {convention.why}"
                path, line = recipe.document.path, recipe.line(*above, written)
                yield rule.found(message, path, line, name, values=key)
