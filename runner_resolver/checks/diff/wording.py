"""The differences between two plans, in a reviewer's words."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence

from runner_resolver.base.batches import grouped
from runner_resolver.base.errors import first_few
from runner_resolver.base.page import Code
from runner_resolver.checks.diff.comparison import Outcome, values_of
from runner_resolver.checks.diff.plans import (
    CODE,
    CONTENT,
    EXPORTER,
    FILE_OF,
    LAUNCH,
    NOT_PLANNED,
    OF_MASTER,
    POWER,
    RECIPE,
    REFUSED,
    STEP,
    TEXT,
    VARIABLE,
    Difference,
)
from runner_resolver.jobs.row_keys import KEYS, ROLES

# One line, in the pieces of base/page.py.
Phrase = tuple[str, ...]

# The facts that tell most about a job which has no earlier plan to be compared with.
IN_SHORT = ("checkpoint", "image", "script", "recipe", "srt-slurm")
# The library's own functions have this in their names.
_OF_LIBRARY = "::"
_MAIN = (LAUNCH, POWER, *IN_SHORT)
# What comes and goes with power.
_OF_POWER = re.compile(
    rf"{EXPORTER}$|^{VARIABLE}\w*(POWER|DCGM)|^srtslurm.yaml's containers\.|^{RECIPE}telemetry\."
)
_ROW = "row"
_KEY_OF_VARIABLE = {
    **{key.variable: key.name for key in KEYS if key.variable and not key.is_detail},
    **{
        f"{role.upper()}_{key.in_role}": f"{role}.{key.name}" for role in ROLES for key in KEYS if key.in_role
    },
}


def essential(differences: list[Difference]) -> list[Difference]:
    """Leave out what only carries another difference into effect."""
    names = {one.name for one in differences}
    of_master = [one for one in differences if one.name.startswith(OF_MASTER)]
    no_steps = [one for one in differences if not one.name.startswith(STEP)]

    def follows(one: Difference) -> bool:
        if POWER in names and _OF_POWER.search(one.name):
            return True
        if one.name.startswith(STEP):
            return _is_effect(one, no_steps) or bool(no_steps and _OF_LIBRARY in one.name)
        if one.name.startswith(VARIABLE):
            return _is_effect(one, of_master)
        return one.name.startswith(FILE_OF) and one.name.removeprefix(FILE_OF) in names

    return [one for one in differences if not follows(one)]


def _is_effect(difference: Difference, causes: list[Difference]) -> bool:
    """Say whether the old value becomes the new one once the causes' values in it are replaced."""
    changed = {old: new for _, old, new in causes if old and new}
    if not (changed and difference.old):
        return False
    pattern = "|".join(map(re.escape, sorted(changed, key=len, reverse=True)))
    return re.sub(pattern, lambda found: changed[found[0]], difference.old) == difference.new


class Wording:
    """Unless it `is_whole`, a long list or value is cut short."""

    def __init__(self, is_whole: bool) -> None:
        self.is_whole = is_whole

    def most(self, usual: int) -> int:
        return sys.maxsize if self.is_whole else usual

    def names(self, names: Sequence[str], most: int = 3) -> str:
        return first_few(names, self.most(most))

    def values(self, values: Sequence[str], most: int = 3) -> Phrase:
        return self.joined([(self._value(value),) for value in values], most)

    def joined(self, phrases: Sequence[Phrase], most: int, glue: str = ", ") -> Phrase:
        shown = phrases[: self.most(most)]
        pieces = [piece for phrase in shown for piece in (glue, *phrase)][1:]
        more = [f" and {len(phrases) - len(shown)} more"] if len(shown) < len(phrases) else []
        return *pieces, *more

    def phrases(self, differences: Sequence[Difference]) -> list[Phrase]:
        """The differences may be those of many jobs, in which one fact changes in several ways."""
        by_name = grouped((one.name, one) for one in dict.fromkeys(differences))
        kinds = grouped((_kind(name), name) for name in sorted(by_name, key=lambda one: one not in _MAIN))
        found: list[Phrase] = []
        for kind, names in kinds.items():
            bare = [name.removeprefix(kind) for name in names]
            if kind == CONTENT:
                found += self._files([by_name[name][0] for name in names])
            elif kind == TEXT:
                found.append((*self.values(bare), " changed, to unknown effect"))
            elif kind == RECIPE and len(names) > self.most(3):
                keys = list(dict.fromkeys(map(_end_of_key, bare)))
                found.append((f"{len(names)} keys of the recipe change: ", *self.values(keys, 4)))
            elif kind == _ROW and len(names) > self.most(2):
                each = [phrase for name in names for phrase in self._of_fact(by_name[name])]
                found.append(("in its rows: ", *self.joined(each, 4, "; ")))
            elif kind == STEP and len(names) > self.most(3):
                found.append((f"{len(names)} commands change: ", *self.values(bare, 4)))
            else:
                found += [phrase for name in names for phrase in self._of_fact(by_name[name])]
        return found

    def in_short(self, outcomes: list[Outcome], names: Sequence[str] = IN_SHORT) -> list[Phrase]:
        """Return the main values of these jobs' plans."""
        found = values_of(names, outcomes)
        return [
            (f"{name} ", *self.values(values, 1 if name == "recipe" else 3)) for name, values in found.items()
        ]

    def _of_fact(self, ways: list[Difference]) -> list[Phrase]:
        name = ways[0].name
        if name == LAUNCH:
            return [(_launch(one),) for one in ways]
        if name == "recipe" and not self.is_whole:
            ways = list(map(_without_shared_folder, ways))
        others = f", and in {len(ways) - 1} more ways" if len(ways) > self.most(2) else ""
        return [
            (f"{_plain(name)} ", self._value(old), " -> ", self._value(new), others)
            for _, old, new in (ways[:1] if others else ways)
        ]

    def _files(self, edits: list[Difference]) -> Iterator[Phrase]:
        fates = grouped((_fate(one), one.name.removeprefix(CONTENT)) for one in edits)
        return ((*self.values(names), f" {fate}") for fate, names in fates.items())

    def _value(self, value: str | None) -> str:
        if value is None:
            return "(none)"
        longest = self.most(300)
        return Code(f"{value[:longest]}..." if len(value) > longest else value or '""')


def _plain(name: str) -> str:
    """Call a row's value by its key in the master file, and a step of the library by what it does."""
    if name.startswith(OF_MASTER):
        bare = name.partition(" ")[2]
        return _KEY_OF_VARIABLE.get(bare, bare)
    if name.startswith(STEP) and _OF_LIBRARY in name:
        return STEP + name.partition(_OF_LIBRARY)[2].replace("_", " ")
    return name


def _end_of_key(key: str) -> str:
    """The name of a flag or a variable says enough, but a plain word needs the key above it."""
    parts = key.split(".")
    return ".".join(parts[-2:]) if parts[-1].isalpha() and parts[-1].islower() else parts[-1]


def _without_shared_folder(difference: Difference) -> Difference:
    name, old, new = difference
    if old and new and os.path.dirname(old) == os.path.dirname(new):
        return Difference(name, os.path.basename(old), os.path.basename(new))
    return difference


def _kind(name: str) -> str:
    if name.startswith(OF_MASTER):
        return _ROW
    return next((kind for kind in (CONTENT, TEXT, RECIPE, STEP, CODE) if name.startswith(kind)), "")


def _fate(edit: Difference) -> str:
    return "added" if edit.old is None else "removed" if edit.new is None else "changed"


def _launch(difference: Difference) -> str:
    _, old, new = difference
    if new is None:
        return "removed from the sweep"
    if new.startswith(REFUSED):
        return f"new in the sweep, but {new}" if old is None else f"now {new}"
    if old is None:
        return "new in the sweep"
    return f"now {new}" if new.startswith(NOT_PLANNED) else "no longer refused"
