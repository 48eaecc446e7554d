"""The dry run of a power job on B300, against a bare interpreter."""

import shutil

from tests.support.checkouts import checkout
from tests.support.program import fleet_text
from tests.support.recipes import IN_WORKSPACE, recipe, save

JOB = {
    "RUNNER_NAME": "b300-nv_0",
    "FRAMEWORK": "dynamo-sglang",
    "MODEL_PREFIX": "dsv4",
    "PRECISION": "fp4",
    "MODEL": "deepseek-ai/DeepSeek-V4-Pro",
    "IMAGE": "org/engine:1",
    "IS_MULTINODE": "true",
    "CONFIG_FILE": "recipes/toy.yaml",
    "ISL": "8192",
    "OSL": "1024",
    "USER": "runner",
    "HOME": "/home/runner",
    "DRY_RUN": "1",
}


def measure(bench):
    commands = {"bare python3": ["python3", "-c", "pass"]}
    for name, text in (("dry run", fleet_text()), ("dry run, an edited config", fleet_text() + "# edited\n")):
        folder = checkout(bench.folder / f"dry-{len(commands)}", text)
        save(folder / IN_WORKSPACE / "toy.yaml", recipe(port=19401))
        shutil.copy(bench.archive, folder)
        variables = [f"{key}={value}" for key, value in {**JOB, "GITHUB_WORKSPACE": folder}.items()]
        commands[name] = ["env", *variables, "bash", folder / "runners/launch_b300-nv.sh"]
    times = bench.timer.medians(commands, 30)
    bench.ratio(times, "dry run", "bare python3", 12)
    bench.ratio(times, "dry run, an edited config", "bare python3", 32)
