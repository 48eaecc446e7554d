"""Which of a shell's variables describe a job, and which of a record's may be believed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import decode, read_bytes
from runner_resolver.config.data import Config
from runner_resolver.config.values import Override, parts_of_kind
from runner_resolver.jobs import row_keys
from runner_resolver.jobs.masters import masters_in
from runner_resolver.jobs.rows import additional_settings
from runner_resolver.jobs.workflows import Workflow, read_workflow
from runner_resolver.recipe.document import Document
from runner_resolver.record.names import NAMED_AFTER_RUNNER
from runner_resolver.record.secrets import Secrets

# What the generator and the workflows work out, and the settings that the launchers know.
_DERIVED = """
    EXP_NAME RECIPE_FINGERPRINT MAX_MODEL_LEN RANDOM_RANGE_RATIO DURATION IS_AGENTIC SCENARIO_SUBDIR GPU_COUNT
    CONC_LIST EVAL_CONC RUN_EVAL EVAL_ONLY EVAL_LIMIT SWEBENCH_GEN_MODE SWEBENCH_USE_MODAL REQUIRE_POWER
    POWER_PRODUCER_SHA KV_OFFLOAD_BACKEND_METADATA AIPERF_EXPERIMENTAL_FAST AIPERF_FAILED_REQUEST_THRESHOLD
    CONFIG_FILE EVAL_CONFIG_FILE GPUS_PER_NODE SYNTHETIC_ACCEPTANCE SYNTHETIC_ACCEPTANCE_LENGTH
    PREFILL_WORKERS PREFILL_NODES PREFILL_MTP_SIZE DECODE_WORKERS DECODE_NODES DECODE_MTP_SIZE
"""
_KNOWN = {*row_keys.VARIABLES, *NAMED_AFTER_RUNNER, *_DERIVED.split()}
# An operator sets these, on purpose.
_OVERRIDES = ("HF_HUB_CACHE", "RESULT_DIR", "MODEL_PATH", "BENCH_SCRIPT_OVERRIDE", "SLURM_PARTITION")
# These say where a launch runs, and not what.
_OF_THE_RUN = "GITHUB_"

# The form of a plain value. Scripts use variables unquoted and in arithmetic, where other text can be code.
_WORD = r"\w[\w.+:-]*"
# Neither a URL, nor a path that leaves its folder.
_RELATIVE = r"(?!.*(\.\.|//))\w[\w.+/:@#-]*"
_FORMS = {
    **dict.fromkeys(("CONC_LIST", "EVAL_CONC"), "[0-9 ]+"),
    **dict.fromkeys(("MODEL", "IMAGE", "SCENARIO_SUBDIR"), _RELATIVE),
    **dict.fromkeys(("CONFIG_FILE", "EVAL_CONFIG_FILE", "SRT_RECIPE"), rf"{_RELATIVE}(\[[0-9]+\])?"),
    **dict.fromkeys(("ROUTER_METADATA", "KV_OFFLOAD_BACKEND_METADATA"), r'[\w\s{}":,.+/@#=-]+'),
}
# These choose the code that runs on the login node, so one row's value must not reach another row's job.
_LOADERS = r"(BASH|LD_|RESOLVER|LAUNCHER_|GIT|PYTHON).*|PATH|ENV|HOME|SHELLOPTS"


def of_job(environment: Mapping[str, str], workspace: str) -> dict[str, str]:
    """Return what a record keeps: all that the workflow or a row has set, but for the workflow's secrets."""
    names, secrets = {*_KNOWN, *_OVERRIDES}, Secrets(environment)
    with suppress(InvalidFile):
        workflow = _workflow(environment, workspace)
        names.update(name for name in (*workflow.constants, *workflow.inputs) if name not in secrets)
    names.update(_set_by_rows(environment.keys() - names, workspace))
    return {name: environment[name] for name in sorted(names & environment.keys()) if _tells_what(name)}


def without_other_jobs(shell: Mapping[str, str], workspace: str, config: Config) -> dict[str, str]:
    """Return a shell's variables, less those that an earlier job may have left in it.

    An operator's overrides stay, and the plan shows what they change.
    """
    names = {name for name in shell if name not in _OVERRIDES and not re.fullmatch(_LOADERS, name)}
    stale = (names & _KNOWN).union(_set_by_rows(names - _KNOWN, workspace))
    for cluster in config.clusters() if stale - _KNOWN else ():
        stale -= {override.variable for override in parts_of_kind(config.cluster(cluster), Override)}
    return {name: value for name, value in shell.items() if name not in stale}


def from_record(
    recorded: Mapping[str, object], shell: Mapping[str, str], workspace: str
) -> tuple[dict[str, str], list[str]]:
    """Return the variables of a recorded job, and the names of those whose value cannot be believed.

    A record is downloaded data. A value counts if it is plain, or if the shell or the workspace has it too.
    """
    workflow, secrets = _workflow(recorded, workspace), Secrets({**shell, "GITHUB_WORKSPACE": workspace})
    in_rows = _set_by_rows(recorded.keys() - _KNOWN, workspace)

    def believed(name: str, value: object) -> str | None:
        is_described = name in _KNOWN or name in workflow.inputs
        form = f"({_FORMS.get(name, _WORD)})?"
        if is_described and isinstance(value, str) and re.fullmatch(form, value, re.ASCII):
            return value
        of_rows = set() if re.fullmatch(_LOADERS, name) else in_rows.get(name, set())
        for values in ({shell.get(name)}, {workflow.constants.get(name)}, of_rows):
            # The record has hidden what looks like a secret.
            same = [one for one in values if one is not None and value in (one, secrets.hide_in(one, name))]
            if len(same) == 1:
                return same[0]
        return None

    found = {name: believed(name, value) for name, value in recorded.items() if _tells_what(name)}
    taken = {name: value for name, value in found.items() if value is not None}
    return workflow.constants | taken, [name for name in found if name not in taken]


def _tells_what(name: str) -> bool:
    return not name.startswith(_OF_THE_RUN)


def _workflow(variables: Mapping[str, object], workspace: str) -> Workflow:
    return read_workflow(workspace, variables.get("IS_MULTINODE") == "true")


def _set_by_rows(names: Collection[str], workspace: str) -> dict[str, set[str]]:
    """Return the values that rows give to any of these variables.

    Parsing a master file takes up to a second. Few jobs need that, since it must contain one of the names.
    """
    found = defaultdict(set)
    for path in masters_in(workspace):
        with suppress(InvalidFile):
            content = read_bytes(path)
            text = decode(content, path)
            if any(f"{name}=" in text and re.search(rf"\b{re.escape(name)}=", text) for name in names):
                for name, value, _ in additional_settings(Document(path, content).data):
                    found[name].add(value)
    return {name: values for name, values in found.items() if name in names}
