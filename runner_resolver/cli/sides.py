"""The two checkouts that `diff` and `check` compare. Each has its own config and launchers."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from runner_resolver.base import git
from runner_resolver.base.errors import InvalidConfig, NoAnswer, UsageError
from runner_resolver.base.files import may_exist
from runner_resolver.checks.diff.comparison import Comparison, compare
from runner_resolver.checks.diff.launches import plan_both
from runner_resolver.checks.sweep import Sweep
from runner_resolver.cli.checkouts import checkout_at, launchers_in, workspace_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.config.data import Config
from runner_resolver.config.load import IN_CHECKOUT
from runner_resolver.config.validate import validate
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.jobs.selection import Selection
from runner_resolver.plan.launchers import has_library, protocol_of
from runner_resolver.plan.wire import PROTOCOL

_NO_CONFIG = b"labels:\n  none:\n    - none\n"
_LIBRARY, _LOOKUP_HELPER = "runners/lib", "runner_model_utils.sh"
_OF_THE_SWEEP = {"labels", "hardware"}


class Sides(NamedTuple):
    """`unread` are the folders that differ and that no comparison looks into, such as submodules."""

    old: Checkout
    new: Checkout
    unread: list[str]


@contextmanager
def sides_since(call: Invocation, ref: str, may_lend_config: bool = False) -> Iterator[Sides]:
    """Compare the workspace with a revision, whose files exist only within this context.

    A change that adds or mends the config must not fail for that. The revision then has no jobs, or with
    `may_lend_config` it has the new config, so that its other faults are not taken for new.
    """
    workspace = workspace_of(call)
    new = config_of(call, workspace)
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        folder = git.export(workspace, ref, scratch)
        unread = _moved(git.submodules(workspace, ref), git.submodules(workspace))
        path = os.path.join(folder, IN_CHECKOUT)
        try:
            old = _completed(call, folder, call.named_config(path), new)
        except InvalidConfig as error:
            why = str(error).split("\n")[0].replace(f"{folder}/", f"{ref}:")
            instead = "the new one stands in for it" if may_lend_config else "every job counts as new"
            call.warnings.append(f"the old config cannot be used, so {instead}: {why}")
            old = new if may_lend_config else validate(_NO_CONFIG, path)
            unread += [IN_CHECKOUT] if may_lend_config else []
        if _is_upgrade(folder, workspace):
            unread.append(_lend_library(call, workspace, folder))
        yield Sides(_checkout(call, folder, old), _checkout(call, workspace, new), unread)


@contextmanager
def sides_in(call: Invocation, old_folder: str, new_folder: str) -> Iterator[Sides]:
    folders = old_folder, new_folder
    unread = _moved(*(git.submodules(one) if may_exist(f"{one}/.git") else None for one in folders))
    with tempfile.TemporaryDirectory(prefix="resolver-") as scratch:
        if _is_upgrade(*folders):
            copy = os.path.join(scratch, "checkout")
            old_folder = shutil.copytree(old_folder, copy, symlinks=True)
            unread.append(_lend_library(call, new_folder, copy))
        old, new = config_of(call, old_folder), config_of(call, new_folder)
        old = _completed(call, old_folder, old, new)
        yield Sides(_checkout(call, old_folder, old), _checkout(call, new_folder, new), unread)


def compared(
    call: Invocation, sides: Sides, selection: Selection, ignores_comments: bool = False
) -> tuple[Sweep, Sweep, Comparison]:
    with call.progress("planning") as update:
        old, new = plan_both(sides.old, sides.new, selection, update, call.warnings.append)
    found = compare(old, new, ignores_comments)
    return old, new, found._replace(untied=sorted([*found.untied, *sides.unread]))


def config_of(call: Invocation, folder: str) -> Config:
    if call.arguments.has("--config"):
        raise UsageError(f"each checkout is compared with its own {IN_CHECKOUT}, so leave --config out")
    path = os.path.abspath(os.path.join(folder, IN_CHECKOUT))
    if not may_exist(path):
        raise UsageError(f"{folder!r} is not the top of a checkout: it has no {IN_CHECKOUT}")
    return call.named_config(path)


def _checkout(call: Invocation, folder: str, config: Config) -> Checkout:
    """With absolute paths, the top of a checkout can be told in any message, and taken out."""
    top = os.path.abspath(folder)
    return checkout_at(call, top, config, launchers_in(top))


def _is_upgrade(old_folder: str, new_folder: str) -> bool:
    """Say whether the old library gave plans, but only to the archive of its own release."""
    old, new = (protocol_of(launchers_in(folder)) for folder in (old_folder, new_folder))
    return new == PROTOCOL and old not in (None, PROTOCOL)


def _lend_library(call: Invocation, new_folder: str, old_copy: str) -> str:
    """Give the old launchers the new library, and return the folder that is then no longer compared."""
    call.warnings.append(
        "the old library is of another release, so its launchers are planned with the new one"
    )
    old, new = (os.path.join(folder, _LIBRARY) for folder in (old_copy, new_folder))
    if os.path.islink(old) or os.path.islink(os.path.dirname(old)):  # It may lead out of the copy.
        raise NoAnswer(
            f"the old {_LIBRARY} is of another release and behind a link, so it cannot be replaced"
        )
    shutil.rmtree(old)
    shutil.copytree(new, old)
    helper = os.path.join(os.path.dirname(old), _LOOKUP_HELPER)
    with suppress(FileNotFoundError):
        os.remove(helper)
        shutil.copy(os.path.join(os.path.dirname(new), _LOOKUP_HELPER), helper)
    return _LIBRARY


def _completed(call: Invocation, folder: str, old: Config, new: Config) -> Config:
    """Before the resolver came, the launchers held these facts themselves. Writing them down moves no job."""
    is_before = old.data.keys() <= _OF_THE_SWEEP and not has_library(launchers_in(folder))
    added = {name: section for name, section in new.data.items() if name not in _OF_THE_SWEEP}
    if not (is_before and added):
        return old
    call.warnings.append("the old config has only labels and hardware, so no other section is compared")
    return Config({**old.data, **added}, old.source, old.origin, lambda: {**new.lines(), **old.lines()})


def _moved(old: dict[str, str] | None, new: dict[str, str] | None) -> list[str]:
    """Return the submodules whose commit differs, where git knows both sides."""
    if old is None or new is None:
        return []
    return [name for name in old | new if old.get(name) != new.get(name)]
