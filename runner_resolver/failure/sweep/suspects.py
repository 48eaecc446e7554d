"""Which nodes the failures of a sweep gather on, and which jobs another try could save."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import comb

from runner_resolver.base.batches import grouped
from runner_resolver.failure.causes import CRASH
from runner_resolver.failure.sweep.attempt import PASSED, Attempt

# A cluster, and a node of it.
Node = tuple[str, str]

# These never count against a node: they come from outside, or the job's own words were refused.
_OF_NO_NODE = (
    "cancelled",
    "preempted",
    "refused",
    "bad-setting",
    "hub-refusal",
    "registry-refusal",
    "slurm-refusal",
)
# How often a sweep of healthy nodes may give a suspect by chance.
_BY_CHANCE = 0.05


def by_node(jobs: Iterable[Attempt]) -> dict[Node, list[Attempt]]:
    return grouped(((job.cluster, node), job) for job in jobs for node in job.nodes)


class Suspects:
    """The suspect `nodes`. `inseparable` ones only ever failed together, so that any of them may be bad."""

    def __init__(self, jobs: list[Attempt]) -> None:
        passed = [job for job in jobs if job.outcome == PASSED and job.nodes]
        self._passed_on = by_node(passed)
        self._passed_of_kind = Counter(job.kind for job in passed)
        self._highest = {
            job.setup: job.concurrency for job in sorted(passed, key=lambda one: one.concurrency)
        }
        self._node_count = len(by_node(jobs))
        self.nodes: list[Node] = []
        self.inseparable: list[list[Node]] = []

        failed = [job for job in jobs if job.cause]
        alike = grouped(((job.setup, job.group), job) for job in failed).values()
        self._of_setup = {job for same in alike if self._follows_setup(same) for job in same}
        open_cases = [job for job in failed if job.nodes and job not in self._of_setup]
        left = list(filter(self._counts, open_cases))
        explained: set[Attempt] = set()
        # A bad node's failures are taken away, and with them the case against the nodes that shared its jobs.
        while found := self._likeliest(left):
            if len(found) > 1:
                self.inseparable.append(found)
            else:
                self.nodes += found
            # A node that brings about a failure also explains those of that group that did not count.
            groups = {job.group for job in left if found[0] in _blamed(job)}
            explained.update(job for job in open_cases if job.group in groups and found[0] in _blamed(job))
            left = [job for job in left if job not in explained]
        # A fault that mostly strikes elsewhere would strike there again.
        here, elsewhere = (Counter(job.group for job in some) for some in (explained, left))
        saved = {
            job for job in explained if job.setup in self._highest or here[job.group] > elsewhere[job.group]
        }
        self.rerun = [job for job in failed if job in saved or self._is_transient(job)]

    def _follows_setup(self, same: list[Attempt]) -> bool:
        """A setup that fails in one way wherever it runs, and never passes, is itself at fault."""
        places = [set(job.nodes) for job in same if job.nodes]
        return bool(places) and same[0].setup not in self._highest and not set.intersection(*places)

    def _has_passed(self, job: Attempt) -> bool:
        """Say whether its setup has passed under at least its load."""
        return self._highest.get(job.setup, -1) >= job.concurrency

    def _counts(self, job: Attempt) -> bool:
        """A bad node can bring about most failures. Where the config is the usual reason, ask for proof."""
        assert job.cause
        if job.cause.name in _OF_NO_NODE:
            return False
        return job.cause.retry != "no" or job.cause.name == CRASH.name or self._has_passed(job)

    def _is_transient(self, job: Attempt) -> bool:
        assert job.cause
        if job.cause.node and job in self._of_setup:  # Its log blames whichever node it runs on.
            return False
        return job.cause.retry == "yes" or (job.cause.retry == "maybe" and self._has_passed(job))

    def _likeliest(self, failed: list[Attempt]) -> list[Node]:
        # How often each fault strikes on nodes that are known to work.
        usual = {job for job in failed if all(node in self._passed_on for node in _blamed(job))}
        of_group = Counter(job.group for job in usual)
        against, chances = grouped((node, job) for job in failed for node in _blamed(job)), {}
        for node, here in against.items():
            elsewhere = sum(of_group[group] for group in {job.group for job in here})
            if (chance := self._chance(node, here, elsewhere - len(usual.intersection(here)))) is not None:
                chances[node] = chance
        best = min(chances, key=chances.__getitem__, default=None)
        return [
            node
            for node in chances
            if best and (chances[node], against[node]) == (chances[best], against[best])
        ]

    def _chance(self, node: Node, here: list[Attempt], failed_elsewhere: int) -> float | None:
        """Return how likely so many failures are on a healthy node (Fisher's test), if that is unlikely."""
        kinds = {job.kind for job in here}
        failed, passed = len(here), sum(job.kind in kinds for job in self._passed_on.get(node, ()))
        all_failed, all_passed = failed + failed_elsewhere, sum(self._passed_of_kind[kind] for kind in kinds)
        # One setup that ran nowhere else tells nothing about the node, unless the logs blame that.
        is_telling = len({job.setup for job in here}) > 1 or any(
            job.setup in self._highest or (job.cause and job.cause.node) for job in here
        )
        if failed < 2 or all_passed == passed or not is_telling:
            return None
        ran = failed + passed
        ways = sum(comb(all_failed, some) * comb(all_passed, ran - some) for some in range(failed, ran + 1))
        chance = ways / comb(all_failed + all_passed, ran)
        # A small sweep proves little, so less is asked if nothing passed there and nothing failed elsewhere.
        is_clear = (
            not (node in self._passed_on or failed_elsewhere) and len({job.group for job in here}) < failed
        )
        return chance if chance <= (2 * _BY_CHANCE if is_clear else _BY_CHANCE / self._node_count) else None


def _blamed(job: Attempt) -> list[Node]:
    named = job.cause.node if job.cause else ""
    return [(job.cluster, node) for node in ([named] if named in job.nodes else job.nodes)]
