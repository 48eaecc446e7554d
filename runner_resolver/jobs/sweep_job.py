"""One job of a sweep, and the variables that its workflow gives it."""

from __future__ import annotations

from typing import Any, NamedTuple

from runner_resolver.jobs.masters import Benchmark
from runner_resolver.jobs.row_keys import KEYS, ROLES
from runner_resolver.jobs.rows import Row, as_count
from runner_resolver.jobs.workflows import Workflow
from runner_resolver.record.names import NAMED_AFTER_RUNNER
from runner_resolver.record.workflow_file import as_text

_IN_VARIABLES = {key.name for key in KEYS if not key.is_detail}
_LENGTH_NAMES = {("1024", "1024"): "1k1k", ("8192", "1024"): "8k1k"}
_RESULT_ON_ONE_NODE = "tp{TP}-pp{PP_SIZE}-dcp{DCP_SIZE}-pcp{PCP_SIZE}-ep{EP_SIZE}-dpa{DP_ATTENTION}"
_RESULT_OF_ROLE = "tp{TP}-pp{PP_SIZE}-dcp{DCP_SIZE}-pcp{PCP_SIZE}-ep{EP}-dp{DP_ATTN}-nw{NUM_WORKERS}"


class SweepJob(NamedTuple):
    """A row at some of its concurrencies. It has no `runner` and `cluster` until it is placed `on` them.

    In `of_row`, None is a value that the row does not say enough for. A placed job `stands_for` those
    concurrencies of its row that neither the config nor the launcher tells apart.
    """

    benchmark: Benchmark
    row: Row
    concurrencies: tuple[str, ...]
    of_row: dict[str, str | None]
    workflow: Workflow
    variables: dict[str, str]
    runner: str = ""
    cluster: str = ""
    is_eval: bool = False
    stands_for: tuple[str, ...] = ()

    def on(self, runner: str = "", cluster: str = "", is_eval: bool = False) -> SweepJob:
        """Return this job with all the variables that the workflow sets there, but for its secrets."""
        own = self._own(is_eval)
        if runner:
            result = f"{self._result_name(own)}_{runner}"
            own |= {"RUNNER_NAME": runner, "RESULT_FILENAME": result, "RESULT_FILENAME_BASE": result}
        said = self._said()
        copied = {
            name: as_text(said.get(key, default))
            for name, (key, default) in self.workflow.inputs.items()
            if name not in NAMED_AFTER_RUNNER
        }
        variables = copied | own | self.workflow.constants | self.row.settings
        return self._replace(variables=variables, runner=runner, cluster=cluster, is_eval=is_eval)

    @property
    def subject(self) -> str:
        return f"{self.benchmark.name} on {self.cluster}"

    @property
    def line(self) -> int:
        return self.benchmark.document.line(*self.row.keys)

    @property
    def sizes(self) -> str:
        """Return its row's sizes in short, which is how people tell a config's rows apart."""
        said = self.of_row
        if not self.benchmark.is_multinode:
            return f"tp{said['TP']} ep{said['EP_SIZE']}"
        roles = [role.upper() for role in ROLES if said[f"{role.upper()}_NUM_WORKERS"] != "0"]
        return " + ".join(f"{said[f'{role}_NUM_WORKERS']} x tp{said[f'{role}_TP']}" for role in roles)

    @property
    def gaps(self) -> list[str]:
        """Return the variables for lack of which the real generator would refuse the row."""
        lacking = [name for name, value in self.of_row.items() if value is None]
        are_valid = self.concurrencies and all(map(as_count, self.concurrencies))
        return lacking if are_valid else [*lacking, "CONC"]

    @property
    def guesses(self) -> list[str]:
        """Return the variables that are left empty, since only GitHub can work out their expressions."""
        known = {*self._own(is_eval=False), *NAMED_AFTER_RUNNER, *self.row.settings}
        return [name for name, (key, _) in self.workflow.inputs.items() if not key and name not in known]

    @property
    def unexpanded(self) -> list[str]:
        """Return the row's settings in which the workflow's shell may replace a variable or a command."""
        return [name for name, value in self.row.settings.items() if "$" in value or "`" in value]

    @property
    def unmodelled(self) -> frozenset[str]:
        """Return the workflow's variables that the real generator may fill in a way that we do not know."""
        return frozenset(self.workflow.inputs).difference(self._own(is_eval=False), self.row.settings)

    def details(self) -> dict[Any, Any]:
        """Return what the master file says of the job besides its variables, and a workflow may pass on."""
        said = _details(self._said())
        said |= {role: _details(said[role]) for role in ROLES if isinstance(said.get(role), dict)}
        if self.variables["CONC"]:
            said["concurrencies"] = " ".join(self.stands_for)
        return {key: value for key, value in said.items() if value != {}}

    def _said(self) -> dict[Any, Any]:
        return self.benchmark.entry | self.row.point | self.row.fields

    def _own(self, is_eval: bool) -> dict[str, str]:
        own = {name: value or "" for name, value in self.of_row.items()}
        own |= dict.fromkeys(("EVAL_ONLY", "RUN_EVAL"), as_text(is_eval))
        own["CONC"] = "" if self.benchmark.has_one_job_per_row else "".join(self.concurrencies)
        own["EXP_NAME"] = self._experiment(own)
        if self.benchmark.is_multinode:
            own["CONC_LIST"] = " ".join(self.concurrencies)
            own["EVAL_CONC"] = max(self.concurrencies, key=as_count, default="") if is_eval else ""
        return own

    def _experiment(self, own: dict[str, str]) -> str:
        prefix, lengths = own["MODEL_PREFIX"], (own["ISL"], own["OSL"])
        if not self.benchmark.is_agentic:
            return f"{prefix}_{_LENGTH_NAMES.get(lengths, '_'.join(lengths))}"
        offloads = own["KV_OFFLOADING"] != "none"
        cache = f"_kv{own['KV_OFFLOADING']}-{own['KV_OFFLOAD_BACKEND']}" if offloads else ""
        if not self.benchmark.is_multinode:
            method = "" if own["SPEC_DECODING"] == "none" else f"_spec-{own['SPEC_DECODING']}"
            return f"{prefix}_tp{own['TP']}_conc{own['CONC']}{cache or '_kvnone'}{method}"
        for role in ROLES:
            sizes = _of_role(own, role)
            prefix += f"_{role[0]}{sizes['NUM_WORKERS']}x{sizes['TP']}"
            prefix += "" if sizes["EP"] == "1" else f"ep{sizes['EP']}"
            prefix += "dpa" if sizes["DP_ATTN"] == "true" else ""
        return f"{prefix}_conc{own['CONC']}{cache}"

    def _result_name(self, own: dict[str, str]) -> str:
        if self.benchmark.is_multinode:
            sizes = "_".join(f"{role}-{_RESULT_OF_ROLE.format_map(_of_role(own, role))}" for role in ROLES)
        else:
            sizes = _RESULT_ON_ONE_NODE.format_map(own)
        kind = f"disagg-{own['DISAGG']}_spec-{own['SPEC_DECODING']}_conc{'x'.join(self.concurrencies)}"
        return f"{own['EXP_NAME']}_{own['PRECISION']}_{own['FRAMEWORK']}_{sizes}_{kind}"


def _of_role(variables: dict[str, str], role: str) -> dict[str, str]:
    start = f"{role.upper()}_"
    return {name.removeprefix(start): value for name, value in variables.items() if name.startswith(start)}


def _details(said: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in said.items() if key not in _IN_VARIABLES}
