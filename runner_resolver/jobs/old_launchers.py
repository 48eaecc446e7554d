"""A launcher that is not on our library may have its own table of models, which the config lags behind."""

from __future__ import annotations

import re
from collections.abc import Sequence

from runner_resolver.base import rules
from runner_resolver.base.findings import WARNING, Finding
from runner_resolver.config.sections import DEFAULT
from runner_resolver.lookup.site import Site
from runner_resolver.plan.launchers import Launcher
from runner_resolver.recipe.variants import Recipe
from runner_resolver.scripts.reader import parse_cached

_ASKS_THE_CONFIG = re.compile(r"resolve_runner_model_config|resolver::load|resolver\.pyz")


def with_its_own_table(
    findings: list[Finding], launcher: Launcher, site: Site, recipes: Sequence[Recipe]
) -> list[Finding]:
    """Where the launcher names a model that the config lacks, the job may well run, but an entry is due."""
    code = "\n".join(parse_cached(launcher.text()).code)
    lacking = {rules.UNMAPPED_MODEL: "MODEL_PREFIX", rules.WRONG_CHECKPOINT: "MODEL_BASENAME"}
    refusal = next((one for one in findings if one.rule in lacking), None)
    if not refusal or _ASKS_THE_CONFIG.search(code):
        return findings
    if not any(_has_word(code, site.job.get(name)) for name in (lacking[refusal.rule], "MODEL_BASENAME")):
        return findings

    aliases = [str(recipe.get("model", "path")) for recipe in recipes]
    alias = next((one for one in aliases if not one.startswith("/") and _has_word(code, one)), None)
    message = f"only {launcher.name} maps its model; {_entry_to_add(site, code, alias)}"
    follow = (rules.MODEL_ALIAS,) if alias else ()
    others = [one for one in findings if one is not refusal and one.rule not in follow]
    due = refusal._replace(rule=rules.UNMAPPED_MODEL, message=message)
    return [*others, due._replace(severity=WARNING, former_severity=refusal.severity)]


def _entry_to_add(site: Site, code: str, alias: str | None) -> str:
    job, name = site.job, site.job.get("MODEL_BASENAME")
    if site.facts.checkpoints:
        keys = ["checkpoints", site.facts.label, name]
    else:
        keys = ["models", site.facts.label, DEFAULT, job.get("MODEL_PREFIX"), job.get("PRECISION")]
    path = re.search(rf"(?<![\w}}])/[\w./-]*/{re.escape(name)}(?![\w.-])", code)
    fields = [f"model-paths: {path[0] if path else 'its folder'}", f"hub-ids: {job.get('MODEL')}"]
    fields += [f"srt-slurm-model-prefix: {alias}"] if alias else []
    return f"in runners.yaml, add {' > '.join(keys)} with {', '.join(fields)}"


def _has_word(code: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w.-])", code))
