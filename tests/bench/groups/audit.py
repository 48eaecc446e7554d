"""`audit` of InferenceX's checkout, against loading its files."""

from tests.bench import baselines
from tests.support.checkouts import adopted
from tests.support.fleet import CHECKOUT, NO_UPSTREAM


def measure(bench):
    if not CHECKOUT.is_dir():
        bench.row("audit", f"skipped: {NO_UPSTREAM}")
        return
    folder = adopted(bench.folder / "checkout")
    masters = sorted(folder.glob("configs/*-master.yaml"))
    files = sorted(path for path in CHECKOUT.rglob("*") if path.suffix in (".yaml", ".yml"))
    commands = {
        "audit of the checkout": [bench.archive, "audit", *masters, "--workspace", folder],
        f"PyYAML on {len(files)} files": ["python3", "-c", baselines.LOAD_YAML, *files],
    }
    bench.ratio(bench.timer.medians(commands, 3, failing=["audit of the checkout"]), *commands, 6)
