"""Runs one command, and turns every failure into a message and an exit status."""

from __future__ import annotations

import os
import sys

from runner_resolver.base.errors import InvalidConfig, ResolverError, UsageError, printable
from runner_resolver.cli.arguments import CommandLine
from runner_resolver.cli.command_table import ACTING
from runner_resolver.cli.invocation import Invocation, SeveralJobs
from runner_resolver.cli.terminal import Terminal
from runner_resolver.config.load import Installation
from runner_resolver.lookup.job import IN_DRY_RUN, Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import NoReturn

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def console() -> NoReturn:
    """The `resolver` command of the wheel."""
    main(Installation(sys.argv[0]))


def main(installation: Installation) -> NoReturn:
    # All output is flushed as it is written, and tearing the interpreter down is a tenth of a lookup.
    os._exit(run(sys.argv[1:], os.environ, installation))


def run(words: list[str], environment: Mapping[str, str], installation: Installation) -> int:
    arguments = CommandLine()
    call = Terminal(arguments, environment, installation, _select_job)
    try:
        try:
            arguments.parse(words)
            return _dispatch(call, arguments)
        finally:
            call.tell_warnings()
    except InvalidConfig as error:
        message, status = str(error), error.exit_code
    except ResolverError as error:
        message, status = f"resolver: {printable(str(error))}", error.exit_code
    except SeveralJobs as error:
        message, status = f"{error.listed}\nresolver: {printable(str(error))}", UsageError.exit_code
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        message, status = "resolver: interrupted", _INTERRUPTED
    except ModuleNotFoundError as error:
        message, status = f"resolver: the Python module {error.name} is missing; `make` builds it in", 1
    except (OSError, MemoryError) as error:
        message, status = f"resolver: {printable(str(error)) or 'out of memory'}", 1
    except Exception as error:
        if environment.get("RESOLVER_DEBUG"):
            raise
        message = f"resolver: internal error: {printable(repr(error))}; RESOLVER_DEBUG=1 shows where"
        status = 1
    call.tell(message)
    _fail_the_shell(call, arguments)
    return status


def _select_job(call: Invocation) -> tuple[Job, str]:
    from runner_resolver.cli.selection import select_job  # A lookup without --key must not pay for it.

    return select_job(call)


def _dispatch(call: Terminal, arguments: CommandLine) -> int:
    if arguments.has("--version") or arguments.has("--help") or arguments.command is None:
        from runner_resolver.cli.help import help_text, version_text

        if arguments.has("--version"):
            call.print(version_text(call.config()))
        else:
            call.print(help_text(arguments.command, is_complete=arguments.has("--all")))
        return 0
    acts = arguments.command.acts or any(map(arguments.has, ACTING))
    if acts and call.environment.get(IN_DRY_RUN) and not any(map(arguments.has, ("--dry-run", "--check"))):
        call.tell(
            f"resolver: a dry run skips this, since it would change something: {arguments.command.name}"
        )
        return 0
    for option in ("--output", "--svg", "--write-baseline", "--write-inventory"):
        if path := arguments.get(option):
            from runner_resolver.cli.output_files import require_replaceable

            require_replaceable(arguments.command.name, option, path)
    module, name = arguments.command.function.split(".")
    status: int = getattr(__import__(f"runner_resolver.cli.commands.{module}", fromlist=[name]), name)(call)
    return status


def _fail_the_shell(call: Terminal, arguments: CommandLine) -> None:
    """`eval` of no output succeeds, so a failed lookup prints a statement that fails."""
    is_paths = arguments.command is not None and arguments.command.name == "paths"
    is_bare_value = is_paths and (arguments.operands or arguments.has("--to-create"))
    chosen = arguments.format if arguments.format in arguments.formats else arguments.formats[0]
    try:
        if chosen == "shell" and not is_bare_value and not os.isatty(1):
            call.print("false")
    except (ResolverError, OSError):
        pass
