"""A real Slurm of three nodes in one folder, on loopback, as any user."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.machine import SYSTEM_PATH, compile_library, missing, require, wait_until
from tests.support.program import execute, write

on_slurm = pytest.mark.xdist_group("slurm")
NODES = ("n1", "n2", "n3")
PARTITIONS = ("batch_1", "compute", "h200", "main")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def require_containers():
    """What the stand-ins for enroot and pyxis need to start a task inside an image."""
    require("bash-static", "busybox", "unshare")
    if execute("unshare", "--map-root-user", "--mount", "true", env={"PATH": SYSTEM_PATH}).status:
        missing("this machine does not allow user namespaces")


class Slurm:
    PROGRAMS = (
        "slurmctld",
        "slurmd",
        "srun",
        "munged",
        "mungekey",
        "mksquashfs",
        "unsquashfs",
        "git",
        "make",
    )

    def __init__(self, build_folder):
        self.plugin = compile_library("pyxis", build_folder)
        # Not pytest's folder: munge wants its socket's parents open to all, and sockets need short paths.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf"), "USER": getpass.getuser()}
        self._daemons = []

    def ask(self, *command):
        return execute(*command, env={**self.env, "PATH": SYSTEM_PATH}).out.strip()

    def start(self):
        folder = self.folder
        self._configure()
        self.ask("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        options = (f"--{flag}={folder}/munge.{end}" for flag, end in files.items())
        self._spawn("munged", "--foreground", "--force", "--origin=127.0.0.1", *options)
        wait_until((folder / "munge.sock").exists)
        self._spawn("slurmctld", "-D", "-c")
        for node in NODES:
            self._spawn("slurmd", "-D", "-N", node)
        wait_until(self._is_idle)

    @contextmanager
    def pyxis(self, release):
        """For a while, have an "old" pyxis, without --container-env, or with None no pyxis at all."""
        self._plug_in(release)
        try:
            yield
        finally:
            self._plug_in("")

    @contextmanager
    def configured(self, setting):
        """For a while, have one more line in slurm.conf."""
        path = self.folder / "slurm.conf"
        usual = path.read_text()
        write(path, f"{usual}{setting}\n")
        self.ask("scontrol", "reconfigure")
        try:
            wait_until(self._is_idle)
            yield
        finally:
            write(path, usual)
            self.ask("scontrol", "reconfigure")
            # A prolog that fails drains its node.
            self.ask("scontrol", "update", f"NodeName={','.join(NODES)}", "State=UNDRAIN")
            self.drain_queue()
            wait_until(self._is_idle)

    @contextmanager
    def down(self, node):
        self.ask("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")
        try:
            yield
        finally:
            self.ask("scontrol", "update", f"NodeName={node}", "State=RESUME")
            wait_until(self._is_idle)

    def _is_idle(self):
        return self.ask("sinfo", "-h", "-t", "idle", "-p", PARTITIONS[0], "-o", "%D %t") == "3 idle"

    def drain_queue(self):
        self.ask("scancel", "--user", self.env["USER"])
        wait_until(lambda: not self.ask("squeue", "-h"))

    def stop(self):
        try:
            if self._daemons and all(daemon.poll() is None for daemon in self._daemons):
                self.drain_queue()
        finally:
            for daemon in reversed(self._daemons):
                daemon.terminate()
                try:
                    daemon.wait(20)
                except subprocess.TimeoutExpired:
                    daemon.kill()
                    daemon.wait()
            shutil.rmtree(self.folder)

    def _spawn(self, *command):
        with open(self.folder / "daemons.log", "ab") as log:
            env = {**self.env, "PATH": SYSTEM_PATH}
            self._daemons.append(subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log))

    def _plug_in(self, release):
        line = "" if release is None else f"required {self.plugin} {self.folder} {release}\n"
        write(self.folder / "plugstack.conf", line)

    def _configure(self):
        folder, user = self.folder, self.env["USER"]
        for name in ("state", "rootfs", "dev/dri", *(f"spool/{node}" for node in NODES)):
            (folder / name).mkdir(parents=True)
        for name in ("kfd", *(f"gpu{index}" for index in range(8))):
            (folder / "dev" / name).symlink_to(os.devnull)
        controller, *ports = free_ports(1 + len(NODES))
        settings = f"""
            ClusterName=test SlurmctldHost=localhost(127.0.0.1) SlurmctldPort={controller}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny SlurmUser={user} SlurmdUser={user}
            AuthType=auth/munge CredType=cred/munge AuthInfo=socket={folder}/munge.sock
            StateSaveLocation={folder}/state SlurmdSpoolDir={folder}/spool/%n TmpFS={folder}/spool/%n
            SlurmctldPidFile={folder}/slurmctld.pid SlurmdPidFile={folder}/slurmd-%n.pid
            ProctrackType=proctrack/linuxproc TaskPlugin=task/none JobAcctGatherType=jobacct_gather/none
            JobCompType=jobcomp/filetxt JobCompLoc={folder}/jobcomp.txt
            SelectType=select/cons_tres SelectTypeParameters=CR_Core GresTypes=gpu MpiDefault=none
            SchedulerParameters=batch_sched_delay=0,sched_min_interval=0 SlurmdParameters=config_overrides
            ReturnToService=2 KillWait=4 MinJobAge=300 MailProg=/bin/true
            PlugStackConfig={folder}/plugstack.conf
        """.split()
        hardware = "NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=256 RealMemory=64000 Gres=gpu:h200:8"
        settings += [f"NodeName={node} Port={port} {hardware}" for node, port in zip(NODES, ports)]
        # Nodes that the fleet's config excludes: Slurm refuses a name that it does not know.
        settings += [
            f"NodeName=chi-mi300x-{n} NodeAddr=127.0.0.1 Port={n} State=FUTURE" for n in ("049", "121")
        ]
        settings += [f"PartitionName={name} Nodes={','.join(NODES)} MaxTime=INFINITE" for name in PARTITIONS]
        write(folder / "slurm.conf", "\n".join(settings) + "\n")
        write(folder / "gres.conf", f"NodeName=n[1-3] Name=gpu Type=h200 File={folder}/dev/gpu[0-7]\n")
        self._plug_in("")
