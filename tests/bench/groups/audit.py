"""`audit` of InferenceX's checkout, and the commands that take a key, against loading its files."""

import re

from tests.bench import baselines
from tests.support.checkouts import adopted
from tests.support.fleet import CHECKOUT, NO_UPSTREAM
from tests.support.recipes import IN_WORKSPACE

KEY = "--key=dsr1-fp8-h200-sglang"


def named_recipes(folder, masters):
    text = "".join(path.read_text() for path in masters)
    names = re.findall(r"(?m)^[^#\n]*CONFIG_FILE=([^:\"\s]+)", text)
    paths = {folder / re.sub("^recipes/", f"{IN_WORKSPACE}/", name) for name in names}
    return sorted(path for path in paths if path.is_file())


def measure(bench):
    if not CHECKOUT.is_dir():
        bench.row("audit", f"skipped: {NO_UPSTREAM}")
        return
    folder = adopted(bench.folder / "checkout")
    masters, where = sorted(folder.glob("configs/*-master.yaml")), f"--workspace={folder}"
    load, floor = ["python3", "-c", baselines.LOAD_YAML], "PyYAML on the master files"
    commands = {
        "plan --key": [bench.archive, "plan", where, KEY, "--conc=4", "--cluster=h200-dgxc"],
        "audit --key": [bench.archive, "audit", where, KEY],
    }
    times = bench.timer.medians({**commands, floor: [*load, *masters]}, 5)
    for name in commands:
        bench.ratio(times, name, floor, 2)

    files = [*masters, *named_recipes(folder, masters)]
    commands = {
        "audit of the checkout": [bench.archive, "audit", where],
        f"PyYAML on {len(files)} files": [*load, *files],
    }
    bench.ratio(bench.timer.medians(commands, 3, failing=["audit of the checkout"]), *commands, 8)
