"""Hiding the secrets in 1 GiB of logs and packing them, beside `tar -czf`."""

import random
import shutil
import statistics
import subprocess

from runner_resolver.record.names import TARBALL
from tests.support.program import write

_FILES, _MIB_EACH, _ROUNDS = 32, 32, 3
_SECRETS = {
    "HF_TOKEN": "hf_" + "aB3" * 11,
    "MODAL_TOKEN_ID": "ak-" + "x7" * 11,
    "MODAL_TOKEN_SECRET": "as-" + "Q2" * 11,
}
_LINES = (
    "[2026-03-07 09:{:02}:{:02} DP{} TP3] Decode batch, #running-req: {}, token usage: 0.41, graph: True",
    "(APIServer pid=41) INFO 03-07 09:{:02}:{:02} [loggers.py:2] Engine {}: Avg throughput: {}.5 tokens/s",
    'INFO:     10.0.{}.{}:4{}{} - "POST /v1/completions HTTP/1.1" 200 OK',
)


def measure(bench):
    """Every log has a secret on its last line, so each is searched to its end and then copied."""
    noise, workspace = random.Random(0), bench.folder / "packed"
    lines = (noise.choice(_LINES).format(*noise.choices(range(60), k=4)) for _ in range(20_000))
    log = "\n".join(lines).encode()[: 1 << 20] * _MIB_EACH + f"\n+ login {_SECRETS['HF_TOKEN']}\n".encode()
    variables = [f"{name}={value}" for name, value in {**_SECRETS, "GITHUB_WORKSPACE": workspace}.items()]
    finish = ["env", *variables, bench.archive, "launch", "finish", "--pack"]
    tar = ["tar", "-czf", bench.folder / "plain.tar.gz", "-C", workspace / "LOGS", "."]

    def write_logs():
        shutil.rmtree(workspace, ignore_errors=True)
        for number in range(_FILES):
            write(workspace / f"LOGS/n{number:02}.out", log)

    rounds = []
    for _ in range(_ROUNDS):
        write_logs()
        rounds.append((bench.timer.run(tar), bench.timer.run(finish)))
    last = subprocess.check_output(["tar", "-xzOf", workspace / TARBALL, "./n00.out"])
    assert last.endswith(b"+ login (secret)\n")
    times = dict(zip(("tar -czf", "launch finish"), map(statistics.median, zip(*rounds))))
    bench.ratio(times, "launch finish", "tar -czf", 1.5)
    write_logs()
    bench.memory("launch finish", finish, 100)
    shutil.rmtree(workspace)
