"""Writing an inventory against judging its checkpoints, and `audit` with and without inventories."""

import json
import os
from datetime import datetime, timezone

from runner_resolver.storage.inventory import records
from runner_resolver.storage.inventory.records import Inventory, PathState
from runner_resolver.storage.remote.machines import HERE
from tests.support.checkouts import adopted
from tests.support.checkpoints import CONFIG, lay_out, safetensors
from tests.support.fleet import CHECKOUT, NO_UPSTREAM
from tests.support.program import answer, write

_CHECKPOINTS, _SHARDS, _TENSORS_PER_SHARD, _NODES = 100, 163, 552, 18
_HEAD = "labels:\n  cluster:a:\n    - a_0\ncheckpoints:\n  cluster:a:\n"
_ENTRY = "    {0.name}:\n      model-paths:\n        - {0}\n"


def measure(bench):
    _writing(bench)
    if CHECKOUT.is_dir():
        _auditing(bench)
    else:
        bench.row("audit --inventory", f"skipped: {NO_UPSTREAM}")


def _writing(bench):
    """Each checkpoint has 90,000 tensors. They share their files through hard links."""
    files, index = {"config.json": CONFIG, "tokenizer.json": "{}"}, {}
    for number in range(_SHARDS):
        shard = f"model-{number + 1:05}-of-{_SHARDS:06}.safetensors"
        names = [f"model.layers.{number}.experts.{at}.up_proj.weight" for at in range(_TENSORS_PER_SHARD)]
        files[shard] = safetensors(names, 16)
        index |= dict.fromkeys(names, shard)
    files["model.safetensors.index.json"] = json.dumps({"weight_map": index}, indent=2)
    source = lay_out(bench.folder / "checkpoint", files)
    folders = [bench.folder / f"models/m{number}" for number in range(_CHECKPOINTS)]
    for folder in folders:
        folder.mkdir(parents=True)
        for name in files:
            os.link(source / name, folder / name)
    config = write(bench.folder / "inventory.yaml", _HEAD + "".join(map(_ENTRY.format, folders)))
    write(bench.folder / "venv/bin/docker", "", 0o755)  # So that doctor passes.
    without_job = ["env", "--unset=MODEL_PREFIX"]
    doctor = [*without_job, bench.archive, "doctor", "--cluster=a", "--config", config, "--timeout=600"]
    file = bench.folder / "inventory.json"
    commands = {
        f"an inventory of {_CHECKPOINTS} checkpoints": [*doctor, "--write-inventory", file],
        "doctor, which judges them": doctor,
    }
    bench.ratio(bench.timer.medians(commands, 3), *commands, 1.5)
    (bench.folder / "venv/bin/docker").unlink()
    assert file.read_text().count('"fingerprint"') == _CHECKPOINTS


def _auditing(bench):
    """Every path of the fleet's config is whole, on the login node and on each compute node."""
    checkout, folder = adopted(bench.folder / "with-inventories"), bench.folder / "inventories"
    folder.mkdir()
    whole = PathState("", "present", "present", "absent", state="whole", fingerprint="0" * 16)
    models, now = answer("list", "models")["models"], datetime.now(timezone.utc).replace(microsecond=0)
    for cluster in {row["cluster"] for row in models}:
        paths = {path for row in models if row["cluster"] == cluster for path in row["paths"]}
        found = {path.rpartition("/")[0]: PathState(directory="present", names=()) for path in paths}
        found |= dict.fromkeys(paths, whole)
        machines = dict.fromkeys([HERE, *(f"n{number}" for number in range(_NODES))], found)
        records.write(str(folder / f"{cluster}.json"), Inventory(cluster, now, machines))
    audit = [bench.archive, "audit", f"--workspace={checkout}"]
    commands = {"audit --inventory": [*audit, "--inventory", folder], "audit": audit}
    bench.ratio(bench.timer.medians(commands, 3, failing=commands), *commands, 1.1)
