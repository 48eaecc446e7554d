"""A team's next changes need only its own YAML and launchers. `diff` shows each, and the launch does it."""

import shutil
from functools import cached_property

import pytest

from tests.support.checkouts import checkout, multi_node, replace, single_node
from tests.support.jobs import RESULT, SINGLE
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE
from tests.support.replay import Replay, multi

pytestmark = pytest.mark.long

LAUNCHER, CONFIG = "runners/launch_b300-nv.sh", "configs/runners.yaml"
RUN = "srt::run b300"
UCX_MOUNT = "      /usr/local/ucx: ${ucx-dir}  # Hides the container's own UCX.\n"


class Change:
    """A checkout before and after an edit, on the sandbox's fleet."""

    def __init__(self, folder, sandbox):
        self.sandbox = sandbox
        jobs = {
            "toy": multi_node("recipes/toy.yaml"),
            "other": multi_node("recipes/toy.yaml", model_prefix="dsr1"),
        }
        self.old = checkout(folder / "old", sandbox.text, one=single_node(), **jobs)
        self.new = shutil.copytree(self.old, folder / "new")

    def edit(self, file, old, new):
        replace(self.new / file, old, new)

    @cached_property
    def shown(self):
        outcome = resolver("diff", self.old, self.new, config=self.sandbox.text)
        assert outcome.status == 1, outcome.err
        return self.sandbox.restored(outcome.out.partition(" differently.")[0])

    def launch(self, replay):
        replay.runners = self.new / "runners"
        return replay.run(RESOLVER_CONFIG=self.new / CONFIG)


@pytest.fixture
def change(tmp_path, sandbox):
    return Change(tmp_path, sandbox)


def test_steps_of_the_launchers_own_after_the_clone_and_after_the_results(change):
    steps = (
        'bring_setup() { mkdir -p configs && cp "${GITHUB_WORKSPACE}/setup.sh" configs/; }\n'
        f"srt::after_clone bring_setup\njob::after_results cp {RESULT} kept.txt\n"
    )
    change.edit(LAUNCHER, RUN, steps + RUN)
    assert "bring_setup" in change.shown
    assert f"cp {RESULT} kept.txt" in change.shown

    replay = multi(change.sandbox)
    write(replay.workspace / "setup.sh", "setup")
    outcome = change.launch(replay)

    assert outcome.status == 0, outcome.err
    assert (replay.workspace / "srt-slurm/configs/setup.sh").read_text() == "setup"
    assert (replay.workspace / "kept.txt").read_bytes() == (replay.workspace / RESULT).read_bytes()


def test_more_keys_in_srtslurm_and_another_make_target(change):
    keys = "    settings:\n      accelerator_vendor: amd\n      gpu_sbatch_directive: gres\n"
    change.edit(CONFIG, UCX_MOUNT, UCX_MOUNT + keys)
    change.edit(LAUNCHER, RUN, f"srt::make setup-compute\n{RUN}")
    assert "accelerator_vendor (none) -> amd" in change.shown
    assert "setup -> setup-compute" in change.shown

    replay = multi(change.sandbox)
    assert change.launch(replay).status == 0
    assert replay.srtslurm()["accelerator_vendor"] == "amd"
    assert [call.args[0] for call in replay.calls("make")] == ["setup-compute"]


def test_a_key_that_the_revision_does_not_know_stops_the_job(change):
    change.edit(CONFIG, UCX_MOUNT, UCX_MOUNT + "    settings:\n      accelerator_vendor: amd\n")
    replay = multi(change.sandbox)
    write(replay.state / "srtctl.keys", "accelerator_vendor\n")
    change.launch(replay).refused("accelerator_vendor")
    assert not replay.submissions()
    assert (
        resolver("launch", "report", replay.workspace / "LOGS", "--format=json").json["cause"]["name"]
        == "refused"
    )


def test_one_mount_for_every_model_but_one(change):
    when = "        when:\n          not:\n            model-prefix: dsr1\n"
    mount = f"      /cache:\n{when}        value: ${{HOME}}/cache\n"
    change.edit(CONFIG, UCX_MOUNT, UCX_MOUNT + mount)
    assert change.shown.startswith("2 jobs of toy on b300-nv: ")
    assert "/runners-home/cache" in change.shown
    assert "other" not in change.shown

    replay = multi(change.sandbox)
    assert change.launch(replay).status == 0
    assert replay.srtslurm()["default_mounts"]["/home/ci/cache"] == "/cache"


def test_the_second_spelling_of_a_recipe(change):
    name = f"{IN_WORKSPACE}/toy.yaml"
    change.edit("configs/toy-master.yaml", "recipes/toy.yaml", name)
    assert f"recipes/toy.yaml -> {name}" in change.shown

    replay = multi(change.sandbox, CONFIG_FILE=name)
    assert change.launch(replay).status == 0
    assert replay.job()["args"][:3] == ["apply", "-f", name]


def test_further_options_for_salloc_and_srun(change):
    options = "    salloc-options:\n      - --mem=0\n    srun-options:\n      - --container-writable\n"
    change.edit(CONFIG, "    gres: gpu:h200\n", f"    gres: gpu:h200\n{options}")
    assert "--mem=0" in change.shown
    assert "--container-writable" in change.shown

    replay = Replay(change.sandbox, SINGLE)
    assert change.launch(replay).status == 0
    assert "--mem=0" in replay.calls("salloc")[0].args
    assert "--container-writable" in replay.job()["args"]
