"""What `check` says: one screen, its details, and JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from runner_resolver.base import rules
from runner_resolver.base.batches import grouped
from runner_resolver.base.findings import ERROR, UNCHECKED, WARNING, Finding
from runner_resolver.base.page import Annotation, Block, Details, Findings, Heading, Line, Page, count
from runner_resolver.checks.audit.report import housekeeping_line, is_housekeeping
from runner_resolver.checks.diff.report import answers_page, groups_page, titled, where
from runner_resolver.checks.diff.wording import Wording
from runner_resolver.checks.review import changelog
from runner_resolver.checks.review.review import Review
from runner_resolver.checks.review.summary import paragraphs

# The changes get the lines of the screen that the findings leave.
_SCREEN_LINES, _MIN_CHANGE_LINES = 25, 10
_MAX_ERRORS, _MAX_WARNINGS, _MAX_PHRASES = 8, 4, 7
# GitHub drops a step's summary above 1 MiB.
_MAX_DETAILED_FINDINGS = 200


def as_json(review: Review) -> dict[str, Any]:
    return {
        "ok": review.ok,
        "findings": [one.as_json() for one in review.findings],
        "refused": [one.as_json() for one in review.refused],
        "changed": review.changed,
        "not_in_changelog": review.not_in_changelog,
        "mended": len(review.mended),
        "files_not_tied": review.unread,
        "not_checked": list(_not_checked(review, Wording(is_whole=True))),
    }


def screen(review: Review, wording: Wording, is_annotated: bool = False) -> Page:
    above = [_verdict(review), *_findings(review, wording, is_annotated)]
    below = [*_notices(review, wording), Line(_last_line(review, wording))]
    room = max(_SCREEN_LINES - _height([*above, *below]), _MIN_CHANGE_LINES)
    return [*above, *_changes(review, wording, wording.most(room)), *below]


def _height(blocks: Page) -> int:
    """Return how many lines of text these are, where there is no list among them."""
    shown = (one for one in blocks if not isinstance(one, Annotation))
    return sum(len(one.findings) if isinstance(one, Findings) else 1 for one in shown)


def details(review: Review, wording: Wording) -> Page:
    def listed(summary: str, findings: Sequence[Finding]) -> Details:
        first = findings[: wording.most(_MAX_DETAILED_FINDINGS)]
        return Details(f"{summary} ({len(findings)})", [Findings(first)] if first else [])

    on_screen = _findings(review, wording, is_annotated=False)
    shown = {one for block in on_screen if isinstance(block, Findings) for one in block.findings}
    others = [one for one in review.findings if one not in shown and one.severity != UNCHECKED]
    return [
        listed("More new findings", others),
        Details("The changes, job by job", groups_page(list(review.outcomes), wording)),
        *answers_page(list(review.answers), wording),
        listed("Mended", review.mended),
        listed("Not checkable", review.unchecked),
    ]


def _verdict(review: Review) -> Heading:
    errors, warnings = len(_errors(review)), len(_warnings(review))
    faults = [count(errors, "new error")] if errors else []
    faults += ["a changed job is still refused"] if review.refused else []
    faults = faults or ["no new error"]
    faults += [count(warnings, "new warning")] if warnings else []
    number, selected = len(review.changed), "selected " * review.is_selection
    if number:
        changes = f"{count(number, f'{selected}config')} change{'s' * (number == 1)}"
    elif review.is_compared:
        changes = f"no {selected}config {'is known to change' if review.unread else 'changes'}"
    else:
        changes = "no job was compared"
    said = f"{', '.join(faults)}; {changes}."
    if not review.ok:
        return Heading(f"Failed: {said}", style=ERROR)
    if review.unread or review.unchecked or _unplanned(review) or not review.is_compared:
        return Heading(f"Passed, as far as it could be checked: {said}", style=WARNING)
    return Heading(f"Passed: {said}", style="ok")


def _errors(review: Review) -> list[Finding]:
    return [one for one in review.findings if one.severity == ERROR]


def _warnings(review: Review) -> list[Finding]:
    return [one for one in review.findings if one.severity == WARNING and not is_housekeeping(one)]


def _findings(review: Review, wording: Wording, is_annotated: bool) -> Iterator[Block]:
    """Each annotation has a place of its own, so none is left out."""
    each = Wording(is_whole=wording.is_whole or is_annotated)
    yield from _first_findings(_errors(review), _MAX_ERRORS, ERROR, each)
    if review.refused:
        yield Line("The base has these errors too, but they stop jobs that this change touches:")
        yield from _first_findings(review.refused, _MAX_ERRORS, ERROR, each)
    yield from _first_findings(_warnings(review), _MAX_WARNINGS, WARNING, each)
    housekeeping = list(filter(is_housekeeping, review.findings))
    yield housekeeping_line(housekeeping) if len(housekeeping) > wording.most(1) else Findings(housekeeping)


def _first_findings(findings: Sequence[Finding], most: int, noun: str, wording: Wording) -> Iterator[Block]:
    """If there are too many, each rule gets its turn, so that one does not crowd the others out."""
    by_rule = grouped((one.rule, one) for one in findings)
    chosen = set(sorted(findings, key=lambda one: by_rule[one.rule].index(one))[: wording.most(most)])
    yield Findings([one for one in findings if one in chosen])
    if rest := [one for one in findings if one not in chosen]:
        names = ", ".join(dict.fromkeys(one.rule for one in rest))
        yield Line(f"and {count(len(rest), f'more {noun}')} [{names}]; --verbose lists all")


def _changes(review: Review, wording: Wording, room: int) -> Page:
    found, page = paragraphs(review, wording), list[Block]()
    # The heading, the empty lines around this part, and the lines that may end it.
    room -= 4 + bool(review.answers)
    for number, paragraph in enumerate(found):
        # A list has its title above it and an empty line below.
        most, is_list = min(wording.most(_MAX_PHRASES), room - 2), len(paragraph.phrases) > 1
        if room < 1 or (is_list and most < 2):
            rest = list(dict.fromkeys(key for one in found[number:] for key in one.configs))
            page.append(Line(f"More changes in {wording.names(rest)}; --verbose lists all"))
            break
        title = f"{wording.names(paragraph.configs)} on {where(paragraph.outcomes)}"
        page += titled(title, paragraph.phrases, most)
        room -= min(len(paragraph.phrases), most) + 2 if is_list else 1
    if review.answers:
        places = list(dict.fromkeys(f"{one.lookup} on {one.cluster}" for one in review.answers))
        page.append(Line(f"The config gives other answers for: {wording.names(places, 4)}"))
    if page and isinstance(page[-1], Line):
        page.append(Line(""))
    return [Heading("What changes", level=2), *page] if page else []


def _notices(review: Review, wording: Wording) -> Iterator[Block]:
    notices = {}
    if review.not_in_changelog:
        names = wording.names(review.not_in_changelog, 6)
        unlisted = f"No new entry of {changelog.NAME} has these"
        notices[changelog.NAME] = f"{unlisted}, so they would merge without having run: {names}"
    if review.unread:
        plan = "plan of the selected jobs" if review.is_selection else "plan"
        names = wording.names(review.unread, 6)
        notices["unread files"] = f"No {plan} shows what these edits do, so read them yourself: {names}"
    yield from (Line(f"Note: {note}") for note in review.notes)
    for title, text in notices.items():
        yield from (Line(text), Annotation(UNCHECKED, title, [text]))


def _last_line(review: Review, wording: Wording) -> str:
    mended = f"{count(len(review.mended), 'finding')} mended." if review.mended else "Nothing mended."
    gaps = "; ".join(_not_checked(review, wording))
    return f"{mended} Not checked: {gaps}." if gaps else mended


def _not_checked(review: Review, wording: Wording) -> Iterator[str]:
    if not review.is_compared:
        yield "any job, since the master files give none" if review.ok else "any job, until that is mended"
    if launchers := _unplanned(review):
        yield f"what {wording.names(launchers)} would do, since an old launcher is never run"
    for rule, findings in grouped((one.rule, one) for one in review.unchecked).items():
        if rule != rules.NOT_PLANNED:
            subjects = list(dict.fromkeys(one.subject for one in findings))
            why = findings[0].message if len(subjects) == 1 else rule.meaning
            why = textwrap.shorten(why, wording.most(200), placeholder="...")
            yield f"{wording.names(subjects, 2)} ({why})"
    if review.unasked:
        yield ", ".join(f"{ask.what} ({ask.flag})" for ask in review.unasked)


def _unplanned(review: Review) -> list[str]:
    launchers = (one.now.launcher for one in review.outcomes if one.now)
    return sorted({one.name for one in launchers if one.obstacle})
