"""Compares each row, which labels the published result, with the recipe, which decides what runs."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from runner_resolver.base import rules
from runner_resolver.base.findings import WARNING, Finding, Rule
from runner_resolver.checks.audit.baseline import lines_of
from runner_resolver.checks.audit.recipes import submitted
from runner_resolver.config.sections import Engine
from runner_resolver.jobs.checkout import Checkout, Planned
from runner_resolver.jobs.sweep_job import SweepJob
from runner_resolver.recipe.fields import concurrencies, convert, is_true
from runner_resolver.recipe.preflight import Verdict
from runner_resolver.recipe.roles import Role

# The keys of a row whose product is a worker's GPUs, and the variables that hold them on a single node.
_SIZES = {"tp": "TP", "pp": "PP_SIZE", "pcp-size": "PCP_SIZE"}
_COMMIT = re.compile("[0-9a-f]{7,40}")


class _Said(NamedTuple):
    """What one side says, and the keys that lead to it."""

    value: object
    keys: Sequence[Any]


class _Pool(NamedTuple):
    """The workers of one role, as a row describes them."""

    keys: tuple[Any, ...]
    workers: int
    gpus: int
    ep: int
    has_dp: bool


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
        if not self._is_agentic:  # A replay takes its lengths from traces, and its concurrency from the job.
            yield from self._lengths()
            yield from self._concurrencies(variants)
        yield from self._router()
        pools = _pools(self._job)
        if self._roles and self._is_multinode:
            said = _Said(self._job.benchmark.disaggregated, (self._job.benchmark.key, "disagg"))
            yield from self._label("disagg", said, _Said(len(self._roles) > 1, _keys(self._roles[0])))
        if pools and self._roles:
            yield from self._gpus(pools)
        for backend in {role.backend for role in self._roles} - engines.keys():
            message = "'engines' in runners.yaml lacks it, so its flags were not compared with any row"
            yield rules.UNKNOWN_ENGINE.found(message, subject=backend)
        if self._roles and all(role.backend in engines for role in self._roles):
            yield from self._speculation(engines)
            for role in self._roles:
                yield from self._context(role, engines[role.backend])
            for pool, role in zip(pools, self._roles) if len(pools) == len(self._roles) else ():
                yield from self._parallelism(pool, role, engines[role.backend])

    def _lengths(self) -> Iterator[Finding]:
        point = self._job.row.keys[:-2]
        for key in ("isl", "osl"):
            said, runs = convert(int, self._job.row.point.get(key)), self._recipe.get("benchmark", key)
            if said and runs and said != runs:
                message = f"its result is labelled {key} {said}, but the recipe runs {runs}"
                sides = _Said(f"{key} {said}", (*point, key)), _Said(runs, ("benchmark", key))
                yield self._error(rules.SEQUENCE_LENGTH, message, *sides)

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

    def _gpus(self, pools: list[_Pool]) -> Iterator[Finding]:
        found = {finding.rule for finding in self._verdict.findings}
        if rules.GPUS_PER_NODE in found or not all(role.workers * role.gpus for role in self._roles):
            return  # The recipe leaves its size open, and has a finding that says so.
        # A multi-node result of fixed lengths takes its count from srtctl's name for its file.
        divides = self._is_agentic or not self._is_multinode
        if not divides:
            pools = [_with_all_ranks(pool, self._roles) for pool in pools]
        said = _Said(_total(pools), pools[0].keys)
        runs = _Said(_total(self._roles), _keys(self._roles[0]))
        truth = f"the recipe runs on {runs.value} ({_layout(self._roles)})"
        environment = self._recipe.get("benchmark", "env") or {}
        if self._is_agentic and self._is_multinode and not is_true(environment.get("IS_MULTINODE", True)):
            # The recipe has the result counted as a single node's, by variables that only it can set.
            divides = False
            own = math.prod(convert(int, environment.get(name)) or 1 for name in _SIZES.values())
            if own != runs.value:
                where = self._where(("benchmark", "env", "TP"))
                message = f"its throughput is divided by the {own} GPUs of benchmark.env {where}, but {truth}"
                yield self._error(rules.GPU_COUNT, message, said._replace(value=f"env {own}"), runs)
        if said.value != runs.value:
            effect = "its throughput is divided by" if divides else "its row describes"
            message = f"{effect} {said.value} GPUs ({_layout(pools)}), but {truth}"
            # An engine may leave some of its worker's GPUs alone, and then the row may be right.
            severity = WARNING if rules.PARALLEL_SIZE in found else ""
            yield self._error(rules.GPU_COUNT, message, said, runs, severity)
        elif len(pools) == len(self._roles) and not all(map(_is_same, pools, self._roles)):
            layouts = said._replace(value=_layout(pools)), runs._replace(value=_layout(self._roles))
            yield from self._label("layout", *layouts)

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

    def _parallelism(self, pool: _Pool, role: Role, engine: Engine) -> Iterator[Finding]:
        if engine.expert_parallel and role.gpus:
            flag = self._flag(role, engine.expert_parallel)
            runs = flag._replace(value=_size(flag.value, role.gpus))
            yield from self._label("ep", _Said(pool.ep, (*pool.keys, "ep")), runs)
        if engine.dp_attention and role.gpus > 1:
            flag = self._flag(role, engine.dp_attention)
            runs = flag._replace(value=_size(flag.value, role.gpus) > 1)
            yield from self._label("dp-attn", _Said(pool.has_dp, (*pool.keys, "dp-attn")), runs)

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

    def _error(self, rule: Rule, message: str, said: _Said, runs: _Said, severity: str = "") -> Finding:
        finding = self._job.benchmark.finding(rule, f"{message} {self._where(runs.keys)}", *said.keys)
        subject = f"{finding.subject} ({os.path.basename(self._name)})"
        finding = finding._replace(subject=subject, severity=severity or rule.severity)
        return finding._replace(values=f"{said.value} for {runs.value}")

    def _where(self, keys: Sequence[Any]) -> str:
        return f"at {os.path.basename(self._recipe.document.path)}:{self._recipe.line(*keys)}"


def _pools(job: SweepJob) -> list[_Pool]:
    """Return the roles that have workers. A row that does not give all their sizes has none."""
    row = job.row
    blocks = {
        (*row.keys, key): row.fields[key] for key in ("prefill", "decode", "worker") if key in row.fields
    }
    pools = []
    for keys, block in (blocks or {row.keys: row.fields}).items():
        if not (isinstance(block, dict) and "tp" in block):
            return []
        numbers = [convert(int, block.get(key, 1)) for key in ("num-worker", "ep", *_SIZES)]
        if None in numbers:
            return []
        workers, ep, *sizes = numbers
        pools.append(_Pool(keys, workers, math.prod(sizes), ep, is_true(block.get("dp-attn"))))
    return [pool for pool in pools if pool.workers]


def _with_all_ranks(pool: _Pool, roles: list[Role]) -> _Pool:
    """Where nothing is divided by it, a row may give the TP of one data-parallel rank, with the EP of all."""
    fits = pool.has_dp and any((pool.workers, pool.ep) == (role.workers, role.gpus) for role in roles)
    return pool._replace(gpus=max(pool.gpus, pool.ep)) if fits else pool


def _is_same(pool: _Pool, role: Role) -> bool:
    """A row may count each data-parallel rank as a worker."""
    return _total([pool]) == _total([role]) and (pool.workers == role.workers or pool.has_dp)


def _total(parts: Sequence[_Pool | Role]) -> int:
    return sum(part.workers * part.gpus for part in parts)


def _layout(parts: Sequence[_Pool | Role]) -> str:
    return " + ".join(f"{part.workers} x {part.gpus}" for part in parts)


def _size(value: Any, whole: int) -> int:
    """A flag gives a parallel size as a number, or turns it on for the whole worker."""
    is_off = value is None or value == "none" or convert(bool, value) is False
    return convert(int, value) or (1 if is_off else whole)


def _keys(role: Role, setting: str = "workers") -> list[str]:
    return role.key(setting).split(".")
