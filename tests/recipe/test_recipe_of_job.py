"""Jobs that name their recipe by SRT_RECIPE, and master rows that name it by srt-recipe."""

import pytest

from tests.support.checkouts import SOURCE_LINE, checkout, multi_node, rows, single_node
from tests.support.jobs import B300_PORT, MULTI
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, in_schema_2, recipe, save

pytestmark = pytest.mark.sample(8)

SINGLE_NODE = "benchmarks/single_node/srt-slurm-recipes"
TOY = f"{IN_WORKSPACE}/toy.yaml"
JOB = {**MULTI, "CONFIG_FILE": "", "SRT_RECIPE": TOY}
LAUNCHER = "srt::prepare dynamo-sglang sglang\nsrt::use NVIDIA/srt-slurm v2.51.1\n{}\nsrt::run b300\n"
COMPLETION = (
    'srt::edit --set-text "model.path=${MODEL_PATH}" --set-text "model.container=${IMAGE}"'
    ' --set-text "model.precision=${PRECISION}"'
)


def one_node():
    counts = {"gpu_type": "b300", "gpus_per_node": 8, "agg_nodes": 1, "agg_workers": 1}
    return in_schema_2(
        recipe({"resources": counts, "backend.sglang_config": None, "model.path": "hf:org/toy"})
    )


class Workspace:
    def __init__(self, folder, path):
        self.folder = checkout(folder)
        self.env = {"PATH": path, "GITHUB_WORKSPACE": folder, "USER": "ci"}

    def launcher(self, line=""):
        write(self.folder / "runners/launch_b300-nv.sh", SOURCE_LINE + LAUNCHER.format(line))

    def ask(self, *words, **job):
        return resolver(*words, "--format=json", env={**self.env, **JOB, **job})

    def master(self, config):
        return save(self.folder / "configs/toy-master.yaml", {"toy": config})

    def audit(self, config):
        """Return the status, and the findings about the config's jobs by their rule."""
        outcome = resolver("audit", self.master(config), "--format=json", env=self.env)
        return outcome.status, findings_of(outcome)

    def check(self, config, flags=("--check",)):
        words = ("power", "enable", self.master(config), "--recipes", self.folder / IN_WORKSPACE)
        outcome = resolver(*words, *flags, "--format=json")
        return outcome.status, findings_of(outcome)


def findings_of(outcome):
    found = outcome.json["findings"]
    return {one["rule"]: one for one in found if one["subject"].startswith(("toy", "benchmarks/multi"))}


def later_row(name="toy.yaml", folder=".", make=multi_node, row=(), **fields):
    worker = {"num-worker": 1, "tp": 8}
    roles = dict.fromkeys(("prefill", "decode") if make is multi_node else ("worker",), worker)
    scenarios = rows({"srt-recipe": name, **roles, **dict(row)})
    return make(scenarios=scenarios, srt_recipe_dir=folder, **{"runner": "cluster:b300-nv", **fields})


@pytest.fixture
def workspace(tmp_path, bare_path):
    return Workspace(tmp_path, bare_path)


def test_the_lookups_read_srt_recipe(workspace):
    save(workspace.folder / TOY, in_schema_2(recipe(port=B300_PORT)))
    assert workspace.ask("recipe").json["RECIPE_SOURCE"] == str(workspace.folder / TOY)
    assert workspace.ask("power", "lane").json["USES_DCGM_POWER"] == "1"
    assert "dcgm-exporter" in workspace.ask("srtslurm").json["containers"]


@pytest.mark.parametrize(
    ("job", "phrase"),
    [
        ({"CONFIG_FILE": "recipes/other.yaml"}, "differ; set only one"),
        ({"SRT_RECIPE": f"{IN_WORKSPACE}/gone.yaml"}, "not in the workspace"),
        ({"SRT_RECIPE": "../toy.yaml"}, "SRT_RECIPE='../toy.yaml' leads out"),
        ({"SRT_RECIPE": "recipes/of-the-clone.yaml", "USES_DCGM_POWER": "1"}, "must be in the workspace"),
        ({"USES_DCGM_POWER": "1", "MODEL_PREFIX": "dsr1"}, "power is not available"),
    ],
)
def test_a_job_whose_recipe_is_in_doubt_is_refused(workspace, job, phrase):
    outcome = workspace.ask("power", "lane", **job)
    assert (outcome.status, phrase in outcome.err) == (1, True), outcome.err


@pytest.mark.parametrize(
    ("respell", "period"), [(dict, "default_frequency"), (in_schema_2, "collect_interval_ms")]
)
def test_a_job_that_asks_for_power_gets_the_block_of_its_schema_in_its_copy(workspace, respell, period):
    save(workspace.folder / TOY, respell(recipe()))
    plan = workspace.ask("plan", USES_DCGM_POWER="1").json
    assert plan["ok"], plan["findings"]
    assert plan["power"]["producer_commit"] == plan["srt_slurm"]["required_commit"]
    block = plan["srt_slurm"]["edits"]["telemetry"]
    assert (period in block, block["dcgm_exporter"]["port"]) == (True, B300_PORT)
    assert workspace.ask("plan").json["power"] is None


def test_with_config_file_only_the_recipe_asks_for_power(workspace):
    lane = workspace.ask("power", "lane", SRT_RECIPE="", CONFIG_FILE=TOY, USES_DCGM_POWER="1")
    assert lane.json["USES_DCGM_POWER"] == "0"


@pytest.mark.parametrize("selector", ["", ":zip_override_size[1]"])
def test_a_fragment_is_launched_only_if_its_launcher_completes_it(workspace, selector):
    fragment = in_schema_2(recipe({"model": None, "name": None}))
    variants = {"base": fragment, "zip_override_size": {"benchmark": {"isl": [1024, 8192]}}}
    save(workspace.folder / TOY, variants if selector else fragment)
    workspace.launcher()
    refused = workspace.ask("plan", SRT_RECIPE=TOY + selector).json
    [error] = [one for one in refused["findings"] if one["severity"] == "error"]
    assert (error["rule"], "model.path" in error["message"]) == ("fragment", True)

    workspace.launcher(COMPLETION)
    plan = workspace.ask("plan", SRT_RECIPE=TOY + selector).json
    assert plan["ok"], plan["findings"]
    assert plan["srt_slurm"]["edits"]["model.container"] == MULTI["IMAGE"]


def errors_of(plan):
    return [one["rule"] for one in plan.json["findings"] if one["severity"] == "error"]


@pytest.mark.parametrize(("size", "errors"), [(1, []), (2, ["parallel-size"])])
def test_a_launch_lays_a_recipe_out_on_its_clusters_nodes(workspace, size, errors):
    changes = {"resources.prefill_workers": 8, "backend.sglang_config.prefill.tp-size": size}
    save(workspace.folder / TOY, in_schema_2(recipe({"resources.gpus_per_node": None, **changes})))
    plan = workspace.ask("plan")
    assert errors_of(plan) == errors
    assert "--cluster" not in plan.err


def test_a_sweep_of_several_jobs_is_not_launched(workspace):
    save(workspace.folder / TOY, recipe({"benchmark.concurrencies": "{c}", "sweep.c": [4, 8]}))
    assert errors_of(workspace.ask("plan")) == ["sweep"]


@pytest.mark.parametrize(("required", "severity"), [("0", "warning"), ("1", "error")])
def test_power_that_can_never_be_valid_is_known_before_the_job(workspace, required, severity):
    save(workspace.folder / TOY, one_node())
    findings = workspace.ask("plan", USES_DCGM_POWER="1", REQUIRE_POWER=required).json["findings"]
    assert {one["rule"]: one["severity"] for one in findings}["aggregated-power"] == severity


def test_a_recipe_that_only_a_launchers_own_steps_can_use_does_not_count_as_passed(workspace):
    write(workspace.folder / "runners/launch_b300-nv.sh", f"{SOURCE_LINE}common::run ./submit.sh")
    [finding] = workspace.ask("plan", SRT_RECIPE="absent.yaml").json["findings"]
    assert (finding["severity"], finding["rule"]) == ("not checkable", "recipe-unread")


def test_a_launcher_can_send_a_single_node_job_through_srt_slurm(workspace):
    save(workspace.folder / SINGLE_NODE / "one.yaml", one_node())
    job = {"IS_MULTINODE": "", "FRAMEWORK": "sglang", "TP": "8", "SRT_RECIPE": f"{SINGLE_NODE}/one.yaml"}
    [refusal] = workspace.ask("plan", **job).json["findings"]
    assert refusal["rule"] == "recipe-unused"

    workspace.launcher()
    plan = workspace.ask("plan", **job).json
    assert (plan["ok"], plan["kind"]) == (True, "srt-slurm"), plan["findings"]
    assert plan["srt_slurm"]["recipe_source"] == str(workspace.folder / SINGLE_NODE / "one.yaml")
    two_nodes = workspace.ask("plan", **job | {"SRT_RECIPE": TOY}).json
    assert "single-node" in {one["rule"] for one in two_nodes["findings"] if one["severity"] == "error"}


def test_the_recipe_of_a_row_is_read(workspace):
    config = later_row("a.yaml:override_b", "dsv4/b300")
    status, found = workspace.audit(config)
    assert (status, f"{IN_WORKSPACE}/dsv4/b300/a.yaml" in found["missing-recipe"]["message"]) == (1, True)
    status, found = workspace.check(config)
    assert (status, list(found)) == (1, ["missing-recipe"])

    path = workspace.folder / IN_WORKSPACE / "dsv4/b300/a.yaml"
    save(path, {"base": in_schema_2(recipe()), "override_b": {"roles": {"decode": {"workers": 16}}}})
    assert "layout-shape" in workspace.audit(config)[1]
    save(path, {"base": in_schema_2(recipe()), "override_b": {"name": "b"}})
    assert workspace.audit(config)[1] == {}
    assert workspace.check(config)[0] == 1
    assert workspace.check(config, flags=()) == workspace.check(config) == (0, {})


def test_a_single_node_row_has_its_own_folder(workspace):
    workspace.launcher()
    job = {"model": MULTI["MODEL"], "model_prefix": "dsv4", "precision": "fp4"}
    config = later_row("one.yaml", make=single_node, **job)
    assert f"{SINGLE_NODE}/one.yaml" in workspace.audit(config)[1]["missing-recipe"]["message"]
    save(workspace.folder / SINGLE_NODE / "one.yaml", one_node())
    assert workspace.audit(config)[1] == {}
    assert workspace.check(config) == (0, {})


def test_a_row_with_power_needs_a_lane_but_no_block(workspace):
    config = later_row(row={"power": True})
    assert workspace.audit(config)[1] == {}
    assert workspace.check(config) == (0, {})
    outside = later_row(row={"power": True}, model_prefix="dsr1", model="deepseek-ai/DeepSeek-R1-0528")
    for status, found in (workspace.audit(outside), workspace.check(outside)):
        assert (status, "outside-lane" in found) == (1, True)


@pytest.mark.parametrize(
    ("config", "phrase"),
    [
        (later_row(["a.yaml"]), "must be a path"),
        (later_row(folder=None), "srt-recipe-dir is"),
        (later_row("../../a.yaml"), "leads out of"),
        (later_row("/a.yaml"), "leads out of"),
        (later_row(row={"power": "always"}), "must be true or false"),
        (later_row(row={"eval-srt-recipe": "a.yaml"}), "eval-srt-recipe where that is not read"),
        (later_row(srt_recipe="a.yaml"), "srt-recipe where that is not read"),
        (multi_node(scenarios=rows({"power": True})), "but no srt-recipe"),
    ],
)
def test_a_row_that_gives_no_job_is_named_and_passes_no_check(workspace, config, phrase):
    status, checked = workspace.check(config)
    finding = workspace.audit(config)[1]["unread-row"]
    assert (status, checked["unread-row"]["message"]) == (1, finding["message"])
    assert (finding["severity"], phrase in finding["message"]) == ("not checkable", True)


def test_recipes_of_a_label_that_reaches_no_cluster_pass_no_check(workspace):
    status, found = workspace.check(later_row(runner="nowhere"))
    assert (status, list(found)) == (1, ["undeclared-label"])


def test_an_edit_of_a_rows_recipe_is_a_change_of_its_job(workspace, tmp_path_factory):
    workspace.master(later_row())
    old = checkout(tmp_path_factory.mktemp("old"), toy=later_row())
    save(workspace.folder / TOY, recipe({"benchmark.isl": 4321}))
    assert "4321" in resolver("diff", old, workspace.folder, env=workspace.env).out


def test_a_rows_recipe_is_read_even_if_its_launcher_is_never_run(workspace):
    write(workspace.folder / "runners/launch_b300-nv.sh", "srtctl apply\n")
    assert "missing-recipe" in workspace.audit(later_row("gone.yaml"))[1]
    save(workspace.folder / TOY, recipe({"benchmark.type": "manual"}))
    assert "telemetry" not in workspace.audit(later_row())[1]
    assert "telemetry" in workspace.audit(later_row(row={"power": True}))[1]


def test_a_launchers_edit_may_name_a_value_of_its_cluster(workspace):
    config = workspace.folder / "configs/runners.yaml"
    write(config, config.read_text() + "values:\n  cluster:b300-nv:\n    rdma-devices: mlx5_0,mlx5_1\n")
    workspace.launcher("srt::edit --set-text 'environment.NCCL_IB_HCA=${rdma-devices}:${PORT}'")
    edits = workspace.ask("plan").json["srt_slurm"]["edits"]
    assert edits["environment.NCCL_IB_HCA"] == "mlx5_0,mlx5_1:${PORT}"
    workspace.launcher("srt::edit --set-text 'environment.NCCL_IB_HCA=${rdma-device}'")
    [refusal] = workspace.ask("plan").json["findings"]
    assert "rdma-device" in refusal["message"]


def test_a_launchers_edit_keeps_a_time_limit_as_text(workspace):
    workspace.launcher("srt::edit --set slurm.time_limit=4:00:00 --set health_check.max_attempts=720")
    edits = workspace.ask("plan").json["srt_slurm"]["edits"]
    assert (edits["slurm.time_limit"], edits["health_check.max_attempts"]) == ("4:00:00", 720)
