"""`diff` of one edit, at one size and at ten times that, and of a checkout against its `audit`."""

import yaml

from tests.bench.groups.scale import tenfold
from tests.support.checkouts import adopted, commit_all, replace
from tests.support.fleet import CHECKOUT, NO_UPSTREAM
from tests.support.program import fleet_text, write

# Every job is planned twice whatever the edit, so these differ only in how many jobs have changed.
EDITS = {
    "one launcher": ("runners/launch_h100-dgxc-slurm.sh", "sa-submission-q2-2026", "v1.0.53"),
    "most clusters' partition": ("configs/runners.yaml", "partition: batch", "partition: other"),
}


def of_cluster(**sections):
    return yaml.safe_dump({name: {"cluster:a": one} for name, one in {"labels": ["a_0"], **sections}.items()})


def models(size):
    entries = [{"when": {"model": f"*/M{n}"}, "model-paths": [f"/m/{n}"]} for n in range(size - 1)]
    return of_cluster(models={"default": {"default": {"default": [*entries, {"model-paths": ["/edit"]}]}}})


def mounts(size):
    paths = {f"d{n}-dir": {"path": f"/d/{n}" if n else "/edit", "override": f"D{n}"} for n in range(size)}
    return of_cluster(paths=paths, srtslurm={"mounts": {f"/m{n}": f"${{d{n}-dir}}" for n in range(size)}})


def measure(bench):
    measure_configs(bench)
    if CHECKOUT.is_dir():
        measure_checkouts(bench)
    else:
        bench.row("diff of a checkout", f"skipped: {NO_UPSTREAM}")


def measure_checkouts(bench):
    commands = {}
    for number, (name, (file, old, new)) in enumerate(EDITS.items()):
        folder = adopted(bench.folder / f"edited-{number}")
        commit_all(folder)
        replace(folder / file, old, new)
        commands[f"diff of {name}"] = [bench.archive, "diff", "--since=HEAD", "--workspace", folder]
    masters = sorted(folder.glob("configs/*-master.yaml"))
    every = {"audit": [bench.archive, "audit", *masters, "--workspace", folder], **commands}
    times = bench.timer.medians(every, 3, failing=every)
    for name in commands:
        bench.ratio(times, name, "audit", 2.2)


def measure_configs(bench):
    fleet = fleet_text().replace("/dsr1-0528-fp8", "/edit")
    pairs = {
        "models": (models(20), models(200)),
        "mounts": (mounts(14), mounts(140)),
        "fleets": (fleet, tenfold(fleet)),
    }
    for kind, texts in pairs.items():
        commands = {}
        for name, text in zip(("one size", f"diff, ten times the {kind}"), texts):
            old = write(bench.folder / f"{kind}{len(commands)}-old.yaml", text)
            new = write(bench.folder / f"{kind}{len(commands)}-new.yaml", text.replace("/edit", "/edited"))
            commands[name] = [bench.archive, "diff", old, new]
        bench.ratio(bench.timer.medians(commands, 5, failing=commands), name, "one size", 15)
