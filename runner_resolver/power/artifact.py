"""Reads LOGS/power and recomputes whether it is valid. docs/power.md lists the rules."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import Progress
from runner_resolver.power import manifest as manifests
from runner_resolver.power.logs import UNHASHED, Flaws, Json, Logs, is_count
from runner_resolver.power.samples import FILE as SAMPLES
from runner_resolver.power.samples import MAX_GAP, Gpu, Series, read_samples
from runner_resolver.power.windows import Window, check_coverage, read_windows

_PRODUCER_STAMP = "power/power-producer-sha.txt"
_EXPORTER_STAMP = "power/exporter-image.sha256"
# Watts of one GPU board. An idle data-centre GPU draws over 30, and the largest are rated 1,400.
_PLAUSIBLE_WATTS = (10, 2000)
# DCGM_INT32_BLANK, the lowest of the numbers that DCGM gives for "no value", of any width or as a float.
_NO_VALUE = 0x7FFFFFF0
# Twice the longest time for which an exporter keeps a reading by default.
_SUSPECT_SECONDS = 60
_WARNINGS_OF_A_KIND = 8


class Artifact(NamedTuple):
    """`gates` void every result, and their codes are its reasons. `details` are the package's own flaws."""

    gates: Flaws
    details: Flaws
    warnings: list[str]
    owners: dict[Gpu, manifests.Owner]
    samples: dict[Gpu, Series]
    windows: list[Window]
    provenance: dict[str, str]


def is_agentic(logs: Logs) -> bool:
    """Say whether this is the artifact of an agentic job, which has other windows and results."""
    try:
        expected = manifests.objects(logs.json(manifests.FILE).get("expected_windows"))
    except InvalidFile:
        expected = []
    if expected:
        return all(entry.get("benchmark_type") == "custom" for entry in expected)
    return logs.exists("agentic")


def read_artifact(logs: Logs, producer: str | None, progress: Progress) -> Artifact:
    artifact = Artifact(Flaws(), Flaws(), [], {}, {}, [], {})
    gates, details = artifact.gates, artifact.details
    if not logs.exists("power"):
        gates.add("power_artifacts_missing", "LOGS has no power folder: the job recorded nothing")
        return artifact
    try:
        manifest = logs.json(manifests.FILE)
    except InvalidFile as error:
        gates.add("manifest_malformed" if logs.exists(manifests.FILE) else "manifest_missing", str(error))
        return artifact

    manifests.check_lifecycle(manifest, details)
    artifact.owners.update(manifests.expected_gpus(manifest, details))
    artifact.samples.update(read_samples(logs, details, progress))
    manifests.check_gpus(artifact.owners, artifact.samples, details)
    expected = manifests.expected_windows(manifest, details)
    artifact.windows.extend(read_windows(logs, expected, details))
    owned = {gpu: series for gpu, series in artifact.samples.items() if gpu in artifact.owners}
    steps = {window: check_coverage(window, owned, details) for window in artifact.windows}
    if not details:
        in_order = sorted(steps, key=lambda window: expected.index((window.kind, window.concurrency)))
        _check_stored_audit(manifest, artifact, {window: steps[window] for window in in_order})
    _check_digest(logs, manifest, artifact)

    if details:
        gates.add("package_recompute_invalid", "the artifact breaks the rules below")
    if manifest.get("publication_valid") is not (not details):
        stored = json.dumps(manifest.get("publication_valid"))[:80]
        # A later producer also voids a run for what its files cannot show, such as a wrong clock.
        reasons = "" if details else f"; its reason_codes are {manifest['reason_codes']!s:.300}"
        gates.add(
            "producer_verdict_mismatch",
            f"the manifest says publication_valid: {stored}, but its files do not{reasons}",
        )
    _check_producer(logs, manifest, producer, artifact)
    _check_exporter(logs, manifest, artifact)
    stuck = [warning for window in artifact.windows for warning in _stuck_nodes(owned, window)]
    artifact.warnings.extend(_first(list(_out_of_range(owned, gates)), "GPUs with implausible watts"))
    artifact.warnings.extend(_first(stuck, "windows in which a node's readings never change"))
    artifact.warnings.extend(_first(list(_slow_nodes(owned)), "nodes whose readings change seldom"))
    return artifact


def _check_stored_audit(manifest: Json, artifact: Artifact, steps: dict[Window, dict[str, float]]) -> None:
    """The producer's own audit was made when it wrote the files, so a difference shows a later edit."""
    samples, flaws = artifact.samples, artifact.details
    observed = [
        {"hostname": gpu.host, "gpu_index": gpu.number, "gpu_uuids": series.uuids}
        | {"first_sample_time_unix": series.times[0], "last_sample_time_unix": series.times[-1]}
        for gpu, series in samples.items()
    ]
    validations = [
        {
            "benchmark_type": window.kind,
            "concurrency": window.concurrency,
            "window_file": f"windows/{window.name}",
        }
        | {"power_coverage_valid": True, "reason_codes": [], "per_device_max_sample_gap_seconds": longest}
        for window, longest in steps.items()
    ]
    rows = sum(len(series.times) for series in samples.values())
    scrapes = manifest.get("scrape_count")
    agrees = {
        "sample_row_count": _same(manifest.get("sample_row_count"), rows),
        "scrape_count": is_count(scrapes, 1 + max(series.sequence[-1] for series in samples.values())),
        "observed_devices": _same(manifest.get("observed_devices"), observed),
        "window_validations": _same(manifest.get("window_validations"), validations),
        "artifact_errors": manifest.get("artifact_errors") == [],
    }
    for key in (key for key, holds in agrees.items() if not holds):
        flaws.add("stored_audit_mismatch", f"{manifests.FILE}: {key} does not agree with the {rows} samples")


def _same(stored: Any, computed: Any) -> bool:
    """As JSON text, 4.0 is not 4 and true is not 1. The first test keeps out what is too deep to write."""
    return stored == computed and json.dumps(stored, sort_keys=True) == json.dumps(computed, sort_keys=True)


def _check_digest(logs: Logs, manifest: Json, artifact: Artifact) -> None:
    stored = manifest.get("samples_sha256")
    if stored is None or not artifact.samples:
        return
    if (digest := logs.sha256(SAMPLES)) == stored:
        artifact.provenance["samples_sha256"] = digest
    else:
        artifact.details.add(
            "samples_digest_mismatch",
            f"{SAMPLES} has the SHA-256 {digest}, but the manifest records {stored!s:.80}",
        )


def _stamp(logs: Logs, relative: str, code: str, gates: Flaws) -> str | None:
    try:
        return logs.read(relative).decode("utf-8", "replace").strip()
    except InvalidFile as error:
        gates.add(f"{code}_missing", str(error))
        return None


def _check_producer(logs: Logs, manifest: Json, expected: str | None, artifact: Artifact) -> None:
    gates, commit = artifact.gates, manifest.get("producer_git_commit")
    artifact.provenance["producer"] = f"{commit!s:.80}"
    stamp = _stamp(logs, _PRODUCER_STAMP, "producer_stamp", gates)
    if not expected:
        gates.add("producer_pin_missing", "no producer to expect: pass --producer-sha or --cluster")
    elif commit != expected:
        gates.add("producer_commit_mismatch", f"the manifest's producer is {commit!s:.80}, not {expected}")
    elif stamp not in (None, expected):
        gates.add("producer_stamp_mismatch", f"{_PRODUCER_STAMP} says {stamp!r:.80}, not {expected}")


def _check_exporter(logs: Logs, manifest: Json, artifact: Artifact) -> None:
    gates = artifact.gates
    stamp = _stamp(logs, _EXPORTER_STAMP, "exporter_stamp", gates)
    if stamp is None:
        return
    match = re.fullmatch(rf"\\?([0-9a-f]{{64}}|{UNHASHED}) [ *](.+)", stamp)
    if not match:
        gates.add("exporter_stamp_malformed", f"{_EXPORTER_STAMP} is not one line of sha256sum")
        return
    digest, image = match.groups()
    exporter = manifests.exporter(manifest)
    artifact.provenance["exporter_image"] = image
    if digest == UNHASHED:
        artifact.warnings.append(f"the launcher had no file of {image}, so its stamp has no hash")
    else:
        artifact.provenance["exporter_sha256"] = digest
    if digest != UNHASHED and exporter.get("container_image_sha256") not in (None, digest):
        gates.add("exporter_stamp_mismatch", f"{_EXPORTER_STAMP} and the manifest give different hashes")
    elif (ran := exporter.get("container_image_resolved")) != image:  # It may be one file behind a link.
        artifact.warnings.append(f"{_EXPORTER_STAMP} is of {image}, but the job ran {ran!s:.200}")


def _first(warnings: list[str], what: str) -> list[str]:
    more = len(warnings) - _WARNINGS_OF_A_KIND
    return warnings if more <= 0 else [*warnings[:_WARNINGS_OF_A_KIND], f"and {more} more {what}"]


def _out_of_range(samples: dict[Gpu, Series], gates: Flaws) -> Iterator[str]:
    low, high = _PLAUSIBLE_WATTS
    for gpu, series in samples.items():
        least, most = min(series.watts), max(series.watts)
        if most >= _NO_VALUE:
            gates.add("power_reading_blank", f'{gpu} reads {most:.0f} W, which is a mark for "no value"')
        elif least < low or most > high:
            watts = least if least < low else most
            yield f"{gpu} reads {watts:g} W, outside the plausible range of {low} to {high} W"


def _slow_nodes(samples: dict[Gpu, Series]) -> Iterator[str]:
    """An exporter repeats a reading until it collects the next. A steady load repeats too, but on no beat."""
    for host in dict.fromkeys(gpu.host for gpu in samples):
        beat = round(min(series.beat() for gpu, series in samples.items() if gpu.host == host))
        if beat > MAX_GAP:
            yield f"the readings of {host} change only every {beat} s; shorten its exporter's interval"


def _stuck_nodes(samples: dict[Gpu, Series], window: Window) -> Iterator[str]:
    """An exporter that has lost its source goes on serving its last reading.

    A short window can be flat by chance, so there a node must also differ from the others.
    """
    levels: dict[str, list[float]] = {}
    changing = set()
    for gpu, series in samples.items():
        watts = series.watts[bisect_left(series.times, window.start) : bisect_right(series.times, window.end)]
        if len(watts) < 2:
            return
        levels.setdefault(gpu.host, []).append(watts[0])
        if any(map(watts[0].__ne__, watts)):
            changing.add(gpu.host)
    means = {host: sum(watts) / len(watts) for host, watts in levels.items()}
    highest, is_long = max(means.values(), default=0), window.end - window.start > _SUSPECT_SECONDS
    for host, mean in means.items():
        if host not in changing and (is_long or changing or mean < highest / 2):
            yield (
                f"every GPU of {host} repeats one reading (on average {mean:g} W) through {window}; "
                "its exporter may be stuck, and the figures are then wrong"
            )
