"""What differs between two plans of one job, in the terms that a reviewer thinks in."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from runner_resolver.base.errors import ResolverError
from runner_resolver.base.findings import ERROR
from runner_resolver.jobs.checkout import Checkout
from runner_resolver.plan import plan_text, shell
from runner_resolver.plan.plan import Plan, SrtJob
from runner_resolver.plan.steps import AT_EXIT
from runner_resolver.recipe.lookups import LOOKUPS
from runner_resolver.recipe.submitted import optional_submission
from runner_resolver.record.secrets import HIDDEN, is_secret

# The first fact of a job, and how its values begin.
LAUNCH, STARTS, REFUSED, NOT_PLANNED, IN_SWEEP = "launch", "starts", "refused", "not planned", "in the sweep"
# How the names of other facts begin. TEXT is for a launcher that is never run, and CONTENT for other files.
CONTENT, TEXT = "content of ", "text of "
RECIPE = "recipe's "
OF_MASTER = ("job's ", "row's ")
FILE_OF, VARIABLE = "file of ", "variable "
POWER, EXPORTER = "power", "exporter's image"
STEP = "step "
CODE = "code of "
# Facts that someone has written down, and facts that may repeat the plan's main ones.
_WRITTEN = (RECIPE, "row's ")
_DERIVED = ("srtslurm.yaml's ", VARIABLE, "job's ")
# A shorter value could be part of an unrelated one by chance.
_SHORTEST_PART = 6
# The workflow works these out from the facts beside them.
_WORKED_OUT = {
    "job's CONC": ("row's concurrencies",),
    "job's CONC_LIST": ("row's concurrencies",),
    "job's MAX_MODEL_LEN": ("job's ISL", "job's OSL"),
    "job's TOTAL_CPU_DRAM_GB": ("row's dram-utilization", "job's KV_OFFLOADING", "job's TP"),
}
_LONG_LISTS = 160
_SUBCOMMANDS = ("git", "uv", "docker", "srtctl", AT_EXIT)

# A name for people, and its value. The first are those from which the later ones follow.
Facts = dict[str, str]


class Difference(NamedTuple):
    name: str
    old: str | None
    new: str | None


def facts_of(plan: Plan, portable: Callable[[str], str], comparable: Callable[[str], str]) -> Facts:
    """`portable` takes what only tells two checkouts apart out of a value, and `comparable` of a message."""
    if errors := [finding.message for finding in plan.findings if finding.severity == ERROR]:
        return {LAUNCH: f"{REFUSED}: {comparable(errors[0])}"}
    if plan.kind is None:
        return {LAUNCH: f"{NOT_PLANNED}: the launcher keeps hanging"}
    facts = {LAUNCH: STARTS, "kind": plan.kind, "cluster": plan.cluster, **dict(_parts(plan, portable))}
    return {
        portable(name): _hidden(plan, name, portable(plan_text.value(value)))
        for name, value in facts.items()
        if value is not None
    }


def _hidden(plan: Plan, name: str, text: str) -> str:
    """Two texts that differ only in a secret must still differ. All of them are from the checkout's files."""
    shown = HIDDEN if is_secret(name.rpartition(" ")[2]) else plan.hide(text)
    return text if shown == text else f"{shown} #{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"


def facts_by_config(plan: Plan, checkout: Checkout, comparable: Callable[[str], str]) -> Facts:
    """Return the answers of the lookups, which a launcher that is never run may well use, and the recipe."""
    if not (plan.ok and plan.site):
        error = next(one for one in plan.findings if one.severity == ERROR)
        return {"lookups": f"{REFUSED}: {comparable(error.message)}"}
    site = plan.site
    facts = {"checkpoint": plan.model_path} if plan.model_path else {}
    with suppress(ResolverError):
        facts["image"] = site.job.get("IMAGE")
        for name, value in LOOKUPS["image"](site).items():
            if value and name != "ENROOT_URI":  # That only spells the image in another way.
                facts[f"{FILE_OF}image" if name == "SQUASH_FILE" else VARIABLE + name] = value
    for lookup in (LOOKUPS["paths"], LOOKUPS["cluster"]):
        with suppress(ResolverError):
            facts |= {VARIABLE + name: value for name, value in lookup(site).items() if value}
    for number, recipe in enumerate(optional_submission(site, checkout.recipes).edited, 1):
        facts |= flat(RECIPE if number == 1 else f"{RECIPE}variant {number}: ", recipe.data)
    return facts


def differences(old: Facts, new: Facts) -> list[Difference]:
    """Leave out what merely follows from an earlier difference, such as a path that holds a changed name."""
    if old.get(LAUNCH) != new.get(LAUNCH):
        return [Difference(LAUNCH, old.get(LAUNCH), new.get(LAUNCH))]
    if list(old.items()) == list(new.items()):
        return []
    found: list[Difference] = []
    unmatched = dict(new)
    for name, value in old.items():
        causes = [one for one in found if _may_follow(name, one)] if new.get(name) != value else []
        renamed = name if name in new else _after(causes, name)
        now = unmatched.pop(renamed, None)
        if now not in (value, _after(causes, value)):
            found.append(Difference(name if now is None else renamed, value, now))
    found += [Difference(name, None, value) for name, value in unmatched.items()]
    steps = {name for name in old if name in new and name.startswith(STEP)}
    before, after = ([name for name in one if name in steps] for one in (old, new))
    if before != after:
        found.append(Difference("order of steps", *_unlike(before, after, ", ")))
    told = {one.name for one in found}
    return [_narrowed(one) for one in found if told.isdisjoint(_WORKED_OUT.get(one.name, ()))]


def _may_follow(name: str, cause: Difference) -> bool:
    """Two keys that both go from 1 to 2 have nothing to do with each other."""
    if name.startswith(_WRITTEN):
        return False
    if name.startswith((STEP, CODE)) or (cause.old or "").startswith("/"):
        return True
    is_short = len(cause.old or "") < _SHORTEST_PART
    return not cause.name.startswith(_WRITTEN + _DERIVED) and (name.startswith(_DERIVED) or not is_short)


def _after(found: list[Difference], text: str) -> str:
    """Return what a text would be after the differences found so far."""
    changed = {old: new for _, old, new in found if old and new}
    if text in changed or not (parts := [old for old in changed if len(old) >= _SHORTEST_PART]):
        return changed.get(text, text)
    pattern = "|".join(map(re.escape, sorted(parts, key=len, reverse=True)))
    return re.sub(pattern, lambda part: changed[part[0]], text)


def _narrowed(difference: Difference) -> Difference:
    """Of a long command or function, keep the words or lines that differ."""
    name, old, new = difference
    if not name.startswith((STEP, CODE)):
        return difference
    separator = " " if name.startswith(STEP) and old and new else r"\s*\n\s*"
    before, after = (re.split(separator, one.strip()) if one else [] for one in (old, new))
    removed, added = _unlike(before, after, " ")
    if name.startswith(STEP) and removed and added and len(removed + added) > _LONG_LISTS:
        short = _without_shared(removed, added), _without_shared(added, removed)
        removed, added = short if short[0] != short[1] else (removed, added)
    return Difference(name, removed, added)


def _without_shared(text: str, other: str) -> str:
    """In a long list with commas, such as that of the mounts, dots stand for what the other has too."""
    (first, *rest), shared = text.split(","), other.split(",")
    return re.sub(
        r"(,\.\.\.)+", ",...", ",".join([first, *("..." if one in shared else one for one in rest)])
    )


def _unlike(old: list[str], new: list[str], glue: str) -> tuple[str | None, str | None]:
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    spans = [span for span in matcher.get_opcodes() if span[0] != "equal"]
    removed = glue.join(item for _, start, end, _, _ in spans for item in old[start:end])
    added = glue.join(item for _, _, _, start, end in spans for item in new[start:end])
    return removed or None, added or None


def _parts(plan: Plan, portable: Callable[[str], str]) -> Iterator[tuple[str, Any]]:
    yield "checkpoint", plan.model_path
    for number, image in enumerate(plan.images, 1):
        is_exporter = plan.power and image.reference == plan.power.exporter_image
        name = "image" if number == 1 else EXPORTER if is_exporter else f"image {number}"
        yield name, image.reference
        yield FILE_OF + name, image.file
        yield f"import of {name}", image.how
    yield from zip(("partition", "account", "time limit"), plan.slurm or ())
    yield "script", plan.script
    yield from ((f"mount at {target}", source) for target, source in (plan.mounts or {}).items())
    yield POWER, plan.power and "recorded"
    if plan.srt_slurm:
        yield from _srt_parts(plan.srt_slurm)
    # RECIPE_SOURCE says where this checkout happens to be, and the recipe itself has been compared.
    exported = {name: value for name, value in plan.environment.items() if name != "RECIPE_SOURCE"}
    yield from ((VARIABLE + name, value) for name, value in exported.items())
    yield from ((VARIABLE + name, "(unset)") for name in plan.unset)
    yield from _steps(plan, portable)


def _srt_parts(srt: SrtJob) -> Iterator[tuple[str, Any]]:
    yield "srt-slurm", srt.revision.ref
    yield "repository of srt-slurm", srt.revision.url
    yield "recipe", srt.submission.argument
    yield "recipe from", "the workspace" if srt.submission.source else "srt-slurm"
    if srt.submitted:
        yield from flat(RECIPE, srt.submitted.data)
    else:
        for key, new in srt.changes.items():
            yield f"{RECIPE}{key}", "(removed)" if new is None else new
    yield from flat("srtslurm.yaml's ", srt.settings)


def flat(prefix: str, data: dict[Any, Any]) -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the value of everything in a YAML mapping."""
    for key, value in data.items():
        if isinstance(value, dict) and value:
            yield from flat(f"{prefix}{key}.", value)
        else:
            yield f"{prefix}{key}", _typed(value)


def _typed(value: Any) -> str:
    """In YAML, the text "8" is not the number 8, and a null is not an absent key."""
    if isinstance(value, str) and re.fullmatch(r"|-?[0-9.]+|true|false|null|[\[{].*", value, re.DOTALL):
        return f'"{value}"'
    return plan_text.value(value)


def _steps(plan: Plan, portable: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for step in plan.steps:
        name = " ".join(step.words[: 2 if step.words[0] in _SUBCOMMANDS else 1])
        name = f"{name} ({step.stage})" if step.is_own else name
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        command = shell.command(*map(portable, step.words))
        # Midnight may pass between the two plans.
        yield STEP + name, re.sub(r"infmax-\d{8}", "infmax-DATE", command)
        if step.source:
            yield CODE + name, step.source
