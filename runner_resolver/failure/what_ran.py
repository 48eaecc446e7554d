"""What a launch ran, in words, from its record."""

from __future__ import annotations

from runner_resolver.record.record import REFUSED, SUCCEEDED, UNFINISHED, Stored


def headline(record: Stored) -> str:
    if not record.data:
        return "launch: no record says how it ended"
    stages = [stage.text("name") for stage in record.each("stages")]
    stage = record.text("failure", "stage") or (stages[-1] if stages else "")
    where = f" in the stage {stage}" if stage and record.outcome not in (SUCCEEDED, REFUSED) else ""
    if record.outcome == UNFINISHED:
        return f"launch: unfinished{where}; it still runs, or the launcher was killed"
    status = "" if record.outcome == SUCCEEDED else _if_known(", with status {}", record.text("status"))
    return f"launch: {record.outcome}{where}{status}"


def what_ran(record: Stored) -> list[tuple[str, str]]:
    """Return rows of a label and a text, for the fields that the record has."""
    srt, job = (Stored(record.data.get(key)) for key in ("srt_slurm", "job"))
    attempts = job.get(int, "attempts") or 1
    has_changes = record.get(bool, "workspace", "has_changes")
    rows = [
        ("cluster", record.text("cluster") + _if_known(" ({})", record.text("kind"))),
        ("workspace", record.text("workspace", "commit") + (", with changes" if has_changes else "")),
        ("model", record.text("model_path")),
        (
            "checkpoint",
            _if_known("fingerprint {}", record.text("checkpoint", "fingerprint"))
            + _if_known(", revision {}", record.text("checkpoint", "revision")),
        ),
        *(("image", _image(image)) for image in record.each("images")),
        ("script", record.text("script")),
        (
            "srt-slurm",
            srt.text("url") + _if_known(" at {}", srt.text("ref")) + _if_known(" = {}", srt.text("commit")),
        ),
        ("recipe", srt.text("recipe")),
        (
            "job",
            job.text("id")
            + _if_known(": {}", job.text("state"))
            + _if_known(", exit code {}", job.text("exit_code"))
            + _if_known(", reason {}", job.text("reason"))
            + _if_known(", on {}", job.text("nodes"))
            + (f", attempt {attempts}" if attempts > 1 else ""),
        ),
        ("stages", ", ".join(map(_stage, record.each("stages")))),
        ("config", _if_known("sha256 {}", record.text("config_sha256"))),
        ("resolver", record.text("resolver_version")),
    ]
    return [(label, text) for label, text in rows if text]


def _if_known(template: str, value: str) -> str:
    return value and template.format(value)


def _image(image: Stored) -> str:
    return (
        image.text("reference")
        + _if_known(" = {}", image.text("identity", "digest"))
        + _if_known(" in {}", image.text("file"))
        + _if_known(", {} bytes", image.text("identity", "bytes"))
        + _if_known(" of {}", image.text("identity", "modified"))
    )


def _stage(stage: Stored) -> str:
    seconds = stage.get(float, "seconds") or stage.get(int, "seconds") or 0
    if 120 <= seconds < 1e9:
        return f"{stage.text('name')} {seconds / 60:.0f} min"
    return f"{stage.text('name')} {seconds:.0f} s" if 0 <= seconds < 120 else stage.text("name")
