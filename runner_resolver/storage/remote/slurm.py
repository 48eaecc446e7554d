"""What Slurm says about nodes."""

from __future__ import annotations

import os
import re

from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.process import TimedOut, run

# These would narrow an answer, make srun a step of a job that may be long over, or leave a task no PATH.
_INHERITED = ("SQUEUE_", "SINFO_", "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV")
# These would label, redirect or silence what srun prints, or change the status of its errors.
_OF_ITS_OUTPUT = re.compile("(SLURM|SRUN)_(LABELIO|UNBUFFEREDIO|STD.*MODE|DEBUG|(EXIT_)?ERROR|INPUT|OUTPUT)$")
# Within a job, these would give srun that job's size.
_OF_A_JOB = re.compile(
    r"SLURM_(JOB|STEP|HET_|N?NODE|N?TASK|NPROCS|CPU|MEM_|GPU|GRES|TRES_|THREADS_|DISTRIBUTION)"
)
# A star marks a node that does not respond.
_OUT_OF_SERVICE = re.compile(r"^(down|drain|fail|future|inval)|\*$")


def environment() -> dict[str, str]:
    is_in_job = "SLURM_JOB_ID" in os.environ or "SLURM_JOBID" in os.environ
    return {
        name: value
        for name, value in os.environ.items()
        if not (
            name.startswith(_INHERITED) or _OF_ITS_OUTPUT.match(name) or (is_in_job and _OF_A_JOB.match(name))
        )
    }


def expand_nodes(node_list: str, timeout: float) -> list[str]:
    names = _ask(timeout, "scontrol", "show", "hostnames", "--", node_list).split()
    if not names:
        raise NoAnswer(f"--nodes {node_list!r} is not a list of nodes")
    return list(dict.fromkeys(names))


def node_states(timeout: float, partition: str | None = None) -> dict[str, str]:
    which = f"--partition={partition}" if partition else "--all"
    words = _ask(timeout, "sinfo", which, "--noheader", "--Node", "--format=%N %T").split()
    return dict(zip(words[::2], words[1::2]))


def is_out_of_service(state: str) -> bool:
    return _OUT_OF_SERVICE.search(state) is not None


def own_jobs(node: str, timeout: float) -> dict[str, str]:
    """Return the name of each of this user's jobs that run on a node, by its id."""
    ours = (f"--user={os.getuid()}", "--states=RUNNING", f"--nodelist={node}")
    lines = _ask(timeout, "squeue", "--all", "--noheader", "--format=%A %j", *ours).splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def submissions(timeout: float) -> list[tuple[str, float]]:
    """Return the name of every job that is queued or runs, and when it was submitted."""
    lines = _ask(timeout, "squeue", "--all", "--noheader", "--format=%V %j").splitlines()
    return [(found[2], float(found[1])) for line in lines if (found := re.fullmatch("([0-9]+) (.*)", line))]


def _ask(timeout: float, *command: str) -> str:
    try:
        done = run(command, timeout, env=environment() | {"SLURM_TIME_FORMAT": "%s"})
    except OSError as error:
        raise NoAnswer(f"work on compute nodes needs Slurm's {command[0]}: {error.strerror}") from None
    except TimedOut:
        raise NoAnswer(f"Slurm's {command[0]} did not answer within {timeout:g} s") from None
    if done.status:
        raise NoAnswer(f"Slurm's {command[0]} failed: {done.stderr.decode('utf-8', 'replace').strip()}")
    return done.stdout.decode("utf-8", "replace")
