"""A recipe with a `sweep`, of which srtctl makes one job for each combination of the parameters."""

from __future__ import annotations

import math
from typing import Any

from runner_resolver.srt.variants import Recipe


def job_count(recipe: Recipe) -> int:
    return math.prod(map(len, _parameters(recipe).values()))


def first_job(recipe: Recipe) -> Recipe:
    """Return the recipe with each `{name}` replaced by the first value of that parameter."""
    first = {f"{{{name}}}": values[0] for name, values in _parameters(recipe).items()}
    return recipe._replace(data=_filled(recipe.data, first)) if first else recipe


def _parameters(recipe: Recipe) -> dict[Any, list[Any]]:
    sweep = recipe.get("sweep")
    given = sweep.items() if isinstance(sweep, dict) else ()
    return {name: values for name, values in given if isinstance(values, list) and values}


def _filled(data: Any, values: dict[str, Any]) -> Any:
    if isinstance(data, dict):
        return {key: _filled(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [_filled(item, values) for item in data]
    for placeholder, value in values.items() if isinstance(data, str) else ():
        if data == placeholder and isinstance(value, list):
            return value
        data = data.replace(placeholder, str(value))
    return data
