"""`diff` of one edit, at one size and at ten times that."""

import yaml

from tests.bench.groups.scale import tenfold
from tests.support.program import fleet_text, write


def of_cluster(**sections):
    return yaml.safe_dump({name: {"cluster:a": one} for name, one in {"labels": ["a_0"], **sections}.items()})


def models(size):
    entries = [{"when": {"model": f"*/M{n}"}, "model-paths": [f"/m/{n}"]} for n in range(size - 1)]
    return of_cluster(models={"default": {"default": {"default": [*entries, {"model-paths": ["/edit"]}]}}})


def mounts(size):
    paths = {f"d{n}-dir": {"path": f"/d/{n}" if n else "/edit", "override": f"D{n}"} for n in range(size)}
    return of_cluster(paths=paths, srtslurm={"mounts": {f"/m{n}": f"${{d{n}-dir}}" for n in range(size)}})


def measure(bench):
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
        bench.ratio(bench.timer.medians(commands, 5, failing=commands), name, "one size", 12)
