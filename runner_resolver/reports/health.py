"""The checks that `doctor` makes on one machine. Each returns a state and a text.

`doctor` sends this file to compute nodes: it may import the standard library only.
"""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from http.client import HTTPConnection, HTTPException
from typing import Any

OK, ABSENT, WARNING, ERROR = "ok", "absent", "warning", "error"
# An import needs room for the largest container image twice.
LOW_SPACE_GIB = 50
_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "tiktoken.model", "vocab.json")
_MAX_METRICS_BYTES = 16 * 1024 * 1024
_READING = re.compile(r"^DCGM_FI_DEV_POWER_USAGE\{(.*)\}[ \t]+(\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def run(check: Sequence[Any]) -> tuple[str, str]:
    """Run one check, given as its name and its arguments."""
    try:
        return _CHECKS[check[0]](*check[1:])
    except OSError as error:
        return ERROR, f"{error.filename or check[1]}: {error.strerror or error}"


def _directory(path: str, writable: bool, created: bool) -> tuple[str, str]:
    existing = path
    while not _exists(existing):
        existing = os.path.dirname(existing.rstrip("/"))
    if existing != path and not created:
        return ERROR, f"{path} does not exist{_near_matches(path)}"
    os.stat(existing + "/.")
    if writable and not os.access(existing, os.W_OK | os.X_OK):
        return (
            ERROR,
            f"{path} is not writable" if existing == path else f"{path} cannot be created in {existing}",
        )
    free = shutil.disk_usage(existing).free >> 30
    if writable and free < LOW_SPACE_GIB:
        return WARNING, f"{path} has less than {LOW_SPACE_GIB} GiB free"
    return OK, f"{path} {'is there' if existing == path else 'will be created'}, {free} GiB free"


def _exists(path: str) -> bool:
    """Unlike os.path.exists, this does not take ELOOP or ESTALE for absence."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


def _near_matches(path: str) -> str:
    parent, name = os.path.split(path.rstrip("/"))
    siblings = os.listdir(parent) if os.path.isdir(parent) and os.access(parent, os.R_OK) else []
    near = sorted(other for other in siblings if other.lower() == name.lower() and other != name)
    return f" (beside it, differing only by case: {', '.join(near)})" if near else ""


def _checkpoint(path: str) -> tuple[str, str]:
    if not _exists(path):
        return ABSENT, f"{path} does not exist{_near_matches(path)}"

    def has(name: str) -> bool:
        return os.path.isfile(os.path.join(path, name)) and os.path.getsize(os.path.join(path, name)) > 0

    names = os.listdir(path)
    lacks = [] if has("config.json") else ["config.json"]
    lacks += [] if any(map(has, _TOKENIZERS)) else ["a tokenizer"]
    indexes = sorted(name for name in names if name.endswith((".safetensors.index.json", ".bin.index.json")))
    shards = ["model.safetensors"]
    if indexes:
        try:
            with open(os.path.join(path, indexes[-1]), "rb") as file:
                shards = sorted(set(map(str, json.load(file)["weight_map"].values())))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shards = []
        if not shards:
            lacks.append(f"a readable {indexes[-1]}")
    if missing := [shard for shard in shards if not has(shard)]:
        listed = (
            f"{len(missing)} of {len(shards)} shards ({', '.join(missing[:3])}{', ...' * (len(missing) > 3)})"
        )
        lacks.append(listed if indexes else "an index of its shards" if _holds_weights(path) else "weights")
    if lacks:
        return ERROR, f"{path} lacks {', '.join(lacks)}{_near_matches(path)}"
    return (WARNING, f"{path} is whole{near}") if (near := _near_matches(path)) else (OK, f"{path} is whole")


def _holds_weights(path: str) -> bool:
    return any(name.endswith(".safetensors") for name in os.listdir(path))


def _weights(path: str) -> tuple[str, str]:
    """Check a candidate that counts only if it holds weights."""
    return (
        (ABSENT, f"{path} holds no weights")
        if _exists(path) and not _holds_weights(path)
        else _checkpoint(path)
    )


def _program(name: str) -> tuple[str, str]:
    return (OK, "found") if shutil.which(name) else (ERROR, "not on PATH")


def _in_image(image: str, name: str) -> tuple[str, str]:
    os.stat(image)
    folders = ("usr/bin", "usr/local/bin", "bin")
    listed = subprocess.run(
        ["unsquashfs", "-l", image, *(f"{folder}/{name}" for folder in folders)],
        input=b"",
        capture_output=True,
        check=False,
    )
    found = f"/{name}\n".encode() in listed.stdout
    return (OK, f"found in {image}") if found else (ERROR, f"not found in {image}")


def _ports(ports: list[int]) -> tuple[str, str]:
    """Read the kernel's table of listeners: binding each port could disturb a job that is starting."""
    listening = set()
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as file:
            rows = [line.split() for line in file][1:]
        listening |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
    taken = sorted(listening.intersection(ports))
    return (ERROR, f"in use: {', '.join(map(str, taken))}") if taken else (OK, f"all {len(ports)} are free")


def _exporter(port: int, gpus: int | None) -> tuple[str, str]:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        text = response.read(_MAX_METRICS_BYTES).decode("utf-8", "replace")
    except ConnectionRefusedError:
        return ERROR, f"port {port} is free, so no exporter answers; docs/power.md shows how to start one"
    except (HTTPException, ConnectionError) as error:
        return ERROR, f"what holds port {port} is no exporter: {type(error).__name__}"
    finally:
        connection.close()
    if response.status != 200:
        return ERROR, f"/metrics on port {port} answers with status {response.status}"
    read = [labels["gpu"] for labels in (_usable(*match) for match in _READING.findall(text)) if labels]
    wanted = map(str, range(gpus or max(len(set(read)), 1)))
    if lacking := [gpu for gpu in wanted if read.count(gpu) != 1]:
        return ERROR, f"port {port} gives no usable power reading for GPU {', '.join(lacking)}"
    return (
        OK,
        f"port {port} gives a power reading for each of {len(read)} GPUs; a job needs the port free",
    )


def _usable(label_text: str, value: str) -> dict[str, str] | None:
    """Return a reading's labels, unless the producer would drop it."""
    labels = dict(_LABEL.findall(label_text))
    try:
        is_valid = 0 <= float(value) < math.inf and labels.get("gpu") and labels.get("UUID")
    except ValueError:
        return None
    return labels if is_valid and not (labels.get("GPU_I_ID") or labels.get("GPU_I_PROFILE")) else None


_CHECKS: dict[str, Callable[..., tuple[str, str]]] = {
    "directory": _directory,
    "checkpoint": _checkpoint,
    "weights": _weights,
    "program": _program,
    "in-image": _in_image,
    "ports": _ports,
    "exporter": _exporter,
}
