"""What the checkout's workflows set for every job, whatever its row says."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.recipe.document import Document

_ONE_NODE = ".github/workflows/benchmark-tmpl.yml"
_SEVERAL_NODES = ".github/workflows/benchmark-multinode-tmpl.yml"
WORKFLOWS = (_ONE_NODE, _SEVERAL_NODES)
# GitHub reads YAML 1.2, in which `on`, `no` and `1:30` are text.
_TYPED = re.compile(r"(?i)true|false|null|~|-?(?:0|[1-9]\d*)(?:\.\d+)?|")
_INPUT = re.compile(r"\$\{\{\s*inputs\.([\w-]+)\s*\}\}")
_SECRET = re.compile(r"\bsecrets\.|\bgithub\.token\b")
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
    document = Document(path, typed=_TYPED)
    constants, inputs, secrets = {}, {}, []
    for variable, value in _environment(document).items():
        if "${{" not in value:
            constants[variable] = value
        elif _SECRET.search(value):
            secrets.append(variable)
        else:
            key = found[1] if (found := _INPUT.fullmatch(value)) else ""
            default = _at(document.data, "on", "workflow_call", "inputs", key, "default")
            inputs[variable] = key, as_text(default)
    return Workflow(constants, inputs, tuple(secrets))


def without_constants(path: str) -> dict[Any, Any]:
    """Return what a workflow says besides the constants that its jobs get."""
    document = Document(path, typed=_TYPED)
    for scope in _scopes(document):
        holder = _at(document.data, *scope)
        if isinstance(block := holder.get("env"), dict):
            holder["env"] = {name: value for name, value in block.items() if "${{" in str(value)}
    return document.data


def as_text(value: Any) -> str:
    """Return what GitHub makes of a value in a variable."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else str(value)


def _scopes(document: Document) -> list[tuple[Any, ...]]:
    """Return the keys of the workflow, and of the job and the step that start the launcher."""
    scopes: list[tuple[Any, ...]] = [()]
    jobs = document.data.get("jobs")
    for job in jobs if isinstance(jobs, dict) else ():
        steps = _at(jobs, job, "steps")
        for number, step in enumerate(steps if isinstance(steps, list) else ()):
            if "runners/launch_" in str(_at(step, "run")):
                scopes += [("jobs", job), ("jobs", job, "steps", number)]
    return scopes


def _environment(document: Document) -> dict[str, str]:
    """The step's `env` beats its job's, which beats the workflow's."""
    found = {}
    for scope in _scopes(document):
        block = _at(document.data, *scope, "env") or {}
        if not isinstance(block, dict):
            raise InvalidFile(document.path, "env must be a mapping", document.line(*scope, "env"))
        for name, value in block.items():
            if isinstance(value, (dict, list)) or "=" in str(name) or "\0" in f"{name}{value}":
                line = document.line(*scope, "env", name)
                raise InvalidFile(document.path, f"{name} under env is not a variable with a text", line)
            found[str(name)] = as_text(value)
    return found


def _at(node: Any, *keys: Any) -> Any:
    try:
        for key in keys:
            node = node[key]
    except (LookupError, TypeError):
        return None
    return node
