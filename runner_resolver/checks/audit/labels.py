"""Compares each row with its recipe, in what does not stop a launch. recipe/labels.py has what does."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import Finding
from runner_resolver.checks.audit.baseline import lines_of
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.config.sections import Engine
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.lookup.job import Job
from runner_resolver.recipe.fields import concurrencies, convert, is_true
from runner_resolver.recipe.labels import Pool, has_known_size, layout_text, pools_of, total_gpus
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.roles import Role

_COMMIT = re.compile("[0-9a-f]{7,40}")


class _Said(NamedTuple):
    """What one side says, and the keys that lead to it."""

    value: object
    keys: Sequence[Any]


def check(checkout: Checkout, planned: Planned) -> Iterator[Finding]:
    """An eval publishes no throughput, and may have a recipe of its own, so only benchmarks count."""
    engines = checkout.config.engines()
    once = {
        (job.benchmark.document, job.row.keys, job.cluster): (job, plan)
        for job, plan in planned
        if not job.is_eval
    }
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for job, plan in once.values():
        name, verdicts = submitted(checkout, plan)
        for verdict in verdicts:
            for one in _Comparison(job, name, verdict).findings(engines, verdicts):
                alike[lines_of(one)].append(one)
    for first, *others in alike.values():
        lines = {one.line for one in others} - {first.line}
        more = f" (likewise on line {', '.join(map(str, sorted(filter(None, lines))))})" if lines else ""
        yield first._replace(message=first.message + more)


class _Comparison:
    def __init__(self, job: SweepJob, name: str, verdict: Verdict) -> None:
        self._job = job
        self._name = name
        self._verdict = verdict
        self._recipe = verdict.recipe
        self._roles = verdict.resources.roles if verdict.resources else []
        self._is_agentic = job.variables["IS_AGENTIC"] == "1"
        self._is_multinode = job.variables.get("IS_MULTINODE") == "true"

    def findings(self, engines: dict[str, Engine], variants: list[Verdict]) -> Iterator[Finding]:
        if not self._is_agentic:  # A replay takes its concurrency from the job.
            yield from self._concurrencies(variants)
        yield from self._router()
        pools = pools_of(Job(self._job.variables), self._roles)
        if self._roles and self._is_multinode:
            said = _Said(self._job.benchmark.disaggregated, (self._job.benchmark.key, "disagg"))
            yield from self._label("disagg", said, _Said(len(self._roles) > 1, _keys(self._roles[0])))
        if pools:
            yield from self._layout(pools)
        for backend in {role.backend for role in self._roles} - engines.keys():
            message = "'engines' in runners.yaml lacks it, so its flags were not compared with any row"
            yield rules.UNKNOWN_ENGINE.found(message, subject=backend)
        if self._roles and all(role.backend in engines for role in self._roles):
            yield from self._speculation(engines)
            for role in self._roles:
                yield from self._context(role, engines[role.backend])
            for pool, role in zip(pools, self._roles) if len(pools) == len(self._roles) else ():
                yield from self._parallelism(pool, role, engines[role.backend])

    def _concurrencies(self, variants: list[Verdict]) -> Iterator[Finding]:
        """A multi-node job is for all concurrencies of its row, and a single-node job for one of them."""
        runs = {number for variant in variants for number in concurrencies(variant.recipe)}
        words = self._job.variables.get("CONC_LIST" if self._is_multinode else "CONC", "").split()
        said = {convert(int, word) or 0 for word in words}
        if runs and (self._is_multinode or not said <= runs):
            row = _Said(sorted(said), (*self._job.row.keys, "conc-list"))
            yield from self._label("conc-list", row, _Said(sorted(runs), ("benchmark", "concurrencies")))

    def _router(self) -> Iterator[Finding]:
        """Only a Dynamo that srtctl installs has a version that the recipe knows."""
        job, resources = self._job, self._verdict.resources
        keys = (*job.row.keys, "router") if "router" in job.row.fields else (job.benchmark.key, "router")
        router = job.row.fields.get("router", job.benchmark.document.data[job.benchmark.key].get("router"))
        dynamo = self._recipe.get("dynamo") or {}
        source = next((key for key in ("hash", "wheel", "version") if dynamo.get(key)), None)
        is_installed = resources and resources.frontend == "dynamo" and is_true(dynamo.get("install", True))
        if not (source and is_installed and isinstance(router, dict)) or dynamo.get("top_of_tree"):
            return
        said, runs = (str(one).removeprefix("v") for one in (router.get("version"), dynamo[source]))
        if bool(_COMMIT.fullmatch(said)) != (source == "hash"):  # A commit may be that of the release.
            return
        if not (source == "hash" and (said.startswith(runs) or runs.startswith(said))):
            yield from self._label("router version", _Said(said, keys), _Said(runs, ("dynamo", source)))

    def _layout(self, pools: list[Pool]) -> Iterator[Finding]:
        """The same GPUs may be split into other workers."""
        roles = self._roles
        is_as_large = len(pools) == len(roles) and total_gpus(pools) == total_gpus(roles)
        if has_known_size(self._verdict) and is_as_large and not all(map(_is_same, pools, roles)):
            said = _Said(layout_text(pools), self._keys_of(pools[0]))
            yield from self._label("layout", said, _Said(layout_text(roles), _keys(roles[0])))

    def _speculation(self, engines: dict[str, Engine]) -> Iterator[Finding]:
        method = self._job.variables["SPEC_DECODING"]
        known = [(role, flags) for role in self._roles if (flags := engines[role.backend].speculation)]
        given = [flag for role, flags in known if (flag := self._flag(role, flags)).value]
        if known and bool(given) == (method == "none"):
            runs = (
                _Said("speculation", given[0].keys) if given else _Said("none", _keys(known[-1][0], "args"))
            )
            yield from self._label(
                "spec-decoding", _Said(method, (*self._job.row.keys, "spec-decoding")), runs
            )

    def _context(self, role: Role, engine: Engine) -> Iterator[Finding]:
        flag = self._flag(role, engine.context)
        limit = convert(int, flag.value) or 0
        isl, osl = (
            self._recipe.get("benchmark", key) or convert(int, self._job.row.point.get(key)) or 0
            for key in ("isl", "osl")
        )
        output = 1 if role.name == "prefill" else osl  # A prefill worker makes only the first token.
        if isl and 0 < limit < isl + output:
            need = f"{isl} + {output} = {isl + output} tokens {self._where(('benchmark', 'isl'))}"
            message = f"{flag.keys[-1]} is {limit}, but each {role.name} worker must hold {need}"
            path, line = self._recipe.document.path, self._recipe.line(*flag.keys)
            finding = rules.CONTEXT_LENGTH.found(message, path, line, self._name)
            yield finding._replace(values=f"{role.name} {limit} {isl + output}")

    def _parallelism(self, pool: Pool, role: Role, engine: Engine) -> Iterator[Finding]:
        if engine.expert_parallel and role.gpus:
            flag = self._flag(role, engine.expert_parallel)
            runs = flag._replace(value=_size(flag.value, role.gpus))
            yield from self._label("ep", _Said(pool.ep, (*self._keys_of(pool), "ep")), runs)
        if engine.dp_attention and role.gpus > 1:
            flag = self._flag(role, engine.dp_attention)
            runs = flag._replace(value=_size(flag.value, role.gpus) > 1)
            yield from self._label("dp-attn", _Said(pool.has_dp, (*self._keys_of(pool), "dp-attn")), runs)

    def _flag(self, role: Role, names: list[str]) -> _Said:
        """Return the first of these flags that the role sets."""
        keys = _keys(role, "args")
        spelt = {str(key).replace("_", "-"): key for key in self._recipe.get(*keys) or ()}
        for name in (name.replace("_", "-") for name in names):
            if name in role.engine:
                return _Said(role.engine[name], (*keys, spelt[name]))
        return _Said(None, keys)

    def _label(self, label: str, said: _Said, runs: _Said) -> Iterator[Finding]:
        """All rows of a config give one subject for each label, and so one warning."""
        if said.value != runs.value:
            shown = [str(one.value).lower() for one in (said, runs)]
            message = f"its {label} is {shown[0]}, but the recipe has {shown[1]} {self._where(runs.keys)}"
            finding = self._job.benchmark.finding(rules.ROW_LABEL, message, *said.keys)
            yield finding._replace(subject=f"{finding.subject} ({label})")

    def _keys_of(self, pool: Pool) -> tuple[Any, ...]:
        return (*self._job.row.keys, pool.role) if pool.role else self._job.row.keys

    def _where(self, keys: Sequence[Any]) -> str:
        return f"at {os.path.basename(self._recipe.document.path)}:{self._recipe.line(*keys)}"


def _is_same(pool: Pool, role: Role) -> bool:
    """A row may count each data-parallel rank as a worker."""
    return total_gpus([pool]) == total_gpus([role]) and (pool.workers == role.workers or pool.has_dp)


def _size(value: Any, whole: int) -> int:
    """A flag gives a parallel size as a number, or turns it on for the whole worker."""
    is_off = value is None or value == "none" or convert(bool, value) is False
    return convert(int, value) or (1 if is_off else whole)


def _keys(role: Role, setting: str = "workers") -> list[str]:
    return role.key(setting).split(".")
