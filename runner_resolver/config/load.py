"""Finds the config. Only one that equals the archive's own, byte for byte, skips validation."""

from __future__ import annotations

import marshal
import os

from runner_resolver.base.errors import InvalidConfig, InvalidFile
from runner_resolver.base.files import may_exist, read_bytes
from runner_resolver.config.data import Config
from runner_resolver.config.values import KeyPath, unpacked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

BUILT_IN = "built-in runners.yaml"
IN_CHECKOUT = "configs/runners.yaml"
# How the lines begin in the file that InferenceX's sweep generator had before the resolver came.
_OF_THE_GENERATOR = (b"labels:", b"hardware:", b" ", b"#", b"-")
_ALWAYS_READ = ("labels", "runner-prefixes", "frameworks", "recipes")


class Installation:
    """The running program: its path, and for an archive its zip file and the config compiled into it."""

    def __init__(self, executable: str, archive: str | None = None, compiled: bytes | None = None) -> None:
        self.executable = executable
        self.archive = archive
        self.compiled = compiled


def compile_config(config: Config) -> bytes:
    """Return the form in which an archive holds its config."""
    # Version 2 shares no objects, so equal data gives equal bytes, and every Python reads it.
    lines = [config.lines().get(keys, 1) for keys in _key_paths(config.data)]
    data = {name: one if name in _ALWAYS_READ else _packed(one) for name, one in config.data.items()}
    return marshal.dumps((config.source, data, marshal.dumps(lines, 2)), 2)


def _packed(section: dict[str, Any]) -> dict[str, bytes]:
    """A lookup unpacks the entries of its own cluster alone."""
    return {label: marshal.dumps(unpacked(entry), 2) for label, entry in section.items()}


def _built_in(compiled: tuple[bytes, Any, bytes], origin: str) -> Config:
    source, data, packed = compiled
    lines: dict[KeyPath, int] = {}

    def all_lines() -> dict[KeyPath, int]:  # A lookup needs no line.
        if not lines:
            lines.update(dict(zip(_key_paths(data), marshal.loads(packed))))
        return lines

    return Config(data, source, origin, all_lines)


def _key_paths(data: object, keys: KeyPath = ()) -> Iterator[KeyPath]:
    yield keys
    if isinstance(data, (dict, list)):
        for key, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _key_paths(unpacked(child), (*keys, key))


def config_in(checkout: str) -> str | None:
    """Return a checkout's config, unless it has none or has not begun to use the resolver."""
    path = os.path.normpath(os.path.join(checkout, IN_CHECKOUT))
    if not may_exist(path):
        return None
    is_used = may_exist(os.path.join(checkout, "runners/runner_model_utils.sh"))
    return path if is_used or not _has_only_labels_and_hardware(path) else None


def _has_only_labels_and_hardware(path: str) -> bool:
    """Parsing the file would take ten times as long as the lookup that asks."""
    try:
        lines = read_bytes(path).splitlines()
    except InvalidFile:
        return False
    return bool(lines) and all(line.startswith(_OF_THE_GENERATOR) for line in lines if line)


def load_config(path: str | None, installation: Installation, set_by: str = "") -> Config:
    """Load `path`, else configs/runners.yaml beside the executable, else the built-in copy."""
    path = path or _beside(installation.executable)
    built_in = marshal.loads(installation.compiled) if installation.compiled else None
    if path is None and built_in:
        return _built_in(built_in, BUILT_IN)
    try:
        # A wheel has no compiled config, but a plain copy in this package.
        source = read_bytes(path or os.path.join(os.path.dirname(__file__), "runners.yaml"))
    except InvalidFile as error:
        raise InvalidConfig(f"{error} (named by {set_by})" if set_by else str(error)) from None
    if built_in and source == built_in[0]:
        return _built_in(built_in, path or BUILT_IN)

    from runner_resolver.config.validate import validate

    return validate(source, path or BUILT_IN)


def _beside(executable: str) -> str | None:
    for program in (os.path.abspath(executable), os.path.realpath(executable)):
        path = os.path.join(os.path.dirname(program), IN_CHECKOUT)
        if may_exist(path):  # In doubt it counts: the built-in copy could be stale.
            return path
    return None
