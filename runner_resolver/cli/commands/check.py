"""`check`."""

from __future__ import annotations

import re

from runner_resolver.base import git, rules
from runner_resolver.base.errors import InvalidConfig, InvalidFile
from runner_resolver.base.findings import Finding
from runner_resolver.checks.diff import answers
from runner_resolver.checks.diff.wording import Wording
from runner_resolver.checks.review import report
from runner_resolver.checks.review.review import Review, review
from runner_resolver.checks.sweep import from_top
from runner_resolver.cli.asking import asks_of
from runner_resolver.cli.checkouts import workspace_of
from runner_resolver.cli.invocation import Invocation
from runner_resolver.cli.output import add_to_summary, show
from runner_resolver.cli.selection import selection_of
from runner_resolver.cli.sides import compared, sides_since
from runner_resolver.cli.storage_options import recent_inventories

_PLACE = re.compile(r"(.*?)(?::(\d+))?(?::\d+)?: (.*)")


def check(call: Invocation) -> int:
    arguments, workspace = call.arguments, workspace_of(call)
    since = arguments.get("--since")
    try:
        found = _review(call, git.merge_base_with_origin(workspace) if since is None else since)
    except InvalidConfig as error:
        found = Review.of_unusable_file(list(map(_invalid, from_top(workspace, str(error)).split("\n"))))
    except InvalidFile as error:
        path = from_top(workspace, error.path)
        if path == error.path:  # It is no file of the change, but one that an option names.
            raise
        found = Review.of_unusable_file([rules.UNREADABLE.found(error.problem, path, error.line)])

    if arguments.format == "json":
        call.print_json(report.as_json(found))
        return int(not found.ok)
    # They say how the comparison was made, so they belong on the reviewer's page.
    found = found._replace(notes=call.warnings.copy())
    call.warnings.clear()
    is_whole = arguments.has("--verbose")
    screen, details = report.screen(found, Wording(is_whole)), report.details(found, Wording(is_whole))
    if arguments.format == "github":
        add_to_summary(call, [*screen, *details])
        screen = report.screen(found, Wording(is_whole), is_annotated=True)
    show(call, [*screen, *details] if is_whole or arguments.format == "markdown" else screen)
    return int(not found.ok)


def _review(call: Invocation, base: str) -> Review:
    inventories, selection = recent_inventories(call), selection_of(call)
    with sides_since(call, base, may_lend_config=True) as sides, call.progress("checking") as update:
        asks = asks_of(call, inventories, update)
        sides.old.disks = sides.new.disks = {name: one.probe_or_empty for name, one in inventories.items()}
        old, new, comparison = compared(call, sides, selection, ignores_comments=True)
        changes = [] if selection else answers.differences(sides.old.config, sides.new.config, update)
        return review(old, new, comparison, changes, asks, call.arguments.has)


def _invalid(problem: str) -> Finding:
    """Each line of the message begins with its place."""
    found = _PLACE.fullmatch(problem)
    if not found:
        return rules.INVALID_CONFIG.found(problem)
    return rules.INVALID_CONFIG.found(found[3], found[1], int(found[2]) if found[2] else None)
