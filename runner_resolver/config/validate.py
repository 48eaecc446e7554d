"""From the bytes of a runners.yaml to a Config, or to all of its errors."""

from __future__ import annotations

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.files import decode_yaml
from runner_resolver.config import reader, rules
from runner_resolver.config.data import Config
from runner_resolver.config.problems import Problems
from runner_resolver.config.schema import SCHEMA


def validate(source: bytes, origin: str) -> Config:
    """Raise InvalidConfig, with a `FILE:LINE:COLUMN: key.path: problem` line for each error."""
    problems = Problems(origin)
    root = None
    try:
        root = reader.read(decode_yaml(source, origin), problems)
    except InvalidFile as error:
        problems.add((), error.problem, (error.line or 1, 1))
    data = SCHEMA.check(root, (), problems) if root else None
    lines = {where: line for where, (line, _) in problems.positions.items()}
    config = Config(data, source, origin, lambda: lines)
    rules.check(config, problems)
    problems.raise_if_any()
    return config
