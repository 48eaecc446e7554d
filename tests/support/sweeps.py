"""Artifacts of a made-up sweep, as `gh run download` leaves them."""

import io
import json
import tarfile

from runner_resolver.failure.sweep.node_lists import expand
from tests.support.jobs import TARBALL
from tests.support.program import write

BAD_FLAG = "[2026-08-01 02:{n:02}:09] api_server.py: error: unrecognized arguments: --no-such-flag"
STRANGE = "[2026-08-01 02:{n:02}:09 TP{n}] RuntimeError: lost the beat {n}1f3a9c at 10.0.3.{n}:2{n} on {node}"
FULL_GPU = "[rank{n}]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {n}.50 GiB"


def record(number, nodes, is_failed=False, cluster="mi300x-amds", **variables):
    return {
        "record_version": 1,
        "ok": True,
        "cluster": cluster,
        "workload": "dsr1/fp8/sglang/fixed",
        "environment": {"CLUSTER_GPUS_PER_NODE": "8", "GPU_COUNT": "4"},
        "variables": {"RESULT_FILENAME": f"job{number}", "CONC": "8", **variables},
        "status": int(is_failed),
        "failure": {"stage": "run", "message": f"job {number} did not succeed"} if is_failed else None,
        "job": {"id": str(number), "nodes": nodes},
        "stages": [{"name": "run", "started": "2026-08-01T02:00:00Z", "seconds": 1800}],
    }


def pack(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as bundle:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            bundle.addfile(member, io.BytesIO(text.encode()))
    return path


def leave(folder, number, nodes, error="", **fields):
    """A job on several nodes leaves a tarball, and one on a single node its files."""
    data = json.dumps(record(number, nodes, bool(error), **fields))
    log = "loading\n" + error.format(n=number % 60, node=expand(nodes)[0]) + "\n"
    if "," in nodes or "[" in nodes:
        files = {"./worker.out": log, "./launch.json": data}
        return pack(folder / f"multinode_server_logs_job{number}" / TARBALL, files)
    write(folder / f"server_logs_job{number}/server.log", log)
    return write(folder / f"server_logs_job{number}/LOGS/launch.json", data)
