"""Writes a lookup's variables for a shell, for $GITHUB_ENV or as JSON."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner_resolver.cli.invocation import Invocation
    from runner_resolver.lookup.site import Exports

_PLAIN = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"


def quote(text: str) -> str:
    """Quote for any POSIX shell, as shlex does; shlex itself would import `re`."""
    return text if text and not text.strip(_PLAIN) else "'" + text.replace("'", "'\\''") + "'"


def print_exports(call: Invocation, exports: Exports) -> int:
    """A variable without a value is cleared, so that none survives from an earlier lookup."""
    values = {name: value for name, value in exports.items() if value is not None}
    cleared = [name for name in exports if name not in values]
    if call.arguments.format == "json":
        call.print_json(values)
    elif call.arguments.format == "github-env":
        stale = {name: "" for name in cleared if call.environment.get(name)}
        call.print("\n".join(_github_line(name, value) for name, value in {**values, **stale}.items()))
    else:
        lines = [f"export {name}={quote(value)}" for name, value in values.items()]
        call.print("\n".join([*lines, f"unset {' '.join(cleared)}"] if cleared else lines))
    return 0


def _github_line(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}"
    delimiter = "EOF"
    while delimiter in value:
        delimiter += "_"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}"
