"""Small checkpoints in the layouts that people have."""

import io
import json
import random
import struct
import zipfile

from tests.support.program import write

SHARDS = ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
CONFIG = json.dumps({"architectures": ["LlamaForCausalLM"], "num_hidden_layers": 2, "vocab_size": 8})


def safetensors(names=("weight",), size=64):
    header = {
        name: {"dtype": "U8", "shape": [size], "data_offsets": [at * size, (at + 1) * size]}
        for at, name in enumerate(names)
    }
    text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
    return struct.pack("<Q", len(text)) + text + random.Random(text).randbytes(size * len(names))


def pytorch():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("archive/data.pkl", b"\x80\x02}.")
        archive.writestr("archive/data/0", bytes(64))
    return packed.getvalue()


def gguf():
    """One list of tokens, and one tensor of 64 elements in Q8_0."""

    def text(value):
        return struct.pack("<Q", len(value)) + value

    header = b"GGUF" + struct.pack("<IQQ", 3, 1, 1)
    header += text(b"tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text(b"a") + text(b"b")
    header += text(b"output.weight") + struct.pack("<IQIQ", 1, 64, 8, 0)
    return header + bytes(-len(header) % 32 + 2 * 34)


def index(files):
    return json.dumps({"weight_map": {f"layer.{at}": name for at, name in enumerate(files)}})


def transformers(shards=SHARDS, size=64):
    files = {name: safetensors([f"layer.{at}"], size) for at, name in enumerate(shards)}
    return {
        "config.json": CONFIG,
        "tokenizer.json": "{}",
        "model.safetensors.index.json": index(shards),
        **files,
    }


def lay_out(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def checkpoint(folder, **options):
    return lay_out(folder, transformers(**options))


def hub_cache(folder, files):
    """Lay a repository out as `hf download` does, and return its snapshot."""
    snapshot = folder / "snapshots" / ("c" * 40)
    snapshot.mkdir(parents=True)
    write(folder / "refs/main", snapshot.name)
    for number, (name, content) in enumerate(files.items()):
        write(folder / f"blobs/{number:040}", content)
        (snapshot / name).symlink_to(f"../../blobs/{number:040}")
    return snapshot


def retrain(shard, size=64):
    """Give a shard's last tensor other values."""
    shard.write_bytes(shard.read_bytes()[:-size] + random.Random(0).randbytes(size))


def large_checkpoint(folder, shards=163, tensors=90_000):
    """As many shards and tensors as a large mixture of experts has, each of a few bytes."""
    names = [f"model-{number + 1:05}-of-{shards:06}.safetensors" for number in range(shards)]
    weight_map = {
        f"model.layers.{at // 1536}.mlp.experts.{at % 1536}.up_proj.weight": names[at * shards // tensors]
        for at in range(tensors)
    }
    headers = {shard: {} for shard in names}
    for name, shard in weight_map.items():
        start = len(headers[shard]) * 16
        headers[shard][name] = {"dtype": "F8_E4M3", "shape": [4, 4], "data_offsets": [start, start + 16]}
    files = {"config.json": CONFIG, "tokenizer.json": "{}"}
    files["model.safetensors.index.json"] = json.dumps({"weight_map": weight_map}, indent=2)
    for shard, header in headers.items():
        text = json.dumps(header, separators=(",", ":")).encode()
        files[shard] = struct.pack("<Q", len(text)) + text + b"\1" * (16 * len(header))
    return lay_out(folder, files)
