"""A checkpoint whose files are links, in a container on the real Slurm."""

import pytest

from tests.support import checkpoints as made
from tests.support.slurm import on_slurm


@on_slurm
@pytest.mark.long
@pytest.mark.parametrize("target", ["", "/model"])
def test_a_hub_cache_with_shared_blobs_is_whole_in_the_container(site, target):
    cache = site.sandbox.at("/hub")
    snapshot = made.hub_cache(cache / "models--org--toy", made.transformers())
    for number, blob in enumerate((snapshot / name).resolve() for name in made.SHARDS):
        (cache / f"blobs/0{number}").mkdir(parents=True)
        blob.rename(cache / f"blobs/0{number}/hash")
        blob.symlink_to(f"../../blobs/0{number}/hash")
    site.single(f'cat {target or snapshot}/*.safetensors > shards && echo "{{}}" > "$RESULT_FILENAME.json"')
    mount = f'export MODEL_PATH={snapshot}\nsingle::mount "$MODEL_PATH" {target}'
    site.own_launcher(f"single::prepare h200\n{mount}\nsingle::allocate\nsingle::run")
    before = set(cache.rglob("*"))

    outcome = site.run()

    assert outcome.status == 0, outcome.err
    shards = b"".join((snapshot / name).read_bytes() for name in made.SHARDS)
    assert (site.workspace / "shards").read_bytes() == shards
    assert set(cache.rglob("*")) == before
