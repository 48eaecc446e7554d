"""Every recorded launch, and every recorded revision, is planned the same by its real launcher."""

import pytest

from tests.support.fleet import CHECKOUT, NO_UPSTREAM, RECIPES, table
from tests.support.plans import Planner
from tests.support.recipes import IN_WORKSPACE
from tests.support.recordings import check_plan, commands, recorded, site_of, with_real_model

pytestmark = pytest.mark.sample(8)

LAUNCHES = recorded("launches")
SWEEP = recorded("sweep")


@pytest.fixture(scope="module")
def planner(tmp_path_factory):
    # Four recordings name a script that did not exist.
    named = [row["seen"]["job"]["args"][-1] for row in LAUNCHES if "job" in row["seen"]]
    return Planner(tmp_path_factory.mktemp("plans"), [name for name in named if name.endswith(".sh")])


@pytest.mark.parametrize(
    "row",
    LAUNCHES,
    ids=lambda row: f"{row['env']['RUNNER_NAME']}-{row['config']}",
)
def test_recorded_launch(planner, row):
    is_workspaces = row["seen"].get("recipe_from") == "workspace"
    if is_workspaces and not RECIPES.is_dir():
        pytest.skip(NO_UPSTREAM)
    plan = planner.plan(row["env"], None if row["seen"].get("recipe_from") == "clone" else RECIPES)
    assert plan["ok"] != bool(row["seen"].get("refused")), plan["findings"]
    if plan["ok"]:
        check_plan(plan, row)


@pytest.mark.parametrize(
    "row",
    [row for row in SWEEP if "seen" in row],
    ids=lambda row: row["env"]["RUNNER_NAME"],
)
def test_recorded_launch_of_the_sweep(planner, row):
    is_workspaces = row["seen"].get("recipe_from") == "workspace"
    if is_workspaces and not CHECKOUT.is_dir():
        pytest.skip(NO_UPSTREAM)
    plan = planner.plan(row["env"], CHECKOUT / IN_WORKSPACE)
    assert plan["ok"], plan["findings"]
    check_plan(plan, row)
    assert bool(commands(plan, "write_eval_metadata")) == ("meta_env.json" in row["seen"]["artifacts"])


def revision_jobs():
    runners = {
        row["cluster"].removeprefix("cluster:"): row["runner"] for row in table("fleet/multinode-56.tsv")
    }
    runners["b200-nscale"] = "b200-nscale-slurm_0"
    scenarios = {
        "any": [("0", "mtp"), ("1", "none")],
        "fixed": [("0", "none")],
        "agentic": [("1", "mtp")],
        "fixed, mtp": [("0", "mtp")],
        "fixed, not mtp": [("0", "none")],
    }
    for row in table("fleet/revisions.tsv"):
        for agentic, speculation in scenarios[row["scenario"]]:
            env = {
                "RUNNER_NAME": runners[row["cluster"]],
                "FRAMEWORK": row["framework"],
                "MODEL_PREFIX": row["model-prefix"],
                "PRECISION": row["precision"],
                "IS_AGENTIC": agentic,
                "SPEC_DECODING": speculation,
            }
            yield pytest.param(row, env, id="-".join(env.values()))


@pytest.mark.parametrize(("row", "env"), list(revision_jobs()))
def test_recorded_revision(planner, row, env):
    rest = {
        "MODEL": "org/toy",
        "IMAGE": "org/toy:1",
        "IS_MULTINODE": "true",
        "CONFIG_FILE": "recipes/toy.yaml",
    }

    plan = planner.plan(with_real_model({**env, **rest}))

    assert plan["ok"] == (row["github-repo"] != "refused"), plan["findings"]
    if plan["ok"]:
        srt = plan["srt_slurm"]
        assert (srt["url"], srt["ref"]) == (f"https://github.com/{row['github-repo']}.git", row["ref"])
        assert ",".join(":".join(patch.values()) for patch in srt["patches"]) == row["patch"]
        options = ["--no-preflight"] * bool(
            row["no-preflight"] or site_of(env).is_node_local(plan["model_path"])
        )
        assert srt["options"] == options + ["--setup-script", row["setup-script"]] * bool(row["setup-script"])
        assert (not srt["clone"].startswith("/ws/")) == bool(row["clone-on-shared-fs"])
