"""What a change does to each config, in a few lines. Configs with the same change share them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from runner_resolver.base.batches import grouped
from runner_resolver.checks.diff import first_plans
from runner_resolver.checks.diff.comparison import Outcome
from runner_resolver.checks.diff.plans import CONTENT, LAUNCH, REFUSED, Difference
from runner_resolver.checks.diff.wording import Phrase, Wording, essential
from runner_resolver.checks.review.review import Review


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
    phrases_of: dict[str, list[Phrase]] = {}
    for key, outcomes in configs.items():
        if key in review.added:
            found.append(Paragraph(outcomes, list(_of_new_config(outcomes, wording))))
        elif key in review.removed:
            phrases_of[key] = [("removed",)]
        else:
            phrases_of[key] = list(dict.fromkeys(_of_config(outcomes, wording)))
    keys_with = grouped((phrase, key) for key, phrases in phrases_of.items() for phrase in phrases)
    for keys, phrases in grouped((tuple(keys), phrase) for phrase, keys in keys_with.items()).items():
        found.append(Paragraph([one for key in keys for one in configs[key]], phrases))
    if first := first_plans.first_planned(list(review.outcomes)):
        moved = ("planned for the first time, since the launcher is now on our library",)
        found.append(Paragraph(first, [moved, *first_plans.phrases(first, wording)]))
    return sorted(found, key=lambda one: -len(one.configs))


def _of_new_config(outcomes: list[Outcome], wording: Wording) -> Iterator[Phrase]:
    yield "new, with ", *_rows(outcomes, wording)
    yield from wording.in_short(outcomes)
    if any(map(_is_refused, outcomes)):
        yield ("refused; see above",)
    yield from wording.phrases(_edits_of_used_files(outcomes))


def _of_config(outcomes: list[Outcome], wording: Wording) -> Iterator[Phrase]:
    added, removed = [one for one in outcomes if not one.was], [one for one in outcomes if not one.now]
    kept = (
        difference for one in outcomes if one.was and one.now for difference in essential(one.differences)
    )
    # The findings say why.
    briefly = [one._replace(new="refused; see above") if _is_refusal(one) else one for one in kept]
    if added:
        yield "adds ", *_rows(added, wording)
    if removed:
        yield "removes ", *_rows(removed, wording)
    yield from wording.phrases([*briefly, *_edits_of_used_files(added)])


def _edits_of_used_files(added: list[Outcome]) -> list[Difference]:
    return [
        one for outcome in added for one in outcome.differences if one.name.startswith(CONTENT) and one.old
    ]


def _is_refusal(difference: Difference) -> bool:
    return difference.name == LAUNCH and (difference.new or "").startswith(REFUSED)


def _is_refused(outcome: Outcome) -> bool:
    return any(map(_is_refusal, outcome.differences))


def _rows(outcomes: list[Outcome], wording: Wording) -> Phrase:
    """Name rows by their sizes and concurrencies, as in "tp8 ep1 at 4 8"."""
    jobs = (one.latest.job for one in outcomes)
    by_sizes = grouped((job.sizes, concurrency) for job in jobs for concurrency in job.stands_for)
    return wording.values([f"{sizes} at {' '.join(dict.fromkeys(each))}" for sizes, each in by_sizes.items()])
