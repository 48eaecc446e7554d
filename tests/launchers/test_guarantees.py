"""What holds through every call of the library: the job is given up, and nothing of others is touched."""

import os
import re
import shlex
import subprocess

import pytest

from runner_resolver.cli.command_table import COMMANDS
from runner_resolver.plan.calls import CALLS
from runner_resolver.plan.wire import Reader
from tests.support.every_call import KINDS, replay_of, with_launcher, with_listening_planner
from tests.support.fleet import REPO
from tests.support.jobs import SINGLE
from tests.support.machine import BASH, missing, require
from tests.support.program import execute, write
from tests.support.records import record_of
from tests.support.replay import Replay, launcher, multi

pytestmark = pytest.mark.sample(8)

LIBRARY = "".join(path.read_text() for path in REPO.glob("runners/lib/*.sh"))
# All but the line to the planner, and what lib/launcher.sh has called already.
FUNCTIONS = sorted(
    {*re.findall(r"(?m)^((?!planner)\w+::[a-z]\w*)\(\)", LIBRARY), *CALLS} - {"job::load", "common::start"}
)


def disk(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def heard(replay):
    return {call.name for call in Reader().feed((replay.state / "heard").read_bytes())}


@pytest.mark.long
def test_the_launchers_of_these_tests_make_every_call(sandbox):
    made = set()
    for kind in KINDS:
        replay = with_listening_planner(replay_of(sandbox, kind))
        outcome = replay.run()
        assert outcome.status == 0, outcome.err
        made.update(heard(replay))
    # Those follow only from a failure, or from a checkpoint that the login node sees.
    assert set(CALLS) - made == {
        "common::die",
        "srt::refuse",
        "job::move_directory",
        "job::require_checkpoint",
    }


# Whatever happens, the job is given up and the status is true


@pytest.mark.parametrize("command", ["exit 0", "common::die no", "sleep 600", "rm -r $LAUNCHER_SCRATCH"])
@pytest.mark.long
def test_a_deferred_command_cannot_keep_the_job_or_hide_its_status(sandbox, command):
    replay = replay_of(sandbox, "pyxis", f"common::defer {command}")
    write(replay.state / "fail.job")
    assert replay.run(LAUNCHER_STEP_SECONDS=2).status == 3
    assert replay.calls("scancel")
    assert record_of(replay.workspace)["outcome"] == "failed"


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("trap 'touch own' EXIT", 0),
        ("IFS=$'\\n\\t'; common::defer touch own", 0),
        ("fail() { touch own; EXIT_STATUS=9; }; common::defer fail", 9),
    ],
)
@pytest.mark.long
def test_a_launchers_own_habits_do_not_keep_the_job(sandbox, lines, status):
    replay = replay_of(sandbox, "copy", lines, after="job::is_agentc || true")
    assert replay.run().status == status
    assert replay.calls("scancel")
    assert (replay.workspace / "own").exists()
    assert record_of(replay.workspace)["outcome"] == ("failed" if status else "succeeded")


@pytest.mark.long
def test_a_signal_during_a_slow_clean_up_gives_the_job_up(sandbox):
    waits = 'slow() { kill -TERM $$; until grep -q scancel "$STANDIN/calls"; do sleep 0.1; done; }'
    replay = replay_of(sandbox, "copy", f"{waits}; common::defer slow")
    assert replay.run(LAUNCHER_STEP_SECONDS=30).status == 0
    assert len(replay.calls("scancel")) == 1


@pytest.mark.long
def test_a_launcher_that_traps_a_signal_by_itself_still_ends_its_step(sandbox):
    # The first signal may come before the launcher waits for the step.
    signals = "while kill -USR1 $$; do sleep 0.5; done"
    step = f'trap : USR1; common::run bash -c "echo \\$\\$ > pid; {signals}" || true'
    replay = replay_of(sandbox, "copy", f"{step}; while [[ -e /proc/$(< pid)/cwd ]]; do sleep 0.1; done")
    assert replay.run().status == 0


@pytest.mark.parametrize(
    ("lines", "phrase"),
    [
        ("single::run | cat", "in a subshell or a pipeline"),
        ("single::run --container-name=kept", "remove --container-name"),
        ("unset RESULT_FILENAME; single::run", "variable is not set: RESULT_FILENAME"),
        ("true", "the launcher has started no job"),
        ("common::run true", "left no result"),
        ("slurm::submit stdout '([0-9]+)' echo 4242; echo {} > result.json", "it has not ended"),
    ],
)
def test_what_could_not_prove_a_success_is_none(sandbox, lines, phrase):
    replay = with_launcher(Replay(sandbox, SINGLE), f"single::prepare h200\n{lines}")
    write(replay.workspace / "result.json", "{}")
    write(replay.state / "states", "RUNNING\n")
    replay.run().refused(phrase)
    assert record_of(replay.workspace)["outcome"] != "succeeded"


@pytest.mark.parametrize(
    "start",
    ["slurm::submit stdout '([0-9]+)' echo 4242", "single::prepare h200; single::allocate", ""],
)
def test_a_job_of_the_launchers_own_commands_can_succeed(sandbox, start):
    replay = with_launcher(Replay(sandbox, SINGLE), f"{start}\ncommon::run eval 'echo {{}} > result.json'")
    outcome = replay.run()
    assert outcome.status == 0, outcome.err


@pytest.mark.long
def test_an_old_result_does_not_pass_under_a_name_that_the_launcher_sets_late(sandbox):
    replay = replay_of(sandbox, "copy", "export RESULT_FILENAME=late")
    write(replay.workspace / "late.json", "{}")
    replay.run().refused("late.json is absent or empty")


@pytest.mark.long
def test_a_job_keeps_the_sites_scratch_folder(sandbox):
    replay = replay_of(sandbox, "copy")
    assert replay.run(SCRATCH="/site").status == 0
    assert replay.job_env()["SCRATCH"] == "/site"


def test_own_commands_may_run_side_by_side(sandbox):
    replay = replay_of(sandbox, "copy", 'for n in {1..8}; do common::run touch "own$n" & done; wait')
    assert replay.run().status == 0
    assert len(list(replay.workspace.glob("own?"))) == 8


@pytest.mark.parametrize("is_movable", [True, False])
@pytest.mark.long
def test_logs_that_cannot_be_cleared_do_not_speak_for_this_launch(sandbox, is_movable):
    replay = Replay(sandbox, SINGLE)
    assert replay.run().status == 0
    write(replay.workspace / "LOGS/old.log", "CUDA out of memory\n")
    write(replay.state / "fail.job")
    replay.env["GITHUB_STEP_SUMMARY"] = summary = sandbox.at("/summary")
    (replay.workspace / "result.json").unlink()
    frozen = [replay.workspace / "LOGS", *[replay.workspace] * (not is_movable)]
    for folder in frozen:
        folder.chmod(0o555)
    # Root may write anywhere, unless it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)

    outcome = execute(*as_user, BASH, launcher(replay.env), env={**replay.env, "GITHUB_ACTIONS": "true"})

    subprocess.run(["chmod", "-R", "u+w", replay.workspace], check=True)
    assert outcome.status != 0
    for text in (outcome.out, summary.read_text()):
        assert "failed" in text
        assert "succeeded" not in text
        assert "out of memory" not in text
    assert (replay.workspace / "LOGS/old.log").exists() != is_movable


@pytest.mark.long
def test_a_workspace_that_fills_up_does_not_spoil_a_job_that_succeeded(sandbox):
    require("unshare")
    replay = with_launcher(
        Replay(sandbox, SINGLE),
        "single::prepare h200; single::allocate; single::run; cat /dev/zero > LOGS/big 2> /dev/null ||:\n"
        "common::defer eval 'rm LOGS/launch.json; cat /dev/zero >> LOGS/big 2> /dev/null ||:'",
    )
    small = (
        'cp -a "$0" "$0.all" && mount -t tmpfs -o size=1m none "$0" && cp -a "$0.all/." "$0" || exit 99; "$@"'
    )
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", small, replay.workspace)

    outcome = execute(
        *command, BASH, launcher(replay.env, replay.runners), env={**replay.env, "GITHUB_ACTIONS": "true"}
    )

    if outcome.status == 99 or "unshare:" in outcome.err:
        missing("this machine does not allow user namespaces")
    assert outcome.status == 0, outcome.err
    assert "succeeded" in outcome.out
    assert "::error" not in outcome.out
    assert "warning: cannot write the record" in outcome.err


# A dry run changes nothing


@pytest.mark.parametrize("kind", KINDS)
def test_a_dry_run_of_every_call_changes_nothing(sandbox, kind):
    # What the planner has decided stays, whatever the launcher sets.
    replay = replay_of(sandbox, kind, "DRY_RUN=0; common::run touch made")
    before = disk(sandbox.root)
    outcome = execute(BASH, launcher(replay.env, replay.runners), "--dry-run", env=replay.env)
    assert (outcome.status, "\nsteps:\n" in outcome.out) == (0, True), outcome.err
    assert disk(sandbox.root) == before


def test_no_function_of_the_library_acts_in_a_dry_run(sandbox):
    replay = multi(sandbox)
    file = write(sandbox.at("/theirs/file"), "theirs")
    shapes = (f"{file} {file}.new", f"{file.parent} {file}.new", f"touch {file}.new", f"9 touch {file}.new")
    lines = [f"({name} {arguments}) || true" for name in FUNCTIONS for arguments in shapes]
    with_launcher(replay, "\n".join([*lines, "echo reached the end"]))
    before = disk(sandbox.root)

    outcome = replay.run(DRY_RUN="1")

    assert len(FUNCTIONS) > 100
    assert "reached the end" in outcome.out
    assert disk(sandbox.root) == before


@pytest.mark.parametrize("call", ["job::ask", "resolver::run", '"$RESOLVER"'])
def test_no_command_of_the_resolver_acts_in_a_dry_run(sandbox, call):
    replay = multi(sandbox)
    source = write(sandbox.at("/source/config.json"), "{}").parent
    write(source / "model.gguf", "weights")
    recipe = next(replay.workspace.rglob("toy.yaml"))
    commands = [f"stage model --from {source}", "srtslurm -o made", f"recipe edit {recipe} --set name=a"]
    commands += [
        f"power enable {recipe}",
        "doctor",
        "list images --nodes n1",
        "prune images m --unused-for 1s --delete",
    ]
    with_launcher(replay, "\n".join(f"{call} {command} || true" for command in commands))
    before = disk(sandbox.root)

    outcome = replay.run(DRY_RUN="1")

    # job::ask adds the job's flags, which `recipe edit` refuses.
    assert outcome.err.count("a dry run skips this") == len(commands) - (call == "job::ask")
    assert disk(sandbox.root) == before


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "launch serve"])
def test_the_example_of_every_command_changes_nothing_in_a_dry_run(sandbox, name):
    replay = multi(sandbox)
    before = disk(sandbox.root)
    words = [word for word in shlex.split(f"{name} {COMMANDS[name].example}") if word != "--dry-run"]
    execute(sandbox.archive, *words, env={**replay.env, "RESOLVER_DRY_RUN": "1"}, cwd=replay.workspace)
    changed = disk(sandbox.root).items() ^ before.items()
    assert {path for path, _ in changed} <= {sandbox.at("/tmp")}


@pytest.mark.parametrize(("word", "status", "phrase"), [("--help", 0, "usage:"), ("--dryrun", 2, "unknown")])
def test_any_other_argument_starts_nothing(sandbox, word, status, phrase):
    replay = Replay(sandbox, SINGLE)
    write(replay.workspace / "LOGS/old.log")
    before = disk(sandbox.root)
    outcome = execute(BASH, launcher(replay.env), word, env=replay.env)
    assert (outcome.status, phrase in outcome.out + outcome.err) == (status, True)
    assert disk(sandbox.root) == before


def test_a_run_that_is_not_dry_is_a_whole_launch(sandbox):
    replay = Replay(sandbox, SINGLE)
    write(replay.workspace / "result.json", "{}")
    write(replay.state / "no-result")
    replay.run(DRY_RUN="false").refused("left no result")
    assert record_of(replay.workspace)["outcome"] == "failed"


# A launch removes only what it, or an earlier launch, made


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_two_launches_leave_what_is_not_theirs(sandbox, kind):
    replay = replay_of(sandbox, kind)
    archive = sandbox.at("/archive")
    theirs = [write(archive / name, "theirs") for name in ("a.log", "launch.json", "bin/python")]
    theirs += [write(replay.workspace / name, "theirs") for name in ("notes.log", "other.json", "src/a.py")]
    for name in ("results", "LOGS", ".venv-srtctl"):
        (replay.workspace / name).symlink_to(archive)
    (replay.workspace / "server.log").symlink_to(theirs[0])

    for _ in range(2):
        (replay.state / "job.env").unlink(missing_ok=True)
        outcome = replay.run()
        assert outcome.status == 0, outcome.err

    assert [path.read_text() for path in theirs] == ["theirs"] * len(theirs)
    assert not list(replay.workspace.glob("*.old-*"))


@pytest.mark.parametrize(
    "place", ["models", "models/", "link", "link/", "models/a/config.json", "links", "."]
)
def test_a_folder_that_no_launch_has_made_is_not_replaced_by_the_clone(sandbox, place):
    replay = replay_of(sandbox, "srt-slurm", f"srt::clone_into {place}")
    kept = write(replay.workspace / "models/a/config.json")
    write(replay.workspace / "models/.git/HEAD")
    (replay.workspace / "link").symlink_to("models")
    (replay.workspace / "links").mkdir()
    (replay.workspace / "links/a").symlink_to("../models/a")
    replay.run().refused("in place of what no launch has made")
    assert kept.exists()
    assert not replay.calls("git")


@pytest.mark.long
def test_a_clone_that_a_launch_has_half_removed_is_still_ours(sandbox):
    replay = multi(sandbox)
    assert replay.run().status == 0
    half = (
        'if [ "$3" = "$GITHUB_WORKSPACE/srt-slurm" ]; then /bin/rm -r "$3/.git"; kill $LAUNCHER; sleep 9; fi'
    )
    write(sandbox.at("/bin/rm"), f'#!/bin/sh\n{half}\nexec /bin/rm "$@"\n', 0o755)
    env = {**replay.env, "PATH": f"{sandbox.at('/bin')}:{replay.env['PATH']}"}
    assert execute(BASH, "-c", 'LAUNCHER=$$ exec "$0" "$1"', BASH, launcher(env), env=env).status == 143

    assert replay.run().status == 0
    assert [path.name for path in replay.workspace.glob("srt-slurm*")] == ["srt-slurm"]


@pytest.mark.long
def test_a_clone_without_our_mark_is_moved_aside(sandbox):
    replay = multi(sandbox)
    for name in (".git/HEAD", "src/srtctl/work.py"):
        write(replay.workspace / "srt-slurm" / name)
    outcome = replay.run()
    assert (outcome.status, "somebody's own clone" in outcome.err) == (0, True)
    assert len(list(replay.workspace.glob("srt-slurm.old-*/src/srtctl/work.py"))) == 1
