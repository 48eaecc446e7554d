"""Gets a job's plan from its real launcher, which runs dry with a clean environment and a time limit."""

from __future__ import annotations

import os
import select
import shutil
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cache

from runner_resolver.base import process, rules
from runner_resolver.base.errors import NoAnswer
from runner_resolver.base.findings import About, Rule
from runner_resolver.plan import wire
from runner_resolver.plan.context import Inputs
from runner_resolver.plan.conversation import Conversation
from runner_resolver.plan.launchers import Launcher
from runner_resolver.plan.plan import SRT_SLURM, Plan

# Through these, the caller's environment would run code in the launcher or change how it behaves.
_UNCLEAN = (
    "BASH",
    "SHELLOPTS",
    "PS4",
    "GITHUB_ACTIONS",
    "GITHUB_STEP_SUMMARY",
    "LAUNCHER_PLANNER",
    "POSIXLY_",
)
_KEPT_BYTES = 4096


def plan_job(launcher: Launcher, environment: Mapping[str, str], inputs: Inputs, seconds: float) -> Plan:
    """`seconds` is what the launcher itself may take. The planner's own time does not count."""
    if not os.path.lexists(launcher.path):
        raise NoAnswer(
            f"there is no {launcher.path}; a runner's name up to its first `_` chooses its launcher"
        )
    if launcher.obstacle:
        raise NoAnswer(f"{launcher.path} is never run for a plan: {launcher.obstacle}")
    given = {**_path_only(), **environment, "DRY_RUN": "1"}
    clean = {name: value for name, value in given.items() if not name.startswith(_UNCLEAN)}
    conversation = Conversation(inputs, clean)
    status, last_words = _run(launcher, clean, conversation, seconds)
    conversation.report_unused()
    plan, path = conversation.plan, launcher.path

    def blame_launcher(rule: Rule, message: str) -> None:
        plan.report(rule.found(message, path, about=About.LAUNCHER))

    if status is None:
        blame_launcher(rules.LAUNCHER_HANGS, f"the launcher did not end its dry run within {seconds:g} s")
    elif plan.ok and status:
        said = f": {plan.hide(last_words)}" if last_words else ""
        blame_launcher(rules.LAUNCHER_FAILS, f"the launcher failed with status {status}{said}")
    elif plan.ok and plan.kind is None:
        blame_launcher(rules.LAUNCHER_FAILS, "the launcher ended without starting a job")
    elif plan.ok and plan.kind != SRT_SLURM and (recipe := clean.get("SRT_RECIPE")):
        message = f"only the launcher's own steps can use SRT_RECIPE, so it was not read: {recipe}"
        plan.report(rules.RECIPE_UNREAD.found(message, path))
    return plan


@cache
def _bash(path: str | None) -> str:
    """Look on the job's PATH, and then on ours."""
    return shutil.which("bash", path=path) or shutil.which("bash") or "bash"


def _path_only() -> dict[str, str]:
    return {"PATH": os.environ.get("PATH", os.defpath)}


def _run(
    launcher: Launcher, environment: dict[str, str], conversation: Conversation, seconds: float
) -> tuple[int | None, str]:
    """Return the launcher's status, or None if it hangs, and the last line of its own on stderr."""
    with ExitStack() as stack:
        (its_answers, answers), (calls, its_calls), (errors, its_errors) = (os.pipe() for _ in range(3))
        for descriptor in (answers, calls, errors):
            stack.callback(os.close, descriptor)
        try:
            # It is killed at the end, with whatever it has started in the background.
            bash = stack.enter_context(
                process.started(
                    # With -e, a launcher stops if it cannot source the library.
                    [_bash(environment.get("PATH")), "-e", "--", os.path.abspath(launcher.path)],
                    env={**environment, "LAUNCHER_PLANNER": f"{its_answers} {its_calls}"},
                    stderr=its_errors,
                    pass_fds=(its_answers, its_calls),
                )
            )
        finally:
            for descriptor in (its_answers, its_calls, its_errors):
                os.close(descriptor)
        has_ended, said = _listen(conversation, calls, answers, errors, seconds)
        status = conversation.status
        if has_ended and status is None:  # It has replaced the library's trap, or itself.
            status = process.wait(bash, seconds)
    lines = [line for line in os.fsdecode(said).splitlines() if line and not line.startswith("launcher: ")]
    return status, lines[-1] if lines else ""


def _listen(
    conversation: Conversation, calls: int, answers: int, errors: int, seconds: float
) -> tuple[bool, bytes]:
    reader, poller, said = wire.Reader(), select.poll(), b""
    # stderr comes first, so that all of it is read before the call that ends the conversation.
    for descriptor in (errors, calls):
        poller.register(descriptor, select.POLLIN)
    while conversation.status is None:
        start = time.monotonic()
        ready = [descriptor for descriptor, _ in poller.poll(max(seconds, 0) * 1000)]
        seconds -= time.monotonic() - start
        if not ready or seconds < 0:
            return False, said
        if errors in ready:
            if not (chunk := os.read(errors, 1 << 16)):
                poller.unregister(errors)
            said = (said + chunk)[-_KEPT_BYTES:]
        elif chunk := os.read(calls, 1 << 16):
            with suppress(BrokenPipeError):
                wire.serve(reader.feed(chunk), conversation.hear, answers)
        else:
            break
    return True, said
