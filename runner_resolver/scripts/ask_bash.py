"""Asks `bash -n` whether a text is valid. It runs none of it."""

from __future__ import annotations

import os
import re
from functools import cache

from runner_resolver.base import process
from runner_resolver.scripts.tree import Problem

_SECONDS = 60
_COMPLAINT = re.compile(r"(?:bash: )?(?:line (\d+): )?(.+)")


@cache
def complaint(text: str, has_extglob: bool = False) -> Problem | None:
    """Return Bash's first complaint. Its line is 0 if it names none.

    `has_extglob` says that another file may turn that option on, since `shopt` does not run with -n.
    """
    options = ["-O", "extglob"] if has_extglob or "extglob" in text else []
    done = run(["bash", *options, "-n"], _SECONDS, text)
    # After some complaints, such as of a bad `[[`, the status is still 0.
    found = _COMPLAINT.match(os.fsdecode(done.stderr))
    return Problem(int(found[1] or 0), found[2]) if found else None


def run(words: list[str], seconds: float, text: str = "", cwd: str | None = None) -> process.Done:
    """Run a checker with only PATH of the environment, so that no setting or language of the user counts."""
    path = {"PATH": os.environ.get("PATH", os.defpath)}
    return process.run(words, seconds, env=path, cwd=cwd, stdin=os.fsencode(text))
