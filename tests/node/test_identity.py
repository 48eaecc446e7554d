"""Which checkpoint a folder holds."""

import os
import time

import pytest

from runner_resolver.node.identity import identity
from tests.support import checkpoints as made
from tests.support.checkpoints import SHARDS, checkpoint, lay_out
from tests.support.machine import SYSTEM_PATH
from tests.support.program import execute, write

STRAYS = {
    "README.md": "words",
    "download.py": "pass",
    ".cache/huggingface/a.incomplete": "x",
    "._config.json": "x",
    "pytorch_model.bin": made.pytorch(),
    "consolidated.safetensors": made.safetensors(),
    "model-00001-of-00009.safetensors": made.safetensors(),
    "original/consolidated.00.pth": made.pytorch(),
}


def fingerprint(folder):
    return identity(str(folder))["fingerprint"]


def revision(folder):
    return identity(str(folder))["revision"]


def test_copies_have_one_fingerprint_whatever_their_layout_and_strays(tmp_path):
    files = made.transformers(size=9000)
    plain, untidy = lay_out(tmp_path / "a", files), lay_out(tmp_path / "b", files | STRAYS)
    snapshot = made.hub_cache(tmp_path / "c", files)
    (tmp_path / "link").symlink_to(snapshot)
    os.utime(untidy / SHARDS[0], (0, 0))
    assert (
        identity(str(plain)) == identity(str(untidy)) == {"fingerprint": "578f18991eefb18b", "revision": None}
    )
    assert identity(str(tmp_path / "link")) == {"fingerprint": fingerprint(plain), "revision": snapshot.name}


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "hf_quant_config.json", "modeling_own.py", "mtp.safetensors"]
)
def test_each_file_that_decides_what_runs_counts(tmp_path, name):
    checkpoint(tmp_path)
    assert len({fingerprint(write(tmp_path / name, text).parent) for text in ('{"a": 1}', '{"a": 2}')}) == 2


def test_other_weights_in_any_one_of_many_shards_are_noticed(tmp_path):
    shards = [f"model-{number:05}-of-00070.safetensors" for number in range(1, 71)]
    seen = {fingerprint(checkpoint(tmp_path, shards=shards, size=2000))}
    for name in shards:
        made.retrain(tmp_path / name, 2000)
        seen.add(fingerprint(tmp_path))
    assert len(seen) == 71


def test_one_changed_layer_in_the_middle_of_a_single_file_is_noticed(tmp_path):
    weights = made.safetensors([f"layer.{at}" for at in range(32)], 20_000)
    before = fingerprint(lay_out(tmp_path, {"unet/model.safetensors": weights}))
    write(tmp_path / "unet/model.safetensors", weights[:-220_000] + bytes(20_000) + weights[-200_000:])
    assert fingerprint(tmp_path) != before


@pytest.mark.parametrize("stray", ["model.safetensors.index.json", "mtp.safetensors"])
def test_weights_in_another_format_count_beside_a_stray_of_safetensors(tmp_path, stray):
    strays = {"model.safetensors.index.json": made.index(SHARDS), "mtp.safetensors": made.safetensors()}
    lay_out(tmp_path, {"config.json": made.CONFIG, stray: strays[stray]})
    weights = (made.pytorch(), made.pytorch() + b"\0")
    assert len({fingerprint(write(tmp_path / "pytorch_model.bin", one).parent) for one in weights}) == 2


def test_a_folder_without_weights_has_no_identity(tmp_path):
    assert identity(str(write(tmp_path / "config.json", "{}").parent)) == {
        "fingerprint": None,
        "revision": None,
    }


def test_a_download_has_a_revision_until_its_files_disagree_or_change(tmp_path):
    def note(name, commit):
        write(tmp_path / f".cache/huggingface/download/{name}.metadata", f"{commit}\netag\n{time.time()}\n")

    for name in os.listdir(checkpoint(tmp_path)):
        note(name, "a" * 40)
    assert revision(tmp_path) == "a" * 40
    note(SHARDS[1], "b" * 40)
    assert revision(tmp_path) is None
    note(SHARDS[1], "a" * 40)
    os.utime(tmp_path / "config.json", (0, time.time() + 60))
    assert revision(tmp_path) is None


def test_a_clone_has_a_revision_if_it_is_of_the_hub(tmp_path):
    def git(*words):
        identity = ("-c", "user.name=a", "-c", "user.email=a@example.org")
        return execute("git", "-C", tmp_path, *identity, *words, env={"PATH": SYSTEM_PATH}).out.strip()

    checkpoint(tmp_path)
    git("init")
    git("commit", "--allow-empty", "--message=First")
    assert revision(tmp_path) is None
    git("remote", "add", "origin", "https://huggingface.co/org/Foo")
    for change in (["status"], ["pack-refs", "--all"], ["checkout", "--detach"]):
        git(*change)
        assert revision(tmp_path) == git("rev-parse", "HEAD")
