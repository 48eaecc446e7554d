"""`launch again`: a recorded job, by hand. The record is downloaded data, and chooses no command."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from functools import partial

from runner_resolver.base.errors import InvalidFile, printable
from runner_resolver.base.isolate import run_isolated
from runner_resolver.cli.by_hand import run_by_hand
from runner_resolver.cli.checkouts import launchers_of_job, workspace_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.failure.find_record import find_record
from runner_resolver.jobs.variables import from_record, without_other_jobs
from runner_resolver.launch import provenance
from runner_resolver.plan.launchers import inspect, launcher_path
from runner_resolver.plan.plan import Plan
from runner_resolver.plan.srt_job import COMMIT, PINNED_COMMIT
from runner_resolver.record.record import Stored


def again(call: Invocation) -> int:
    path = call.arguments.operands[0]
    record, workspace = find_record(path, call.warnings), workspace_of(call)
    recorded, commit = record.get(dict, "variables") or {}, record.text("srt_slurm", "commit")
    if commit and not re.fullmatch(COMMIT, commit):
        raise InvalidFile(path, f"srt_slurm.commit is no commit: {commit!r:.60}")
    if not recorded.get("RUNNER_NAME"):
        raise InvalidFile(path, _lacks(record, commit))
    taken, doubtful = from_record(recorded, call.environment, workspace)
    if doubtful:
        raise InvalidFile(path, _not_believed({name: recorded[name] for name in doubtful}))

    launcher = inspect(launcher_path(launchers_of_job(call, or_here=True), taken["RUNNER_NAME"]))
    variables = without_other_jobs(call.environment, workspace, call.config())
    variables |= {**taken, "GITHUB_WORKSPACE": workspace, PINNED_COMMIT: commit}

    def tell_differences(plan: Plan) -> None:
        rows = _differences(call, record, plan, workspace)
        lines = (f"  {label:<12}{printable(text)}" for label, text in rows)
        say = call.print if call.arguments.format == "text" else call.tell
        say("\n".join(["compared with the record:", *lines, ""]))

    return run_by_hand(call, launcher, variables, tell_differences)


def _not_believed(variables: dict[str, object]) -> str:
    settings = ", ".join(f"{name}={value!r:.200}" for name, value in variables.items())
    return (
        f"its job is not run, since these values are neither plain nor in your workspace: {settings}; "
        "check out the commit that it ran on, or export each one that you trust"
    )


def _lacks(record: Stored, commit: str) -> str:
    wanted = {"workspace": "the workspace's commit", "checkpoint": "the checkpoint's fingerprint"}
    lacking = ["the job's variables", *(text for key, text in wanted.items() if key not in record.data)]
    pin = f", with {PINNED_COMMIT}={commit}" if commit else ""
    return (
        f"this record lacks {', '.join(lacking)}, as those of older releases do; "
        f"find its job in `list jobs`, and start that by `launch run --key KEY`{pin}"
    )


def _differences(call: Invocation, record: Stored, plan: Plan, workspace: str) -> Iterator[tuple[str, str]]:
    tasks = [partial(provenance.of_workspace, workspace), partial(provenance.of_checkpoint, plan)]
    tasks += [partial(provenance.of_image, image.file) for image in plan.images]
    checkout, checkpoint, *images = map(Stored, run_isolated(tasks, call.timeout()))

    text = _compared(record.text("workspace", "commit"), checkout.text("commit"))
    text += "; it had uncommitted changes" if record.get(bool, "workspace", "has_changes") else ""
    yield "workspace", text + ("; it has uncommitted changes" if checkout.get(bool, "has_changes") else "")
    yield "config", _compared(record.text("config_sha256"), hashlib.sha256(call.config().source).hexdigest())
    recorded = {one.text("reference"): Stored(one.data.get("identity")) for one in record.each("images")}
    for image, now in zip(plan.images, images):
        then = recorded.get(image.reference, Stored())
        keys = ("digest",) if then.text("digest") and now.text("digest") else ("bytes", "modified")
        builds = (" bytes of ".join(filter(None, map(one.text, keys))) for one in (then, now))
        yield "image", f"{image.reference}: {_compared(*builds)}"
    text = _compared(record.text("checkpoint", "fingerprint"), checkpoint.text("fingerprint"))
    if plan.ok and record.text("model_path") != (plan.model_path or ""):
        text += f"; its path {_compared(record.text('model_path') or 'none', plan.model_path or 'none')}"
    yield "checkpoint", text
    if srt := plan.srt_slurm:
        commit = record.text("srt_slurm", "commit")
        text = f"the recorded commit {commit}" if commit else f"{srt.revision.ref}; the record has no commit"
        url = record.text("srt_slurm", "url"), plan.hide(srt.revision.url)
        yield "srt-slurm", text + (f"; its repository {_compared(*url)}" if url[0] != url[1] else "")


def _compared(then: str, now: str) -> str:
    if not (then and now):
        return f"not compared, since {'it cannot be read here' if then else 'the record does not tell'}"
    return "the same" if then == now else f"differs: it was {then}, and is {now}"
