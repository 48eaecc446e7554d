"""Real small models, as Hugging Face's own `hf` lays them out."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_resolver.node.checkpoint import NOT_WHOLE, WHOLE, judge
from tests.support.examples import examples
from tests.support.machine import missing
from tests.support.program import execute, write

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("hub")]
HF = Path(sys.executable).with_name("hf")
# WordPiece, SentencePiece, and a model of images that has no tokenizer.
MODELS = ("sentence-transformers/all-MiniLM-L6-v2", "google-t5/t5-small", "timm/resnet18.a1_in1k")


@pytest.fixture(scope="module")
def hub_env(tmp_path_factory):
    """This machine's own way to the Hub, with an empty cache."""
    env = {name: value for name, value in os.environ.items() if name != "HF_HUB_CACHE"}
    env |= {"HF_HOME": str(tmp_path_factory.mktemp("hub")), "HF_HUB_DISABLE_TELEMETRY": "1"}
    if (outcome := execute(HF, "download", MODELS[0], "config.json", env=env)).status:
        missing(f"the Hub cannot be reached: {outcome.err[-200:]}")
    yield env
    shutil.rmtree(env["HF_HOME"])


@pytest.fixture(scope="module", params=MODELS)
def snapshot(request, hub_env):
    others = (f"--exclude={one}" for one in ("*.bin", "*.h5", "*.msgpack", "*.ot", "onnx/*", "openvino/*"))
    outcome = execute(HF, "download", request.param, *others, env=hub_env, timeout=900)
    assert outcome.status == 0, outcome.err
    [found] = Path(hub_env["HF_HOME"]).glob(f"hub/models--{request.param.replace('/', '--')}/snapshots/*")
    return found


def is_found_and_whole(cluster):
    write(cluster.folder / "bin/srun", "#!/bin/sh\n", 0o755)
    findings = cluster.run("doctor", "--format=json").json["findings"]
    verdicts = [one["message"] for one in findings if one["rule"] == "checkpoint"]
    return (cluster.found(), verdicts) == (str(cluster.target), [f"{cluster.target} is whole"])


def test_a_model_is_staged_from_the_hubs_cache(cluster, snapshot):
    cluster.env["MODEL_PREFIX"] = "checked"
    assert (snapshot / "model.safetensors").is_symlink()
    assert cluster.stage(snapshot.parent.parent).status == 0
    assert is_found_and_whole(cluster)
    shutil.rmtree(cluster.target)


def test_a_model_is_staged_from_the_hub(cluster, hub_env):
    cluster.env = {**hub_env, **cluster.env, "MODEL_PREFIX": "checked"}
    (cluster.folder / "bin/hf").symlink_to(HF)
    cluster.stage(f"hf:{MODELS[0]}", "--revision=no-such-branch").refused("hf failed")
    assert " MiB to copy" in cluster.stage(f"hf:{MODELS[0]}", "--dry-run").out
    assert not cluster.target.parent.exists()
    outcome = cluster.stage(f"hf:{MODELS[0]}")
    assert outcome.status == 0, outcome
    assert is_found_and_whole(cluster)
    shutil.rmtree(cluster.target)


@examples(40)
@given(data=st.data())
def test_any_file_of_weights_that_is_cut_or_removed_is_noticed(tmp_path_factory, snapshot, data):
    assert judge(str(snapshot))[0] == WHOLE
    folder = tmp_path_factory.mktemp("cut")
    victim = data.draw(st.sampled_from(sorted(snapshot.glob("*.safetensors"))))
    for path in set(snapshot.iterdir()) - {victim}:
        (folder / path.name).symlink_to(path)
    size = victim.stat().st_size
    length = data.draw(st.none() | st.integers(0, size - 1) | st.integers(size - 9, size - 1))
    if length is not None:
        shutil.copyfile(victim, folder / victim.name)
        os.truncate(folder / victim.name, length)
    state = judge(str(folder))[0]
    shutil.rmtree(folder)
    assert state == NOT_WHOLE
