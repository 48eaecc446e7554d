"""What "whole" means."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.node.checkpoint import NOT_WHOLE, UNJUDGED, WHOLE, judge
from tests.support import checkpoints as made
from tests.support.checkpoints import CONFIG, SHARDS, lay_out
from tests.support.examples import examples

ONE = {"config.json": CONFIG, "model.safetensors": made.safetensors()}
BINS = ("pytorch_model-00001-of-00002.bin", "pytorch_model-00002-of-00002.bin")
NO_WEIGHTS = dict.fromkeys((*SHARDS, "model.safetensors.index.json"))
POINTER = "version https://git-lfs.github.com/spec/v1\n"
LAYOUTS = {
    "shards": made.transformers(),
    "bin": {
        "config.json": CONFIG,
        "tokenizer.model": "pieces",
        "pytorch_model.bin.index.json": made.index(BINS),
        **dict.fromkeys(BINS, made.pytorch()),
    },
    "mistral": {"params.json": "{}", "tekken.json": "{}", "consolidated.safetensors": made.safetensors()},
    "tiktoken": {**ONE, "tiktoken.model": "IQ== 0"},
    "sentencepiece": {**ONE, "spiece.model": "pieces"},
    "gguf": {"model-Q8_0.gguf": made.gguf()},
    "split gguf": {f"m-0000{number}-of-00002.gguf": made.gguf() for number in (1, 2)},
    "draft": {**ONE, "config.json": json.dumps({"architectures": ["LlamaForCausalLMEagle3"]})},
    "one format of two": {**made.transformers(), "pytorch_model.bin.index.json": made.index(BINS)},
}


@pytest.mark.parametrize("lay", [lay_out, made.hub_cache])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_whole_as_a_folder_and_as_a_snapshot(tmp_path, name, lay):
    folder = lay(tmp_path, LAYOUTS[name])
    assert judge(str(folder)) == (WHOLE, f"{folder} is whole")


@examples(300)
@given(st.sampled_from(sorted(LAYOUTS)), st.sampled_from([lay_out, made.hub_cache]), st.data())
def test_a_file_of_weights_that_is_cut_or_removed_is_always_noticed(tmp_path_factory, name, lay, data):
    folder = lay(tmp_path_factory.mktemp("cut"), LAYOUTS[name])
    weights = sorted(file for file, content in LAYOUTS[name].items() if isinstance(content, bytes))
    file = (folder / data.draw(st.sampled_from(weights))).resolve()
    length = data.draw(st.none() | st.integers(0, file.stat().st_size - 1))
    if length is None:
        file.unlink()
    else:
        os.truncate(file, length)
    assert judge(str(folder))[0] == NOT_WHOLE


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_tokenizer_that_is_cut_anywhere_is_noticed(tmp_path, indent, newline):
    tokenizer = {"added_tokens": [{"id": 0}], "model": {"vocab": {"}": 1, "\n}": 2}}}
    text = json.dumps(tokenizer, indent=indent).replace("\n", newline).encode()
    lay_out(tmp_path, made.transformers() | {"tokenizer.json": text + newline.encode()})
    assert judge(str(tmp_path))[0] == WHOLE
    for length in reversed(range(len(text))):
        os.truncate(tmp_path / "tokenizer.json", length)
        assert judge(str(tmp_path))[0] == NOT_WHOLE, text[:length]


@pytest.mark.parametrize("name", [*LAYOUTS, "one bin"])
def test_a_file_that_has_its_length_but_only_zeros_is_noticed(tmp_path, name):
    """Some downloaders reserve a file's space before they fill it."""
    files = LAYOUTS.get(name) or {"config.json": CONFIG, "vocab.txt": "a", "model.bin": made.pytorch()}
    # Beside safetensors, no engine reads the index of another format.
    for file in files.keys() - {"pytorch_model.bin.index.json"}:
        folder = lay_out(tmp_path / file, files)
        (folder / file).write_bytes(bytes((folder / file).stat().st_size))
        assert judge(str(folder))[0] == NOT_WHOLE, file


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({SHARDS[0]: b""}, f"{SHARDS[0]} is empty"),
        ({SHARDS[0]: b"version https://git-lfs.github.com/spec/v1\n"}, "is a Git LFS pointer"),
        ({SHARDS[0]: made.safetensors(["other"])}, f"{SHARDS[0]} does not hold layer.0"),
        ({SHARDS[0]: b"<html>Too many requests</html>"}, "has no safetensors header"),
        ({"model.safetensors.index.json": "[]"}, "a readable model.safetensors.index.json"),
        ({"model.safetensors.index.json": None}, "an index of its shards"),
        (dict.fromkeys(SHARDS) | {"input_scales.safetensors": made.safetensors()}, "lacks 2 of 2 shards"),
        (NO_WEIGHTS | {"model_mtp.safetensors": made.safetensors()}, "lacks weights"),
        (NO_WEIGHTS | {"mmproj-F16.gguf": made.gguf()}, "lacks weights"),
        ({"mtp.safetensors": b""}, "mtp.safetensors is empty"),
        ({"modules.json": '[{"path": "2_Dense"}]', "2_Dense/model.safetensors": b""}, "2_Dense/model"),
        ({"tokenizer.json": None, "vocab.json": "{}"}, "lacks merges.txt"),
        ({"config.json": '{"auto_map": {"AutoConfig": "own.K", "B": "org/a--b.C"}}'}, "lacks own.py"),
        ({"tokenizer_config.json": ""}, "tokenizer_config.json is cut short"),
        ({"hf_quant_config.json": ""}, "hf_quant_config.json is cut short"),
        ({f"{SHARDS[1]}.aria2": "x"}, f"{SHARDS[1]} has an .aria2 file"),
        ({"tokenizer.json.aria2": "x"}, "tokenizer.json is cut short"),
        ({"tokenizer.model": "/annex/objects/SHA256E-s9--0a.model\n"}, "tokenizer.model is cut short"),
        (NO_WEIGHTS | {"pytorch_model.bin": "/annex/objects/MD5E-s9--0a.bin\n"}, "is a git-annex pointer"),
        ({"config.json": "{"}, "a readable config.json"),
        ({"tokenizer_config.json": '{"added": {"0": "a"}'}, "tokenizer_config.json is cut short"),
        ({"tokenizer.json": None, "vocab.json": "{}", "merges.txt": ""}, "merges.txt is cut short"),
        ({"config.json": '{"auto_map": {"AutoConfig": "own.K"}}', "own.py": ""}, "own.py is cut short"),
        (dict.fromkeys(SHARDS) | {"imatrix.gguf": made.gguf()}, "lacks 2 of 2 shards"),
        (dict.fromkeys(SHARDS) | {"model-00001-of-00001.safetensors": made.safetensors()}, "lacks 2 of 2"),
        (NO_WEIGHTS | {f"consolidated.0{rank}.pth": made.pytorch() for rank in range(3)}, "03.pth"),
        (NO_WEIGHTS | {"pytorch_model.bin": "<html>Forbidden</html>"}, "holds text"),
        (NO_WEIGHTS | LAYOUTS["bin"] | {BINS[1]: b"x" * 99}, f"{BINS[1]} is in an unknown format"),
        ({"tokenizer.json": '{"model": ['}, "tokenizer.json is cut short"),
    ],
)
def test_damage_is_named(tmp_path, changes, phrase):
    files = {
        name: content for name, content in (made.transformers() | changes).items() if content is not None
    }
    state, text = judge(str(lay_out(tmp_path, files)))
    assert state == NOT_WHOLE
    assert phrase in text


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": CONFIG, "rank0.engine": "built"},
        {"config.json": CONFIG, "vocab.txt": "a", "pytorch_model.bin": b"\x80\x02\x8a\x0a" + bytes(64)},
        {"model_index.json": "{}", "unet/model.safetensors": made.safetensors()},
        {"model.safetensors": made.safetensors()},
    ],
)
def test_what_cannot_be_judged_is_neither_whole_nor_broken(tmp_path, files):
    assert judge(str(lay_out(tmp_path, files)))[0] == UNJUDGED


@pytest.mark.parametrize(
    "extra",
    [
        {"original/consolidated.00.pth": POINTER},
        {"pytorch_model.bin": POINTER},
        {"old.safetensors": "x"},
        {BINS[0]: made.pytorch()},
        {"model-00001-of-00005.safetensors": made.safetensors()},
        {f"checkpoint-100/{SHARDS[0]}": made.safetensors()},
    ],
)
def test_files_that_no_engine_loads_do_not_spoil_a_checkpoint(tmp_path, extra):
    (lay_out(tmp_path, made.transformers() | extra) / "README.md").symlink_to("nowhere")
    assert judge(str(tmp_path))[0] == WHOLE


@pytest.mark.parametrize("name", ["tiktoken.model", "qwen.tiktoken", "tokenizer.model"])
def test_a_tiktoken_file_that_is_cut_within_a_line_is_noticed(tmp_path, name):
    text = b"IQ== 0\nIg== 1\nIHRo 98\nIGE= 99\nIHRoZQ== 100\n"
    for length in range(text.index(b"IGE="), len(text) + 1):
        lay_out(tmp_path, ONE | {name: text[:length]})
        is_between_lines = b"\n" in text[length - 1 : length + 1]
        assert judge(str(tmp_path))[0] == (WHOLE if is_between_lines else NOT_WHOLE), text[:length]


NVFP4 = {"model.safetensors": made.safetensors(["up_proj.weight", "up_proj.weight_scale_2"])}
OWN_CODE = {"config.json": '{"auto_map": {"AutoConfig": "a.K"}}', "a.py": "from .b import B"}
OWN_TOKENIZER = '{"auto_map": {"AutoTokenizer": ["tokenization_own.T", null]}}'


@pytest.mark.parametrize(
    ("files", "phrase", "cure"),
    [
        (NVFP4, "hf_quant_config.json", {"hf_quant_config.json": "{}"}),
        (NVFP4, "hf_quant_config.json", {"config.json": '{"text_config": {"quantization_config": {}}}'}),
        (
            {"tokenization_own.py": "pass"},
            "no tokenizer_config.json",
            {"tokenizer_config.json": OWN_TOKENIZER},
        ),
        ({"tokenization_own.py": "pass"}, "no tokenizer_config.json", {"config.json": OWN_TOKENIZER}),
        (OWN_CODE | {"b.py": "from .c import C"}, "b.py imports c.py", {"c.py": "from .a import K"}),
    ],
)
def test_a_file_that_another_seems_to_need_is_a_doubt(tmp_path, files, phrase, cure):
    state, text = judge(str(lay_out(tmp_path, LAYOUTS["tiktoken"] | files)))
    assert (state, phrase in text) == (UNJUDGED, True)
    assert judge(str(lay_out(tmp_path, cure)))[0] == WHOLE
