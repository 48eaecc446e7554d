"""`power report` on a long job."""

import random
import re

from tests.bench import baselines
from tests.support.artifacts import write_artifact
from tests.support.fleet import PIN
from tests.support.program import on_terminal


def measure(bench):
    logs, noise = bench.folder / "LOGS", random.Random(0)
    hosts = {f"gb200-node-{n:02}": ("prefill" if n < 6 else "decode", 4) for n in range(18)}
    times = [second + noise.random() / 20 for second in range(8 * 3600)]
    write_artifact(logs, hosts, times, lambda *_: round(noise.uniform(300, 900), 3), (5.5, times[-5]))
    name, command = (
        f"power report, {72 * len(times):,} rows",
        [bench.archive, "power", "report", logs, "--producer-sha", PIN],
    )
    commands = {
        name: command,
        "csv module": ["python3", "-c", baselines.READ_CSV, logs / "power/samples.csv"],
    }
    bench.ratio(bench.timer.medians(commands, 5), name, "csv module", 4)
    bench.memory("power report", command, 150)
    updates = len(set(re.findall(r"\d+%", on_terminal(*command, env=bench.timer.env))))
    bench.row("power report: on a terminal", f"{updates:7} progress updates")
