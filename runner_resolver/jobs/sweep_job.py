"""One job of a sweep."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.jobs.generator import ROLES, SIZES
from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.rows import Row

_IN_VARIABLES = {
    *("image", "model", "model-prefix", "runner", "precision", "framework"),
    *("multinode", "disagg", "scenarios", "kv-p2p-transfer"),
    *("isl", "osl", "search-space", "spec-decoding", "kv-offloading", "conc-list", "conc-start", "conc-end"),
    *("additional-settings", "srt-recipe", "srt-recipe-dir", "power", "num-worker", "hardware"),
    *(key for key, *_ in SIZES),
}


class SweepJob(NamedTuple):
    """One job on one runner, as a benchmark or as an eval.

    It `stands_for` those concurrencies of its row that neither the config nor the launcher tells apart.
    """

    benchmark: Benchmark
    row: Row
    runner: str
    cluster: str
    is_eval: bool
    variables: dict[str, str]
    stands_for: tuple[str, ...] = ()
    unmodelled: frozenset[str] = frozenset()

    @property
    def subject(self) -> str:
        return f"{self.benchmark.name} on {self.cluster}"

    @property
    def line(self) -> int:
        return self.benchmark.document.line(*self.row.keys)

    def details(self) -> dict[Any, Any]:
        """Return what the master file says of the job besides its variables, and a workflow may pass on."""
        said = _unknown(self.benchmark.entry | self.row.point | self.row.fields)
        said |= {role: _unknown(said[role]) for role in ROLES if isinstance(said.get(role), dict)}
        if self.variables["CONC"]:
            said["concurrencies"] = " ".join(self.stands_for)
        return {key: value for key, value in said.items() if value != {}}


def _unknown(said: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in said.items() if key not in _IN_VARIABLES}
