"""A login node of the real Slurm, with real git, uv, make and squashfs tools."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.artifacts import write_flat_artifact
from tests.support.fleet import PIN, REPO, STANDINS
from tests.support.jobs import B300_PORT, MULTI, SINGLE, STAMPS
from tests.support.machine import BASH, PYTHON, wait_until
from tests.support.program import execute, write
from tests.support.recipes import IN_WORKSPACE, recipe, save
from tests.support.records import packed, record_of
from tests.support.replay import launcher
from tests.support.slurm import require_containers

TOKEN = "hf_not_for_logs"
FORK = "https://github.com/edwingao28/srt-slurm.git"


class Site:
    def __init__(self, sandbox, slurm):
        self.sandbox, self.slurm, self.workspace = sandbox, slurm, sandbox.workspace
        self.state = sandbox.at("/standin")
        self.runners = REPO / "runners"
        self._real = {}
        self.origin = self.state / "srt-slurm"
        (self.state / "bin").mkdir(parents=True)
        (self.state / "bin/enroot").symlink_to(STANDINS / "enroot.sh")
        (self.state / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))
        if os.geteuid():  # slurmd serves sbcast only as root.
            write(self.state / "bin/sbcast", '#!/bin/bash\ncp "${@: -2}"\n', 0o755)
        self.env = {
            **sandbox.launcher_env(),
            **slurm.env,
            "PATH": f"{self.state}/bin:{sandbox.path}",
            "STANDIN": self.state,
            "HF_TOKEN": TOKEN,
            "UV_OFFLINE": "1",
            "UV_PYTHON": PYTHON,
            "GIT_ALLOW_PROTOCOL": "file",
        }

    def single(self, body, runner="h200-cw_00"):
        """Make `body` the benchmark script. It runs inside the image, and sees only what is mounted."""
        require_containers()
        hardware = runner.partition("-")[0]
        write(self.workspace / f"benchmarks/single_node/fixed_seq_len/dsr1_fp8_{hardware}.sh", body)
        self.env |= {**SINGLE, "RUNNER_NAME": runner}
        self.checkpoint = self.sandbox.stage_checkpoint(self.env)
        # The site provides these, and pyxis refuses to mount what does not exist.
        paths = execute(self.sandbox.archive, "paths", "--format=json", env=self.env).json
        for name in paths.keys() & {"HF_CACHE_DIR", "AIPERF_CACHE_DIR"}:
            Path(paths[name]).mkdir(parents=True, exist_ok=True)

    def serve_srt_slurm(self, url, branch, revision, body):
        """Let a local repository stand for `url`, with the srtctl of `revision`. Its job runs `body`."""
        shutil.copytree(STANDINS / "srt-slurm", self.origin)
        write(self.origin / "REVISION", revision)
        identity = "[user]\nname = test\nemail = test@example.com\n"
        write(self.sandbox.at("/home/ci/.gitconfig"), f'{identity}[url "{self.origin}"]\ninsteadOf = {url}\n')
        for command in (
            ["init", "-b", branch],
            ["add", "."],
            ["commit", "-m", "first"],
            ["rev-parse", "HEAD"],
        ):
            done = execute("git", "-C", self.origin, *command, env=self.env)
            assert done.status == 0, done.err
        self.commit = done.out.strip()
        write(
            self.state / "job.sh",
            f'#!/bin/bash\nlogs=outputs/$SLURM_JOB_ID/logs\necho "job started"\n{body}\n',
        )

    def power_job(self, body, branch="main", pin=None, revision="v1.0.50"):
        """Make a local repository the producer, and `body` what its job runs."""
        self.serve_srt_slurm(FORK, branch, revision, body)
        config = write(self.state / "runners.yaml", self.sandbox.text.replace(PIN, pin or self.commit))
        save(self.workspace / IN_WORKSPACE / "toy.yaml", recipe(port=B300_PORT))
        write_flat_artifact(self.state / "logs", producer=self.commit)
        for name in STAMPS:
            (self.state / "logs/power" / name).unlink()
        self.env |= {**MULTI, "RESOLVER_CONFIG": config}
        self.checkpoint = self.sandbox.stage_checkpoint(self.env)

    def own_launcher(self, lines):
        self.runners = self.state / "runners"
        write(launcher(self.env, self.runners), f"source {REPO}/runners/lib/launcher.sh\n{lines}\n")

    def without_allocation(self):
        """One srun queues and runs the job. The stand-in for pyxis cannot pull, so the image is imported."""
        self.own_launcher("single::prepare h200\nsingle::mount_hf_cache\nsingle::run")

    def stage(self):
        path = self.workspace / "LOGS/launch.json"
        return path.exists() and json.loads(path.read_text())["stages"][-1]["name"]

    def shim(self, program, code):
        """Run shell code before a program. `first` succeeds once, and `hold` waits until `release`."""
        path = self.state / "bin" / program
        real = self._real.setdefault(program, os.path.realpath(shutil.which(program, path=self.env["PATH"])))
        path.unlink(missing_ok=True)
        prelude = f"""#!/bin/bash
            first() {{ mkdir {path}.first 2> /dev/null; }}
            hold() {{ : > {self.state}/held; until [[ -e {self.state}/released ]]; do sleep 0.05; done; }}
            real={real}
        """
        write(path, f'{prelude}\n{code}\nexec "$real" "$@"\n', 0o755)

    def release(self):
        write(self.state / "released")

    def is_held(self):
        return (self.state / "held").exists()

    def has_started(self):
        return (self.workspace / "started").exists()

    def job_id(self):
        return self.slurm.ask("squeue", "-h", "-n", self.env["RUNNER_NAME"], "-o", "%A")

    def occupy(self):
        """Give all nodes to another job, and return its id."""
        self.slurm.ask("salloc", "--no-shell", "-p", "h200", "--nodes=3", "--exclusive", "--job-name=other")
        return self.slurm.ask("squeue", "-h", "-n", "other", "-o", "%A")

    def record(self):
        return record_of(self.workspace, is_packed="IS_MULTINODE" in self.env)

    def said(self):
        """What a launcher in the background has printed so far."""
        return (self.state / "output").read_text()

    @contextmanager
    def launched(self, line='exec "$0" "$1"'):
        """Run the launcher in the background, by `line`."""
        env = {name: str(value) for name, value in self.env.items()}

        def as_in_a_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        command = [BASH, "-c", line, BASH, launcher(env, self.runners)]
        with (self.state / "output").open("w") as log:
            process = subprocess.Popen(command, env=env, preexec_fn=as_in_a_terminal, stdout=log, stderr=log)
        try:
            yield process
        finally:
            self.release()
            process.terminate()
            process.wait(60)
            print(self.said())

    def run(self):
        outcome = execute(BASH, launcher(self.env, self.runners), env=self.env)
        assert TOKEN not in outcome.out + outcome.err
        return outcome

    def interrupt(self, when, number, line='exec "$0" "$1"'):
        """Signal the shell that runs the launcher by `line`, once `when` holds."""
        with self.launched(line) as process:
            wait_until(when)
            process.send_signal(number)
            return process.wait(60)

    def queue_empties(self):
        wait_until(lambda: not self.slurm.ask("squeue", "-h", "-n", self.env["RUNNER_NAME"]), 20)
        return True

    def seen(self):
        """The variables of a job that ran `env > seen.env`."""
        lines = (self.workspace / "seen.env").read_text().splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line)

    def bundled(self):
        return set(packed(self.workspace))

    def check_stamps(self):
        [image] = self.sandbox.at("/data/squash").glob("*dcgm-exporter*.sqsh")
        for folder in (self.workspace, self.workspace / "LOGS/power"):
            assert (folder / STAMPS[0]).read_text() == f"{self.commit}\n"
            assert (
                folder / STAMPS[1]
            ).read_text() == f"{hashlib.sha256(image.read_bytes()).hexdigest()}  {image}\n"
