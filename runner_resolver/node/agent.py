"""The far end of a call: runs one function, and reports on stdout.

A compute node may not see the archive, so it is sent the source of this module, of the function's, and of
what those import with `from runner_resolver.MODULE import`. None of them may import a library, and all must
run on Python 3.8, which is the `python3` of Ubuntu 20.04.
"""

from __future__ import annotations

import json
import os
import signal
from functools import partial
from importlib import import_module
from typing import Any

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.isolate import Crash, as_they_end
from runner_resolver.base.process import STOPPING, raise_on_first

MARK = "resolver-event:"


def tell(**event: object) -> None:
    """Report to the caller. Any event also shows that the work has not hung."""
    with open(1, "w", closefd=False) as stdout:
        print(MARK + json.dumps(event), file=stdout)


def serve(name: str, arguments: list[Any]) -> None:
    raise_on_first((*STOPPING, signal.SIGUSR1), lambda number: SystemExit(128 + number))
    tell(started=True)
    tell(**_outcome(_function(name), arguments))
    os._exit(0)  # Without waiting for a thread that is stuck on a dead mount.


def isolated(calls: list[list[Any]], timeout: float) -> list[dict[str, Any] | None]:
    """Make each call in a process of its own. One that does not return in time gives None."""
    tasks = [partial(_outcome, _function(name), arguments) for name, *arguments in calls]
    outcomes: list[dict[str, Any] | None] = [None] * len(calls)
    for index, outcome in as_they_end(tasks, timeout):
        outcomes[index] = {"failure": str(outcome)} if isinstance(outcome, Crash) else outcome
        tell()
    return outcomes


def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(module), function)


def _outcome(function: Any, arguments: list[Any]) -> dict[str, Any]:
    try:
        # Through JSON, which makes the named tuples that `marshal` would refuse into lists.
        return {"result": json.loads(json.dumps(function(*arguments)))}
    except ResolverError as error:
        return {"failure": str(error)}
    except OSError as error:
        return {"failure": f"{error.filename}: {error.strerror}" if error.filename else str(error)}
    except Exception as error:
        return {"failure": f"internal error: {error!r}"}
