"""A real launch as it happens: hears the library's `record::` calls, and keeps its record up to date."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable, Mapping

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR, Finding
from runner_resolver.launch import identity, shell, workspace
from runner_resolver.launch.conversation import Conversation
from runner_resolver.launch.plan import SCRIPT, SRT_SLURM, Plan
from runner_resolver.launch.planning import ACTS
from runner_resolver.launch.record import Record, SlurmJob
from runner_resolver.launch.secrets import Secrets
from runner_resolver.launch.wire import FOR_THE_RECORD, Call
from runner_resolver.lookup.job import Job

# (LOGS, the producer's commit) -> the verdict, and the text to print.
PowerCheck = Callable[[str, str], "tuple[str, str]"]

FAILED_STEP = "failed-step.log"
_KEPT_BYTES = 4 << 20
_CLEAN_UP = "clean-up"


class Journal:
    """It stands before the conversation, or before the error that keeps one from starting.

    Each public method but `hear` answers the call of its name with shell code, or with nothing.
    """

    def __init__(
        self,
        planner: Conversation | ResolverError,
        environment: Mapping[str, str],
        check_power: PowerCheck,
        probe_seconds: float,
    ) -> None:
        self._planner = planner
        self._variables = dict(environment)
        self._check_power = check_power
        self._probe_seconds = probe_seconds
        self._workspace = workspace.Workspace(environment["GITHUB_WORKSPACE"])
        self._record = Record({})
        if isinstance(planner, Conversation):
            self._record.config_sha256 = hashlib.sha256(
                planner.declared.surroundings.config.source
            ).hexdigest()
        # What to say if the present step ends the launch.
        self._program, self._why = "the launcher", ""
        self._has_acted = False
        self._written: object = None
        # What the launcher is told with the next answer.
        self._warnings = list(filter(None, [workspace.claim(self._workspace.path, self._workspace.path)]))
        self._warnings += [f"cannot remove the last job's {path}" for path in self._workspace.remove_logs()]
        self._record.begin("plan")

    def hear(self, call: Call) -> list[str]:
        self._variables |= call.variables
        try:
            lines = self._answer(call)
        except (ResolverError, OSError) as error:
            lines = [shell.command("common::die", str(error))]
        self._save()
        if not call.id:
            return []
        warnings, self._warnings = dict.fromkeys(self._warnings), []
        return [*(shell.log(f"warning: {text}") for text in warnings), *lines]

    def _answer(self, call: Call) -> list[str]:
        if call.name.startswith(FOR_THE_RECORD):
            # A newer library may tell more than this planner knows.
            method = getattr(self, call.name.removeprefix(FOR_THE_RECORD), lambda *_: None)
            return method(*call.arguments) or []
        if call.name == "common::die" and self._record.stage != "plan":
            self._record.fail(call.arguments[0])
            return []
        if isinstance(self._planner, ResolverError):
            stop = [shell.log(f"error: {line}") for line in str(self._planner).splitlines()]
            return [] if call.name == "finish" else [*stop, f"exit {self._planner.exit_code}"]
        lines = self._planner.hear(call)
        if call.name in ACTS and not self._has_acted and self._plan().ok:
            self._has_acted = True
            self._workspace.remove_results(self._job())
        return lines

    def begin(self, stage: str, program: str = "") -> None:
        if self._record.stage == _CLEAN_UP:
            return
        if self._record.stage == "import" != stage:
            self._record.identities |= identity.of_files(self._plan().images, self._probe_seconds)
        self._program, self._why = program or self._program, ""
        self._record.begin(stage)

    def waiting(self) -> None:
        """The step that has just begun starts with a wait in the queue."""
        self._record.stages[-1].name = "queue"

    def fail(self, message: str) -> None:
        self._record.fail(message)

    def explain(self, message: str) -> None:
        """A step has failed, which the launcher may still put up with."""
        self._why = message

    def commit(self, commit: str) -> None:
        self._record.commit = commit or None

    def image(self, reference: str, inspected: str) -> None:
        self._record.identities[reference] = identity.of_docker(inspected)

    def job(
        self,
        number: str,
        state: str = "",
        code: str = "",
        reason: str = "",
        nodes: str = "",
        restarts: str = "",
    ) -> None:
        """What Slurm no longer tells stays as it was last told."""
        job = self._record.job
        if job is None or job.id != number:
            job = self._record.job = SlurmJob(number)
        if state != job.state or reason:
            job.reason = None if reason in ("", "None") else reason
        job.state, job.nodes = state or job.state, nodes or job.nodes
        job.exit_code = _exit_code(code) if code else job.exit_code
        job.attempts = max(job.attempts, int(restarts or 0) + 1)

    def cancelled(self) -> None:
        if job := self._record.job:
            job.state, job.cancelled_by_launcher = "CANCELLED", True

    def claim_container(self, name: str) -> None:
        lock = f"{self._variables.get('NODE_TMPDIR') or '/tmp'}/inferencex-container-{name}.lock"
        self._warnings += filter(None, [workspace.claim(lock, f"the container {name}")])

    def disown(self, folder: str, until: str) -> None:
        self._workspace.set_aside(self._job(), folder, float(until) if until else math.inf)

    def require_results(self, subject: str) -> list[str]:
        job = self._job()
        pattern = workspace.required_pattern(job)
        if pattern is None:
            return [shell.command("common::warn", "RESULT_FILENAME is not set, so no result is looked for")]
        # A script's agentic job leaves a folder, which the workflow uploads as it is.
        is_folder = self._plan().kind == SCRIPT and job.is_on("IS_AGENTIC") and not job.is_on("EVAL_ONLY")
        found = self._workspace.find(pattern, *[f"{workspace.LOGS}/agentic/**"] * is_folder)
        if any(os.path.isfile(path) and os.path.getsize(path) for path in found):
            return []
        return [shell.command("common::die", f"{subject} left no result: {pattern} is absent or empty")]

    def judge_power(self, producer: str) -> list[str]:
        try:
            verdict, text = self._check_power(self._workspace.logs, producer)
        except (ResolverError, OSError) as error:
            verdict, text = "invalid", f"power: INVALID: {error}"
        self._record.power_verdict = verdict
        return [shell.show(text), shell.assignment("verdict", verdict)]

    def ending(self, status: str, signal: str, output: str) -> None:
        record = self._record
        record.signal = signal or None
        if signal:
            record.fail(f"the launcher was stopped by {signal}")
        elif status != "0" and self._plan().ok:
            record.fail(self._why or f"{self._program} failed with status {status}")
        if status != "0":
            self._keep_output(output)
        self.begin(_CLEAN_UP)

    def close(self, status: str) -> list[str]:
        record, logs, plan = self._record, self._workspace.logs, self._plan()
        record.status = int(status)
        if not record.status:
            record.failure = None
        elif plan.ok:
            record.fail("a step of the clean-up failed")
        record.power_verdict = record.power_verdict or "not checked"
        if self._has_acted:
            record.results = [os.path.basename(path) for path in self._workspace.results(self._job())]
        is_packed = plan.kind == SRT_SLURM or self._variables.get("IS_MULTINODE") == "true"
        lines = [shell.command("results::pack", logs, self._workspace.tarball)] * is_packed
        return [*lines, shell.command("resolver::run", "launch", "report", logs)]

    def _job(self) -> Job:
        return Job(self._variables)

    def _plan(self) -> Plan:
        if isinstance(self._planner, Conversation):
            return self._planner.plan()
        plan = Plan()
        plan.findings.append(Finding(ERROR, "invalid-config", str(self._planner)))
        return plan

    def _keep_output(self, path: str) -> None:
        """GitHub masks secrets in a step's log, but not in what a workflow uploads."""
        try:
            with open(path, "rb") as output:
                if output.seek(max(0, os.path.getsize(path) - _KEPT_BYTES)):
                    output.readline()
                text = Secrets(self._variables).hide(os.fsdecode(output.read(_KEPT_BYTES)))
            if text:
                with open(os.path.join(self._workspace.logs, FAILED_STEP), "wb") as kept:
                    kept.write(os.fsencode(text))
        except FileNotFoundError:
            pass
        except OSError as error:
            self._warnings.append(f"cannot keep the output of the step that failed: {error.strerror}")

    def _save(self) -> None:
        """A record that cannot be written is no reason to lose the job."""
        record = self._record
        news = (len(record.stages), record.stage, repr(record.job), record.status)
        if news != self._written:
            self._written, record.plan = news, self._plan().as_json()
            try:
                record.write(self._workspace.logs, Secrets(self._variables))
            except (ResolverError, OSError) as error:
                self._warnings.append(f"cannot write the record: {error}")


def _exit_code(text: str) -> int | None:
    """Read STATUS:SIGNAL, or the wait status that an older squeue prints. A signal counts as in a shell."""
    status, colon, signal = text.strip().partition(":")
    if not (status + signal).isdecimal() or not status:
        return None
    code, number = (int(status), int(signal or 0)) if colon else (int(status) >> 8 & 255, int(status) & 127)
    return 128 + number if number else code
