"""What the checkout's workflows set for every job, whatever its row says."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from runner_resolver.record.workflow_file import SECRET, WorkflowFile, as_text

_ONE_NODE = ".github/workflows/benchmark-tmpl.yml"
_SEVERAL_NODES = ".github/workflows/benchmark-multinode-tmpl.yml"
WORKFLOWS = (_ONE_NODE, _SEVERAL_NODES)
_INPUT = re.compile(r"\$\{\{\s*inputs\.([\w-]+)\s*\}\}")
_ON_ANY_NODES = {
    "RANDOM_RANGE_RATIO": "0.8",
    "SWEBENCH_USE_MODAL": "true",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONPYCACHEPREFIX": "/tmp/inferencex-pycache",
}
_ON_ONE_NODE = {
    "HF_HUB_CACHE": "/mnt/hf_hub_cache/",
    "RESULT_DIR": "/workspace/results",
    "AIPERF_FAILED_REQUEST_THRESHOLD": "0.10",
    "GITHUB_STEP_SUMMARY": "",
}


class Workflow(NamedTuple):
    """`inputs` has the variables that are computed: the input that each copies, if any, and its default."""

    constants: dict[str, str]
    inputs: dict[str, tuple[str, str]]
    secrets: tuple[str, ...]


def read_workflow(workspace: str | None, is_multinode: bool) -> Workflow:
    """A workspace without the workflow gets the values that InferenceX's is known to have."""
    path = os.path.normpath(os.path.join(workspace or "", _SEVERAL_NODES if is_multinode else _ONE_NODE))
    if workspace is None or not os.path.lexists(path):
        known = _ON_ANY_NODES if is_multinode else _ON_ANY_NODES | _ON_ONE_NODE
        return Workflow(known, {}, ("HF_TOKEN", "MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET"))
    file = WorkflowFile(path)
    constants, inputs, secrets = {}, {}, []
    for variable, value in file.environment().items():
        if "${{" not in value:
            constants[variable] = value
        elif SECRET.search(value):
            secrets.append(variable)
        else:
            key = found[1] if (found := _INPUT.fullmatch(value)) else ""
            default = file.at("on", "workflow_call", "inputs", key, "default")
            inputs[variable] = key, as_text(default)
    return Workflow(constants, inputs, tuple(secrets))


def without_constants(path: str) -> dict[Any, Any]:
    """Return what a workflow says besides the constants that its jobs get."""
    file = WorkflowFile(path)
    for scope in file.scopes():
        holder = file.at(*scope)
        if isinstance(block := holder.get("env"), dict):
            holder["env"] = {name: value for name, value in block.items() if "${{" in str(value)}
    return file.document.data
