"""`embed`."""

from __future__ import annotations

import os

from runner_resolver.base.errors import UsageError, printable
from runner_resolver.base.files import write_atomically
from runner_resolver.commands import archive
from runner_resolver.commands.invocation import Invocation


def embed(call: Invocation) -> int:
    output = call.arguments.get("--output")
    if not output:
        raise UsageError("embed needs --output FILE")
    if not call.installation.archive:
        raise UsageError("embed works only from resolver.pyz; in a checkout, run `make CONFIG=FILE`")
    config = call.named_config(call.arguments.operands[0])
    if os.path.exists(output) and os.path.samefile(output, config.origin):
        raise UsageError(f"--output {output!r} is the config itself; name the new archive")
    header, members = archive.read(call.installation.archive)
    write_atomically(output, archive.pack(header, members, config), mode=0o755)
    call.print(printable(f"{output}: written, with {config.origin} built in"))
    return 0
