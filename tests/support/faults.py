"""A launch on tests/standins/cluster.sh, which stops at one step so that a fault can strike there."""

import fcntl
import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.support.every_call import with_launcher
from tests.support.fleet import STANDINS
from tests.support.jobs import MI355X, MULTI, SINGLE
from tests.support.machine import BASH
from tests.support.program import write
from tests.support.recipes import IN_WORKSPACE, placeholder, save
from tests.support.replay import PROGRAMS, Replay, launcher

TOKEN = "hf_not_for_upload"
_PREPARE = "single::prepare h200; single::mount_hf_cache"
_SCRIPTED = {**MULTI, **MI355X}
_FIND = """
    script::find mi355x_sglang-disagg
    take() { results::take_found "$JOB_LOGS" results::take -name '*.json'; }
"""
# Kind -> its job, and its launcher's lines. The last one runs the job.
KINDS = {
    "allocation": (SINGLE, [_PREPARE, "single::allocate", "single::run"]),
    "direct": (SINGLE, [_PREPARE, "single::run"]),
    "copy": (SINGLE, [_PREPARE, "single::allocate", "single::run_on_copy"]),
    "docker": ({**SINGLE, "RUNNER_NAME": "h100-cr_0"}, ["single::prepare h200", "docker::run server"]),
    "srt-slurm": (MULTI, ["srt::prepare dynamo-sglang; srt::use NVIDIA/srt-slurm main", "srt::run b300"]),
    "script": (_SCRIPTED, [_FIND, "script::run"]),
    "submit": (_SCRIPTED, [_FIND, "script::submit take"]),
    "array": ({**_SCRIPTED, "IS_ARRAY": "1"}, [_FIND, "script::submit take"]),
}
# It mounts a small disk over a folder, and waits until the test has opened that.
_ON_SMALL_DISK = """
    cp -a "$0" "$0.all" && mount -t tmpfs -o size=2m none "$0" && cp -a "$0.all/." "$0" || exit
    echo mounted; read -r _; cd "$GITHUB_WORKSPACE" && exec "$@"
"""
_PATIENT_SECONDS = 120


class Launch:
    def __init__(self, sandbox, kind, lines, ending, step):
        sandbox.reset()
        replay = Replay(sandbox, KINDS[kind][0])
        if kind == "srt-slurm":
            save(replay.workspace / IN_WORKSPACE / "toy.yaml", placeholder())
        with_launcher(replay, "\n".join(lines))
        self.state, self.workspace, self.summary = replay.state, replay.workspace, replay.state / "summary"
        (self.state / "jobs").mkdir()
        (self.state / "bin").mkdir()
        # The importer's many looks at its file would outnumber all other steps.
        links = [self.state / "bin" / name for name in {*PROGRAMS, "tar", "between"} - {"unsquashfs"}]
        for link in (*links, *replay.workspace.glob("benchmarks/multi_node/*.sh")):
            link.unlink(missing_ok=True)
            link.symlink_to(STANDINS / "cluster.sh")
        self.env = {
            **replay.env,
            "PATH": f"{self.state}/bin:{replay.env['PATH']}",
            "STANDINS": STANDINS,
            "STEP": step,
            "ENDING": ending,
            "HF_TOKEN": TOKEN,
            "GITHUB_STEP_SUMMARY": self.summary,
            "LAUNCHER_POLL_SECONDS": 0.1,
            "LAUNCHER_RESULT_SECONDS": 20 if ending == "late-result" else 0.1,
        }
        self._command = [BASH, launcher(replay.env, replay.runners)]
        self.output, self.is_reading = b"", True
        self._reader, self.writer = os.pipe()
        self._opened = [self._reader, self.writer]
        self.process = self.small_disk = None

    def start(self, small=None):
        """`small` is the variable that names a folder to put on a small disk."""
        prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", _ON_SMALL_DISK, self.env.get(small)]
        self.process = subprocess.Popen(
            [*prefix, *self._command] if small else self._command,
            env={name: str(value) for name, value in self.env.items()},
            cwd=self.workspace,
            stdin=subprocess.PIPE,
            stdout=self.writer,
            stderr=self.writer,
            start_new_session=True,
            preexec_fn=_as_in_a_terminal,
        )
        if small:
            assert self.wait_until(lambda: b"mounted" in self.output or self.has_ended())
            self._opened.append(os.open(f"/proc/{self.process.pid}/root{self.env[small]}", os.O_RDONLY))
            self.small_disk = Path(f"/proc/self/fd/{self._opened[-1]}")
            self.workspace = self.small_disk if small == "GITHUB_WORKSPACE" else self.workspace
        self.process.stdin.close()

    def wait_until(self, condition, seconds=_PATIENT_SECONDS):
        """Read the output meanwhile, and say whether the condition came true."""
        deadline = time.monotonic() + seconds
        while True:
            is_true = condition()
            while select.select([self._reader] * self.is_reading, [], [], 0 if is_true else 0.02)[0]:
                self.output += os.read(self._reader, 1 << 16).replace(b"\0", b"")
            if is_true or time.monotonic() > deadline:
                return is_true

    def pause(self, seconds):
        self.wait_until(self.has_ended, seconds)

    def has_ended(self):
        return self.process.poll() is not None

    def is_at_step(self):
        return (self.state / "reached").exists()

    def go_on(self, code=""):
        """Let the program that waits at the step run shell code, and go on."""
        write(self.state / "fault.new", code).rename(self.state / "fault")

    def block_output(self):
        self.is_reading = False
        filler = os.open(f"/proc/self/fd/{self.writer}", os.O_WRONLY | os.O_NONBLOCK)
        _fill(filler)

    def fill_disk(self):
        _fill(os.open(self.small_disk / "filler", os.O_WRONLY | os.O_CREAT))

    def processes(self):
        """Return the id and the command line of each process that the launch has left."""
        found = {}
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getsid(pid) == self.process.pid:
                    found[pid] = Path(f"/proc/{pid}/cmdline").read_bytes()
        return {pid: command for pid, command in found.items() if command}

    def signal_planner(self, number):
        for pid, command in self.processes().items():
            if command.endswith(b"launch\0serve\0"):
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def has_freed_workspace(self):
        folder = os.open(self.workspace, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        finally:
            os.close(folder)
        return True

    def active_jobs(self):
        states = {path.name: path.read_text().split()[-1:] for path in self.state.glob("jobs/*")}
        return [name for name, state in states.items() if state in (["PENDING"], ["RUNNING"])]

    def steps(self):
        return (self.state / "steps").read_text().splitlines()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self.process and (left := self.processes()):
            for pid in left:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        if self.process:
            self.process.wait()
        for descriptor in self._opened:
            os.close(descriptor)


def _as_in_a_terminal():
    """A shell cannot trap a signal that was ignored when it started."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def _fill(descriptor):
    for size in (4096, 1):
        with suppress(OSError):
            while True:
                os.write(descriptor, b"\0" * size)
    os.close(descriptor)
