"""Launchers among stand-ins, one for each kind of job, which together make every call of the library."""

from tests.support.fleet import REPO
from tests.support.jobs import MI355X, MULTI, SINGLE
from tests.support.program import write
from tests.support.replay import Replay, launcher, multi

SCRIPT = "benchmarks/single_node/fixed_seq_len/dsr1_fp8_h200.sh"
_ONE_NODE = "single::prepare h200\nsingle::mount_hf_cache\n"
_SCRIPTED = {**MULTI, **MI355X}
# Kind -> its job, the calls before the last, and the last.
KINDS = {
    "pyxis": (
        SINGLE,
        f"""
        job::resolve paths
        job::ask paths squash-dir
        job::create_directories
        slurm::options where all
        common::require_programs true
        common::require_script {SCRIPT}
        common::warn "this is a test"
        common::run true
        common::defer true
        job::after_results true
        single::use_script {SCRIPT}
        {_ONE_NODE}
        single::require_mountable /tmp
        single::export PORT
        single::allocate
        single::on_node true
        """,
        "single::run",
    ),
    "copy": (SINGLE, f"{_ONE_NODE}single::allocate", "single::run_on_copy"),
    "docker": (
        {**SINGLE, "RUNNER_NAME": "h100-cr_0"},
        "single::prepare h200\ndocker::pass EP_SIZE\ndocker::use_nvidia_gpus",
        "docker::run server",
    ),
    "srt-slurm": (
        {**MULTI, "SYNTHETIC_ACCEPTANCE": "true"},
        """
        job::fall_back_to_workspace_images
        srt::prepare dynamo-sglang
        srt::use NVIDIA/srt-slurm main
        srt::patch c1 a.py
        srt::clone_into "$GITHUB_WORKSPACE/clone"
        srt::after_clone true
        srt::edit --set health_check.max_attempts=7
        srt::with_synthetic_acceptance
        srt::venv --seed
        srt::venv_outside_clone
        srt::make setup
        srt::option --no-preflight
        srt::tag_workload test
        srt::without_fixed_results
        common::defer true
        """,
        # Without fixed results, the stand-in's job has none but this.
        """srt::after_clone eval 'echo {} > "$GITHUB_WORKSPACE/result_1.json"'\nsrt::run b300""",
    ),
    "script": (_SCRIPTED, "script::find mi355x_sglang-disagg", "script::run"),
    "submit": (
        _SCRIPTED,
        """
        script::find mi355x_sglang-disagg
        script::name_is_shared
        script::reads exclude SLURM_EXCLUDE_NODES
        take() { echo {} > "$GITHUB_WORKSPACE/result_1.json"; }
        """,
        "script::submit take",
    ),
}


def with_launcher(replay, lines):
    replay.runners = replay.state / "runners"
    write(launcher(replay.env, replay.runners), f"source {REPO}/runners/lib/launcher.sh\n{lines}\n")
    return replay


def replay_of(sandbox, kind, before_last="", after=""):
    env, first, last = KINDS[kind]
    sandbox.reset()
    replay = multi(sandbox, **env) if kind == "srt-slurm" else Replay(sandbox, env)
    return with_launcher(replay, "\n".join((first, before_last, last, after)))


def with_listening_planner(replay):
    """All that the launcher tells its planner is also kept in the file `heard`."""
    script = f"""#!/bin/sh
        [ "$*" = "launch serve" ] || exec {replay.sandbox.archive} "$@"
        tee -a {replay.state}/heard | {replay.sandbox.archive} "$@"
    """
    replay.env["RESOLVER"] = write(replay.state / "resolver", script, 0o755)
    return replay
