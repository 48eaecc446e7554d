"""Small valid recipes and master files, to be changed by tests."""

import yaml

from runner_resolver.power.enrol import power_block
from runner_resolver.srt.edit import REMOVE, changed
from tests.support.program import write

IN_WORKSPACE = "benchmarks/multi_node/srt-slurm-recipes"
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
