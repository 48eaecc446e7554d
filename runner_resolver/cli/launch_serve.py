"""`launch serve`: the planner that the library starts for a launch. It lives as long as the launcher."""

from __future__ import annotations

import os

from runner_resolver.cli.invocation import Invocation
from runner_resolver.errors import UsageError
from runner_resolver.launch import wire
from runner_resolver.launch.conversation import Conversation
from runner_resolver.launch.declared import Surroundings
from runner_resolver.lookup.probe import disk_probe

_CALLS, _ANSWERS = 0, 1


def serve(call: Invocation) -> int:
    if os.isatty(_CALLS):
        raise UsageError("`launch serve` is for the launchers' library; `plan` shows a job's launch")
    surroundings = Surroundings(call.config(), disk_probe(call.timeout()))
    reader, conversation = wire.Reader(), Conversation(surroundings)
    while conversation.status is None and (chunk := os.read(_CALLS, 1 << 16)):
        conversation.answer(reader.feed(chunk), _ANSWERS)
    return 0
