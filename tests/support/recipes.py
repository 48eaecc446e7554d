"""Small valid recipes and master files, to be changed by tests."""

import copy
import json

import yaml

from runner_resolver.recipe.edit import REMOVE, changed
from runner_resolver.recipe.telemetry import power_block
from tests.support.fleet import DATA
from tests.support.program import write

IN_WORKSPACE = "benchmarks/multi_node/srt-slurm-recipes"
REVISION_CASES = DATA / "recipes/revision-cases"
REVISIONS = json.loads((DATA / "srt-slurm/revisions.json").read_text())["revisions"]
_PLAIN = {
    "name": "toy",
    "model": {"path": "deepseek-v4-pro", "container": "dynamo-sglang", "precision": "fp4"},
    "resources": {
        "gpu_type": "b300",
        "gpus_per_node": 8,
        "prefill_nodes": 1,
        "prefill_workers": 1,
        "decode_nodes": 1,
        "decode_workers": 1,
    },
    "backend": {"type": "sglang", "sglang_config": {"prefill": {"tp-size": 8}, "decode": {"tp-size": 8}}},
    "frontend": {"nginx_container": "nginx-sqsh"},
    "health_check": {"max_attempts": 360, "interval_seconds": 10},
    "benchmark": {"type": "sa-bench", "isl": 8192, "osl": 1024, "concurrencies": [8]},
}


def recipe(changes=(), port=None):
    """`changes` maps dotted keys to values, or to None to remove them. With `port`, it has power."""
    data = {**_PLAIN, "telemetry": power_block(port)} if port else _PLAIN
    for key, value in dict(changes).items():
        data = changed(data, key.split("."), REMOVE if value is None else value)
    return data


def placeholder(changes=(), port=None):
    """Return a recipe that is valid for every job of every cluster."""
    sizes = {f"backend.sglang_config.{role}.tp-size": 4 for role in ("prefill", "decode")}
    return recipe({"model.path": "hf:org/toy", "resources.gpus_per_node": 4, **sizes, **dict(changes)}, port)


def in_schema_2(old):
    """Respell a recipe by srt-slurm's table of legacy keys, without the product's help."""
    new = {"schema": 2, **copy.deepcopy(old), "roles": {}}
    engine, resources = new.pop("backend", {}), new["resources"]
    flags = engine.pop(f"{engine.setdefault('type', 'sglang')}_config", None) or {}
    events = engine.pop("kv_events_config", None)
    for role, mode in (("prefill", "prefill"), ("decode", "decode"), ("agg", "aggregated")):
        settings = {
            "nodes": resources.pop(f"{role}_nodes", None),
            "workers": resources.pop(f"{role}_workers", None),
            "gpus": resources.pop(f"gpus_per_{role}", None),
            "env": engine.pop(f"{mode}_environment", None),
            "args": flags.get(mode),
            "kv_events": events.get(mode) if isinstance(events, dict) else events,
        }
        if (role, settings["nodes"]) == ("decode", 0):
            settings["nodes"] = "colocate"
        if settings["nodes"] is not None or settings["workers"] is not None:
            new["roles"][role] = {key: value for key, value in settings.items() if value is not None}
    if engine["type"] == "vllm":
        engine.setdefault("dp_launch_mode", "per_gpu")
    new["engine"] = engine if len(engine) > 1 else engine["type"]

    apart = {"placement": {"node": "dedicated"}}
    if new.pop("infra", {}).get("etcd_nats_dedicated_node"):
        new["services"] = [{"name": "etcd", "type": "etcd", **apart}]
    for section, key in (("frontend", "dedicated_node"), ("benchmark", "client_dedicated_node")):
        if new.get(section, {}).pop(key, None):
            new[section] |= apart
    if place := new.get("frontend", {}).pop("orchestrator_placement", None):
        new["frontend"]["placement"] = {"node": place}
    if telemetry := new.get("telemetry"):
        del telemetry["provider"]
        telemetry["collect_interval_ms"] = int(1000 * telemetry.pop("default_frequency"))
        telemetry["collector_join_timeout_seconds"] = 12
    return new


def benchmark(*config_files, scenario="fixed-seq-len", **fields):
    """Return one config of a master file: B300's dsv4 lane, unless `fields` say otherwise."""
    settings = [f"CONFIG_FILE={name}" for name in config_files]
    return {
        "image": "lmsysorg/sglang:v1",
        "model": "deepseek-ai/DeepSeek-V4-Pro",
        "model-prefix": "dsv4",
        "runner": "b300",
        "precision": "fp4",
        "framework": "dynamo-sglang",
        "multinode": True,
        "disagg": True,
        "scenarios": {scenario: [{"search-space": [{"prefill": {"additional-settings": settings}}]}]},
        **{key.replace("_", "-"): value for key, value in fields.items()},
    }


def save(path, data):
    return write(path, yaml.safe_dump(data, sort_keys=False))


def load(path):
    return yaml.safe_load(path.read_bytes())
