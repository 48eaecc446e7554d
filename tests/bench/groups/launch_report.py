"""`launch report` on 1 GiB of logs."""

import json
import random
import shutil
import subprocess

from runner_resolver.failure.causes import CAUSES
from tests.support import logs as samples
from tests.support.program import write

_FILES, _MIB_EACH = 32, 32
_ROUTINE = (
    "[2026-03-07 09:{:02}:{:02} DP{} TP3] Decode batch, #running-req: {}, token usage: 0.41, graph: True",
    "(APIServer pid=41) INFO 03-07 09:{:02}:{:02} [loggers.py:2] Engine {}: Avg throughput: {}.5 tokens/s",
    'INFO:     10.0.{}.{}:4{}{} - "POST /v1/completions HTTP/1.1" 200 OK',
)


def measure(bench):
    noise = random.Random(0)

    def mebibyte(special, share):
        lines = (
            noise.choice(special)
            if noise.random() < share
            else noise.choice(_ROUTINE).format(*noise.choices(range(60), k=4))
            for _ in range(20_000)
        )
        return "\n".join(lines).encode()[: (1 << 20) - 1].rpartition(b"\n")[0].ljust((1 << 20) - 1) + b"\n"

    blocks = {
        "1% look-alikes": mebibyte(samples.LOOK_ALIKES, 0.01),
        "half are echoes": mebibyte([samples.WATCHDOG], 0.5),
        "no line ends": bytes(1 << 20),
    }
    logs = bench.folder / "failed/LOGS"
    pattern = "|".join(sign for cause in CAUSES for sign in cause.signs)
    for name, block in blocks.items():
        write(logs / "launch.json", json.dumps({"status": 1}))
        files = [write(logs / f"n{number:02}.out", block * _MIB_EACH) for number in range(_FILES)]
        with open(files[-1], "a") as last:
            last.write(f"{samples.GPU_MEMORY}\n")
        command = [bench.archive, "launch", "report", logs]
        shown = subprocess.run(command, env=bench.timer.env, capture_output=True, text=True).stdout
        assert f"{files[-1]}:" in shown and "cause      a GPU ran out" in shown, shown
        times = bench.timer.medians({name: command, "grep -c": ["grep", "-acE", pattern, *files]}, 3)
        bench.ratio(times, name, "grep -c", 5)
        bench.memory(name, command, 100)
        shutil.rmtree(logs)
