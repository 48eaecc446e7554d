"""What a change does to each config, in a few lines. Configs with the same change share them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Union

from runner_resolver.base.batches import grouped
from runner_resolver.base.page import Code, count
from runner_resolver.checks.diff import first_plans
from runner_resolver.checks.diff.comparison import Outcome
from runner_resolver.checks.diff.launches import PlannedJob
from runner_resolver.checks.diff.plans import CONTENT, LAUNCH, REFUSED, Difference
from runner_resolver.checks.diff.wording import Phrase, Wording, essential
from runner_resolver.checks.review.review import Review
from runner_resolver.jobs.rows import as_count

_SEE_ABOVE = f"{REFUSED}; see above"
# The facts that make a point, which is a row's sizes at one concurrency.
_OF_A_POINT = {
    "row's concurrencies",
    *(f"job's {name}" for name in ("CONC", "CONC_LIST", "TP", "EP_SIZE")),
    *(f"job's {role}_{name}" for role in ("PREFILL", "DECODE") for name in ("TP", "NUM_WORKERS")),
}
# An edited file is put into words last, together with the others that the same configs use.
_News = Union[Phrase, Difference]


class Paragraph(NamedTuple):
    outcomes: list[Outcome]
    phrases: list[Phrase]

    @property
    def configs(self) -> list[str]:
        return list(dict.fromkeys(one.latest.job.benchmark.name for one in self.outcomes))


def paragraphs(review: Review, wording: Wording) -> list[Paragraph]:
    """Those about the most configs come first."""
    configs = grouped((one.latest.job.benchmark.name, one) for one in review.outcomes)
    found: list[Paragraph] = []
    news_of: dict[str, list[_News]] = {}
    for key, outcomes in configs.items():
        if key in review.added:
            found.append(Paragraph(outcomes, list(_of_new_config(outcomes, wording))))
        elif key in review.removed:
            news_of[key] = [("removed",)]
        else:
            news_of[key] = list(dict.fromkeys(_of_config(outcomes, wording)))
    keys_with = grouped((one, key) for key, news in news_of.items() for one in news)
    for keys, news in grouped((tuple(keys), one) for one, keys in keys_with.items()).items():
        edits = [one for one in news if isinstance(one, Difference)]
        phrases = [*(one for one in news if not isinstance(one, Difference)), *wording.phrases(edits)]
        found.append(Paragraph([one for key in keys for one in configs[key]], phrases))
    if first := first_plans.first_planned(list(review.outcomes)):
        moved = ("planned for the first time, since the launcher is now on our library",)
        found.append(Paragraph(first, [moved, *first_plans.phrases(first, wording)]))
    return sorted(found, key=lambda one: -len(one.configs))


def _of_new_config(outcomes: list[Outcome], wording: Wording) -> Iterator[Phrase]:
    jobs = [one.latest.job for one in outcomes]
    rows = count(len({job.row.keys for job in jobs}), "row")
    yield f"new, with {rows} for ", Code(jobs[0].benchmark.variables["MODEL"])
    if any(_is_refusal(difference) for one in outcomes for difference in one.differences):
        yield (_SEE_ABOVE,)
    yield from wording.in_short(outcomes)
    yield from wording.phrases(_edits_of_used_files(outcomes))


def _of_config(outcomes: list[Outcome], wording: Wording) -> Iterator[_News]:
    kept = [each for one in outcomes if one.was and one.now for each in essential(one.differences)]
    of_points = list(_of_points(outcomes, wording))
    told = [
        one._replace(new=_SEE_ABOVE) if _is_refusal(one) else one
        for one in kept
        if not (of_points and one.name in _OF_A_POINT)
    ]
    yield from of_points
    yield from wording.phrases([one for one in told if not one.name.startswith(CONTENT)])
    yield from (one for one in told if one.name.startswith(CONTENT))
    yield from _edits_of_used_files([one for one in outcomes if not one.was])


def _of_points(outcomes: list[Outcome], wording: Wording) -> Iterator[Phrase]:
    """Say which points of the published curve come and go, as in "adds tp8 ep1 at conc 4 8"."""
    added = [point for one in outcomes for point in _points(one.now) if point not in _points(one.was)]
    removed = [point for one in outcomes for point in _points(one.was) if point not in _points(one.now)]
    before = {one.was.job.cluster for one in outcomes if one.was}
    after = {one.now.job.cluster for one in outcomes if one.now}
    if before - after and after - before:
        yield (f"moves from {', '.join(sorted(before - after))} to {', '.join(sorted(after - before))}",)
    stay = set(added) & set(removed)  # They have only gone to another row.
    for verb, points in (("adds ", added), ("removes ", removed)):
        by_sizes = grouped(one for one in dict.fromkeys(points) if one not in stay)
        listed = {sizes: " ".join(sorted(each, key=as_count)) for sizes, each in by_sizes.items()}
        if named := [(Code(sizes), f" at conc {each}") for sizes, each in listed.items()]:
            yield verb, *wording.joined(named, 3, "; ")


def _points(launch: PlannedJob | None) -> list[tuple[str, str]]:
    return [(launch.job.sizes, concurrency) for concurrency in launch.job.stands_for] if launch else []


def _edits_of_used_files(added: list[Outcome]) -> list[Difference]:
    return [
        one for outcome in added for one in outcome.differences if one.name.startswith(CONTENT) and one.old
    ]


def _is_refusal(difference: Difference) -> bool:
    return difference.name == LAUNCH and (difference.new or "").startswith(REFUSED)
