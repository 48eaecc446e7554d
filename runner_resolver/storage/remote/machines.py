"""The machines of one cluster: this one, and its compute nodes through srun.

A look is brief and light, so it runs beside one of the user's jobs on a busy node. Work would disturb a
benchmark, so it queues.
"""

from __future__ import annotations

import json
import os
import re
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Event
from typing import Any, TypeVar

from runner_resolver.base.batches import in_threads
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.process import STOPPING, Program, follow, raise_on_first
from runner_resolver.lookup.site import Site
from runner_resolver.node import agent
from runner_resolver.storage.remote import request, slurm

T = TypeVar("T")
R = TypeVar("R")
# A function with its arguments, of which the first names what it looks at.
Look = tuple[Any, ...]

HERE, ANY_NODE = "this machine", "a compute node"
FAILED = "failed"
DEFAULT_WAIT_SECONDS = 3600
# For srun and Python to start, on top of the time that a look may take.
_GRACE_SECONDS = 2
_LOOK_MINUTES, _WORK_MINUTES = 5, 180
WORK_SECONDS = _WORK_MINUTES * 60
_LOOKS_AT_ONCE = 64
_LOOK_JOB, _WORK_JOB = "resolver-look", "resolver"
_WANTS_GPU = re.compile(r"gres|gpu", re.IGNORECASE)
_REFUSED = "Unable to allocate resources"


class MachineError(NoAnswer):
    """One machine could not do its part."""


class Busy(MachineError):
    """Slurm did not give us the node in time."""


class Machines:
    """`timeout` is how long a look may take, and `wait` how long work may queue for a node."""

    def __init__(self, site: Site, timeout: float, wait: float = DEFAULT_WAIT_SECONDS) -> None:
        self.timeout = timeout
        self.wait = wait
        self._site, self._slurm = site, site.facts.slurm
        self._stop = Event()
        self._states: dict[str, str] = {}
        # By node, the job beside which the last look ran.
        self._beside: dict[str, str] = {}

    def nodes(self, node_list: str | None, must_exist: bool = True) -> list[str]:
        if node_list is None:
            return []
        if node_list == "ALL":  # Slurm lets no node have this name.
            return self.partition() if self._site.facts.has_slurm else []
        names = slurm.expand_nodes(node_list, self.timeout)
        self._states = slurm.node_states(self.timeout)
        if must_exist and (unknown := [name for name in names if name not in self._states]):
            raise NoAnswer(f"--nodes: Slurm has no node {', '.join(unknown)}")
        return names

    def partition(self) -> list[str]:
        """Return the nodes on which the cluster's jobs may run."""
        partition, exclude = map(self._site.text, (self._slurm.partition, self._slurm.exclude))
        self._states = slurm.node_states(self.timeout)
        excluded = slurm.expand_nodes(exclude, self.timeout) if exclude else []
        names = [name for name in slurm.node_states(self.timeout, partition) if name not in excluded]
        if not names:
            raise NoAnswer(f"Slurm has no node in the partition {partition}; name some with --nodes")
        return names

    def in_service(self, nodes: list[str]) -> list[str]:
        self._states = slurm.node_states(self.timeout)
        if usable := [one for one in nodes if not slurm.is_out_of_service(self._states.get(one, "down"))]:
            return usable
        return nodes[:1]  # Trying it tells why it cannot be used.

    def each(
        self, work: Callable[[T], R], items: Sequence[T], at_once: int = _LOOKS_AT_ONCE
    ) -> list[R | MachineError]:
        """Do the work for several items at once. A signal stops all of it before it ends the program."""

        def attempt(item: T) -> R | MachineError:
            try:
                return work(item)
            except NoAnswer as error:
                return error if isinstance(error, MachineError) else MachineError(str(error))

        handlers = {one: was for one in STOPPING if (was := signal.getsignal(one)) != signal.SIG_IGN}
        try:
            raise_on_first(handlers, KeyboardInterrupt)
            if len(items) == 1:  # Without threads, a call on this machine can be a fork.
                return [attempt(items[0])]
            return in_threads(attempt, items, at_once, stop=self._stop.set)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def look(self, machine: str, looks: Sequence[Look], seconds: float | None = None) -> list[Any]:
        """Return each function's result or MachineError. One that hangs on a mount hides no other."""
        seconds = seconds or self.timeout
        work = (agent.isolated, looks, seconds)
        outcomes = None
        while outcomes is None:
            try:
                outcomes = self.call(machine, work, lambda _: None, seconds + _GRACE_SECONDS, is_look=True)
            except MachineError:
                # A look ends with the job beside which it runs, which is no fault of the node.
                job = self._beside.pop(machine, None)
                if job is None or job in slurm.own_jobs(machine, self.timeout):
                    raise
        return [
            MachineError(f"{look[1]} did not answer within {seconds:g} s")
            if outcome is None
            else outcome.get("result", MachineError(outcome.get("failure")))
            for look, outcome in zip(looks, outcomes)
        ]

    def look_at(
        self, items: Mapping[str, Sequence[T]], look_of: Callable[[T], Look], seconds: float | None = None
    ) -> Iterator[tuple[str, T, Any]]:
        """Look at the items of several machines. Yield each with its machine, and its result or error."""

        def look(machine: str) -> list[Any]:
            return self.look(machine, list(map(look_of, items[machine])), seconds)

        for machine, answer in zip(items, self.each(look, list(items))):
            for at, item in enumerate(items[machine]):
                yield machine, item, answer if isinstance(answer, MachineError) else answer[at]

    def call(
        self, machine: str, work: Look, on_event: Callable[[Any], None], silence: float, is_look: bool = False
    ) -> Any:
        """Return the result of a function, which must send an event at least every `silence` seconds."""
        last: dict[str, Any] = {}

        def on_line(line: str) -> None:
            if line.startswith(agent.MARK) and line.endswith("}"):
                last.update(event := json.loads(line.removeprefix(agent.MARK)))
                on_event(event)

        self.run(machine, request.program(work, machine == HERE), on_line, silence, is_look)
        if "result" not in last:
            raise MachineError(last.get("failure", "it ended without an answer"))
        return last["result"]

    def run(
        self,
        machine: str,
        command: Program,
        on_line: Callable[[str], None],
        silence: float = WORK_SECONDS,
        is_look: bool = False,
    ) -> None:
        """The default `silence` is for a command that keeps its own deadlines."""
        patience = self.timeout if is_look else self.wait
        said: list[str] = []
        has_started = machine == HERE

        def hear(line: str) -> None:
            nonlocal has_started
            has_started = has_started or not line.startswith("srun: ")
            if not line.startswith(agent.MARK):
                said.append(line)
            on_line(line)

        def allowed() -> float:
            return silence if has_started else patience + _GRACE_SECONDS

        def attempt(*before: str) -> int | None:
            if self._stop.is_set():
                raise Busy("interrupted")
            whole = command._replace(words=[*before, *command.words])
            try:
                return follow(whole, slurm.environment(), hear, allowed, self._stop)
            except OSError as error:
                raise MachineError(f"cannot run {whole.words[0]}: {error.strerror}") from None

        srun = [] if machine == HERE else self._srun(machine, is_look)
        status = attempt(*srun)
        if status and not has_started and _REFUSED in " ".join(said) and _WANTS_GPU.search(" ".join(said)):
            status = attempt(*srun, "--gres=gpu:1")
        if status is None and has_started:
            raise MachineError(f"nothing has happened for {silence:g} s: is a mount dead?")
        if status is None:
            raise Busy(f"no answer within {patience:g} s: it is down or busy")
        if status:
            own = [line for line in said if not line.startswith("srun: ")]
            raise MachineError(own[-1] if own else f"srun failed: {said[-1]}" if said else f"status {status}")

    def _srun(self, node: str, is_look: bool) -> list[str]:
        srun = ["srun", "--nodes=1", "--ntasks=1", "--chdir=/", "--export=ALL"]
        srun.append(f"--job-name={_LOOK_JOB if is_look else _WORK_JOB}")
        if node != ANY_NODE:
            if node not in self._states:
                raise MachineError("Slurm has no such node")
            srun.append(f"--nodelist={node}")
            jobs = slurm.own_jobs(node, self.timeout)
            around = [job for job in jobs if job == os.environ.get("SLURM_JOB_ID")]
            lasting = [job for job, name in jobs.items() if name != _LOOK_JOB]
            if beside := around or (lasting if is_look else []):
                self._beside[node] = beside[0]
                return [*srun, f"--jobid={beside[0]}", "--overlap"]
            if slurm.is_out_of_service(self._states[node]):
                raise MachineError(f"it is out of service: Slurm says {self._states[node]}")
        settings = {"partition": self._slurm.partition, "account": self._slurm.account}
        settings |= {"exclude": self._slurm.exclude} if node == ANY_NODE else {}
        srun += [f"--{key}={value}" for key, one in settings.items() if (value := self._site.text(one))]
        if is_look:
            return [*srun, f"--time={_LOOK_MINUTES}"]
        return [*srun, f"--time={_WORK_MINUTES}", *self._site.texts(self._slurm.import_options)]
