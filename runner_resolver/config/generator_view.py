"""What InferenceX's sweep generator would misread in a valid config."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

import yaml

from runner_resolver.config.data import Config
from runner_resolver.config.values import Place

_QUOTE = "the sweep generator reads this name as something else than text; put it in quotes"


def misread(config: Config) -> Iterator[tuple[Place, str]]:
    """The generator reads `labels` and `hardware` with PyYAML, which guesses the types of values."""
    try:
        theirs = _as_they_read(config.source)
    except (ValueError, yaml.YAMLError) as error:
        reason = (
            "is not UTF-8" if isinstance(error, UnicodeError) else f"gives: {' '.join(str(error).split())}"
        )
        yield config.place(), f"the sweep generator cannot read this file, which {reason}"
        return
    for label, members in config.labels.items():
        if label not in theirs["labels"]:
            yield config.place("labels", label), _QUOTE
        for index, (member, read) in enumerate(zip(members, theirs["labels"].get(label, members))):
            if member != read:
                yield config.place("labels", label, index), _QUOTE
    for label, hardware in config.hardware().items():
        fields = {"gpus-per-node": hardware.gpus_per_node, "available-cpu-dram-mib": hardware.memory_mib}
        for key, number in fields.items():
            if number is None:
                yield config.place("hardware", label), f"the sweep generator also needs {key!r}"
            elif (read := theirs["hardware"].get(label, fields)[key]) != number:
                yield (
                    config.place("hardware", label, key),
                    f"the sweep generator reads {read!r}; write {number}",
                )


@cache
def _as_they_read(source: bytes) -> Any:
    """Both sides of a change usually have the same config."""
    return yaml.safe_load(source.decode())
