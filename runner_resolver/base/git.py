"""Reads from a git repository, and changes nothing in it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from runner_resolver.base.errors import NoAnswer, UsageError
from runner_resolver.base.process import Missing, TimedOut, run

_SECONDS = 120


def ask(repository: str, *words: str, variables: Mapping[str, str] | None = None) -> bytes | None:
    """Return what a command prints, or None if it fails."""
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    try:
        done = run(["git", "-C", repository, *words], _SECONDS, env=environment)
    except Missing:
        raise NoAnswer("git is not on PATH") from None
    except TimedOut:
        raise NoAnswer(f"git {words[0]} did not end within {_SECONDS} s in {repository}") from None
    return None if done.status else done.stdout


def object_id(repository: str, name: str) -> str | None:
    found = ask(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
    return found.decode().strip() if found else None


def submodules(directory: str, ref: str | None = None) -> dict[str, str] | None:
    """Return the commit of each submodule at a revision, or else in the index. None is no repository."""
    words = ("ls-tree", "-r", "-z", "--end-of-options", ref) if ref else ("ls-files", "--stage", "-z")
    if (listed := ask(directory, *words)) is None:
        return None
    entries = (
        re.match(r"(?s)160000 (?:commit )?(\w+).*?\t(.*)", one) for one in os.fsdecode(listed).split("\0")
    )
    return {found[2]: found[1] for found in entries if found}


def export(directory: str, ref: str, scratch: str) -> str:
    """Write what `directory` held at a revision below `scratch`, and return the folder that has it."""
    if ask(directory, "rev-parse", "--git-dir") is None:
        raise UsageError(f"--since needs a git checkout, and {directory!r} is in none")
    commit = object_id(directory, f"{ref}^{{commit}}")
    if commit is None:
        raise UsageError(f"--since {ref!r} is no revision of this repository; a shallow clone may lack it")
    target = os.path.join(scratch, "checkout")
    os.mkdir(target)
    git_dir = os.fsdecode(ask(directory, "rev-parse", "--absolute-git-dir") or b"").rstrip("\n")
    # An index of our own leaves the user's alone, and ignores a sparse checkout.
    own = {"GIT_DIR": git_dir, "GIT_WORK_TREE": target, "GIT_INDEX_FILE": os.path.join(scratch, "index")}
    tree = object_id(directory, f"{commit}:./")
    read = ("-c", "core.sparseCheckout=false", "read-tree", tree or "")
    if tree and any(
        ask(target, *words, variables=own) is None for words in (read, ("checkout-index", "--all"))
    ):
        raise NoAnswer(f"git cannot write out the files of {ref!r}")
    return target


def merge_base_with_origin(directory: str) -> str:
    """Return the commit at which HEAD left the default branch of `origin`."""
    # Only `git clone` notes which branch that is, and a workflow's checkout is no clone.
    for branch in ("HEAD", "main", "master"):
        if object_id(directory, f"refs/remotes/origin/{branch}"):
            if found := ask(directory, "merge-base", "HEAD", f"refs/remotes/origin/{branch}"):
                return found.decode().strip()
            raise UsageError(f"HEAD shares no commit with origin/{branch}; fetch more, or pass --since REF")
    if not object_id(directory, "HEAD"):
        raise UsageError(f"{directory!r} is in no git checkout with a commit to compare with")
    raise UsageError("the checkout has no branch of origin to compare with; pass --since REF, such as HEAD")
