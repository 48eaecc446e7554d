"""What "whole" means."""

import json
import os
from types import SimpleNamespace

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


def test_a_sentencepiece_file_that_is_cut_before_its_settings_end_is_noticed(tmp_path):
    piece = b"\n\x0a\n\x03abc\x15\0\0\0\0"
    text = piece * 20 + b"\x12\x82\x01" + b"s" * 130
    for length in range(len(piece) * 18, len(text) + 1):
        lay_out(tmp_path, ONE | {"tokenizer.model": text[:length]})
        assert judge(str(tmp_path))[0] == (WHOLE if length == len(text) else NOT_WHOLE), length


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


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("from .helper import f", NOT_WHOLE),
        ("\ufefffrom .helper import (\r\n    f,\r\n)\r\n", NOT_WHOLE),
        ("from . import there, helper", NOT_WHOLE),
        ("from .imports_helper import f", NOT_WHOLE),
        ("try:\n    from .helper import f\nexcept ImportError:\n    pass", UNJUDGED),
        ("if TYPE_CHECKING:\n    from .helper import f", UNJUDGED),
        ("def rarely():\n    from .helper import f", UNJUDGED),
        ('"""\nfrom .helper import f\n"""', UNJUDGED),
        ("from .helper import f\nnewer syntax", UNJUDGED),
        ("from .there import f\nfrom .package import g\nimport regex\npattern = '\\d'", WHOLE),
    ],
)
def test_a_tokenizer_needs_the_files_that_it_always_imports(tmp_path, code, state):
    beside = {"there.py": "f = 1", "imports_helper.py": "from .helper import f", "package/__init__.py": ""}
    own = {"tokenizer_config.json": OWN_TOKENIZER, "tokenization_own.py": code.encode()}
    found, text = judge(str(lay_out(tmp_path, LAYOUTS["tiktoken"] | beside | own)))
    assert (found, "imports helper.py" in text) == (state, state != WHOLE)


def test_a_wrong_byte_in_a_zip_directory_is_damage_or_harmless(tmp_path):
    whole = made.pytorch()
    directory = whole.index(b"PK\x01\x02")
    lay_out(tmp_path, {"config.json": CONFIG, "vocab.txt": "a"})
    states = {}
    for at in range(directory, len(whole)):
        (tmp_path / "pytorch_model.bin").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        states[at - directory] = judge(str(tmp_path))[0]
    version, method, offset, name = 6, 10, 42, 46
    assert {states[at] for at in (version, method, offset, name)} == {NOT_WHOLE}


TENSOR = 1 << 16


def with_zeros(folder, zeros, is_sparse):
    """Lay out a model of ten tensors. `zeros` are ranges of its data, counted in tensors."""
    content = made.safetensors([f"layer.{at}" for at in range(10)], TENSOR)
    data = len(content) - 10 * TENSOR
    lay_out(folder, LAYOUTS["tiktoken"])
    with open(folder / "model.safetensors", "wb") as file:
        for start, end in zeros:
            file.write(content[file.tell() : data + int(start * TENSOR)])
            length = data + int(end * TENSOR) - file.tell()
            file.seek(length, os.SEEK_CUR) if is_sparse else file.write(bytes(length))
        file.write(content[file.tell() :])
        file.truncate(len(content))
    return str(folder)


@pytest.mark.parametrize(
    ("zeros", "sparse", "written"),
    [
        pytest.param([(2.1, 10)], NOT_WHOLE, NOT_WHOLE, id="broke off early"),
        pytest.param([(8.3, 10)], NOT_WHOLE, NOT_WHOLE, id="broke off late"),
        pytest.param([(1.5, 2.5), (4.2, 5), (6.6, 7.5), (9.1, 10)], NOT_WHOLE, NOT_WHOLE, id="four streams"),
        pytest.param([(1.5, 6)], NOT_WHOLE, WHOLE, id="only the first stream broke off"),
        pytest.param([(2, 10)], NOT_WHOLE, WHOLE, id="broke off between tensors"),
        pytest.param([(1, 8)], WHOLE, WHOLE, id="tensors of zeros"),
        pytest.param([(3, 4), (7, 10)], WHOLE, WHOLE, id="tensors of zeros at the end"),
        pytest.param([(9.5, 10)], WHOLE, WHOLE, id="a padded vocabulary"),
    ],
)
def test_zeros_that_a_download_left_are_told_from_those_of_a_model(tmp_path, zeros, sparse, written):
    assert judge(with_zeros(tmp_path / "sparse", zeros, is_sparse=True))[0] == sparse
    assert judge(with_zeros(tmp_path / "written", zeros, is_sparse=False))[0] == written


def test_a_file_with_few_blocks_is_whole_if_its_bytes_are_there(tmp_path, monkeypatch):
    """So it is on a filesystem that compresses, and on NFS or Lustre just after it was written."""
    folder, fstat = with_zeros(tmp_path, [(9.5, 10)], is_sparse=False), os.fstat
    monkeypatch.setattr(os, "fstat", lambda file: SimpleNamespace(st_size=fstat(file).st_size, st_blocks=1))
    assert judge(folder)[0] == WHOLE
