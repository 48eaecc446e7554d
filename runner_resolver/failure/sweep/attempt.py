"""The little that a report keeps of each attempt at a job."""

from __future__ import annotations

import os
import re
from datetime import datetime
from typing import NamedTuple

from runner_resolver.failure.sweep.node_lists import expand
from runner_resolver.failure.sweep.uploads import Upload
from runner_resolver.record.names import NAMED_AFTER_RUNNER
from runner_resolver.record.record import Stored

# A job is untold if nothing proves that it passed, and nothing shows that it failed.
PASSED, FAILED, UNTOLD = "passed", "failed", "untold"

# The end of a RESULT_FILENAME. A sweep adds a fingerprint of the job's row.
_RUNNER_IN_NAME = re.compile(r".*_conc[0-9x]+_(?P<runner>.+?)(_recipe-[0-9a-f]+)?")
_FINGERPRINT = re.compile(r"_recipe-[0-9a-f]+$")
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


class FoundCause(NamedTuple):
    """`node` is set if the trouble is that node's. `text` is the root line, or the launcher's message.

    `pattern` is the text without what differs from job to job.
    """

    name: str
    title: str
    retry: str
    node: str
    place: str
    text: str
    pattern: str


class Attempt(NamedTuple):
    """One run of a job. It has a `cause` if it failed, and a `doubt` if it is untold."""

    name: str
    source: str
    outcome: str
    cause: FoundCause | None
    doubt: str
    # What the job is called on any runner of its hardware, and whether it is an eval.
    job_name: tuple[str, bool]
    # A hash of its variables, where its name alone does not tell it from other jobs.
    variables: int | None
    # When it began and ended, in seconds.
    period: tuple[float, float] | None
    cluster: str
    nodes: tuple[str, ...]
    # Like jobs have the same `kind`. Those with the same `setup` differ only in their concurrency.
    kind: int
    setup: int
    concurrency: int
    gpu_hours: float | None

    @property
    def group(self) -> tuple[str, str]:
        return (self.cause.name, self.cause.pattern) if self.cause else ("", "")

    def may_repeat(self, earlier: Attempt) -> bool:
        """Say whether this repeats an earlier attempt of its name. Two configs can give one name."""
        if self.variables is None or earlier.variables is None:
            return True
        is_later = not (self.period and earlier.period) or earlier.period[1] <= self.period[0]
        return self.variables == earlier.variables and is_later


def describe_attempt(upload: Upload, outcome: str, cause: Stored | None = None, doubt: str = "") -> Attempt:
    main, record = upload.main, upload.record
    nodes = expand(record.text("job", "nodes") or (cause.text("node") if cause else ""))
    images = [image.text("reference") for image in record.each("images")]
    kind = (record.text("cluster"), record.text("workload"), *images[:1])
    variables = record.get(dict, "variables") or {}
    settings = sorted(repr(pair) for pair in variables.items() if pair[0] not in _OF_ONE_JOB)
    ran = record.text("script"), record.text("srt_slurm", "recipe"), record.text("environment", "GPU_COUNT")
    loads = re.findall(
        "[0-9]{1,9}", record.text("variables", "CONC_LIST") or record.text("variables", "CONC")
    )
    return Attempt(
        name=main.name or os.path.basename(main.folder) or main.source,
        source=main.source,
        outcome=outcome,
        cause=_found_cause(record, cause, nodes) if cause else None,
        doubt=doubt,
        job_name=(_without_runner(main.name, record) or main.source, upload.is_eval),
        variables=None if _FINGERPRINT.search(main.name) else _own_variables(record),
        period=_period(record),
        cluster=record.text("cluster"),
        nodes=nodes,
        kind=hash(kind),
        setup=hash((kind, ran, *settings)),
        concurrency=max(map(int, loads), default=0),
        gpu_hours=_gpu_hours(record, len(nodes)),
    )


def _without_runner(name: str, record: Stored) -> str:
    """Keep the runner's hardware, with which its name begins: the rest of a job's name does not tell that."""
    in_name = _RUNNER_IN_NAME.fullmatch(name)
    runner = in_name["runner"] if in_name else record.text("variables", "RUNNER_NAME")
    return name.replace(runner, re.split("[-_]", runner)[0])


def _own_variables(record: Stored) -> int | None:
    """Leave out what comes with the runner: its name, and its paths."""
    variables = {name: str(value) for name, value in (record.get(dict, "variables") or {}).items()}
    own = [pair for pair in variables.items() if pair[0] not in NAMED_AFTER_RUNNER and pair[1][:1] != "/"]
    return hash(frozenset(own)) if variables else None


def _period(record: Stored) -> tuple[float, float] | None:
    stages = record.each("stages")
    try:
        start = datetime.strptime(stages[0].text("started"), "%Y-%m-%dT%H:%M:%S%z").timestamp()
    except (IndexError, ValueError):
        return None
    return start, start + _seconds(stages)


def _seconds(stages: list[Stored]) -> float:
    told = (stage.get(float, "seconds") or stage.get(int, "seconds") or 0 for stage in stages)
    return sum(one for one in told if 0 < one < 1e9)


def _found_cause(record: Stored, cause: Stored, nodes: tuple[str, ...]) -> FoundCause:
    text = cause.text("text") or record.text("refusal") or record.text("failure", "message")
    place = ":".join(filter(None, (cause.text("file"), cause.text("line"))))
    pattern = re.sub(r"[\w-]+", lambda word: "0" if word[0] in nodes else word[0], text)
    pattern = _VARYING.sub(lambda found: found["flag"] or "#", pattern)
    pattern = " ".join(_PREAMBLE.sub("", pattern, 1).split())[:_COMPARED]
    name, title, retry, node = map(cause.text, ("name", "title", "retry", "node"))
    return FoundCause(name, title or name, retry, node, place, text, pattern)


def _gpu_hours(record: Stored, nodes: int) -> float | None:
    seconds = _seconds([stage for stage in record.each("stages") if stage.text("name") == "run"])
    # A job on one node may have only some of its GPUs.
    each = record.text("environment", "GPU_COUNT") or record.text("variables", "GPU_COUNT")
    if each and nodes < 2 and not record.text("srt_slurm", "url"):
        nodes = 1
    else:
        each = record.text("srt_slurm", "settings", "gpus_per_node")
        each = each or record.text("environment", "CLUSTER_GPUS_PER_NODE")
    gpus = int(each) * nodes if re.fullmatch("[0-9]{1,4}", each) else 0
    return gpus * seconds / 3600 or None
