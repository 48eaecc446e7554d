"""Writes a lookup's variables for a shell, for $GITHUB_ENV or as JSON."""

from __future__ import annotations

from runner_resolver.lookup.job import ANSWERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.cli.invocation import Invocation
    from runner_resolver.lookup.site import Exports, Site

_PLAIN = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"


def quote(text: str) -> str:
    """Quote for any POSIX shell, as shlex does; shlex itself would import `re`."""
    return text if text and not text.strip(_PLAIN) else "'" + text.replace("'", "'\\''") + "'"


def print_exports(call: Invocation, site: Site, exports: Exports) -> int:
    """A variable without a value is cleared, so that none survives from an earlier lookup."""
    if call.arguments.format != "json":
        exports = exports | _marks(site, exports)
    values = {name: value for name, value in exports.items() if value is not None}
    cleared = [name for name in exports if name not in values]
    if call.arguments.format == "json":
        call.print_json(values)
    elif call.arguments.format == "github-env":
        stale = {name: "" for name in cleared if call.environment.get(name)}
        lines = [_github_line(name, value) for name, value in {**values, **stale}.items()]
        call.print_verbatim("\n".join(lines) + "\n")
    else:
        lines = [f"export {name}={quote(value)}" for name, value in values.items()]
        lines += [f"unset {' '.join(cleared)}"] if cleared else []
        call.print_verbatim("\n".join(lines) + "\n")
    return 0


def _marks(site: Site, exports: Exports) -> Exports:
    """Mark each answer that a later lookup in the same shell could take for the operator's own."""
    facts = site.facts
    # The next lookup may be for another cluster, whose overrides this one does not read.
    overrides = {
        *("MODEL_PATH", "SLURM_PARTITION", "SLURM_ACCOUNT", *facts.environment),
        *(one.override.variable for each in facts.directories.values() for one in each if one.override),
    }
    return {
        ANSWERED + name: None if value == site.job.given(name) else value
        for name, value in exports.items()
        if name in overrides and value is not None
    }


def _github_line(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}"
    delimiter = "EOF"
    while delimiter in value:
        delimiter += "_"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}"
