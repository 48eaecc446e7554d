"""Text that holds references such as ${squash-dir}, and the rule for paths that get mounted."""

from __future__ import annotations

# The references in upper case. Those in lower case are the cluster's directories and named values.
JOB_REFERENCES = (
    *("MODEL", "MODEL_BASENAME", "MODEL_PREFIX", "PRECISION", "IMAGE", "PYXIS_IMAGE"),
    *("USER", "HOME", "GITHUB_WORKSPACE", "CLUSTER"),
)
ABSOLUTE_REFERENCES = ("HOME", "GITHUB_WORKSPACE")
_UNMOUNTABLE = frozenset(" ,:'\"\\`$")


def split_references(template: str) -> list[str]:
    """Split `a${b}c` into ["a", "b", "c"]: the names of references are at the odd indices."""
    first, *rest = template.split("${")
    parts = [first]
    for piece in rest:
        name, _, text = piece.partition("}")
        parts += [name, text]
    return parts


def references(template: str) -> list[str]:
    return split_references(template)[1::2]


def mount_problem(path: str) -> str | None:
    """Say why a path cannot be mounted: pyxis splits on commas and colons, and quotes nothing."""
    if path.isprintable() and _UNMOUNTABLE.isdisjoint(path):
        return None
    char = next(char for char in path if char in _UNMOUNTABLE or not char.isprintable())
    return f"{path!r} will be mounted, and pyxis cannot escape the {char!r} in it"
