"""A real launch as it happens: hears what the library tells for the record, and keeps that up to date."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from runner_resolver.base.errors import ResolverError, printable
from runner_resolver.base.isolate import Background, run_isolated
from runner_resolver.failure.summary import cause_of
from runner_resolver.launch import guardian, provenance, workspace
from runner_resolver.lookup.job import Job
from runner_resolver.plan import shell
from runner_resolver.plan.calls import CALLS, SRT_RUN, Action
from runner_resolver.plan.conversation import Conversation, Refuser
from runner_resolver.plan.plan import SCRIPT, SRT_SLURM
from runner_resolver.plan.wire import FOR_THE_RECORD, Call
from runner_resolver.record.names import LOGS
from runner_resolver.record.record import NAME, Record, SlurmJob, Stored
from runner_resolver.record.secrets import Secrets

# (LOGS, the producer's commit) -> the verdict, and the text to print.
PowerCheck = Callable[[str, str], "tuple[str, str]"]
# (the environment, the workspace) -> the variables that describe the job.
JobVariables = Callable[[Mapping[str, str], str], "dict[str, str]"]

FAILED_STEP = "failed-step.log"
_KEPT_BYTES = 4 << 20
_CLEAN_UP = "clean-up"
# The longest that a launch waits for a field that only its record needs. A signal leaves it 10 s in all.
_PATIENT_SECONDS, _HURRIED_SECONDS = 5, 1


class Journal:
    """It stands before the conversation.

    Each public method but `hear` and `take_over` answers the call of its name, with shell code or nothing.
    """

    def __init__(
        self,
        planner: Conversation | Refuser,
        environment: Mapping[str, str],
        check_power: PowerCheck,
        job_variables: JobVariables,
        probe_seconds: float,
    ) -> None:
        self._planner, self._plan = planner, planner.plan
        self._variables = dict(environment)
        self._exported = dict(environment)
        # The command that gives the job up, should the launcher not live to do so.
        self._giving_up: tuple[str, ...] = ()
        self._check_power = check_power
        self._probe_seconds = probe_seconds
        self._workspace = workspace.Workspace(environment["GITHUB_WORKSPACE"])
        self._record = Record({})
        if isinstance(planner, Conversation):
            self._record.config_sha256 = hashlib.sha256(planner.launch.inputs.config.source).hexdigest()
        # What to say if the present step ends the launch.
        self._program, self._why = "the launcher", ""
        # The patterns of the results that no earlier job can have left.
        self._cleared: set[str | None] = set()
        # The folder that this launch clones srt-slurm into, once that is certain.
        self._clone: str | None = None
        self._written: object = None
        # What the launcher is told with the next answer.
        self._warnings = workspace.claim(self._workspace.path, self._workspace.path)
        self._describe_job(job_variables)
        self._fingerprinting: Background | None = None
        self._warnings += self._workspace.clear_logs()
        self._has_stale_logs = os.path.lexists(self._workspace.logs)
        self._record.begin("plan")

    def _describe_job(self, job_variables: JobVariables) -> None:
        """This comes before the launch changes anything in the workspace."""
        path, record = self._workspace.path, self._record
        tasks = partial(job_variables, self._variables, path), partial(provenance.of_workspace, path)
        with suppress(OSError):
            seconds = min(self._probe_seconds, _PATIENT_SECONDS)
            record.variables, record.workspace = run_isolated(tasks, seconds)

    def _start_fingerprint(self) -> None:
        """This runs beside the launch, which must not wait for a slow or dead mount."""
        self._end_fingerprint(0)
        with suppress(OSError):
            self._fingerprinting = Background(partial(provenance.of_checkpoint, self._plan))

    def _end_fingerprint(self, wait: float) -> None:
        if self._fingerprinting:
            self._fingerprinting.result(wait)
            self._fingerprinting.stop()

    def _diagnose(self, folder: str) -> None:
        """Logs that take too long leave the cause to `launch report`."""
        record, secrets = self._record, Secrets(self._variables)
        record.plan = self._plan.as_json()
        task = partial(cause_of, Stored(secrets.hide_in(record.as_json())), folder, secrets.hide)
        with suppress(OSError):
            [record.cause] = run_isolated([task], _HURRIED_SECONDS if record.signal else _PATIENT_SECONDS)

    def hear(self, call: Call) -> list[str]:
        self._variables |= call.variables
        self._exported |= {name: call.variables[name] for name in call.exported}
        try:
            lines = self._answer(call)
        except (ResolverError, OSError) as error:
            lines = [shell.command(shell.DIE, str(error))]
        self._save()
        if not call.id:
            return []
        warnings, self._warnings = dict.fromkeys(self._warnings), []
        return [
            *(shell.log(f"warning: {text}") for text in warnings),
            *self._instructions_for_the_end(),
            *lines,
        ]

    def take_over(self) -> None:
        """End the launch in place of a launcher that is gone. The job comes before anything on disk."""
        record, message = self._record, "the launcher was killed, or replaced itself or its trap on EXIT"
        if self._giving_up and not guardian.give_up(self._giving_up, self._exported):
            message += f"; the job may still run; try: {shell.command(*self._giving_up)}"
        elif self._giving_up and record.job and record.job.state not in ("COMPLETED", "FAILED"):
            self.cancelled()
        if record.status is None:
            record.fail(message)
        self._end_fingerprint(0)
        self._save_last()
        # Few launches end here, so the others are spared the import.
        from runner_resolver.record import uploads

        uploads.finish(self._variables, self._is_packed())

    def _answer(self, call: Call) -> list[str]:
        if call.name.startswith(FOR_THE_RECORD):
            # A library of another release is refused, but still tells how it ends.
            method = getattr(self, call.name.removeprefix(FOR_THE_RECORD), lambda *_: None)
            return method(*call.arguments) or []
        if call.name == shell.DIE and self._record.stage != "plan":
            self._record.fail(call.arguments[0])
            return []
        lines, entry = self._planner.hear(call), CALLS.get(call.name)
        if entry is SRT_RUN and self._plan.ok and (srt := self._plan.srt_slurm):
            self._warnings += workspace.make_way_for_clone(srt.clone)
            self._clone = srt.clone
        if isinstance(entry, Action) and self._plan.ok:
            if entry.starts:
                self._start_fingerprint()
            self._clear_results()
        elif self._plan.ok and self._plan.kind and not self._cleared:
            # The launcher's own commands may be the job.
            self._clear_results()
        return lines

    def _clear_results(self) -> None:
        pattern = workspace.required_pattern(self._job())
        if pattern not in self._cleared:
            self._workspace.remove_results(self._job())
            self._cleared.add(pattern)

    def _instructions_for_the_end(self) -> list[str]:
        """Tell the library what it needs to end the launch, since this process may not live to be asked."""
        return [
            shell.array("_required", *self._required()),
            shell.assignment("_expected", str(self._expected())),
            shell.array("_upload_options", *self._upload_options()),
        ]

    def _required(self) -> list[str]:
        """Return the name of a result, and a folder in which any file counts as one."""
        # A misspelt switch is refused before any step.
        with suppress(ResolverError):
            job = self._job()
            if (pattern := workspace.required_pattern(job)) and pattern in self._cleared:
                # A script's agentic job leaves a folder, which the workflow uploads as it is.
                is_folder = (
                    self._plan.kind == SCRIPT and job.is_on("IS_AGENTIC") and not job.is_on("EVAL_ONLY")
                )
                return [pattern, f"{LOGS}/agentic"] if is_folder else [pattern]
        return []

    def _expected(self) -> int:
        """A multi-node benchmark leaves a result for each of its concurrencies."""
        variables = self._variables
        has_several = variables.get("IS_MULTINODE") == "true" and variables.get("EVAL_ONLY") != "true"
        return max(len(set(variables.get("CONC_LIST", "").split())), 1) if has_several else 1

    def _is_packed(self) -> bool:
        is_multinode = self._plan.kind == SRT_SLURM or self._variables.get("IS_MULTINODE") == "true"
        return is_multinode and not self._has_stale_logs

    def _upload_options(self) -> list[str]:
        return ["--pack"] if self._is_packed() else []

    def begin(self, stage: str, program: str = "") -> None:
        if self._record.stage == _CLEAN_UP:
            return
        if self._record.stage == "import" and stage != "import":
            # An image that the login node cannot see, or whose mount does not answer, is left out.
            files = {image.reference: image.file for image in self._plan.images if image.file}
            tasks = [partial(provenance.of_image, file) for file in files.values()]
            found = run_isolated(tasks, self._probe_seconds)
            self._record.identities |= {reference: one for reference, one in zip(files, found) if one}
        if self._clone and stage in ("recipe", _CLEAN_UP):
            workspace.mark_clone(self._clone)
        self._program, self._why = program or self._program, ""
        self._record.begin(stage)

    def show(self, *words: str) -> list[str]:
        return [shell.show(printable(f"+ {shell.command(*Secrets(self._variables).hide_in(words))}"))]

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
        """Docker gives an image's id, then its NAME@DIGEST in each repository. One built here has none."""
        own, *pulled = inspected.split() or [""]
        digest = pulled[0].rpartition("@")[2] if pulled else None
        self._record.identities[reference] = {"id": own or None, "digest": digest}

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

    def guard(self, *command: str) -> None:
        self._giving_up = command

    def cancelled(self) -> None:
        if job := self._record.job:
            job.state, job.cancelled_by_launcher = "CANCELLED", True

    def claim_container(self, name: str) -> None:
        lock = f"{self._variables.get('NODE_TMPDIR') or '/tmp'}/inferencex-container-{name}.lock"
        self._warnings += workspace.claim(lock, f"the container {name}")
        self.guard("docker", "rm", "--force", name)

    def disown(self, folder: str, until: str) -> None:
        self._workspace.set_aside(self._job(), folder, float(until) if until else math.inf)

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
        elif status != "0" and self._plan.ok:
            record.fail(self._why or f"{self._program} failed with status {status}")
        if status != "0" and not self._has_stale_logs:
            self._keep_output(output)
        self.begin(_CLEAN_UP)

    def close(self, status: str) -> list[str]:
        record, logs = self._record, self._workspace.logs
        record.status, self._giving_up = int(status), ()
        if not record.status:
            record.failure = None
        elif self._plan.ok:
            record.fail("a step of the clean-up failed")
        record.power_verdict = record.power_verdict or "not checked"
        if self._cleared:
            record.results = [os.path.basename(path) for path in self._workspace.results(self._job())]
        if isinstance(self._planner, Conversation):
            self._planner.report_unused()
        folder = os.devnull if self._has_stale_logs else logs
        if record.status:
            self._diagnose(folder)
        self._end_fingerprint(0 if record.signal else _HURRIED_SECONDS)
        report = shell.command(shell.RESOLVER, "launch", "report", folder)
        if not self._save_last() or self._has_stale_logs:
            report = f"{shell.show(record.text(Secrets(self._variables)))} | {report} --record /dev/stdin"
        return [shell.command("results::finish_uploads", *self._upload_options()), report]

    def _job(self) -> Job:
        return Job(self._variables)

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
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._warnings.append(f"cannot keep the output of the step that failed: {error.strerror}")

    def _save(self) -> bool:
        """A record that cannot be written is no reason to lose the job."""
        record = self._record
        if self._fingerprinting:
            record.checkpoint = self._fingerprinting.result()
        news = (
            len(record.stages),
            record.stage,
            repr(record.job),
            record.failure,
            record.status,
            record.checkpoint,
        )
        if news != self._written:
            self._written, record.plan = news, self._plan.as_json()
            try:
                record.write(self._workspace.logs, Secrets(self._variables))
            except (ResolverError, OSError) as error:
                self._warnings.append(f"cannot write the record: {error}")
                return False
        return True

    def _save_last(self) -> bool:
        """The record before it says that the launch is unfinished, and may hold the last free room."""
        if self._save():
            return True
        with suppress(OSError):
            os.unlink(os.path.join(self._workspace.logs, NAME))
        self._written = None
        return self._save()


def _exit_code(text: str) -> int | None:
    """Read STATUS:SIGNAL, or the wait status that an older squeue prints. A signal counts as in a shell."""
    status, colon, signal = text.strip().partition(":")
    if not (status + signal).isdecimal() or not status:
        return None
    code, number = (int(status), int(signal or 0)) if colon else (int(status) >> 8 & 255, int(status) & 127)
    return 128 + number if number else code
