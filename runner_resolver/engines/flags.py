"""Judges a flag as argparse would, with the flags that a source declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from runner_resolver.base.errors import first_few


class Flag(NamedTuple):
    """Without `choices` it takes any value. With a `refusal` it is declared only to say that."""

    choices: Sequence[str] = ()
    refusal: str = ""
    # The parser may lack it, as the --no- form of a flag whose type is unknown.
    is_guess: bool = False


class Parser(NamedTuple):
    """`added_choices` are values that it adds to some flag of another parser."""

    flags: Mapping[str, Flag]
    added_choices: Sequence[str] = ()

    def matches(self, name: str) -> list[str]:
        """Return the flags that a name may stand for, since a unique start of one is enough."""
        if name in self.flags:
            return [name]
        longer = [flag for flag in self.flags if flag.startswith(name)]
        return [flag for flag in longer if not self.flags[flag].is_guess] or longer[:1]


class Objection(NamedTuple):
    """`text` goes on from the engine's name. `value` is given if the flag itself is right."""

    text: str
    value: str = ""
    is_unknown: bool = False


def objection(parsers: Sequence[Parser], name: str, values: Sequence[str]) -> Objection | None:
    """Say why none of a program's parsers takes a flag. The last is the engine's."""
    added = [value for parser in parsers for value in parser.added_choices]
    found = [_of_one(parser, name, [one for one in values if one not in added]) for parser in parsers]
    if None in found:
        return None
    return next((one for one in reversed(found) if one and not one.is_unknown), found[-1])


def _of_one(parser: Parser, name: str, values: Sequence[str]) -> Objection | None:
    matches = parser.matches(name)
    if not matches:
        return Objection(f"has no flag {name}", is_unknown=True)
    if matches[1:]:
        return Objection(f"has no flag {name}, and cannot choose among {first_few(sorted(matches), 4)}")
    flag = parser.flags[matches[0]]
    if flag.refusal:
        return Objection(f"refuses {name}: {flag.refusal}")
    for value in values:
        if flag.choices and value not in flag.choices:
            return Objection(f"takes no {name} {value}, but only {', '.join(flag.choices)}", value)
    return None
