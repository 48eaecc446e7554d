"""Which findings two checkouts share: by what they are about and by their values, never by their lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable

from runner_resolver.base.findings import Finding
from runner_resolver.checks.sweep import Sweep


class SideFindings:
    """The findings of one checkout, with paths as they are from its top."""

    def __init__(self, sweep: Sweep, findings: Iterable[Finding]) -> None:
        self._sweep = sweep
        self.findings = [self._from_top(one) for one in dict.fromkeys(findings)]

    def lacking_in(self, other: SideFindings) -> list[Finding]:
        """Return the findings that the other side does not have, or has less often."""
        theirs = Counter(identity for one in other.findings for identity in other._identities(one))
        known = {other._sweep.comparable(one.message) for one in other.findings}
        # Of several that are alike, one with a message that the other side has is matched first.
        in_turn = sorted(self.findings, key=lambda one: self._sweep.comparable(one.message) not in known)
        lacking = set()
        for finding in in_turn:
            for identity in self._identities(finding):
                theirs[identity] -= 1
                if theirs[identity] < 0:
                    lacking.add(finding)
        return [one for one in self.findings if one in lacking]

    def _identities(self, finding: Finding) -> set[Hashable]:
        """A warning that has become an error is new."""
        return {(finding.severity, *map(self._sweep.comparable, one)) for one in finding.identities()}

    def _from_top(self, finding: Finding) -> Finding:
        path, subject, message = map(self._sweep.relative, (finding.path, finding.subject, finding.message))
        return finding._replace(path=path, subject=subject, message=message)
