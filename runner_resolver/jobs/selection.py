"""Which jobs --key, --conc and --cluster stand for."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from runner_resolver.base.errors import NoAnswer, alternatives, nearest


@dataclass(frozen=True)
class Selection:
    """A job must fit one value of each field that has any."""

    keys: tuple[str, ...] = ()
    concurrencies: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.keys or self.concurrencies or self.clusters)

    def __str__(self) -> str:
        given = {"--key": self.keys, "--conc": self.concurrencies, "--cluster": self.clusters}
        return " ".join(f"{flag} {value}" for flag, values in given.items() for value in values)

    def has_key(self, key: str) -> bool:
        return not self.keys or any(_fits(key, pattern) for pattern in self.keys)

    def has_concurrency(self, concurrencies: Iterable[str]) -> bool:
        return not self.concurrencies or any(one in self.concurrencies for one in concurrencies)

    def has_cluster(self, clusters: Iterable[str]) -> bool:
        return not self.clusters or any(one in self.clusters for one in clusters)

    def check(self, keys: Collection[str], clusters: Collection[str]) -> None:
        """Refuse a key or a cluster that is none of these."""
        for pattern in self.keys:
            if not any(_fits(key, pattern) for key in keys):
                found = nearest(pattern, keys, cutoff=0)
                hint = f"; the nearest is {found!r}" if found else ""
                raise NoAnswer(f"--key {pattern!r} matches no config of the master files{hint}")
        for name in self.clusters:
            if name not in clusters:
                raise NoAnswer(f"unknown cluster {name!r} (from --cluster){alternatives(name, clusters)}")


EVERYTHING = Selection()


def _fits(key: str, pattern: str) -> bool:
    return key == pattern or fnmatchcase(key, pattern)
