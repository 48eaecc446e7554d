"""The checks that `doctor` makes on one machine. Each returns a state and a text.

`doctor` sends this file to compute nodes: it may import no library.
"""

from __future__ import annotations

import math
import os
import re
import shutil
from http.client import HTTPConnection, HTTPException
from typing import Any

from runner_resolver.base.process import run
from runner_resolver.node.checkpoint import NO_WEIGHTS, UNJUDGED, WHOLE, as_candidate, is_started
from runner_resolver.node.space import exists, filesystem, nearest_folder

# The severities of base/findings.py, which does not run on every node.
ERROR, WARNING, UNCHECKED = "error", "warning", "not checkable"
# A lookup with a choice skips a folder that is EMPTY of weights, and PASSED_OVER is one with damaged ones.
OK, ABSENT, EMPTY, PASSED_OVER = "ok", "absent", "empty", "passed over"
# An import needs room for the largest container image twice.
LOW_SPACE_GIB = 50
# enroot's folders where nothing sets them. It creates them all, whatever it is asked to do.
_ENROOT_DEFAULTS = {
    "ENROOT_CACHE_PATH": "${XDG_CACHE_HOME}/enroot",
    "ENROOT_DATA_PATH": "${XDG_DATA_HOME}/enroot",
    "ENROOT_RUNTIME_PATH": "${XDG_RUNTIME_DIR}/enroot",
    "ENROOT_TEMP_PATH": "${TMPDIR:-/tmp}",
}
ENROOT_FOLDERS = tuple(_ENROOT_DEFAULTS)
# enroot has Bash expand the values of its config, such as /run/enroot/user-$(id -u).
_EXPAND = """
: "${XDG_CACHE_HOME:=$HOME/.cache}" "${XDG_DATA_HOME:=$HOME/.local/share}" "${XDG_RUNTIME_DIR:=/run}"
eval "printf %s \\"$1\\""
"""
# Layers are unpacked in the temporary folder, which needs devices and attributes that these refuse.
_NO_WHITEOUTS = ("overlay", "nfs", "nfs4")
_MAX_METRICS_BYTES = 16 * 1024 * 1024
_READING = re.compile(r"^DCGM_FI_DEV_POWER_USAGE\{(.*)\}[ \t]+(\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def directory(path: str, writable: bool, created: bool) -> tuple[str, str]:
    existing = nearest_folder(path)
    if existing != path and not created:
        return ERROR, _absence(path)
    if writable and not os.access(existing, os.W_OK | os.X_OK):
        problem = "is not writable" if existing == path else f"cannot be created in {existing}"
        return ERROR, f"{path} {problem}"
    free = shutil.disk_usage(existing).free >> 30
    if writable and free < LOW_SPACE_GIB:
        return WARNING, f"{path} has less than {LOW_SPACE_GIB} GiB free"
    return OK, f"{path} {'is there' if existing == path else 'will be created'}, {free} GiB free"


def enroot_folder(name: str, setting: str | None) -> tuple[str, str]:
    """`setting` is what the cluster's config says, which comes before the site's own."""
    if not shutil.which("enroot"):
        return UNCHECKED, "enroot is not on PATH"
    private = os.environ.get("NODE_TMPDIR") or "/tmp"
    path = os.path.abspath(private if setting == "private" else setting or sites_folder(name))
    state, text = directory(path, True, name != "ENROOT_TEMP_PATH" or bool(setting))
    if state == ERROR:
        return state, text
    if name in ("ENROOT_DATA_PATH", "ENROOT_RUNTIME_PATH"):  # An import puts nothing there.
        return OK, f"{path} is writable"
    if name == "ENROOT_TEMP_PATH" and (kind := filesystem(path)) in _NO_WHITEOUTS:
        return ERROR, f"{path} is on {kind}, where enroot cannot unpack an image's layers"
    if shutil.disk_usage(nearest_folder(path)).free < 1 << 30:
        return ERROR, f"{path} has less than 1 GiB free, which holds no import"
    return state, text


def sites_folder(name: str) -> str:
    if os.environ.get(name):
        return os.environ[name]
    config, values = f"{os.environ.get('ENROOT_SYSCONF_PATH') or '/etc/enroot'}/enroot.conf", []
    if exists(config):
        with open(config, "rb") as file:
            values = re.findall(rf"(?m)^[ \t]*{name}[ \t=]+(\S.*?)\s*$", os.fsdecode(file.read()))
    return _output("bash", "-c", _EXPAND, "bash", [*values, _ENROOT_DEFAULTS[name]][0])


def pyxis(srun: str) -> tuple[str, str]:
    """srun lists the options of its plugins among its own."""
    shown = _output(srun, "--help") if shutil.which(srun) else ""
    if "--nodes" not in shown:
        return UNCHECKED, f"`{srun} --help` gives no answer"
    if "--container-image" not in shown:
        return ERROR, f"{srun} has no --container-image, so no job can start; is pyxis in plugstack.conf?"
    return OK, f"{srun} has --container-image"


def _output(*command: str) -> str:
    return os.fsdecode(run(command, seconds=None).stdout)


def _absence(path: str) -> str:
    if os.path.islink(path.rstrip("/")):
        return f"{path} is a link that leads nowhere"
    return f"{path} does not exist{_near_matches(path)}"


def _near_matches(path: str) -> str:
    parent, name = os.path.split(path.rstrip("/"))
    siblings = os.listdir(parent) if os.path.isdir(parent) and os.access(parent, os.R_OK) else []
    near = sorted(other for other in siblings if other.lower() == name.lower() and other != name)
    return f" (beside it, differing only by case: {', '.join(near)})" if near else ""


def checkpoint(path: str, may_be_skipped: bool, judge: Any = as_candidate) -> tuple[str, str]:
    if not exists(path):
        return ABSENT, _absence(path)
    counts, state, text = judge(path)
    near = _near_matches(path)
    if may_be_skipped and not counts:
        is_damaged = state != NO_WEIGHTS and is_started(path)
        return (PASSED_OVER, text + near) if is_damaged else (EMPTY, f"{path} holds no weights")
    return {WHOLE: WARNING if near else OK, UNJUDGED: UNCHECKED}.get(state, ERROR), text + near


def program(name: str) -> tuple[str, str]:
    return (OK, "found") if shutil.which(name) else (ERROR, "not on PATH")


def in_image(image: str, name: str) -> tuple[str, str]:
    os.stat(image)
    places = (f"{folder}/{name}" for folder in ("usr/bin", "usr/local/bin", "bin"))
    found = f"/{name}\n" in _output("unsquashfs", "-l", image, *places)
    return (OK, f"found in {image}") if found else (ERROR, f"not found in {image}")


def free_ports(ports: list[int]) -> tuple[str, str]:
    """Read the kernel's table of listeners: binding each port could disturb a job that is starting."""
    listening = set()
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as file:
            rows = [line.split() for line in file][1:]
        listening |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}
    taken = sorted(listening.intersection(ports))
    return (ERROR, f"in use: {', '.join(map(str, taken))}") if taken else (OK, f"all {len(ports)} are free")


def exporter(port: int, gpus: int | None) -> tuple[str, str]:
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
