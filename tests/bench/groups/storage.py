"""`stage model` against `cp` with `sync`, and judging a large checkpoint against `json`."""

import json
import os
import shutil
import statistics
import time

from runner_resolver.node.checkpoint import WHOLE, judge
from tests.support.checkpoints import checkpoint, large_checkpoint
from tests.support.program import write

_ROUNDS = 15
_CONFIG = """\
labels:
  cluster:a:
    - a_0
models:
  cluster:a:
    default:
      dsv4:
        fp4:
          model-paths:
            - {}
"""


def measure(bench):
    _staging(bench)
    _judging(bench)


def _staging(bench):
    shards = [f"model-{number:05}-of-00016.safetensors" for number in range(1, 17)]
    source, target = checkpoint(bench.folder / "source", shards=shards, size=128 << 20), bench.folder / "copy"
    config = write(bench.folder / "staging.yaml", _CONFIG.format(target))
    archive = bench.folder / "staging.pyz"
    bench.timer.run([bench.archive, "embed", config, "--output", archive])
    commands = {
        "cp -r and sync": ["sh", "-c", 'cp -r "$0" "$1" && sync', source, target],
        "stage model, 2 GiB": [archive, "stage", "model", "--cluster=a", "--from", source],
    }
    times = {name: [] for name in commands}
    for number in range(_ROUNDS):
        for name, command in sorted(commands.items(), reverse=number % 2 == 1):  # Each goes first in turn.
            os.sync()
            times[name].append(bench.timer.run(command))
            assert judge(str(target))[0] == WHOLE
            shutil.rmtree(target)
    shutil.rmtree(source)
    bench.ratio(
        {name: statistics.median(each) for name, each in times.items()},
        "stage model, 2 GiB",
        "cp -r and sync",
        1.3,
    )


def _judging(bench):
    folder = large_checkpoint(bench.folder / "large")
    shards = [path.name for path in folder.glob("*.safetensors")]

    def plain():
        json.loads((folder / "model.safetensors.index.json").read_bytes())
        for shard in shards:
            with open(folder / shard, "rb") as file:
                json.loads(file.read(int.from_bytes(file.read(8), "little")))

    def ours():
        assert judge(str(folder))[0] == WHOLE

    times = {"json": [], "judging 90,000 tensors": []}
    for _ in range(_ROUNDS):
        for each, work in zip(times.values(), (plain, ours)):
            start = time.perf_counter()
            work()
            each.append(time.perf_counter() - start)
    bench.ratio(
        {name: statistics.median(each) for name, each in times.items()}, "judging 90,000 tensors", "json", 2
    )
