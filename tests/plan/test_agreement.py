"""`audit`, `plan` and a launch agree, on generated jobs and configs."""

import json

import yaml
from hypothesis import event, given
from hypothesis import strategies as st

from runner_resolver.jobs.masters import read_master
from runner_resolver.jobs.placement import place_jobs
from runner_resolver.recipe.document import Document
from runner_resolver.recipe.variants import load_recipes
from tests.support.checkouts import multi_node, single_node
from tests.support.checkpoints import checkpoint
from tests.support.examples import examples
from tests.support.fleet import PIN, REPO
from tests.support.plans import with_job_id
from tests.support.program import config_of, resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save
from tests.support.recordings import flattened, job_of_plan
from tests.support.replay import Replay


def mostly(usual, *others):
    """Each choice is seldom a mistake, so that about half of the jobs have none.

    Hypothesis's own choices keep to the first few in so small a number of examples.
    """
    seeded = st.randoms(use_true_random=True)
    return seeded.map(lambda random: random.choice(others if others and random.random() < 0.12 else usual))


clusters = st.fixed_dictionaries(
    {
        "import": mostly(["login", "compute", "direct", "pre-staged"]),
        "gpus": mostly([8], 4),
        "prefix": mostly(["dsv4"], "other"),
        "exclude": mostly([None, "n7"]),
        "lane": mostly(["dsv4"], "other"),
        "weights": mostly(["models", "other-models"]),
    }
)
common = {"image": mostly(["org/engine:1", "nvcr.io#org/engine:2"], "org/Engine:1")}
single_jobs = st.builds(
    single_node,
    tp=mostly([4, 8], 16),
    runner=mostly(["cluster:b300-nv", "cluster:h200-cw", "cluster:h100-cr"]),
    framework=mostly(["sglang"], "sglnag", "trt"),
    model_prefix=st.just("dsv4"),
    precision=st.just("fp4"),
    **common,
)
multi_jobs = st.builds(
    lambda files, **fields: multi_node(*files, **fields),
    files=mostly([["recipes/toy.yaml"], [f"{IN_WORKSPACE}/toy.yaml"]], [], [f"{IN_WORKSPACE}/gone.yaml"]),
    runner=mostly(["cluster:b300-nv"], "cluster:h200-cw"),
    framework=mostly(["dynamo-sglang", "dynamo-vllm"], "sglang"),
    **common,
)
recipes = mostly(
    [recipe(), recipe(port=9401)],
    recipe(port=9999),
    recipe({"benchmark.isl": None}),
    recipe({"model.path": "x"}),
)


def config_text(root, chosen):
    directories = ("hf-cache", "squash", "model-staging", "aiperf-cache")
    paths = {f"{name}-dir": f"{root}/{name}" for name in directories}
    entry = {"model-paths": ["${model-weights-dir}/M"], "srt-slurm-model-prefix": "deepseek-v4-pro"}
    each = {
        "hardware": {"gpus-per-node": chosen["gpus"], "available-cpu-dram-mib": 1},
        "paths": {**paths, "model-weights-dir": f"{root}/{chosen['weights']}"},
        "models": {"default": {chosen["prefix"]: {"fp4": entry}}},
        "images": {"import": chosen["import"]},
        "slurm": {"partition": "p", **({"exclude": chosen["exclude"]} if chosen["exclude"] else {})},
        "environment": {"TORCH_CUDA_ARCH_LIST": "9"},
    }
    names = ("b300-nv", "h200-cw", "h100-cr")
    data = {section: {f"cluster:{name}": value for name in names} for section, value in each.items()}
    data["labels"] = {f"cluster:{name}": [f"{name}_0"] for name in names}
    data["frameworks"] = ["sglang", "trt", "dynamo-sglang", "dynamo-vllm"]
    data["recipes"] = {"directory": IN_WORKSPACE}
    data["srtslurm"] = {"cluster:b300-nv": {"container-aliases": ["dynamo-sglang"]}}
    producer = {"producer-url": "https://example.com/srt.git", "producer-commit": PIN}
    lanes = [{"when": {"model-prefix": chosen["lane"]}}]
    data["power"] = {
        "cluster:b300-nv": {**producer, "exporter-image": "a/b:1", "exporter-port": 9401, "lanes": lanes}
    }
    return yaml.safe_dump(json.loads(json.dumps(data)))


def check_launch_against(plan, replay):
    plan = replay.sandbox.restored(json.loads(with_job_id(json.dumps(plan))))
    planned = [step["command"] for step in plan["steps"]]
    recorded = [
        [call.program, *call.args] for call in replay.calls("salloc", "git", "uv", "make", "docker", "srun")
    ]
    remaining = iter(recorded + [["srtctl", *call.args] for call in replay.submissions()])
    job = job_of_plan(plan)
    # Each of the plan's commands has run, in its order. The library may add some, as to look at HEAD.
    for words in planned:
        if words[0] in ("salloc", "git", "uv", "make", "docker", "srun", "srtctl"):
            assert any(set(words) <= set(ran) for ran in remaining), words
    assert replay.job()["program"] == job["program"]
    assert plan["environment"].items() <= replay.job_env().items()
    assert replay.images() == {one["file"] for one in plan["images"] if one["import"] in ("login", "compute")}
    if srt := plan["srt_slurm"]:
        assert replay.srtslurm() == srt["settings"]
        [before], [after] = map(
            load_recipes, (f"{replay.workspace}/{IN_WORKSPACE}/toy.yaml", f"{replay.state}/recipe.yaml")
        )
        assert flattened(after.data) == {**flattened(before.data), **srt["edits"]}


@examples(30)
@given(cluster=clusters, job=single_jobs | multi_jobs, data=recipes, is_eval=st.booleans())
def test_audit_plan_and_launch_agree(sandbox, cluster, job, data, is_eval):
    if data.get("telemetry"):  # The stamp needs the exporter's file.
        cluster = {**cluster, "import": "login"}
    sandbox.reset()
    text = config_text(sandbox.root, cluster)
    config = write(sandbox.at("/runners.yaml"), text)
    master = save(sandbox.workspace / "configs/toy-master.yaml", {"toy": job})
    save(sandbox.workspace / IN_WORKSPACE / "toy.yaml", data)
    jobs, _ = place_jobs(config_of(text), read_master(Document(str(master))))
    replay = Replay(sandbox, jobs[is_eval].variables)
    replay.env["RESOLVER_CONFIG"] = config
    checkpoint(sandbox.at(f"/{cluster['weights']}/M"))
    where = ("--config", config, "--launchers", REPO / "runners", "--format=json")

    audited = resolver("audit", master, *where).json["jobs"]
    plan = resolver("plan", *where, env=replay.env).json
    launched = replay.run()

    event(f"{plan['kind']}, ok: {plan['ok']}")
    assert audited == {"planned": 2, "refused": 0 if plan["ok"] else 2, "unplanned": 0}
    assert bool(replay.calls("salloc", "srun", "docker", "git")) == plan["ok"], launched.err
    if plan["ok"]:
        check_launch_against(plan, replay)
    else:
        assert launched.status != 0
        assert plan["refusal"] in launched.err
