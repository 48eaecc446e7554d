"""Which variables are a job's own: those that a record keeps, and those that may be taken from one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import decode, read_bytes
from runner_resolver.launch.workspace import Workspace
from runner_resolver.record.names import NAMED_AFTER_RUNNER
from runner_resolver.record.secrets import is_secret

_WORDS = """
    RUNNER_TYPE EXP_NAME RECIPE_FINGERPRINT MODEL_PREFIX FRAMEWORK PRECISION SPEC_DECODING DISAGG IS_MULTINODE
    ISL OSL MAX_MODEL_LEN RANDOM_RANGE_RATIO CONC DURATION SCENARIO_TYPE IS_AGENTIC TOTAL_CPU_DRAM_GB
    TP PP_SIZE DCP_SIZE PCP_SIZE EP_SIZE DP_ATTENTION GPU_COUNT GPUS_PER_NODE
    RUN_EVAL EVAL_ONLY EVAL_LIMIT SWEBENCH_GEN_MODE SWEBENCH_USE_MODAL REQUIRE_POWER POWER_PRODUCER_SHA
    KV_OFFLOADING KV_OFFLOAD_BACKEND KV_P2P_TRANSFER AIPERF_EXPERIMENTAL_FAST AIPERF_FAILED_REQUEST_THRESHOLD
    SYNTHETIC_ACCEPTANCE SYNTHETIC_ACCEPTANCE_LENGTH
"""
_OF_ROLE = "(PREFILL|DECODE)_((NUM_)?WORKERS|NODES|HARDWARE|TP|EP|DP_ATTN|(PP|DCP|PCP|MTP)_SIZE)"
# Neither a URL, nor a path that leaves its folder.
_RELATIVE = r"(?!.*(\.\.|//))\w[\w.+/:@#-]*"
# Names, and the form of their values. Scripts use these unquoted and in arithmetic, where text can be code.
_PLAIN = {
    "|".join([*_WORDS.split(), *NAMED_AFTER_RUNNER, _OF_ROLE]): r"\w[\w.+:-]*",
    "CONC_LIST|EVAL_CONC": "[0-9 ]+",
    "MODEL|IMAGE|SCENARIO_SUBDIR": _RELATIVE,
    "(EVAL_)?CONFIG_FILE|SRT_RECIPE": rf"{_RELATIVE}(\[[0-9]+\])?",
    "(ROUTER|KV_OFFLOAD_BACKEND)_METADATA": r'[\w\s{}":,.+/@#=-]+',
}
_ONLY_KEPT = ("HF_HUB_CACHE", "RESULT_DIR", "MODEL_PATH", "BENCH_SCRIPT_OVERRIDE")
# These are not taken even if a row of the workspace sets them.
_NEVER = (
    r"(BASH|LD_|RESOLVER|LAUNCHER_|GIT|PYTHON|UV_).*|.*(PATH|SCRIPT.*|COMMAND|CMD|URL)|ENV|HOME|SHELLOPTS"
)
# Parsing the master files would take seconds, and only the names matter.
_IN_ROW = r"""(?m)(?:^\s*- |[\[,] *)["']?([A-Z][A-Z0-9_]*)=([^\s"']*)"""
_IN_WORKFLOW = r"(?m)^ +([A-Z][A-Z0-9_]*): "


def own(variables: Mapping[str, str], workspace: str) -> dict[str, str]:
    """Return what a workflow or a row sets, without the secrets."""
    named = {name for name, _ in _settings(workspace)}.union(_ONLY_KEPT)
    for text in _texts(workspace, ".github/workflows/benchmark*-tmpl.yml"):
        named.update(re.findall(_IN_WORKFLOW, text))
    return {
        name: value
        for name, value in sorted(variables.items())
        if (name in named or form_of(name)) and not is_secret(name)
    }


def trusted(recorded: Mapping[str, object], workspace: str) -> dict[str, str]:
    """Return the known variables whose values are plain, and the settings that a row here has too."""
    settings = _settings(workspace)

    def is_trusted(name: str, value: str) -> bool:
        if (form := form_of(name)) and re.fullmatch(f"({form})?", value, re.ASCII):
            return True
        return (name, value) in settings and not re.fullmatch(_NEVER, name)

    return {name: one for name, one in recorded.items() if isinstance(one, str) and is_trusted(name, one)}


def form_of(name: str) -> str | None:
    return next((form for names, form in _PLAIN.items() if re.fullmatch(names, name)), None)


def _settings(workspace: str) -> set[tuple[str, str]]:
    return {pair for text in _texts(workspace, "configs/*-master.yaml") for pair in re.findall(_IN_ROW, text)}


def _texts(workspace: str, pattern: str) -> Iterator[str]:
    for path in Workspace(workspace).find(pattern):
        with suppress(InvalidFile):
            yield decode(read_bytes(path), path)
