"""The lookups, against a bare interpreter and a plain PyYAML lookup."""

from runner_resolver.cli.commands import archive
from tests.bench import baselines
from tests.support.fleet import CASES, CONFIG, RECIPES, table
from tests.support.program import config_of, fleet_text, write

PYYAML_LOOKUP = ["python3", "-c", baselines.LOOKUP, CONFIG, "cluster:b200-dgxc", "default", "dsv4", "fp4"]


def measure(bench):
    edited = write(bench.folder / "edited.yaml", fleet_text() + "# edited\n")
    largest = max(
        (row for row in table("recipes/topologies.jsonl") if row["power37"]),
        key=lambda row: row["process_count"],
    )
    recipe = RECIPES / largest["recipe"] if RECIPES.is_dir() else CASES / "good_vllm_per_node.yaml"
    fast = {
        "model": [bench.archive, "model"],
        "model, the checkout's config": [bench.archive, "model", "--config", CONFIG],
        "paths": [bench.archive, "paths"],
        "image": [bench.archive, "image", "lmsysorg/sglang:v0.5.16-cu130"],
    }
    slow = {
        "model, an edited config": [bench.archive, "model", "--config", edited],
        f"preflight, {'a real' if RECIPES.is_dir() else 'a small'} recipe": [
            bench.archive,
            "preflight",
            recipe,
            "--framework=dynamo-vllm",
        ],
    }
    plain = {"bare python3": ["python3", "-c", "pass"], "PyYAML lookup": PYYAML_LOOKUP}
    other = {"model, on another Python": [without_bytecode(bench), "model"]}
    times = bench.timer.medians({**plain, **fast, **slow, **other}, 40)
    for name in ("model", *other):
        bench.ratio(times, name, "bare python3")
    bench.ratio(times, *other, "PyYAML lookup")
    for name in (*fast, *slow):
        bench.ratio(times, name, "PyYAML lookup", 1 / 3 if name in fast else 2)
    bench.memory("bare python3", plain["bare python3"])
    for name in ("model", "paths", "image"):
        bench.memory(name, fast[name], 15)


def without_bytecode(bench):
    header, members = archive.read(bench.archive)
    members = {name: content for name, content in members.items() if not name.startswith("bytecode/")}
    return write(bench.folder / "source.pyz", archive.pack(header, members, config_of(fleet_text())), 0o755)
