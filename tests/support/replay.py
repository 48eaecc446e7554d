"""Runs a launcher among stand-ins, and describes what it did in the terms of launches.jsonl."""

import os
import re
from typing import NamedTuple

from tests.support.artifacts import write_flat_artifact
from tests.support.fleet import DATA, REPO, STANDINS
from tests.support.jobs import MULTI
from tests.support.machine import BASH
from tests.support.program import execute, write
from tests.support.recipes import IN_WORKSPACE, load, placeholder, save

PROGRAMS = """salloc srun sbcast squeue sacct scancel docker enroot unsquashfs sudo rsync findmnt
    git uv make curl srtctl python""".split()  # noqa: SIM905
SCRIPTS = (DATA / "fleet/benchmark-scripts.txt").read_text().split()
HOOK = "runners/inject_synthetic_acceptance.py"
_HOOK_SOURCE = """\
import os, sys
with open(os.environ["STANDIN"] + "/calls", "a") as calls:
    print("hook", "", len(sys.argv), *sys.argv, sep="\\0", end="\\0", file=calls)
"""
_LIBRARY_SOURCE = '_write_lm_eval_meta_json() { echo "$IS_MULTINODE [$2] $3 $NOT_SET" > "$1"; }\n'


class Call(NamedTuple):
    program: str
    node: str
    args: list


def launcher(env, runners=REPO / "runners"):
    return runners / f"launch_{env['RUNNER_NAME'].partition('_')[0]}.sh"


class Replay:
    def __init__(self, sandbox, env, runners=REPO / "runners"):
        self.sandbox, self.runners = sandbox, runners
        self.workspace = sandbox.workspace
        self.state = sandbox.at("/standin")
        self.clone, self.logs = self.state / "clone", self.state / "logs"
        self.env = {
            **sandbox.launcher_env(),
            "PATH": f"{self._programs()}:{sandbox.path}",
            "STANDIN": self.state,
            "USER": "ci",
            **sandbox.moved(env),
        }
        self.checkpoint = sandbox.stage_checkpoint(self.env)
        write(self.state / "calls")
        write(self.logs / "sweep_4242.log", "the job's log\n")
        write(self.workspace / HOOK, _HOOK_SOURCE)
        write(self.workspace / "benchmarks/benchmark_lib.sh", _LIBRARY_SOURCE)
        (self.clone / ".git").mkdir(parents=True)
        for name in SCRIPTS:
            if name.rpartition("/")[2].startswith(
                f"{env.get('EXP_NAME', env['MODEL_PREFIX']).partition('_')[0]}_"
            ):
                self.add_script(name)

    def _programs(self):
        folder = self.sandbox.folder / "replay"
        if not folder.exists():
            folder.mkdir()
            for name in PROGRAMS:
                (folder / name).symlink_to(STANDINS / "replay.sh")
        return folder

    def add_script(self, name):
        script = self.workspace / name
        script.parent.mkdir(parents=True, exist_ok=True)
        if not script.exists():
            script.symlink_to(STANDINS / "replay.sh")

    def put_in_clone(self, config_file, data=None):
        path, _, selector = config_file.partition(":")
        data = data or placeholder()
        if selector:
            data = {"base": data, selector.partition("[")[0]: {"benchmark": {"osl": [1024]}}}
        return save(self.clone / path, data)

    def run(self, **changes):
        env = {name: value for name, value in {**self.env, **changes}.items() if value is not None}
        return execute(BASH, launcher(self.env, self.runners), env=env, cwd=self.workspace)

    def calls(self, *programs):
        words = self.sandbox.restored((self.state / "calls").read_text().split("\0")[:-1])
        calls = []
        while words:
            program, node, count, *words = words
            calls.append(Call(program, node, words[: int(count)]))
            words = words[int(count) :]
        return [call for call in calls if call.program in programs or not programs]

    def job_env(self):
        text = (self.state / "job.env").read_text().replace(f"runtime-{os.getuid()}", "runtime-0")
        return self.sandbox.restored(dict(item.split("=", 1) for item in text.split("\0") if item))

    def submissions(self):
        return [call for call in self.calls("srtctl") if call.args[:2] == ["apply", "-f"]]

    def job(self):
        [call] = [
            call
            for call in (*self.calls("srun", "docker", "script"), *self.submissions())
            if (call.program != "srun" or "--no-container-entrypoint" in call.args) and not call.node
            if call.program != "docker" or call.args[0] == "run"
        ]
        return {
            "program": call.program,
            "args": [re.sub(r"infmax-\d{8}", "infmax-<date>", a) for a in call.args],
        }

    def checkout(self):
        git = {call.args[0]: call.args for call in self.calls("git")}
        found = {"url": git["clone"][1], "ref": git["checkout"][1]}
        if "apply" in git:
            found["patch"] = {"commit": git["show"][2], "file": git["show"][-1]}
        return found

    def images(self):
        """Return the squash files that now exist."""
        return {"/" + str(path.relative_to(self.sandbox.root)) for path in self.sandbox.root.rglob("*.sqsh")}

    def srtslurm(self):
        return self.sandbox.restored(load(self.state / "srtslurm.yaml"))

    def submitted(self):
        return load(self.state / "recipe.yaml")


def multi(sandbox, data=None, **env):
    """Return a multi-node job that has its recipe in the workspace, and will leave a valid artifact."""
    replay = Replay(sandbox, {**MULTI, **env})
    save(replay.workspace / IN_WORKSPACE / "toy.yaml", data or placeholder())
    write_flat_artifact(replay.logs)
    return replay
