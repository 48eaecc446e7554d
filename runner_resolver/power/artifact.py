"""Reads LOGS/power and recomputes whether it is valid. docs/power.md lists the rules."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from runner_resolver.base.errors import InvalidFile
from runner_resolver.base.findings import Progress
from runner_resolver.power import manifest as manifests
from runner_resolver.power.logs import UNHASHED, Flaws, Json, Logs, is_count
from runner_resolver.power.readings import check_readings
from runner_resolver.power.samples import FILE as SAMPLES
from runner_resolver.power.samples import Gpu, Series, read_samples
from runner_resolver.power.windows import Window, check_coverage, read_windows

_PRODUCER_STAMP = "power/power-producer-sha.txt"
_EXPORTER_STAMP = "power/exporter-image.sha256"


class Artifact(NamedTuple):
    """`reasons` void every result. `details` are the package's own flaws."""

    reasons: Flaws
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
    reasons, details = artifact.reasons, artifact.details
    if not logs.exists("power"):
        reasons.add("power_artifacts_missing", "LOGS has no power folder: the job recorded nothing")
        return artifact
    try:
        manifest = logs.json(manifests.FILE)
    except InvalidFile as error:
        reasons.add("manifest_malformed" if logs.exists(manifests.FILE) else "manifest_missing", str(error))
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
        reasons.add("package_recompute_invalid", "the artifact breaks the rules below")
    if manifest.get("publication_valid") is not (not details):
        stored = json.dumps(manifest.get("publication_valid"))[:80]
        # A later producer also voids a run for what its files cannot show, such as a wrong clock.
        codes = "" if details else f"; its reason_codes are {manifest['reason_codes']!s:.300}"
        reasons.add(
            "producer_verdict_mismatch",
            f"the manifest says publication_valid: {stored}, but its files do not{codes}",
        )
    _check_producer(logs, manifest, producer, artifact)
    _check_exporter(logs, manifest, artifact)
    artifact.warnings.extend(check_readings(owned, artifact.windows, reasons))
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


def _stamp(logs: Logs, relative: str, code: str, reasons: Flaws) -> str | None:
    try:
        return logs.read(relative).decode("utf-8", "replace").strip()
    except InvalidFile as error:
        reasons.add(f"{code}_missing", str(error))
        return None


def _check_producer(logs: Logs, manifest: Json, expected: str | None, artifact: Artifact) -> None:
    reasons, commit = artifact.reasons, manifest.get("producer_git_commit")
    artifact.provenance["producer"] = f"{commit!s:.80}"
    stamp = _stamp(logs, _PRODUCER_STAMP, "producer_stamp", reasons)
    if not expected:
        reasons.add("producer_pin_missing", "no producer to expect: pass --producer-sha or --cluster")
    elif commit != expected:
        reasons.add("producer_commit_mismatch", f"the manifest's producer is {commit!s:.80}, not {expected}")
    elif stamp not in (None, expected):
        reasons.add("producer_stamp_mismatch", f"{_PRODUCER_STAMP} says {stamp!r:.80}, not {expected}")


def _check_exporter(logs: Logs, manifest: Json, artifact: Artifact) -> None:
    reasons = artifact.reasons
    stamp = _stamp(logs, _EXPORTER_STAMP, "exporter_stamp", reasons)
    if stamp is None:
        return
    match = re.fullmatch(rf"\\?([0-9a-f]{{64}}|{UNHASHED}) [ *](.+)", stamp)
    if not match:
        reasons.add("exporter_stamp_malformed", f"{_EXPORTER_STAMP} is not one line of sha256sum")
        return
    digest, image = match.groups()
    exporter = manifests.exporter(manifest)
    artifact.provenance["exporter_image"] = image
    if digest == UNHASHED:
        artifact.warnings.append(f"the launcher had no file of {image}, so its stamp has no hash")
    else:
        artifact.provenance["exporter_sha256"] = digest
    if digest != UNHASHED and exporter.get("container_image_sha256") not in (None, digest):
        reasons.add("exporter_stamp_mismatch", f"{_EXPORTER_STAMP} and the manifest give different hashes")
    elif (ran := exporter.get("container_image_resolved")) != image:  # It may be one file behind a link.
        artifact.warnings.append(f"{_EXPORTER_STAMP} is of {image}, but the job ran {ran!s:.200}")
