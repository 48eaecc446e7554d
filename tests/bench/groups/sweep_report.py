"""`sweep report` on 200 and on 2,000 jobs, of which half left tarballs and a quarter failed."""

import json
import random
import subprocess

from tests.support.sweeps import BAD_FLAG, STRANGE, leave


def measure(bench):
    commands = {}
    for size in (200, 2000):
        folder, noise = bench.folder / f"sweep-{size}", random.Random(0)
        for number in range(size):
            nodes = [f"n{one}" for one in noise.sample(range(20), 1 + number % 2 * 2)]
            has_flag = number % 7 == 0
            error = BAD_FLAG if has_flag else STRANGE if "n7" in nodes else ""
            leave(folder, number, ",".join(nodes), error, TP="2" if has_flag else "8")
        command = commands[f"{size:,} jobs"] = [bench.archive, "sweep", "report", folder, "--format=json"]
        found = json.loads(subprocess.run(command, env=bench.timer.env, capture_output=True).stdout)
        assert len(found["groups"]) == 2 and [one["node"] for one in found["suspect_nodes"]] == ["n7"], found
    bench.ratio(bench.timer.medians(commands, 3), "2,000 jobs", "200 jobs", 12)
    bench.memory("2,000 jobs", commands["2,000 jobs"], 150)
