"""The little that a report keeps of each job of a sweep."""

from __future__ import annotations

import re
from typing import NamedTuple

from runner_resolver.failure.causes import UNKNOWN
from runner_resolver.record.names import NAMED_AFTER_RUNNER
from runner_resolver.record.record import Stored

PASSED, FAILED, UNTOLD = "passed", "failed", "untold"

_MAX_NODES = 4096
# These differ between the jobs of one row.
_OF_ONE_JOB = (*NAMED_AFTER_RUNNER, "CONC", "CONC_LIST", "EVAL_CONC", "EXP_NAME", "RECIPE_FINGERPRINT")
# Ids, addresses, temporary files, sizes and all other numbers, but not the digits in a flag.
_VARYING = re.compile(
    r"(?P<flag>--[a-z][\w-]*)|/tmp/\S+|\b(0x\w+|[0-9a-f]{8}-[0-9a-f-]{27}|(?=[a-f]*\d)[0-9a-f]{6,})\b"
    r"|\b[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,}\b|\d+([.,:] ?\d+)*( ?([KMGT]i?B|bytes))?"
    r"|\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b"
)
# What a logger puts before a message: its time, level and process.
_PREAMBLE = re.compile(r"(\[[^]]*]|\([^)]*\)|[TEF]?#Z?|(ERROR|CRITICAL|INFO)\b|[\s:|/-])*")
# A long line is cut, at a word that depends on its preamble.
_COMPARED = 150


class Failure(NamedTuple):
    """`node` is set if the trouble is that node's. `text` is the root line, or the launcher's message."""

    cause: str
    title: str
    retry: str
    node: str
    place: str
    text: str
    pattern: str


class SweptJob(NamedTuple):
    """Like jobs have the same `kind`. Those with the same `setup` differ only in their concurrency."""

    name: str
    source: str
    outcome: str
    failure: Failure | None
    cluster: str
    nodes: tuple[str, ...]
    kind: int
    setup: int
    concurrency: int
    gpu_hours: float | None

    @property
    def group(self) -> tuple[str, str]:
        return (self.failure.cause, self.failure.pattern) if self.failure else ("", "")

    def evidence(self) -> tuple[bool, ...]:
        """Of two accounts of one job, the one with more is taken."""
        found = self.failure
        return (found.cause != UNKNOWN.name, bool(found.place)) if found else ()


def swept_job(
    record: Stored, name: str, source: str, outcome: str = UNTOLD, cause: Stored | None = None
) -> SweptJob:
    nodes = expand(record.text("job", "nodes") or (cause.text("node") if cause else ""))
    failure = _failure(record, cause, nodes) if cause and cause.text("name") else None
    images = [image.text("reference") for image in record.each("images")]
    kind = (record.text("cluster"), record.text("workload"), *images[:1])
    variables = record.get(dict, "variables") or {}
    settings = sorted(repr(pair) for pair in variables.items() if pair[0] not in _OF_ONE_JOB)
    ran = record.text("script"), record.text("srt_slurm", "recipe"), record.text("environment", "GPU_COUNT")
    loads = re.findall(
        "[0-9]{1,9}", record.text("variables", "CONC_LIST") or record.text("variables", "CONC")
    )
    return SweptJob(
        name=name,
        source=source,
        outcome=FAILED if failure else outcome,
        failure=failure,
        cluster=record.text("cluster"),
        nodes=nodes,
        kind=hash(kind),
        setup=hash((kind, ran, *settings)),
        concurrency=max(map(int, loads), default=0),
        gpu_hours=_gpu_hours(record, len(nodes)),
    )


def _failure(record: Stored, cause: Stored, nodes: tuple[str, ...]) -> Failure:
    text = cause.text("text") or record.text("refusal") or record.text("failure", "message")
    place = cause.text("file") and f"{cause.text('file')}:{cause.text('line')}"
    pattern = re.sub(r"[\w-]+", lambda word: "0" if word[0] in nodes else word[0], text)
    pattern = _VARYING.sub(lambda found: found["flag"] or "#", pattern)
    pattern = " ".join(_PREAMBLE.sub("", pattern, 1).split())[:_COMPARED]
    name, title, retry, node = map(cause.text, ("name", "title", "retry", "node"))
    return Failure(name, title or name, retry, node, place, text, pattern)


def _gpu_hours(record: Stored, nodes: int) -> float | None:
    runs = [stage for stage in record.each("stages") if stage.text("name") == "run"]
    told = (stage.get(float, "seconds") or stage.get(int, "seconds") or 0 for stage in runs)
    seconds = sum(one for one in told if 0 < one < 1e9)
    # A job on one node may have only some of its GPUs.
    each = record.text("environment", "GPU_COUNT") or record.text("variables", "GPU_COUNT")
    if each and nodes < 2 and not record.text("srt_slurm", "url"):
        nodes = 1
    else:
        each = record.text("srt_slurm", "settings", "gpus_per_node")
        each = each or record.text("environment", "CLUSTER_GPUS_PER_NODE")
    gpus = int(each) * nodes if re.fullmatch("[0-9]{1,4}", each) else 0
    return gpus * seconds / 3600 or None


def expand(node_list: str) -> tuple[str, ...]:
    """Read Slurm's `a[01-03,7]b,c`, or return nothing. The machine that reads a sweep has no scontrol."""
    names: list[str] = []
    for entry in re.findall(r"(?:\[[^]]*]|[^,])+", node_list[: _MAX_NODES * 16]):
        found = [""]
        for index, part in enumerate(re.split(r"\[([0-9]{1,9}(?:[-,][0-9]{1,9})*)]", entry)):
            endings = _numbers(part) if index % 2 else [part]
            if len(names) + len(found) * len(endings) > _MAX_NODES:
                return ()
            found = [start + ending for start in found for ending in endings]
        names += found
    is_plain = all(re.fullmatch(r"\w[\w.-]*", name, re.ASCII) for name in names)
    return tuple(dict.fromkeys(names)) if is_plain else ()


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for ends in (one.split("-") for one in ranges.split(",")):
        span = range(int(ends[0]), int(ends[-1]) + 1)[: _MAX_NODES + 1 - len(numbers)]
        numbers += (str(number).zfill(len(ends[0])) for number in span)
    return numbers
