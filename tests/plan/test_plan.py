"""`plan`, the dry run that shows the same, and which launchers may be run for one."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner_resolver.plan import wire
from runner_resolver.plan.launchers import inspect
from tests.support.checkouts import SINGLE_SCRIPT, SOURCE_LINE, checkout, replace
from tests.support.fleet import ARCHIVE, PIN, REPO
from tests.support.jobs import B300_PORT, MULTI, SINGLE
from tests.support.machine import BASH, wait_until
from tests.support.program import execute, resolver, write
from tests.support.recipes import IN_WORKSPACE, placeholder, recipe, save
from tests.support.replay import launcher

H200_POWER = {
    **MULTI,
    "RUNNER_NAME": "h200-dgxc-slurm_0",
    "MODEL_PREFIX": "glm5.2",
    "MODEL": "zai-org/GLM-5.2-FP8",
    "PRECISION": "fp8",
    "IS_AGENTIC": "1",
    "CONC_LIST": "8 16",
}


class Workspace:
    def __init__(self, folder, path):
        self.folder = checkout(folder)
        self.env = {"PATH": path, "GITHUB_WORKSPACE": folder, "USER": "ci"}

    def plan(self, job, *flags):
        return resolver("plan", *flags, env={**self.env, **job})

    def dry_run(self, job, **env):
        env = {**self.env, **job, "DRY_RUN": "1", "RESOLVER": ARCHIVE, **env}
        return execute(BASH, launcher(job, self.folder / "runners"), env=env)

    def launcher(self, text):
        return write(self.folder / "runners/launch_h200-cw.sh", text)


@pytest.fixture
def workspace(tmp_path, bare_path):
    return Workspace(tmp_path, bare_path)


def test_the_json_of_a_power_job(workspace):
    save(workspace.folder / IN_WORKSPACE / "toy.yaml", recipe(port=B300_PORT))
    plan = workspace.plan(MULTI, "--format=json").json
    exporter = "nvcr.io/nvidia/k8s/dcgm-exporter:4.6.0-4.8.3-distroless"
    assert {
        key: plan[key]
        for key in ("ok", "cluster", "kind", "model_path", "slurm", "mounts", "script", "power")
    } == {
        "ok": True,
        "cluster": "b300-nv",
        "kind": "srt-slurm",
        "model_path": "/scratch/models/DeepSeek-V4-Pro",
        "slurm": {"partition": "batch_1", "account": "benchmark", "time_limit": "4:00:00"},
        "mounts": None,
        "script": None,
        "power": {"producer_commit": PIN, "exporter_image": exporter},
    }
    assert [image["reference"] for image in plan["images"]] == [MULTI["IMAGE"], "nginx:1.27.4", exporter]
    srt = plan["srt_slurm"]
    assert (srt["ref"], srt["options"], srt["edits"]) == (PIN, ["--no-preflight"], {"name": "b300-nv_01"})
    assert plan["environment"]["USES_DCGM_POWER"] == "1"


def test_the_json_of_a_single_node_job(workspace):
    plan = workspace.plan(SINGLE, "--format=json").json
    assert (plan["kind"], plan["model_path"], plan["script"], plan["srt_slurm"]) == (
        "pyxis",
        None,
        SINGLE_SCRIPT,
        None,
    )
    assert plan["mounts"] == {
        "/workspace": str(workspace.folder),
        "/mnt/hf_hub_cache/": "/mnt/vast/gharunner/hf-hub-cache",
        "/aiperf_mmap_cache": "/mnt/vast/gharunner/ai-perf-cache",
    }


@pytest.mark.parametrize("job", [SINGLE, MULTI, H200_POWER], ids=["single", "multi", "agentic power"])
def test_a_dry_run_prints_the_same_plan(workspace, job):
    """The agentic power recipe is valid only after the launch has given it its concurrencies."""
    if job is H200_POWER:
        data = placeholder({"benchmark": {"type": "custom", "command": "true"}}, 9401)
        save(workspace.folder / IN_WORKSPACE / "toy.yaml", data)
    planned, dry = workspace.plan(job), workspace.dry_run(job)
    assert (planned.status, dry.status) == (0, 0), dry.err
    assert planned.out == dry.out
    assert ("benchmark.concurrencies: [8, 16]" in dry.out) == (job is H200_POWER)


@pytest.mark.parametrize(
    ("job", "phrase"),
    [({**SINGLE, "TP": "16"}, "has 8 GPUs"), ({**SINGLE, "RUNNER_NAME": "h200-xx_0"}, "is in no cluster")],
)
def test_a_refusal_is_one_object_too(workspace, job, phrase):
    outcome = workspace.plan(job, "--format=json")
    outcome.refused(phrase)
    assert outcome.json["ok"] is False
    assert phrase in outcome.json["findings"][0]["message"]


def test_a_missing_script_is_only_a_warning_in_a_workspace_that_has_none(workspace):
    workspace.plan({**SINGLE, "PRECISION": "fp4"}).refused("benchmark script does not exist")
    (workspace.folder / SINGLE_SCRIPT).unlink()
    outcome = workspace.plan(SINGLE)
    assert (outcome.status, "[no-scripts]" in outcome.err) == (0, True)


def test_no_secret_is_in_a_plan(workspace):
    lines = 'export COPY="x $HF_TOKEN" OWN_PASSWORD=abc\n'
    lines += 'single::prepare h200\nsingle::run "--comment=$HF_TOKEN"\n'
    workspace.launcher(SOURCE_LINE + lines)
    job = {**SINGLE, "HF_TOKEN": "hf_not_for_logs"}
    for outcome in (workspace.plan(job), workspace.plan(job, "--format=json"), workspace.dry_run(job)):
        assert outcome.out.count("(secret)") == 3
        assert "hf_not_for_logs" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "text",
    [
        "touch ran\n",
        f"# {SOURCE_LINE}touch ran\n",
        f"touch ran\n{SOURCE_LINE}",
        f"A=$(touch ran)\n{SOURCE_LINE}",
        f"A=1 touch ran\n{SOURCE_LINE}",
        f"set -e; touch ran\n{SOURCE_LINE}",
        f"cat <<EOF\n{SOURCE_LINE}EOF\ntouch ran\n",
        'source "$(dirname "$0")/slurm_utils.sh"\ntouch ran\n',
        'source "$SITE_TOOLS/lib/launcher.sh"\ntouch ran\n',
        'TOOLS=/opt/site\nsource "$TOOLS/lib/launcher.sh"\ntouch ran\n',
        'source "$(dirname "$(dirname "$0")")/lib/launcher.sh"\ntouch ran\n',
        f"{SOURCE_LINE[:-1]}\r\ntouch ran\n",
        f"set +e\n{SOURCE_LINE}touch ran\n",
    ],
)
def test_a_launcher_that_does_not_start_with_our_library_is_never_run(workspace, monkeypatch, text):
    monkeypatch.chdir(workspace.folder)
    workspace.launcher(text)
    workspace.plan(SINGLE).refused("is never run for a plan")
    assert not (workspace.folder / "ran").exists()


@pytest.mark.parametrize(
    "start",
    [
        '#!/bin/bash\n\nset -euo pipefail  # Strict.\n. "$(dirname "$0")/lib/launcher.sh" || exit\n',
        'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nsource "${HERE}/lib/launcher.sh"\n',
        'source "${BASH_SOURCE[0]%/*}"/lib/launcher.sh\n',
    ],
)
def test_the_usual_ways_to_source_the_library_are_known(workspace, start):
    workspace.launcher(f"{start}single::prepare h200\nsingle::run\n")
    assert workspace.plan(SINGLE).status == 0


def test_a_library_that_cannot_give_a_plan_is_never_run(workspace, release):
    assert "of different releases" in inspect(str(release / "runners/launch_h200-cw.sh")).obstacle
    shutil.copytree(release / "runners", workspace.folder / "runners", dirs_exist_ok=True)
    workspace.plan(SINGLE).refused("of different releases")


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("no-such-program", "failed with status 127: "),
        ("echo $NOT_SET", "NOT_SET: unbound variable"),
        ("true", "ended without starting a job"),
        ("exec false", "failed with status 1"),
        ("single::run", "needs single::prepare before it"),
    ],
)
def test_a_launcher_that_fails_is_a_finding(workspace, body, phrase):
    workspace.launcher(f"{SOURCE_LINE}{body}\n")
    workspace.plan(SINGLE).refused(phrase)


@pytest.mark.long
def test_a_launcher_that_hangs_is_a_finding_and_is_stopped_with_its_children(workspace):
    workspace.launcher(f"{SOURCE_LINE}sleep 600 &\necho $! > pid\nwait\n")
    workspace.plan(SINGLE, "--timeout=2").refused("did not end its dry run within 2 s")
    state = f"/proc/{(workspace.folder / 'pid').read_text().strip()}/cmdline"
    wait_until(lambda: not execute("cat", state, env=workspace.env).out)


def test_the_callers_environment_runs_no_code_in_a_launcher(workspace):
    script = write(workspace.folder / "rc", f"touch {workspace.folder}/ran\n")
    assert workspace.plan({**SINGLE, "BASH_ENV": script}).status == 0
    assert not (workspace.folder / "ran").exists()


def test_launchers_that_need_a_newer_archive_say_so_in_one_line(workspace):
    # What release 1.0 prints for a command that it lacks.
    said = "resolver: unknown command 'launch' (known: audit, cluster)"
    old = write(workspace.folder / "old.pyz", f'#!/bin/sh\necho "{said}" >&2\necho false\nexit 2\n', 0o755)
    outcome = workspace.dry_run(SINGLE, RESOLVER=old)
    outcome.refused("of different releases")
    assert outcome.err.count("\n") == 1


def test_an_invalid_config_stops_a_launch_with_its_errors(workspace):
    write(workspace.folder / "configs/runners.yaml", "lables: 1\n")
    workspace.dry_run(SINGLE).refused("runners.yaml:1:1: lables: unknown key", status=2)


def test_a_launch_starts_the_resolver_once(workspace):
    counting = f'#!/bin/sh\necho >> {workspace.folder}/starts\nexec {ARCHIVE} "$@"\n'
    assert workspace.dry_run(MULTI, RESOLVER=write(workspace.folder / "count", counting, 0o755)).status == 0
    assert (workspace.folder / "starts").read_text() == "\n"


def test_a_launchers_own_lookups_and_questions_still_work(workspace):
    lines = """
        job::resolve model --fallback-model-path=/own/model
        single::prepare h200
        single::mount "$(job::ask paths squash-dir)" /images
        single::mount "${MODEL_PATH}"
        slurm::options where
        wait
        single::run "${where[0]}-too"
    """
    workspace.launcher(SOURCE_LINE + lines)
    outcome = workspace.dry_run(SINGLE)
    assert outcome.status == 0, outcome.err
    for text in ("model: /own/model", "mount: /mnt/vast/gharunner/squash at /images", "--partition=h200-too"):
        assert text in outcome.out


def test_a_bare_wait_is_for_the_launchers_own_jobs_alone(workspace):
    """The substitution stands for one that Bash has lost track of. It ends only with the launcher."""
    lines = """
        { sleep 0.1; touch late; false; } | cat &
        exec 9> >(cat > /dev/null)
        wait
        rm late
        single::prepare h200
        single::run
    """
    workspace.launcher(SOURCE_LINE + lines)
    outcome = workspace.dry_run(SINGLE, GITHUB_ACTIONS="true")
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize(
    "name", ["models--org--toy/snapshots/r1", "models--org--toy/snapshots/r1/fp8/", "link"]
)
@pytest.mark.parametrize(
    "target", [None, "/deep/in/side", "/model"], ids=["itself", "elsewhere", "srt-slurm"]
)
def test_the_links_of_a_hub_snapshot_lead_into_a_mount(workspace, name, target):
    hub = workspace.folder / "hub"
    blobs = write(hub / "models--org--toy/blobs/b1").parent
    write(hub / "models--org--toy/snapshots/r1/fp8/config.json")
    (hub / "link").symlink_to("models--org--toy/snapshots/r1")
    path = f"{hub}/{name}"
    target = target or path

    if target == "/model":
        settings = workspace.plan({**MULTI, "MODEL_PATH": path}, "--format=json").json["srt_slurm"][
            "settings"
        ]
        assert path in settings["model_paths"].values()
        mounts = {inside: outside for outside, inside in settings["default_mounts"].items()}
    else:
        workspace.launcher(
            f'{SOURCE_LINE}single::prepare h200\nsingle::mount "$MODEL_PATH" {target}\nsingle::run'
        )
        mounts = workspace.plan({**SINGLE, "MODEL_PATH": path}, "--format=json").json["mounts"]

    link = "../../../blobs" if "fp8" in name else "../../blobs"
    assert mounts[os.path.normpath(f"{target}/{link}")] == str(blobs)


def srt_plan(workspace, lines):
    replace(workspace.folder / "runners/launch_b300-nv.sh", "srt::run", f"{lines}\nsrt::run")
    return workspace.plan(MULTI, "--format=json").json


def test_what_a_launcher_changes_after_a_lookup_reaches_srtctl(workspace):
    plan = srt_plan(workspace, "export MODEL_PATH=/own SLURM_PARTITION=other CLUSTER_TIME_LIMIT=9:00:00")
    settings = plan["srt_slurm"]["settings"]
    assert {plan["model_path"], *settings["model_paths"].values()} == {"/own"}
    assert (settings["default_partition"], settings["default_time_limit"]) == ("other", "9:00:00")


def test_every_patch_is_applied_to_a_repository_of_any_address(workspace):
    plan = srt_plan(workspace, "srt::use git@example.com:a/b.git v1; srt::patch c1 a.py; srt::patch c2 b.py")
    patches = [step["command"][1:] for step in plan["steps"] if step["command"][0] == "srt::apply_patch"]
    assert (plan["srt_slurm"]["url"], patches) == (
        "git@example.com:a/b.git",
        [["c1", "a.py"], ["c2", "b.py"]],
    )


def test_slips_that_would_show_only_on_the_cluster_are_warned_of(workspace):
    assert "program yet: wrte_meta" in str(srt_plan(workspace, "job::after_results wrte_meta")["findings"])
    assert "script without _mtp" in workspace.plan({**SINGLE, "SPEC_DECODING": "mpt"}).err


def test_a_condition_tests_the_models_name_where_the_script_gets_its_path(workspace):
    config = workspace.folder / "configs/runners.yaml"
    option = f"    srun-options:\n      - when:\n          model: {SINGLE['MODEL']}\n        value: --own\n"
    replace(
        config, "    account:\n      value: benchmark\n", f"{option}    account:\n      value: benchmark\n"
    )
    write(workspace.folder / SINGLE_SCRIPT.replace("h200", "b200"))
    assert " --own " in workspace.plan({**SINGLE, "RUNNER_NAME": "b200-dgxc_00"}).out


def test_the_library_can_be_sourced_without_a_job(bare_path):
    script = 'source "$0"; common::show echo "a b"; IS_AGENTIC=1 job::is_agentic && echo $-'
    outcome = execute(BASH, "-c", script, REPO / "runners/lib/library.sh", env={"PATH": bare_path})
    assert outcome == (0, "+ echo 'a b'\nhBc\n", "")


awkward = st.lists(st.sampled_from([*"'\"\\$`!\n\t\x1b\x01 )(:={", "é", '"\ndeclare -x A="b', "\udcff"])).map(
    "".join
)


@settings(max_examples=60)
@given(value=awkward, argument=awkward, locale=st.sampled_from(["C", "C.UTF-8"]))
def test_any_text_reaches_the_planner_as_it_is(value, argument, locale):
    script = 'source "$0"; _to_planner=1 _from_planner=0; planner::ask name "$1"'
    command = [BASH, "-c", script, REPO / "runners/lib/library.sh", argument]
    env = {"PATH": os.defpath, "A": value, "LC_ALL": locale}
    sent = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True).stdout
    reader = wire.Reader()
    # A call that a signal cut short comes first, and the rest in two pieces.
    [call] = [*reader.feed(sent[:40] + sent[:50]), *reader.feed(sent[50:])]
    assert (call.name, call.arguments, call.variables["A"]) == ("name", (argument,), value)
