"""The table of calls agrees with the library, and whatever a launcher or the config says has an effect."""

import re

import pytest

from runner_resolver.launch.journal import Journal
from runner_resolver.plan.calls import CALLS, Declaration
from tests.support.checkouts import SINGLE_SCRIPT, SOURCE_LINE, checkout, replace
from tests.support.fleet import REPO
from tests.support.jobs import B300_PORT, GB200, MI355X, MULTI, SINGLE
from tests.support.program import resolver, write
from tests.support.recipes import IN_WORKSPACE, recipe, save
from tests.support.replay import launcher

pytestmark = pytest.mark.sample(8)

NAME = r"\b(?:common|docker|image|job|node|planner|power|resolver|results|script|single|slurm|srt)::\w+"
LIBRARY = "".join(path.read_text() for path in REPO.glob("runners/**/*.sh") if "launch_" not in path.name)
SENT = set(re.findall(r"(?m)^[^#\n]*planner::(?:tell\w*|ask|ask_or \S+|run) (\w+::\w+)", LIBRARY))
SOURCES = [path.read_text() for path in REPO.glob("runner_resolver/**/*.py")]
MULTI_SCRIPT = "benchmarks/multi_node/dsv4_fp4_own.sh"

# Kind -> its job, and the calls before and after the one that is tried.
KINDS = {
    "pyxis": (SINGLE, "single::prepare h200", "single::run"),
    "docker": ({**SINGLE, "RUNNER_NAME": "h100-cr_0"}, "single::prepare h200", "docker::run name"),
    "srt-slurm": (MULTI, "srt::prepare dynamo-sglang; srt::use a/b v1", "srt::run b300"),
    "script": ({**MULTI, **MI355X, "IS_AGENTIC": "1"}, "script::find own", "script::submit true"),
}
ARGUMENTS = {
    "job::after_results": "true",
    "single::use_script": "other.sh",
    "single::mount": "/a",
    "docker::pass": "OWN",
    "srt::use": "a/b v2",
    "srt::patch": "c1 a.py",
    "srt::clone_into": "/clone",
    "srt::after_clone": "true",
    "srt::edit": "--set health_check.max_attempts=7",
    "srt::venv": "--seed",
    "srt::make": "other",
    "srt::option": "--verbose",
    "srt::tag_workload": "other",
    "script::reads": "time-limit OWN_LIMIT",
}
# script::submit sends that one by itself.
DECLARATIONS = [
    name
    for name, entry in CALLS.items()
    if isinstance(entry, Declaration) and entry.serves and name != "script::take_results"
]


def test_the_library_and_the_planner_have_the_same_calls():
    unsent = {name for name in set(CALLS) - SENT if not isinstance(CALLS[name], Declaration)}
    assert unsent == {"job::require_checkpoint"}  # A step of the plan asks that.
    heard = {
        f"record::{name}"
        for name in vars(Journal)
        if not name.startswith("_") and name not in ("hear", "take_over")
    }
    assert SENT - set(CALLS) == heard


def test_each_function_of_the_library_that_python_names_exists():
    named = set(re.findall(NAME, " ".join(SOURCES)))
    assert named - set(re.findall(r"(?m)^(\w+::\w+)\(\)", LIBRARY)) - set(CALLS) == set()


class Own:
    """A checkout with a launcher of the test's own."""

    def __init__(self, folder, path):
        self.folder = checkout(folder)
        self.env = {"PATH": path, "GITHUB_WORKSPACE": folder, "USER": "ci", "OWN": "1"}
        for name in ("other.sh", MULTI_SCRIPT):
            write(folder / name)

    def plan(self, job, *lines):
        write(launcher(job, self.folder / "runners"), SOURCE_LINE + "\n".join(lines))
        return self.as_shipped(job)

    def as_shipped(self, job):
        return resolver("plan", "--format=json", env={**self.env, **job}).json

    def configure(self, old, new):
        replace(self.folder / "configs/runners.yaml", old, new)


@pytest.fixture
def own(tmp_path, bare_path):
    return Own(tmp_path, bare_path)


def found(plan):
    return [(one["rule"], one["line"]) for one in plan["findings"] if one["rule"] != "idle-setting"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_declaration_changes_the_plan_or_is_reported_with_its_line(own, kind):
    job, first, last = KINDS[kind]
    without = own.plan(job, first, "", last)
    assert without["ok"], without["refusal"]
    for name in DECLARATIONS:
        call = f"{name} {ARGUMENTS.get(name, '')}"
        plan = own.plan(job, first, call, last)
        if kind in CALLS[name].serves:
            assert found(plan) == [], name
            assert plan["steps"] != without["steps"] or name in ("srt::edit", "script::reads"), name
            assert plan != without, name
        else:
            assert found(plan) == [("idle-call", 3)], name
        assert found(own.plan(job, first, last, call)) == [("too-late", 4)], name


def test_a_declaration_may_come_before_the_job_is_prepared(own):
    job, first, last = KINDS["srt-slurm"]
    early = "srt::clone_into /clone; srt::tag_workload other; srt::without_fixed_results"
    assert own.plan(job, early, first, last) == own.plan(job, first, early, last)


@pytest.mark.parametrize(
    ("line", "rule", "phrase"),
    [
        ("srt::optoin --x", "unknown-call", "did you mean 'srt::option'?"),
        ("job::is_agentc || true", "unknown-call", "there is no such call: job::is_agentc"),
        ("srt::patch c1", "refused", "srt::patch needs COMMIT FILE"),
        ("srt::patch c1 a.py b.py", "idle-call", "so it ignores: b.py"),
        ("slurm::options where al", "idle-call", "so it ignores: al"),
        ("script::reads time_limit A", "refused", "did you mean 'time-limit'?"),
    ],
)
def test_a_slip_in_a_call_is_a_finding(own, line, rule, phrase):
    job, first, last = KINDS["srt-slurm"]
    plan = own.plan(job, first, line, last)
    assert found(plan) == [(rule, 3)]
    assert phrase in plan["findings"][0]["message"]


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        ("single::allocate | cat", "refused"),
        ("single::on_node true", "refused"),
        ("single::allocate; CLUSTER_TIME_LIMIT=77; single::run; exit", "too-late"),
        ("common::defer no_such_function", "launcher"),
    ],
)
def test_a_slip_around_an_allocation_is_a_finding(own, lines, rule):
    job, first, last = KINDS["pyxis"]
    assert found(own.plan(job, first, lines, last)) == [(rule, 3)]


def test_a_patch_that_a_power_job_does_not_get_is_reported(own):
    job, first, last = KINDS["srt-slurm"]
    save(own.folder / IN_WORKSPACE / "toy.yaml", recipe(port=B300_PORT))
    assert found(own.plan(job, first, "srt::patch c1 a.py", last)) == [("idle-call", 4)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("setting", ["exclude: bad-node", 'time-limit: "77:00"'])
def test_a_setting_for_any_job_reaches_it_or_is_reported(own, kind, setting):
    job, first, last = KINDS[kind]
    cluster, value = own.plan(job, first, last)["cluster"], setting.partition(" ")[2].strip('"')
    text = (own.folder / "configs/runners.yaml").read_text()
    slurm = f"slurm:\n  cluster:{cluster}:\n    partition: a\n    {setting}\n\n"
    own.configure(re.search(r"(?ms)^slurm:\n.*?\n\n(?=\S)", text)[0], slurm)

    plan = own.plan(job, first, last)

    is_used = value in str([plan["steps"], plan["srt_slurm"]])
    assert is_used == (kind in ("pyxis", "srt-slurm"))
    assert ("idle-setting" in str(plan["findings"])) != is_used
    assert is_used or value not in str(plan["slurm"])


@pytest.mark.parametrize(
    ("job", "script", "variables"),
    [
        (MI355X, "dsv4_fp4_mi355x_sglang-disagg.sh", {}),
        (
            {**MI355X, "IS_AGENTIC": "1"},
            "agentic/dsv4_fp4_mi355x_sglang-disagg.sh",
            {"TIME_LIMIT": "8:00:00"},
        ),
        (
            {**GB200, "FRAMEWORK": "llmd-vllm"},
            "dsv4_fp4_gb200_llmd-vllm-disagg.sh",
            {"TIME_LIMIT": "8:00:00"},
        ),
        (
            {
                "RUNNER_NAME": "b200-dgxc-slurm_7",
                "FRAMEWORK": "tilert",
                "MODEL": "zai-org/GLM-5.1-FP8",
                "MODEL_PREFIX": "glm5.1",
                "PRECISION": "fp8",
            },
            "glm5.1_fp8_b200_tilert-disagg.sh",
            {"SALLOC_TIME_LIMIT": "480"},
        ),
    ],
)
def test_the_fleets_scripts_get_the_limits_that_they_have_by_default(own, job, script, variables):
    write(own.folder / "benchmarks/multi_node" / script)
    plan = own.as_shipped({**MULTI, **job})
    names = ("TIME_LIMIT", "SALLOC_TIME_LIMIT", "SLURM_EXCLUDE_NODES")
    assert {name: value for name, value in plan["environment"].items() if name in names} == variables
    assert [one for one in plan["findings"] if one["rule"] != "lookup"] == []
    assert plan["slurm"]["time_limit"] == next(iter(variables.values()), None)


def test_an_excluded_node_reaches_the_script_under_the_name_that_it_reads(own):
    write(own.folder / "benchmarks/multi_node/dsv4_fp4_mi355x_sglang-disagg.sh")
    own.configure("    cpus-per-task: 128\n    programs:", "    exclude: bad-node\n    programs:")
    plan = own.as_shipped({**MULTI, **MI355X})
    assert (plan["environment"]["SLURM_EXCLUDE_NODES"], plan["findings"]) == ("bad-node", [])


def test_a_variable_of_the_config_reaches_a_docker_container(own):
    own.configure("    TORCH_CUDA_ARCH_LIST:", "    OWN_SETTING: 1\n    TORCH_CUDA_ARCH_LIST:")
    write(own.folder / SINGLE_SCRIPT.replace("h200", "h100"))
    command = own.as_shipped(KINDS["docker"][0])["steps"][-2]["command"]
    assert command[command.index("OWN_SETTING") - 1] == "-e"


def test_hiding_a_secret_changes_no_decision(own):
    job, first, last = KINDS["pyxis"]
    plan = own.plan({**job, "HF_TOKEN": "hf_real"}, first, "[[ $HF_TOKEN == hf_* ]] || exit 3", last)
    assert plan["ok"]
